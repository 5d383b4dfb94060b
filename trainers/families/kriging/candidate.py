"""One Gaussian process for one output: its parameters, and how well it explains the rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from trainers.arrays import Array
from trainers.fitted.covariance import (
    FIRST_OWN,
    KERNELS,
    NOISE,
    SCALE,
    SEPARATE,
    covariance_blocks,
    input_scales,
)
from trainers.fitted.processes import Warp
from trainers.kernels.covariance import JITTER, fill_covariance, find_gradient, memory_for
from trainers.kernels.jit import compiled
from trainers.network.cholesky import cholesky, solve
from trainers.refiners.lbfgs import descend

# Normal priors of the parameters, in the order of covariance.py.
_CENTRES = (-3.0, 0.0, -1.0, -1.0, -2.0)
_WIDTHS = (1.5, 2.0, 1.5, 1.5, 1.5)
_BOUND = 4.0  # in those widths
_STEPS_PER_LENGTH = 0.7  # at most, of an input's steps from level to level
_GIVE = 0.1  # the prior's width beyond that, in logarithms
_SETTLED = 1e-4  # the share of the loss by which a step must lower it
_UNSOLVED = 1e9


@dataclass(frozen=True)
class View:
    """The rows in one choice of units. `noise` gives each row's variance, up to a factor."""

    x: Array
    y: Array
    noise: Array
    log_stretch: Array  # which makes likelihoods in different units comparable
    inputs: Warp
    outputs: Warp

    @cached_property
    def gaps(self) -> Array:
        """Each input's usual step from level to level."""
        steps = (np.diff(np.unique(column)) for column in self.x.T)
        return np.array([np.median(each) if len(each) else 0.0 for each in steps])

    def take(self, rows: Array) -> View:
        if len(rows) == len(self.x):
            return self
        names = ("x", "y", "noise", "log_stretch")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


class Solved(NamedTuple):
    """`surprise` is minus a log likelihood, in the output's own units."""

    kernel: str
    view: View
    parameters: Array
    surprise: float


def views(x: Array, y: Array, weights: Array | None, logs: bool) -> list[View]:
    """Plain units, and logarithms where the signs allow. `y` has one column, which varies."""
    zero, deviation = np.zeros(1), y.std(axis=0)
    plain_x, plain_y = Warp.fit(x, *np.zeros((2, x.shape[1]))), Warp.fit(y, zero, zero)

    def view(inputs: Warp, outputs: Warp, relative_noise: bool = False) -> View:
        stretch = outputs.stretch(y)[:, 0]
        noise = np.ones(len(y)) if relative_noise else (stretch * deviation) ** 2
        noise = noise if weights is None else noise / weights
        scaled = inputs.apply(x), outputs.apply(y)[:, 0]
        return View(*scaled, noise, np.log(stretch), inputs, outputs)

    positive, sign = x.min(axis=0) > 0, np.sign(y.mean(axis=0))
    log_x = Warp.fit(x, 1.0 * positive, np.zeros(x.shape[1])) if positive.any() else plain_x
    least, found = (sign * y).min(axis=0), [view(plain_x, plain_y)]
    if logs and sign and least > -0.1 * deviation:  # noise may have pushed a small value past 0
        log_y = Warp.fit(y, sign, zero if least > 0 else 0.05 * deviation - least)
        found += [view(log_x, log_y), view(log_x, log_y, True)]
        return found + [view(plain_x, log_y)] * bool(positive.any())
    return found + [view(log_x, plain_y)] * bool(logs and positive.any())


