"""Time: the order of the rows, their earlier values, and the calendar."""

import warnings
from dataclasses import dataclass
from datetime import timedelta, timezone
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.cells import Floats, Mask, Rows, is_numeric, labels_of, numbers, text_of
from orchestrator.data.read.dates import (
    DAY,
    from_numbers,
    holds_dates,
    number_spelling,
    times,
    to_numbers,
)
from orchestrator.errors import InputError
from orchestrator.model.clock import SLACK, Clock
from orchestrator.model.levels import folded

_TOLERATED_REPEATS = 0.1  # of the rows, as when clocks go back or a line is logged twice
_CYCLES = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}


def moments(column: pd.Series, options: ReadOptions, *, local: bool = False) -> Floats:
    """Each row's time; a row without one takes that of the row above, as merged cells do."""
    when = pd.Series(own_times(column, options, local=local)).ffill().bfill()
    if when.isna().any():
        raise InputError(f"The time column {column.name!r} is empty.")
    return np.asarray(when, np.float64)


def is_dated(column: pd.Series, options: ReadOptions) -> bool:
    return holds_dates(column, options) or bool(number_spelling(column, times(column, options)))


def own_times(column: pd.Series, options: ReadOptions, *, local: bool = False) -> Floats:
    """As `times`, but for a time column, whose numbers may spell dates too."""
    values = times(column, options, local=local)
    spelling = None if holds_dates(column, options) else number_spelling(column, values)
    return from_numbers(values, spelling) if spelling else values


def join_date_and_hour(date: pd.Series, hour: pd.Series, options: ReadOptions) -> pd.Series:
    """Return timestamps from `date` and `hour`, which holds hours such as 13 or times as 13:30."""
    require_dates(date, options)
    hours = numbers(hour, options)
    is_clock_time = not is_numeric(hour) or np.nanmax(hours, initial=0) < 1  # read as part of a day
    is_share_of_day = is_clock_time and (hours % 1 > 0).any()
    seconds = np.rint(hours * (DAY if is_share_of_day else DAY / 24))
    days = pd.Series(own_times(date, options, local=True)).ffill()  # merged cells
    return pd.Series(pd.to_datetime(days + seconds, unit="s").to_numpy(), date.index)


def require_dates(column: pd.Series, options: ReadOptions) -> None:
    if column.notna().any() and not is_dated(column, options):
        raise InputError(
            f"Column {column.name!r} held dates in training, but holds {column.dropna().iloc[0]} "
            "here. Save it as dates, such as 2024-03-31."
        )


def with_future_times(
    column: pd.Series, y: Floats, series: Rows, clock: Clock, options: ReadOptions
) -> pd.Series:
    """The time column, in which each series' last empty rows continue its clock."""
    empty = pd.Series(pending(y) & np.isnan(when := own_times(column, options)))
    future = np.flatnonzero(empty[::-1].groupby(series[::-1]).cummin()[::-1])
    latest = pd.Series(when).groupby(series).max().dropna().to_dict()
    later = {}
    for row in (row for row in future if series[row] in latest):
        later[row] = latest[series[row]] = clock.after(latest[series[row]])
    return column.fillna(_spelt_like(column, pd.Series(later), options)) if later else column


def _spelt_like(column: pd.Series, when: pd.Series, options: ReadOptions) -> pd.Series:
    if not holds_dates(column, options):
        spelling = number_spelling(column, times(column, options))
        values = to_numbers(when, spelling) if spelling else when
        return values if is_numeric(column) else values.astype(str)
    stamps = pd.to_datetime(when, unit="s", utc=True)
    if column.dtype.kind == "M":
        return stamps.dt.tz_convert(column.dt.tz)
    last = column.dropna().iloc[-1:]
    [utc], [local] = times(last, options), times(last, options, local=True)
    zone = timezone(timedelta(seconds=local - utc))
    future = stamps.dt.tz_convert(zone)
    has_time = ":" in last.astype(str).iloc[0] or (future != future.dt.normalize()).any()
    layout = _find_layout(str(last.iloc[0]), pd.Timestamp(utc, unit="s", tz=zone), options)
    if (
        not layout
        or (has_time and "%M" not in layout)
        or (future.dt.second.any() and "%S" not in layout)
    ):
        time_layout = (
            " %H:%M:%S" + ".%f" * bool(future.dt.microsecond.any()) + "%:z" * bool(local - utc)
        )
        layout = "%Y-%m-%d" + time_layout * bool(has_time)
    return future.dt.strftime(layout)


def _find_layout(text: str, time: pd.Timestamp, options: ReadOptions) -> str | None:
    """Return the strftime format that gives `text` for `time`, if pandas can guess it."""
    is_day_first = options.date_order != "mdy" and not text[:4].isdecimal()
    with warnings.catch_warnings(action="ignore"):  # that the text contradicts `dayfirst`
        guess = guess_datetime_format(text, dayfirst=is_day_first) or ""
    layouts = (guess, guess.replace("%z", "%:z"), guess.replace("%z", "Z"))
    return next((layout for layout in layouts if time.strftime(layout) == text), None)


def time_order(when: Floats) -> Rows:
    """Rows from earliest to latest. Ties keep the file's order, read upwards if it runs back."""
    steps = np.diff(when)
    if (steps <= 0).all() and (steps < 0).any():
        return np.arange(len(when))[::-1]
    return np.argsort(when, kind="stable")


def pending(y: Floats) -> Mask:
    """The rows without any target."""
    return np.asarray(np.isnan(y).all(axis=1))


