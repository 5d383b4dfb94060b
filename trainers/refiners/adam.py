"""Mini-batch Adam with decoupled weight decay (AdamW), for networks too large for lm."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trainers.arrays import Array
from trainers.kernels.backward import CHUNK, add_gradient
from trainers.kernels.jit import compiled, inlined
from trainers.kernels.simd import TILE_ROWS
from trainers.kernels.tiles import scratch, tiles_of
from trainers.network.problem import Problem
from trainers.refiners._loop import Step, Steps
from trainers.settings import RefinerSettings

CHECK_EVERY = 5
PATIENCE = 30

_AUTO_DECAY = 0.1
_WARM_UP = 0.1  # share of the steps over which the rate rises; it then falls to 0
MEAN_MEMORY, SQUARE_MEMORY = 0.9, 0.99
EPSILON = 1e-8
FLOOR = 1e-15  # keeps idle weights out of the subnormal range, where arithmetic is slow
_SMALL = 2**23  # rows x weights of a batch, below which calls from Python are a visible part of it


class _Adam(NamedTuple):
    values: Array
    decays: Array
    means: Array
    squares: Array


class _State(NamedTuple):
    """`units` counts those of the first layer."""

    weights: Array
    own: _Adam
    gains: _Adam
    gain_gradient: Array
    units: int
    input_rate: float


def steps(
    problem: Problem, weights: Array, settings: RefinerSettings, rng: np.random.Generator
) -> Steps:
    """The first layer's weights are a product: own weights times one gain per input.

    Decay then drives the gains of useless inputs to zero, which it cannot do weight by weight.
    """
    decay, ones = decay_of(settings), np.ones(problem.architecture.inputs, dtype=np.float32)
    own, gains = (
        _Adam(values, decay * decayed, *np.zeros((2, len(values)), np.float32))
        for values, decayed in ((weights.copy(), problem.architecture.decayed), (ones, ones))
    )
    units = problem.architecture.spans[0].units
    state = _State(weights, own, gains, np.empty_like(ones), units, settings.input_rate)
    batches = -(-problem.rows // settings.batch)
    size, longer = divmod(problem.rows, batches)
    edges = np.r_[0, np.cumsum(size + (np.arange(batches) < longer))]
    small = not problem.uses_matrices and edges[1] * len(weights) < _SMALL
    epoch_of = _in_one_call(problem, int(edges[1])) if small else partial(_step_by_step, problem)
    for epoch in range(settings.epochs):
        rates = np.array([*schedule(settings, batches, epoch)])
        errors = epoch_of(state, rng.permutation(problem.rows), edges, rates)
        yield Step(epoch + 1, weights, errors / batches)
    return None


def _step_by_step(
    problem: Problem, state: _State, order: Array, edges: Array, rates: Array
) -> float:
    """An epoch, with batches between the `edges` of `order`. Gives the sum of their errors."""
    errors = 0.0
    for (start, end), (rate, unbias) in zip(pairwise(edges), rates, strict=True):
        error, gradient = problem.gradient(state.weights, order[start:end])
        _step(state, gradient, rate, unbias)
        errors += error
    return errors


def _in_one_call(problem: Problem, batch: int) -> Callable[[_State, Array, Array, Array], float]:
    counts = (
        np.ones(problem.rows, np.float32) if problem.row_weights is None else problem.row_weights
    )
    rows = np.column_stack([problem.x, problem.y, np.sqrt(counts)]).astype(
        np.float32, order="C", copy=False
    )
    tiles = tiles_of(problem.x[:batch], problem.y[:batch])
    memory = scratch(2 * CHUNK * problem.architecture.units)
    sums = np.empty(problem.architecture.size + 1, np.float32)
    return partial(_epoch, rows, tiles, problem.blocks, problem.loss_weights, memory, sums)


def decay_of(settings: RefinerSettings) -> np.float32:
    return np.float32(_AUTO_DECAY if isinstance(settings.decay, str) else settings.decay)


def schedule(settings: RefinerSettings, batches: int, epoch: int) -> Iterator[tuple[float, float]]:
    """For each step of an epoch, its rate and the factor that unbiases the moments."""
    for step in range(epoch * batches + 1, (epoch + 1) * batches + 1):
        done = (step - 0.5) / (settings.epochs * batches)
        rate = settings.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        yield rate, (1 - SQUARE_MEMORY**step) ** 0.5 / (1 - MEAN_MEMORY**step)


@compiled
def _epoch(
    rows: Array,
    tiles: Array,
    blocks: Array,
    loss_weights: Array,
    memory: Array,
    sums: Array,
    state: _State,
    order: Array,
    edges: Array,
    rates: Array,
) -> float:
    errors = 0.0
    for batch in range(len(rates)):
        own = order[edges[batch] : edges[batch + 1]]
        for place in range(len(tiles) * TILE_ROWS):
            lane, row = (
                tiles[place // TILE_ROWS, :, place % TILE_ROWS],
                rows[own[min(place, len(own) - 1)]],
            )
            for column in range(len(row)):
                lane[column] = row[column]
            lane[len(row) - 1] *= place < len(own)  # the root of its weight
        for d in range(len(sums)):
            sums[d] = 0.0
        add_gradient(tiles, blocks, loss_weights, state.weights, memory, sums)
        for d in range(len(sums)):
            sums[d] *= np.float32(1 / len(own))
        errors += sums[len(sums) - 1] / len(loss_weights)
        _step(state, sums, rates[batch, 0], rates[batch, 1])
    return errors


@compiled
def _step(state: _State, gradient: Array, rate: float, unbias: float) -> None:
    own, gains = state.own, state.gains
    _share_gradient(gradient, own.values, gains.values, state.units, state.gain_gradient)
    _update(own, gradient, rate, unbias)
    _update(gains, state.gain_gradient, rate * state.input_rate, unbias)
    _multiply(own.values, gains.values, state.units, state.weights)


@inlined
def _update(adam: _Adam, gradient: Array, rate: float, unbias: float) -> None:
    values, decays, means, squares = adam
    f = np.float32
    for d in range(len(values)):
        slope = gradient[d] + f(FLOOR)
        means[d] += f(1 - MEAN_MEMORY) * (slope - means[d])
        squares[d] += f(1 - SQUARE_MEMORY) * (slope * slope - squares[d])
        move = f(unbias) * means[d] / (np.sqrt(squares[d]) + f(EPSILON))
        values[d] -= f(rate) * (move + decays[d] * values[d])


@inlined
def _share_gradient(gradient: Array, own: Array, gains: Array, units: int, by_gain: Array) -> None:
    """The chain rule: `gradient` becomes that of the own weights, `by_gain` that of the gains."""
    for i in range(len(gains)):
        by_gain[i] = 0
    for unit in range(units):
        slopes, values = gradient[unit * len(gains) :], own[unit * len(gains) :]
        for i in range(len(gains)):
            by_gain[i] += slopes[i] * values[i]
            slopes[i] *= gains[i]


@inlined
def _multiply(own: Array, gains: Array, units: int, weights: Array) -> None:
    for d in range(len(own)):
        weights[d] = own[d]
    for unit in range(units):
        values = weights[unit * len(gains) :]
        for i in range(len(gains)):
            values[i] *= gains[i]
