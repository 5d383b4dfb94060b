"""Where each layer's weights sit in the flat vector that swarms and refiners move."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from trainers.arrays import Array
from trainers.devices import runs_triton
from trainers.fitted.network import Layer
from trainers.settings import LayerSettings

# Beyond these, a tile of rows outgrows the fastest cache and BLAS takes over from the kernels.
WIDEST_TILE = 512
MOST_TILE_UNITS = 512

# How a device finds errors and gradients, and the widest layer that fits the kernel's registers.
Route = Literal["narrow", "matrices"]
_NARROW = 32


def hidden_units(hidden: int | str, offset: int, inputs: int, outputs: int) -> int:
    """The size of the first hidden layer: the number itself, or what the named rule gives."""
    root = math.ceil(math.sqrt(inputs * outputs))
    rules = {"half": math.ceil((inputs + outputs) / 2), "sqrt": root, "sqrt+1": root + 1}
    return max(1, offset + (hidden if isinstance(hidden, int) else rules[hidden]))


@dataclass(frozen=True)
class Span:
    """One layer: its weights unit by unit, then its biases.

    The units form equal groups, each reading its own `fan_in` signals. A dense layer is one
    group; the layer after the heads has one group per output.
    """

    start: int
    fan_in: int
    units: int
    groups: int
    activation: str

    @property
    def weights(self) -> slice:
        return slice(self.start, self.start + self.units * self.fan_in)

    @property
    def biases(self) -> slice:
        return slice(self.weights.stop, self.stop)

    @property
    def stop(self) -> int:
        return self.start + self.units * (self.fan_in + 1)


@dataclass(frozen=True)
class Architecture:
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, settings: LayerSettings, inputs: int, outputs: int) -> Architecture:
        first = hidden_units(settings.hidden, settings.hidden_offset, inputs, outputs)
        widths = [w for w in (inputs, first, settings.hidden2, settings.head * outputs) if w]
        spans, start = [], 0
        for fan_in, units in pairwise(widths):
            spans.append(Span(start, fan_in, units, 1, settings.activation))
            start = spans[-1].stop
        groups = outputs if settings.head else 1
        return cls((*spans, Span(start, widths[-1] // groups, outputs, groups, "linear")))

    @property
    def inputs(self) -> int:
        return self.spans[0].fan_in

    @property
    def outputs(self) -> int:
        return self.spans[-1].units

    @cached_property
    def size(self) -> int:
        """The number of weights and biases."""
        return self.spans[-1].stop

    @cached_property
    def units(self) -> int:
        return sum(span.units for span in self.spans)

    @property
    def large(self) -> bool:
        return self.inputs > WIDEST_TILE or self.units > MOST_TILE_UNITS

    @property
    def widths(self) -> list[int]:
        return [self.inputs, *(span.units for span in self.spans)]

    @property
    def is_narrow(self) -> bool:
        return max(self.widths) <= _NARROW

    def route(self, device: str) -> Route:
        return "narrow" if self.is_narrow and runs_triton(device) else "matrices"

    @cached_property
    def decayed(self) -> Array:
        """1 for each weight and 0 for each bias: decay leaves biases alone."""
        mask = np.zeros(self.size, dtype=np.float32)
        for span in self.spans:
            mask[span.weights] = 1
        return mask

    @cached_property
    def factors(self) -> Array:
        """For each weight, the unit that it feeds and the signal that it multiplies.

        Units are numbered through all layers. Before them come inputs, outputs and, at -1, a one.
        """
        factors, source, target = np.full((self.size, 2), -1), -self.inputs - self.outputs - 1, 0
        for span in self.spans:
            unit, signal = np.divmod(np.arange(span.units * span.fan_in), span.fan_in)
            signal += source + unit // (span.units // span.groups) * span.fan_in
            factors[span.weights] = np.transpose([target + unit, signal])
            factors[span.biases, 0] = target + np.arange(span.units)
            source, target = target, target + span.units
        return factors

    def layers(self, weights: Array) -> list[Layer]:
        """The flat vector as dense float64 layers; groups become a block-diagonal matrix."""
        layers = []
        for span in self.spans:
            blocks = weights[span.weights].reshape(span.groups, -1, span.fan_in)
            matrix = np.einsum("gui,gh->gihu", blocks, np.eye(span.groups))
            bias = weights[span.biases].astype(np.float64)
            layers.append(Layer(matrix.reshape(-1, span.units), bias, span.activation))
        return layers
