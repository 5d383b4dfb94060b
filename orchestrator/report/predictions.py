"""Charts of predictions on rows that the network did not train on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from orchestrator.report.charts import ACCENT, MAIN, QUIET, Axis, Chart, Series
from trainers.arrays import Array
from trainers.targets.base import Targets
from trainers.targets.number import Number

MAX_OUTPUTS = 32
"""Charts are drawn for this many outputs; tables list them all."""

_MANY, _MAX_ROWS, _MAX_POINTS = 400, 1500, 14_000
_GAP = 1.5  # times the usual time step


def plotted(targets: Targets, actual: Array) -> list[tuple[str, int, Array]]:
    """The numbers that get charts: each one's name, its column, and the rows that have it."""
    pairs = zip(targets, targets.places, targets.known(actual).T, strict=True)
    numbers = ((t.name, p.start, np.flatnonzero(k)) for t, p, k in pairs if isinstance(t, Number))
    return [each for each in numbers if len(each[2])][:MAX_OUTPUTS]


def thinned(rows: Array, panels: int) -> Array:
    """As many of the rows as a page can show in so many panels, in their order."""
    limit = min(_MAX_ROWS, _MAX_POINTS // panels)
    if len(rows) <= limit:
        return rows
    # At random, since every nth row could miss a daily cycle.
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), limit, replace=False))]


@dataclass(frozen=True)
class Predictions:
    """One output's actual and predicted values. With `log`, its errors are relative ones."""

    title: str
    actual: Array
    predicted: Array
    color: str = MAIN
    log: bool = False

    def against_actual(self, name: str = "", cover: ArrayLike = ()) -> Chart:
        """The axes also `cover` the values given, so that panels can share a scale."""
        ends = [end(np.r_[self.actual, self.predicted, cover]) for end in (np.min, np.max)]
        series = [_guide(ends, ends), self._dots(self.actual, self.predicted)]
        across, up = (Axis(f"{side} {name}".strip(), self.log) for side in ("Actual", "Predicted"))
        return Chart(self.title, across, up, series)

    def among(self, training: Predictions, unseen: str) -> Chart:
        """Against the actual values, over the same for the rows that the model trained on."""
        chart = self.against_actual(cover=np.r_[training.actual, training.predicted])
        guide, own = chart.series
        below = training._dots(training.actual, training.predicted)
        dots = (
            replace(below, label="training", color=QUIET),
            replace(own, label=unseen, opacity=0.8),
        )
        return replace(chart, series=[guide, *dots])

    def residuals(self) -> Chart:
        across = Axis("Predicted", self.log)
        return Chart(self.title, across, self._residual_axis, self._residuals(self.predicted))

    def over_time(self, time: Array, axis: Axis) -> list[Chart]:
        """The values and the residuals. A line through very many rows would be a solid block."""
        kind: Literal["points", "line"] = "points" if len(time) > _MANY else "line"
        steps = np.diff(time)
        gaps = np.flatnonzero(steps > _GAP * np.median(steps if len(steps) else 0)) + 1
        x, actual, predicted = (
            np.insert(values.astype(float), gaps, np.nan)  # which breaks a line
            for values in (time, self.actual, self.predicted)
        )
        values = [
            Series(kind, x, actual, "actual", QUIET, 2),
            Series(kind, x, predicted, "predicted", ACCENT, 1.2),
        ]
        return [
            Chart(self.title, axis, up, series, width=620, height=240)
            for up, series in (
                (Axis("Value", self.log), values),
                (self._residual_axis, self._residuals(time)),
            )
        ]

    @property
    def _residual_axis(self) -> Axis:
        return Axis("Actual − predicted" + ", %" * self.log)

    def _residuals(self, along: Array) -> list[Series]:
        zero = _guide([along.min(), along.max()], [0, 0])
        unit = self.predicted / 100 if self.log else 1
        return [zero, self._dots(along, (self.actual - self.predicted) / unit)]

    def _dots(self, x: Array, y: Array) -> Series:
        size, opacity = (1.8, 0.35) if len(x) > _MANY else (2.6, 0.55)
        return Series("points", x, y, "", self.color, size, opacity)


def _guide(x: list[float], y: list[float]) -> Series:
    return Series("line", x, y, color="#555", size=1, dash="--")
