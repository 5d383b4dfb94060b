"""A sum of decision trees, in plain NumPy."""

from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array
from trainers.fitted.base import Fitted

_BLOCK_CELLS = 2**16  # rows x trees walked at once
_STRIDE = 4  # steps between two looks at which walks have ended
_STEP_WORK = 500  # one step down one tree, in multiplications' worth of time


@dataclass(frozen=True)
class Forest(Fitted):
    """`roots` is groups x trees. The leaves of a group add up to its run of the outputs.

    A node sends a row to its second child if input `feature` is above `threshold`. A leaf is its
    own child, so `depth` steps bring every row to one.
    """

    roots: Array
    feature: Array
    threshold: Array
    children: Array
    value: Array
    depth: Array
    offset: Array

    def predict(self, x: Array) -> Array:
        result = np.empty((len(x), len(self.offset)))
        step = max(1, _BLOCK_CELLS // self.roots.size)
        for start in range(0, len(x), step):
            block = x[start : start + step]
            leaves = self._leaves(block).reshape(len(block), *self.roots.shape)
            result[start : start + step] = self.value[leaves].sum(axis=2).reshape(len(block), -1)
        result += self.offset
        return result

    def _leaves(self, x: Array) -> Array:
        """For each row and tree. Most walks end well before `depth`, and are then set aside."""
        nodes = leaves = np.tile(self.roots.ravel(), len(x))
        walks, cells = np.arange(len(nodes)), x.ravel()
        starts = walks // self.roots.size * x.shape[1]
        for done in range(0, self.depth, _STRIDE):
            for _ in range(min(_STRIDE, int(self.depth) - done)):
                above = cells.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + above)
            leaves[walks] = nodes
            going = self.children.take(2 * nodes) != nodes
            nodes, walks, starts = nodes[going], walks[going], starts[going]
        return leaves

    @property
    def work(self) -> int:
        return _STEP_WORK * self.roots.size * (1 + int(self.depth))
