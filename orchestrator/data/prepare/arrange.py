"""Which rows can be used, in what order, and on which side of the split each one falls."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from orchestrator.config.data import DataOptions
from orchestrator.console.text import counted
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.prepare.split import Split, deal
from orchestrator.data.prepare.split_choice import choose_split
from orchestrator.data.prepare.weights import row_weights
from orchestrator.data.read.cells import Floats, Mask, Rows
from orchestrator.data.read.columns import listing
from orchestrator.errors import InputError
from orchestrator.model import history
from orchestrator.model.clock import Clock


@dataclass(frozen=True)
class Arrangement:
    """Rows are numbered as in the table. `order` is all, in time order; `rows`, the usable."""

    y: Floats
    order: Rows
    rows: Rows
    split: Split
    when: Floats | None
    past: history.History | None
    weights: Floats | None
    own_rows: int
    notes: list[str]


def arrange(frame: pd.DataFrame, own_rows: int, roles: Roles, options: DataOptions) -> Arrangement:
    """Any rows after the table's `own_rows` are the test."""
    y = np.column_stack([np.empty((len(frame), 0)), *roles.targets.values()])
    when = history.moments(frame[roles.time_column], options) if roles.time_column else None
    order = in_time_order(when, own_rows, len(frame))
    usable, notes, past, weights = ~history.pending(y) | (not roles.targets), [], None, None
    if not usable.all():
        lacking = "no target" if y.shape[1] > 1 else f"a missing {listing(roles.targets)}"
        notes.append(f"Left out {counted((~usable).sum(), 'row')} with {lacking}.")
    if options.shifts:
        past = _history(frame, own_rows, y, when, roles, options)
        usable = _with_lags(usable, past, options, notes)
    if roles.weights:
        needed = usable & (np.arange(len(frame)) < own_rows)
        weights = row_weights(frame[roles.weights], needed, options)
        if zeros := int((weights == 0).sum()):
            notes.append(f"Left out {counted(zeros, 'row')} with a weight of 0.")
            usable &= weights > 0
    rows = order[usable[order]]
    own, given_test = rows[rows < own_rows], rows[rows >= own_rows]
    if len(own) == 0 or (own_rows < len(frame) and len(given_test) == 0):
        raise InputError(f"No usable rows are left to train or test on. {' '.join(notes)}")
    choice = choose_split(frame, roles, own, when, options)
    split = deal(choice, options, given_test if len(given_test) else None)
    return Arrangement(y, order, rows, split, when, past, weights, own_rows, notes)


def in_time_order(when: Floats | None, own_rows: int, total: int) -> Rows:
    """The table's own rows, then those of a test file."""
    if when is None:
        return np.arange(total)
    own, tested = history.time_order(when[:own_rows]), history.time_order(when[own_rows:])
    return np.concatenate([own, own_rows + tested])


def _history(
    frame: pd.DataFrame,
    own: int,
    y: Floats,
    when: Floats | None,
    roles: Roles,
    options: DataOptions,
) -> history.History:
    if options.split not in ("auto", "ordered"):
        raise InputError(
            f"--split {options.split} would let a forecast train on its own future. "
            "Leave --split out, or give --split ordered."
        )
    series = np.zeros(len(frame), np.intp)
    if roles.group:
        series = history.group_codes(frame[roles.group], options)
    if when is None:
        if roles.group:
            raise InputError("A forecast for each --group needs --time-column to line them up.")
        return history.History(y, series)
    if history.repeats_times(when, series) and (options.clock or not roles.group):
        raise InputError(
            f"Several rows share each time in {roles.time_column!r}, so their lags would mix. "
            "Name the column that tells the series apart with --group, or give --time-column "
            "DATE,HOUR. If the rows are one series in order, leave the column out with --drop."
        )
    dated = history.is_dated(frame[roles.time_column], options)
    clock = Clock.of(when[:own], series[:own], dated=dated) if options.clock else None
    return history.History(y, series, when, clock)


def _describe_lags(options: DataOptions) -> str:
    def format_steps(offsets: Iterable[int]) -> str:
        steps = [f"t{offset:+}" if offset else "t" for offset in offsets]
        return ", ".join(steps if len(steps) <= 8 else [*steps[:4], "...", *steps[-2:]])

    inputs = format_steps(-shift for shift in options.shifts)
    note = f"The forecast predicts {format_steps(options.leads or [0])} from {inputs}."
    if options.horizons[0] > 1 and not options.leads:
        note += f" --lags count back from t-{options.horizons[0]}, the latest known step, as 1."
    return note


def _with_lags(usable: Mask, past: history.History, options: DataOptions, notes: list[str]) -> Mask:
    known = past.usable([0 if options.leads else options.horizons[0], *options.shifts])
    if options.leads:
        usable = usable & np.any([past.rows_back(-lead) >= 0 for lead in options.leads], axis=0)
    if clock := past.clock:
        closed = (
            ", skipping the times of day or week that never have rows" if clock.cycle > 1 else ""
        )
        even = f"One step is {clock.span(1)}{closed}. With --no-clock, each row is a step."
        notes.append(even if clock.even else "The times are uneven, so each row is a step.")
    notes.append(_describe_lags(options))
    if lacking := int((usable & ~known).sum()):
        notes.append(f"Left out {counted(lacking, 'row')} with too little history for the lags.")
    return usable & known
