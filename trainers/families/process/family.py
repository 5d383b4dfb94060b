"""A Gaussian process's settings, ranges, cost and job. It is stored as a radial network."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, cast

import numpy as np
from pydantic import ConfigDict

from trainers.arrays import Shape
from trainers.diagnose import Diagnosis, diagnose
from trainers.families.base import CALL, MULTIPLY, Diverged, Region, Task, brief
from trainers.families.swarmed import (
    Swarmed,
    check_weights,
    pick_bins,
    pick_swarm,
    search_one,
    swarm_then_refine,
)
from trainers.fitted.network import Network, Piecewise
from trainers.network.architecture import hidden_units
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Pick, Range, Values
from trainers.record import Record
from trainers.settings import MAX_UNITS, HiddenRule, Settings
from trainers.targets.base import Scores

_FITNESS_ROWS = 400  # unless set: the cost of a fitness grows with rows cubed
_MOST_FEATURES = 160  # inputs with their ramps
_MOST_WEIGHTS = 1_000_000  # every job's network is kept in the ledger
_WHOLE, _SAMPLED = 5.0, 0.4  # times the usual cost: its strength is in holding every row

_KERNEL = 8e-9  # seconds for one entry of the kernel matrix
_FACTOR = 8e-12  # and for factoring it, per row cubed
_GPU_WAIT = 8e-4  # seconds for one evidence on a GPU, however few its rows


def _draw(pick: Pick, shape: Shape) -> Values:
    """A unit on each row: best on noisy tables, where trees usually win."""
    swarm, bins = pick_swarm(pick), pick_bins(pick, (0, 4, 8), shape, _MOST_FEATURES)
    return swarm | {
        "hidden": min(shape.all_rows, MAX_UNITS, _MOST_WEIGHTS // (shape.inputs * (1 + bins))),
        "ranks": pick("ranks", Range(0.0, 1.0)),
        "bins": bins,
        "particles": pick("particles", Range(4, 8)),
        "iterations": pick("iterations", Range(1, 3)),
        "fitness_rows": 300 if shape.rows < 2000 else 600,
        "epochs": pick("epochs", Range(10, 25)),
        "decay": pick("decay", Range(0.3, 30.0, log=True)),
    }


def _starts(_shape: Shape) -> dict[int, Values]:
    usual = {"bins": 0, "particles": 5, "iterations": 2, "epochs": 15}
    return {
        1: usual | {"ranks": 0.5, "decay": 2.0},
        4: usual | {"ranks": 1.0, "bins": 8, "decay": 6.0},
        7: usual | {"ranks": 0.0, "decay": 10.0},
        12: usual | {"ranks": 0.5, "bins": 4, "decay": 0.7},
    }


class Process(Swarmed):
    """The other flat settings of networks are carried along unread, or refused by `check`."""

    model_config = ConfigDict(extra="allow")
    regions: ClassVar = (
        Region("radial", {"activation": "radial"}, _draw, _starts, (("hidden", 500),)),
    )
    seeds_differ: ClassVar = False
    holds_rows: ClassVar = True

    hidden: int | HiddenRule = MAX_UNITS  # the most rows to hold
    hidden_offset: int = 0
    refiner: str = "auto"
    epochs: int = 100  # evaluations of the evidence
    decay: float | str = "auto"  # the pull of each input's own scale towards the common one

    def flat(self, changed_only: bool = False) -> Values:
        return self._as_typed().model_dump(mode="json", exclude_defaults=changed_only)

    def _as_typed(self) -> Settings:
        return Settings(**self.model_dump() | self.region.mark)

    def check(self, shape: Shape) -> None:
        super().check(shape)
        check_weights(self.trained_rows(shape) * (self._features(shape) + shape.outputs))
        for name in ("hidden2", "head", "pca", "early_stop", "goal"):
            if getattr(self, name, None):
                raise ValueError(f"activation=radial does not go with {name}. Leave one out.")
        if self.refiner not in ("auto", "lbfgs", "none"):
            raise ValueError(f"activation=radial is refined by lbfgs, not {self.refiner}.")

    def units(self, shape: Shape) -> int:
        most = hidden_units(self.hidden, self.hidden_offset, shape.inputs, shape.outputs)
        return min(shape.rows, most)

    def trained_rows(self, shape: Shape) -> int:
        return min(self.units(shape), super().trained_rows(shape))

    def allowance(self, shape: Shape) -> float:
        return _WHOLE if self.hidden == shape.all_rows else _SAMPLED

    def describe(self) -> str:
        swarm = "no swarm" if self.swarm == "none" else self.swarm
        training = f"{swarm} + {self.refiner}, decay {brief(self.decay)}"
        return f"{self.hidden} radial, {training}{self._path_in_words}"

    def diagnose(
        self, records: Sequence[Record], scores: Sequence[Scores], targets: Sequence[str]
    ) -> list[Diagnosis]:
        return diagnose(self._as_typed(), records, scores, targets, fits_closely=True)

    def _seconds(self, shape: Shape) -> float:
        def solve(size: int, factorings: int) -> float:
            entry = _KERNEL + 4 * MULTIPLY * self._features(shape) + _FACTOR * factorings * size
            return 10 * CALL + size**2 * entry

        fitness = solve(min(shape.rows, self.fitness_rows or _FITNESS_ROWS), 1)
        last = min(3, 1 + shape.outputs) * solve(shape.rows, 2)
        return self._piecewise_seconds(shape) + self._evaluations() * fitness + last

    def _evaluations(self) -> float:
        """Those with a gradient count for more."""
        particles = 0 if self.swarm == "none" else self.particles * (self.iterations + 1)
        return particles + 2.5 * (0 if self.refiner == "none" else self.epochs)

    def _gpu_waits(self, task: Task) -> float:
        return _GPU_WAIT * (5 + self._evaluations())

    def _fit(self, task: Task) -> Network:
        from trainers.families.process.evidence import Radial

        scaling = Scaling.fit(self, task.x, task.y, piecewise=True)
        features = cast(Piecewise, scaling.inputs.piecewise)
        x, y = scaling.inputs.apply(task.x), scaling.outputs.apply(task.y)
        radial = Radial.of(x, y, features, self._importance(y.shape[1]), self.decay, task.weights)
        radial = replace(radial, device=self._device(task))
        scored = radial.sample(self.fitness_rows or _FITNESS_ROWS, task.rng)
        refiner = "none" if self.refiner == "none" else "lbfgs"
        draw, refined = partial(scored.draw, task.rng), refiner != "none" and self.epochs
        [(particle, record)] = swarm_then_refine(
            lambda: [search_one(scored.score, draw, scored.edges, self, task.rng, task.code)],
            (lambda starts: [scored.refine(starts[0], self.epochs)]) if refined else None,
        )
        network = radial.network(particle, features)
        units, outputs = network.layers
        if not np.isfinite(outputs.weights).all():
            raise Diverged("The radial network's least squares have no solution; raise decay.")
        record["refiner"] = refiner
        return replace(network, layers=(units, scaling.outputs.after(outputs)), record=record)
