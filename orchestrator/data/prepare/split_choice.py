"""Choose the kind of split, and say which rows must stay together."""

import numpy as np
import pandas as pd

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.clusters import merge_tight_clusters
from orchestrator.data.prepare.neighbours import judge_order
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.prepare.split import SplitChoice
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats, Rows
from orchestrator.model import history
from orchestrator.model.rowkeys import column_keys

_FEWEST_UNITS = 8


def choose_split(
    frame: pd.DataFrame, roles: Roles, rows: Rows, when: Floats | None, options: DataOptions
) -> SplitChoice:
    """`rows` are the usable rows in time order, and `when` is every row's time, if known."""
    if options.shifts:
        return _forecast(roles, rows, when, options)
    kind, reason = _kind(frame, roles, rows, options)
    strata = _strata(roles, rows) if kind == "random" else None
    if strata is not None and roles.classes:
        reason += "; each class is shared out evenly"
    if roles.group:
        units = pd.factorize(history.group_codes(frame[roles.group], options)[rows])[0]
        reason += f"; rows with the same {roles.group!r} stay together"
        return SplitChoice(
            "groups" if kind == "random" else kind, reason, rows, units, strata=strata
        )
    if when is not None and kind != "random":
        return SplitChoice(kind, reason, rows, pd.factorize(when[rows])[0])
    inputs = [values.to_numpy() for values in roles.inputs.values()]
    whole = [*inputs, *roles.targets.values()]
    # Equal inputs, whatever their targets, unless a few settings make up the whole table.
    for columns in [whole] if kind == "ordered" else [inputs, whole]:
        units = pd.factorize(column_keys(columns, len(frame))[rows])[0]
        sizes = np.bincount(units)
        if len(sizes) >= min(_FEWEST_UNITS, len(rows)) and sizes.max() <= len(rows) / 3:
            break
    if len(sizes) < len(rows):
        reason += "; repeated rows stay together"
    if kind == "random" and columns is inputs:
        clusters = merge_tight_clusters(
            [_as_numbers(c)[rows] for c in roles.inputs.values()], units
        )
        counts = np.bincount(clusters)
        if _FEWEST_UNITS <= len(counts) < len(sizes) and counts.max() <= len(rows) / 3:
            units = clusters
            reason += f"; nearly identical rows stay together, in {len(counts):,} clusters"
    return SplitChoice(kind, reason, rows, units, strata=strata)


def _strata(roles: Roles, rows: Rows) -> Rows | None:
    """By the label with the most classes, and by whether a row has the sparsest target."""
    gaps = max((np.isnan(y[rows]) for y in roles.targets.values()), key=np.sum, default=rows[:0])
    if not roles.classes:
        return gaps.astype(np.intp) if gaps.any() else None
    codes = roles.targets[max(roles.classes, key=lambda name: len(roles.classes[name]))][rows]
    return np.asarray(2 * np.nan_to_num(codes + 1) + gaps, np.intp)


def _kind(frame: pd.DataFrame, roles: Roles, rows: Rows, options: DataOptions) -> tuple[str, str]:
    if options.split != "auto":
        return options.split, f"--split {options.split} was given"
    if roles.time_column:
        return "ordered", f"{roles.time_column!r} gives the rows an order in time"
    if roles.group:
        return "random", roles.group_reason
    for name, classes in roles.classes.items():
        codes = pd.Series(roles.targets[name][rows]).dropna()
        if np.count_nonzero(np.diff(codes)) < len(classes):  # a block would hold a single class
            return "random", f"the rows are merely sorted by {name!r}"
    take = slice(None) if len(rows) == len(frame) else rows
    inputs = {name: _as_numbers(values)[take] for name, values in roles.inputs.items()}
    targets = {name: values[take] for name, values in roles.targets.items()}
    others = {n: _as_numbers(frame[n])[take] for n in roles.dropped if cells.is_numeric(frame[n])}
    blocks, reason = judge_order(inputs, targets, others, 1 - options.test_share)
    return "blocks" if blocks else "random", reason


def _as_numbers(values: pd.Series) -> Floats:
    if cells.is_numeric(values):
        return values.to_numpy(np.float64, na_value=np.nan)
    return pd.factorize(values)[0].astype(np.float64)


def _forecast(roles: Roles, rows: Rows, when: Floats | None, options: DataOptions) -> SplitChoice:
    units = np.arange(len(rows)) if when is None else pd.factorize(when[rows])[0]
    # The whole window of lags if the table can spare it, and never less than the horizon.
    gap = max(options.horizons[-1], min(options.shifts[-1], int(units.max()) // 20))
    reason = f"a forecast is tested on later rows, after a gap of {gap:,} time steps"
    if roles.group:
        reason += f"; each {roles.group!r} is a series of its own"
    return SplitChoice("ordered", reason, rows, units, gap)
