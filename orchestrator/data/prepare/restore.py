"""The dataset of an earlier format's folder, whose rows today's rules would choose otherwise."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.data.prepare.arrange import in_time_order
from orchestrator.data.prepare.dataset import Dataset, dated
from orchestrator.data.prepare.fingerprint import digest
from orchestrator.data.prepare.outputs import BadCell, exclude_cells, find_sources, latest_values
from orchestrator.data.prepare.profile import Column
from orchestrator.data.prepare.split import Split
from orchestrator.data.prepare.weights import row_weights
from orchestrator.data.read.cells import Floats, Rows
from orchestrator.model import history
from orchestrator.model.schema import Schema


def restored(
    now: Dataset,
    schema: Schema,
    splits: Mapping[str, Rows],
    described: Mapping[str, Any],
    weighted_by: str | None,
) -> Dataset:
    """The table of `now`, encoded and split as stored. The caller checks that it is the same.

    Its fingerprint has only the weights, which its rows do not show.
    """
    frame, options = now.frame, schema.reading
    named = {column["role"]: frame.get(column["name"]) for column in described["columns"]}
    time, group = named.get("time"), named.get("group")
    when = None if time is None else history.moments(time, options)
    encoded = schema.encode(frame)
    if schema.kinds:  # from format 5 on, the usable rows and their weights are today's
        rows, weights, count = now.source_rows, now.weights, len(now.source_rows)
        fingerprint = {k: v for k, v in now.fingerprint.items() if k == f"column {weighted_by}"}
    else:
        count = 1 + max(int(part.max(initial=0)) for part in splits.values())
        order = in_time_order(when, now.rows_read, len(frame))
        y, weights, fingerprint = schema.actual(frame), None, {}
        usable = encoded.usable & ~np.isnan(y).any(axis=1)
        if weighted_by:
            needed = usable & (np.arange(len(frame)) < now.rows_read)
            weights = row_weights(frame[weighted_by], needed, options)
            fingerprint = {f"column {weighted_by}": digest(pd.Series(weights))}
            usable &= weights > 0
        rows = order[usable[order]]
        rows = _without_wild(rows, y, len(rows) - count)
        weights = None if weights is None else weights[rows]
    split = replace(_split(splits, described, count), test_source=now.split.test_source)
    cells, past = schema.measured(frame), schema.past(frame) if schema.horizon else None
    sources = find_sources(schema, rows, len(frame), now.rows_read, past)
    bad_cells = [BadCell(**cell) for cell in described.get("bad_cells", ())]
    is_bad = np.zeros(cells.shape, bool)
    for cell in bad_cells:
        is_bad[cell.row - 1, schema.targets.index(cell.target)] = True
    return replace(
        now,
        x=np.ascontiguousarray(encoded.x[rows]),
        y=exclude_cells(schema, cells, is_bad, rows, sources, split.development, past),
        measured=schema.spread_out(cells, sources),
        schema=schema,
        split=split,
        dropped=described["dropped"],
        notes=described["notes"],
        columns=[Column(**column) for column in described["columns"]],
        persistence=latest_values(schema, past)[rows] if past else None,
        time=None if when is None or time is None else dated(when[rows], time, options),
        groups=None if group is None else history.group_codes(group, options)[rows],
        source_rows=rows,
        weights=weights,
        fingerprint=fingerprint,
        bad_cells=bad_cells,
    )


def _without_wild(rows: Rows, y: Floats, count: int) -> Rows:
    """Rows with a wild target were left out, but only their number is stored."""
    low, middle, high = np.quantile(y[rows], [0.02, 0.5, 0.98], axis=0)
    wildness = (np.abs(y[rows] - middle) / np.maximum(high - low, 1e-300)).max(axis=1)
    return np.delete(rows, np.argsort(-wildness, kind="stable")[: max(count, 0)])


def _split(stored: Mapping[str, Rows], described: Mapping[str, Any], count: int) -> Split:
    parts = {name: rows.astype(np.intp) for name, rows in stored.items()}
    folds = [(parts[f"train{n}"], parts[f"validation{n}"]) for n in range(described["folds"])]
    development = np.setdiff1d(np.arange(count), parts["test"])[: described["training_rows"]]
    final = len(folds) - 1 if described["split"] == "ordered" else 0
    kind, reason = described["split"], described["split_reason"]
    cross_validated = described.get("cross_validated", False)
    return Split(kind, reason, parts["test"], folds, final, development, cross_validated)
