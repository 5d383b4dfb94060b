"""From a file's cells, all as text, to a frame with names and types."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.config.data import ReadOptions
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Mask, Text
from orchestrator.data.read.columns import tidy_names
from orchestrator.data.read.limits import check_size
from orchestrator.data.read.placement import (
    HEAD_ROWS,
    Placement,
    Row,
    find_placement,
    head_rows,
    is_value,
)
from orchestrator.data.read.table import Expected, Reading, Table
from orchestrator.errors import InputError
from orchestrator.files.escapes import unescape_formula

_BATCH_ROWS = 5_000
_FOOTER_ROWS, _SECOND_TABLE_ROWS = 10, 50
_UNIT = re.compile(r"[(\[]?([A-Za-z°µμΩ$€£¥][A-Za-z°µμΩ/·^²³\d-]{0,7})[)\]]?")


def columns_of(rows: Iterable[Sequence[str]]) -> list[Text]:
    """Rows of any lengths as columns of text, null beyond a row's end."""
    rows = iter(rows)
    chunks: list[list[Text]] = []
    count = 0
    while batch := list(islice(rows, _BATCH_ROWS)):
        width = max(len(chunks), *map(len, batch))
        check_size(count + len(batch), width)
        chunks += [[pa.nulls(count, pa.string())] for _ in range(width - len(chunks))]
        for column, values in zip_longest(chunks, zip_longest(*batch)):
            column.append(pa.array(values or [None] * len(batch), pa.string()))
        count += len(batch)
    return [pa.chunked_array(column) for column in chunks]


def rows_of(columns: list[Text]) -> list[Row]:
    spelt = (
        ["" if c is None else str(c).strip() for c in column.to_pylist()] for column in columns
    )
    return [list(row) for row in zip(*spelt, strict=True)]


def placement_of(head: list[Text], options: ReadOptions, hints: Sequence[str]) -> Placement:
    rows = rows_of([column[: head_rows(len(head), options)] for column in head])
    if not any(map(any, rows)):
        raise InputError("The table is empty.")
    return find_placement(rows, options, hints)


def build_table(
    body: list[Text],
    placement: Placement,
    options: ReadOptions,
    expected: Expected,
    reading: Reading,
) -> Table:
    """`body` holds the rows from `placement.start` on, and is emptied to free their memory.

    Its columns are text, but for any that are numbers with a decimal point throughout.
    """
    if not body:
        raise InputError("The table has no rows of data.")
    for index, column in enumerate(body):
        body[index] = pc.utf8_trim_whitespace(column) if _is_text(column) else column
    filled = [cells.mask(pc.not_equal(c, "") if _is_text(c) else c.is_valid()) for c in body]
    keep, notes = _data_rows(body, filled, placement)
    if not keep.any():
        raise InputError("The table has no rows of data.")
    used = [bool((mask & keep).any()) for mask in filled]
    labels = _align(placement, used)
    kept = [index for index, label in enumerate(labels) if label or used[index]]
    texts = [*filter(_is_text, body)]
    sample = pa.chunked_array([c for text in texts for c in text[:HEAD_ROWS].chunks], pa.string())
    decimal = options.decimal or (cells.shown_decimal(sample) if len(texts) == len(body) else ".")
    del texts
    options = options.model_copy(update={"decimal": decimal})
    columns, units = {}, {}
    names = tidy_names(unescape_formula(labels[index]) for index in kept)
    label_columns = expected.find_label_columns(names)
    for index, name in zip(kept, names, strict=True):
        text, body[index] = body[index] if keep.all() else body[index].filter(keep), None
        if not _is_text(text):
            columns[name] = cells.parsed(text, options)
        elif name in label_columns and cells.needs_text(text, options):
            columns[name] = cells.keep_text(text, options)
        else:
            columns[name] = cells.typed(text, options, name)
        if cells.is_numeric(columns[name]) and (unit := _unit(text, placement, index)):
            units[name] = unit
    header_row = 0 if placement.header is None else options.skip_rows + placement.header + 1
    notes = reading.notes + _placement_notes(placement, options.skip_rows) + notes
    reading = replace(reading, decimal=decimal, header_row=header_row, notes=notes)
    return Table(pd.DataFrame(columns, copy=False), reading, units)


