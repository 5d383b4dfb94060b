"""A whole comparison, from the table to the files in its folder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from orchestrator.commands.defaults import with_defaults
from orchestrator.commands.steps import on_cluster, save_jobs_table
from orchestrator.commands.workers import Workers
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.folder import FIGURES, LEDGER, TABLES
from orchestrator.records.conclusions import VariantScores
from orchestrator.records.jobs import ALL_ROWS, Job, Outcome, Trial, derive_seed
from orchestrator.report.comparison.files import write_files
from orchestrator.report.pages import preload_charts
from orchestrator.search.checks import check_trainable
from orchestrator.search.runner import Runner
from orchestrator.search.tuning import tuned
from orchestrator.search.variants import Variant, variants
from orchestrator.selection.comparison import Judge, compare_runs
from orchestrator.store.ledger import Ledger
from orchestrator.store.result import SweepResult, load_result


def run_compare(source: Any, config: Config, progress: Progress, workers: Workers) -> SweepResult:
    """Run it again to resume, or with more seeds to extend."""
    config = with_defaults("compare", config)
    planned = variants(config)
    check = partial(_check, config, planned)
    with on_cluster("compare", source, config, progress, workers, check) as (data, runner, mlflow):
        ledger = runner.ledger
        progress.say(f"Comparing {', '.join(item.label for item in planned)}")
        if not ledger.trials():
            _record(ledger, _trials(planned))
        preload_charts()
        seed_seconds = sum(variant.settings.seconds(data.shape) for variant in planned)
        runner.core_seconds = config.most_seeds * seed_seconds
        planned = tuned(runner, planned, config.seed)
        outcomes = _train(runner, trials := _trials(planned), config)
        mlflow.start()
        judge = Judge(data, runner.workload.scorer, config.tolerance)
        runs = judge.runs(outcomes, runner.fitted)
        comparison = compare_runs(judge, planned, runs, ledger.job_counts(), config.most_seeds)
        _record(ledger, [_decided(t, comparison.recipes[t.label], outcomes) for t in trials])
        if not any(runs.values()):
            raise SwarmfitError(f"Every job failed: {ledger.errors()[0][1]}")
        ledger.conclude(comparison)
        progress.concluded(ledger.folder)
        progress.status("Writing tables, figures and the report")
        save_jobs_table(runner, data)
        write_files(ledger, comparison, data, outcomes, runs)
    return replace(load_result(ledger.folder), tracking=mlflow.status)


def _check(config: Config, planned: Sequence[Variant], data: Dataset) -> None:
    if not len(data.split.test):
        raise InputError("compare scores on test rows. Give --test-size above 0, or --test FILE.")
    if config.out and not (config.out / LEDGER).exists():
        for taken in (config.out / TABLES, config.out / FIGURES):
            if taken.exists():
                raise InputError(f"compare would write into {taken}. Give a new folder for --out.")
    for item in planned:
        check_trainable(item.settings, data.shape, config.code)


def _trials(planned: Sequence[Variant]) -> list[Trial]:
    return [Trial(n, 0, item.settings, {}, item.label) for n, item in enumerate(planned)]


def _train(runner: Runner, trials: Sequence[Trial], config: Config) -> dict[str, list[Outcome]]:
    """Nothing is left to choose, so the jobs train on all non-test rows."""
    seeds = [derive_seed(config.seed, "final", n) for n in range(config.most_seeds)]
    # Seed by seed, so that no variant is timed only while the machine happens to be busy.
    jobs = [
        Job("final", trial.number, index, trial.settings, ALL_ROWS, seed)
        for index, seed in enumerate(seeds)
        for trial in trials
    ]
    outcomes = runner.run(jobs, "Training")
    runner.close()
    return {trial.label: outcomes[trial.number :: len(trials)] for trial in trials}


def _decided(trial: Trial, recipe: VariantScores, outcomes: dict[str, list[Outcome]]) -> Trial:
    return replace(
        trial,
        state="complete" if recipe.seeds else "failed",
        score=recipe.score,
        metrics=recipe.test,
        seconds=sum(outcome.seconds for outcome in outcomes[trial.label]),
    )


def _record(ledger: Ledger, trials: Sequence[Trial]) -> None:
    with ledger.transaction():
        for trial in trials:
            ledger.put_trial(trial)
