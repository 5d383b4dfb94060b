"""A time that a table gives in two columns: the date, and the hour or time of day."""

import re
from dataclasses import replace

import pandas as pd

from orchestrator.config.data import DataOptions
from orchestrator.data.read.columns import resolve
from orchestrator.data.read.dates import holds_dates
from orchestrator.data.read.table import Table
from orchestrator.model.history import join_date_and_hour

# Its numbers alone would not tell an hour from the number of a station.
_HOUR_NAME = re.compile(r"(?i)(hour|hr|time|时|小时|时间|时刻)([\s_(].*)?")


def join_time_parts(table: Table, options: DataOptions) -> tuple[Table, DataOptions, list[str]]:
    """Return `table` with both in one column, options that name it as the time, and their names."""
    frame = table.frame
    parts = resolve(frame.columns, filter(None, [options.time_column]), "--time-column")
    if len(parts) < 2 and options.shifts and options.clock:
        parts = _infer_parts(frame, parts, options)
    if len(parts) != 2:
        return table, options, []
    date, hour = parts[::-1] if holds_dates(frame[parts[1]], options) else parts
    name = f"{date} {hour}"
    frame = frame.assign(**{name: join_date_and_hour(frame[date], frame[hour], options)})
    kept = resolve(frame.columns, options.inputs + options.known + options.categorical, "--inputs")
    unused = [part for part in parts if part not in kept]
    options = options.model_copy(update={"time_column": name, "drop": options.drop + unused})
    return replace(table, frame=frame), options, [date, hour]


def _infer_parts(frame: pd.DataFrame, given: list[str], options: DataOptions) -> list[str]:
    """Return a date that rows share and the hour that tells them apart, if there are such."""
    taken = resolve(frame.columns, options.targets, "--targets")
    taken += resolve(frame.columns, options.drop, "--drop")
    free = [name for name in frame.columns if name not in taken]
    hours = [n for n in free if _HOUR_NAME.fullmatch(n) and not holds_dates(frame[n], options)]
    dates = [name for name in given or free if hours and holds_dates(frame[name], options)]
    if not dates or frame[[dates[0], hours[0]]].value_counts().size < 2 * frame[dates[0]].nunique():
        return given
    return [dates[0], hours[0]]
