"""The one loop that every swarm runs: move, confine, score, accept."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainers.arrays import Array
from trainers.kernels.jit import compiled
from trainers.kernels.noise import fill_uniform
from trainers.kernels.simd import at
from trainers.network.problem import Score
from trainers.record import Curve, spaced
from trainers.settings import SwarmSettings
from trainers.swarms._state import PICKS, Rules, Swarm, clip, copy_row, leader, measure_offsets

_STEEPNESS = 4.0  # of the random schedule's S


@dataclass(frozen=True)
class Found:
    weights: Array
    curves: dict[str, Curve]
    evaluations: int


def search(
    score: Score,
    draw: Callable[[int], Array],
    edges: Sequence[int],
    settings: SwarmSettings,
    rng: np.random.Generator,
    kind: Any,
) -> Found:
    """Minimise `score` (see Problem.score), starting from the particles that `draw` gives.

    `kind` is the swarm's module, or just its `move`.
    """
    move, greedy = getattr(kind, "move", kind), bool(getattr(kind, "GREEDY", False))
    swarm, rules, keys = begin(draw, edges, settings, rng, kind)
    marks = dict.fromkeys(spaced(settings.iterations + 1), (0.0, 0.0))
    # Only a trial that beats this can change anything, so scoring may give up on the others.
    limits = swarm.fitness if greedy else swarm.best_fitness
    reads_fitness = not greedy and getattr(kind, "READS_FITNESS", True)
    if reads_fitness:
        limits = np.full(settings.particles, np.inf)
    scores = np.empty(settings.particles)
    for t in range(settings.iterations + 1):
        if t:
            move(swarm, rules, t - 1)
        if t and settings.reset:
            _reset(swarm, settings.reset, draw, rng)
        if settings.bound:
            _confine(swarm.trial, settings.bound)
        score(swarm.trial, limits, scores)
        fitness = _accept(swarm, greedy, keys, scores, t)
        if reads_fitness:
            swarm.fitness[:] = np.where(np.isnan(scores), np.inf, scores)
        if t in marks:
            marks[t] = fitness, _diversity(swarm)
    return conclude(swarm.best[swarm.best_fitness.argmin()].copy(), marks, rules, settings, kind)


def begin(
    draw: Callable[[int], Array],
    edges: Sequence[int],
    settings: SwarmSettings,
    rng: np.random.Generator,
    kind: Any,
) -> tuple[Swarm, Rules, Array]:
    """The first swarm, its rules, and the keys of each iteration's noise and picks."""
    greedy, draws = bool(getattr(kind, "GREEDY", False)), getattr(kind, "DRAWS", 2)
    swarm = _start(draw(settings.particles), greedy, draws, settings, rng)
    rules = _rules(edges, settings, rng)
    return swarm, rules, rng.integers(2**63, size=(settings.iterations + 1, 2))


def conclude(
    weights: Array,
    marks: Mapping[int, Sequence[float]],
    rules: Rules,
    settings: SwarmSettings,
    kind: Any,
) -> Found:
    """`marks` holds the best fitness and the diversity at some iterations."""
    steps = list(marks)
    curves: dict[str, Curve] = {
        "fitness": {"steps": steps, "values": [mark[0] for mark in marks.values()]},
        "diversity": {"steps": steps, "values": [mark[1] for mark in marks.values()]},
    }
    if getattr(kind, "INERTIA", False) and settings.iterations:
        used = rules.inertia[[t - 1 for t in steps[1:]]]
        curves["inertia"] = {"steps": steps[1:], "values": used.tolist()}
    return Found(weights, curves, settings.particles * (settings.iterations + 1))


def _start(
    position: Array, greedy: bool, draws: int, settings: SwarmSettings, rng: np.random.Generator
) -> Swarm:
    spread = settings.velocity_high - settings.velocity_low
    return Swarm(
        position=position,
        fitness=np.full(len(position), np.inf),
        velocity=settings.velocity_low + spread * rng.random(position.shape, dtype=np.float32),
        best=position.copy(),
        best_fitness=np.full(len(position), np.inf),
        trial=position.copy() if greedy else position,
        noise=np.empty((draws, *position.shape), dtype=np.float32),
        picks=np.empty((len(position), PICKS), dtype=np.float32),
        centre=np.empty(position.shape[1], dtype=np.float32),
        offsets=np.empty(len(position)),
    )


def _rules(edges: Sequence[int], settings: SwarmSettings, rng: np.random.Generator) -> Rules:
    lowest = np.array([settings.c1, settings.c2])
    room = np.maximum(settings.c_max - lowest, 0)
    return Rules(
        inertia=inertia_schedule(settings, rng),
        pulls=(lowest + room * rng.random((settings.iterations, 2))).astype(np.float32),
        edges=np.array(edges, dtype=np.uint64),
        clamp=settings.clamp or math.inf,
        F=settings.F,
        CR=settings.CR,
        by_layer=settings.crossover == "layer",
    )


def inertia_schedule(settings: SwarmSettings, rng: np.random.Generator) -> Array:
    progress = np.arange(settings.iterations) / max(1, settings.iterations - 1)
    if settings.inertia == "random":
        left = rng.random(settings.iterations) ** np.exp(_STEEPNESS * (2 * progress - 1))
    else:
        left = 1 - (progress if settings.inertia == "linear" else progress**2)
    schedule: Array = settings.inertia_end + (settings.inertia_start - settings.inertia_end) * left
    return schedule


def _reset(
    swarm: Swarm, share: float, draw: Callable[[int], Array], rng: np.random.Generator
) -> None:
    """Restart some particles at rest. They keep their best positions."""
    chosen = np.flatnonzero(rng.random(len(swarm.trial)) < share)
    swarm.trial[chosen] = draw(len(chosen))
    swarm.velocity[chosen] = 0
    swarm.fitness[chosen] = np.inf  # so that a greedy swarm takes the new position too


@compiled
def _confine(trial: Array, limit: float) -> None:
    cells = at(trial, 0)
    for index in range(trial.size):
        cells[index] = clip(cells[index], np.float32(limit))


@compiled
def _accept(swarm: Swarm, greedy: bool, keys: Array, scores: Array, t: int) -> float:
    """Take or refuse each trial, prepare the next move, and return the best fitness so far."""
    for i in range(len(scores)):
        score = scores[i] if scores[i] < np.inf else np.inf  # NaN never wins
        if score < swarm.best_fitness[i]:
            swarm.best_fitness[i] = score
            copy_row(swarm.trial, i, swarm.best, i)
        if greedy and score > swarm.fitness[i]:
            copy_row(swarm.position, i, swarm.trial, i)
        elif greedy:
            swarm.fitness[i] = score
            copy_row(swarm.trial, i, swarm.position, i)
    fill_uniform(swarm.noise, keys[t, 0])
    fill_uniform(swarm.picks, keys[t, 1])
    fitness: float = swarm.best_fitness[leader(swarm)]
    return fitness


@compiled
def _diversity(swarm: Swarm) -> float:
    """The mean distance to the centroid."""
    measure_offsets(swarm)
    distances = 0.0
    for squared in swarm.offsets:
        distances += math.sqrt(squared)
    return distances / len(swarm.offsets)
