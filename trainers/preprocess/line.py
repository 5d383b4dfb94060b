"""The straight line through some rows, by ridge regression, as a network of one layer."""

import numpy as np

from trainers.arrays import Array
from trainers.fitted.network import Layer, Network
from trainers.preprocess.scaling import Scaling
from trainers.settings import Preparation

PENALTIES = np.logspace(-4, 4, 9)
_LARGE = 100  # rows and inputs


def ridge(
    x: Array, y: Array, weights: Array | None = None, penalties: Array = PENALTIES
) -> Network:
    """Each output takes the penalty with the least leave-one-out error, which suits wide tables."""
    scaler = Scaling.fit(Preparation(), x, y).inputs
    counts = np.ones(len(x)) if weights is None else weights
    scaled, roots = scaler.apply_exactly(x), np.sqrt(counts)[:, None]
    centre, mean = (np.average(part, axis=0, weights=counts) for part in (scaled, y))
    u, s, vt = _decomposed(roots * (scaled - centre), penalties.min())
    centred = roots * (y - mean)
    projected, squares = u.T @ centred, u**2

    def left_out_error(penalty: float) -> Array:
        kept = s**2 / (s**2 + penalty)
        leverage = squares @ kept + counts / counts.sum()
        residuals = centred - u @ (kept[:, None] * projected)
        return np.asarray(((residuals / np.maximum(1 - leverage, 1e-12)[:, None]) ** 2).sum(axis=0))

    best = penalties[np.argmin([left_out_error(penalty) for penalty in penalties], axis=0)]
    slopes = vt.T @ (s[:, None] / (s[:, None] ** 2 + best) * projected)
    return Network((scaler.before(Layer(slopes, mean - centre @ slopes, "linear")),))


def _decomposed(table: Array, least_penalty: float) -> tuple[Array, Array, Array]:
    """Its singular value decomposition.

    That of a large table is several times quicker from its square, which blurs only such small
    values as the penalty drowns.
    """
    if min(table.shape) < _LARGE or least_penalty < PENALTIES[0]:
        return np.linalg.svd(table, full_matrices=False)
    tall = table if len(table) > table.shape[1] else table.T
    squares, short = np.linalg.eigh(tall.T @ tall)
    kept = squares > 1e-14 * squares[-1]
    sizes, short = np.sqrt(squares[kept]), short[:, kept]
    long = tall @ (short / sizes)
    return (long, sizes, short.T) if tall is table else (short, sizes, long.T)
