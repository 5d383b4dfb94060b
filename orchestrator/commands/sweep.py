"""A whole sweep, from the table to the files in its folder."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any

from orchestrator.cluster.capacity import usable_cpus
from orchestrator.commands.defaults import with_defaults, with_refit_default
from orchestrator.commands.finals import choose, refitted
from orchestrator.commands.steps import hand_over, on_cluster, shortlist
from orchestrator.commands.workers import Workers
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.files.folder import SEEN
from orchestrator.model.seen import save_seen
from orchestrator.records.jobs import Trial
from orchestrator.report.artist import Artist
from orchestrator.report.pages import preload_charts
from orchestrator.search.checks import check_space, check_trainable
from orchestrator.search.deadline import Deadline
from orchestrator.search.driver import Driver
from orchestrator.search.recipe_space import build_space
from orchestrator.search.runner import Runner
from orchestrator.search.space import Space
from orchestrator.search.warm_start import WarmStart, load_warm_start
from orchestrator.store.result import SweepResult, load_result


def run_sweep(source: Any, config: Config, progress: Progress, workers: Workers) -> SweepResult:
    started, config = time.monotonic(), with_defaults("sweep", config)
    directory = config.start_from
    warm_start = load_warm_start(directory, config, progress.say) if directory else None
    if warm_start and warm_start.pick and config.pick == "auto":
        config = config.model_copy(update={"pick": warm_start.pick})
    check = partial(_validate_space, config, warm_start)
    with (
        on_cluster("sweep", source, config, progress, workers, check) as (data, runner, mlflow),
        Artist() as artist,
    ):
        ledger, config = runner.ledger, with_refit_default(config, data.split)
        if not (ledger.folder / SEEN).exists():  # else it is the earlier model's, until the next
            save_seen(ledger.folder / SEEN, data.x, data.measured, data.split.development)
        deadline = Deadline.of(config.time, started, data.shape, config.workers or usable_cpus())
        space = build_space(config, data.shape)
        trials = _run_search(runner, space, config, deadline, warm_start)
        if mlflow.started:  # else loading it will keep the spare core busy
            artist.start()
            preload_charts()

        leaders = shortlist(runner, trials, data, config.seed)
        selection = choose(runner, leaders, trials, data, config, deadline)
        selection = replace(selection, hurried=selection.hurried or space.was_hurried)
        selection = leaders.with_intervals(selection, runner.learnt)
        selection = refitted(runner, leaders, selection, data, config, deadline)
        runner.close()
        mlflow.start()
        progress.status("Writing the model")
        hand_over(runner, selection, data, len(trials), config.seed, artist)
    return replace(load_result(ledger.folder), tracking=mlflow.status)


def _validate_space(config: Config, warm_start: WarmStart | None, data: Dataset) -> None:
    check_space(config, data.shape)
    if warm_start:
        check_trainable(warm_start.settings, data.shape, config.code)
    if config.sampler in config.code:
        from orchestrator.search.proposals import sampler_of

        sampler_of(config)


def _run_search(
    runner: Runner, space: Space, config: Config, deadline: Deadline, warm_start: WarmStart | None
) -> list[Trial]:
    ledger = runner.ledger
    if not ledger.trials():
        with ledger.transaction():
            ledger.put_facts(
                replace(ledger.facts(), first=warm_start.params if warm_start else None)
            )
    if first := ledger.facts().first:
        space.prepend_start(first)
    if config.recipe_names and (config.trials or math.inf) < len(space.starts):
        runner.progress.say(
            f"Note: trials={config.trials} covers only part of the grid, which needs "
            f"{len(space.starts)}."
        )
    return Driver(runner, space, config, deadline, warm_start).run()
