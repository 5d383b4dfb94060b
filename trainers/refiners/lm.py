"""Levenberg-Marquardt with MATLAB's constants, weight decay, and decay set by evidence."""

import numpy as np

from trainers.arrays import Array
from trainers.network.cholesky import cholesky, inverse_factor, solve
from trainers.network.problem import Problem
from trainers.refiners._gauss_newton import GaussNewton
from trainers.refiners._loop import Step, Steps
from trainers.settings import RefinerSettings

CHECK_EVERY = 1
PATIENCE = 6

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e-20, 1e10
_LEAST_GRADIENT = 1e-7
_FLOAT32_NOISE = 1e-6  # of J'J, as a share of its largest entry

# Plain evidence overfits small noisy tables, so auto counts each determined weight twice.
_WARINESS = {"evidence": 1.0, "auto": 2.0}
_LEAST_FREE = 0.1  # share of the residuals that always counts as noise


def steps(
    problem: Problem, weights: Array, settings: RefinerSettings, _rng: np.random.Generator
) -> Steps:
    gauss_newton, decayed = GaussNewton(problem), problem.architecture.decayed.astype(np.float64)
    damping, decay, precise = _FIRST_DAMPING, problem.decay(settings.decay), False
    cells, error = problem.y.size, problem.error(weights)
    for epoch in range(1, settings.epochs + 1):
        curvature = gauss_newton.matrix(weights, precise)
        if isinstance(settings.decay, str) and epoch > 1:
            decay = _evidence(problem, curvature, weights, error, decay, _WARINESS[settings.decay])
        penalty = decay * decayed
        gradient = problem.rows * problem.gradient(weights)[1] + penalty * weights
        if 2 * np.linalg.norm(gradient) / cells < _LEAST_GRADIENT:
            return "small gradient"
        loss = cells * error + (penalty * weights) @ weights
        while True:
            factor = cholesky(curvature.copy(), penalty + damping)
            if factor is not None:
                trial = (weights - solve(factor, gradient)).astype(np.float32)
                error = problem.error(trial)
                if cells * error + (penalty * trial) @ trial < loss:
                    break
            damping *= 10
            if damping > _MOST_DAMPING:
                return "no better step"
        weights, damping = trial, max(damping / 10, _LEAST_DAMPING)
        # Rounding in J'J is harmless for as long as damping and decay drown it.
        precise = precise or damping + decay < _FLOAT32_NOISE * curvature.diagonal().max()
        yield Step(epoch, weights, error)
    return None


def _evidence(
    problem: Problem, curvature: Array, weights: Array, error: float, decay: float, wariness: float
) -> float:
    """MacKay's next decay: the variance of the noise over that of the well-determined weights."""
    decayed, cells = problem.architecture.decayed, problem.y.size
    ridge = decay * decayed + 1e-12 * curvature.trace()
    factor, squares = cholesky(curvature.copy(), ridge), float((decayed * weights) @ weights)
    if factor is None or squares < 1e-20:
        return decay
    inverse = inverse_factor(factor)
    determined = wariness * np.maximum(1 - ridge * np.einsum("ij,ij->j", inverse, inverse), 0)
    noise = cells * error / max(cells - determined.sum(), _LEAST_FREE * cells)
    return float(noise * (determined @ decayed) / squares)
