"""A comparison's charts. Each variant keeps its colour throughout."""

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.records.conclusions import Confusion
from orchestrator.report.charts import DASHES, PALETTE, Axis, Chart, Series, band
from orchestrator.report.predictions import Predictions, plotted, thinned
from orchestrator.report.training import CURVES
from orchestrator.selection.comparison import Run, Runs
from orchestrator.selection.summary import confusions
from orchestrator.store.ledger import Ledger
from trainers.arrays import Array
from trainers.record import Curve

_WIDTH, _HEIGHT = 480, 320
_MAX_PANELS, _MAX_SEEDS = 128, 100


def scores(runs: Runs) -> Chart:
    """A row of dots per variant, first variant on top, with a stroke at the mean."""
    series = []
    for index, seeds in enumerate(runs.values()):
        values, row = np.array([run.score for run in seeds.values()]), len(runs) - 1 - index
        if len(values):
            shown = values[:_MAX_SEEDS]
            heights = row + np.linspace(-0.2, 0.2, len(shown) + 2)[1:-1]
            series.append(Series("points", shown, heights, "", _color(index), 2.6, 0.6))
            series.append(Series("line", [values.mean()] * 2, [row - 0.3, row + 0.3], color="#222"))
    across, up = Axis("Test score", log=True), Axis("", names=(*reversed(runs),))
    height = max(200, 76 + 44 * len(runs))
    return Chart("Score of each seed, and the mean", across, up, series, 390, height)


def curves(runs: Runs) -> dict[str, Chart]:
    """By curve name: the median over seeds, in a band from the lower to the upper quartile."""
    charts = {}
    for name, (title, across, up) in CURVES.items():
        bands, lines = [], []
        for index, (label, seeds) in enumerate(runs.items()):
            found = [run.outcome.record.get("curves", {}).get(name) for run in seeds.values()]
            if any(found):
                steps, (low, middle, high) = _quartiles([curve for curve in found if curve])
                bands.append(band(steps, low, high, _color(index)))
                dash = DASHES[index % len(DASHES)]
                lines.append(Series("line", steps, middle, label, _color(index), 1.8, dash=dash))
        if lines:
            axis = Axis(across, whole=True)
            charts[name] = Chart(title, axis, up, bands + lines, _WIDTH, _HEIGHT)
    return charts


def _quartiles(found: list[Curve]) -> tuple[Array, Array]:
    """A seed that stopped early keeps its last value."""
    steps = np.array(max((curve["steps"] for curve in found), key=lambda steps: steps[-1]))
    values = [np.interp(steps, curve["steps"], curve["values"]) for curve in found]
    return steps, np.quantile(values, [0.25, 0.5, 0.75], axis=0)


def predictions(
    ledger: Ledger, data: Dataset, runs: Runs
) -> tuple[dict[str, list[Chart]], dict[str, dict[str, Confusion]]]:
    """By number a panel per variant, and by variant its confusion matrices.

    The median seed stands for a variant: the best would flatter.
    """
    targets, x, y = data.schema.outputs, data.x[data.split.test], data.y[data.split.test]
    colors = {label: _color(index) for index, label in enumerate(runs)}
    predicted = {
        label: targets.decode(ledger.fitted(_median(seeds).outcome.job.key).predict(x))
        for label, seeds in runs.items()
        if seeds
    }
    panels, drawn = {}, plotted(targets, y)[: max(1, _MAX_PANELS // len(runs))]
    for name, column, known in drawn:
        rows = thinned(known, len(drawn) * len(runs))
        actual = y[rows, column]
        outputs = [Predictions(k, actual, p[rows, column], colors[k]) for k, p in predicted.items()]
        shared = np.concatenate([output.predicted for output in outputs])
        panels[name] = [output.against_actual(name, shared) for output in outputs]
    return panels, {label: confusions(targets, y, own) for label, own in predicted.items()}


def _median(seeds: dict[int, Run]) -> Run:
    return sorted(seeds.values(), key=lambda run: run.score)[len(seeds) // 2]


def _color(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
