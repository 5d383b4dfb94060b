"""Hashes of a dataset's parts, so that a resumed sweep can name what changed."""

import hashlib

import numpy as np
import pandas as pd

from orchestrator.data.prepare.roles import Roles
from orchestrator.data.prepare.split import Split
from orchestrator.data.read.cells import Floats, is_numeric
from orchestrator.model.schema import Schema


def digest(values: pd.Series) -> str:
    """A hash of a column's cells that is the same for every format they were read from."""
    if is_numeric(values):
        numbers = values.to_numpy(np.float64) + 0.0  # turns -0.0 into 0.0
        numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns
        return hashlib.sha256(numbers.data).hexdigest()[:16]
    return hashlib.sha256("\0".join(values.fillna("").to_numpy(object)).encode()).hexdigest()[:16]


def table_digest(frame: pd.DataFrame) -> str:
    """Of all its cells, whatever the file's name and whichever columns a run uses."""
    columns = (each if is_numeric(each) else each.astype("string") for _, each in frame.items())
    return digest(pd.Series([*map(digest, columns)]))


def fingerprint(
    roles: Roles, schema: Schema, when: Floats | None, weights: Floats | None, split: Split
) -> dict[str, str]:
    columns = {name: roles.inputs[name] for name in schema.inputs if name in roles.inputs}
    columns |= {name: pd.Series(values) for name, values in roles.targets.items()}
    if when is not None:
        columns[str(roles.time_column)] = pd.Series(when)
    if weights is not None:
        columns[str(roles.weights)] = pd.Series(weights)
    dealt = [np.append(rows, -1) for rows in (split.test, *(rows for _, rows in split.folds))]
    parts = {f"column {name}": values for name, values in columns.items()} | {
        "targets": pd.Series(schema.targets),
        "inputs": pd.Series([f"{f.name} {f.low} {f.high}" for f in schema.features]),
        "split": pd.Series(np.concatenate(dealt)),
    }
    return {part: digest(values) for part, values in parts.items()}
