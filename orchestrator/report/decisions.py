"""Charts of effects, of optimal settings and of the next experiments."""

from itertools import combinations

import numpy as np

from orchestrator.decide.explain import Effect, Explanation, Interaction
from orchestrator.decide.factors import Factor
from orchestrator.decide.problem import Problem
from orchestrator.decide.sentences import NEGLIGIBLE
from orchestrator.report.charts import (
    ACCENT,
    DASHES,
    MAIN,
    PALETTE,
    QUIET,
    Axis,
    Chart,
    Series,
    Surface,
)
from orchestrator.report.predictions import thinned
from trainers.arrays import Array

DRAWN_OUTPUTS = 12

_PANELS, _CURVES, _LEVELS = 9, 6, 8
_SETTINGS, _CANDIDATES = 12, 6


def effect_figures(found: Explanation) -> dict[str, list[Chart]]:
    """By file name. Outputs are numbered from 1, since their names may be no file's."""
    figures = {}
    for number, output in enumerate(found.shown[:DRAWN_OUTPUTS], 1):
        shown = [*found.effects[output].items()][:_PANELS]
        every = [value for _, effect in shown for value in effect.y]
        figures[f"effects-{number}"] = [_curve(output, *each, every) for each in shown]
        pairs = [pair for pair in found.interactions[output] if pair.z]
        figures[f"interactions-{number}"] = [interplay(output, pair) for pair in pairs]
    return figures


def _curve(output: str, name: str, effect: Effect, every: list[float]) -> Chart:
    """All of an output's panels have one scale, so that a small effect looks small."""
    x, axis = _along(name, effect.x, effect.is_log)
    scale = Series("points", [x[0]] * 2, [min(every), max(every)], opacity=0)
    zero = Series("line", [x[0], x[-1]], [0, 0], color="#555", size=1, dash="--")
    own = Series("points", x, effect.y, size=4) if axis.names else Series("line", x, effect.y)
    title = f"{effect.importance:.0%}: {name}"
    return Chart(title, axis, Axis(f"Effect on {output}"), [scale, zero, own], 300, 230)


