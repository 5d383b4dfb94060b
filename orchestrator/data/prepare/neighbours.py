"""Whether neighbouring rows are so alike that shuffling them would flatter a model."""

import re

import numpy as np
import pandas as pd

from orchestrator.data.prepare.screen import standard_ranks
from orchestrator.data.read.cells import Floats

_ALIKE = 0.5
_MOST_ROWS = 20_000
_WINDOW = 20  # rows over which a smooth function is close to a cubic
_CALENDAR_NAME = re.compile(r"(?i)year|month|day|hour|minute|[年月日时]")
_TIME_NAME = re.compile(
    r"t|.*(时间|时刻).*|(?i:(.*[\s_])?(\w*time|elapsed|year|month|week|day|hour|minute|sec|second)s?"
    r"([\s_(\[/].*)?)"
)

Columns = dict[str, Floats]


def judge_order(
    inputs: Columns, targets: Columns, others: Columns, share: float
) -> tuple[bool, str]:
    """Whether to split in blocks, and why. Correlations use the first `share` of the rows."""
    if not (columns := inputs | targets):
        return False, "there are no columns to compare"
    rows = min(_MOST_ROWS, max(1, int(share * len(next(iter(columns.values()))))))
    values = np.column_stack([column[:rows] for column in columns.values()])
    values = values[np.r_[True, (np.diff(np.nan_to_num(values), axis=0) != 0).any(axis=1)]]
    if len(values) < 8:
        return False, "there are too few rows to see an order"
    ranks = standard_ranks(values)
    alike = (ranks[1:] * ranks[:-1]).mean(axis=0)
    strength = alike[len(inputs) :].max() if targets else np.median(alike)
    # A few shuffled rows reach a high correlation by chance.
    if strength < max(_ALIKE, 2.6 / np.sqrt(len(values))):
        return False, "neighbouring rows are not alike"
    if _is_design(inputs, targets, others):
        return False, "the rows are a designed grid, to be interpolated"
    if targets and (ramp := _ramp(values, list(inputs), alike)):
        return False, f"the rows follow an even ramp of {ramp!r}, to be interpolated"
    key = _sort_key(values, len(inputs))
    if key is not None and not _drifts(np.delete(ranks, key, axis=1)):
        return False, f"the rows are merely sorted by {list(columns)[key]!r}"
    return True, f"neighbouring rows are alike (correlation {strength:.2f})"


def likeness(values: Floats) -> float:
    """The rank correlation of each value with the next."""
    ranks = standard_ranks(values[:, None])[:, 0]
    return float((ranks[1:] * ranks[:-1]).mean()) if len(ranks) > 1 else 0.0


def wanders(values: Floats, along: Floats) -> bool:
    """Whether values drift as a log's do, and do not just scatter about a function of `along`."""
    means = pd.Series(values).groupby(along).mean().dropna()
    y, x = means.to_numpy(), means.index.to_numpy(np.float64)
    slopes = np.diff(y) / np.diff(x)
    if len(y) < 8:
        return False
    bend, slope = np.median(np.abs(np.diff(slopes))), np.median(np.abs(slopes))
    if (slopes >= 0).all() or (slopes <= 0).all():
        # Sorted values and running totals take independent steps. Scatter makes steps alternate,
        # and a smooth function makes them alike.
        alike = likeness(slopes)
        return bool(alike < 0.7 and bend > (0.3 if alike > -0.25 else 0.7) * slope)
    if bend <= 0.7 * slope:
        return False
    windows = np.array_split(np.arange(len(y)), max(1, len(y) // _WINDOW))
    fits = (np.polynomial.Polynomial.fit(x[rows], y[rows], 3)(x[rows]) for rows in windows)
    # What a cubic leaves of mere scatter has a likeness of -0.2, and of a random walk, 0.3.
    return likeness(y - np.concatenate(list(fits))) > -0.2 + max(0.3, 3.5 / len(y) ** 0.5)


def _ramp(values: Floats, inputs: list[str], alike: Floats) -> str | None:
    """An input that rises or falls in even steps, if nothing else drifts along it."""
    steps = np.diff(values[:, : len(inputs)], axis=0)
    steady = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    if ((alike[: len(inputs)] >= _ALIKE) & ~steady).any():
        return None
    if any(_TIME_NAME.fullmatch(inputs[index]) for index in np.flatnonzero(steady)):
        return None
    for index in np.flatnonzero(steady):
        moves = steps[steps[:, index] != 0, index]
        # Beside other inputs, a number that stays for several rows may be a batch's.
        stepping = len(moves) == len(steps) or (len(inputs) == 1 and len(moves) > 0)
        if stepping and moves.std() <= 0.3 * abs(moves.mean()):
            targets = map(_without_jumps, values[:, len(inputs) :].T)
            drifting = any(wanders(y, values[:, index]) for y in targets)
            return None if drifting else inputs[index]
    return None


def _without_jumps(values: Floats) -> Floats:
    """A function may have a few steps, which no cubic follows."""
    moves = np.diff(values, prepend=values[0])
    jumps = np.abs(moves) > 3 * np.quantile(np.abs(moves), 0.9)
    return np.asarray(values - np.cumsum(moves * jumps))


def _is_factor(name: str, values: Floats) -> bool:
    """Set by an experimenter: each level is repeated, and none is much rarer than another."""
    counts = pd.Series(values).value_counts().to_numpy()
    if len(counts) == 0 or _CALENDAR_NAME.fullmatch(name):
        return False
    return bool(counts.min() >= 2 and counts.max() <= 8 * counts.min())


def _is_design(inputs: Columns, targets: Columns, others: Columns) -> bool:
    if len(inputs) > 1 and all(_is_factor(*item) for item in inputs.items()):
        return True
    # A simulation run backwards: the targets were set on a grid and the inputs computed.
    if not all(_is_factor(*item) for item in targets.items()):
        return False
    columns = targets | inputs | others
    rows = len(next(iter(columns.values())))
    cell, cells, crossed = np.zeros(rows, np.intp), 1, 0
    for name, values in columns.items():
        if _is_factor(name, values):
            codes, levels = pd.factorize(values, use_na_sentinel=False)
            joint, distinct = pd.factorize(cell * len(levels) + codes)
            if len(levels) > 1 and len(distinct) > 0.75 * cells * len(levels):
                cell, cells, crossed = joint, len(distinct), crossed + 1
    return crossed >= 3 and cells == rows


def _sort_key(values: Floats, inputs: int) -> int | None:
    """A target, or an input that is neither a clock nor a batch, by which the rows are sorted."""
    for index in reversed(range(values.shape[1])):
        steps = np.diff(values[~np.isnan(values[:, index]), index])
        moves = steps[steps != 0]
        if len(moves) and abs(np.sign(moves).sum()) == len(moves):
            irregular = len(moves) > 10 and moves.std() > 0.3 * abs(moves.mean())
            if index >= inputs or irregular:
                return index
    return None


def _drifts(ranks: Floats) -> bool:
    """Whether rows are closer to the next than to one a little further on, as in a log."""
    reach = int(np.clip(len(ranks) // 20, 2, 10))
    near, far = (((ranks[lag:] - ranks[:-lag]) ** 2).mean(axis=0) for lag in (1, reach))
    return bool(ranks.shape[1] and np.mean(near < 0.6 * far) >= 1 / 3)
