"""What kind of output each target is, judged from its training rows, and that in words."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from orchestrator.config.data import split_bounds
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.read.cells import Floats, spell
from orchestrator.data.read.columns import listing, resolve
from orchestrator.errors import InputError
from trainers.targets.base import Target, Targets
from trainers.targets.label import Label
from trainers.targets.number import Number
from trainers.targets.relative import Relative

Bounds = tuple[float, float]

_DECADES = 50.0  # the 95th percentile over the 5th
_NEAR = 0.05  # of the values' span
_CROWD, _CROWD_IN_ORDER = 0.02, 0.15  # of the rows; a trend may just be passing the limit
_MIN_RESTING_ROWS = 3
_POSITIVE = 1e-30  # the floor of an output that is never 0
_ANY = "any number"


def unsettled_kinds(roles: Roles, leads: list[int]) -> Targets:
    """An output for each target and lead. Until `number_kind` has spoken, a number is any."""
    endings = [f"+{lead}" for lead in leads] or [""]
    kinds = Targets(
        Label(name + end, roles.classes[name]) if name in roles.classes else Number(name + end)
        for name in roles.targets
        for end in endings
    )
    if len({*kinds.names, *kinds.columns}) < len(kinds) + np.count_nonzero(kinds.classes >= 0):
        raise InputError("A target has the name of another's TARGET=LABEL column. Rename it.")
    return kinds


def stated_bounds(
    entries: Iterable[str], columns: Iterable[str], numbers: Mapping[str, Floats]
) -> dict[str, Bounds]:
    """What --bounds says of each of the targets that are `numbers`."""
    stated, columns = {}, list(columns)
    for named, low, high in map(split_bounds, entries):
        for name in resolve(columns, [named], "--bounds"):
            if name not in numbers:
                raise InputError(
                    f"--bounds is for targets that are numbers, which {name!r} is not."
                )
            stated[name] = low, high
            known = numbers[name][~np.isnan(numbers[name])]
            if np.mean((known < low) | (known > high)) > 0.5:
                raise InputError(
                    f"--bounds leaves out most values of {name!r}, which run from "
                    f"{known.min():g} to {known.max():g}. Give the bounds in those units."
                )
    return stated


def number_kind(
    name: str,
    values: Floats,
    held_out: Floats,
    stated: Bounds | None,
    relative: bool,
    in_order: bool,
) -> Number:
    """Return the kind of output of the training `values`.

    Args:
        held_out: The table's other values. They can refute a limit, and decide nothing else.
        stated: The range given by --bounds.
        relative: Whether logarithms explain `values` better.
        in_order: Whether the rows are in time order, so that a trend may cross any limit.
    """
    small, large = np.quantile(values, [0.05, 0.95])
    is_relative = relative and values.min() > 0 and large >= _DECADES * small
    every_value = np.r_[values, _keep_plausible(held_out, values)]
    low, high = stated or (
        _infer_floor(values, every_value.min(), in_order and not is_relative),
        _infer_ceiling(values, every_value.max(), in_order),
    )
    if is_relative and (low >= 0 or not stated):
        return Relative(name, low if stated else 0.0, high, round(float(np.log(values).mean()), 1))
    return Number(name, low, high)


def _keep_plausible(held_out: Floats, values: Floats) -> Floats:
    """Return the `held_out` values that are like `values`: no typos, nor of another process."""
    held_out = held_out[~np.isnan(held_out)]
    excess = abs(held_out - held_out.clip(values.min(), values.max()))
    is_same_process = np.count_nonzero(excess) <= max(2, len(held_out) / 4)
    return np.compress(is_same_process & (excess <= np.ptp(values) / 2), held_out)


def _infer_floor(values: Floats, minimum: float, in_order: bool) -> float:
    if minimum < 0 or (in_order and _is_crossing(values)):
        return -math.inf
    return min(float(values.min()), _POSITIVE)


def _infer_ceiling(values: Floats, maximum: float, in_order: bool) -> float:
    """1 or 100, if the values stay between 0 and that, and are at their densest next to it."""
    if not 0 <= values.min() < values.max() <= maximum <= 100:
        return math.inf
    limit = 1.0 if maximum <= 1 else 100.0
    bands = (limit - values) / (_NEAR * np.ptp(values))
    near_count = np.count_nonzero(bands <= 1)
    next_count = np.count_nonzero(bands <= 2) - near_count
    is_resting = np.count_nonzero(values == limit) >= _MIN_RESTING_ROWS
    share = _CROWD_IN_ORDER if in_order and not is_resting else _CROWD
    is_crowded = near_count >= max(3, share * len(values), next_count / 2)
    return limit if is_crowded and not (in_order and _is_crossing(limit - values)) else math.inf


def _is_crossing(distances: Floats) -> bool:
    """Whether a series, given as its `distances` from a limit, ends on its way towards it.

    One that has rested at the limit will not pass it.
    """
    latest = distances[-max(1, len(distances) // 10) :]
    is_approaching = np.median(latest) <= np.quantile(distances, 0.2)
    return bool(is_approaching and np.count_nonzero(distances == 0) < _MIN_RESTING_ROWS)


def in_words(target: Target) -> str:
    if isinstance(target, Label):
        return f"one of {listing(target.spellings, 8)}"
    assert isinstance(target, Number)
    limits = []
    if 0 < target.low <= _POSITIVE or (isinstance(target, Relative) and not target.low):
        limits.append("positive")
    elif math.isfinite(target.low):
        limits.append(f"at least {spell(target.low)}")
    if math.isfinite(target.high):
        limits.append(f"at most {spell(target.high)}")
    terms = ", in relative terms since it spans decades" if isinstance(target, Relative) else ""
    return (" and ".join(limits) or _ANY) + terms


def described_outputs(words: Mapping[str, str]) -> list[str]:
    """A line for each kind among some outputs, given each one's `in_words`."""
    alike: dict[str, list[str]] = {}
    for name, kind in words.items():
        alike.setdefault(kind, []).append(name)
    return [
        f"Predicted as {kind}: {listing(names, 6)}" for kind, names in alike.items() if kind != _ANY
    ]
