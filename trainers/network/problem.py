"""The scaled rows of one job and a network shape: all that swarms and refiners may ask."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from trainers.arrays import Array
from trainers.kernels.backward import CHUNK, add_gradient
from trainers.kernels.forward import score_particles
from trainers.kernels.simd import TILE_ROWS
from trainers.kernels.tiles import ACTIVATION_CODES, BLOCK, scratch, tiles_of
from trainers.network.architecture import Architecture
from trainers.network.matrix import MatrixBackend
from trainers.network.threads import Threads

if TYPE_CHECKING:
    from trainers.network.table import Table

Score = Callable[[Array, Array, Array], None]

HELD_CELLS = 2**25  # of partial sums that threads may hold at once

_NO_LIMIT = np.array([np.inf])
_SHARED_PARTICLE = 2**20  # rows x weights from which threads share out the particles
_PART_WORK = 2**24  # multiplications that repay handing a part to another thread
_PART_ROWS = 256
_MOST_PARTS = 64


@dataclass(frozen=True)
class Problem:
    """The error is the mean over rows and outputs of row weight x loss weight x squared error.

    Refiners descend `outputs / 2` times that, plus `penalty(decay) @ weights**2 / 2`.
    All arrays are float32.
    """

    architecture: Architecture
    x: Array
    y: Array
    loss_weights: Array
    threads: Threads = field(default_factory=Threads)
    device: str = "cpu"
    row_weights: Array | None = None

    @property
    def rows(self) -> int:
        return len(self.x)

    def subset(self, rows: Array) -> Problem:
        row_weights = None if self.row_weights is None else self.row_weights[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], row_weights=row_weights)

    def decay(self, setting: float | str) -> float:
        """The number itself. Left to us, decay grows as rows get scarce for this many inputs."""
        return 10 * self.architecture.inputs / self.rows if isinstance(setting, str) else setting

    def penalty(self, decay: float | str) -> Array:
        """The factor of each weight in the decay's gradient."""
        return self.architecture.decayed * np.float32(self.decay(decay) / self.rows)

    @cached_property
    def score(self) -> Score:
        """score(particles, limits, errors) writes the error of each row of weights.

        It may stop adding up an error that has passed its limit.
        """
        if self.device != "cpu":
            return self.table.score
        if self.uses_matrices:
            return self._score_by_matrices
        if self.threads.count > 1 and self.rows * self.architecture.size > _SHARED_PARTICLE:
            return self._score_in_threads
        return self._tile_score()

    def error(self, weights: Array) -> float:
        errors = np.empty(1)
        self.score(self._checked(weights)[None], _NO_LIMIT, errors)
        return float(errors[0])

    def gradient(self, weights: Array, batch: Array | None = None) -> tuple[float, Array]:
        """The error and the descended loss's gradient (less decay), on all rows or a batch."""
        weights, rows = self._checked(weights), self.rows if batch is None else len(batch)
        if self.device != "cpu":
            sums = self.table.gradient(weights, batch)
        elif batch is None:
            work = self.matrices.gradient if self.uses_matrices else self._tile_gradient
            sums = self._sum(partial(work, weights), 3)
        elif self.uses_matrices:
            sums = self.matrices.gradient(weights, batch)
        else:
            return self.subset(batch).gradient(weights)
        sums /= rows
        return float(sums[-1]) / self.architecture.outputs, sums[:-1].astype(np.float32, copy=False)

    def _checked(self, weights: Array) -> Array:
        """Kernels read raw memory, and a user's refiner may hand over any array."""
        if np.shape(weights) != (size := self.architecture.size,):
            raise ValueError(f"The weights must have shape ({size},); got {np.shape(weights)}.")
        return np.ascontiguousarray(weights, dtype=np.float32)

    @cached_property
    def uses_matrices(self) -> bool:
        return self.device != "cpu" or self.architecture.large

    @cached_property
    def matrices(self) -> MatrixBackend:
        return MatrixBackend(self.architecture, self.x, self.y, self.loss_weights, self.row_weights)

    @cached_property
    def table(self) -> Table:
        from trainers.network.table import Table

        counts = np.ones(self.rows, np.float32) if self.row_weights is None else self.row_weights
        columns = self.x, self.y, counts[:, None]
        return Table.of(self.architecture, columns, self.loss_weights, self.device)

    @cached_property
    def tiles(self) -> Array:
        return tiles_of(self.x, self.y, self.row_weights)

    @cached_property
    def blocks(self) -> Array:
        return _blocks_of(self.architecture)

    def tiles_for(self, rows: slice) -> Array:
        return self.tiles[rows.start // TILE_ROWS : rows.stop // TILE_ROWS]

    def parts(self, count: int) -> list[slice]:
        """At most `count` runs of whole tiles that cover the rows."""
        size = -(-self.rows // (count * TILE_ROWS)) * TILE_ROWS
        return [slice(start, start + size) for start in range(0, self.rows, size)]

    def _sum(self, work: Callable[[slice], Array], passes: int) -> Array:
        worthwhile = passes * self.rows * self.architecture.size // _PART_WORK
        count = min(worthwhile, self.rows // _PART_ROWS, _MOST_PARTS)
        if count < 2:
            return work(slice(0, self.rows + TILE_ROWS))
        parts = self.parts(1 << count.bit_length() - 1)
        return self.threads.sum(work, parts, max(2, HELD_CELLS // self.architecture.size))

    def _score_by_matrices(self, particles: Array, _limits: Array, errors: Array) -> None:
        sums = self._sum(partial(self.matrices.squared_errors, particles), len(particles))
        errors[:] = sums / self.y.size

    def _score_in_threads(self, particles: Array, limits: Array, errors: Array) -> None:
        def work(share: slice) -> None:
            self._tile_score()(particles[share], limits[share], errors[share])

        self.threads.share(work, len(particles))

    def _tile_score(self) -> Score:
        table = self.tiles, self.blocks, self.loss_weights, 1 / self.y.size
        return partial(score_particles, *table, scratch(self.architecture.units))

    def _tile_gradient(self, weights: Array, rows: slice) -> Array:
        sums, memory = (
            np.zeros(len(weights) + 1, np.float32),
            scratch(2 * CHUNK * self.architecture.units),
        )
        add_gradient(self.tiles_for(rows), self.blocks, self.loss_weights, weights, memory, sums)
        return sums


def _blocks_of(architecture: Architecture) -> Array:
    blocks, source, target = [], 0, 0
    for span in architecture.spans:
        units = span.units // span.groups
        for group in range(span.groups):
            first = group * units
            places = (span.start + first * span.fan_in, span.biases.start + first)
            wiring = (source + group * span.fan_in, target + first)
            blocks.append((*places, span.fan_in, units, *wiring, ACTIVATION_CODES[span.activation]))
        source, target = target, target + span.units
    return np.array(blocks, dtype=BLOCK)
