"""Charts of the search: its progress, hidden sizes, and how busy it kept the workers."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from orchestrator.records.conclusions import GridCell
from orchestrator.records.jobs import JobSpan, Trial
from orchestrator.report.charts import ACCENT, MAIN, PALETTE, QUIET, Axis, Chart, Series, band
from orchestrator.report.predictions import thinned
from trainers.arrays import Array

SCORE = Axis("Validation score", log=True)

_TIME_STEPS = 120
_PAUSE = 10.0  # seconds with no job running, beyond which the sweep counts as stopped


def progress(trials: Sequence[Trial], winner: int) -> Chart:
    numbers = np.array([trial.number for trial in trials])
    complete = [trial.score if trial.state == "complete" else np.nan for trial in trials]
    best = np.fmin.accumulate(np.array(complete, dtype=float))
    # One step for each improvement, and one to reach the last trial.
    steps = np.unique(np.r_[np.flatnonzero(best == complete), len(best) - 1])
    x, y = np.repeat(numbers[steps], 2)[1:], np.repeat(best[steps], 2)[:-1]
    series = [Series("line", x, y, "best so far", ACCENT, 1.5), *_dots(trials, numbers, winner)]
    return Chart("Search progress", Axis("Trial", whole=True), SCORE, series)


def hidden_sizes(trials: Sequence[Trial], units: Array, winner: int) -> Chart:
    axis = Axis("First layer's units", log=np.nanmax(units) > 20 * np.nanmin(units), whole=True)
    return Chart("Error against hidden size", axis, SCORE, _dots(trials, units, winner))


def build_grid_chart(cells: Sequence[GridCell]) -> Chart | None:
    """Return each recipe's mean, deviation and best score by hidden size, if there are several."""
    scored = [cell for cell in cells if cell.job_count]
    if len(scored) < 2:
        return None
    series = []
    for recipe, color in zip(dict.fromkeys(cell.recipe for cell in scored), cycle(PALETTE)):
        rows = [(c.hidden, c.mean, c.std or 0, c.best) for c in scored if c.recipe == recipe]
        hidden, mean, deviation, best = np.array(rows, dtype=float).T
        name = recipe or "start_from"
        series += [
            band(hidden, np.maximum(mean - deviation, best), mean + deviation, color),
            Series("line", hidden, mean, f"{name}, mean", color),
            Series("points", hidden, best, f"{name}, best", color, 3.5),
        ]
    return Chart("Score by recipe and size", Axis("Hidden units", whole=True), SCORE, series, 480)


def _dots(trials: Sequence[Trial], x: Array, winner: int) -> list[Series]:
    scores = np.array([trial.score for trial in trials], dtype=float)
    states = np.array([trial.state for trial in trials])
    stopped, complete = (thinned(np.flatnonzero(states == s), 1) for s in ("stopped", "complete"))
    won = np.array([trial.number == winner for trial in trials]) & np.isfinite(x)
    size = 3 if len(trials) < 400 else 1.8
    return [
        Series("points", x[stopped], scores[stopped], "stopped", QUIET, size, 0.6),
        Series("points", x[complete], scores[complete], "complete", MAIN, size, 0.6),
        Series("points", x[won], scores[won], "winner", ACCENT, 5),
    ]


def worker_use(spans: Sequence[JobSpan]) -> Chart:
    """Jobs running over time, without the pauses between a sweep and its resumption."""
    starts = np.array([span.started for span in spans])
    seconds = np.array([span.seconds for span in spans])
    gaps = starts - np.r_[starts[0], np.maximum.accumulate(starts + seconds)[:-1]]
    starts = starts - starts[0] - np.cumsum(np.where(gaps > _PAUSE, gaps, 0))
    edges = np.linspace(0, (starts + seconds).max(), _TIME_STEPS + 1)
    worked = np.array([np.clip(edge - starts, 0, seconds).sum() for edge in edges])
    x, y = np.repeat(edges, 2)[1:-1], np.repeat(np.diff(worked) / np.diff(edges), 2)
    title = f"Worker use: {worked[-1] / edges[-1]:.1f} busy on average"
    series = [band(x, np.zeros_like(y), y), Series("line", x, y, size=1.2)]
    return Chart(title, Axis("Seconds since the first job"), Axis("Busy workers"), series)
