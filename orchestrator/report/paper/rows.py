"""predictions.csv: each row's side of the split, its true values, and what was predicted."""

from typing import Any

import numpy as np
import pandas as pd

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.model.model import as_table, unused_name
from orchestrator.selection.choice import RowPredictions


def row_table(data: Dataset, predicted: RowPredictions) -> pd.DataFrame:
    """In the order of the table as read. A row that no fold scored has no unseen prediction."""
    split, targets = data.split, data.schema.outputs
    unseen = np.full(data.y.shape, np.nan)
    for misses in filter(None, (predicted.out_of_fold, predicted.test)):
        unseen[misses.rows] = misses.predicted
    block_effects = np.nan_to_num(data.measured - data.y)
    unseen, all_fitted = unseen + block_effects, predicted.fitted + block_effects
    rows = np.r_[split.development, split.test]
    rows = rows[data.source_rows[rows].argsort(kind="stable")]
    table, actual, fitted = (
        as_table(targets, each[rows]) for each in (unseen, data.measured, all_fitted)
    )
    taken, columns = {*table.columns}, dict[str, Any]()

    def add(name: str, values: Any) -> None:
        taken.add(name := unused_name(name, taken))
        columns[name] = values

    add("row", data.source_rows[rows] + 1)
    add("split", np.array(["train", "test"], object)[1 * np.isin(rows, split.test)])
    for name in targets.names:
        add(f"{name}_actual", actual[name])
        columns[name] = table[name]
        add(f"{name}_fitted", fitted[name])
    return pd.DataFrame(columns | {name: table[name] for name in table.columns}, copy=False)
