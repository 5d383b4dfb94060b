"""Dates however they are spelt. pandas parses them, once it has nothing left to guess."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from orchestrator.config.data import ReadOptions
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats
from orchestrator.errors import InputError

DAY = 86400.0

# pandas takes almost anything for a date, "T2" and "1-5" too. These patterns say what is one.
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,2}日?|\d{4}[-/年]\d{1,2}月?"
_YEAR_LAST = r"\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d\d)"
_NAMED = rf"(?:\d{{1,2}}[- ])?{_MONTH}[- ](?:\d{{1,2}},? )?(?:\d{{4}}|\d\d)"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?i:[ap]m)?"
_PACKED_DAY, _PACKED_TIME = r"(?:19|20)\d\d[01]\d[0-3]\d", r"\d{4}(?:\d\d(?:\.\d+)?)?"
_CLOCK = rf"(?:[T_]|,? +){_TIME}|[T_]{_PACKED_TIME}"
_ZONE = r" ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d:?(?:\d\d)?)?"
_WEEKDAY = r"\(?(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周)?[一二三四五六日天])\)?"
_PARTS = (
    rf"(?:{_WEEKDAY},? )?(?P<day>{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}|{_PACKED_DAY})"
    rf"(?:(?P<time>{_CLOCK}){_ZONE})?(?:[, ]+{_WEEKDAY})?"
)
_DATE_CELL = re.compile(rf"(?!\d{{8}}$){_PARTS}")  # eight digits alone are a number
_DATE_NAME = re.compile(r"(?i)date|日期")
_SERIAL, _SERIAL_1970 = "serial", 25_569  # spreadsheets count days from the end of 1899
_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def looks_like_date(cell: str) -> bool:
    return _DATE_CELL.fullmatch(cell) is not None


def holds_dates(column: pd.Series, options: ReadOptions) -> bool:
    if column.dtype.kind == "M" or cells.is_numeric(column):
        return column.dtype.kind == "M"
    sample = cells.text_of(column.dropna().iloc[:200], options).drop_null()
    return sum(map(looks_like_date, sample.to_pylist())) > len(sample) / 2


def times(column: pd.Series, options: ReadOptions, *, local: bool = False) -> Floats:
    """Seconds since 1970 (by the wall clock if `local`), or a numeric column's own values."""
    if not holds_dates(column, options):
        return cells.numbers(column, options)
    if column.dtype.kind == "M":
        stamps = pd.to_datetime(column)
        return _seconds(stamps.dt.tz_localize(None) if local else stamps)
    text = cells.text_of(column, options)
    parts = pc.extract_regex(text, f"^{_PARTS}$")
    seconds = _each(parts, "day", lambda days: _midnights(days, _order(days, column, options)))
    seconds += _each(parts, "time", _times_of_day)
    if not local:
        seconds += _each(parts, "zone", lambda zones: _parsed("1970-01-01T00:00" + zones))
    unread = np.isnan(seconds) & cells.mask(text.is_valid())
    if unread.any():
        row = int(unread.argmax())
        raise InputError(
            f"Column {column.name!r} holds dates, but {column.iloc[row]!r} in data row {row + 1} "
            "is not one. Correct it, or leave the column out with --drop."
        )
    return seconds


def number_spelling(column: pd.Series, values: Floats) -> str | None:
    """How a time column's numbers spell dates, as 20240331 does or a spreadsheet's 45382."""
    known = pd.Series(values).dropna()
    if _DATE_NAME.match(str(column.name)) and 20_000 < known.min() <= known.max() < 80_000:
        return _SERIAL
    if known.empty or (known % 1).any() or not 1e5 <= known.min() <= known.max() < 1e14:
        return None
    spelling = _DIGIT_FORMATS.get(len(f"{known.max():.0f}"))
    if spelling is None or not known.astype(str).str.match("19|20").all():
        return None
    return (
        None if np.isnan(from_numbers(np.asarray(known, np.float64), spelling)).any() else spelling
    )


