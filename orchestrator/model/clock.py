"""The steps in which a forecast counts time."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from orchestrator.data.read.cells import Floats, Rows
from orchestrator.data.read.dates import DAY

SLACK = 0.25
"""How far from its place a row may lie, in steps. Months and daylight saving need some."""

_MONTH = 365.2425 / 12 * DAY
_SPANS = {"month": _MONTH, "day": DAY, "hour": 3600.0, "minute": 60.0, "second": 1.0}
_LONGEST_CYCLE = 20_000  # steps


@dataclass(frozen=True)
class Clock:
    """`step` is in seconds if the times are `dated`, and else in the time column's own unit.

    An even clock may be closed for part of each day or week, such as weekends: of every `cycle`
    steps from `origin`, only those in `slots` count. On an uneven one each row is a step, and a
    series breaks where two rows lie more than `longest` apart.
    """

    step: float
    dated: bool
    longest: float | None = None
    origin: float = 0.0
    cycle: int = 1
    slots: list[int] = field(default_factory=lambda: [0])

    @classmethod
    def of(cls, when: Floats, series: Rows, *, dated: bool) -> Clock:
        order = np.lexsort((when, series))
        gaps = np.diff(when[order])[np.diff(series[order]) == 0]
        gaps = gaps[gaps > 0] if (gaps > 0).any() else np.ones(1)
        usual = float(np.quantile(gaps, 0.5, method="lower"))
        steps = np.rint(gaps / usual)
        on_time = (np.abs(gaps / usual - steps) < SLACK) & (steps > 0)
        if on_time.mean() < 0.9:
            return cls(usual, dated, longest=3 * float(np.quantile(gaps, 0.95)))
        # Months vary, and by the usual one a lag of two years would be a fortnight out.
        single = gaps[on_time & (steps == 1)]
        step = usual if np.mean(single == usual) > 0.8 else float(single.mean())
        clock = cls(step, dated, origin=float(when.min()))
        return clock._with_closed_times(np.unique(when)) if dated else clock

    def _with_closed_times(self, when: Floats) -> Clock:
        for length in (7 * DAY, DAY):
            cycle, turns = round(length / self.step), np.ptp(when) / length
            fits = abs(cycle * self.step - length) < 0.01 * length
            if fits and 1 < cycle <= _LONGEST_CYCLE and turns >= 2.5:
                steps = np.unique(np.rint((when - self.origin) * cycle / length))
                slots = np.unique(steps % cycle).astype(int).tolist()
                if len(slots) < 0.9 * cycle and len(steps) > 0.7 * turns * len(slots):
                    return replace(self, step=length / cycle, cycle=cycle, slots=slots)
        return self

    @property
    def even(self) -> bool:
        return self.longest is None

    def ticks(self, when: Floats) -> Floats:
        """The steps since the origin; NaN at a time when the clock is closed."""
        steps = (when - self.origin) / self.step
        turn, slot = np.divmod(np.rint(steps), self.cycle)
        place = np.full(self.cycle, np.nan)
        place[self.slots] = np.arange(len(self.slots))
        ticks: Floats = turn * len(self.slots) + place[slot.astype(int)] + steps - np.rint(steps)
        return ticks

    def after(self, when: float) -> float:
        """The time of the next step."""
        months = self.step / _MONTH
        if self.dated and months > 0.9 and abs(months - round(months)) < 0.1:
            stamp = pd.Timestamp(when, unit="s")
            offset = (
                pd.offsets.MonthEnd if stamp.is_month_end else lambda n: pd.DateOffset(months=n)
            )
            return float((stamp + offset(round(months))).timestamp())
        later = when + self.step * np.arange(1, self.cycle + 1)
        return round(float(later[np.isfinite(self.ticks(later)).argmax()]), 3 if self.dated else 9)

    def span(self, steps: int) -> str:
        """So many steps in words, such as "3 hours"."""
        length = steps * self.step
        if not self.dated:
            return f"{length:g}"
        unit = next((name for name, size in _SPANS.items() if length >= 0.98 * size), "second")
        count = float(f"{length / _SPANS[unit]:.{2 if unit == 'month' else 3}g}")
        return f"{count:g} {unit}{'' if count == 1 else 's'}"
