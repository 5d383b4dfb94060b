"""Fitness, gradient and J'J as batched matrix products, for NumPy's BLAS and for torch alike."""

from collections.abc import Iterator

from trainers.arrays import Array
from trainers.devices import Tensor, library, send
from trainers.network.architecture import Architecture, Span

Layers = list[tuple[Span, Tensor, Tensor]]

_CPU_CELLS = 2**18  # signals per block of rows: they should stay in cache
_GPU_CELLS = 2**26


class MatrixBackend:
    """Takes and gives arrays of the table's kind. Signals are particles x groups x units x rows."""

    def __init__(
        self,
        architecture: Architecture,
        x: Tensor,
        y: Tensor,
        loss_weights: Tensor,
        row_weights: Tensor | None = None,
    ) -> None:
        self._architecture = architecture
        self._xp, self._device = library(x), x.device
        self._cells = _CPU_CELLS if str(x.device) == "cpu" else _GPU_CELLS
        self._x, self._y, self._loss_weights = x, y, loss_weights[:, None]
        self._row_weights = self._xp.ones_like(x[:, 0]) if row_weights is None else row_weights

    def squared_errors(self, particles: Tensor, rows: slice) -> Tensor:
        """Each particle's weighted squared errors, summed over the rows."""
        batch = max(1, self._cells // (128 * self._architecture.units))
        sums = self._xp.zeros(len(particles), dtype=self._xp.float64, device=self._device)
        for start in range(0, len(particles), batch):
            weights = particles[start : start + batch]
            layers = self._layers(weights)
            for x, y, counts in self._blocks(rows, len(weights) * self._architecture.units):
                error = self._forward(layers, x)[-1] - y.T
                squares = (error * error * (counts * self._loss_weights)).sum((1, 2))
                sums[start : start + batch] += squares
        return sums

    def gradient(self, weights: Tensor, rows: slice | Tensor) -> Tensor:
        """The gradient of half the summed squared errors, followed by those errors."""
        layers = self._layers(weights[None])
        sums = self._xp.zeros(len(weights) + 1, dtype=self._xp.float32, device=self._device)
        for x, y, counts in self._blocks(rows, self._architecture.units):
            signals = self._forward(layers, x)
            error = signals.pop() - y.T
            delta = error * (counts * self._loss_weights)
            sums[-1] += (delta * error).sum()
            for span, source, deltas in self._backward(layers, signals, delta):
                sums[span.weights] += (deltas @ source.mT).reshape(-1)
                sums[span.biases] += deltas.sum(-1).reshape(-1)
        return sums

    def gram(self, weights: Tensor, output: int, factors: Array) -> Tensor:
        """J'J of one output in float64. `factors` are those of `fill_jacobian`."""
        xp, layers = self._xp, self._layers(weights[None])
        unit, signal = send(factors.T, weights)
        gram = xp.zeros((len(unit), len(unit)), dtype=xp.float64, device=self._device)
        for x, y, counts in self._blocks(slice(None), 2 * max(len(unit), self._architecture.units)):
            signals, delta = self._forward(layers, x), xp.zeros_like(y.T)
            delta[output] = xp.sqrt(counts)
            deltas = [
                d.reshape(-1, len(x)) for *_, d in self._backward(layers, signals[:-1], delta)
            ]
            values = xp.vstack([*(s[0] for s in signals[1:]), x.T, y.T, xp.ones_like(counts)])
            jacobian = xp.vstack(deltas[::-1]).double()[unit] * values[signal]
            gram += jacobian @ jacobian.T
        return gram

    def _backward(
        self, layers: Layers, signals: list[Tensor], delta: Tensor
    ) -> Iterator[tuple[Span, Tensor, Tensor]]:
        """Each layer, from the last, with what it reads and its deltas. Uses up `signals`."""
        for span, matrix, _ in reversed(layers):
            source = signals.pop().reshape(span.groups, span.fan_in, -1)
            delta = delta.reshape(span.groups, -1, source.shape[-1])
            yield span, source, delta
            if signals:
                delta = matrix[0].mT @ delta
                delta *= _slope(self._architecture.spans[0].activation, source)

    def _layers(self, weights: Tensor) -> Layers:
        layers = []
        for span in self._architecture.spans:
            # All particles read the same inputs, so their first layers stack into one matrix.
            stack = (len(weights), span.groups) if span.start else (1, 1)
            matrix = weights[:, span.weights].reshape(*stack, -1, span.fan_in)
            layers.append((span, matrix, weights[:, span.biases, None]))
        return layers

    def _forward(self, layers: Layers, x: Tensor) -> list[Tensor]:
        signals = [x.T]
        for span, matrix, biases in layers:
            source = signals[-1].reshape(-1, span.groups, span.fan_in, len(x))
            z = (matrix @ source).reshape(-1, span.units, len(x))
            z += biases
            signals.append(self._activate(span.activation, z))
        return signals

    def _activate(self, activation: str, z: Tensor) -> Tensor:
        if activation == "tanh":
            return self._xp.tanh(z, out=z)
        if activation == "sigmoid":
            return 0.5 + 0.5 * self._xp.tanh(0.5 * z)
        if activation == "relu":
            return self._xp.maximum(z, self._xp.zeros_like(z[0, 0]), out=z)
        return z

    def _blocks(self, rows: slice | Tensor, width: int) -> list[list[Tensor]]:
        table = self._x[rows], self._y[rows], self._row_weights[rows]
        step = max(128, self._cells // width)
        return [[part[i : i + step] for part in table] for i in range(0, len(table[0]), step)]


def _slope(activation: str, value: Tensor) -> Tensor:
    if activation == "tanh":
        return 1 - value * value
    return value - value * value if activation == "sigmoid" else value > 0
