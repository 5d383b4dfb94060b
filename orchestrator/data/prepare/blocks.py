"""Fit the additive effects of blocks, such as days, lots or the run order, and subtract them.

The model then learns the outputs of the average block, and needs no block among its inputs. The
effects are random effects beside a Gaussian process of the inputs, so those that the rows do not
show are shrunk to zero. docs/tables.md has the details.
"""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.console.text import number
from orchestrator.data.prepare.smoother import build_kernels
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats, Rows
from orchestrator.data.read.columns import listing
from orchestrator.data.read.dates import holds_dates, times
from orchestrator.data.read.limits import MAX_CATEGORIES
from orchestrator.errors import InputError
from orchestrator.model.schema import Schema
from trainers.preprocess.scaling import most_telling
from trainers.targets.number import Number

_MAX_KERNEL_ROWS, _MAX_EFFECT_ROWS, _MAX_INPUTS = 300, 10_000, 24
_EFFECT_DIGITS = 4  # below the leading digit of the output's standard deviation
_BLOCK_VARIANCES = (0.0, 0.01, 0.1, 1.0)  # like the next, beside kernels of size 1 or so
_NOISE_VARIANCES = np.logspace(-6, 2, 17)
_MIN_LIKELIHOOD_GAIN = 2.0  # in -2 log likelihood: the price of one parameter in Akaike's criterion


def remove_block_effects(
    blocks: Mapping[str, pd.Series], x: Floats, y: Floats, training: Rows, schema: Schema
) -> tuple[Floats, list[str]]:
    """Return `y` as the average block would have given it, and a note.

    Args:
        blocks: Each block column's cells, row for row with `x` and `y`.
        training: The rows from which the effects are estimated.
    """
    if not blocks:
        return y, []
    from scipy import sparse

    design = sparse.hstack([_encode(column, training, schema) for column in blocks.values()], "csr")
    y, sizes, order = y.copy(), [], np.random.default_rng(0).permutation(training)
    for target, own in schema.outputs.each(y):
        rows = order[~np.isnan(own[order, 0])][:_MAX_EFFECT_ROWS]
        if isinstance(target, Number) and np.ptp(own[rows]):
            effects = _fit_effects(design, x, target.encode(own)[:, 0], rows)
            adjusted = target.moved(own, -effects)
            if effects.any():
                sizes.append(
                    f"{target.name!r} by up to {number(abs(own - adjusted)[rows].max(), 2)}"
                )
            own[:] = adjusted
    effect = f"moves {', '.join(sizes[:5])}" if sizes else "shows no effect"
    return y, [
        f"The block {listing(blocks)} {effect}. Predictions and errors are those of the average "
        "block, so predict needs no value for it. --inputs or --categorical makes it an input."
    ]


def _encode(column: pd.Series, training: Rows, schema: Schema) -> Any:
    """Return a sparse column per level or, where each row has its own value, a smooth drift."""
    from scipy import sparse

    # Empty cells are a block of their own, as the runs of a sheet from `suggest` are.
    labels = cells.labels_of(column, schema.reading).to_pandas()
    codes, levels = pd.factorize(labels, use_na_sentinel=False)
    is_ordered = cells.is_numeric(column) or holds_dates(column, schema.reading)
    if is_ordered and len(levels) > max(2, column.count() / 2):
        values = times(column, schema.reading)
        ends = np.nanmin(values[training]), np.nanmax(values[training])
        position = np.nan_to_num(np.interp(values, ends, (-1, 1)))
        return sparse.csr_array(np.polynomial.legendre.legvander(position, 2)[:, 1:] * [1, 0.3])
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"The block {column.name!r} has {len(levels):,} levels; the limit is "
            f"{MAX_CATEGORIES:,}. Merge some, or give it to --group."
        )
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _fit_effects(design: Any, x: Floats, y: Floats, rows: Rows) -> Floats:
    """Return the effect on every row, from `rows`. They average zero over those."""
    surface, penalty = _fit_surface(design[rows], x[rows], y[rows])
    if not np.isfinite(penalty):
        return np.zeros(len(y))
    own, residuals = design[rows], y[rows] - surface
    precision = (own.T @ own).toarray() + penalty * np.eye(own.shape[1])
    effects = design @ np.linalg.solve(precision, own.T @ residuals)
    # A row's own noise must not enter its effect, or validation would flatter the model.
    leverages = (own.power(2) @ (1 / precision.diagonal())).clip(0, 0.5)
    effects[rows] -= leverages / (1 - leverages) * (residuals - effects[rows])
    # Rounded, so that the number of BLAS threads cannot change the model.
    decimals = _EFFECT_DIGITS - int(np.floor(np.log10(y[rows].std())))
    return np.asarray(effects - effects[rows].mean()).round(decimals)


def _fit_surface(design: Any, x: Floats, y: Floats) -> tuple[Floats, float]:
    """Return the part of `y` that the inputs give, and the ridge penalty of the block effects."""
    if x.shape[1] > _MAX_INPUTS:
        x = x[:, most_telling(x, y[:, None], _MAX_INPUTS)]
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    count = min(len(x), _MAX_KERNEL_ROWS)
    kernels, centered = build_kernels(x, x[:count])[0], y[:count] - y.mean()
    same_block, fits = (design[:count] @ design[:count].T).toarray(), []
    for kernel, block_variance in product(kernels, _BLOCK_VARIANCES):
        eigenvalues, axes = np.linalg.eigh(kernel[:count] + block_variance * same_block)
        variances, projected = eigenvalues.clip(0) + _NOISE_VARIANCES[:, None], centered @ axes
        costs = count * np.log((projected**2 / variances).sum(axis=1) + 1e-300)
        costs += np.log(variances).sum(axis=1) + _MIN_LIKELIHOOD_GAIN * bool(block_variance)
        best = costs.argmin()
        penalty = _NOISE_VARIANCES[best] / block_variance if block_variance else np.inf
        fits.append((costs[best], kernel @ (axes @ (projected / variances[best])), penalty))
    _, surface, penalty = min(fits, key=lambda fit: fit[0])
    return y.mean() + surface, float(penalty)
