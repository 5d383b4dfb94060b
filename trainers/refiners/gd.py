"""Full-batch gradient descent with classical momentum."""

from typing import NamedTuple

import numpy as np

from trainers.arrays import Array
from trainers.kernels.backward import CHUNK, add_gradient
from trainers.kernels.jit import compiled
from trainers.kernels.tiles import scratch
from trainers.network.problem import Problem
from trainers.refiners._loop import Step, Steps
from trainers.settings import RefinerSettings

CHECK_EVERY = 100
PATIENCE = 300

STRIDE = 20  # epochs between reports
_SMALL = 2**20  # rows x weights below which a call from Python is a visible part of an epoch


class _Descent(NamedTuple):
    weights: Array
    velocity: Array
    penalty: Array
    rate: float
    momentum: float


def steps(
    problem: Problem, weights: Array, settings: RefinerSettings, _rng: np.random.Generator
) -> Steps:
    penalty = problem.penalty(settings.decay)
    descent = _Descent(weights, np.zeros_like(weights), penalty, settings.rate, settings.momentum)
    small = not problem.uses_matrices and problem.rows * len(weights) < _SMALL
    if small:
        table = problem.tiles, problem.blocks, problem.loss_weights, problem.rows
        memory, sums = (
            scratch(2 * CHUNK * problem.architecture.units),
            np.empty(len(weights) + 1, np.float32),
        )
    for done in range(0, settings.epochs, STRIDE):
        count = min(STRIDE, settings.epochs - done)
        if small:
            _descend(descent, count, *table, memory, sums)
        else:
            for _ in range(count):
                _update(descent, problem.gradient(weights)[1], 1.0)
        yield Step(done + count, weights, problem.error(weights))
    return None


@compiled
def _update(descent: _Descent, gradient: Array, share: float) -> None:
    weights, velocity = descent.weights, descent.velocity
    rate, momentum = np.float32(descent.rate), np.float32(descent.momentum)
    for d in range(len(weights)):
        slope = np.float32(share) * gradient[d] + descent.penalty[d] * weights[d]
        velocity[d] = momentum * velocity[d] - rate * slope
        weights[d] += velocity[d]


@compiled
def _descend(
    descent: _Descent,
    epochs: int,
    tiles: Array,
    blocks: Array,
    loss_weights: Array,
    rows: int,
    memory: Array,
    sums: Array,
) -> None:
    for _ in range(epochs):
        for d in range(len(sums)):
            sums[d] = 0.0
        add_gradient(tiles, blocks, loss_weights, descent.weights, memory, sums)
        _update(descent, sums, 1 / rows)
