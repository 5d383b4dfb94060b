"""What a user can say about reading a table, its columns and its split."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, field_validator

USUAL_TEST_SHARE = 0.2


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else value


def split_at_commas(value: Any) -> Any:
    items = _listed(value)
    if not isinstance(items, list | tuple):
        return items
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


def split_bounds(entry: str) -> tuple[str, float, float]:
    """The column and the two ends of COLUMN=LOW:HIGH."""
    column, _, ends = entry.rpartition("=")
    try:
        first, second = ends.split(":")
        low, high = float(first.strip() or -math.inf), float(second.strip() or math.inf)
    except ValueError:
        low = high = math.nan
    if not (column.strip() and low < high):
        raise ValueError(f"must be COLUMN=LOW:HIGH with LOW below HIGH or empty; got {entry!r}")
    return column.strip(), low, high


# "a,b" stays whole until the table is read, since a column's name may hold a comma.
Columns = Annotated[list[str], BeforeValidator(_listed)]
Values = Annotated[list[str], BeforeValidator(split_at_commas)]
Lags = Annotated[list[PositiveInt], BeforeValidator(split_at_commas)]


class ReadOptions(BaseModel):
    """How to read a file. What is left unset is worked out from the file."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    sheet: str | None = Field(
        default=None,
        description="Workbook sheets or .mat variables, by name or by position from 1.",
    )
    header_row: int | None = Field(
        default=None,
        ge=0,
        description="Row with the column names, from 1 after skipped rows (0: none).",
    )
    skip_rows: int = Field(default=0, ge=0, description="Rows to ignore at the top of the file.")
    transpose: bool | None = Field(
        default=None, description="Whether the file has a sample in each column, not each row."
    )
    sep: str | None = Field(
        default=None, description="Separator of a text file: one character, 'tab' or 'space'."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="Decimal mark of numbers.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        default=None, description="Whether 01/02/2024 starts with the day or the month."
    )
    encoding: str | None = Field(default=None, description="Encoding of a text file, such as gbk.")
    missing: Values = Field(
        default=[], description="Values that stand for a missing cell, such as -9999."
    )
    real: Values = Field(
        default=[], description="Values that look like such stand-ins but are real."
    )

    def reading(self) -> ReadOptions:
        """These options alone, without those that a subclass adds."""
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))


class DataOptions(ReadOptions):
    """Which columns to use and how to split the rows."""

    targets: Columns = Field(
        default=[],
        description="Columns to predict, by name or by position from 1 (ranges as 8-16).",
    )
    inputs: Columns = Field(
        default=[], description="Columns to predict from (default: every other usable column)."
    )
    drop: Columns = Field(default=[], description="Columns to leave out.")
    categorical: Columns = Field(default=[], description="Inputs whose numbers are category codes.")
    classes: Columns = Field(
        default=[], description="Targets whose numbers are classes; text targets always are."
    )
    bounds: Columns = Field(
        default=[],
        description="The range of a target, as COLUMN=LOW:HIGH; an empty end has no limit.",
    )
    weights: str | None = Field(
        default=None, description="Column with a weight for each row, in training and validation."
    )
    test: Path | None = Field(
        default=None, description="A file of test rows, in place of a test share."
    )
    test_sheet: str | None = Field(
        default=None,
        description="Sheets or variables with the test rows, in the test file or else the table's.",
    )
    test_size: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="Share of the rows kept back for the test (default: 0.2, but a sweep of "
        "under 100 rows cross-validates instead; 0: none).",
    )
    split: Literal["auto", "random", "blocks", "ordered"] = Field(
        default="auto", description="How rows are split for validation and test."
    )
    group: str | None = Field(
        default=None, description="Column, such as a subject or batch, whose rows stay on one side."
    )
    block: Columns = Field(
        default=[],
        description="Nuisance columns, such as a day, lot or run order: their effect is fitted and "
        "averaged out.",
    )
    time_column: str | None = Field(
        default=None,
        description="Column that orders the rows in time, or two as DATE,HOUR; the split then goes "
        "forward.",
    )
    lags: Lags = Field(
        default=[],
        description="Forecast from earlier time steps, such as 1,2,24; 1 is the latest known.",
    )
    horizon: Lags = Field(
        default=[],
        description="How many steps ahead to forecast (default with lags: 1); 1,2,3 gives several.",
    )
    clock: bool = Field(
        default=True, description="Count a forecast's steps by the time column; if not, by rows."
    )
    known: Columns = Field(
        default=[], description="Inputs known in advance, which a forecast may use without a lag."
    )
    calendar: bool | None = Field(
        default=None,
        description="Add hour, weekday and season inputs from the time column's dates (default: in "
        "a forecast, or if time_column is given).",
    )
    folds: int | None = Field(
        default=None,
        ge=1,
        le=100,
        description="Validation folds (default: 5, or as suits the size; 1: one split).",
    )
    seed: int = Field(default=0, ge=0, description="Seed of every random choice.")

    @field_validator("bounds")
    @classmethod
    def _ranges(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            split_bounds(entry)
        return entries

    @property
    def test_share(self) -> float:
        return USUAL_TEST_SHARE if self.test_size is None else self.test_size

    @property
    def uses_calendar(self) -> bool:
        return bool(self.shifts or self.time_column) if self.calendar is None else self.calendar

    @property
    def horizons(self) -> list[int]:
        """Empty unless forecasting."""
        return sorted(set(self.horizon)) or ([1] if self.lags else [])

    @property
    def leads(self) -> list[int]:
        """The horizons if there are several, which then look ahead from each row."""
        return self.horizons if len(self.horizons) > 1 else []

    @property
    def shifts(self) -> list[int]:
        """How many steps before its row each lag lies; empty unless forecasting.

        With one horizon, a row is the step that is predicted. With several, it is the latest known.
        """
        if not self.horizons:
            return []
        latest = 0 if self.leads else self.horizons[0]
        return [latest + lag - 1 for lag in sorted(set(self.lags or [1]))]
