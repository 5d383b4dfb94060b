"""A positive output that spans decades, so that its errors count in relative terms."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trainers.arrays import Array, mean_of_known
from trainers.targets.base import LARGEST_EXPONENT
from trainers.targets.number import Number


@dataclass(frozen=True)
class Relative(Number):
    """It is fitted as log(value) - `centre`, which has both signs: no family takes a log again."""

    kind: ClassVar = "relative"

    centre: float = 0.0

    def encode(self, values: Array) -> Array:
        """A test row may hold 0 or less, which is then a gap."""
        return np.asarray(np.log(np.where(values > 0, values, np.nan)) - self.centre)

    def decode(self, fitted: Array) -> Array:
        exponents = np.clip(fitted + self.centre, -LARGEST_EXPONENT, LARGEST_EXPONENT)
        return super().decode(np.exp(exponents))

    def baseline(self, values: Array) -> Array:
        """The geometric mean."""
        return self.decode(mean_of_known(self.encode(values)))
