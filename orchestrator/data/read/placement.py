"""Where the table is among a file's rows: below titles, names and units, above footnotes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.cells import BLANKS, Floats, Mask, looks_like_number, numbers_among
from orchestrator.data.read.columns import loosely
from orchestrator.data.read.dates import looks_like_date, times
from orchestrator.errors import InputError

HEAD_ROWS = 200
_FEWEST_HEAD_ROWS, _HEAD_CELLS = 50, 200_000
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|avg|合计|总计|平均值?)\s*[:：]?")
_QUANTITY = re.compile(r"[-+]?[\d.,]*\d [^\d\s]{1,8}")

Row = list[str]


def head_rows(width: int, options: ReadOptions) -> int:
    """How many rows are looked at. Those of a very wide table tell as much in fewer."""
    return min(HEAD_ROWS, max(_FEWEST_HEAD_ROWS, _HEAD_CELLS // max(width, 1))) + (
        options.header_row or 0
    )


def is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell) or bool(_QUANTITY.fullmatch(cell))


@dataclass(frozen=True)
class Placement:
    header: int | None  # index of the row of names
    start: int  # index of the first row of data
    names: Row
    measured: Mask  # the columns that hold numbers or dates
    below: Row  # the one row between the names and the data, which may hold units

    def is_footer(self, row: Row, labels: Callable[[int, str], int]) -> bool:
        """A total, or a remark that stands where no data row would have one.

        `labels` counts how often a column holds a text.
        """
        filled = [(column, cell) for column, cell in enumerate(row) if cell]
        column, first = filled[0]
        if _SUMMARY.fullmatch(first):
            return labels(column, first) == 1
        if any(is_value(cell) for _, cell in filled) or first.lower() in BLANKS:
            return False
        alone = len(filled) == 1 and len(row) > 1
        return alone and (bool(self.measured[column]) or bool(re.search(r"[:：#]|\s.*\s", first)))


class _Head:
    """The first rows, with each cell classed as empty, a value or a word."""

    def __init__(self, rows: list[Row], options: ReadOptions) -> None:
        blanks = BLANKS | {value.lower() for value in options.missing}
        self.rows = rows
        self.filled = np.array([[cell != "" for cell in row] for row in rows])
        present = np.array([[cell.lower() not in blanks for cell in row] for row in rows])
        self.value = present & np.array([[is_value(cell) for cell in row] for row in rows])
        self.word = present & ~self.value
        with_values = np.flatnonzero(self.value.any(axis=1))
        body = with_values[len(with_values) // 2 :]
        self.measured = self.value[body].sum(axis=0) > self.word[body].sum(axis=0)
        self.used: Any = self.filled[body if len(body) else slice(None)].any(axis=0)
        self.words = (self.word & self.measured).sum(axis=1)
        self.values = (self.value & self.measured).sum(axis=1)
        self.width = (self.filled & self.used).sum(axis=1)
        self.usual_width = np.median(self.width[body]) if len(body) else 0
        # From one row to the next: 2 where an empty line follows each.
        lines = np.diff(np.flatnonzero(self.filled.any(axis=1)))
        self.pitch = 2 if len(lines) and (lines % 2 == 0).all() else 1

    def first_data_row(self) -> int:
        data = (self.values > 0) & (self.words == 0) & (self.width > self.usual_width / 2)
        return int(data.argmax()) if data.any() else len(self.rows)

    def is_labels(self, row: int) -> bool:
        return bool(self.words[row] > self.values[row])


def find_placement(rows: list[Row], options: ReadOptions, hints: Sequence[str]) -> Placement:
    """`rows` are a file's first rows, equally long; `hints` are names that the user expects."""
    head = _Head(rows, options)
    if options.header_row is None:
        header = _find_header(head, hints)
    elif options.header_row > len(rows) or (
        options.header_row and not any(rows[options.header_row - 1])
    ):
        raise InputError(f"--header-row {options.header_row}: that row is empty.")
    else:
        header = options.header_row - 1 if options.header_row else None
    start = 0 if header is None else header + 1
    while start < len(rows) and _precedes_data(head, start, header):
        start += 1
    between = [] if header is None else [row for row in rows[header + 1 : start] if any(row)]
    below = between[0] if len(between) == 1 else []
    return Placement(header, start, _names(head, header, start), head.measured, below)


def _precedes_data(head: _Head, row: int, header: int | None) -> bool:
    if not head.filled[row].any():
        return True
    if header is None:
        remark = head.values[row] == 0 and head.width[row] <= head.usual_width / 2
        return head.is_labels(row) or bool(remark)
    cells = head.rows[row]
    if all(re.fullmatch(r"[-=:_]*", cell) for cell in cells):  # a rule under the names
        return bool(head.width[row] > 1)
    # Units may say 1 and translations repeat a numeric name; any other number makes a data row.
    numbers = np.flatnonzero(head.value[row])
    return bool(head.words[row]) and all(cells[n] in ("1", head.rows[header][n]) for n in numbers)


