"""Limited-memory BFGS with a backtracking line search.

SciPy's version spends longer on each step than the compiled gradient does, hence this one.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from trainers.arrays import Array
from trainers.kernels.jit import compiled, inlined
from trainers.network.problem import Problem
from trainers.refiners._loop import Step, Steps
from trainers.settings import RefinerSettings

CHECK_EVERY = 5
PATIENCE = 50

_MEMORY = 10
_HALVINGS = 25
_SUFFICIENT = 1e-4  # share of the promised fall that a step must deliver


def steps(
    problem: Problem, weights: Array, settings: RefinerSettings, _rng: np.random.Generator
) -> Steps:
    penalty = problem.penalty(settings.decay)

    def evaluate(point: Array) -> tuple[float, float, Array]:
        error, gradient = problem.gradient(point)
        pull = penalty * point
        return (
            error,
            (problem.architecture.outputs * error + float(pull @ point)) / 2,
            gradient + pull,
        )

    epoch = 0
    for epoch, (point, error, _) in enumerate(
        islice(descend(evaluate, weights), settings.epochs), 1
    ):
        yield Step(epoch, point, error)
    return "no better step" if epoch < settings.epochs else None


def descend(
    evaluate: Callable[[Array], tuple[float, float, Array]], point: Array
) -> Iterator[tuple[Array, float, float]]:
    """Ever better points, each with its figure and its loss, until no step helps.

    `evaluate` gives a figure to pass on, the loss and its gradient. Points are float32.
    """
    moves, changes = np.empty((2, _MEMORY, len(point)), dtype=np.float32)
    curvatures, alphas = np.empty((2, _MEMORY))
    pairs = 0
    _, loss, gradient = evaluate(point)
    while True:
        move = -gradient
        _apply_inverse_hessian(move, moves, changes, curvatures, pairs, alphas)
        for _ in range(_HALVINGS):
            trial = point + move
            figure, new_loss, new_gradient = evaluate(trial)
            if new_loss < loss + _SUFFICIENT * min(float(gradient @ move), 0.0):
                break
            move *= 0.5
        else:
            if not pairs:
                return
            pairs = 0  # the memory misled; try once more straight downhill
            continue
        change = new_gradient - gradient
        if (curvature := float(move @ change)) > 1e-10 * float(change @ change) > 0:
            slot = pairs % _MEMORY
            moves[slot], changes[slot], curvatures[slot] = move, change, curvature
            pairs += 1
        point, loss, gradient = trial, new_loss, new_gradient
        yield point, figure, loss


@inlined
def _dot(a: Array, b: Array) -> np.float32:
    result = np.float32(0)
    for d in range(len(a)):
        result += a[d] * b[d]
    return result


@inlined
def _add(vector: Array, factor: float, other: Array) -> None:
    for d in range(len(vector)):
        vector[d] += np.float32(factor) * other[d]


@compiled
def _apply_inverse_hessian(
    vector: Array, moves: Array, changes: Array, curvatures: Array, pairs: int, alphas: Array
) -> None:
    """The two-loop recursion, in place. With no memory yet, the vector is cut to length 1."""
    oldest, newest = max(0, pairs - _MEMORY), (pairs - 1) % _MEMORY
    for pair in range(pairs - 1, oldest - 1, -1):
        slot = pair % _MEMORY
        alphas[slot] = _dot(moves[slot], vector) / curvatures[slot]
        _add(vector, -alphas[slot], changes[slot])
    if pairs:
        scale = curvatures[newest] / _dot(changes[newest], changes[newest])
    else:
        scale = 1 / max(1.0, math.sqrt(_dot(vector, vector)))
    for d in range(len(vector)):
        vector[d] *= np.float32(scale)
    for pair in range(oldest, pairs):
        slot = pair % _MEMORY
        _add(vector, alphas[slot] - _dot(changes[slot], vector) / curvatures[slot], moves[slot])
