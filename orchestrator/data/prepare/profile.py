"""What `inspect` says about each column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.console.text import format_range
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.read import cells
from orchestrator.data.read.dates import holds_dates, times
from orchestrator.errors import InputError
from orchestrator.model.levels import folded


@dataclass(frozen=True)
class Column:
    name: str
    role: str  # target, input, time, group, block or dropped
    type: str  # number, category, date or text
    range: str
    missing: int


def profile(
    frame: pd.DataFrame, roles: Roles, dropped: dict[str, str], options: ReadOptions
) -> list[Column]:
    members: dict[str, list[str | None]] = {
        "time": [roles.time_column],
        "group": [roles.group],
        "block": [*roles.blocks],
        "input": [*roles.inputs],
        "target": [*roles.targets],
        "dropped": [*dropped],
    }
    role = {name: role for role, names in members.items() for name in names}
    numbers = {
        n: pd.Series(y, copy=False) for n, y in roles.targets.items() if n not in roles.classes
    }
    values, labels = roles.inputs | numbers, {*roles.categorical, *roles.classes}
    return [
        Column(name, role[name], *_contents(values.get(name, frame[name]), name in labels, options))
        for name in frame.columns
    ]


def _contents(column: pd.Series, categorical: bool, options: ReadOptions) -> tuple[str, str, int]:
    if cells.is_numeric(column) and not categorical:
        values = cells.numbers(column, options)
        missing = int(np.isnan(values).sum())
        if missing == len(values):
            return "number", "", missing
        return "number", format_range(np.nanmin(values), np.nanmax(values)), missing
    missing = int(column.isna().sum())
    if not categorical and missing < len(column) and holds_dates(column, options):
        return "date", _date_range(column, options), missing
    distinct = folded(cells.labels_of(column, options).unique().to_pandas()).nunique()
    return "category" if categorical else "text", f"{distinct:,} values", missing


def _date_range(column: pd.Series, options: ReadOptions) -> str:
    try:
        seconds = times(column, options)
    except InputError:  # an unused column's dates need not be readable
        return ""
    return f"{column.iloc[np.nanargmin(seconds)]} to {column.iloc[np.nanargmax(seconds)]}"
