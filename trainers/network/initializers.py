"""Starting weights. Every method draws each layer from an interval."""

import math

import numpy as np

from trainers.arrays import Array
from trainers.network.architecture import Architecture, Span
from trainers.settings import Settings


def draw_weights(
    architecture: Architecture, settings: Settings, x: Array, rng: np.random.Generator, count: int
) -> Array:
    """`count` rows of float32 weights for a network on the scaled inputs `x`."""
    weights = 2 * rng.random((count, architecture.size), dtype=np.float32) - 1
    for span in architecture.spans:
        if settings.init == "nguyen-widrow" and span.activation != "linear":
            _nguyen_widrow(weights, span)
        elif settings.init == "sodhi-chandra" and span.activation != "linear":
            _sodhi_chandra(weights, span)
        else:
            weights[:, span.start : span.stop] *= _half_width(span, settings, x)
    return weights


def _half_width(span: Span, settings: Settings, x: Array) -> float:
    match settings.init:
        case "uniform":
            return 1.0
        case "glorot":
            return math.sqrt(6 / (span.fan_in + span.units / span.groups))
        case "boers-kuiper":
            return 3 / math.sqrt(span.fan_in)
        case "kim-ra":
            return math.sqrt(settings.rate / span.fan_in)
        case "drago-ridella":
            mean_square = 0.3 if span.start else float(np.vdot(x, x)) / x.size
            return 1.3 / math.sqrt(1 + span.fan_in * mean_square)
    return 0.5  # the output layer, for methods that speak only of hidden units


def _nguyen_widrow(weights: Array, span: Span) -> None:
    length = 0.7 * span.units ** (1 / span.fan_in)
    by_unit = weights[:, span.weights].reshape(len(weights), span.units, span.fan_in)  # a view
    by_unit *= length / np.maximum(np.linalg.norm(by_unit, axis=2, keepdims=True), 1e-12)
    weights[:, span.biases] *= length


def _sodhi_chandra(weights: Array, span: Span) -> None:
    """Each unit has its own interval; side by side they cover about -1 to 1."""
    width = 1 / max(1, span.units - 1)
    centres = (2 * np.arange(span.units) - (span.units - 1)) * width
    layer = weights[:, span.start : span.stop]
    layer *= width
    layer += np.concatenate([np.repeat(centres, span.fan_in), centres])
