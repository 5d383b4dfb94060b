"""A dense network that may work in logarithms, as its teacher did."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import ClassVar

import numpy as np

from trainers.arrays import Array
from trainers.diagnose import Diagnosis
from trainers.families.base import Region, Task
from trainers.families.dense.family import Dense
from trainers.fitted.network import Layer, Network, Piecewise
from trainers.preprocess.line import ridge
from trainers.ranges import Values
from trainers.settings import setting

_KNOTS = 65  # of a logarithm, which every export can then spell as a piecewise line
_BEYOND = 3.0  # times the inputs' range, over which it runs
_FAR = 1e3  # spans, beyond which a plain input or output is never asked for
_JUDGING_ROWS = 1500


class Pupil(Dense):
    regions: ClassVar = (Region("compact", {"family": "pupil"}, lambda *_: {}, lambda _: {}),)

    logs: bool = setting(
        False, "Take logarithms of inputs and outputs where that straightens them."
    )

    @property
    def region(self) -> Region:
        return self.regions[0]

    def flat(self, changed_only: bool = False) -> Values:
        return self.region.mark | super().flat(changed_only)

    def diagnose(self, *_: object, **__: object) -> list[Diagnosis]:
        """Its settings are not the user's to change."""
        return []

    def _fit_all(self, tasks: Sequence[Task]) -> list[Network]:
        if not self.logs:
            return super()._fit_all(tasks)
        return [self._fit_in_logs(task) for task in tasks]

    def _fit_in_logs(self, task: Task) -> Network:
        features, logged = _straightest(task.x, task.y)
        x, y = features.apply(task.x) if features else task.x, _logarithms(task.y, logged)
        [network] = super()._fit_all([replace(task, x=x, y=y)])
        *hidden, last = network.layers
        layers = (*hidden, *_raised(last, y, logged)) if logged.any() else network.layers
        return replace(network, layers=layers, piecewise=features)


def _straightest(x: Array, y: Array) -> tuple[Piecewise | None, Array]:
    """The units in which a parabola per input fits best: features, and which outputs to log."""
    features, positive = _log_features(x), y.min(axis=0) > 0
    x, y = x[:_JUDGING_ROWS], y[:_JUDGING_ROWS]
    misses = []
    for inputs, logged in product((x, features.apply(x)), (False & positive, positive)):
        terms = np.hstack([inputs, (inputs - inputs.mean(axis=0)) ** 2])
        fitted = ridge(terms, _logarithms(y, logged)).predict(terms)
        fitted = np.where(logged, np.exp(np.minimum(fitted, 700)), fitted)
        misses.append(((fitted - y) ** 2).mean(axis=0) + 1e-300)
    table = np.log(misses).reshape(2, 2, -1)
    chosen = table.min(axis=1).sum(axis=1).argmin()
    return features if chosen else None, table[chosen, 1] < table[chosen, 0]


def _log_features(x: Array) -> Piecewise:
    """The logarithm of each positive input, and any other as it is."""
    knots, values = [], []
    for low, high in zip(x.min(axis=0), x.max(axis=0), strict=True):
        if low > 0:
            knots.append(np.geomspace(low / _BEYOND, high * _BEYOND, _KNOTS))
        else:
            knots.append(np.linspace(-_FAR, _FAR, _KNOTS) * (max(high, -low) or 1))
        values.append(np.log(knots[-1]) if low > 0 else knots[-1])
    return Piecewise(np.arange(x.shape[1]), np.array(knots), np.array(values))


def _logarithms(y: Array, logged: Array) -> Array:
    return np.where(logged, np.log(np.where(logged, y, 1)), y)


def _raised(last: Layer, y: Array, logged: Array) -> tuple[Layer, Layer]:
    """Layers that give exp of what `last` gives for the logged outputs, and the others unchanged.

    An exponential unit is exp(z) below 0 and 1 + z above, so an offset decides which it does.
    """
    top, unit = y.max(axis=0), np.where(logged, 1, np.ptp(y, axis=0) + 1e-300)
    offset = np.where(logged, top + 1, top - _FAR * unit)
    scale = np.where(logged, np.exp(offset * logged), unit)
    units = Layer(last.weights / unit, (last.bias - offset) / unit, "exponential")
    return units, Layer(np.diag(scale), np.where(logged, 0, offset - unit), "linear")
