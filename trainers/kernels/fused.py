"""Errors and gradients in one Triton kernel, which keeps hidden values out of memory.

A program adds up one part of one job's rows and writes its own sums, so no sum depends on timing
or on the other jobs. Layers are padded with zeros to WIDTHS, which are powers of two.
"""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

kernel: Callable[[Any], Any] = triton.jit


@kernel
def _places(layer: tl.tuple, SOURCES: tl.constexpr, UNITS: tl.constexpr) -> tl.tuple:
    """Where a layer's weights and biases lie in the flat vector, each with its mask."""
    start, fan_in, units, skew = layer
    unit = tl.arange(0, UNITS)
    source = tl.arange(0, SOURCES)[:, None] - skew * unit[None, :]
    real = (unit[None, :] < units) & (source >= 0) & (source < fan_in)
    return (
        start + unit[None, :] * fan_in + source,
        real,
        start + units * fan_in + unit,
        unit < units,
    )


@kernel
def _activate(z: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    if ACTIVATION == "tanh":
        z = 1 - 2 / (1 + tl.exp2(2.8853900817779268 * z))
    elif ACTIVATION == "sigmoid":
        z = tl.sigmoid(z)
    else:
        z = tl.where(z < 0, 0.0, z)
    return z


@kernel
def _slope(value: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    if ACTIVATION == "tanh":
        slope = 1 - value * value
    elif ACTIVATION == "sigmoid":
        slope = value - value * value
    else:
        slope = tl.where(value > 0, 1.0, 0.0)
    return slope


@kernel
def add_up(
    cells: tl.tensor,
    loss_weights: tl.tensor,
    weights: tl.tensor,
    order: tl.tensor,
    sums: tl.tensor,
    rows: tl.tensor,
    count: tl.tensor,
    tiles: tl.tensor,
    size: tl.tensor,
    layers: tl.tuple,
    COLUMNS: tl.constexpr,
    WIDTHS: tl.constexpr,
    ACTIVATION: tl.constexpr,
    TILE: tl.constexpr,
    GRADIENT: tl.constexpr,
) -> None:
    """Write the squared errors of `count` rows, after the gradient if that is asked for."""
    part, job = tl.program_id(1), tl.program_id(2).to(tl.int64)
    particle = job * tl.num_programs(0) + tl.program_id(0)
    cells += job * (rows + 1) * COLUMNS
    weights += particle * size
    LAST: tl.constexpr = len(layers) - 1
    OUTPUTS: tl.constexpr = WIDTHS[LAST + 1]
    matrices, biases, by_matrix, by_bias = (), (), (), ()
    for k in tl.static_range(LAST + 1):
        place, real, bias_place, bias_real = _places(layers[k], WIDTHS[k], WIDTHS[k + 1])
        matrices += (tl.load(weights + place, real, 0.0),)
        biases += (tl.load(weights + bias_place, bias_real, 0.0),)
        by_matrix += (tl.zeros_like(matrices[k]),)
        by_bias += (tl.zeros_like(biases[k]),)
    inputs, outputs = layers[0][1], layers[LAST][2]
    column, output = tl.arange(0, WIDTHS[0])[None, :], tl.arange(0, OUTPUTS)[None, :]
    importance = tl.load(loss_weights + output, output < outputs, 0.0)
    squares = tl.zeros((TILE, OUTPUTS), tl.float32)
    for tile in range(tiles):
        row = (part * tiles + tile) * TILE + tl.arange(0, TILE)
        if order is not None:
            row = tl.load(order + job * count + row, row < count, rows)
        line = cells + tl.minimum(row, rows).to(tl.int64)[:, None] * COLUMNS
        signals = (tl.load(line + column, column < COLUMNS, 0.0),)
        for k in tl.static_range(LAST):
            z = tl.dot(signals[k], matrices[k], input_precision="ieee") + biases[k][None, :]
            signals += (_activate(z, ACTIVATION),)
        error = tl.dot(signals[LAST], matrices[LAST], input_precision="ieee")
        error += biases[LAST][None, :] - tl.load(line + inputs + output, output < outputs, 0.0)
        delta = error * importance * tl.load(line + inputs + outputs)
        squares += delta * error
        if GRADIENT:
            new_matrix, new_bias = (), ()
            for k in tl.static_range(LAST, -1, -1):
                added = tl.dot(signals[k].T, delta, by_matrix[k], input_precision="ieee")
                new_matrix = (added,) + new_matrix  # noqa: RUF005
                new_bias = (by_bias[k] + tl.sum(delta, 0),) + new_bias  # noqa: RUF005
                if k:
                    delta = tl.dot(delta, matrices[k].T, input_precision="ieee")
                    delta *= _slope(signals[k], ACTIVATION)
            by_matrix, by_bias = new_matrix, new_bias
    width = size + 1 if GRADIENT else 1
    sums += (particle * tl.num_programs(1) + part) * width
    tl.store(sums + width - 1, tl.sum(squares))
    if GRADIENT:
        for k in tl.static_range(LAST + 1):
            place, real, bias_place, bias_real = _places(layers[k], WIDTHS[k], WIDTHS[k + 1])
            tl.store(sums + place, by_matrix[k], real)
            tl.store(sums + bias_place, by_bias[k], bias_real)
