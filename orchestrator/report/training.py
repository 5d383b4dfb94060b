"""Charts of the finals: how the seeds differ, and how their swarms and refiners went."""

from collections.abc import Sequence
from typing import Any

from orchestrator.records.conclusions import Final
from orchestrator.report.charts import ACCENT, MAIN, QUIET, Axis, Chart, Series
from orchestrator.report.search import SCORE
from trainers.record import Curve

CURVES = {
    "fitness": ("Swarm fitness", "Iteration", Axis("Best fitness", log=True)),
    "diversity": ("Swarm diversity", "Iteration", Axis("Mean distance to the centroid")),
    "inertia": ("Inertia", "Iteration", Axis("Inertia weight")),
    "loss": ("Refiner", "Epoch", Axis("Training loss", log=True)),
}
"""A record's curve: its title, and what runs across and up."""


def seed_spread(finals: Sequence[Final], winner: Final) -> Chart:
    series = [
        Series("points", [f.seed for f in group], [f.score for f in group], *style)
        for group, style in ((finals, ("seed", MAIN, 3.5)), ([winner], ("winner", ACCENT, 5.5)))
    ]
    return Chart("Spread over seeds", Axis("Seed", whole=True), SCORE, series)


def curve_charts(winner: dict[str, Curve], others: Sequence[dict[str, Curve]]) -> list[Chart]:
    """From the curves of the winning job and of some of its rivals."""
    charts = []
    for name, (title, across, up) in CURVES.items():
        if name == "inertia" or name not in winner:
            continue
        series = [
            _line(curves[name], "" if index else "other seeds", QUIET, 1, 0.7)
            for index, curves in enumerate(others)
            if name in curves
        ]
        series.append(_line(winner[name], "winner" if others else "", ACCENT))
        if name == "loss" and "holdout" in winner:
            series.append(_line(winner["holdout"], "held-out rows", MAIN, 1.5, 1, "--"))
        charts.append(Chart(title, Axis(across, whole=True), up, series))
    return charts


def _line(curve: Curve, *style: Any) -> Series:
    kind: Any = "line" if len(curve["steps"]) > 1 else "points"
    return Series(kind, curve["steps"], curve["values"], *style)
