"""J'J for the loss-weighted errors, built from blocks of rows without ever holding J."""

from functools import partial

import numpy as np

from trainers.arrays import Array
from trainers.kernels.backward import fill_jacobian
from trainers.kernels.simd import ALIGNMENT, TILE_ROWS
from trainers.kernels.tiles import scratch
from trainers.network.problem import HELD_CELLS, Problem

_BLOCK_ROWS = 2048


class GaussNewton:
    """Each output depends on the weights that all share and on a few of its own.

    With one hidden layer, the outputs' derivatives differ only by a factor per hidden unit. One
    product over the rows then serves them all; other shapes take one product per output.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        spans, outputs = problem.architecture.spans, problem.architecture.outputs
        private = spans[-2:] if spans[-1].groups > 1 else spans[-1:]
        self._shared = private[0].start
        places = np.arange(problem.architecture.size)
        runs = [places[run] for span in private for run in (span.weights, span.biases)]
        self._own = np.hstack([run.reshape(outputs, -1) for run in runs])
        factors = problem.architecture.factors
        self._factors = [np.vstack([factors[: self._shared], factors[own]]) for own in self._own]

    def matrix(self, weights: Array, precise: bool) -> Array:
        """The matrix in float64; unless `precise`, products within a block are float32."""
        architecture = self._problem.architecture
        result = np.zeros((architecture.size, architecture.size))
        if len(architecture.spans) > 2:
            for output in range(architecture.outputs):
                gram = self._gram(weights, output, precise)
                self._add(result, gram, slice(output, output + 1), np.ones((1, self._shared)))
            return result
        last = architecture.spans[-1]
        unit_weights = weights.copy()
        unit_weights[last.weights] = 1
        by_unit = weights[last.weights].reshape(architecture.outputs, -1).astype(np.float64)
        scales = by_unit[:, self._factors[0][: self._shared, 0]]
        self._add(result, self._gram(unit_weights, 0, precise), slice(None), scales)
        return result

    def _add(self, result: Array, gram: Array, outputs: slice, scales: Array) -> None:
        """Add the outputs whose shared derivatives are `scales` times those behind `gram`."""
        shared, own = self._shared, self._own[outputs]
        importance = self._problem.loss_weights[outputs, None]
        weighted = scales * importance
        coupling = weighted.T @ scales
        coupling *= gram[:shared, :shared]
        result[:shared, :shared] += coupling
        result[own, :shared] = weighted[:, None] * gram[shared:, :shared]
        result[:shared, own.ravel()] = result[own.ravel(), :shared].T
        result[own[:, :, None], own[:, None]] = importance[:, None] * gram[shared:, shared:]

    def _gram(self, weights: Array, output: int, precise: bool) -> Array:
        if self._problem.device != "cpu":
            return self._problem.table.gram(weights, output, self._factors[output])
        parts = self._problem.parts(-(-self._problem.rows // _BLOCK_ROWS))
        at_once = max(2, HELD_CELLS // len(self._factors[0]) ** 2)
        work = partial(self._block_gram, weights, output, precise)
        return self._problem.threads.sum(work, parts, at_once)

    def _block_gram(self, weights: Array, output: int, precise: bool, rows: slice) -> Array:
        architecture, factors = self._problem.architecture, self._factors[output]
        tiles, unit = (
            self._problem.tiles_for(rows),
            architecture.units - architecture.outputs + output,
        )
        # The spare columns keep matrix rows from all falling in the same cache sets.
        padded = np.empty((len(factors), len(tiles) * TILE_ROWS + ALIGNMENT), dtype=np.float32)
        memory = scratch(2 * architecture.units)
        fill_jacobian(tiles, self._problem.blocks, weights, unit, factors, memory, padded)
        jacobian = padded[:, :-ALIGNMENT].astype(float) if precise else padded[:, :-ALIGNMENT]
        gram: Array = jacobian @ jacobian.T
        return gram
