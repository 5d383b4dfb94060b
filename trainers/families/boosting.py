"""scikit-learn's gradient boosting, one series of trees for each output."""

import math
from functools import partial
from typing import ClassVar

from trainers.arrays import Shape
from trainers.families.base import Family, Region, Task
from trainers.families.trees import LIGHTEST_LEAF, forest_of
from trainers.fitted.forest import Forest
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Pick, Range, Values
from trainers.settings import Preparation, setting

_MOST_NODES = 20_000_000
_MOST_TRIED = 40  # inputs at one split, in a search
_MOST_SEARCHED = 8  # outputs, each of which needs its own trees
_TREE = 4e-4  # seconds to set up one tree
_SPLIT = 5e-9  # and to sort one cell once


def _draw(pick: Pick, shape: Shape) -> Values:
    return {
        "trees": pick("trees", Range(50, 400, log=True)),
        "rate": pick("rate", Range(0.02, 0.3, log=True)),
        "depth": pick("depth", Range(2, 6)),
        "leaf": pick("leaf", Range(1, 20, log=True)),
        "share": pick("share", Range(0.2, 1.0)) * min(1, _MOST_TRIED / shape.inputs),
    }


def _starts(_shape: Shape) -> dict[int, Values]:
    return {
        6: {"trees": 150, "rate": 0.08, "depth": 3, "leaf": 2, "share": 0.5},
        14: {"trees": 250, "rate": 0.04, "depth": 5, "leaf": 5, "share": 0.4},
    }


def _suits(shape: Shape) -> bool:
    """Not on a few rows, where it is slower than all else and no better."""
    return shape.outputs <= _MOST_SEARCHED and shape.all_rows >= 100


class Boosting(Family):
    regions: ClassVar = (Region("boosting", {"family": "boosting"}, _draw, _starts, suits=_suits),)
    holds_rows: ClassVar = True

    trees: int = setting(150, "Trees for each output.", ge=1, le=5000)
    rate: float = setting(0.08, "Share of each tree that is added.", gt=0, le=1)
    depth: int = setting(3, "Levels of a tree.", ge=1, le=12)
    leaf: int = setting(2, "Fewest rows in a leaf.", ge=1)
    share: float = setting(1.0, "Share of the inputs tried at each split.", gt=0, le=1)

    def check(self, shape: Shape) -> None:
        nodes = shape.outputs * self.trees * 2 * min(2**self.depth, shape.rows)
        if nodes > _MOST_NODES:
            raise ValueError(
                f"Boosting could grow {nodes:,} nodes; the limit is {_MOST_NODES:,}. "
                "Use fewer trees or less depth."
            )

    def _seconds(self, shape: Shape) -> float:
        cells = shape.rows * (1 + self.share * shape.inputs) * self.depth
        return shape.outputs * self.trees * (_TREE + _SPLIT * cells * math.log2(2 + shape.rows))

    def _fit(self, task: Task) -> Forest:
        from sklearn.ensemble import GradientBoostingRegressor

        scaling = Scaling.fit(Preparation(), task.x, task.y)
        x, y = scaling.inputs.apply(task.x), scaling.outputs.apply_exactly(task.y)
        booster = partial(
            GradientBoostingRegressor,
            n_estimators=self.trees,
            learning_rate=self.rate,
            max_depth=self.depth,
            min_samples_leaf=self.leaf,
            min_weight_fraction_leaf=LIGHTEST_LEAF / len(x),
            max_features=self.share,
            subsample=0.8 if len(x) > 10 else 1.0,
            init="zero",
            random_state=task.rng.integers(2**31),
        )
        series = [booster().fit(x, column, task.weights).estimators_[:, 0] for column in y.T]
        return forest_of(series, self.rate, scaling)
