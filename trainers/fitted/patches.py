"""Networks that each answer for the rows nearest to their own centre."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array
from trainers.fitted.base import Fitted, by_number, numbered
from trainers.fitted.network import Network


@dataclass(frozen=True)
class Patches(Fitted):
    """`distances` is a linear map from inputs to each centre's distance, but for a common part."""

    distances: Network
    networks: tuple[Network, ...]

    def predict(self, x: Array) -> Array:
        nearest = self.distances.predict(x).argmin(axis=1)
        result = np.empty((len(x), len(self.networks[0].layers[-1].bias)))
        for index in np.unique(nearest):
            result[nearest == index] = self.networks[index].predict(x[nearest == index])
        return result

    def to_arrays(self) -> dict[str, Array]:
        return {"patches": np.array(len(self.networks))} | numbered(self.distances, *self.networks)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Patches:
        distances, *networks = map(Network.from_arrays, by_number(arrays))
        return cls(distances, tuple(networks))

    @property
    def work(self) -> int:
        return self.distances.work + self.networks[0].work
