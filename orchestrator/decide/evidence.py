"""Where the training rows lie, which is where a model can be trusted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestrator.decide.factors import Factors
from orchestrator.decide.ties import Tie, balanced, found_ties
from orchestrator.model.relations import Relations
from trainers.arrays import Array, squared_distances
from trainers.families.pupil.made_up import near_rows

_PROBES = 400
_USUAL = 0.95  # the share of rows whose nearest neighbour lies within the usual distance
_STRAYS = 0.2  # the share of shuffled rows beyond that, up to which the rows fill their box
_REACH_IN_A_BOX = 2.0  # times the usual distance, so that corners and centre count as covered
_COVERED_MARGIN = 0.1  # of a range: rows that come this near its end cover it
_FEW_LEVELS = 7  # up to which a number's values are a design's levels, with the truth between


@dataclass(frozen=True)
class Evidence:
    """`rows` are settings."""

    factors: Factors
    rows: Array
    relations: Relations | None = None

    @cached_property
    def ties(self) -> list[Tie]:
        return found_ties(self.rows, self.factors)

    @cached_property
    def fills_its_box(self) -> bool:
        """Whether rows with their columns shuffled lie as near to a row as rows do."""
        rng = np.random.default_rng(0)
        lenders = rng.integers(len(self.rows), size=(_PROBES, self.rows.shape[1]))
        shuffled = self._balanced(np.take_along_axis(self.rows, lenders, axis=0))
        return bool((self.distances(shuffled) > 1.01 * self._usual).mean() <= _STRAYS)

    @cached_property
    def independent(self) -> bool:
        """Whether each input was varied apart from the others."""
        numbers = self.rows[:, self.factors.free_numbers]
        numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
        if len(numbers) <= numbers.shape[1] or self.ties or not self.fills_its_box:
            return False
        if numbers.shape[1] < 2:
            return True
        strongest = abs(np.corrcoef(numbers.T) - np.eye(numbers.shape[1])).max()
        return bool(strongest < min(0.7, 0.1 + 3.5 / np.sqrt(len(numbers))))

    def distances(self, settings: Array) -> Array:
        """To the nearest row. A setting beyond its range counts as at its end."""
        points = self.factors.scaled(settings.clip(self.factors.low, self.factors.high))
        return np.asarray(np.sqrt(squared_distances(points, self._scaled).min(axis=1)))

    def remoteness(self, settings: Array) -> Array:
        """Above 1 where the rows say too little."""
        reach = self._usual * (_REACH_IN_A_BOX if self.fills_its_box else 1)
        far = self.distances(settings) / reach
        if self.relations:
            far = np.maximum(far, self.relations.strain(self.factors.encode(settings)))
        return np.asarray(far)

    def measure_range_excess(self, settings: Array) -> Array:
        """Return how far `settings` lie in a part of the factors' ranges that no row reaches.

        That is 0 throughout, unless `rows` are only some of those that gave the ranges.
        """
        points = self.factors.scaled(settings.clip(self.factors.low, self.factors.high))
        low, high = self._scaled.min(axis=0), self._scaled.max(axis=0)
        ends = self.factors.scaled(np.array([self.factors.low, self.factors.high]))
        below = (low - points) * (low - ends.min(axis=0) > _COVERED_MARGIN)
        above = (points - high) * ((ends.max(axis=0) - high > _COVERED_MARGIN) | (high == 0))
        return np.asarray(np.maximum(below, above).clip(0).sum(axis=1))

    def typical(self, count: int, rng: np.random.Generator) -> Array:
        """Settings spread as the rows are, but without the gaps between them."""
        factors = self.factors
        if self.independent:
            shares = rng.permuted(np.tile(np.arange(count) + 0.5, (len(factors.each), 1)), axis=1)
            points = np.column_stack(
                [*map(self._quantiles, range(len(shares)), shares / count, strict=True)]
            )
        elif len(self.rows) >= count:
            return self.rows[rng.permutation(len(self.rows))[:count]]
        else:
            columns = np.arange(len(factors.each))
            points = near_rows(self.rows, count, rng, columns, np.isin(columns, factors.numbers))
            points = self._balanced(points)
            points = np.vstack([self.rows, points[self.remoteness(points) <= 1]])[:count]
        return factors.complete(np.where(factors.whole, points.round(), points))

    def _quantiles(self, index: int, shares: Array) -> Array:
        factor, values = self.factors.each[index], self.rows[:, index]
        if factor.levels or (factor.whole and factor.span < _FEW_LEVELS):
            return np.asarray(np.quantile(values, shares, method="inverted_cdf"))
        if len(np.unique(values)) <= _FEW_LEVELS:
            return factor.from_shares(shares)
        return np.asarray(np.quantile(values, shares))

    def _balanced(self, settings: Array) -> Array:
        factors = self.factors
        return factors.complete(balanced(settings, self.ties, factors.low, factors.high))

    @cached_property
    def _scaled(self) -> Array:
        return np.unique(self.factors.scaled(self.rows), axis=0)

    @cached_property
    def _usual(self) -> float:
        rows = self._scaled
        asked = np.arange(len(rows))[:: -(-len(rows) // _PROBES)]
        squares = squared_distances(rows[asked], rows)
        squares[np.arange(len(asked)), asked] = rows.shape[1]
        return max(float(np.sqrt(np.quantile(squares.min(axis=1), _USUAL))), 1e-6)
