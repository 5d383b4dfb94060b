"""What the families that a swarm starts have in common."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from trainers.arrays import Array, Shape
from trainers.families.base import CALL, CELL, Family, Task
from trainers.ranges import Choices, Dimension, Pick, Range, Values
from trainers.record import Record
from trainers.registry import method
from trainers.settings import Preparation, Sampling, SwarmSettings, find_unused_settings

if TYPE_CHECKING:
    from trainers.network.problem import Score
    from trainers.refiners._loop import Refined
    from trainers.swarms._loop import Found

MAX_WEIGHTS = 20_000_000

SWARM_RANGES: dict[str, Dimension] = {
    "swarm": Choices(("pso", "ipso")),
    "inertia": Choices(("linear", "nonlinear", "random")),
    "c1": Range(1.2, 2.0),
    "c2": Range(1.2, 2.0),
    "clamp": Range(0.2, 1.0),
    "F": Range(0.3, 0.9),
    "CR": Range(0.2, 0.9),
}


class Swarmed(Family, SwarmSettings, Sampling, Preparation):
    def check(self, shape: Shape) -> None:
        if len(self.loss_weights) not in (0, shape.outputs):
            raise ValueError(
                f"loss_weights has {len(self.loss_weights)} values for {shape.outputs} outputs. "
                "Give one for each."
            )

    def get_used_settings(self) -> Values:
        values = self.flat()
        unused = find_unused_settings(values)
        return {name: value for name, value in values.items() if name not in unused}

    def for_outputs(self, outputs: Array) -> Self:
        weights = tuple(self.loss_weights[output] for output in outputs if self.loss_weights)
        return self.model_copy(update={"loss_weights": weights})

    def _importance(self, outputs: int) -> Array:
        weights = np.array(self.loss_weights or (1.0,) * outputs)
        return np.array(weights / weights.mean(), dtype=np.float32)

    def _features(self, shape: Shape) -> int:
        return min(shape.inputs, self.screen or shape.inputs) * (1 + self.bins)

    def _piecewise_seconds(self, shape: Shape) -> float:
        return self._features(shape) * (8 * CALL + 2 * CELL * shape.rows)

    @abstractmethod
    def _gpu_waits(self, task: Task) -> float:
        """The seconds that a job on a GPU spends on starting work there and waiting for it."""

    def _device(self, task: Task) -> str:
        """The CPU, if the GPU would be slower. Neither a clock nor other jobs have a say."""
        on_gpu = task.device.startswith("cuda")
        return (
            "cpu" if on_gpu and self._gpu_waits(task) > self._seconds(task.shape) else task.device
        )


def search_one(
    score: Score,
    draw: Callable[[int], Array],
    edges: Sequence[int],
    settings: SwarmSettings,
    rng: np.random.Generator,
    code: Mapping[str, Any],
) -> Found:
    from trainers.swarms._loop import Found, search

    if settings.swarm == "none":
        return Found(draw(1)[0], {}, 0)
    return search(score, draw, edges, settings, rng, method("swarm", settings.swarm, code))


def swarm_then_refine(
    search: Callable[[], list[Found]], refine: Callable[[list[Array]], list[Refined]] | None
) -> Iterator[tuple[Array, Record]]:
    """The weights and the record of each of some jobs, which share the seconds evenly."""
    from trainers.refiners._loop import Refined

    started, swarms, swarmed = time.perf_counter(), search(), time.perf_counter()
    starts = [found.weights for found in swarms]
    ends = refine(starts) if refine else [Refined(each, {}, 0, "no refiner") for each in starts]
    ended = time.perf_counter()
    for found, refined in zip(swarms, ends, strict=True):
        record: Record = {
            "curves": found.curves | refined.curves,
            "evaluations": found.evaluations,
            "epochs": refined.epochs,
            "stop": refined.stop,
            "swarm_seconds": (swarmed - started) / len(swarms),
            "refine_seconds": (ended - swarmed) / len(swarms),
        }
        yield refined.weights, record


def check_weights(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"This network has {weights:,} weights; the limit is {MAX_WEIGHTS:,}. "
            "Use fewer hidden units."
        )


def pick_swarm(pick: Pick) -> Values:
    return {name: pick(name, dimension) for name, dimension in SWARM_RANGES.items()}


def pick_bins(pick: Pick, choices: tuple[int, ...], shape: Shape, most_features: int) -> int:
    bins: int = min(pick("bins", Choices(choices)), most_features // shape.inputs - 1)
    return bins if bins > 1 else 0
