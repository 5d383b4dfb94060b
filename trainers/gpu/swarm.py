"""Plain PSO for several jobs at once, wholly on the device. Its noise is that of the CPU."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl

from trainers.arrays import Array
from trainers.devices import fetch, send
from trainers.gpu.repeat import Repeated
from trainers.kernels.fused import kernel
from trainers.network.problem import Problem
from trainers.network.table import Table
from trainers.record import spaced
from trainers.settings import SwarmSettings
from trainers.swarms import pso
from trainers.swarms._loop import Found, conclude
from trainers.swarms._state import Rules, Swarm


def search(
    problems: Sequence[Problem],
    starts: Sequence[tuple[Swarm, Rules, Array]],
    settings: SwarmSettings,
) -> list[Found]:
    """`starts` holds what `begin` gave for each job."""
    table = Table.joined([problem.table for problem in problems])
    swarms, rules, keys = zip(*starts, strict=True)
    bound, rounds = settings.bound or math.inf, settings.iterations + 1
    position = send(np.array([s.position for s in swarms]), table.cells).clamp(-bound, bound)
    velocity, best = send(np.array([s.velocity for s in swarms]), position), position.clone()
    jobs, particles, size = position.shape
    factors = np.zeros((jobs, rounds, 3), np.float32)
    factors[:, :-1] = [np.column_stack([each.inertia, each.pulls]) for each in rules]
    by_step = send(factors, position), send(np.array(keys)[..., 0], position)
    fitness = position.new_full((jobs, particles), math.inf, dtype=torch.float64)
    marks, clocks = (
        fitness.new_empty((jobs, rounds, 2)),
        position.new_zeros(jobs, dtype=torch.int64),
    )
    padded = triton.next_power_of_2(particles)

    def step() -> None:
        errors = table.error_parts(position)
        _accept_and_fly[(jobs,)](
            errors, errors.shape[2], table.rows * table.architecture.outputs, clocks, rounds,
            *by_step, marks, position, velocity, best, fitness, particles, size, rules[0].clamp,
            bound, padded, 2048 // padded, num_warps=8,
        )  # fmt: skip

    Repeated(step, position)(rounds)
    steps, winners = spaced(rounds), fetch(best[range(jobs), fitness.argmin(1)])
    return [
        conclude(weights, dict(zip(steps, marked, strict=True)), ruled, settings, pso)
        for weights, marked, ruled in zip(winners, marks[:, steps].tolist(), rules, strict=True)
    ]


@kernel
def _uniform(index: tl.tensor, key: tl.tensor) -> tl.tensor:
    """The draws of `fill_uniform`."""
    bits = index.to(tl.uint32) * ((key >> 32) | 1).to(tl.uint32) + key.to(tl.uint32)
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return (bits >> 8).to(tl.float32) * 2.0**-24


@kernel
def _clip(value: tl.tensor, limit: tl.tensor) -> tl.tensor:
    return tl.where(value > limit, limit, tl.where(value < -limit, -limit, value))


@kernel
def _accept_and_fly(
    errors: tl.tensor,
    parts: tl.tensor,
    cells: tl.tensor,
    clocks: tl.tensor,
    rounds: tl.tensor,
    factors: tl.tensor,
    keys: tl.tensor,
    marks: tl.tensor,
    position: tl.tensor,
    velocity: tl.tensor,
    best: tl.tensor,
    fitness: tl.tensor,
    particles: tl.tensor,
    size: tl.tensor,
    clamp: tl.tensor,
    bound: tl.tensor,
    PADDED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program a job. The barriers let all its threads read a cell before one writes it."""
    job, i = tl.program_id(0).to(tl.int64), tl.arange(0, PADDED)[:, None]
    own, real, t = job * particles + i, i < particles, tl.load(clocks + job)
    now, score = job * rounds + t, tl.zeros((PADDED, 1), tl.float64)
    for first in range(0, parts, BLOCK):
        part = first + tl.arange(0, BLOCK)[None, :]
        some = tl.load(errors + own * parts + part, real & (part < parts), 0.0)
        score += tl.sum(some.to(tl.float64), 1, keep_dims=True)
    record = tl.load(fitness + own, real, float("inf"))
    better = real & (score / cells < record)
    record = tl.where(better, score / cells, record)
    leader = tl.min(tl.where(record == tl.min(record), i, PADDED))
    inertia, key = tl.load(factors + 3 * now), tl.load(keys + now)
    c1, c2 = tl.load(factors + 3 * now + 1), tl.load(factors + 3 * now + 2)
    offsets = tl.zeros((PADDED, 1), tl.float32)
    for first in range(0, size, BLOCK):
        d = first + tl.arange(0, BLOCK)[None, :]
        place, inside = own * size + d, real & (d < size)
        x, v = tl.load(position + place, inside, 0.0), tl.load(velocity + place, inside, 0.0)
        home = tl.where(better, x, tl.load(best + place, inside, 0.0))
        lead = tl.sum(tl.where(i == leader, home, 0.0), 0, keep_dims=True)
        offset = tl.where(real, x - tl.sum(x, 0, keep_dims=True) / particles, 0.0)
        offsets += tl.sum(offset * offset, 1, keep_dims=True)
        v = inertia * v + c1 * _uniform(i * size + d, key) * (home - x)
        v = _clip(v + c2 * _uniform((particles + i) * size + d, key) * (lead - x), clamp)
        tl.debug_barrier()
        tl.store(best + place, home, inside)
        tl.store(velocity + place, v, inside)
        tl.store(position + place, _clip(x + v, bound), inside)
    offsets = tl.where(offsets < float("inf"), offsets, 1e38)
    tl.debug_barrier()
    tl.store(fitness + own, record, real)
    tl.store(marks + 2 * now, tl.min(record))
    tl.store(marks + 2 * now + 1, tl.sum(tl.sqrt(offsets)) / particles)
    tl.store(clocks + job, t + 1)
