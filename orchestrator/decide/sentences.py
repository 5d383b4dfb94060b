"""One input's effect on one output, in a plain sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.console.text import format_in_range
from orchestrator.decide.factors import Factor
from trainers.arrays import Array

NEGLIGIBLE = 0.005  # of the output's variance
_TURN = 0.1  # of a curve's height: less than this is a wobble
_BENT = 0.75  # of the change, within one half of the range


def sentence(
    factor: Factor, output: str, x: Sequence[Any], y: Array, share: float, partners: Sequence[str]
) -> str:
    """`x` holds numbers or a category's levels. `partners` change the effect."""
    name, others = factor.name, " and ".join(partners[:2])
    if not (share >= NEGLIGIBLE and np.ptp(y) > 0):
        if partners:
            return f"{name} changes {output} only together with {others}."
        return f"{name} has next to no effect on {output}."
    if isinstance(x[0], str):
        best, worst, gap = x[int(y.argmax())], x[int(y.argmin())], _short(np.ptp(y))
        subject = factor.presence_of or name
        words = f"{output} is highest with {subject} {best}, and {gap} lower with {worst}"
    else:
        words = _course(factor, output, np.array(x), y)
    return f"{words}{f'; this depends on {others}' if partners else ''}."


def _course(factor: Factor, output: str, x: Array, y: Array) -> str:
    def at(value: float) -> str:
        return format_in_range(float(value), factor.span)

    start, turns = f"As {factor.name} goes from {at(x[0])} to {at(x[-1])}, {output}", _turns(y)
    legs = [
        f"{'rises' if rise > 0 else 'falls'} by {_short(abs(rise))}" for rise in np.diff(y[turns])
    ]
    if len(legs) > 2:
        peak, trough = at(x[y.argmax()]), at(x[y.argmin()])
        return f"{start} swings by {_short(np.ptp(y))}: highest near {peak}, lowest near {trough}"
    if len(legs) == 2:
        turn = "peak" if y[turns[1]] > y[turns[0]] else "low"
        return f"{start} {legs[0]} to a {turn} near {at(x[turns[1]])}, then {legs[1]}"
    middle = float(factor.from_shares(np.array(0.5)))
    early = (np.interp(middle, x, y) - y[turns[0]]) / (y[turns[1]] - y[turns[0]])
    if len(x) > 2 and max(early, 1 - early) > _BENT:
        return f"{start} {legs[0]}, mostly {'below' if early > 0.5 else 'above'} {at(middle)}"
    return f"{start} {legs[0]}"


def _turns(y: Array) -> list[int]:
    """Where the curve's rises and falls begin and end."""
    least, turns = _TURN * np.ptp(y), list[int]()
    for index in range(1, len(y)):
        if not turns:
            if np.ptp(y[: index + 1]) > least:
                turns = sorted([int(y[: index + 1].argmin()), int(y[: index + 1].argmax())])
        elif (y[index] - y[turns[-1]]) * (y[turns[-1]] - y[turns[-2]]) > 0:
            turns[-1] = index
        elif abs(y[index] - y[turns[-1]]) > least:
            turns.append(index)
    return turns


def _short(value: float) -> str:
    return format_in_range(float(value), 0)
