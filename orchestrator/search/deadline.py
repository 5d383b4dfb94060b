"""What `--time` leaves for training. Only under that option does a clock shape a model."""

import math
import statistics
import time
import timeit
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trainers.arrays import Shape

_GAUGE = 1.5e-4  # seconds that the loop below takes where the families' costs were measured
_GAUGINGS = 40
_LEAST_ROOM = 1.5  # seconds: with less, a model would be worthless and the command no sooner
_LEAST_STEP = 0.3


@dataclass
class Deadline:
    """The command should end at the monotonic time `ends`, and needs `closing` after training.

    That, and all other work, is counted in the estimated seconds of `Family.seconds`.
    """

    ends: float = math.inf
    closing: float = 0.0
    workers: int = 1
    earliest: float = math.inf  # the time to which training may go on in any case
    _gauged: deque[float] = field(default_factory=lambda: deque([1.0], _GAUGINGS))

    @classmethod
    def of(cls, seconds: float | None, started: float, shape: Shape, workers: int) -> Deadline:
        """`seconds` count from the time `started`. 0 ends the search, but cuts nothing down."""
        if not seconds:
            return cls(math.inf if seconds is None else started, workers=workers)
        earliest = time.monotonic() + _LEAST_ROOM
        deadline = cls(started + seconds, _closing_seconds(shape), workers, earliest)
        deadline.gauge()
        deadline.gauge()
        return deadline

    def gauge(self) -> None:
        """Call it now and then, since a shared machine's speed changes."""
        loop = timeit.repeat("sum(n * n for n in range(5000))", number=1, repeat=5)
        self._gauged.append(min(loop) / _GAUGE)

    @property
    def slowness(self) -> float:
        """The seconds that this machine takes for an estimated one."""
        return statistics.fmean(self._gauged)

    @property
    def left(self) -> float:
        """Seconds for training, which may be below 0."""
        return self.ends - self.slowness * self.closing - time.monotonic()

    @property
    def room(self) -> float:
        """The work that each worker may still do."""
        return max(self.left, self.earliest - time.monotonic(), _LEAST_STEP) / self.slowness

    def part(self, share: float) -> Deadline:
        """One that leaves the rest of the room for later."""
        ends = time.monotonic() + share * self.room * self.slowness
        return replace(self, ends=ends, closing=0.0, earliest=ends)

    def span(self, jobs: Sequence[float]) -> float:
        """The room that jobs of these costs take."""
        return max(*jobs, sum(jobs) / self.workers, 0.0)

    def count(self, cost: float, most: int) -> int:
        """How many jobs of this cost there is room for."""
        return int(min(most, self.room // cost * self.workers)) if self.room < math.inf else most


def _closing_seconds(shape: Shape) -> float:
    """All that follows training: intervals, scores, the report and MLflow. Python's start too."""
    rows, inputs, outputs = 1.25 * shape.all_rows, shape.inputs, shape.outputs
    charts = 0.15 * min(outputs, 12) + 0.05 * min(outputs, 32)
    by_row = 4e-6 + 5e-8 * inputs + 4e-7 * outputs
    return 1.4 + charts + 0.016 * outputs + 9e-4 * inputs + rows * by_row
