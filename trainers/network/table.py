"""The rows of one job, or of several of one shape, held on a device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from trainers.arrays import Array
from trainers.devices import Tensor, fetch, send
from trainers.network.architecture import Architecture, Route
from trainers.network.matrix import MatrixBackend

_MOST_PARTS = 512


@dataclass(frozen=True)
class Table:
    """`cells` is jobs x rows x (inputs, outputs, row weight, padding).

    A row of zeros follows, for batches and tiles that the real rows do not fill.
    Only the narrow route takes several jobs: a library's rounding depends on how many there are.
    """

    architecture: Architecture
    rows: int
    cells: Tensor
    loss_weights: Tensor
    route: Route

    @classmethod
    def of(
        cls, architecture: Architecture, columns: Sequence[Array], loss_weights: Array, device: str
    ) -> Table:
        cells = torch.column_stack([send(part, device) for part in columns])
        rows, route = len(cells), architecture.route(device)
        cells = torch.nn.functional.pad(cells, (0, -cells.shape[1] % 4, 0, 1))  # 16-byte loads
        return cls(architecture, rows, cells[None], send(loss_weights, device), route)

    @staticmethod
    def joined(tables: Sequence[Table]) -> Table:
        if len(tables) == 1:
            return tables[0]
        return replace(tables[0], cells=torch.cat([table.cells for table in tables]))

    def error_parts(self, particles: Tensor) -> Tensor:
        """From jobs x particles x weights, the squared errors as jobs x particles x parts."""
        if self.route == "narrow":
            return self._add_up(particles, None, gradient=False)[..., 0]
        return self._matrices.squared_errors(particles[0], slice(-1))[None, :, None]

    def gradient_parts(self, weights: Tensor, order: Tensor | None = None) -> Tensor:
        """Jobs x parts x the sums of `MatrixBackend.gradient`, on each job's rows in `order`."""
        if self.route == "narrow":
            return self._add_up(weights[:, None], order, gradient=True)[:, 0]
        rows = slice(-1) if order is None else order[0]
        return self._matrices.gradient(weights[0], rows)[None, None]

    def score(self, particles: Array, _limits: Array, errors: Array) -> None:
        parts = fetch(self.error_parts(send(particles[None], self.cells))[0])
        errors[:] = parts.sum(1, dtype=float) / (self.rows * self.architecture.outputs)

    def gradient(self, weights: Array, batch: Array | None) -> Array:
        order = None if batch is None else send(np.arange(self.rows)[batch][None], self.cells)
        parts = self.gradient_parts(send(weights[None], self.cells), order)
        return fetch(parts[0].sum(0, dtype=torch.float64))

    def gram(self, weights: Array, output: int, factors: Array) -> Array:
        return fetch(self._matrices.gram(send(weights, self.cells), output, factors))

    @cached_property
    def _matrices(self) -> MatrixBackend:
        x, y, rest = self.cells[0].tensor_split(
            [self.architecture.inputs, self.architecture.inputs + self.architecture.outputs], 1
        )
        return MatrixBackend(self.architecture, x, y, self.loss_weights, rest[:, 0])

    def _add_up(self, weights: Tensor, order: Tensor | None, gradient: bool) -> Tensor:
        from trainers.kernels.fused import add_up

        spans, (jobs, particles, size) = self.architecture.spans, weights.shape
        layers = tuple((s.start, s.fan_in, s.units, s.fan_in * (s.groups > 1)) for s in spans)
        widths = [max(16, 1 << (width - 1).bit_length()) for width in self.architecture.widths]
        if not gradient:
            widths[-1] = 1 << (spans[-1].units - 1).bit_length()
        count, tile, warps = self.rows, 2048 // max(widths), 4
        if order is not None:
            count, tile = order.shape[1], 16
        elif gradient:
            tile, warps = 32, 2
        tiles = max(-(-count // (tile * _MOST_PARTS)), 1 if gradient else 4)
        parts = -(-count // (tile * tiles))
        sums = weights.new_empty((jobs, particles, parts, size + 1 if gradient else 1))
        add_up[particles, parts, jobs](
            self.cells, self.loss_weights, weights, order, sums, self.rows, count, tiles, size,
            layers, self.cells.shape[2], tuple(widths), spans[0].activation, tile, gradient,
            num_warps=warps, num_stages=2,
        )  # fmt: skip
        return sums