def repeats_times(when: Floats, series: Rows) -> bool:
    """Whether so many rows of a series share a time that it must be several series."""
    pairs = pd.DataFrame({"when": when, "series": series})
    return bool(pairs.duplicated().mean() > _TOLERATED_REPEATS)


def group_codes(column: pd.Series, options: ReadOptions, *, loose: bool = True) -> Rows:
    """A number per group; rows without one belong to the group above, as merged cells do."""
    labels = pd.Series((labels_of if loose else text_of)(column, options).to_pandas())
    return pd.factorize((folded(labels) if loose else labels).ffill().bfill())[0]


@dataclass(frozen=True)
class History:
    """Finds each row's earlier rows in its own series: by the clock, or else by counting rows."""

    y: Floats
    series: Rows
    when: Floats | None = None
    clock: Clock | None = None

    def earlier(self, values: Floats, shift: int) -> Floats:
        """For each row, the value `shift` steps earlier; NaN if there is none."""
        rows = self.rows_back(shift)
        shifted = values[rows].astype(np.float64, copy=False)
        shifted[rows < 0] = np.nan
        return shifted

    def usable(self, shifts: list[int]) -> Mask:
        """Rows that have their lags. Without a clock, only the latest must hold the targets."""
        usable = self.rows_back(max(shifts)) >= 0
        for shift in shifts if self.clock else [min(shifts)]:
            usable &= ~np.isnan(self.earlier(self.y, shift)).any(axis=1)
        return usable

    def holes(self, shifts: list[int]) -> list[tuple[Mask, str]]:
        """The rows whose lag falls in a hole of their series, and where. The nearest is last."""
        holes = []
        if self.clock and self.when is not None:
            age = self.when - pd.Series(self.when).groupby(self.series).transform("min").to_numpy()
            for shift in sorted(filter(None, shifts), reverse=True):
                lacking = (self.rows_back(shift) < 0) & (age > (shift - SLACK) * self.clock.step)
                hole = f"{self.clock.span(shift)} earlier" if self.clock.even else "for a long time"
                holes.append((lacking, hole))
        return holes

    def rows_back(self, shift: int) -> Rows:
        """For each row, the row `shift` steps earlier in its series; -1 if there is none.

        A negative shift looks ahead.
        """
        if shift in self._found:
            return self._found[shift]
        if shift < 0:
            back, rows = self.rows_back(-shift), np.full(len(self.y), -1)
            rows[back[back >= 0]] = np.flatnonzero(back >= 0)
        else:
            by_clock = self.clock and self.clock.even
            rows = self._by_clock(shift) if by_clock else self._by_counting(shift)
        return self._found.setdefault(shift, rows)

    @cached_property
    def _found(self) -> dict[int, Rows]:
        return {}

    def _by_counting(self, shift: int) -> Rows:
        order = np.arange(len(self.y)) if self.when is None else time_order(self.when)
        order = order[np.argsort(self.series[order], kind="stable")]
        breaks = np.diff(self.series[order]) != 0
        if self.clock and self.clock.longest and self.when is not None:
            gaps = np.diff(self.when[order])
            breaks |= (gaps == 0) | (gaps > self.clock.longest)
        run = np.cumsum(np.r_[0, breaks])[: len(order)]
        reached = np.flatnonzero(run[shift:] == run[: max(0, len(run) - shift)])
        rows = np.full(len(order), -1)
        rows[order[reached + shift]] = order[reached]
        return rows

    def _by_clock(self, shift: int) -> Rows:
        places, sources = self._places
        if len(sources) == 0:
            return np.full(len(places), -1)
        known, wanted = places[sources], places - shift
        nearest = sources[np.searchsorted((known[1:] + known[:-1]) / 2, wanted)]
        found = (np.abs(places[nearest] - wanted) < SLACK) & (self.series[nearest] == self.series)
        return np.where(found, nearest, -1)

    @cached_property
    def _places(self) -> tuple[Floats, Rows]:
        """Each row's place on one line, series after series, and the rows to take lags from.

        Of two rows at the same time neither is such a source, since it could be the wrong one.
        """
        assert self.clock and self.when is not None
        ticks = pd.Series(self.clock.ticks(self.when))
        places = ticks - ticks.min() + self.series * (ticks.max() - ticks.min() + 2)
        sources = places.mask(pending(self.y)).dropna().drop_duplicates(keep=False)
        return np.asarray(places, np.float64), np.asarray(sources.sort_values().index, np.intp)


def waves(seconds: Floats) -> list[str]:
    """The calendar cycles that these times cover twice and sample more than twice a turn."""
    distinct = np.unique(seconds[~np.isnan(seconds)])
    if len(distinct) < 2:
        return []
    span, step = distinct[-1] - distinct[0], np.median(np.diff(distinct))
    cycles = [name for name, length in _CYCLES.items() if span >= 2 * length > 4 * step]
    found = [f"{cycle} {part}" for cycle in cycles for part in ("sin", "cos")]
    has_weekends = "week" in cycles and np.ptp(wave(distinct, "weekend"))
    return [*found, "weekend"] if has_weekends else found


def wave(seconds: Floats, name: str) -> Floats:
    if name == "weekend":
        return ((seconds // DAY + 3) % 7 >= 5).astype(np.float64)  # day 0 was a Thursday
    cycle, part = name.split()
    angle = 2 * np.pi * (seconds % _CYCLES[cycle]) / _CYCLES[cycle]
    return np.sin(angle) if part == "sin" else np.cos(angle)
