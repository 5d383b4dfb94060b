"""Whether a file keeps a sample in each row, as most do, or in each column, as MATLAB does."""

from collections.abc import Iterable
from itertools import zip_longest

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.columns import loosely
from orchestrator.data.read.placement import HEAD_ROWS, Row, is_value
from orchestrator.data.read.table import Expected
from orchestrator.errors import InputError

_FEWEST_SAMPLES = 8  # fewer columns than this would make no table to train on
_FEW_ROWS = 15
_NAME_ROWS = 5  # at the top, where a header may be


def samples_in_columns(head: list[Row], options: ReadOptions, expected: Expected) -> bool:
    """`head` is the file's first rows. The expected names settle it, or else the user must."""
    if options.transpose is not None:
        return options.transpose
    rows = [[cell.strip() for cell in row] for row in head if _is_of_table(row)]
    width = max(map(len, rows), default=0)
    labelled = len(rows) > 1 and not any(is_value(row[0]) for row in rows[1:])
    if not labelled and width <= len(rows):
        return False
    top = [cell for row in rows[:_NAME_ROWS] for cell in row[1:] if cell and not is_value(cell)]
    if expected.words & set(map(loosely, top)):
        return False
    headed = any(cell and not is_value(cell) for row in rows[:1] for cell in row[1:])
    firsts = [loosely(row[0]) for row in rows[headed:]]
    labelled = labelled and len(set(firsts)) == len(firsts)
    if labelled and expected.words & set(firsts):
        return True
    if headed:  # a spectrum per row looks like this too, but has more than a few rows
        doubtful = labelled and len(rows) <= _FEW_ROWS and width > 2 * len(rows)
    else:
        doubtful = not top and len(head) < HEAD_ROWS and (labelled or not expected.words)
    if doubtful and not expected.complete and options.header_row in (None, 0):
        refuse_if_wide(len(rows), width)
    return False


def refuse_if_wide(rows: int, columns: int) -> None:
    if columns > rows and columns >= _FEWEST_SAMPLES:
        raise InputError(
            f"The table has {rows:,} rows and {columns:,} columns. Give --transpose if each "
            "column is a sample, or --no-transpose if each row is."
        )


def turned(rows: Iterable[Row]) -> list[Row]:
    """The columns as rows, without the titles and remarks around the table."""
    rows = list(rows)
    table = [*filter(_is_of_table, rows)] or [*filter(any, rows)]
    return [list(row) for row in zip_longest(*table, fillvalue="")]


def _is_of_table(row: Row) -> bool:
    return sum(bool(cell.strip()) for cell in row) > 1
