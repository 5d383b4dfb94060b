"""Which settings mattered: how much of the trials' ranking each one explains on its own."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainers.arrays import Array
from trainers.families.base import brief

MIN_TRIALS = 10

_BINS = 4


@dataclass(frozen=True)
class Influence:
    name: str
    share: float
    best: str


def influences(proposals: list[dict[str, Any]]) -> list[Influence]:
    """From the proposals of the trials, best trial first; the largest share comes first.

    A setting that only some trials have is credited for those trials alone.
    """
    if len(proposals) < MIN_TRIALS:
        return []
    taken: dict[str, dict[int, Any]] = defaultdict(dict)
    for rank, proposal in enumerate(proposals):
        for name, value in proposal.items():
            taken[name][rank] = value
    total = np.var(np.arange(len(proposals))) * len(proposals)
    found = [_influence(name, values, total) for name, values in taken.items()]
    return sorted((item for item in found if item), key=lambda item: -item.share)


def _influence(name: str, taken: dict[int, Any], total: float) -> Influence | None:
    ranks, values = np.array(list(taken)), list(taken.values())
    _, groups, sizes = np.unique(_groups(values), return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(ranks):
        return None
    means = np.bincount(groups, ranks) / sizes
    between = sizes @ (means - ranks.mean()) ** 2
    within = np.sum((ranks - means[groups]) ** 2) / (len(ranks) - len(sizes))
    # Any grouping explains a little by chance: allow for the mean of that, and two deviations.
    freedom = len(sizes) - 1
    chance = within * (freedom + 2 * np.sqrt(2 * freedom))
    best = sorted({values[index] for index in np.flatnonzero(groups == means.argmin())})
    span = " to ".join(dict.fromkeys(map(brief, (best[0], best[-1]))))
    return Influence(name, max(round(float((between - chance) / total), 2), 0.0), span)


def _groups(values: list[Any]) -> Array:
    """Each distinct value is a group, except that many numbers are cut into quarters."""
    if len(set(values)) <= _BINS or not all(isinstance(value, int | float) for value in values):
        return np.array([str(value) for value in values])
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]), values)
