"""Ties among the inputs that every training row keeps, such as a mixture's total."""

from dataclasses import dataclass

import numpy as np

from orchestrator.data.read.cells import Floats, Rows

_MOST_INPUTS = 500
_MOST_RELATIONS = 16
_MOST_CELLS = 2_000_000
_TIGHT = 0.2  # the variance of a tie, where each input alone has 1
_MARGIN = 1.5
_ROUNDING = 0.05  # the slack left to an exact tie, in the same units


@dataclass(frozen=True)
class Relations:
    """Training rows have `abs(x[features] @ weights.T - centres) <= 1`, with room to spare."""

    features: list[int]
    weights: list[list[float]]
    centres: list[float]

    def strain(self, x: Floats) -> Floats:
        """Above 1 for a row that breaks a tie."""
        weights = np.zeros((x.shape[1], len(self.weights)))
        weights[self.features] = np.transpose(self.weights)
        return np.asarray(np.abs(x @ weights - self.centres).max(axis=1))


def find_relations(x: Floats, rows: Rows, features: list[int]) -> Relations | None:
    """The directions in which these rows and features of x hardly vary."""
    if not 1 < len(features) <= min(_MOST_INPUTS, len(rows) - 3):
        return None
    sample = x[rows[:: max(1, len(rows) * len(features) // _MOST_CELLS)]][:, features]
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    if not spread.all():
        varying = [feature for feature, size in zip(features, spread, strict=True) if size]
        return find_relations(x, rows, varying)
    standard = (sample - mean) / spread
    variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    # Few rows make the narrowest directions look narrower than they are, by about this factor.
    narrowing = 1 - np.sqrt(len(features) / len(standard))
    tight = directions[:, variances < _TIGHT * narrowing**2][:, :_MOST_RELATIONS]
    if tight.size == 0:
        return None
    weights = np.zeros((x.shape[1], tight.shape[1]))
    weights[features] = tight / spread[:, None]
    centres = mean @ weights[features]
    reach = np.abs((x @ weights)[rows] - centres).max(axis=0)
    limits = np.maximum(_MARGIN * reach / narrowing, _ROUNDING)
    return Relations(features, (weights[features] / limits).T.tolist(), (centres / limits).tolist())
