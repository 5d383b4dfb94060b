"""A quick model of the training rows that a few wild cells cannot move.

It is the best of some Gaussian processes with fixed kernels, fitted to a sample of the rows.
Each first drops the cells that it misses most. Every residual is out of fold.
"""

from typing import NamedTuple

import numpy as np

from orchestrator.data.read.cells import Floats, Rows
from trainers.preprocess.line import ridge
from trainers.preprocess.scaling import most_telling

_FITTED_ROWS, _JUDGED_ROWS = 200, 2000
_MOST_INPUTS = 24
_NOISES = np.logspace(-5, 2, 8)  # variances, beside kernels of size 1 or so
_ROWS_PER_DROP, _MOST_DROPS = 12, 8
_REACH = 30  # spans of the middle values, beyond which a cell is just "very far"


class Residuals(NamedTuple):
    """For `Smoother.rows`: in the output's units, and over what each row's noise should be."""

    values: Floats
    surprise: Floats
    relative: bool  # whether the output is better explained in logarithms


class Smoother:
    """`rows` are those that it judges: all, or else a few and those far from a straight line.

    `x` has the inputs that it uses, and `sample` is as many rows drawn at random.
    """

    def __init__(self, table: Floats, rows: Rows, y: Floats) -> None:
        """y has these rows of the table of inputs."""
        self._y = y = np.clip(y, *_limits(y))
        order, inputs = np.random.default_rng(0).permutation(len(y)), np.arange(table.shape[1])
        if len(inputs) > _MOST_INPUTS:
            some = order[:_JUDGED_ROWS]
            inputs = most_telling(table[rows[some]], y[some], _MOST_INPUTS)
        self.x = x = table[np.ix_(rows, inputs)]
        self.sample: Rows = order[:_JUDGED_ROWS]
        self.rows: Rows = order if len(x) <= _JUDGED_ROWS else _furthest(x, y, order)
        x = x[self.rows]
        x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        self._fitted = count = min(len(x), _FITTED_ROWS)
        kernels, own = build_kernels(x, x[:count])
        sizes, self._axes = np.linalg.eigh(kernels[:, :count])
        self._kernels, self._own = kernels, own
        self._inverses = 1 / (sizes.clip(min=0)[:, :, None] + _NOISES)  # kernels x axes x noises

    def residuals(self, output: int) -> Residuals:
        y, count = self._y[self.rows, output], self._fitted
        small = np.quantile(np.abs(y[y != 0]), 0.05) if y.any() else 1.0
        views = [(y, 0 * y), (np.arcsinh(y / small), np.log(np.hypot(y, small)))]
        fits = [self._fit(view[:count] - np.median(view), log[:count]) for view, log in views]
        relative = bool(fits[1][0] < fits[0][0])
        (view, _), (_, kernel, noise, weights, diagonal) = views[relative], fits[relative]
        predicted = np.median(view) + self._kernels[kernel] @ weights
        reach = (self._kernels[kernel, count:] @ self._axes[kernel]) ** 2
        unknown = self._own[kernel, count:] - reach @ self._inverses[kernel, :, noise]
        variances = np.r_[1 / diagonal, unknown.clip(min=0) + _NOISES[noise]]
        kept = np.flatnonzero(weights)
        predicted[kept] = view[kept] - weights[kept] / diagonal[kept]
        in_units = small * np.sinh(predicted.clip(-700, 700)) if relative else predicted
        return Residuals(y - in_units, np.abs(view - predicted) / np.sqrt(variances), relative)

    def _fit(self, y: Floats, log_stretch: Floats) -> tuple[float, int, int, Floats, Floats]:
        """The likeliest process: its cost, kernel, noise, weights and each row's precision."""
        axes, inverses = self._axes, self._inverses
        weights = axes @ (inverses * (y @ axes)[:, :, None])  # kernels x rows x noises
        diagonal, cost = axes**2 @ inverses, -np.log(inverses).sum(axis=1) + 2 * log_stretch.sum()
        kernels, removed = np.arange(len(axes))[:, None], list[Floats]()
        dropped = np.zeros(weights.shape, bool)
        for _ in range(drops := int(np.clip(len(y) // _ROWS_PER_DROP, 1, _MOST_DROPS))):
            worst = np.where(dropped, -1, weights**2 / diagonal).argmax(axis=1)
            at = kernels, worst, np.arange(len(_NOISES))
            column = axes @ (inverses * axes[kernels, worst].mT)
            column -= sum(earlier * earlier[at][:, None] for earlier in removed)
            removed.append(column / np.sqrt(diagonal[at])[:, None])
            cost += np.log(diagonal[at]) - 2 * log_stretch[worst]
            weights -= column * (weights[at] / diagonal[at])[:, None]
            dropped[at] = True
            diagonal = np.where(dropped, diagonal, np.maximum(diagonal - removed[-1] ** 2, 1e-12))
        weights[dropped] = 0
        cost += (len(y) - drops) * np.log(np.maximum(y @ weights, 1e-300))
        kernel, noise = map(int, np.unravel_index(cost.argmin(), cost.shape))
        return cost.min(), kernel, noise, weights[kernel, :, noise], diagonal[kernel, :, noise]


def _limits(y: Floats) -> tuple[Floats, Floats]:
    """Far enough out to stay wild, yet near enough for float64 to see the rest beside them."""
    low, high = np.quantile(y, [0.1, 0.9], axis=0)
    reach = np.where(high > low, _REACH * (high - low), np.inf)
    return low - reach, high + reach


def _furthest(x: Floats, y: Floats, order: Rows) -> Rows:
    sample, rest = order[:_FITTED_ROWS], order[_FITTED_ROWS:]
    some = order[:_JUDGED_ROWS]
    misses = np.abs(y - ridge(x[some], y[some]).predict(x))
    far = (misses / (np.median(misses[some], axis=0) + 1e-300)).max(axis=1)[rest]
    count = _JUDGED_ROWS - _FITTED_ROWS
    return np.concatenate([sample, rest[np.sort(np.argpartition(-far, count)[:count])]])


def build_kernels(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Kernels x a x b, and each row of a with itself. All have a constant and a linear term."""
    inputs = a.shape[1]
    products, own = a @ b.T / inputs, (a * a).mean(axis=1)
    squared = own[:, None] + own[: len(b)] - 2 * products
    curves = sum(np.exp(-0.5 * np.subtract.outer(a[:, j], b[:, j]) ** 2) for j in range(inputs))
    bends = products**2, np.exp(-0.25 * squared), np.exp(-squared), curves / inputs
    ones = np.ones(len(a))
    return np.array(bends) + products + 1, np.array([own**2, ones, ones, ones]) + own + 1
