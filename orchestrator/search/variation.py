"""Settings near those of another trial, for far less than a proposal costs."""

import math
import random
from collections.abc import Mapping
from typing import Any

from trainers.ranges import Choices, Dimension

_STEP = 0.1  # the deviation of a number's move, in its range
_REDRAWN = 0.1  # the chance that a choice is made anew


class Variation:
    """A `Pick`. The family stays, and whatever the leader lacks is drawn from its whole range."""

    def __init__(self, leader: Mapping[str, Any], seed: int) -> None:
        self._leader, self._random = leader, random.Random(seed)
        self._values: dict[str, Any] = {}

    def __call__(self, name: str, dimension: Dimension) -> Any:
        if name not in self._values:
            self._values[name] = self._draw(name, dimension)
        return self._values[name]

    def _draw(self, name: str, dimension: Dimension) -> Any:
        led, draws = name in self._leader and self._leader[name] in dimension, self._random
        if isinstance(dimension, Choices):
            kept = led and (name == "family" or draws.random() > _REDRAWN)
            return self._leader[name] if kept else draws.choice(dimension.values)
        warp, unwarp = (math.log, math.exp) if dimension.log else (float, float)
        low, high = warp(dimension.low), warp(dimension.high)
        place = draws.uniform(low, high)
        if led:
            place = draws.gauss(warp(self._leader[name]), _STEP * (high - low))
            place = max(place, 2 * low - place) if place < high else 2 * high - place  # reflected
        value = min(max(unwarp(place), dimension.low), dimension.high)
        return round(value) if dimension.integer else float(value)
