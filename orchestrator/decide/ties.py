"""Weighted sums of inputs that must keep a total, as a mixture's shares do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.decide.factors import Factors
from trainers.arrays import Array

_MOST_INPUTS = 500
_TIGHT = 1e-3  # a tie's variance, where each input has 1: about what rounded shares leave
_SWEEPS = 40
_EXACT = 1e-9  # of the size of a sum's terms


@dataclass(frozen=True)
class Tie:
    """settings @ weights == total"""

    weights: Array
    total: float

    def in_words(self, names: Sequence[str]) -> str:
        terms = (
            f"{'-' if weight < 0 else '+'} {f'{abs(weight):.4g} * ' * (abs(weight) != 1)}{name}"
            for weight, name in zip(self.weights.tolist(), names, strict=True)
            if weight
        )
        return f"{' '.join(terms).removeprefix('+ ')} = {self.total:g}"

    def miss(self, settings: Array, factors: Factors) -> Array:
        """0 where it holds; else the gap, as a share of the size of its terms."""
        size = abs(self.weights) @ np.maximum(abs(factors.low), abs(factors.high)) or 1.0
        gap = abs(settings @ self.weights - self.total) / size
        return np.asarray(gap * (gap > _EXACT))


def found_ties(settings: Array, factors: Factors) -> list[Tie]:
    """Those that all these rows keep, but for rounding."""
    rows = np.unique(settings, axis=0)
    varying = factors.free_numbers[np.ptp(rows[:, factors.free_numbers], axis=0) > 0]
    if not 1 < len(varying) <= min(_MOST_INPUTS, len(rows) - 3):
        return []
    own = rows[:, varying]
    standard = (own - own.mean(axis=0)) / own.std(axis=0)
    variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    by_chance = (1 - np.sqrt(len(varying) / len(rows))) ** 2
    ties = []
    for direction in _untangled(axes[:, variances < _TIGHT * by_chance].T):
        noise = (standard @ direction).std() / np.sqrt(len(rows) * by_chance)
        direction[abs(direction) < min(4 * noise + _EXACT, 0.5)] = 0
        weights = np.zeros(rows.shape[1])
        weights[varying] = direction / own.std(axis=0)
        ties.append(_simplified(weights / weights[varying[abs(direction).argmax()]], rows))
    return ties


def _untangled(directions: Array) -> Array:
    """The same ties, each with an input of its own, so that two mixtures come apart."""
    for index, direction in enumerate(directions):
        direction /= direction[pivot := abs(direction).argmax()]
        others = np.arange(len(directions)) != index
        directions[others] -= np.outer(directions[others, pivot], direction)
    return directions


def _simplified(weights: Array, rows: Array) -> Tie:
    """With whole weights and a round total, if those fit the rows about as well."""
    slack = (rows @ weights).std() + _EXACT * (abs(rows) @ abs(weights)).mean()
    if (rows @ weights.round()).std() > 2 * slack:
        return Tie(weights, float((rows @ weights).mean()))
    total = round(np.median(rows @ weights.round()), -int(np.ceil(np.log10(slack))))
    return Tie(weights.round(), float(total))


def balanced(settings: Array, ties: Sequence[Tie], low: Array, high: Array) -> Array:
    """Nearby settings that keep the ties within these bounds, if there are any.

    Each input gives way in proportion to its range.
    """
    whole = settings.clip(low, high)
    if not ties:
        return whole
    tied = np.any([tie.weights for tie in ties], axis=0)
    settings, low, high = whole[:, tied], low[..., tied], high[..., tied]
    for _ in range(_SWEEPS):
        before = settings
        for weights, total in ((tie.weights[tied], tie.total) for tie in ties):
            gap = (total - settings @ weights)[:, None]
            can_move = np.where(gap * weights > 0, settings < high, settings > low)
            steps = np.sign(weights) * (high - low) * can_move
            reach = (steps @ weights)[:, None]
            settings = (settings + gap * steps / np.where(reach, reach, np.inf)).clip(low, high)
        if (abs(settings - before) <= _EXACT * (high - low)).all():
            break
    whole[:, tied] = settings
    return whole


def settable(settings: Array, ties: Sequence[Tie], factors: Factors) -> Array:
    """Balanced, rounded and completed.

    In each tie, the input with the most room takes up the rounding.
    """
    low, high, whole = factors.low, factors.high, factors.whole
    settings, rows = factors.rounded(balanced(settings, ties, low, high)), np.arange(len(settings))
    in_one_tie = np.count_nonzero([tie.weights for tie in ties], axis=0) == 1
    for tie in ties:
        own = np.flatnonzero(tie.weights)
        moved = settings[:, own] + np.outer(
            tie.total - settings @ tie.weights, 1 / tie.weights[own]
        )
        room = np.minimum(moved - low[own], high[own] - moved) / (high - low + 1e-300)[own]
        taker = ((room > -_EXACT) * (1 + room + 2 * in_one_tie[own] + ~whole[own])).argmax(axis=1)
        settings[rows, own[taker]] = moved[rows, taker]
        exact, tidy = settings.clip(low, high), factors.rounded(settings)
        settings = np.where(whole | (abs(tidy - exact) <= _EXACT * (high - low)), tidy, exact)
    return factors.complete(settings)
