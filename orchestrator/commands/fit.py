"""One job in this process, stored as a sweep of one trial."""

from dataclasses import replace
from typing import Any

from orchestrator.cluster.capacity import usable_cpus
from orchestrator.cluster.inline import InlinePool
from orchestrator.commands.defaults import with_defaults, with_refit_default
from orchestrator.commands.finals import refitted
from orchestrator.commands.folder import keeping_status, output_folder, taken_over
from orchestrator.commands.steps import check_device, hand_over, prepared, shortlist, workload
from orchestrator.config.commands import FIT_VALUES
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress
from orchestrator.errors import InputError
from orchestrator.records.jobs import Job, Outcome, Trial, derive_seed
from orchestrator.records.scores import Scorer
from orchestrator.report.pages import preload_charts
from orchestrator.search.checks import check_trainable, fixed_settings
from orchestrator.search.deadline import Deadline
from orchestrator.search.runner import Runner
from orchestrator.selection.choice import Selection
from orchestrator.selection.seed_selection import score_seeds
from orchestrator.store.result import SweepResult, load_result
from trainers.families.base import Family


def run_fit(source: Any, config: Config, progress: Progress) -> SweepResult:
    config = with_defaults("fit", config).model_copy(update=FIT_VALUES)
    settings, folder = _only_settings(config), output_folder(config, source)
    check_device(config)
    data = prepared(source, config)
    preload_charts()
    check_trainable(settings, data.shape, config.code)
    with taken_over("fit", folder, config, data, progress) as (ledger, data):
        if data.shape.in_order and not config.recipe_names and "path" not in config.space:
            settings = settings.model_copy(update={"path": "linear"})
        config = with_refit_default(config, data.split)
        work = workload(data, config)
        runner = Runner(ledger, work, lambda _: InlinePool(usable_cpus()), progress)
        with keeping_status(ledger):
            job = Job("trial", 0, 0, settings, 0, derive_seed(config.seed, "trial", 0, 0))
            [outcome] = runner.run([job], "Training")
            trial = _trial_of(outcome, work.scorer, config.recipe)
            with ledger.transaction():
                ledger.put_trial(trial)
            leaders = shortlist(runner, [trial], data, config.seed)
            single, finals = leaders.best_of(score_seeds([outcome], work.scorer, 1, 1), [])
            why, lineage = "fit trains one network.", [(trial, 1.0)]
            selection = Selection({"single": single}, "single", finals, why, lineage)
            selection = leaders.with_intervals(selection, runner.learnt)
            selection = refitted(runner, leaders, selection, data, config, Deadline())
            hand_over(runner, selection, data, 1, config.seed)
    return load_result(folder)


def _only_settings(config: Config) -> Family:
    for name, entry in config.space.items():
        if isinstance(entry, list | dict):
            raise InputError(f"fit runs one job, so space.{name} needs one value. Or use sweep.")
    settings, *more = fixed_settings(config)
    if more:
        raise InputError(
            "fit runs one job, so recipes and families need one name each. Or use sweep."
        )
    return settings


def _trial_of(outcome: Outcome, scorer: Scorer, recipe: str | None) -> Trial:
    proposal = {"recipe": recipe} if recipe else {}
    trial = Trial(0, 0, outcome.job.settings, proposal, state="failed", seconds=outcome.seconds)
    if outcome.sums is None:
        return trial
    score, metrics = scorer.score(outcome.sums), scorer.metrics(outcome.sums)
    return replace(trial, state="complete", score=score, metrics=metrics)
