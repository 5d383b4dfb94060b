"""Extremely randomised trees, one forest for all outputs."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from trainers.arrays import Shape
from trainers.families.base import Family, Region, Task
from trainers.fitted.forest import Forest
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Pick, Range, Values
from trainers.settings import Preparation, setting

LIGHTEST_LEAF = 0.5  # in rows of mean weight: else a doubted row would get a leaf to itself

_MOST_CELLS = 2_000_000  # every job's forest is kept in the ledger
_TREE = 3e-5  # seconds to set up one tree
_SPLIT = 4e-9  # and for one cell at one level of it


def _draw(pick: Pick, shape: Shape) -> Values:
    return {
        "trees": 300 if shape.all_rows < 500 else 100,  # few rows make each tree a wilder guess
        "leaf": pick("leaf", Range(1, 10, log=True)),
        "share": pick("share", Range(0.2, 1.0)),
    }


def _starts(_shape: Shape) -> dict[int, Values]:
    return {1: {"leaf": 1, "share": 0.4}, 5: {"leaf": 2, "share": 1.0}}


class Trees(Family):
    regions: ClassVar = (
        Region("trees", {"family": "trees"}, _draw, _starts, (("trees", 30), ("rows", 1000))),
    )
    seeds_differ: ClassVar = False
    holds_rows: ClassVar = True

    trees: int = setting(100, "Trees in the forest.", ge=1, le=5000)
    leaf: int = setting(1, "Fewest rows in a leaf.", ge=1)
    share: float = setting(1.0, "Share of the inputs tried at each split.", gt=0, le=1)

    def _seconds(self, shape: Shape) -> float:
        cells = shape.rows * (1 + self.share * shape.inputs) * (1 + shape.outputs / 4)
        return self.trees * (_TREE + _SPLIT * cells * math.log2(2 + shape.rows / self.leaf))

    def most_leaves(self, outputs: int) -> int:
        return max(2, _MOST_CELLS // (2 * self.trees * (outputs + 3)))

    def _fit(self, task: Task) -> Forest:
        from trainers.kernels.trees import Rows, Rules, Tree, grown

        scaler, (count, inputs) = Scaling.fit(Preparation(), task.x, task.y).outputs, task.x.shape
        weights = np.ones(count) if task.weights is None else task.weights.astype(float)
        rows = Rows(task.x.T.copy(), scaler.apply_exactly(task.y).copy(), weights)
        rules = Rules(max(1, int(self.share * inputs)), self.leaf, LIGHTEST_LEAF)
        grow = partial(grown, rows, rules, 2 * self.most_leaves(task.y.shape[1]) - 1)
        seeds = task.rng.integers(2**63, size=self.trees)
        trees = [*chain(*task.threads.share(lambda run: [*map(grow, seeds[run])], self.trees))]
        nodes = Tree(*map(np.concatenate, zip(*trees, strict=True)))
        sizes = [len(tree.left) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left = nodes.left + roots.repeat(sizes)
        children = np.column_stack([left, left + (left != np.arange(len(left)))]).astype(np.int32)
        value, depth = nodes.value * scaler.spread / self.trees, np.array(nodes.depth.max())
        return Forest(
            roots[None], nodes.feature, nodes.threshold, children, value, depth, scaler.centre
        )


def forest_of(groups: Sequence[Sequence[Any]], share: float, scaling: Scaling) -> Forest:
    """From scikit-learn's trees, grown on scaled rows. Each counts for `share` of itself."""
    trees = [estimator.tree_ for group in groups for estimator in group]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "value")
    )
    leaf, feature = (left < 0)[:, None], np.maximum(feature, 0)
    children = np.column_stack([left, right]) + roots.repeat(sizes)[:, None]
    spread = scaling.outputs.spread.reshape(len(groups), -1).repeat(len(groups[0]), axis=0)
    return Forest(
        roots.reshape(len(groups), -1),
        feature.astype(np.int32),
        threshold * scaling.inputs.spread[feature] + scaling.inputs.centre[feature],
        np.where(leaf, np.arange(len(leaf))[:, None], children).astype(np.int32),
        share * value[:, :, 0] * spread.repeat(sizes, axis=0),
        np.array(max(tree.max_depth for tree in trees)),
        scaling.outputs.centre,
    )