def overlaid(output: str, effects: dict[str, Effect]) -> Chart:
    """An output's main effects in one chart, each over its input's range."""
    series = []
    shown = [each for each in effects.items() if each[1].share >= NEGLIGIBLE][:_CURVES]
    # Where the colours suffice, an input has the same one for every output.
    names = sorted(effects if len(effects) <= len(PALETTE) else dict(shown))
    for name, effect in shown:
        (x, axis), index = _along(name, effect.x, effect.is_log), names.index(name)
        x = np.log(x) if axis.log else x
        across, dash = 100 * (x - x[0]) / (x[-1] - x[0]), DASHES[index // 3]
        if axis.names:
            series.append(Series("points", across, effect.y, name, PALETTE[index], 4))
        else:
            series.append(Series("line", across, effect.y, name, PALETTE[index], dash=dash))
    return Chart(
        "Main effects", Axis("% of each input's range"), Axis(f"Effect on {output}"), series
    )


def interplay(output: str, pair: Interaction) -> Chart:
    """Contours for two numbers; with a category, a line for each of its levels."""
    (x, across), (y, up) = map(_along, pair.inputs, (pair.x, pair.y), pair.is_log, strict=True)
    z, title = np.array(pair.z, float), f"{pair.share:.0%}: {output}"
    if not across.names and not up.names:
        return Chart(title, across, up, [], surface=Surface(x, y, z))
    if not up.names:
        x, across, up, z = y, up, across, z.T
    series = [
        Series("line", x, z[:, n], f"{up.label} {level}", PALETTE[n % len(PALETTE)])
        for n, level in enumerate(up.names[:_LEVELS])
    ]
    return Chart(title, across, Axis(output), series)


def _along(name: str, values: list[float] | list[str], is_log: bool) -> tuple[Array, Axis]:
    if isinstance(values[0], str):
        return np.arange(len(values)), Axis(name, names=tuple(map(str, values)))
    x = np.array(values)
    if is_log and x[0] <= 0:  # a control at 0 is drawn below the least of the others
        x[0] = x[1] / 2
    return x, Axis(name, log=is_log)


def optimum_figure(problem: Problem, settings: Array) -> list[Chart]:
    """A front for each pair of goals or, for one goal, where the candidates lie in each range."""
    goals = problem.request.goals
    if len(goals) == 1:
        return [_in_their_ranges(problem, settings)]
    rows = problem.study.evidence.rows
    rows = rows[thinned(np.arange(len(rows)), _PANELS)]
    outlook, allowed = problem.outlook(rows), np.ones(len(rows), bool)
    for condition in problem.request.conditions:
        allowed &= problem.breach(condition, outlook) == 0
    ours = problem.outlook(settings).columns
    theirs = {name: column[allowed] for name, column in outlook.columns.items()}
    charts = []
    for a, b in [*combinations(goals, 2)][:_PANELS]:
        x, y = a.formula(ours), b.formula(ours)
        series = [
            Series("points", a.formula(theirs), b.formula(theirs), "allowed runs", QUIET, 2.5),
            Series("points", x, y, "front", MAIN, 2.8),
            Series("points", x[:1], y[:1], "compromise", ACCENT, 5.5),
        ]
        axes = (Axis(f"{goal.text} ({goal.kind})") for goal in (a, b))
        charts.append(Chart("Pareto front", next(axes), next(axes), series, 400, 300))
    return charts


def _in_their_ranges(problem: Problem, settings: Array) -> Chart:
    free = sorted(_free(problem)[:_SETTINGS], reverse=True)
    factors = [problem.factors.each[index] for index in free]
    shares = 100 * problem.factors.to_shares(settings)[:, free]
    heights, series = np.arange(len(free)), []
    for rank, row in enumerate(shares[:_CANDIDATES]):
        color, size = (QUIET, 1.0) if rank else (ACCENT, 2.5)
        series += [Series("line", row, heights, color=color, size=size)]
        series += [
            Series("points", row, heights, ("best", "others", "")[min(rank, 2)], color, 2 * size)
        ]
    up, title = (
        Axis("", names=tuple(each.name for each in factors)),
        problem.request.goals[0].in_words(),
    )
    across = Axis("% of each input's range")
    return Chart(title, across, up, series[::-1], 460, max(200, 80 + 28 * len(free)))


def batch_figure(problem: Problem, runs: Array, batch: Array) -> list[Chart]:
    """The new experiments among the old, for each pair of the inputs in which they differ most."""
    deviations = problem.factors.to_shares(batch).std(axis=0)
    free = sorted(sorted(_free(problem), key=lambda index: -deviations[index])[:3])
    runs = runs[thinned(np.arange(len(runs)), _PANELS)]
    axes = {index: _axis(problem.factors.each[index]) for index in free}

    def series(a: int, b: int | None) -> list[Series]:
        parts = ((runs, ("runs so far", QUIET, 3)), (batch, ("suggested", ACCENT, 5)))
        return [
            Series("points", p[:, a], 0 * p[:, a] if b is None else p[:, b], *s) for p, s in parts
        ]

    if len(free) == 1:
        return [
            Chart("Next experiments", axes[free[0]], Axis("", names=("",)), series(free[0], None))
        ]
    return [
        Chart("Next experiments", axes[a], axes[b], series(a, b)) for a, b in combinations(free, 2)
    ]


def _axis(factor: Factor) -> Axis:
    return Axis(factor.name, factor.is_log, whole=factor.whole, names=tuple(factor.spellings[:30]))


def _free(problem: Problem) -> list[int]:
    """The inputs that are not fixed, by how much the model relies on them."""
    return [index for index in problem.study.leading_inputs if problem.factors.each[index].span]
