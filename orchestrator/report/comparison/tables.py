"""A comparison's tables, built once from its summary."""

from math import inf
from typing import Any

from orchestrator.console.text import MISSING, number, share
from orchestrator.records.conclusions import METRIC_NAMES, Comparison, Paired
from orchestrator.records.scores import score_meaning
from orchestrator.report.tables import Table


def overview(summary: Comparison, metric: str) -> Table:
    rows = [
        [
            label,
            _spread(recipe.score, recipe.score_std),
            str(recipe.seeds),
            *map(_count, (recipe.evaluations, recipe.epochs)),
            number(recipe.seconds, 2),
        ]
        for label, recipe in sorted(summary.recipes.items(), key=lambda item: item[1].score or inf)
    ]
    scores = summary.baseline_scores
    rows += [[f"{name} baseline", number(score), *[MISSING] * 4] for name, score in scores.items()]
    meaning = score_meaning("test", metric, "majority" in summary.baselines)
    return Table(
        "Score and cost",
        f"{_describe_winner(summary)}{meaning} Mean ± standard deviation over seeds; "
        "seconds are the median per job.",
        ["Model", "Score", "Seeds", "Fitness evaluations", "Epochs", "Seconds"],
        rows,
        1,
    )


def _describe_winner(summary: Comparison) -> str:
    if len(summary.ranking) < 2:
        return ""
    winner, *others = summary.ranking
    beaten = {d.against for d in summary.differences if (d.recipe, d.verdict) == (winner, "better")}
    beaten |= {d.recipe for d in summary.differences if (d.against, d.verdict) == (winner, "worse")}
    unclear = ", ".join(label for label in others if label not in beaten)
    extent = (
        f"but not clearly better than {unclear}" if unclear else "clearly better than all others"
    )
    return f"Best first: {winner} wins, {extent}. "


def differences(summary: Comparison) -> Table:
    rows = [
        [item.recipe, item.against, item.verdict, *_paired(item.score, "p", "p_holm")]
        for item in summary.differences
    ]
    return Table(
        "Paired differences in score",
        "Each swarm against its twin with no swarm, each model against the first, and the winner "
        "against all. Paired t-test over seeds on the same test rows. The verdict and the interval "
        "are adjusted for the number of tests, by Holm's method.",
        ["Model", "Against", "Verdict", "Change", "Difference", "95% interval", "p", "Holm p"],
        rows,
        3,
    )


def errors(summary: Comparison, constant: str = "mean") -> Table:
    """Of the outputs that have this `constant` baseline: "mean" for numbers, "majority" else."""
    outputs = summary.baselines.get(constant, {})
    metrics, rows = [*dict.fromkeys(name for each in outputs.values() for name in each)], []
    for target in outputs:
        for label, recipe in summary.recipes.items():
            if recipe.test and recipe.test_std:
                means, deviations = recipe.test[target], recipe.test_std[target]
                rows.append(
                    [target, label, *(_metric(m, means, deviations.get(m)) for m in metrics)]
                )
        for name, values in summary.baselines.items():
            if target in values:
                own = (_metric(metric, values[target]) for metric in metrics)
                rows.append([target, f"{name} baseline", *own])
    numbers = constant == "mean"
    return Table(
        "Test error per output" if numbers else "Classes on the test rows",
        "Mean ± standard deviation over seeds"
        + (", in each output's own units." if numbers else ". Probabilities are not calibrated."),
        ["Output", "Model", *(METRIC_NAMES.get(name, f"% {name}") for name in metrics)],
        rows,
        2,
    )


def classes(summary: Comparison) -> Table:
    return errors(summary, "majority")


def output_differences(summary: Comparison) -> Table:
    rows = [
        [target, item.recipe, item.against, *_paired(item.rmse[target], "p")]
        for first in summary.differences[:1]
        for target in first.rmse
        for item in summary.differences
    ]
    measures = {"mean": "RMSE", "majority": "log loss"}
    measure = " or ".join(text for name, text in measures.items() if name in summary.baselines)
    return Table(
        f"Paired differences in {measure} per output",
        "Paired t-test over seeds; p is not adjusted for the number of tests.",
        ["Output", "Model", "Against", "Change", "Difference", "95% interval", "p"],
        rows,
        3,
    )


def tables(summary: Comparison, metric: str) -> list[Table]:
    others = (build(summary) for build in (differences, errors, classes, output_differences))
    built = [overview(summary, metric), *others]
    return [table for table in built if table.rows]


def _count(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def _spread(mean: float | None, deviation: float | None) -> str:
    return number(mean) if deviation is None else f"{number(mean)} ± {number(deviation, 2)}"


def _metric(name: str, means: dict[str, Any], deviation: float | None = None) -> str:
    text = _spread(means.get(name), deviation)
    return text.replace(number(means[name]), share(means[name]), 1) if name == "r2" else text


def _paired(found: Paired, *tests: str) -> list[str]:
    return [
        MISSING if found.percent is None else f"{found.percent:+.1f}%",
        number(found.difference, 3),
        " to ".join(number(end, 3) for end in found.interval or []) or MISSING,
        *(_p(getattr(found, test)) for test in tests),
    ]


def _p(p: float | None) -> str:
    return MISSING if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"
