"""A response surface: every input, square and product of two."""

from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array
from trainers.fitted.base import Fitted


@dataclass(frozen=True)
class Quadratic(Fitted):
    """An output is z @ form @ z, where z is 1 and then (x - centre) / spread."""

    centre: Array
    spread: Array
    forms: Array

    def predict(self, x: Array) -> Array:
        z = np.column_stack([np.ones(len(x)), (x - self.centre) / self.spread])
        return np.column_stack([((z @ form) * z).sum(axis=1) for form in self.forms])

    @property
    def work(self) -> int:
        return self.forms.size

    @property
    def holds_rows(self) -> bool:
        return False
