"""The refiners gd and adam for several jobs at once, wholly on the device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any

import numpy as np
import torch
import triton.language as tl

from trainers.arrays import Array
from trainers.devices import Tensor, fetch, send
from trainers.gpu.repeat import Repeated
from trainers.kernels.fused import kernel
from trainers.network.problem import Problem
from trainers.network.table import Table
from trainers.refiners import adam, gd
from trainers.refiners._loop import Step, Steps
from trainers.registry import method
from trainers.settings import RefinerSettings

Reports = Iterator[tuple[int, Array, list[float]]]  # an epoch, and each job's weights and error

_BLOCK = tl.constexpr(64)  # weights per program
_MEAN_MEMORY, _SQUARE_MEMORY = tl.constexpr(adam.MEAN_MEMORY), tl.constexpr(adam.SQUARE_MEMORY)
_EPSILON, _FLOOR = tl.constexpr(adam.EPSILON), tl.constexpr(adam.FLOOR)


def refiners(
    problems: Sequence[Problem],
    starts: Array,
    settings: RefinerSettings,
    rngs: Sequence[np.random.Generator],
) -> list[_Share]:
    """A refiner for each job. All jobs move on together for as long as one is asked for more."""
    table = Table.joined([problem.table for problem in problems])
    weights = send(starts, table.cells)
    kind = method("refiner", settings.refiner, {})
    if kind is gd:
        reports = _gd(table, weights, settings, problems[0].penalty(settings.decay))
    else:
        reports = _adam(table, weights, settings, rngs)
    copies = enumerate(tee(reports, len(problems)))
    return [_Share(job, copy, kind.CHECK_EVERY, kind.PATIENCE) for job, copy in copies]


@dataclass(frozen=True)
class _Share:
    job: int
    reports: Reports
    CHECK_EVERY: int
    PATIENCE: int

    def steps(self, *_: object) -> Steps:
        for epoch, weights, errors in self.reports:
            yield Step(epoch, weights[self.job], errors[self.job])
        return None


def _gd(table: Table, weights: Tensor, settings: RefinerSettings, penalty: Array) -> Reports:
    state = weights, torch.zeros_like(weights), send(penalty, weights)

    def step() -> None:
        sums = table.gradient_parts(weights)
        _launch(_gd_update, sums, state, table.rows, settings.rate, settings.momentum)

    run, cells = Repeated(step, weights), table.rows * table.architecture.outputs
    for done in range(0, settings.epochs, gd.STRIDE):
        run(count := min(gd.STRIDE, settings.epochs - done))
        errors = fetch(table.error_parts(weights[:, None]))[:, 0].sum(1, dtype=float) / cells
        yield done + count, fetch(weights).copy(), errors.tolist()


def _adam(
    table: Table, weights: Tensor, settings: RefinerSettings, rngs: Sequence[np.random.Generator]
) -> Reports:
    first, decay, jobs = table.architecture.spans[0], adam.decay_of(settings), len(weights)
    own = weights.clone() if settings.input_rate else weights
    gains = weights.new_ones((jobs, first.fan_in))
    decays = send(decay * table.architecture.decayed, weights), gains[0] * float(decay)
    own_state, gain_state = (
        (values, torch.zeros_like(values), torch.zeros_like(values), decayed)
        for values, decayed in zip((own, gains), decays, strict=True)
    )
    batches = -(-table.rows // settings.batch)
    sizes = table.rows // batches + (np.arange(batches) < table.rows % batches)
    filled = send(np.arange(sizes[0]) < sizes[:, None], weights)
    order = weights.new_full((jobs, batches, int(sizes[0])), table.rows, dtype=torch.int64)
    by_step, clock, errors = (
        weights.new_empty((batches, 3)),
        order.new_zeros(1),
        gains.new_zeros(jobs),
    )

    def by_input(values: Tensor) -> Tensor:
        return values[..., first.weights].view(jobs, -1, first.units, first.fan_in)

    def step() -> None:
        sums = table.gradient_parts(weights, order.index_select(1, clock)[:, 0])
        if settings.input_rate:
            by_gain = (by_input(sums) * by_input(own)).flatten(1, 2)
            by_input(sums).mul_(gains[:, None, None])
            _launch(_adam_update, by_gain, gain_state, by_step, clock, settings.input_rate, None)
        _launch(_adam_update, sums, own_state, by_step, clock, 1.0, errors)
        if settings.input_rate:
            by_input(weights.copy_(own)).mul_(gains[:, None, None])
        clock.add_(1)

    run, shuffled = Repeated(step, weights), np.array([r.permutation(table.rows) for r in rngs])
    for epoch in range(settings.epochs):
        order.masked_scatter_(filled, send(shuffled, weights))
        rates = np.column_stack([list(adam.schedule(settings, batches, epoch)), sizes])
        by_step.copy_(send(rates, weights))
        clock.zero_()
        errors.zero_()
        run(batches)
        shuffled = np.array([rng.permutation(table.rows) for rng in rngs])  # while the GPU works
        means = fetch(errors) / (batches * table.architecture.outputs)
        yield epoch + 1, fetch(weights).copy(), means.tolist()


def _launch(update: Any, sums: Tensor, state: tuple[Tensor, ...], *more: Any) -> None:
    jobs, parts, width = sums.shape
    update[-(-width // _BLOCK.value), jobs](sums, parts, width, state[0].shape[1], *state, *more)


@kernel
def _totals(sums: tl.tensor, parts: tl.tensor, width: tl.tensor, size: tl.tensor) -> tl.tuple:
    """This program's columns, their places among all jobs' weights, and their sums over parts."""
    job, d = tl.program_id(1).to(tl.int64), tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    totals = tl.zeros((32, _BLOCK), tl.float32)
    for first in range(0, parts, 32):
        part = first + tl.arange(0, 32)[:, None]
        inside = (part < parts) & (d[None, :] < width)
        totals += tl.load(sums + (job * parts + part) * width + d[None, :], inside, 0.0)
    return d, job * size + d, tl.sum(totals, 0)


@kernel
def _gd_update(
    sums: tl.tensor,
    parts: tl.tensor,
    width: tl.tensor,
    size: tl.tensor,
    weights: tl.tensor,
    velocity: tl.tensor,
    penalty: tl.tensor,
    rows: tl.tensor,
    rate: tl.tensor,
    momentum: tl.tensor,
) -> None:
    d, place, total = _totals(sums, parts, width, size)
    value = tl.load(weights + place, d < size)
    slope = total / rows + tl.load(penalty + d, d < size) * value
    move = momentum * tl.load(velocity + place, d < size) - rate * slope
    tl.debug_barrier()
    tl.store(velocity + place, move, d < size)
    tl.store(weights + place, value + move, d < size)


@kernel
def _adam_update(
    sums: tl.tensor,
    parts: tl.tensor,
    width: tl.tensor,
    size: tl.tensor,
    values: tl.tensor,
    means: tl.tensor,
    squares: tl.tensor,
    decays: tl.tensor,
    by_step: tl.tensor,
    clock: tl.tensor,
    boost: tl.tensor,
    errors: tl.tensor,
) -> None:
    d, place, total = _totals(sums, parts, width, size)
    by_step += 3 * tl.load(clock)
    rate, unbias, rows = boost * tl.load(by_step), tl.load(by_step + 1), tl.load(by_step + 2)
    slope, value = total / rows + _FLOOR, tl.load(values + place, d < size)
    mean, square = tl.load(means + place, d < size), tl.load(squares + place, d < size)
    mean += (1 - _MEAN_MEMORY) * (slope - mean)
    square += (1 - _SQUARE_MEMORY) * (slope * slope - square)
    move = unbias * mean / (tl.sqrt(square) + _EPSILON) + tl.load(decays + d, d < size) * value
    tl.debug_barrier()
    tl.store(means + place, mean, d < size)
    tl.store(squares + place, square, d < size)
    tl.store(values + place, value - rate * move, d < size)
    if errors is not None:
        error = errors + tl.program_id(1) + 0 * d
        tl.store(error, tl.load(error, d == size) + total / rows, d == size)
