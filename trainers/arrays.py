"""The type of every array, the size of a table, and amounts that follow a size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Shape:
    """`rows` are those of one trial's job, and `all_rows` those of a refit.

    Outputs with gaps in different rows are trained apart, in so many `parts`.
    """

    rows: int
    inputs: int
    outputs: int
    all_rows: int
    parts: int = 1
    in_order: bool = False  # whether the rows to predict come after those to train on
    forecast: bool = False
    classes: bool = False  # whether any output is a label


def by_size(size: int, points: Sequence[tuple[int, float]]) -> float:
    """The amount on the line through some (size, amount) points, which is level beyond them."""
    return float(np.interp(size, *np.transpose(points)))


def same_gaps(y: Array) -> Iterator[tuple[Array, Array]]:
    """Rows and columns of each group of columns that are NaN in the same rows."""
    groups: dict[bytes, list[int]] = {}
    for index, column in enumerate(y.T):
        groups.setdefault(np.packbits(np.isnan(column)).tobytes(), []).append(index)
    for columns in groups.values():
        yield np.flatnonzero(~np.isnan(y[:, columns[0]])), np.array(columns)


def mean_of_known(values: Array) -> Array:
    """Down each column, without its NaNs; 0 if it has nothing else."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))


def root_mean_square(values: Array) -> Array:
    return np.asarray(np.sqrt(mean_of_known(values**2)))


def squared_distances(points: Array, rows: Array) -> Array:
    """Points x rows."""
    squares = points @ (-2 * rows.T)
    squares += (rows**2).sum(axis=1)
    squares += (points**2).sum(axis=1)[:, None]
    return np.asarray(np.maximum(squares, 0, out=squares))
