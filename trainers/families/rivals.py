"""The models that reviewers ask to see beside a network, each with a grid to be tuned on."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ConfigDict

from trainers.arrays import Array, Shape
from trainers.families.base import Family, Region, Task
from trainers.families.boosting import Boosting
from trainers.families.kriging.family import Kriging
from trainers.families.trees import LIGHTEST_LEAF, Trees, forest_of
from trainers.fitted.base import Fitted
from trainers.fitted.covariance import FIRST_OWN, SCALE, input_scales
from trainers.fitted.parts import Parts
from trainers.fitted.processes import Processes, Warp
from trainers.fitted.quadratic import Quadratic
from trainers.preprocess.line import ridge
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Values
from trainers.settings import Preparation

_MOST_TERMS = 100_000_000  # rows x terms of a quadratic surface
# A large C on many noisy rows would take minutes, and lose. A step's cost grows with the rows.
_SVR_WORK, _SVR_STEPS_PER_ROW = 200_000_000, 20


def _linear(task: Task) -> Fitted:
    return ridge(task.x, task.y, task.weights)


def _quadratic(task: Task) -> Quadratic:
    centre, spread = task.x.mean(axis=0), np.where(np.ptp(task.x, axis=0), task.x.std(axis=0), 1)
    z = np.column_stack([np.ones(len(task.x)), (task.x - centre) / spread])
    first, second = np.triu_indices(z.shape[1])
    [line] = ridge(z[:, first] * z[:, second], task.y, task.weights).layers
    forms = np.zeros((task.y.shape[1], z.shape[1], z.shape[1]))
    forms[:, first, second] = line.weights.T
    forms[:, 0, 0] += line.bias
    return Quadratic(centre, spread, forms)


def _svr(task: Task, C: float, gamma: float, epsilon: float) -> Processes:
    """Stored as a smooth process, whose constant drops out since the weights add up to 0.

    `gamma` is divided by the number of inputs, and `epsilon` is in deviations of the output.
    """
    from sklearn.svm import SVR

    inputs = task.x.shape[1]
    x_warp, y_warp = (Warp.fit(each, *np.zeros((2, each.shape[1]))) for each in (task.x, task.y))
    steps = max(_SVR_WORK // max(len(task.x), 500), _SVR_STEPS_PER_ROW * len(task.x))
    machine = SVR(C=C, gamma=gamma / inputs, epsilon=epsilon, max_iter=steps)
    with warnings.catch_warnings(action="ignore"):
        machine.fit(x_warp.apply(task.x), y_warp.apply(task.y)[:, 0], task.weights)
    parameters, weights = np.zeros(FIRST_OWN + 2 * inputs), np.zeros(len(task.x))
    parameters[SCALE] = np.log(math.sqrt(2 * machine.gamma) / input_scales(parameters, False)[0])
    weights[machine.support_] = machine.dual_coef_[0]
    y_warp = replace(y_warp, centre=y_warp.undo(machine.intercept_))
    process = 0, 1.0, "smooth", parameters, weights, x_warp.stacked(), y_warp.stacked()
    spans = np.array([[task.y.min(), task.y.max()]])
    return Processes(task.x, spans, *(np.array([part]) for part in process))


def _forest(task: Task, **settings: Any) -> Fitted:
    from sklearn.ensemble import RandomForestRegressor

    trees, scaling = Trees(trees=200, **settings), Scaling.fit(Preparation(), task.x, task.y)
    x, y = scaling.inputs.apply(task.x), scaling.outputs.apply_exactly(task.y)
    leaves = trees.most_leaves(y.shape[1])
    forest = RandomForestRegressor(
        trees.trees,
        min_samples_leaf=trees.leaf,
        min_weight_fraction_leaf=LIGHTEST_LEAF / len(x),
        max_features=trees.share,
        max_leaf_nodes=leaves if leaves < len(x) / trees.leaf else None,
        random_state=task.rng.integers(2**31),
        n_jobs=task.threads.count,
    ).fit(x, y if y.shape[1] > 1 else y[:, 0], task.weights)
    return forest_of([forest.estimators_], 1 / trees.trees, scaling)


def _of_family(family: type[Family]) -> Callable[..., Fitted]:
    def fit(task: Task, **settings: Any) -> Fitted:
        seed = int(task.rng.integers(2**32))
        return family(**settings).fit(
            task.x, task.y, seed, weights=task.weights, classes=task.classes
        )

    return fit


@dataclass(frozen=True)
class _Kind:
    """One with no grid tunes itself. It trains on a sample of at most `most_rows`."""

    fit: Callable[..., Fitted]
    grid: dict[str, Sequence[Any]] = field(default_factory=dict)
    most_rows: float = math.inf


_KINDS = {
    "linear": _Kind(_linear),
    "quadratic": _Kind(_quadratic),
    "svr": _Kind(
        _svr,
        {
            "C": (1, 10, 100, 1000, 10_000),
            "gamma": (0.01, 0.03, 0.1, 0.3, 1, 3),
            "epsilon": (0.01, 0.2),
        },
        5000,
    ),
    "forest": _Kind(_forest, {"share": (0.33, 0.67, 1.0), "leaf": (1, 5)}),
    "boosting": _Kind(_of_family(Boosting), {"trees": (40, 120, 400), "depth": (2, 3, 5)}),
    "process": _Kind(_of_family(Kriging), {"kernel": ("smooth", "matern", "rough")}, 2048),
}


class Rival(Family):
    """Any further field is a setting of its grid: one value, or a list of one for each output."""

    model_config = ConfigDict(extra="allow")
    regions: ClassVar = (Region("rival", {"family": "rival"}, lambda *_: {}, lambda _: {}),)
    holds_rows: ClassVar = True

    model: str

    def grid(self) -> list[Values]:
        grid = _KINDS[self.model].grid
        return [dict(zip(grid, point, strict=True)) for point in product(*grid.values()) if point]

    def with_points(self, points: Sequence[Values]) -> Self:
        """With a point of its grid for each output."""
        return self.model_copy(update={name: [p[name] for p in points] for name in points[0]})

    def for_outputs(self, outputs: Array) -> Self:
        return self.with_points([*map(self._point, outputs.tolist())])

    def trained_rows(self, shape: Shape) -> int:
        return int(min(shape.rows, _KINDS[self.model].most_rows))

    def describe(self) -> str:
        return self.model

    def check(self, shape: Shape) -> None:
        terms = (shape.inputs + 1) * (shape.inputs + 2) // 2
        if self.model == "quadratic" and shape.rows * terms > _MOST_TERMS:
            raise ValueError(
                f"quadratic would have {terms:,} terms on {shape.rows:,} rows; the limit is "
                f"{_MOST_TERMS:,} cells. Leave it out, or give fewer --inputs."
            )

    def _point(self, output: int) -> Values:
        given = (self.model_extra or {}).items()
        return {name: each[output] if isinstance(each, list) else each for name, each in given}

    def _seconds(self, shape: Shape) -> float:
        """No search weighs its cost."""
        return 0.0

    def _fit(self, task: Task) -> Fitted:
        kind, outputs = _KINDS[self.model], task.y.shape[1]
        if not kind.grid:
            return kind.fit(task)
        parts = (kind.fit(_of_output(task, n), **self._point(n)) for n in range(outputs))
        return Parts(tuple(parts), np.eye(outputs, dtype=bool))


def _of_output(task: Task, output: int) -> Task:
    classes = None if task.classes is None else task.classes[[output]]
    return replace(task, y=task.y[:, [output]], classes=classes)
