"""A table as read, and how several become one: stacked, or side by side."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read import cells
from orchestrator.data.read.columns import listing, loosely, match, resolve, tidy_names
from orchestrator.data.read.limits import check_size
from orchestrator.errors import InputError

_BRACKETED = re.compile(r".*[(\[（]([^\d\s]{1,8})[)\]）]")


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is read, which settles doubts about its placement."""

    names: Sequence[str] = ()
    complete: bool = False  # they include every input, as a model's do
    encoding: str | None = None  # of the model's training file
    label_columns: Sequence[str] = ()  # whose cells stay as typed, since 1.10 need not be 1.1

    def find_label_columns(self, names: Sequence[str]) -> set[str]:
        """Return those of `names` that `label_columns` refers to, by name or by position."""
        found = set[str]()
        for reference in self.label_columns:
            with suppress(InputError):  # the column may be in another file
                found.update(resolve(names, [reference], ""))
        return found

    @property
    def words(self) -> set[str]:
        """The names that cannot be positions."""
        return {loosely(name) for name in self.names if not re.fullmatch(r"[\d\s.,-]*", name)}


@dataclass(frozen=True)
class Reading:
    """How a table was read. `header_row` is 0 where the columns had no names."""

    format: str
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    transposed: bool | None = None
    weights: str | None = None  # the column with the weights that the file gave its rows
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    reading: Reading
    units: dict[str, str] = field(default_factory=dict)  # that the file gave beside its numbers
    empty_rows: int = 0  # left off the end; a forecast takes them for its future

    @property
    def nameless(self) -> bool:
        return self.reading.header_row == 0

    def units_of(self, name: str) -> list[str]:
        if name in self.units:
            return [self.units[name]]
        column = self.frame[name]
        if column.dtype.kind != "O":
            return []
        return cells.units_in(cells.text_of(column, ReadOptions()))

    def single_units(self, names: Iterable[str]) -> dict[str, str]:
        found = ((name, self.units_of(name)) for name in names)
        return {name: units[0] for name, units in found if len(units) == 1}

    def check_units(self, expected: Mapping[str, str], other: str) -> None:
        """Refuse a column whose unit is not the one that it has in the `other` table."""
        for name, ours in match(self.frame.columns, expected).items():
            wanted = _bare(expected[name])
            if wrong := [unit for unit in self.units_of(ours) if _bare(unit) != wanted]:
                raise InputError(
                    f"Column {name!r} is in {wrong[0]!r} here, but in {expected[name]!r} in "
                    f"{other}. Convert it to {expected[name]!r}."
                )


def unit_in_name(name: str) -> str | None:
    found = _BRACKETED.fullmatch(name)
    return found[1] if found else None


def _bare(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).removeprefix("°").removeprefix("deg")


def combine(tables: Sequence[Table], labels: Sequence[str]) -> Table:
    """Tables with the same columns are stacked; those that share none go side by side."""
    if len(tables) == 1:
        return tables[0]
    if share_no_name(tables):
        return side_by_side(tables, labels)
    frames = [table.frame for table in tables]
    units: dict[str, str] = {}
    for table, label in zip(tables, labels, strict=True):
        stack([table.frame[:0], frames[0][:0]], [label, labels[0]])  # nor may a later one have more
        try:
            table.check_units(units, "an earlier table")
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        units = table.units | units
    return Table(stack(frames, labels), _joint_reading(tables), units, tables[-1].empty_rows)


def share_no_name(tables: Sequence[Table]) -> bool:
    """Tables without names count as different if their widths are."""
    if all(table.nameless for table in tables):
        return len({table.frame.shape[1] for table in tables}) > 1
    named = (table.frame for table in tables if not table.nameless)
    names = [loosely(name) for frame in named for name in frame.columns]
    mixed = any(table.nameless for table in tables)
    same_width = len({table.frame.shape[1] for table in tables}) == 1
    return len(set(names)) == len(names) and not (mixed and same_width)


def side_by_side(tables: Sequence[Table], labels: Sequence[str]) -> Table:
    frames = [table.frame for table in tables]
    if len({len(frame) for frame in frames}) > 1:
        lengths = ", ".join(f"{a} has {len(b):,}" for a, b in zip(labels, frames, strict=True))
        raise InputError(
            f"The tables share no column, so they go side by side, but their rows differ in "
            f"number: {lengths}. Give them the same rows or, to stack them, the same names."
        )
    check_size(len(frames[0]), sum(frame.shape[1] for frame in frames))
    names = tidy_names("" if table.nameless else name for table in tables for name in table.frame)
    units = {name: unit for table in tables for name, unit in table.units.items()}
    reading = _joint_reading(tables, f"Put side by side, row for row: {', '.join(labels)}.")
    return Table(pd.concat(frames, axis=1).set_axis(names, axis=1), reading, units)


def stack(frames: Sequence[pd.DataFrame], labels: Sequence[str]) -> pd.DataFrame:
    """Rows of frames that have the first one's columns, in any order."""
    names, aligned = list(frames[0].columns), []
    for frame, label in zip(frames, labels, strict=True):
        found = match(frame.columns, names)
        if absent := [name for name in names if name not in found]:
            raise InputError(
                f"{label} lacks the columns {listing(absent)} of {labels[0]}. Tables are stacked "
                "if they have the same columns, and go side by side if they share none."
            )
        aligned.append(frame[[found[name] for name in names]].set_axis(names, axis=1))
    check_size(sum(map(len, frames)), len(names))
    return pd.concat(aligned, ignore_index=True)


def _joint_reading(tables: Sequence[Table], *more: str) -> Reading:
    notes = dict.fromkeys(note for table in tables for note in table.reading.notes)
    return replace(tables[0].reading, notes=[*notes, *more])
