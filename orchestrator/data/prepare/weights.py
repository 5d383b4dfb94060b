"""A weight for each row."""

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.console.text import counted
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats, Mask
from orchestrator.errors import InputError


def row_weights(column: pd.Series, needed: Mask, options: ReadOptions) -> Floats:
    """1 for the rows that have no need of one."""
    weights = np.where(needed, cells.numbers(column, options), 1.0)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        raise InputError(
            f"--weights needs a number of 0 or more in each row, but {column.name!r} has none in "
            f"{counted(len(bad), 'row')}, first in row {bad[0] + 1}. Give 0 to leave a row out."
        )
    weights[needed] /= weights[needed].max(initial=0) or 1  # only ratios matter
    return weights
