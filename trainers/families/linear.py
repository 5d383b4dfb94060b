"""Ridge regression, or for classes logistic regression, stored as a network of one layer."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from trainers.arrays import Shape
from trainers.families.base import CALL, Family, Region, Task
from trainers.families.logistic import logistic
from trainers.fitted.network import Network
from trainers.preprocess.line import PENALTIES, ridge
from trainers.ranges import Choices, Pick, Range, Values
from trainers.settings import setting

_SVD = 3e-10  # seconds per row and pair of inputs
_SEARCH, _LOGISTIC = 0.08, 1e-6  # seconds for a logistic regression, and more per row and slope
_LAST_VALUE: Values = {"path": "last", "penalty": 1e15}  # no slope is left, only a steady drift


def _draw(pick: Pick, shape: Shape) -> Values:
    match pick("penalty_rule", Choices(("auto", "fixed", *_special_rules(shape)))):
        case "logistic":
            return {"logistic": True, "path": "none"}
        case "last":
            return dict(_LAST_VALUE)
        case "fixed":
            return {"penalty": pick("penalty", Range(1e-4, 1e4, log=True))}
    return {"penalty": "auto"}


def _special_rules(shape: Shape) -> list[str]:
    return [
        rule for rule, suits in (("logistic", shape.classes), ("last", shape.forecast)) if suits
    ]


def _starts(shape: Shape) -> dict[int, Values]:
    rules = enumerate(["auto", *_special_rules(shape)], 1)
    return {place: {"penalty_rule": rule} for place, rule in rules}


class Linear(Family):
    regions: ClassVar = (Region("linear", {"family": "linear"}, _draw, _starts),)
    seeds_differ: ClassVar = False

    penalty: Annotated[float, Field(ge=0)] | Literal["auto"] = setting(
        "auto",
        "Factor of the squared weights of scaled inputs; auto leaves one row out, per output.",
    )
    logistic: bool = setting(False, "Fit classes by logistic regression, not by least squares.")

    @property
    def has_line(self) -> bool:
        return True

    def describe(self) -> str:
        is_last = _LAST_VALUE.items() <= self.flat().items()
        return "last value" if is_last else super().describe()

    def _seconds(self, shape: Shape) -> float:
        rank = min(shape.rows, shape.inputs)
        searched = _SEARCH + _LOGISTIC * shape.rows * shape.inputs * shape.outputs
        least_squares = 40 * CALL + _SVD * shape.rows * rank * (shape.inputs + 3 * shape.outputs)
        return least_squares + self.logistic * searched

    def _fit(self, task: Task) -> Network:
        penalties = PENALTIES if self.penalty == "auto" else np.array([max(self.penalty, 1e-12)])
        network = ridge(task.x, task.y, task.weights, penalties)
        if self.logistic and task.classes is not None and self.path == "none":
            [line] = network.layers
            for label in np.unique(task.classes[task.classes >= 0]):
                own = task.classes == label
                found = logistic(task.x, task.y[:, own], task.weights, task.rng)
                line.weights[:, own], line.bias[own] = found.weights, found.bias
        return network
