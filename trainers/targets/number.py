"""An output that is a number, within a range if it has one."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trainers.arrays import Array
from trainers.targets.base import Target

_RESOLUTION = 1e-14  # variance below this share of the mean square is rounding noise


@dataclass(frozen=True)
class Number(Target):
    kind: ClassVar = "number"

    low: float = -math.inf  # no prediction or interval leaves this range
    high: float = math.inf

    def decode(self, fitted: Array) -> Array:
        if math.isfinite(self.low) or math.isfinite(self.high):
            np.clip(fitted, self.low, self.high, out=fitted)
        return fitted

    def errors(self, actual: Array, predicted: Array) -> Array:
        return np.asarray(self.encode(predicted) - self.encode(actual))[:, 0]

    def reported_errors(self, actual: Array, predicted: Array) -> Array:
        return np.asarray(predicted - actual)[:, 0]

    def moved(self, values: Array, errors: Array) -> Array:
        """The values with these errors added, one per row."""
        return self.decode(self.encode(values) + errors[:, None])

    def stretched(self, actual: Array, predicted: Array, factor: float) -> Array:
        extra = (factor - 1) * self.errors(actual, predicted)
        return self.moved(predicted, np.nan_to_num(extra))

    def sums(self, actual: Array, predicted: Array, origin: float) -> Array:
        """The variance is measured from `origin`, so that a large offset cannot drown it."""
        error, zero, shifted = np.abs(predicted - actual), actual == 0, actual - origin
        relative = error / np.where(zero, 1.0, np.abs(actual))
        terms = (error**2, error, relative, zero, shifted, shifted**2)
        return np.array([len(actual), *(term.sum() for term in terms)], dtype=np.float64)

    def metrics(self, sums: Array) -> dict[str, float | None]:
        """MAPE is a percentage, and None at zeros. R2 is None for a constant output."""
        rows, squared, absolute, relative, zeros, total, total_squares = sums[:7].tolist()
        if not rows:
            return dict.fromkeys(("rmse", "mse", "mae", "mape", "r2"))
        variation = total_squares - total * total / rows
        return {
            "rmse": (squared / rows) ** 0.5,
            "mse": squared / rows,
            "mae": absolute / rows,
            "mape": None if zeros else 100 * relative / rows,
            "r2": 1 - squared / variation if variation > _RESOLUTION * total_squares else None,
        }
