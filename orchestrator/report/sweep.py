"""What the report of a sweep or fit shows, gathered from its ledger."""

from typing import Any

import numpy as np

from orchestrator.data.prepare.kinds import described_outputs
from orchestrator.decide.explain import main_lines
from orchestrator.records.jobs import Trial, in_order
from orchestrator.records.scores import score_meaning
from orchestrator.report import decisions, search, training
from orchestrator.report.charts import Chart
from orchestrator.report.findings import Findings
from orchestrator.report.influence import influences
from orchestrator.report.pages import write_page
from orchestrator.report.paper.metrics import metric_tables
from orchestrator.report.predictions import MAX_OUTPUTS, thinned
from orchestrator.report.profiler import profiler
from trainers.families.base import Family

_MAIN_SETTINGS = ("hidden", "activation", "swarm", "refiner")
_LEADERS, _INPUTS_SHOWN, _SENTENCES = 200, 10, 7


def write_report(found: Findings) -> None:
    ledger, summary, data, finalist = found.ledger, found.summary, found.data, found.finals.settings
    trials = ledger.trials()
    ordered, best = in_order(trials), trials[summary.best.trial]
    scored = [trial for trial in ordered if trial.state != "running"]
    leaders = [(trial, _get_displayed_settings(trial)) for trial in ordered[:_LEADERS]]
    write_page(
        "sweep.html",
        ledger,
        summary,
        inputs=len({feature.column for feature in data.schema.features}),
        targets=data.schema.outputs.names,
        plotted=data.schema.outputs.names[:MAX_OUTPUTS],
        numbers=[*summary.baselines.get("mean", ())],
        kinds=described_outputs(data.describe()["outputs"]),
        best=best.describe(),
        finalist=finalist.describe(),
        settings=_notable(finalist),
        score_meaning=score_meaning("validation", ledger.facts().metric, bool(summary.confusion)),
        predictions=_predictions(found),
        metric_tables=metric_tables(summary),
        explanation=found.explanation,
        effects=[_effects(found, output) for output in found.explained],
        profiler=profiler(found.study, found.explained),
        level=found.study.level,
        methods=found.methods,
        search=_search_charts(found, trials),
        grid_chart=search.build_grid_chart(summary.grid),
        curves=found.curves,
        influences=influences([trial.proposal.get("params", {}) for trial in scored]),
        importance={target: _leading(shares) for target, shares in summary.importance.items()},
        leaders=leaders,
        varied=_varied([settings for _, settings in leaders]),
    )


def _get_displayed_settings(trial: Trial) -> dict[str, Any]:
    kind = {"recipe": trial.recipe} if trial.recipe else {"family": trial.settings.region.name}
    return kind | trial.settings.get_used_settings() | kind


def _notable(settings: Family) -> dict[str, Any]:
    """The main settings, and any other that is not at its default."""
    shown = {*_MAIN_SETTINGS, *settings.flat(changed_only=True)}
    return {name: value for name, value in settings.flat().items() if name in shown}


def _predictions(found: Findings) -> dict[str, Any]:
    rows = found.predicted.unseen.rows
    return {
        "actual": [output.against_actual() for output, _ in found.unseen],
        "residuals": [chart for own in found.residuals for chart in own],
        "ordered": found.is_ordered,
        "shown": len(thinned(rows, max(1, len(found.unseen)))),
        "rows": len(rows),
    }


def _effects(found: Findings, output: str) -> tuple[str, list[Chart], list[tuple[str, str]]]:
    effects, pairs = found.explanation.effects[output], found.explanation.interactions[output]
    charts = [decisions.overlaid(output, effects)]
    charts += [decisions.interplay(output, pair) for pair in pairs[:1]]
    return output, charts, main_lines(effects, pairs, _SENTENCES)


def _search_charts(found: Findings, trials: list[Trial]) -> list[Chart]:
    ledger, data, best, charts = found.ledger, found.data, found.summary.best, []
    if len(found.summary.finals) > 1:
        charts.append(training.seed_spread(found.summary.finals, found.finals.kept[0]))
    units = np.array([trial.settings.units(data.shape) for trial in trials], dtype=float)
    if len(np.unique(units[np.isfinite(units)])) > 1:
        charts.append(search.hidden_sizes(trials, units, best.trial))
    if len(trials) > 1:
        charts.append(search.progress(trials, best.trial))
    if len(spans := list(ledger.spans())) > 1:
        charts.append(search.worker_use(spans))
    return charts


def _leading(shares: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(shares.items(), key=lambda item: -item[1])[:_INPUTS_SHOWN]


def _varied(settings: list[dict[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for each in settings for name in each)
    values = {name: {str(each[name]) for each in settings if name in each} for name in names}
    return [name for name in names if len(values[name]) > 1]
