"""A 64-bit key for each row, by which equal rows are known again without being kept."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orchestrator.data.read.cells import Floats

Keys = NDArray[np.uint64]

_IGNORED_BITS = 20  # of 52: a number keeps its key when it is saved with 15 digits
_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_CELLS = 2**17


def row_keys(*tables: Floats) -> Keys:
    """Of the tables' rows side by side. Folders store these keys, so they must never change."""
    keys = np.empty(len(tables[0]), np.uint64)
    step = max(256, _BLOCK_CELLS // sum(table.shape[1] for table in tables))
    for start in range(0, len(keys), step):
        block = np.hstack([table[start : start + step] for table in tables]) + 0.0  # no -0.0
        bits = (block.view(np.uint64) + 2 ** (_IGNORED_BITS - 1)) >> _IGNORED_BITS
        bits[np.isnan(block)] = 1
        bits += np.arange(block.shape[1], dtype=np.uint64) * _ODD
        keys[start : start + step] = _mixed(_mixed(bits)).sum(axis=1)
    return keys


def column_keys(columns: Iterable[Any], rows: int) -> Keys:
    """Keys for the rows of numbers or labels. They hold within this table only."""
    keys = np.zeros(rows, np.uint64)
    for values in map(np.asarray, columns):
        numbers = values if values.dtype.kind == "f" else pd.factorize(values)[0].astype(np.float64)
        keys = keys * _ODD + row_keys(numbers[:, None])
    return keys


def _mixed(bits: Keys) -> Keys:
    bits = bits * _ODD
    return bits ^ (bits >> np.uint64(29))
