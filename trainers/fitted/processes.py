"""Gaussian processes, several for each output, in plain NumPy."""

from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array
from trainers.fitted.base import Fitted
from trainers.fitted.covariance import SEPARATE, covariance_blocks

_ENTRY_WORK = 300  # one entry of a covariance, in multiplications' worth of time
_TRIMMED = 0.2  # of the shares, from either end
_REACH = 4.0  # how far beyond its training values an output may go, in their spans


@dataclass(frozen=True)
class Warp:
    """Columns to mean 0 and deviation 1, each after log(sign * value + shift) if it has a sign."""

    sign: Array
    shift: Array
    least: Array  # of what the logarithm is taken
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, values: Array, sign: Array, shift: Array) -> Warp:
        least = np.where(sign == 0, 1.0, (sign * values + shift).min(axis=0) / 4)
        warped = cls(sign, shift, least, 0 * least, np.ones_like(least)).apply(values)
        centre, spread = warped.mean(axis=0), warped.std(axis=0)
        return cls(sign, shift, least, centre, np.where(spread > 1e-14 * abs(centre), spread, 0.0))

    def apply(self, values: Array) -> Array:
        if self.sign.any():
            values = np.where(self.sign == 0, values, np.log(self._positive(values)))
        return np.asarray((values - self.centre) / np.where(self.spread > 0, self.spread, np.inf))

    def undo(self, scaled: Array) -> Array:
        values = scaled * self.spread + self.centre
        raised = self.sign * (np.exp(np.minimum(values, 700)) - self.shift)
        return np.asarray(np.where(self.sign == 0, values, raised))

    def stretch(self, values: Array) -> Array:
        """The size of the derivative of `apply`."""
        return np.asarray(np.where(self.sign == 0, 1, 1 / self._positive(values)) / self.spread)

    def _positive(self, values: Array) -> Array:
        return np.asarray(np.maximum(self.sign * values + self.shift, self.least))

    def stacked(self) -> Array:
        return np.array([*vars(self).values()])


@dataclass(frozen=True)
class Processes(Fitted):
    """`rows` are training inputs, and `spans` each output's least and greatest training value.

    Every other array has one entry per process. An output is the mean of its processes by their
    shares, less the highest and the lowest answers, so that one which runs wild does no harm.
    """

    rows: Array
    spans: Array
    output: Array
    share: Array
    kernel: Array
    parameters: Array
    weights: Array
    input_warp: Array
    output_warp: Array

    def predict(self, x: Array) -> Array:
        result = np.empty((len(x), len(self.spans)))
        for output, (low, high) in enumerate(self.spans):
            own = np.flatnonzero(self.output == output)
            answers = np.array([self._answer(index, x) for index in own.tolist()])
            reach = _REACH * (high - low)
            result[:, output] = _trimmed(answers.clip(low - reach, high + reach), self.share[own])
        return result

    def _answer(self, index: int, x: Array) -> Array:
        kernel, warp = str(self.kernel[index]), Warp(*self.input_warp[index])
        blocks = covariance_blocks(kernel, self.parameters[index], *map(warp.apply, (x, self.rows)))
        scaled = np.concatenate([block @ self.weights[index] for block in blocks])
        return Warp(*self.output_warp[index]).undo(scaled)

    @property
    def work(self) -> int:
        entries = np.where(np.isin(self.kernel, SEPARATE), self.rows.size, len(self.rows))
        return int((_ENTRY_WORK * entries + 2 * self.rows.size).sum())


def _trimmed(answers: Array, shares: Array) -> Array:
    order = answers.argsort(axis=0)
    ends = shares[order].cumsum(axis=0).clip(_TRIMMED, 1 - _TRIMMED)
    kept = np.diff(ends, axis=0, prepend=_TRIMMED) / (1 - 2 * _TRIMMED)
    return np.asarray((kept * np.take_along_axis(answers, order, axis=0)).sum(axis=0))
