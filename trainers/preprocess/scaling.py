"""Screening, features, scaling and PCA: fitted on a job's rows, then folded into its network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from trainers.arrays import Array
from trainers.devices import Tensor, column_dots, fetch, library, send
from trainers.fitted.network import Layer, Network, Piecewise
from trainers.preprocess.piecewise import fit_piecewise
from trainers.settings import Preparation

_BLOCK_CELLS = 2**18  # float64 work is done in blocks, so the table is never copied whole
_DEVICE_CELLS = 2**24
_ROUNDING = 1e-14  # a spread below this share of a column's size is not information
_NULL_VARIANCE = 1e-13  # of a component, as a share of the first one's


@dataclass(frozen=True)
class Scaler:
    """((piecewise(raw) - centre) * factor)[:, kept] @ rotation. A constant column has factor 0.

    Without `kept`, `rotation` and `piecewise`, the raw table may be on a device.
    """

    centre: Array
    factor: Array
    kept: Array | slice
    rotation: Array | None = None
    piecewise: Piecewise | None = None

    @property
    def spread(self) -> Array:
        return _inverse(self.factor)

    def apply(self, raw: Tensor) -> Array:
        """The scaled table. Only here, with offsets gone, do values become float32."""
        scaled = np.empty((len(raw), self.apply_exactly(raw[:0]).shape[1]), dtype=np.float32)
        for rows in _blocks(raw, len(self.centre)):
            block = self.apply_exactly(raw[rows])
            if (xp := library(block)) is np:
                scaled[rows] = block
            else:
                xp.from_numpy(scaled[rows]).copy_(block.float())
        return scaled

    def apply_exactly(self, raw: Tensor) -> Tensor:
        if self.piecewise:
            raw = self.piecewise.apply(raw)
        scaled = ((raw - send(self.centre, raw)) * send(self.factor, raw))[:, self.kept]
        return scaled if self.rotation is None else scaled @ self.rotation

    def before(self, layer: Layer) -> Layer:
        """The layer that does on raw (or piecewise) inputs what `layer` does on scaled ones."""
        weights = np.zeros((len(self.centre), len(layer.bias)))
        weights[self.kept] = (
            layer.weights if self.rotation is None else self.rotation @ layer.weights
        )
        weights *= self.factor[:, None]
        return Layer(weights, layer.bias - self.centre @ weights, layer.activation)

    def after(self, layer: Layer) -> Layer:
        """The layer that gives raw outputs where `layer` gives scaled ones."""
        spread = self.spread
        return Layer(layer.weights * spread, layer.bias * spread + self.centre, layer.activation)


@dataclass(frozen=True)
class Scaling:
    inputs: Scaler
    outputs: Scaler

    @classmethod
    def fit(cls, settings: Preparation, x: Array, y: Array, piecewise: bool = False) -> Scaling:
        """`piecewise` asks for such features even where the settings do not."""
        inputs = _fit_scaler(x, "standard" if settings.pca else settings.scaling)
        if 0 < settings.screen < x.shape[1]:
            inputs = replace(inputs, kept=most_telling(x, y, settings.screen))
        if settings.ranks or settings.bins or piecewise:
            columns = np.arange(x.shape[1])[inputs.kept]
            features = fit_piecewise(x, columns, settings.ranks, settings.bins)
            ones = np.ones(len(features.source))
            inputs = Scaler(0 * ones, ones, slice(None), piecewise=features)
        if settings.pca:
            inputs = replace(inputs, rotation=_components(inputs, x, settings.pca))
        return cls(inputs, _fit_scaler(y, settings.scaling))

    def fold(self, layers: list[Layer]) -> Network:
        """The network on raw inputs and outputs."""
        first, *middle, last = layers
        folded = (self.inputs.before(first), *middle, self.outputs.after(last))
        return Network(folded, self.inputs.piecewise)


def _fit_scaler(raw: Tensor, method: str) -> Scaler:
    xp = library(raw)
    low, high = fetch(xp.amin(raw, 0)), fetch(xp.amax(raw, 0))
    if not np.isfinite(high - low).all():
        raise ValueError("The table holds NaN or infinite values; remove or impute them.")
    half_range = np.where(high - low > _ROUNDING * np.abs(high), (high - low) / 2, 0.0)
    ranged = Scaler((low + high) / 2, _inverse(half_range), slice(None))
    if method == "range":
        return ranged
    # Moments of the ranged values neither overflow nor cancel.
    sums, squares = np.zeros((2, raw.shape[1]))
    for rows in _blocks(raw):
        block = ranged.apply_exactly(raw[rows])
        sums += fetch(xp.einsum("ij->j", block))
        squares += fetch(column_dots(block, block))
    mean = sums / len(raw)
    deviation = half_range * np.sqrt(squares / len(raw) - mean * mean)
    return Scaler(ranged.centre + half_range * mean, _inverse(deviation), slice(None))


def most_telling(x: Array, y: Array, count: int) -> Array:
    """The inputs with the strongest correlation to any one output."""
    inputs, outputs = _fit_scaler(x, "standard"), _fit_scaler(y, "standard")
    products = sum(inputs.apply_exactly(x[r]).T @ outputs.apply_exactly(y[r]) for r in _blocks(x))
    return np.sort(np.argsort(-np.abs(products).max(1), kind="stable")[:count])


def _components(scaler: Scaler, x: Array, share: float) -> Array:
    """The leading principal axes that hold `share` of the variance, scaled to deviation 1."""
    if len(x) < len(scaler.centre[scaler.kept]):
        _, singular, transposed = np.linalg.svd(scaler.apply_exactly(x), full_matrices=False)
        variances, axes = singular**2 / len(x), transposed.T
    else:
        blocks = (scaler.apply_exactly(x[rows]) for rows in _blocks(x))
        variances, axes = np.linalg.eigh(sum(block.T @ block for block in blocks) / len(x))
        variances, axes = variances[::-1], axes[:, ::-1]
    enough = np.searchsorted(np.cumsum(variances), share * variances.sum()) + 1
    count = max(1, min(int(enough), int(np.sum(variances > _NULL_VARIANCE * variances[0]))))
    rotation: Array = axes[:, :count] * _inverse(np.sqrt(variances[:count]))
    return rotation


def _inverse(values: Array) -> Array:
    return 1 / np.where(values > 0, values, np.inf)


def _blocks(table: Tensor, width: int = 0) -> Iterator[slice]:
    cells = _BLOCK_CELLS if library(table) is np else _DEVICE_CELLS
    step = max(256, cells // max(width, table.shape[1]))
    return (slice(start, start + step) for start in range(0, len(table), step))
