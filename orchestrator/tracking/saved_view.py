"""The saved view of MLflow's UI, whose default view shows no metric and hides child runs."""

import json
from typing import Any

from orchestrator.tracking.run_record import ORDER_TAG, SUPERSEDED, SWEEP_TAG, to_milliseconds
from orchestrator.tracking.runs import SweepRuns
from trainers.outside import short_name
from trainers.targets.label import Label

VIEW = "swarmfit"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"

_MAX_OUTPUTS = 6
_CHECKBOX_COLUMN = "1"
_FIXED_WIDTHS = {"attributes.`Run Name`": 200, "runDateAndNestInfo": 50}
_SECTION = "swarmfit-results"


def build_saved_view(runs: SweepRuns) -> str:
    """Return the value of VIEW_TAG: the winners, then the other runs by score."""
    errors = [
        f"{runs.metric_prefix}_{'accuracy' if isinstance(output, Label) else 'rmse'}/"
        f"{runs.metric_names[output.name]}"
        for output in runs.schema.outputs[:_MAX_OUTPUTS]
    ]
    widths = _get_column_widths(runs, errors)
    state = {
        "searchFilter": f"tags.`{SWEEP_TAG}` = '{runs.id}' and tags.kind != '{SUPERSEDED}'",
        "orderByKey": f"tags.`{ORDER_TAG}`" if runs.has_order_tags else "metrics.`score`",
        "orderByAsc": True,
        "selectedColumns": [*widths],
        "columnOrder": [_CHECKBOX_COLUMN, *_FIXED_WIDTHS, *widths, "duration"],
        "columnWidths": _FIXED_WIDTHS | widths,
        "compareRunSections": [{"uuid": _SECTION, "name": "Results", "display": True}],
        "compareRunCharts": _list_charts(errors),
        "isAccordionReordered": True,
    }
    created = to_milliseconds(runs.facts.created)
    view = {"name": f"swarmfit: {runs.name}", "createdAt": created, "state": json.dumps(state)}
    return json.dumps(view)


def _get_column_widths(runs: SweepRuns, errors: list[str]) -> dict[str, int]:
    """Return the columns in their order, each with a width in pixels that fits its heading."""
    config = runs.facts.config
    has_recipes = config.get("recipe") or config.get("recipes")
    searched = [name for name, entry in config["space"].items() if isinstance(entry, list | dict)]
    params = ["recipe" if has_recipes else "family", "hidden", "seed", *map(short_name, searched)]
    marks = {"tags.`winner`": 75, "tags.`best_for`": 150} if runs.facts.kind == "sweep" else {}
    metrics = {f"metrics.`{name}`": max(100, 30 + 7 * len(name)) for name in ("score", *errors)}
    return marks | metrics | {f"params.`{name}`": max(80, 30 + 7 * len(name)) for name in params}


def _list_charts(errors: list[str]) -> list[dict[str, Any]]:
    axes = {
        "xaxis": {"key": "hidden", "type": "PARAM"},
        "yaxis": {"key": "score", "type": "METRIC"},
    }
    charts: list[dict[str, Any]] = [{"type": "BAR", "metricKey": "score"}]
    charts += [{"type": "BAR", "metricKey": name} for name in errors]
    charts += [{"type": "SCATTER", **axes}]
    charts += [{"type": "LINE", "metricKey": f"curve/{name}"} for name in ("fitness", "loss")]
    return [
        chart | {"uuid": f"{_SECTION}-{index}", "metricSectionId": _SECTION}
        for index, chart in enumerate(charts)
    ]
