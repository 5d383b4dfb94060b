"""The one loop around every refiner: curves, the error goal, early stopping and divergence."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trainers.arrays import Array
from trainers.network.problem import Problem
from trainers.record import Curve, curve
from trainers.settings import RefinerSettings

_EXPLODED = 1e6  # times the starting error


class Step(NamedTuple):
    epoch: int
    weights: Array
    error: float


Steps = Generator[Step, None, str | None]


@dataclass(frozen=True)
class Refined:
    weights: Array
    curves: dict[str, Curve]
    epochs: int
    stop: str


class _EarlyStop:
    """Keeps the weights that did best on the held-out rows."""

    def __init__(self, holdout: Problem, start: Step) -> None:
        self._holdout = holdout
        self.errors: dict[int, float] = {}
        self.best = start._replace(weights=start.weights.copy(), error=math.inf)
        self.check(start)

    def check(self, step: Step) -> None:
        error = self.errors[step.epoch] = self._holdout.error(step.weights)
        if error < self.best.error:
            self.best = Step(step.epoch, step.weights.copy(), error)


def refine(
    problem: Problem,
    holdout: Problem | None,
    weights: Array,
    settings: RefinerSettings,
    rng: np.random.Generator,
    kind: Any,
) -> Refined:
    """`kind` is the refiner's module, or just its `steps`."""
    every, patience = getattr(kind, "CHECK_EVERY", 1), getattr(kind, "PATIENCE", 50)
    step = Step(0, weights, problem.error(weights))
    errors = {0: step.error}
    early = _EarlyStop(holdout, step) if holdout else None
    steps = getattr(kind, "steps", kind)(problem, weights.copy(), settings, rng)
    stop = "goal" if step.error <= settings.goal else ""
    while not stop:
        try:
            step = next(steps)
        except StopIteration as end:
            stop = end.value or "epochs"
            break
        errors[step.epoch] = step.error
        if not step.error < _EXPLODED * (1 + errors[0]):
            return Refined(np.full_like(weights, np.nan), {}, step.epoch, "diverged")
        if early and step.epoch % every == 0:
            early.check(step)
            stop = "early stop" if step.epoch - early.best.epoch >= patience else ""
        if step.error <= settings.goal:
            stop = "goal"
    curves = {"loss": curve(list(errors), list(errors.values()))}
    if early is None:
        return Refined(step.weights, curves, step.epoch, stop)
    early.check(step)
    curves["holdout"] = curve(list(early.errors), list(early.errors.values()))
    return Refined(early.best.weights, curves, step.epoch, stop)