def _find_header(head: _Head, hints: Sequence[str]) -> int | None:
    data = head.first_data_row()
    last = data - head.pitch
    above = [row for row in range(data) if head.words[row] or not head.measured.any()]
    wide = [row for row in above if head.width[row] > head.used.sum() / 2]
    if (named := _named_row(head, hints, [*wide, last, data])) is not None:
        return named
    if not wide:
        if last >= 0 and head.word[last, :2].sum() == 2:  # too few names rather than a title
            return last
        counted = data + head.pitch < len(head.rows) and _counts_columns(head, data)
        return data if counted else None
    labels = [row for row in wide if head.is_labels(row)] or wide
    # One name may be absent: an index column's, or one merged with the cell above.
    widest = head.width[labels].max()
    full = [row for row in labels if head.width[row] >= widest - (not head.rows[row][0])]
    header = full[-1]
    # Units and translations stand below the names.
    while header - head.pitch in full and not _describes_file(head, header - head.pitch, header):
        header -= head.pitch
    _check_is_header(head, header)
    return header


def _describes_file(head: _Head, row: int, below: int) -> bool:
    """A logger's first line may be as wide as its names, but holds serial numbers or dates."""
    if head.rows[row][0] == "TOA5":  # Campbell Scientific's format says so
        return True
    names = [cell for cell in head.rows[below] if cell]
    could_name = len(set(names)) == head.used.sum() and not head.value[below].any()
    return bool(could_name and head.value[row].any() and not _in_order(head, row))


def _named_row(head: _Head, hints: Sequence[str], rows: list[int]) -> int | None:
    """The row with most of the expected names."""
    words = {loosely(hint) for hint in hints if not looks_like_number(hint)}
    numbers = {hint for hint in hints if looks_like_number(hint)}
    if all(hint.isdecimal() and int(hint) <= len(head.used) for hint in numbers):
        numbers = set()  # they may be positions
    found = {}
    for row in rows:
        if 0 <= row < len(head.rows):
            found[row] = len(words.intersection(map(loosely, head.rows[row])))
            found[row] += bool(numbers) and numbers <= set(head.rows[row])
    return max(found, key=found.__getitem__) if any(found.values()) else None


def _counts_columns(head: _Head, row: int) -> bool:
    """Whether the row is 0, 1, 2, ..., as programs label columns. Other even steps are in doubt."""
    pair = head.rows[row], head.rows[row + head.pitch]
    first, second = (np.array(numbers_among(cells)) for cells in pair)
    if not _is_progression(first) or _is_progression(second):
        return False
    if (first[0], first[1]) != (0, 1):
        raise _names_or_data(row, "rises in even steps")
    return True


def _is_progression(values: Floats) -> bool:
    steps = np.diff(values)
    return len(steps) >= 3 and bool(steps[0] > 0 and np.allclose(steps, steps[0], atol=0))


def _check_is_header(head: _Head, row: int) -> None:
    """A row of mostly numbers is names only if they are in order, like wavelengths or hours."""
    if head.words[row] < head.values[row] and not _in_order(head, row):
        raise _names_or_data(row, "mixes numbers and text")


def _in_order(head: _Head, row: int) -> bool:
    """Whether the row has several numbers, times or dates, which only rise or only fall."""
    labels = pd.Series([head.rows[row][n] for n in np.flatnonzero(head.value[row])], dtype=str)
    try:
        steps = np.sign(np.diff(times(labels, ReadOptions(date_order="dmy", decimal="."))))
    except InputError:
        return False
    return len(steps) >= 2 and bool(abs(steps.sum()) == len(steps))


def _names_or_data(row: int, why: str) -> InputError:
    return InputError(
        f"Row {row + 1} {why}, so it may be names or data. "
        f"Give --header-row {row + 1} if it names the columns, or --header-row 0 if not."
    )


def _names(head: _Head, header: int | None, start: int) -> Row:
    if header is None:
        return [""] * len(head.used)
    names = list(head.rows[header])
    names[0] = re.sub(r"^#\s+", "", names[0])  # a header written as a comment
    # A name merged over two header rows is stored in only one of them.
    for other in (header + head.pitch, header - head.pitch):
        if 0 <= other < start and head.width[other] > 1:
            names = [
                name or (cell if used else "")
                for name, cell, used in zip(names, head.rows[other], head.used, strict=True)
            ]
    return names