def solved(
    kernel: str, whole: View, rows: Array, freedom: float, epochs: int, levelled: bool
) -> Solved:
    """The most probable parameters on `rows`. `freedom` is the prior width of each input's own.

    If `levelled`, no length is shorter than the steps between an input's levels. The runs cannot
    tell such a process from a smooth one, and between the levels it falls back to the mean.
    """
    view, inputs = whole.take(rows), whole.x.shape[1]
    own = [freedom / 2 if kernel in SEPARATE else freedom] * inputs + [freedom] * inputs
    centres, widths = np.array([*_CENTRES, *[0.0] * len(own)]), np.array([*_WIDTHS, *own])
    evidence = Evidence(kernel, view)
    gaps = view.gaps if levelled else np.zeros(inputs)
    reach = input_scales(0 * centres, kernel in SEPARATE) * gaps / _STEPS_PER_LENGTH
    parameters, slopes = np.empty((2, len(centres)))

    def evaluate(point: Array) -> tuple[float, float, Array]:
        _place(point, centres, widths, parameters)
        loss, gradient = evidence.loss(parameters, slopes), np.empty_like(point)
        return (
            0.0,
            loss + _add_prior(parameters, centres, widths, reach, slopes, gradient),
            gradient,
        )

    before, best = math.inf, np.zeros(len(centres), np.float32)
    for point, _, loss in descend(evaluate, best):
        best = point
        if before - loss < _SETTLED * max(abs(loss), 1) or evidence.count >= epochs:
            break
        before = loss
    # Evidence trusts the kernel too far, and leaving one row out trusts few rows too far.
    surprise = (evaluate(best)[1] + evidence.left_out()) / 2 - view.log_stretch.sum()
    return Solved(kernel, whole, parameters, float(surprise))


@compiled
def _place(point: Array, centres: Array, widths: Array, parameters: Array) -> None:
    """The search itself has no bounds, since the parameters level off towards theirs."""
    for d in range(len(point)):
        parameters[d] = centres[d] + widths[d] * _BOUND * math.tanh(point[d] / _BOUND)


@compiled
def _add_prior(
    parameters: Array, centres: Array, widths: Array, reach: Array, slopes: Array, gradient: Array
) -> float:
    """Gives the prior's loss. From the evidence's `slopes`, it writes the point's `gradient`."""
    loss = 0.0
    for d in range(len(reach)):
        steps = reach[d] * math.exp(parameters[SCALE] + parameters[FIRST_OWN + d])
        excess = math.log(max(steps, 1.0)) / _GIVE
        loss += excess**2 / 2
        slopes[SCALE] += excess / _GIVE
        slopes[FIRST_OWN + d] += excess / _GIVE
    for d in range(len(parameters)):
        step = (parameters[d] - centres[d]) / widths[d]
        loss += step**2 / 2
        gradient[d] = (slopes[d] * widths[d] + step) * (1 - (step / _BOUND) ** 2)
    return loss


class Evidence:
    """How well one kernel explains one view, at any parameters."""

    def __init__(self, kernel: str, view: View) -> None:
        form, (rows, inputs) = KERNELS[kernel], view.x.shape
        self._table, self._y = (form, view.x.T.copy(), view.noise), view.y
        self._memory, self._matrix = memory_for(form, inputs, rows), np.zeros((rows, rows))
        self._weights: Array | None = None
        self.count = 0  # of the losses found

    def loss(self, parameters: Array, gradient: Array) -> float:
        """Minus the log evidence, whose `gradient` is written."""
        matrix, self._weights = self._matrix, None
        self.count += 1
        fill_covariance(*self._table, parameters, self._memory, matrix)
        # To LAPACK, which works in place, the upper triangle is the lower one.
        if lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)[1]:
            gradient[:] = 0
            return _UNSOLVED
        weights = lapack.dpotrs(matrix.T, self._y, lower=1)[0]
        volume = np.log(matrix.diagonal()).sum()
        lapack.dpotri(matrix.T, lower=1, overwrite_c=1)
        find_gradient(*self._table, parameters, self._memory, matrix, weights, gradient)
        self._weights = weights
        return float(weights @ self._y / 2 + volume)

    def left_out(self) -> float:
        """Minus the log density of each row given the others, at the latest parameters."""
        if self._weights is None:
            return _UNSOLVED
        precisions = self._matrix.diagonal()
        return float((self._weights**2 / precisions - np.log(precisions)).sum() / 2)


def row_weights(process: Solved) -> Array | None:
    """What each row's covariance with a new one is multiplied by; None if nothing solves it."""
    kernel, view, parameters, _ = process
    noise = np.exp(2 * parameters[NOISE]) * view.noise
    matrix = np.vstack([*covariance_blocks(kernel, parameters, view.x, view.x)])
    factor = cholesky(matrix, noise + JITTER)
    return None if factor is None else solve(factor, view.y)
