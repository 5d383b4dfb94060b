"""Find the parts of each input's range about which the training rows say nothing."""

from dataclasses import replace

import numpy as np

from orchestrator.data.read.cells import Floats, Rows
from orchestrator.model.schema import Feature, Schema
from trainers.rounding import rounded

_MAX_LEVELS = 3  # more can show a peak between two of them
_MARGIN = 0.1  # of the distance to the next level, or of the range: a value this near is covered
_PROBE_ROWS = 200


def with_empty_ranges(schema: Schema, x: Floats, y: Floats, training: Rows) -> Schema:
    """Return `schema` with each number's `between_levels` and `unmeasured` ranges."""
    is_known = schema.outputs.known(y[training])
    sparse_targets = {
        name: training[known]
        for name, known in zip(schema.outputs.names, is_known.T, strict=True)
        if not known.all() and not schema.horizon
    }
    features = list(schema.features)
    for index, feature in enumerate(features):
        if feature.kind != "number" or feature.minimum == feature.maximum:
            continue
        unmeasured = {
            name: ranges
            for name, rows in sparse_targets.items()
            if (ranges := _find_unmeasured(feature, x[rows, index]))
        }
        between_levels = _find_between_levels(x[:, index], training)
        features[index] = replace(feature, between_levels=between_levels, unmeasured=unmeasured)
    return replace(schema, features=features)


def _find_between_levels(column: Floats, training: Rows) -> list[list[float]]:
    if len(np.unique(column[training[:_PROBE_ROWS]])) > _MAX_LEVELS:
        return []
    levels = np.unique(column[training])
    if not len(levels) <= min(_MAX_LEVELS, len(training) / 2):
        return []
    margins = _MARGIN * np.diff(levels)
    return np.column_stack([levels[:-1] + margins, levels[1:] - margins]).tolist()  # type: ignore[no-any-return]


def _find_unmeasured(feature: Feature, values: Floats) -> list[list[float]]:
    """The ends are rounded outwards, since a model must hold no cell of the table."""
    span = feature.maximum - feature.minimum
    low = float(rounded(np.array(values.min()), np.array(span), np.floor))
    high = float(rounded(np.array(values.max()), np.array(span), np.ceil))
    below = [[feature.minimum - span, low]] * (low - feature.minimum > _MARGIN * span)
    above = [[high, feature.maximum + span]] * (feature.maximum - high > _MARGIN * span)
    return [
        [float(rounded(np.array(end), np.array(span))) for end in ends] for ends in below + above
    ]
