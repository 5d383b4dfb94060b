"""Logits that are linear in the inputs: logistic regression, helped by discriminant analysis.

On a few rows the second, which takes each class for a normal cloud, is often the steadier.
"""

import numpy as np

from trainers.arrays import Array
from trainers.fitted.network import Layer
from trainers.preprocess.scaling import Scaling
from trainers.settings import Preparation
from trainers.targets.label import LOGITS_PER_SCORE

_PENALTIES, _FOLDS = np.logspace(2, -2, 9), 5
_DISCRIMINANT_SHARES = np.array([0, 0.25, 0.5])
_MOST_INPUTS = 300  # for discriminant analysis, whose cost grows with their cube
_BIAS_PENALTY = 0.01  # of the slopes', so that an absent class's bias stays finite
_BRIEFLY = {"maxiter": 200, "ftol": 1e-6}


def logistic(raw: Array, y: Array, weights: Array | None, rng: np.random.Generator) -> Layer:
    """Scaled to stand among other models' scores. Inner folds choose the penalty and the mix."""
    from scipy.special import log_softmax

    scaler = Scaling.fit(Preparation(), raw, y).inputs
    x = np.column_stack([scaler.apply_exactly(raw), np.ones(len(y))])
    counts = y if weights is None else y * weights[:, None]
    order = np.lexsort((rng.random(len(y)), y.argmax(axis=1)))
    shares = _DISCRIMINANT_SHARES if x.shape[1] <= _MOST_INPUTS else np.zeros(1)
    losses = np.zeros((len(_PENALTIES), len(shares)))
    for fold in range(_FOLDS if len(y) >= _FOLDS else 0):
        scored, slopes = order[fold::_FOLDS], None
        rows = np.setdiff1d(order, scored)
        theirs = x[scored] @ _discriminant(x[rows], counts[rows]) if shares.any() else 0
        for own, penalty in zip(losses, _PENALTIES, strict=True):
            ours = x[scored] @ (slopes := _regression(x[rows], counts[rows], penalty, slopes))
            mixes = ours + shares[:, None, None] * (theirs - ours)
            own -= (counts[scored] * log_softmax(mixes, axis=2)).sum(axis=(1, 2))
    penalty_index, mix = np.unravel_index(losses.argmin(), losses.shape)
    slopes = _regression(x, counts, _PENALTIES[penalty_index], None)
    if mix:
        slopes += shares[mix] * (_discriminant(x, counts) - slopes)
    slopes = (slopes - slopes.mean(axis=1, keepdims=True)) / LOGITS_PER_SCORE
    return scaler.before(Layer(slopes[:-1], slopes[-1] + 1 / y.shape[1], "linear"))


def _regression(x: Array, counts: Array, penalty: float, start: Array | None) -> Array:
    """Columns of x by classes. `counts` has each row's weight in its class; x ends in 1s."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    shape, totals = (x.shape[1], counts.shape[1]), counts.sum(axis=1, keepdims=True)
    penalties = penalty * np.r_[np.ones(shape[0] - 1), _BIAS_PENALTY][:, None]

    def loss(flat: Array) -> tuple[float, Array]:
        chances, pull = (
            log_softmax(x @ flat.reshape(shape), axis=1),
            penalties * flat.reshape(shape),
        )
        gradient = x.T @ (totals * np.exp(chances) - counts) + pull
        return np.vdot(pull, flat) / 2 - np.vdot(counts, chances), gradient.ravel()

    first = (np.zeros(shape) if start is None else start).ravel()
    end = minimize(loss, first, jac=True, method="L-BFGS-B", options=_BRIEFLY)
    return np.asarray(end.x.reshape(shape))


def _discriminant(x: Array, counts: Array) -> Array:
    """The same for normal classes with one covariance, shrunk by Ledoit and Wolf's rule."""
    from sklearn.covariance import ledoit_wolf

    x, sizes = x[:, :-1], counts.sum(axis=0) + 1e-3
    means = x.T @ counts / sizes
    within = x - means.T[counts.argmax(axis=1)]
    spreads = np.sqrt((within**2).mean(axis=0) + 1e-3)
    covariance = ledoit_wolf(within / spreads, assume_centered=True)[0]
    covariance.flat[:: len(covariance) + 1] += 1e-3
    slopes = np.linalg.solve(covariance, means / spreads[:, None]) / spreads[:, None]
    return np.vstack([slopes, np.log(sizes) - (means * slopes).sum(axis=0) / 2])
