"""A trained network: dense layers that map raw inputs to raw outputs, in plain NumPy."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from trainers.arrays import Array
from trainers.fitted.base import Fitted

_BLOCK_CELLS = 32_768  # activations per block of rows: small enough to stay in cache


def _sigmoid(z: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * z)  # unlike exp, cannot overflow
    return result


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "relu": lambda z: np.maximum(z, 0.0),
    "linear": lambda z: z,
    "exponential": lambda z: np.exp(np.minimum(z, 0.0)) + np.maximum(z, 0.0),
    "radial": lambda z: np.exp(-np.sqrt(np.maximum(z, 0.0))),
}


@dataclass(frozen=True)
class Layer:
    """activation(x @ weights + bias); `weights` is inputs x units.

    A radial layer adds the sum of x squared too, which makes the total a squared distance.
    """

    weights: Array
    bias: Array
    activation: str

    def apply(self, x: Array) -> Array:
        # NumPy adds a bias slowly along short rows, so narrow layers are laid out by unit.
        z = np.matmul(x, self.weights, order="F" if len(self.bias) < 32 else "C")
        z += self.bias
        if self.activation == "radial":
            z += np.einsum("ri,ri->r", x, x)[:, None]
        return ACTIVATIONS[self.activation](z)


@dataclass(frozen=True)
class Piecewise:
    """Piecewise-linear features: feature j is interp(x[:, source[j]], knots[j], values[j]).

    Knots rise strictly along each row, and a feature is constant beyond its outer knots.
    """

    source: Array
    knots: Array
    values: Array

    def apply(self, x: Array) -> Array:
        features, (ramps, others) = np.empty((len(self.source), len(x))), self._kinds
        columns = x.T[self.source[ramps]]
        (low, high), (start, end) = (
            each[ramps, :2].T[:, :, None] for each in (self.knots, self.values)
        )
        np.clip(columns, low, high, out=columns)
        features[ramps] = (columns - low) * ((end - start) / (high - low)) + start
        for j in others:
            features[j] = np.interp(x[:, self.source[j]], self.knots[j], self.values[j])
        return features.T

    @cached_property
    def _kinds(self) -> tuple[Array, list[int]]:
        """The features that are flat from their second knot on need no search."""
        is_ramp = (self.values[:, 1:] == self.values[:, 1:2]).all(axis=1)
        return np.flatnonzero(is_ramp), np.flatnonzero(~is_ramp).tolist()


@dataclass(frozen=True)
class Network(Fitted):
    """Optional piecewise features, then dense layers. All scaling is folded into them."""

    layers: tuple[Layer, ...]
    piecewise: Piecewise | None = None

    @classmethod
    def line(cls, slopes: Array, offsets: Array) -> Network:
        return cls((Layer(slopes, offsets, "linear"),))

    def mapped(self, matrix: Array) -> Network:
        """The network whose outputs are these times a matrix. A last layer is always linear."""
        *hidden, last = self.layers
        return replace(
            self, layers=(*hidden, Layer(last.weights @ matrix, last.bias @ matrix, "linear"))
        )

    def predict(self, x: Array) -> Array:
        widest = max(len(layer.bias) for layer in self.layers)
        step = max(256, _BLOCK_CELLS // widest)
        result = np.empty((len(x), len(self.layers[-1].bias)))
        for start in range(0, len(x), step):
            signal = np.asarray(x[start : start + step], dtype=np.float64)
            if self.piecewise:
                signal = self.piecewise.apply(signal)
            for layer in self.layers:
                signal = layer.apply(signal)
            result[start : start + step] = signal
        return result

    @property
    def work(self) -> int:
        return sum(layer.weights.size for layer in self.layers)

    @property
    def holds_rows(self) -> bool:
        return any(layer.activation == "radial" for layer in self.layers)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"activations": np.array([layer.activation for layer in self.layers])}
        for index, layer in enumerate(self.layers):
            arrays |= {f"weights{index}": layer.weights, f"bias{index}": layer.bias}
        return arrays | (asdict(self.piecewise) if self.piecewise else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Network:
        layers = tuple(
            Layer(arrays[f"weights{index}"], arrays[f"bias{index}"], str(activation))
            for index, activation in zip(count(), arrays["activations"])
        )
        if "source" not in arrays:
            return cls(layers)
        return cls(layers, Piecewise(arrays["source"], arrays["knots"], arrays["values"]))
