"""What a comparison leaves in its folder: tables, figures and the report."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from orchestrator.console.text import MISSING
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.data.write import write_table
from orchestrator.files.folder import FIGURES, TABLES, replacing, unless_locked
from orchestrator.records.conclusions import Comparison, VariantScores
from orchestrator.records.jobs import Outcome
from orchestrator.report.charts import Chart
from orchestrator.report.comparison import figures
from orchestrator.report.comparison.tables import tables
from orchestrator.report.figures import figure_files
from orchestrator.report.pages import write_page
from orchestrator.report.tables import table_files
from orchestrator.selection.comparison import Runs
from orchestrator.store.ledger import Ledger
from trainers.families.base import brief


def write_files(
    ledger: Ledger,
    comparison: Comparison,
    data: Dataset,
    outcomes: dict[str, list[Outcome]],
    runs: Runs,
) -> None:
    built = tables(comparison, ledger.facts().metric)
    _write_csv(ledger.folder / TABLES / "seeds.csv", _seed_rows(outcomes, runs))
    _write_csv(ledger.folder / TABLES / "curves.csv", _curve_rows(runs))
    for name, content in table_files(built).items():
        _write(ledger.folder / TABLES / name, content)

    scores, curves = figures.scores(runs), figures.curves(runs)
    predictions, confusions = figures.predictions(ledger, data, runs)
    panels: dict[str, list[Chart]] = {name: [chart] for name, chart in curves.items()}
    panels |= {f"predicted-{n}": charts for n, charts in enumerate(predictions.values(), 1)}
    drawn, notes = figure_files(panels | {"scores": [scores]})
    for name, content in drawn.items():
        _write(ledger.folder / FIGURES / name, content)
    for note in notes:
        warnings.warn(note, stacklevel=1)
    write_page(
        "compare.html",
        ledger,
        comparison,
        tables=built,
        scores=scores,
        curves=curves.values(),
        predictions=predictions,
        confusions=confusions,
        **_settings(comparison.recipes),
    )


def _seed_rows(outcomes: dict[str, list[Outcome]], runs: Runs) -> list[dict[str, Any]]:
    rows = []
    for label, seeds in outcomes.items():
        for seed, outcome in enumerate(seeds):
            row: dict[str, Any] = {"model": label, "seed": seed, "failure": outcome.error}
            if run := runs[label].get(seed):
                row["score"] = run.score
                for target, metrics in run.test.items():
                    row |= {f"{name} {target}": value for name, value in metrics.items()}
                row |= {
                    name: outcome.record.get(name) for name in ("evaluations", "epochs", "stop")
                }
            rows.append(row | {"seconds": outcome.seconds})
    return rows


def _curve_rows(runs: Runs) -> list[dict[str, Any]]:
    return [
        {"model": label, "seed": seed, "curve": name, "step": step, "value": value}
        for label, seeds in runs.items()
        for seed, run in seeds.items()
        for name, curve in run.outcome.record.get("curves", {}).items()
        for step, value in zip(curve["steps"], curve["values"], strict=True)
    ]


def _settings(recipes: dict[str, VariantScores]) -> dict[str, Any]:
    """Those `shared` by all the variants that have them, and for the others each one's value."""
    everyone, shared, varied = [recipe.settings for recipe in recipes.values()], {}, {}
    for name in dict.fromkeys(name for settings in everyone for name in settings):
        values = [brief(settings.get(name, MISSING)) for settings in everyone]
        given = [value for value in values if value != MISSING]
        if len({*given}) == 1 and len(given) >= min(2, len(values)):
            shared[name] = given[0]
        else:
            varied[name] = values
    return {"shared": shared, "varied": varied}


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    with unless_locked(warnings.warn), replacing(path) as draft:
        write_table(pd.DataFrame(rows), draft)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
