"""From encoded inputs to outputs in the user's units, with the width of their intervals."""

from dataclasses import dataclass

import numpy as np

from orchestrator.errors import InputError
from trainers.arrays import Array
from trainers.fitted.base import Fitted
from trainers.targets.base import LARGEST_EXPONENT, Targets

USUAL_LEVEL = 0.9  # the share of true values that an interval holds, if no other is asked for
_ERROR_RANKS = 999  # how many validation errors a predictor keeps for its intervals


@dataclass(frozen=True)
class Predictor:
    """A weighted sum of what jobs fitted, decoded. Each member has one weight per column.

    `spread` gives the logarithm of each output's scale of error at a row. `errors` is ranks x
    outputs: sorted absolute errors over that scale, on rows that the members did not train on.
    """

    targets: Targets
    members: tuple[tuple[Fitted, Array], ...]
    errors: Array | None = None
    spread: Fitted | None = None

    @classmethod
    def of(cls, targets: Targets, fitted: Fitted) -> Predictor:
        return cls(targets, ((fitted, np.ones(len(targets.columns))),))

    @property
    def holds_rows(self) -> bool:
        return any(fitted.holds_rows for fitted, _ in self.members)

    @property
    def work(self) -> int:
        return sum(fitted.work for fitted, _ in self.members)

    def undecoded(self, x: Array) -> Array:
        total = np.zeros((len(x), len(self.targets.owners)))
        for fitted, weights in self.members:
            total += weights * fitted.predict(x)
        return total

    def predict(self, x: Array) -> Array:
        return self.targets.decode(self.undecoded(x))

    def half_widths(self, x: Array, level: float) -> Array:
        """Rows x outputs: the error that a share `level` of such rows should stay within."""
        scales = np.zeros((len(x), 1)) if self.spread is None else self.spread.predict(x)
        return np.asarray(self.error_at(level) * np.exp(np.minimum(scales, LARGEST_EXPONENT)))

    @property
    def widest_level(self) -> float:
        """A new error is equally likely to fall in each of the n + 1 gaps between n old ones."""
        return 0.0 if self.errors is None else len(self.errors) / (len(self.errors) + 1)

    def error_at(self, level: float) -> Array:
        """Per output, where `spread` gives 0."""
        if not 0 < level < 1:
            raise InputError(f"interval must lie between 0 and 1, such as 0.9; got {level}.")
        if self.errors is None:
            raise InputError("Intervals need a finished sweep. Run the sweep command again.")
        if level > self.widest_level:
            raise InputError(
                f"{len(self.errors)} validation errors support an interval of at most "
                f"{np.floor(self.widest_level * 1000) / 1000}; got {level}. Ask for less, or add "
                "rows."
            )
        shares = _shares(len(self.errors))
        return np.array([np.interp(level, shares, column) for column in self.errors.T])


def ranked_errors(residuals: Array, rank_count: int | None = None) -> Array:
    """What `Predictor.errors` keeps of rows x outputs residuals, which may have gaps."""
    shares = _shares(rank_count or min(len(residuals), _ERROR_RANKS))
    ranked = np.full((len(shares), residuals.shape[1]), np.nan)
    for kept, column in zip(ranked.T, np.abs(residuals).T, strict=True):
        if len(known := column[~np.isnan(column)]):
            # Beyond the largest of a sparse output's few errors, the tail is taken as exponential.
            beyond = np.maximum(1, -np.log1p(-shares) / np.log(len(known) + 1))
            kept[:] = beyond * np.quantile(known, shares, method="weibull")
    return ranked


def _shares(ranks: int) -> Array:
    return np.arange(1, ranks + 1) / (ranks + 1)
