"""Spreadsheets: choose the sheets and take their cells."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from orchestrator.config.data import ReadOptions
from orchestrator.console.text import pasteable
from orchestrator.data.read.cells import spell
from orchestrator.data.read.columns import listing, loosely, match
from orchestrator.data.read.limits import check_bytes, check_size
from orchestrator.data.read.orientation import samples_in_columns, turned
from orchestrator.data.read.placement import HEAD_ROWS, Row, is_value
from orchestrator.data.read.table import Expected, Reading, Table, combine
from orchestrator.data.read.typed_columns import build_table, columns_of, placement_of, turned_table
from orchestrator.errors import InputError


def read_workbook(path: Path, options: ReadOptions, expected: Expected) -> Table:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            workbook = load_workbook(file)
        listed = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is not None:
            names = choose([sheet.name for sheet in listed], options.sheet, "sheet")
        else:
            names = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(f"This is not a workbook that can be opened ({error}).") from error
    if options.sheet is None:
        sheets = _table_sheets(sheets, expected)
    names = [sheet.name for sheet in sheets]
    table = combine([_read_sheet(sheet, options, expected) for sheet in sheets], names)
    return replace(table, reading=replace(table.reading, sheet=",".join(names)))


def _read_sheet(sheet: CalamineSheet, options: ReadOptions, expected: Expected) -> Table:
    size = sheet.height, sheet.width
    check_size(*size[::-1] if options.transpose else size)
    head = _head(sheet, options.skip_rows + (options.header_row or 0))[options.skip_rows :]
    reading = Reading("workbook")
    if samples_in_columns([row[_margin(sheet) :] for row in head], options, expected):
        rows = turned(_rows(sheet, options.skip_rows, 0))
        return turned_table(rows, options, expected, reading)
    placement = placement_of(columns_of(head), options, expected.names)
    body = columns_of(_rows(sheet, options.skip_rows + placement.start, _margin(sheet)))
    return build_table(body, placement, options, expected, reading)


def _margin(sheet: CalamineSheet) -> int:
    """The empty first columns, which `iter_rows` leaves out."""
    return sheet.start[1] if sheet.start else 0


def _rows(sheet: CalamineSheet, skip: int, margin: int) -> Iterator[Row]:
    for row in islice(sheet.iter_rows(), skip, None):
        yield [""] * margin + [_spell(cell) for cell in row]


def choose(names: list[str], wanted: str, what: str) -> list[str]:
    """The sheets or variables that --sheet means."""
    if found := match(names, [wanted]):
        return [found[wanted]]
    if "," in wanted:
        return [name for part in wanted.split(",") for name in choose(names, part.strip(), what)]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise InputError(f"--sheet: there is no {what} {wanted!r}. There are {listing(names)}.")


def _spell(cell: object) -> str:
    """A stored 1.234 is written 1.2340, which no decimal mark can turn into 1234."""
    text = spell(cell)
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." else text


@dataclass(frozen=True)
class _Glance:
    """What a sheet's first rows show."""

    sheet: CalamineSheet
    names: set[str]  # the words above the first row of values
    values: int  # the most in one row

    @classmethod
    def at(cls, sheet: CalamineSheet) -> _Glance:
        head = _head(sheet)
        counts = [sum(map(is_value, row)) for row in head]
        above = head[: counts.index(max(counts))] if any(counts) else head[:1]
        names = {loosely(cell) for row in above for cell in row if cell and not is_value(cell)}
        return cls(sheet, names, max(counts))


def _table_sheets(sheets: list[CalamineSheet], expected: Expected) -> list[CalamineSheet]:
    """The sheet that holds rows of numbers or has the expected names, or the table's parts."""
    glances = [_Glance.at(sheet) for sheet in sheets if sheet.height]
    if not glances:
        raise InputError("The workbook is empty.")
    scores = [(glance.values > 1, len(expected.words & glance.names)) for glance in glances]
    best = [glance for glance, score in zip(glances, scores, strict=True) if score == max(scores)]
    parts = [g for g in glances if g.values and g.sheet.height == best[0].sheet.height]
    if len(parts) > 1 and all(glance in parts for glance in best) and _differ(parts):
        # A sheet with the targets and much else may be a whole table, beside a scaled copy.
        whole = len(best) == 1 and best[0].names - expected.words and expected.words & best[0].names
        if not whole or best[0].values < max(glance.values for glance in parts):
            return [glance.sheet for glance in parts]
        best = best if expected.complete else parts
    if len(best) > 1:
        names = [glance.sheet.name for glance in best]
        raise InputError(
            f"Several sheets hold a table: {listing(names)}. Choose one with --sheet, or join "
            f"some with --sheet {pasteable(','.join(names[:2]))}."
        )
    return [best[0].sheet]


def _differ(parts: list[_Glance]) -> bool:
    """Whether the sheets hold different columns of the same rows."""
    names = [name for glance in parts for name in glance.names]
    if not names:
        return len({glance.sheet.width for glance in parts}) > 1
    return len(set(names)) == len(names) and all(glance.names for glance in parts)


def _head(sheet: CalamineSheet, extra: int = 0) -> list[Row]:
    """The first rows, numbered as on the sheet."""
    rows = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS + extra)
    return [[spell(cell).strip() for cell in row] for row in rows]