def from_numbers(values: Floats, spelling: str) -> Floats:
    """Seconds since 1970."""
    if spelling == _SERIAL:
        return np.round((values - _SERIAL_1970) * DAY, 3)
    digits = pd.Series(values).astype("Int64").astype("string")
    return _seconds(pd.to_datetime(digits, format=spelling, errors="coerce"))


def to_numbers(seconds: pd.Series, spelling: str) -> pd.Series:
    if spelling == _SERIAL:
        return seconds / DAY + _SERIAL_1970
    return pd.to_datetime(seconds, unit="s").dt.strftime(spelling).astype(np.int64)


def date_order(column: pd.Series, options: ReadOptions) -> str | None:
    """Whether dates that end in the year start with the day or the month; None if none do."""
    if column.dtype.kind in "biufM":
        return None
    parts = pc.extract_regex(cells.text_of(column, options), f"^{_PARTS}$")
    return _order(_distinct(parts, "day")[1], column, options)


def _distinct(parts: Any, name: str) -> tuple[cells.Rows, pd.Series]:
    codes, spellings = pd.factorize(pc.struct_field(parts, name).to_pandas())
    return codes, pd.Series(spellings, dtype=object)


def _each(parts: Any, name: str, parse: Callable[[pd.Series], Floats]) -> Floats:
    """One part of every cell, in seconds. A long log has few distinct days and times of day."""
    codes, spellings = _distinct(parts, name)
    return np.asarray(np.append(parse(spellings), np.nan)[codes])


def _order(days: pd.Series, column: pd.Series, options: ReadOptions) -> str | None:
    parts = days.str.extract(r"^(\d{1,2})([-/.])(\d{1,2})[-/.]").dropna()
    if parts.empty:
        return None
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first.max() > 12) != (second.max() > 12):
        return "dmy" if first.max() > 12 else "mdy"
    if options.date_order or (parts[1] == ".").all() or (first == second).all():
        return options.date_order or "dmy"
    raise InputError(
        f"Column {column.name!r} holds dates such as {column.dropna().iloc[0]!r}, which may start "
        "with the day or the month. Give --date-order dmy or --date-order mdy."
    )


def _midnights(days: pd.Series, order: str | None) -> Floats:
    day_and_month = r"^(\d{1,2}[-/.]\d{1,2}[-/.])"
    for pattern, plain in (
        ("日|月$", ""),
        ("[年月] ?", "-"),
        (day_and_month + r"([0-6]\d)$", r"\g<1>20\2"),
        (day_and_month + r"([7-9]\d)$", r"\g<1>19\2"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"),
        (rf"^({_MONTH})[- ](\d\d)$", r"1 \1 \2"),
    ):
        days = days.str.replace(pattern, plain, regex=True)
    return _parsed(days)


def _times_of_day(clocks: pd.Series) -> Floats:
    clocks = clocks.str.lstrip("T_, ").str.replace(",", ".").replace("", "00:00")
    clocks = clocks.str.replace(r"^((?:1[3-9]|2\d):[\d:.]+) ?(?i:pm)", r"\1", regex=True)
    next_day = clocks.str.startswith("24:").to_numpy(bool)
    return _parsed("1970-01-01 " + clocks.str.replace("^24:", "00:", regex=True)) + DAY * next_day


def _parsed(dates: pd.Series) -> Floats:
    """Only a month's name or AM and PM call for the lenient parser, which is slow."""
    seconds = _seconds(pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce"))
    worded = np.isnan(seconds) & dates.str.contains("[A-Za-z]{2}").to_numpy(bool)
    seconds[worded] = _seconds(pd.to_datetime(dates[worded], format="mixed", errors="coerce"))
    return seconds


def _seconds(stamps: pd.Series) -> Floats:
    since = pd.to_datetime(stamps, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.array(since.dt.total_seconds(), np.float64)
