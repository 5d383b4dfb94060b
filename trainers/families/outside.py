"""Any scikit-learn regressor, copied into a network.

Nothing stored may be a pickle or need the user's code. So each job fits the regressor, has it
label made-up inputs, and trains a network on those labels. That network is what is scored.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict

from trainers.arrays import Array, Shape
from trainers.families.base import Family, Region, Task
from trainers.families.pupil.made_up import made_up_inputs
from trainers.families.pupil.sizes import lesson_size, quick_pupils
from trainers.fitted.base import Fitted
from trainers.outside import failure, short_name

_FAITHFUL = 0.02  # a copy's RMSE, in deviations of the labels, at which no other is tried
_FITTING = 2e-6  # a guess at the regressor's seconds per cell


class Outside(Family):
    """`family` names the regressor or its factory; any other field is one of its parameters."""

    model_config = ConfigDict(extra="allow")

    is_distilled: ClassVar[bool] = True

    family: str

    @property
    def region(self) -> Region:
        mark = {"family": self.family}
        return Region(short_name(self.family), mark, lambda *_: {}, lambda _: {1: {}}, ())

    def describe(self) -> str:
        return f"a network distilled from {super().describe()}"

    def regressor(self, code: Mapping[str, Any]) -> Any:
        from sklearn.base import clone

        if (given := code.get(self.family)) is None:
            raise ValueError(f"The family {self.family} is not among this command's families.")
        is_made = hasattr(given, "fit") and not isinstance(given, type)
        try:
            return clone(given if is_made else given()).set_params(**self.model_extra or {})
        except Exception as error:
            raise ValueError(
                f"The family {self.family} gave {failure(error)}. It must return a scikit-learn "
                "regressor that has the parameters in `space`."
            ) from error

    def _seconds(self, shape: Shape) -> float:
        made_up = replace(shape, rows=lesson_size(shape))
        fitting = _FITTING * (shape.rows + made_up.rows) * shape.inputs * shape.outputs
        return fitting + sum(copy.seconds(made_up) for copy in quick_pupils(shape))

    def _fit(self, task: Task) -> Fitted:
        x = made_up_inputs(task.x, lesson_size(task.shape), task.rng)
        try:
            labels = np.column_stack([self._teacher(task, y).predict(x) for y in task.y.T])
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"{self.family} gave {failure(error)}.") from error
        if not np.isfinite(labels).all():
            raise ValueError(f"{self.family} predicted values that are not finite.")
        judged, seed, tried = len(x) // 10, int(task.rng.integers(2**32)), []
        for copy in quick_pupils(task.shape):
            network = copy.fit(
                x[judged:], labels[judged:], seed, threads=task.threads.count, device=task.device
            )
            misses = (network.predict(x[:judged]) - labels[:judged]) / (labels.std(axis=0) + 1e-300)
            tried.append((np.sqrt((misses**2).mean(axis=0)).mean(), network))
            if tried[-1][0] < _FAITHFUL:
                break
        return replace(min(tried, key=lambda pair: pair[0])[1], record={})

    def _teacher(self, task: Task, y: Array) -> Any:
        regressor = self.regressor(task.code)
        for name, value in regressor.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                regressor.set_params(**{name: int(task.rng.integers(2**31))})
        if task.weights is None:
            regressor.fit(task.x, y)
            return regressor
        from sklearn import config_context

        # With routing enabled, each step would have to request the weights.
        with config_context(enable_metadata_routing=False):
            regressor.fit(task.x, y, **{_find_weight_parameter(regressor): task.weights})
        return regressor


def _find_weight_parameter(regressor: Any) -> str:
    """Return the keyword of `regressor.fit` that takes row weights to its innermost estimator."""
    if hasattr(regressor, "steps"):
        name, last_step = regressor.steps[-1]
        return f"{name}__{_find_weight_parameter(last_step)}"
    # TransformedTargetRegressor and the cross-validated searches pass their keywords on unchanged.
    inner = getattr(regressor, "regressor", None)
    if hasattr(regressor, "cv") and hasattr(regressor, "refit"):
        inner = getattr(regressor, "estimator", None)
    return "sample_weight" if inner is None else _find_weight_parameter(inner)
