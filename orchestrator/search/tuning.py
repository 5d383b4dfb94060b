"""Tune a comparison's rivals for each output, on the folds that would score a sweep's trials."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from orchestrator.records.jobs import Job, derive_seed
from orchestrator.search.runner import Runner
from orchestrator.search.variants import Variant
from trainers.families.rivals import Rival


def tuned(runner: Runner, variants: Sequence[Variant], seed: int) -> list[Variant]:
    return [
        replace(each, settings=_best(runner, each.settings, number, seed))
        if isinstance(each.settings, Rival) and each.settings.grid()
        else each
        for number, each in enumerate(variants)
    ]


def _best(runner: Runner, rival: Rival, trial: int, seed: int) -> Rival:
    grid, folds, scorer = rival.grid(), len(runner.workload.folds), runner.workload.scorer
    seeds = [derive_seed(seed, "trial", trial, fold) for fold in range(folds)]
    jobs = [
        Job("trial", trial, index, rival.model_copy(update=point), fold, seeds[fold])
        for index, (point, fold) in enumerate(product(grid, range(folds)))
    ]
    outcomes = runner.run(jobs, f"Tuning {rival.model}")
    errors = np.full((len(grid), len(scorer.targets)), np.inf)
    for point, own in enumerate(errors):
        sums = [each.sums for each in outcomes[point * folds :][:folds] if each.sums is not None]
        if len(sums) == folds:
            own[:] = np.nan_to_num(scorer.values(np.sum(sums, axis=0)), nan=np.inf)
    return rival.with_points([grid[best] for best in errors.argmin(axis=0)[scorer.targets.owners]])
