"""The swarm and the refiner of several jobs with the same settings and shape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from trainers.arrays import Array
from trainers.families.base import sample
from trainers.families.swarmed import search_one
from trainers.gpu.routing import refiner_stays, swarm_stays
from trainers.network.initializers import draw_weights
from trainers.network.problem import Problem
from trainers.refiners._loop import Refined, refine
from trainers.registry import method
from trainers.settings import Settings
from trainers.swarms import pso
from trainers.swarms._loop import Found, begin

HOLDOUT_SHARE = 0.15


@dataclass(frozen=True)
class Job:
    """The refiner trains on `problem` and stops by `holdout`; the swarm sees `scored`."""

    problem: Problem
    holdout: Problem | None
    scored: Problem
    draw: Callable[[int], Array]
    rng: np.random.Generator

    @classmethod
    def of(cls, problem: Problem, settings: Settings, rng: np.random.Generator) -> Job:
        holdout = None
        # Held out before the swarm draws anything, so a twin without a swarm gets the same rows.
        if settings.early_stop and (count := round(HOLDOUT_SHARE * problem.rows)):
            order = rng.permutation(problem.rows)
            problem, holdout = problem.subset(order[count:]), problem.subset(order[:count])
        scored = problem
        if settings.swarm != "none" and 0 < settings.fitness_rows < problem.rows:
            scored = problem.subset(sample(problem.rows, settings.fitness_rows, rng))
        draw = partial(draw_weights, problem.architecture, settings, problem.x, rng)
        return cls(problem, holdout, scored, draw, rng)


def search_all(jobs: Sequence[Job], settings: Settings, code: Mapping[str, Any]) -> list[Found]:
    edges = [0, *(span.stop for span in jobs[0].problem.architecture.spans)]
    if not swarm_stays(settings, jobs[0].problem.device):
        return [search_one(j.scored.score, j.draw, edges, settings, j.rng, code) for j in jobs]
    from trainers.gpu.swarm import search

    starts = [begin(job.draw, edges, settings, job.rng, pso) for job in jobs]
    return search([job.scored for job in jobs], starts, settings)


def refine_all(
    jobs: Sequence[Job], settings: Settings, code: Mapping[str, Any], starts: Sequence[Array]
) -> list[Refined]:
    kinds = [method("refiner", settings.refiner, code)] * len(jobs)
    if refiner_stays(settings, jobs[0].problem.device):
        from trainers.gpu.descent import refiners

        problems, rngs = [job.problem for job in jobs], [job.rng for job in jobs]
        kinds = refiners(problems, np.array(starts), settings, rngs)
    return [
        refine(job.problem, job.holdout, start, settings, job.rng, kind)
        for job, start, kind in zip(jobs, starts, kinds, strict=True)
    ]