def turned_table(
    rows: list[Row], options: ReadOptions, expected: Expected, reading: Reading
) -> Table:
    """`rows` were the file's columns."""
    columns, options = columns_of(rows), options.model_copy(update={"skip_rows": 0})
    placement = placement_of(columns, options, expected.names)
    body = [column[placement.start :] for column in columns]
    return build_table(body, placement, options, expected, replace(reading, transposed=True))


def _is_text(column: Text) -> bool:
    return not pa.types.is_floating(column.type)


def _unit(text: Text, placement: Placement, column: int) -> str | None:
    """The unit beside a column's numbers, or else under its name."""
    if _is_text(text) and (beside := cells.units_in(text[:HEAD_ROWS])):
        return beside[0]
    under = _UNIT.fullmatch("".join(placement.below[column : column + 1]))
    return under[1] if under else None


def _data_rows(
    body: list[Text], filled: list[Mask], placement: Placement
) -> tuple[Mask, list[str]]:
    """Every row but empty ones, comments, repeats of the header and footers."""
    count, comment = np.sum(filled, axis=0, dtype=np.int16), np.zeros(len(body[0]), bool)
    if _is_text(body[0]):
        comment = cells.mask(pc.starts_with(body[0], "# "))
    repeat = np.full(len(comment), any(placement.names))
    for column, name in zip(body, placement.names, strict=False):
        if name and repeat.any():
            repeat &= _is_text(column) and cells.mask(pc.equal(column, name))
    skipped = (comment & ((count == 1) | placement.measured[0])) | repeat
    keep = (count > 0) & ~skipped
    notes = [f"Skipped {skipped.sum():,} comment or repeated header rows."] if skipped.any() else []
    if len(placement.measured) == len(body):
        if (start := _find_second_table(body, keep, count == 0, placement)) is not None:
            first_cell = next(
                filter(None, rows_of([column[start : start + 1] for column in body])[0])
            )
            notes.append(
                f"Skipped {keep[start:].sum():,} rows below the table, from the one that starts "
                f"{first_cell[:40]!r}: they are another table."
            )
            keep[start:] = False
        for index in np.flatnonzero(keep)[1:][: -_FOOTER_ROWS - 1 : -1]:
            row = rows_of([column[index : index + 1] for column in body])[0]
            if not placement.is_footer(
                row, lambda n, text: int(cells.mask(pc.equal(body[n], text)).sum())
            ):
                break
            keep[index] = False
            notes.append(f"Skipped the footer row that starts {next(filter(None, row))[:40]!r}.")
    return keep, notes


def _find_second_table(
    body: list[Text], keep: Mask, is_empty: Mask, placement: Placement
) -> int | None:
    """Return the first row of a short table with other names, below an empty row."""
    for start in np.flatnonzero(is_empty[:-1] & keep[1:]) + 1:
        if len(keep) - start > _SECOND_TABLE_ROWS or not keep[:start].any():
            continue
        first, *rest = rows_of([column[start:] for column in body])
        is_title = sum(map(bool, first)) == 1 and rest
        header = rest[0] if is_title else first
        words = [cell for cell in header if cell.lower() not in cells.BLANKS]
        covers_numbers = any(cell in words for cell in compress(header, placement.measured))
        is_header = len({*words}) > 1 and covers_numbers and not any(map(is_value, words))
        if rest and is_header and header != placement.names:
            return int(start)
    return None


def _align(placement: Placement, used: list[bool]) -> Row:
    """One label per column; refuses names that do not stand over their data."""
    labels = placement.names + [""] * (len(used) - len(placement.names))
    pairs = list(zip(labels, used, strict=True))
    unnamed = [index for index, (label, filled) in enumerate(pairs) if filled and not label]
    empty = [label for label, filled in pairs if label and not filled]
    if empty and any(
        placement.measured[index] for index in unnamed if 0 < index < len(placement.names)
    ):
        raise InputError(
            f"The names do not line up with the data: {empty[0]!r} has no values, while column "
            f"{unnamed[-1] + 1} has values and no name. Correct the header, or set --sep or "
            "--header-row."
        )
    return labels


def _placement_notes(placement: Placement, skipped: int) -> list[str]:
    first = skipped + placement.start + 1
    if placement.header is None:
        return [f"No header was found: the data starts in row {first}, as column_1, column_2, ..."]
    if (placement.header, placement.start) == (0, 1):
        return []
    return [
        f"The names are in row {skipped + placement.header + 1}; the data starts in row {first}."
    ]
