"""What each command prints for a person. A view yields lines of text and tables."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from orchestrator.console.terminal import table
from orchestrator.console.text import MISSING, counted, number, pasteable
from orchestrator.files.folder import LOGS, METHODS, PREDICTIONS, REPORT, SEEN
from orchestrator.records.conclusions import METRIC_NAMES, Comparison, Summary
from orchestrator.records.jobs import ranked
from orchestrator.records.scores import score_meaning
from orchestrator.store.result import SweepResult
from trainers.families.catalogue import settings_for
from trainers.targets.base import Metrics, main_metric

if TYPE_CHECKING:
    from orchestrator.tracking.listing import LoggedSweep

View = Iterator[RenderableType]

_IMPORTANT_INPUTS = _SHOWN_MEMBERS = 3
_HEADINGS = {"r2": ""} | METRIC_NAMES | {"r2": "R2"}  # first, and in plain ASCII


def answer(result: SweepResult) -> View:
    yield ""
    yield from _outcome(result)
    yield ""


def closing(result: SweepResult) -> View:
    yield f"Report: {short_path(result.folder / REPORT)}"
    if result.standing.model:
        yield f"Paper:  {PREDICTIONS}, {METHODS} and more, in {short_path(result.folder)}"
    if result.tracking:
        yield f"MLflow: {result.tracking.message}"
    folder = pasteable(short_path(result.folder))
    if result.standing.model:
        yield f"Next:   swarmfit predict {folder} NEW_ROWS.csv -o predicted.csv"
        yield f"        swarmfit explain {folder}"
    else:
        yield f"Next:   swarmfit ui {folder}"


def standing(result: SweepResult, top: int) -> View:
    yield f"{short_path(result.folder)}: {result.standing.status}"
    if result.standing.kind != "compare" and (leaders := ranked(result.trials)[:top]):
        yield ""
        rows = ([t.number, t.score, t.describe(), t.seconds] for t in leaders)
        yield table(["trial", "score", "model", "seconds"], rows)
        classes = "log_loss" in map(main_metric, (leaders[0].metrics or {}).values())
        yield score_meaning("validation", result.standing.metric, classes)
    yield ""
    yield from _outcome(result)


def side_by_side(results: Sequence[SweepResult]) -> View:
    rows = [
        [key, *(str(result.summary.get(key) or MISSING) for result in results)]
        for key in ("status", "trials", "jobs", "picked")
    ]
    rows.append(["split", *(r.conclusion.split.kind if r.conclusion else MISSING for r in results)])
    estimated = [bool(r.conclusion and r.conclusion.split.cross_validated) for r in results]
    if any(estimated):
        rows.append(["test by", *("cross-validation" if e else "held-out rows" for e in estimated)])
    for part in ("test", "validation"):
        scored = [getattr(result, part) or {} for result in results]
        for target in dict.fromkeys(target for metrics in scored for target in metrics):
            for key in ("rmse", "r2", "log_loss", "accuracy"):
                if any(key in metrics.get(target, ()) for metrics in scored):
                    values = (number(metrics.get(target, {}).get(key)) for metrics in scored)
                    rows.append([f"{part} {_HEADINGS[key]} {target}", *values])
    yield table(["", *(short_path(result.folder) for result in results)], rows)


def logged(sweeps: Sequence[LoggedSweep]) -> View:
    """A table for each table of rows."""
    tables: dict[str, list[LoggedSweep]] = {}
    for sweep in sweeps:
        tables.setdefault(sweep.digest, []).append(sweep)
    for digest, own in tables.items():
        measures = {name: main_metric(each) for sweep in own for name, each in sweep.test.items()}
        rows = (
            (*_about(s), *(s.test.get(name, {}).get(key) for name, key in measures.items()))
            for s in own
        )
        errors = (f"{_HEADINGS[metric]} {name}" for name, metric in measures.items())
        yield f"{own[0].table} ({digest}):" if digest else "Logged without a table's digest:"
        yield from (
            table(["sweep", "user", "started", "status", "split", "trials", *errors], rows),
            "",
        )
    yield "Test errors compare fairly only on the same split and seed." if sweeps else "No sweeps."


def _about(sweep: LoggedSweep) -> tuple[object, ...]:
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(sweep.started))
    split = f"{sweep.split}, seed {sweep.seed}"
    return sweep.name, sweep.user, started, sweep.status, split, sweep.trials


def evaluation(scored: dict[str, Any]) -> View:
    if scored["seen"] is None:
        rows = counted(scored["rows"], "row")
        yield f"{rows}. Any that the model trained on flatter the figures."
        yield f"To tell those apart, it needs {SEEN} beside it, which its sweep's command writes."
        yield from _metrics_tables(scored["metrics"])
    titles = {"unseen": "that the model has not seen", "seen": "that it trained on (optimistic)"}
    for name, title in titles.items() if scored["seen"] else ():
        count = scored[name]["rows"]
        yield f"{counted(count, 'row')} {title}{':' if count else '.'}"
        if count:
            yield from (*_metrics_tables(scored[name]["metrics"]), "")
    if skipped := scored["skipped_rows"]:
        yield f"Skipped for lack of a target or of history: {counted(skipped, 'row')}."
    if flagged := scored["flagged_rows"]:
        yield f"Scored although predict would flag them: {counted(flagged, 'row')}."


def inspection(found: dict[str, Any]) -> View:
    from orchestrator.data.prepare.kinds import described_outputs

    reading = (f"{key.replace('_', ' ')} {value!r}" for key, value in _set(found["reading"]))
    yield f"{found['rows']:,} rows; {', '.join(reading)}"
    yield ""
    keys = ["name", "role", "type", "range", "missing"]
    columns = enumerate(found["columns"], 1)
    yield table(["#", *keys], ([n, *(column[key] for key in keys)] for n, column in columns))
    yield ""
    yield from described_outputs(found["outputs"])
    yield from (f"Derived: {words}" for words in found["derived"])
    for column, reason in found["dropped"].items():
        yield f"Dropped {column}: {reason}"
    yield f"Split: {found['split']} ({found['split_reason']})"
    training, folds = found["training_rows"], counted(found["folds"], "fold")
    yield f"{training:,} rows to train and validate in {folds}, {found['test_rows']:,} to test."
    if found["cross_validated"]:
        yield "So few rows are all trained on, and cross-validation estimates the error."
    for note in found["notes"]:
        yield f"Note: {note}"


def _set(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((key, value) for key, value in values.items() if value is not None)


def _outcome(result: SweepResult) -> View:
    now, summary = result.standing, result.conclusion
    if now.lost_jobs:
        yield f"Workers lost {counted(now.lost_jobs, 'job')}. The same command tries again."
    if isinstance(summary, Comparison):
        from orchestrator.cli.comparison import renderables

        yield from renderables(summary, now.metric)
        return
    logs = short_path(result.folder / LOGS)
    failed = f" ({now.failed_jobs} failed; see {logs})" if now.failed_jobs else ""
    yield f"{counted(now.trials, 'trial')}, {counted(now.jobs, 'job')}{failed}."
    if summary is None:
        for best in ranked(result.trials)[:1]:
            network = best.describe()
            yield f"Best so far: trial {best.number} ({network}). Validation error (optimistic):"
            yield from _metrics_tables(best.metrics or {})
        return
    yield from _render_grid(summary)
    yield from _describe_model(result, summary)
    if now.kind != "fit" or summary.refitted:
        yield summary.why
    yield ""
    yield from _errors(summary)
    for diagnosis in summary.diagnoses:
        yield f"Diagnosis: {diagnosis.finding} {diagnosis.remedy}"


def _render_grid(summary: Summary) -> View:
    if len(summary.grid) < 2:
        return
    yield "Validation score of each recipe and hidden size, on the same rows (lower is better):"
    rows = ([*astuple(cell), "<- best" * (cell == summary.best_cell)] for cell in summary.grid)
    yield table(["recipe", "hidden", "seeds", "mean", "deviation", "best", ""], rows)
    yield ""


def _describe_model(result: SweepResult, summary: Summary) -> View:
    best, seed_count = summary.best, summary.seed_count or len(summary.finals)
    description = result.trials[best.trial].describe()
    if result.standing.kind == "fit":
        yield f"Network: {description}."
    elif summary.picked == "single":
        yield f"Best-of-{seed_count}: trial {best.trial}, seed {best.seed} ({description})."
    elif summary.lineage:
        relation = "Taught by" if summary.compact else "Made of"
        yield f"{relation} {summary.describe_lineage(_SHOWN_MEMBERS)}."
    if summary.compact:
        student = settings_for(**summary.compact).describe()
        yield f"Best-of-{seed_count}: seed {best.seed} of the compact model ({student})."


def _errors(summary: Summary) -> View:
    split = summary.split
    if split.cross_validated:
        yield f"Error estimated by {split.folds}-fold cross-validation on all {split.rows:,} rows:"
    elif summary.test:
        source = f"from {split.test_source}" if split.test_source else f"{split.kind} split"
        yield f"Test error on {split.test_rows:,} rows ({source}), and the baselines' RMSE:"
    else:
        yield "No test rows. Validation error (optimistic), and the baselines' RMSE:"
    yield from _number_errors(summary)
    yield from _class_errors(summary)
    for name, targets in summary.unbeaten.items():
        yield f"The model does not beat the {name} baseline on {', '.join(targets)}."
    yield ""
    yield _seeds_and_inputs(summary)


def _number_errors(summary: Summary) -> View:
    metrics, intervals, rows = summary.test or summary.validation, summary.test_intervals, []
    baselines = {name: each for name, each in summary.baselines.items() if name != "majority"}
    for target in baselines.get("mean", ()):
        span = [_span(intervals.get(target, {}).get("rmse", []))] if intervals else []
        theirs = (baseline[target]["rmse"] for baseline in baselines.values())
        rows.append([target, metrics[target]["r2"], metrics[target]["rmse"], *span, *theirs])
    headings = [f"{name} baseline" for name in baselines]
    if rows:
        yield table(
            ["output", "R2", "RMSE", *(["95% interval"] if intervals else []), *headings], rows
        )
    for target, cell in summary.dominant_cells.items():
        yield cell.in_words(target)


def _class_errors(summary: Summary) -> View:
    metrics, rows = summary.test or summary.validation, Metrics()
    for target, theirs in summary.baselines.get("majority", {}).items():
        rows |= {target: metrics[target], f"{target}, majority baseline": theirs}
    if rows and "mean" in summary.baselines:
        yield ""
    yield from _metrics_tables(rows)


def _seeds_and_inputs(summary: Summary) -> RenderableType:
    tested = {name: scores.test for name, scores in summary.predictors.items() if scores.test}
    compared = tested if len(tested) > 1 else {}
    seeds = [final.validation for final in summary.finals if final.validation]
    error = "error" if summary.confusion else "RMSE"
    error = error if "mean" in summary.baselines else "log loss"
    spread = [f"validation {error} over {len(seeds)} final seeds"] if len(seeds) > 1 else []
    rows = []
    for target, shares in summary.importance.items():
        key = main_metric(summary.validation[target])
        row = [target, *(test[target][key] for test in compared.values())]
        if spread:
            row.append(_span([seed[target][key] for seed in seeds]))
        leading = sorted(shares, key=shares.__getitem__, reverse=True)[:_IMPORTANT_INPUTS]
        rows.append([*row, ", ".join(f"{name} {shares[name]:.0%}" for name in leading)])
    return table(
        ["output", *(f"{n} {error}" for n in compared), *spread, "most important inputs"], rows
    )


def _metrics_tables(metrics: Metrics) -> View:
    """One for the numbers, and one for the labels."""
    for kind in ("rmse", "log_loss"):
        if own := {target: values for target, values in metrics.items() if kind in values}:
            keys = [key for key in _HEADINGS if any(key in values for values in own.values())]
            rows = ([target, *map(values.get, keys)] for target, values in own.items())
            yield table(["output", *(_HEADINGS[key] for key in keys)], rows)


def _span(values: Sequence[Any]) -> str:
    if not values or None in values:
        return MISSING
    return f"{number(min(values))} to {number(max(values))}"


def short_path(path: str | Path) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else str(path)
