"""Charts of one output over time: a panel per series, at the time that was predicted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.data.read.cells import spell
from orchestrator.data.read.dates import DAY
from orchestrator.model import history
from orchestrator.report.charts import Axis, Chart
from orchestrator.report.predictions import Predictions
from trainers.arrays import Array

_MAX_SERIES = 6


def build_time_charts(data: Dataset, output: Predictions, rows: Array) -> list[Chart]:
    """Return the values and residuals of `output`, whose `rows` of `data` are in time order."""
    schema, frame = data.schema, data.frame
    past = schema.past(frame) if schema.leads else None
    output_index = schema.outputs.names.index(output.title)
    predicted_rows = schema.sources(len(frame), past)[data.source_rows[rows], output_index]
    times, axis = _get_times(data, predicted_rows)
    if not schema.group or data.groups is None:
        return output.over_time(times, axis)
    charts, groups = [], data.groups[rows]
    for group in pd.unique(groups)[:_MAX_SERIES]:
        own = groups == group
        label = frame[schema.group].ffill().bfill().iloc[predicted_rows[own][0]]
        title = f"{output.title}, {schema.group} {spell(label)}"
        series = replace(
            output, title=title, actual=output.actual[own], predicted=output.predicted[own]
        )
        charts += series.over_time(times[own], axis)
    return charts


def _get_times(data: Dataset, frame_rows: Array) -> tuple[Array, Axis]:
    """Return the times of `frame_rows` as the table has them: dates by its own clock."""
    if data.time is None:
        return frame_rows + 1, Axis("Row", whole=True)
    [name] = (column.name for column in data.columns if column.role == "time")
    column, options = data.frame[name], data.schema.reading
    local, utc = history.moments(column, options, local=True), history.moments(column, options)
    if data.time.dtype.kind != "M":
        return local[frame_rows], Axis(name)
    offsets = np.unique((local - utc)[frame_rows]).astype(int)
    zones = [f"UTC{'+-'[int(s < 0)]}{abs(s) // 3600:02}:{abs(s) // 60 % 60:02}" for s in offsets]
    label = f"{name} ({' and '.join(zones[:2])})" if offsets.any() else name
    return local[frame_rows] / DAY, Axis(label, dates=True)
