"""How sure a test figure is. Arrays in, arrays out; `residuals` is always rows x outputs."""

from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array

_BLOCKS = 10  # into which ordered rows are cut
_TINY = 1e-300


@dataclass(frozen=True)
class Dependence:
    """How the test rows hang together.

    `units` numbers them from 0, with the same number for a subject's rows, or a moment's. Where
    they are `ordered`, the numbers rise with time, and `series` tells any series apart.
    """

    units: Array
    ordered: bool = False
    series: Array | None = None

    @property
    def parts(self) -> Array:
        """For each row, one of the parts that are taken as independent of each other."""
        count = int(self.units.max()) + 1
        return self.units * min(count, _BLOCKS) // count if self.ordered else self.units


def rmse_intervals(residuals: Array, dependence: Dependence) -> Array | None:
    """Outputs x (low, high): a 95% interval of the RMSE, or None from a single unit.

    The mean square is taken as chi-squared. Its degrees of freedom are the fewer of what the
    scatter of the parts shows and what normal errors would give, since a few rows seldom show
    their own scatter.
    """
    from scipy.special import chdtri, stdtrit

    if dependence.units.max() < 1:
        return None
    parts, mse = dependence.parts, (residuals**2).mean(axis=0)
    scaled = residuals / np.sqrt(mse + _TINY)
    count = int(parts.max()) + 1
    scatter = _standard_error(scaled**2, parts) * stdtrit(count - 1, 0.975) / 1.96
    freedom = np.minimum(2 / (scatter**2 + _TINY), _normal_freedom(scaled, dependence))
    # Real errors have heavier tails than a small sample lets on.
    freedom = 1 + np.maximum(freedom - 0.9, 0) / (1 + 3 / np.sqrt(dependence.units.max() + 1))
    ends: Array = np.sqrt(mse * freedom / chdtri(freedom, np.array([[0.025], [0.975]]))).T
    return ends


def clearly_smaller(ours: Array, theirs: Array, dependence: Dependence) -> Array:
    """Per output, whether our residuals are smaller than theirs by more than chance would give."""
    from scipy.special import stdtrit

    intervals = rmse_intervals(ours, dependence)
    if intervals is None:
        return np.zeros(ours.shape[1], bool)
    parts, their_mse = dependence.parts, (theirs**2).mean(axis=0)
    gains = (theirs**2 - ours**2) / (their_mse + (ours**2).mean(axis=0) + _TINY)
    paired = gains.mean(axis=0) > stdtrit(parts.max(), 0.95) * _standard_error(gains, parts)
    return np.asarray(paired | (intervals[:, 1] ** 2 < their_mse))


def _sums(values: Array, parts: Array) -> Array:
    return np.column_stack([np.bincount(parts, column) for column in values.T])


def _standard_error(values: Array, parts: Array) -> Array:
    """Of each column's mean."""
    sums = _sums(values - values.mean(axis=0), parts)
    return np.asarray(np.sqrt((sums**2).sum(axis=0) * len(sums) / (len(sums) - 1)) / len(values))


def _normal_freedom(scaled: Array, dependence: Dependence) -> Array:
    """As if a unit's rows all had one error, and ordered errors lingered as long as they may."""
    units, series = dependence.units, dependence.series
    sizes = np.bincount(units)
    freedom = np.full(scaled.shape[1], sizes.sum() ** 2 / (sizes**2).sum())
    if not dependence.ordered:
        return freedom
    lines = np.zeros(len(units), np.intp) if series is None else series
    order = np.lexsort((units, lines))
    follows = np.flatnonzero(np.diff(lines[order]) == 0)
    freedom *= _fresh_share(scaled[order[follows]], scaled[order[follows + 1]], len(sizes) ** -0.5)
    # A slow drift under much noise shows only in the means of long blocks, and barely there.
    means, drift = _drift(scaled, dependence.parts)
    slow = len(means) * _fresh_share(means[:-1], means[1:], 1.0)
    return np.asarray(np.minimum(freedom, slow / (drift**2 + _TINY)))


def drift_factors(residuals: Array, dependence: Dependence) -> Array:
    """Per output, how much larger errors should be in the next stretch of ordered rows.

    A process that has drifted goes on drifting, so that part of the error counts twice.
    """
    scaled = residuals / np.sqrt((residuals**2).mean(axis=0) + _TINY)
    return np.asarray(np.sqrt(1 + _drift(scaled, dependence.parts)[1]))


def _drift(scaled: Array, parts: Array) -> tuple[Array, Array]:
    """The parts' means, and the share of the mean square that they hold beyond chance."""
    lengths = np.bincount(parts)[:, None]
    means = _sums(scaled, parts) / lengths
    return means, np.maximum((means**2 - 1 / lengths).mean(axis=0), 0)


def _fresh_share(before: Array, after: Array, doubt: float) -> Array:
    """The share of independent draws in an autoregression, if `doubt` stronger than it looks."""
    power = (before**2 + after**2).sum(axis=0) / 2
    likeness = np.clip((before * after).sum(axis=0) / (power + _TINY), 0, 0.999)
    bound = np.tanh(np.arctanh(likeness) + doubt)
    return np.asarray((1 - bound**2) / (1 + bound**2))
