"""The largest tables that swarmfit accepts."""

from collections.abc import Sequence

import numpy as np

from orchestrator.data.read.cells import Floats
from orchestrator.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_CATEGORIES = 1_000
MAX_BYTES = 2_000_000_000
MAX_MAGNITUDE = 1e100  # sums of squares must stay finite


def check_size(rows: int, columns: int, what: str = "The table") -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"{what} has {count:,} {unit}; the limit is {limit:,}. Use fewer rows or columns."
            )


def check_magnitude(values: Floats, names: Sequence[str]) -> None:
    """`values` has a column for each name."""
    largest = np.maximum(values.max(axis=0), -values.min(axis=0))
    for name, size in zip(names, largest, strict=True):
        if size > MAX_MAGNITUDE:
            raise InputError(
                f"{name!r} holds a number of size {size:g}; the limit is {MAX_MAGNITUDE:g}. "
                "Rescale the column, or give the value to --missing."
            )


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The file holds {size:,} bytes; the limit is {MAX_BYTES:,}. Use fewer rows or columns."
        )
