"""Runs that gave no measurement, which a sheet marks with FAILED in a numeric target."""

from dataclasses import replace

import numpy as np

from orchestrator.config.data import DataOptions
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Rows
from orchestrator.data.read.columns import resolve
from orchestrator.data.read.table import Table


def mask_failed_runs(table: Table, options: DataOptions) -> tuple[Table, Rows]:
    """Return `table` with those cells missing, and the indices of their rows."""
    frame, is_failed = table.frame.copy(deep=False), np.zeros(len(table.frame), bool)
    classes = resolve(frame.columns, options.classes, "--classes")
    for name in resolve(frame.columns, options.targets, "--targets"):
        if name in classes or cells.is_numeric(frame[name]):
            continue
        is_marked = cells.matches(cells.text_of(frame[name], options), "(?i:fail(ed|ure)?)")
        if not is_marked.any() or is_marked.all():
            continue
        others = frame[name].astype(object).mask(is_marked)
        values, unread = cells.parse_numbers(cells.text_of(others, options), options, name)
        if not unread.any() and not np.isnan(values).all():  # else FAILED is one of its classes
            frame[name] = values
            is_failed |= is_marked
    return replace(table, frame=frame), np.flatnonzero(is_failed)
