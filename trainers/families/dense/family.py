"""One dense network's job: scale, swarm, refine, and fold the scaling into the weights."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from trainers.arrays import Array, Shape
from trainers.devices import send
from trainers.diagnose import Diagnosis, diagnose
from trainers.families.base import Diverged, Region, Task, brief
from trainers.families.dense.cost import auto_refiner, check_size, training_seconds
from trainers.families.dense.regions import SMALL, WIDE
from trainers.families.swarmed import Swarmed, swarm_then_refine
from trainers.fitted.network import Network
from trainers.gpu.routing import gains_from_batching, gpu_waits, jobs_at_once
from trainers.network.architecture import Architecture, hidden_units
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Values
from trainers.record import Record
from trainers.settings import Settings
from trainers.targets.base import Scores

if TYPE_CHECKING:
    from trainers.network.problem import Problem

_SCALED_ON_HOST = 2**16  # cells: fewer would not repay the trip to a device
_PROBED_ROWS = 128  # on which the record's saturation is measured
_FLAT = 0.99  # |tanh| beyond which a unit has lost 98% of its slope


class Dense(Settings, Swarmed):
    regions: ClassVar[tuple[Region, ...]] = (SMALL, WIDE)

    @property
    def region(self) -> Region:
        return WIDE if self.refiner == "adam" else SMALL

    def flat(self, changed_only: bool = False) -> Values:
        return self.model_dump(mode="json", exclude_defaults=changed_only)

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if not self.pca:  # else the size is not known until the components are
            inputs = min(shape.inputs, self.screen or shape.inputs)
            check_size(self, Architecture.of(self, inputs, shape.outputs))

    def units(self, shape: Shape) -> int:
        return hidden_units(self.hidden, self.hidden_offset, shape.inputs, shape.outputs)

    def describe(self) -> str:
        layers = "-".join(str(n) for n in (self.hidden, self.hidden2, self.head) if n)
        swarm = "no swarm" if self.swarm == "none" else self.swarm
        training = f"{swarm} + {self.refiner}, decay {brief(self.decay)}"
        return f"{layers} {self.activation}, {training}{self._path_in_words}"

    def diagnose(
        self, records: Sequence[Record], scores: Sequence[Scores], targets: Sequence[str]
    ) -> list[Diagnosis]:
        return diagnose(self, records, scores, targets, fits_closely=self.refiner == "adam")

    def _expected(self, shape: Shape) -> tuple[Dense, Architecture]:
        """These settings with their refiner chosen, and their network, before any scaling."""
        architecture = Architecture.of(self, self._features(shape), shape.outputs)
        return self.model_copy(update=auto_refiner(self, architecture, shape.rows)), architecture

    def _seconds(self, shape: Shape) -> float:
        features = self._piecewise_seconds(shape) if self.ranks or self.bins else 0.0
        return features + training_seconds(*self._expected(shape), shape.rows)

    def _gpu_waits(self, task: Task) -> float:
        return gpu_waits(*self._expected(task.shape), len(task.x), task.device)

    def gains_from_batching(self, shape: Shape) -> bool:
        return gains_from_batching(*self._expected(shape))

    def _at_once(self, shape: Shape, device: str) -> int:
        architecture = Architecture.of(self, self._features(shape), shape.outputs)
        return jobs_at_once(self, architecture, shape, device)

    def _fit(self, task: Task) -> Network:
        return self._fit_all([task])[0]

    def _fit_all(self, tasks: Sequence[Task]) -> list[Network]:
        scaled: dict[int, tuple[Scaling, Problem]] = {}  # seeds on the same rows share theirs
        alike = defaultdict(list)
        for index, task in enumerate(tasks):
            if id(task.x) not in scaled:
                scaled[id(task.x)] = self._scale(task)
            scaling, problem = scaled[id(task.x)]
            alike[problem.architecture, problem.rows].append((index, task, scaling, problem))
        networks: dict[int, Network] = {}
        for group in alike.values():
            indices, *parts = zip(*group, strict=True)
            networks.update(zip(indices, self._train(*parts), strict=True))
        return [networks[index] for index in range(len(tasks))]

    def _scale(self, task: Task) -> tuple[Scaling, Problem]:
        from trainers.network.problem import Problem

        device, x, y = self._device(task), task.x, task.y
        if x.size > _SCALED_ON_HOST and not (self.ranks or self.bins or self.screen or self.pca):
            x, y = send(x, device), send(y, device)
        scaling = Scaling.fit(self, x, y)
        x, y = scaling.inputs.apply(x), scaling.outputs.apply(y)
        architecture = Architecture.of(self, x.shape[1], y.shape[1])
        row_weights = None if task.weights is None else task.weights.astype(np.float32)
        importance = self._importance(architecture.outputs)
        return scaling, Problem(architecture, x, y, importance, task.threads, device, row_weights)

    def _train(
        self, tasks: Sequence[Task], scalings: Sequence[Scaling], problems: Sequence[Problem]
    ) -> Iterator[Network]:
        from trainers.families.dense.jobs import Job, refine_all, search_all

        architecture, rows, code = problems[0].architecture, problems[0].rows, tasks[0].code
        chosen = self.model_copy(update=auto_refiner(self, architecture, rows))
        check_size(chosen, architecture)
        jobs = [Job.of(each, chosen, task.rng) for each, task in zip(problems, tasks, strict=True)]
        refine = None if chosen.refiner == "none" else partial(refine_all, jobs, chosen, code)
        results = swarm_then_refine(partial(search_all, jobs, chosen, code), refine)
        for task, scaling, (weights, record) in zip(tasks, scalings, results, strict=True):
            if not np.isfinite(weights).all():
                raise Diverged(
                    f"Training diverged after {record['epochs']} epochs; lower rate or momentum."
                )
            network = scaling.fold(architecture.layers(weights))
            saturation = _saturation(network, task.x[:: -(-rows // _PROBED_ROWS)])
            record |= {"refiner": chosen.refiner, "saturation": saturation}
            yield replace(network, record=record)


def _saturation(network: Network, x: Array) -> float:
    """The share of hidden values on a flat tail; for ReLU, of units never active."""
    signal, flat = network.piecewise.apply(x) if network.piecewise else x, list[Array]()
    for layer in network.layers[:-1]:
        signal = layer.apply(signal)
        if layer.activation == "relu":
            flat.append(~signal.any(0))
        else:
            centred = 2 * signal - 1 if layer.activation == "sigmoid" else signal
            flat.append((np.abs(centred) > _FLAT).mean(0))
    return float(np.concatenate(flat).mean())
