"""Lets the training rows settle a doubt: does this column tell us more about a target?"""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from orchestrator.data.read.cells import Floats, Rows, is_numeric

_MOST_ROWS = 5_000
_MOST_TERMS = 100
_MOST_LEVELS = 20
_CHANCE = 0.002  # that a useless column passes, for all targets together
_NEGLIGIBLE = 1e-9  # of a target's variance: what is left after an exact fit


class Evidence:
    """A sample of the training rows, and a regression of the targets on the known inputs."""

    def __init__(
        self, inputs: Mapping[str, pd.Series], targets: Collection[Floats], rows: Rows
    ) -> None:
        self.rows = np.sort(rows)[:: max(1, -(-len(rows) // _MOST_ROWS))]
        self._inputs, self._targets = inputs, targets
        self._bases: dict[str, tuple[Floats, Floats]] = {}

    @cached_property
    def _y(self) -> Floats:
        """Without their extremes, so that one typo hides nothing."""
        y = np.column_stack([values[self.rows] for values in self._targets])
        low, high = np.nanquantile(y, [0.01, 0.99], axis=0, method="nearest")
        return np.column_stack([_standard(column) for column in np.clip(y, low, high).T])

    @cached_property
    def _known(self) -> dict[str, Floats]:
        """Terms for as many inputs as the rows can bear, those most tied to a target first."""
        terms = {name: _terms(values.iloc[self.rows]) for name, values in self._inputs.items()}
        ties = {name: np.abs(term.T @ self._y).max(initial=0) for name, term in terms.items()}
        known, room = {}, min(_MOST_TERMS, len(self.rows) // 2)
        for name in sorted(terms, key=lambda name: -ties[name]):
            if terms[name].shape[1] <= room:
                known[name] = terms[name]
                room -= terms[name].shape[1]
        return known

    def residuals(self, *terms: Floats, without: str = "") -> Floats:
        """What the inputs and any more terms leave unexplained, as rows x targets."""
        return self._left_by([*terms], without)[0]

    def gain(self, terms: Floats, given: Floats | None = None, without: str = "") -> Floats:
        """Per target, the share of its residual that `terms` explain; 0 if chance might."""
        from scipy.special import fdtrc

        if not self._targets:
            return np.zeros(1)
        base = [] if given is None else [given]
        (before, freedom), (after, left) = (
            self._left_by(t, without) for t in (base, [*base, terms])
        )
        if not 0 < left < freedom:
            return np.zeros(len(self._targets))
        was, now = ((part**2).mean(axis=0) + _NEGLIGIBLE for part in (before, after))
        chance = fdtrc(freedom - left, left, np.maximum(was / now - 1, 0) * left / (freedom - left))
        return np.where(chance * len(chance) < _CHANCE, 1 - now / was, 0.0)

    def _left_by(self, terms: list[Floats], without: str) -> tuple[Floats, int]:
        """The residuals, and their degrees of freedom."""
        if without not in self._bases:
            known = (term for name, term in self._known.items() if name != without)
            basis = _basis(np.column_stack([np.ones(len(self.rows)), *known]))
            self._bases[without] = basis, self._y - basis @ (basis.T @ self._y)
        basis, left = self._bases[without]
        more = np.column_stack([basis[:, :0], *terms])
        more = _basis(more - basis @ (basis.T @ more))
        return left - more @ (more.T @ left), len(left) - basis.shape[1] - more.shape[1]


def _basis(x: Floats) -> Floats:
    """Orthonormal columns with the span of x's, whose cells are of size 1 or so."""
    directions, sizes, _ = np.linalg.svd(x, full_matrices=False)
    return np.asarray(directions[:, sizes > 1e-7], np.float64)


def _terms(values: pd.Series) -> Floats:
    """A number and its square, or a 0/1 column for each common label."""
    if is_numeric(values):
        scaled = _standard(values.to_numpy(np.float64))
        return np.column_stack([scaled, _standard(np.where(values.isna(), np.nan, scaled**2))])
    common = values.value_counts().index[:_MOST_LEVELS]
    terms = [_standard(np.asarray(values.isin([label]), np.float64)) for label in common]
    return np.column_stack([np.empty((len(values), 0)), *terms])


def _standard(values: Floats) -> Floats:
    """Mean 0 and spread 1; 0 for a missing cell or a constant column."""
    known = values[~np.isnan(values)]
    if len(known) == 0 or known.min() == known.max():
        return np.zeros(len(values))
    scaled: Floats = np.nan_to_num((values - known.mean()) / known.std())
    return scaled
