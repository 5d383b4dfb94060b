"""Steps that more than one command takes."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.cluster.backend import choose_backend
from orchestrator.cluster.workload import Workload
from orchestrator.commands.defaults import load_dropped_columns, with_refit_default
from orchestrator.commands.folder import keeping_status, output_folder, taken_over
from orchestrator.commands.workers import Workers
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress
from orchestrator.data.prepare.dataset import Dataset, prepare
from orchestrator.data.prepare.outputs import last_value_line
from orchestrator.data.write import write_table
from orchestrator.decide.study import Study
from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.folder import (
    LEADERBOARD,
    MODEL,
    SAMPLE,
    SEEN,
    replacing,
    unless_locked,
)
from orchestrator.files.outputs import checksum
from orchestrator.model.file import save_model
from orchestrator.model.model import TESTED, Model
from orchestrator.model.rows import save_sample
from orchestrator.model.seen import save_seen
from orchestrator.records.facts import Kind
from orchestrator.records.jobs import Trial, ranked
from orchestrator.records.scores import Scorer
from orchestrator.report.artist import Artist
from orchestrator.report.findings import Findings
from orchestrator.report.jobs_table import write_jobs_table
from orchestrator.report.paper_files import write_paper_files
from orchestrator.report.sweep import write_report
from orchestrator.search.runner import Runner
from orchestrator.selection.choice import Selection
from orchestrator.selection.importance import input_importance
from orchestrator.selection.shortlist import Shortlist
from orchestrator.selection.summary import summarise
from orchestrator.store.result import leaderboard_rows
from orchestrator.tracking.context import apply_mlflow_context
from orchestrator.tracking.follower import Follower
from trainers.arrays import Array
from trainers.devices import array_library
from trainers.families.catalogue import warm_up

_SCORED_ROWS = 20_000  # per fold; more would cost time and barely sharpen a score


def prepared(source: Any, config: Config) -> Dataset:
    """The table, once users' own code has been tried. Nothing is written yet.

    `source` is a DataFrame or an array, or None for the files in `config.table`.
    """
    try:
        warm_up(config.code, built_in=False)
    except ValueError as error:
        raise InputError(str(error)) from error.__cause__
    data = prepare(config.table if source is None else source, config, load_dropped_columns(config))
    if config.metric != "rmse":
        workload(data, config)  # which refuses a metric that fails on these rows
    return data


def check_device(config: Config) -> None:
    try:
        array_library(config.device)
    except ValueError as error:
        raise InputError(str(error)) from None


def workload(data: Dataset, config: Config) -> Workload:
    rows, metric = data.split.development, config.code.get(config.metric, config.metric)
    scorer = Scorer.of(data.schema.outputs, data.y[rows], metric, data.weights_of(rows))
    folds = [(train, _thinned(validation)) for train, validation in data.split.folds]
    refit = with_refit_default(config, data.split).refit
    y = data.without_bad_test_cells() if refit else data.y  # only a refit reads them
    means = config.device, config.code.for_jobs()
    return Workload(
        data.x, y, folds, rows, scorer, data.weights, *means, last_value_line(data.schema)
    )


def _thinned(rows: Array) -> Array:
    if len(rows) <= _SCORED_ROWS:
        return rows
    return np.asarray(rows[np.linspace(0, len(rows) - 1, _SCORED_ROWS).astype(int)])


@contextmanager
def on_cluster(
    kind: Kind,
    source: Any,
    config: Config,
    progress: Progress,
    workers: Workers,
    check: Callable[[Dataset], None],
) -> Iterator[tuple[Dataset, Runner, Follower]]:
    """A run on workers, logged to MLflow. `check` may refuse it before anything is written."""
    folder = output_folder(config, source)
    if not choose_backend(config).setup.address:  # else each worker checks its own
        check_device(config)
    config, context = apply_mlflow_context(config)
    with Follower(folder, config) as mlflow:
        check(data := prepared(source, config))
        with taken_over(kind, folder, config, data, progress) as (ledger, data):
            work = workload(data, config)
            with ledger.transaction():
                facts = replace(ledger.facts(), scorer=work.scorer.to_json())
                ledger.put_facts(replace(facts, mlflow_context=context or facts.mlflow_context))
            runner = Runner(ledger, work, workers.get_pool, progress, mlflow.problem)
            mlflow.begin()
            try:
                with keeping_status(ledger), closing(runner):
                    yield data, runner, mlflow
            finally:
                progress.status("Logging to MLflow")
                mlflow.finish(data)


def shortlist(runner: Runner, trials: list[Trial], data: Dataset, seed: int) -> Shortlist:
    """Write the leaderboard, and weigh the best trials. Fails if there are none."""
    ledger, work = runner.ledger, runner.workload
    with unless_locked(runner.progress.say), replacing(ledger.folder / LEADERBOARD) as draft:
        write_table(pd.DataFrame(leaderboard_rows(trials)), draft)
    if not ranked(trials):
        save_jobs_table(runner, data)
        number, reason = ledger.errors()[0]
        if ledger.lost_jobs():
            reason = f"{reason.rstrip('.')}. Mend that, and run the same command again."
        raise SwarmfitError(f"Every trial failed, so there is no model. Trial {number}: {reason}")
    return Shortlist(trials, data, work.folds, work.scorer, runner.fitted, seed)


def save_jobs_table(runner: Runner, data: Dataset) -> None:
    for note in write_jobs_table(runner.ledger, runner.workload.scorer, data.shape):
        runner.progress.say(f"Note: {note}")


def hand_over(
    runner: Runner,
    selection: Selection,
    data: Dataset,
    trials: int,
    seed: int,
    artist: Artist | None = None,
) -> None:
    """Save the model and its record of rows, score it on the test rows, and write the reports.

    Without an `artist` there are no figures for a paper.
    """
    ledger = runner.ledger
    predictors = {name: each.predictor for name, each in selection.predictors.items()}
    picked, trained_on = selection.picked, data.trained_rows(bool(selection.refitted))
    if selection.refitted:
        predictors |= {TESTED: predictors[picked], picked: selection.refitted}
    model = Model(data.schema, predictors, picked, input_importance(data, predictors[picked], seed))
    save_seen(ledger.folder / SEEN, data.x, data.measured, trained_on)
    sample = data.build_sample(bool(selection.refitted))
    save_sample(ledger.folder / SAMPLE, sample)
    save_model(model, ledger.folder / MODEL)
    counts, digest = (trials, *ledger.job_counts()), checksum(ledger.folder / MODEL)
    peers = (ledger.outcome(seed.key) for seed in selection.finals.peers)
    records = [outcome.record for outcome in peers if outcome]
    summary, predicted = summarise(selection, model, data, counts, digest, records)
    ledger.conclude(summary)
    runner.progress.concluded(ledger.folder)
    runner.progress.status("Writing the report")
    study = Study(model, sample, summary.unlearnt, is_public=True)
    found = Findings(ledger, summary, data, selection.finals, predicted, study)
    drawn = artist.order(found.figures) if artist else None
    save_jobs_table(runner, data)
    write_report(found)
    for note in write_paper_files(ledger.folder, found, drawn):
        runner.progress.say(f"Note: {note}")
