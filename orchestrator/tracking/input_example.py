"""Synthetic rows that a model accepts. They come from its schema, and hold no training row."""

from typing import Any

import pandas as pd

from orchestrator.export.inputs import choose_example_value
from orchestrator.model.schema import Schema
from trainers.targets.label import Label

_START = pd.Timestamp("2020-01-06 12:00").timestamp()
_DAY_SECONDS = 86_400.0
_MAX_HISTORY_ROWS = 1000


def build_input_example(schema: Schema) -> pd.DataFrame:
    """Return one row of inputs; for a forecast, also the history that it needs."""
    row: dict[str, Any] = dict.fromkeys(schema.inputs, 1)
    for feature in reversed(schema.features):  # so that a category gets its first level
        if feature.kind in ("number", "lag"):
            row[feature.column] = choose_example_value(feature)
        elif feature.kind == "category":
            row[feature.column] = feature.level
    row_count = 1
    if schema.horizon:
        row_count += min(schema.shifts[-1], _MAX_HISTORY_ROWS)
        outputs = schema.outputs[:: len(schema.leads) or 1]
        for name, output in zip(schema.targets, outputs, strict=True):
            row.setdefault(name, output.classes[0] if isinstance(output, Label) else 1.0)
    frame = pd.DataFrame([row] * row_count)
    if schema.time_column in row:
        frame[schema.time_column] = _build_times(schema, row_count)
    if (joined := " ".join(schema.time_parts)) in frame:
        times, (date, hour) = pd.to_datetime(frame.pop(joined)), schema.time_parts
        frame[date], frame[hour] = times.dt.strftime("%Y-%m-%d"), times.dt.strftime("%H:%M:%S")
    return frame


def _build_times(schema: Schema, count: int) -> list[Any]:
    clock = schema.clock
    is_dated = clock.dated if clock else any(feature.wave for feature in schema.features)
    times = [clock.origin if clock and clock.even else _START * is_dated]
    while len(times) < count:
        times.append(clock.after(times[-1]) if clock else times[-1] + _DAY_SECONDS)
    return [str(pd.Timestamp(time, unit="s")) for time in times] if is_dated else times
