"""The table's rows, or a sample of them, in a file beside the model.

They tell `explain`, `optimize` and `suggest` where there is evidence. They stay out of the model,
which is handed on.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.read.cells import Floats, Mask, Rows
from orchestrator.files.archive import Damaged, pack, unpack
from orchestrator.files.folder import replacing

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 4000, 200, 1_000_000


@dataclass(frozen=True)
class Sample:
    """Rows of the table. The optional attributes are None if the table has no such rows.

    Attributes:
        x: Encoded inputs.
        y: The outputs' columns.
        trained: Whether the model trained on each row.
        excluded: Like `y`, with the measured value of each cell excluded from training; else NaN.
        groups: The label of each row's group, if the rows were split by one.
        group_name: The name of that column.
        pending: The encoded inputs of runs that have no result yet.
        failed: Those of runs whose result is marked as failed.
    """

    x: Floats
    y: Floats
    trained: Mask
    excluded: Floats | None = None
    groups: NDArray[np.str_] | None = None
    group_name: NDArray[np.str_] | None = None
    pending: Floats | None = None
    failed: Floats | None = None


def choose_sample_rows(x: Floats, y: Floats, training: Rows) -> Rows:
    """A long table's sample also has the training rows at the ends of each column's range."""
    count = int(np.clip(_MOST_CELLS // x.shape[1], _LEAST_ROWS, _MOST_ROWS))
    rows = np.random.default_rng(0).choice(len(x), min(count, len(x)), replace=False)
    if count < len(x):
        columns = (column[training] for column in (*x.T, *y.T))
        ends = [training[[np.nanargmin(each), np.nanargmax(each)]] for each in columns]
        rows = np.r_[rows, np.ravel(ends)[:count]]
    return np.unique(rows)


def save_sample(path: Path, sample: Sample) -> None:
    with replacing(path) as draft:
        draft.write_bytes(pack({name: a for name, a in vars(sample).items() if a is not None}))


def read_sample(path: Path) -> Sample | None:
    try:
        return Sample(**unpack(path.read_bytes()))
    except FileNotFoundError, Damaged, TypeError:
        return None
