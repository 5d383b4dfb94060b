"""Means over seeds, and differences paired by seed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.records.conclusions import Paired

LEVEL = 0.05


def mean(values: Sequence[float | None]) -> float | None:
    return None if not values or None in values else float(np.mean(np.array(values)))


def deviation(values: Sequence[float | None]) -> float | None:
    """The sample standard deviation, which needs two values."""
    if len(values) < 2 or None in values:
        return None
    return float(np.std(np.array(values), ddof=1)) if len({*values}) > 1 else 0.0


def paired(ours: Sequence[float], theirs: Sequence[float]) -> Paired:
    """Ours minus theirs, with a two-sided test."""
    from scipy.stats import ttest_rel

    differences, base = np.subtract(ours, theirs), float(np.mean(theirs))
    centre = float(differences.mean())
    percent = 100 * centre / base if base else None
    if len(differences) < 2:
        return Paired(centre, percent)
    if not np.ptp(differences):  # the test would divide by zero
        return Paired(centre, percent, [centre, centre], float(centre == 0))
    test = ttest_rel(ours, theirs)
    interval = [float(end) for end in test.confidence_interval(1 - LEVEL)]
    return Paired(centre, percent, interval, float(test.pvalue))


def holm(ps: Sequence[float]) -> list[float]:
    """p-values raised so that the chance of any false finding among them stays at the level."""
    order = np.argsort(ps)
    raised = np.maximum.accumulate(np.array(ps)[order] * np.arange(len(ps), 0, -1))
    return [float(p) for p in np.minimum(raised, 1.0)[np.argsort(order)]]


def adjust_interval(test: Paired, seed_count: int) -> Paired:
    """Return `test` with an interval that excludes 0 just when `p_holm` is below the level."""
    from scipy.special import stdtrit

    if not (test.interval and test.p and test.p_holm):
        return test
    usual, adjusted = stdtrit(seed_count - 1, LEVEL / 2 * np.array([1, test.p / test.p_holm]))
    half_width = (test.interval[1] - test.difference) * float(adjusted / usual)
    return replace(test, interval=[test.difference - half_width, test.difference + half_width])


def verdict(difference: float, p: float) -> str:
    if p >= LEVEL:
        return "no clear difference"
    return "better" if difference < 0 else "worse"
