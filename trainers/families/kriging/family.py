"""Kriging's settings, ranges, cost and job."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from trainers.arrays import Array, Shape
from trainers.families.base import CALL, MULTIPLY, Diverged, Family, Region, Task, brief, sample
from trainers.fitted.covariance import KERNELS, SEPARATE
from trainers.fitted.processes import Processes
from trainers.ranges import Choices, Pick, Range, Values
from trainers.settings import MAX_UNITS, setting

if TYPE_CHECKING:
    from trainers.families.kriging.candidate import Solved, View

Kernel = Literal[
    "all", "linear", "quadratic", "smooth", "curved", "matern", "rough", "additive", "kinked"
]

_FIRST = ("linear", "quadratic", "curved")  # tried in all units; the other kernels, in the best
_TEMPERATURE = 2.5  # fitted parameters overstate the differences in surprise
_MOST_PROCESSES, _LEAST_SHARE = 6, 0.03  # per output
_FEW_ROWS = 150  # up to which a sweep tries every kernel within one job
_HEAT_ROWS, _BEATEN = 100, 6.0  # units that trail by this surprise on a sample drop out
_FEW_CELLS = 1200  # up to which that includes those that take each input apart
_MOST_SEPARATE = 24  # inputs, for those kernels on their own
_MOST_WORK = 200_000  # outputs x rows squared, of the least rows on which a job would search
_WIDEST = 15_000  # inputs x those rows: on a wider table it would take half of the job time
_MOST_ENTRIES = 20_000_000  # of those kernels' matrices, which then take about 1 GB
_MOST_CELLS = 1_000_000  # every job's rows are kept in the ledger

_ENTRY, _CURVE = 1.2e-8, 3e-9  # seconds for one entry of a covariance, and for each input's curve
_FACTOR = 3e-11  # and for inverting it, per row cubed


def _draw(pick: Pick, shape: Shape) -> Values:
    kernel = pick("kernel", Choices(("matern", "rough", "curved", "additive", "kinked", "all")))
    if kernel in SEPARATE and shape.inputs > _MOST_SEPARATE:
        kernel = "matern"
    rows = min(MAX_UNITS // 2, _MOST_CELLS // shape.inputs)
    return {
        "kernel": "curved" if kernel == "all" and shape.all_rows > _FEW_ROWS else kernel,
        "logs": pick("logs", Choices((True, False))),
        "freedom": pick("freedom", Range(0.2, 2.0, log=True)),
        "epochs": 100 if shape.all_rows <= _FEW_ROWS else 40,
        "rows": rows if rows < shape.all_rows else 0,
    }


def _starts(_shape: Shape) -> dict[int, Values]:
    return {
        0: {"kernel": "all", "logs": True, "freedom": 1.5},
        7: {"kernel": "rough", "logs": True, "freedom": 0.6},
        15: {"kernel": "kinked", "logs": False, "freedom": 1.0},
    }


def _suits(shape: Shape) -> bool:
    """Each output has processes of its own, so many outputs cost too much on many rows."""
    rows = min(shape.rows, _FEW_ROWS)
    return shape.outputs * rows**2 <= _MOST_WORK and shape.inputs * rows <= _WIDEST


_SAVINGS = (("fitness_rows", _FEW_ROWS), ("rows", 500))


class Kriging(Family):
    regions: ClassVar = (
        Region("kriging", {"family": "kriging"}, _draw, _starts, _SAVINGS, suits=_suits),
    )
    seeds_differ: ClassVar = False
    holds_rows: ClassVar = True

    kernel: Kernel = setting("all", "The covariance; all weighs every one by its evidence.")
    logs: bool = setting(True, "Also try logarithms of positive inputs and of each output.")
    freedom: float = setting(
        1.5, "How far each input's own scale may stray from the common one.", gt=0, le=3
    )
    epochs: int = setting(100, "Most evaluations of one process's evidence.", ge=1, le=10_000)
    fitness_rows: int = setting(400, "Rows on which the evidence is measured.", ge=10, le=MAX_UNITS)

    @property
    def weighs_evidence(self) -> bool:
        return self.kernel == "all"

    def describe(self) -> str:
        kernel = "every kernel" if self.weighs_evidence else self.kernel
        logs = ", logs" if self.logs else ""
        return f"kriging, {kernel}{logs}, freedom {brief(self.freedom)}{self._path_in_words}"

    def check(self, shape: Shape) -> None:
        entries = shape.inputs * min(shape.rows, self.fitness_rows) ** 2
        if self.kernel in SEPARATE and entries > _MOST_ENTRIES:
            raise ValueError(
                f"kernel={self.kernel} takes inputs x fitness_rows squared of at most "
                f"{_MOST_ENTRIES:,}, not {entries:,}. Lower kriging.fitness_rows."
            )

    def trained_rows(self, shape: Shape) -> int:
        return min(MAX_UNITS, super().trained_rows(shape))

    def allowance(self, shape: Shape) -> float:
        return 2.0 if shape.all_rows <= _FEW_ROWS else 1.2

    def _kernels(self, cells: int) -> list[str]:
        if self.kernel != "all":
            return [self.kernel]
        return [name for name in KERNELS if name not in SEPARATE or cells <= _FEW_CELLS]

    def _seconds(self, shape: Shape) -> float:
        def evaluation(kernel: str, rows: int) -> float:
            entry = _ENTRY + _CURVE * shape.inputs * (kernel in SEPARATE)
            return 6 * CALL + rows**2 * (entry + 30 * MULTIPLY * shape.inputs + _FACTOR * rows)

        scored = min(shape.rows, self.fitness_rows)
        kernels = self._kernels(scored * shape.inputs)
        search = sum(evaluation(kernel, scored) for kernel in kernels) * min(self.epochs, 35)
        last = evaluation(kernels[-1], shape.rows)
        return shape.outputs * (search + last) * (2 if self.logs else 1)

    def _fit(self, task: Task) -> Processes:
        task = task if len(task.x) > 1 else task.of_rows(np.zeros(2, int))
        scored = sample(len(task.x), min(len(task.x), self.fitness_rows), task.rng)
        each = [
            (output, *process)
            for output in range(task.y.shape[1])
            for process in self._processes(task, output, scored)
        ]
        spans = np.column_stack([task.y.min(axis=0), task.y.max(axis=0)])
        return Processes(task.x, spans, *map(np.array, zip(*each, strict=True)))

    def _processes(self, task: Task, output: int, scored: Array) -> list[tuple[object, ...]]:
        """One output's entries of `Processes`, from `share` on."""
        from trainers.families.kriging.candidate import row_weights

        # A class's 0s and 1s have no use for logarithms.
        is_class, kept = task.classes is not None and task.classes[output] >= 0, []
        settings = self.model_copy(update={"logs": self.logs and not is_class})
        for share, found in settings.weighed(task.x, task.y[:, [output]], task.weights, scored):
            if (weights := row_weights(found)) is not None:
                warps = found.view.inputs.stacked(), found.view.outputs.stacked()
                kept.append((share, (found.kernel, found.parameters, weights, *warps)))
        if not kept:
            raise Diverged("No Gaussian process could be solved; lower kriging.freedom.")
        total = sum(share for share, _ in kept)
        return [(share / total, *parts) for share, parts in kept]

    def weighed(
        self, x: Array, y: Array, weights: Array | None = None, scored: Array | None = None
    ) -> list[tuple[float, Solved]]:
        """The processes that best explain the `scored` rows of one output, with their odds."""
        from trainers.families.kriging.candidate import solved, views

        # `Processes.spans` hold a constant output.
        varied = y if np.ptp(y) > 1e-14 * abs(y).max() else np.arange(len(y))[:, None] % 2.0
        units = views(x, varied, weights, self.logs)
        scored = np.arange(len(x)) if scored is None else scored

        def tried(kernels: list[str], among: list[View], rows: Array = scored) -> list[Solved]:
            settings = rows, self.freedom, self.epochs, self.weighs_evidence
            return [solved(kernel, view, *settings) for kernel in kernels for view in among]

        kernels = self._kernels(len(scored) * units[0].x.shape[1])
        first = [kernel for kernel in kernels if kernel in _FIRST] or kernels
        if len(kernels) == 1 < len(units) and len(scored) >= _FEW_ROWS:
            heats = tried(kernels, units, scored[:: max(3, len(scored) // _HEAT_ROWS)])
            least = min(each.surprise for each in heats)
            units = [each.view for each in heats if each.surprise < least + _BEATEN]
        found = tried(first, units)
        best = min(found, key=lambda each: each.surprise).view
        # Plain units always go on: a sum of curves shows only in them, and only to its own kernel.
        promising = units[:1] if best is units[0] else [units[0], best]
        found += tried([kernel for kernel in kernels if kernel not in first], promising)
        found = sorted(found, key=lambda each: each.surprise)[:_MOST_PROCESSES]
        odds = [np.exp((found[0].surprise - each.surprise) / _TEMPERATURE) for each in found]
        return [(o, each) for o, each in zip(odds, found, strict=True) if o > _LEAST_SHARE]
