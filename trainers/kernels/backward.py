"""Backpropagation over tiles of rows: the loss gradient and rows of the Jacobian."""

from typing import Any

from trainers.arrays import Array
from trainers.kernels.forward import count_units, forward, weighted_sums
from trainers.kernels.jit import compiled, inlined
from trainers.kernels.simd import (
    TILE_ROWS,
    Pointer,
    Vector,
    aligned,
    at,
    keep_loops_rolled,
    load,
    splat,
    store,
    total,
    where_above,
)
from trainers.kernels.tiles import SIGMOID, TANH

CHUNK = 16  # tiles whose products are added up in registers before lanes are summed


@inlined
def _backward(blocks: Array, weights: Pointer, signals: Pointer, deltas: Pointer) -> None:
    """From the outputs' deltas, fill in those of the hidden units."""
    keep_loops_rolled()
    activation = blocks[0].activation
    for index in range(len(blocks) - 1, 0, -1):
        block = blocks[index]
        later, earlier = at(deltas, block.target * TILE_ROWS), at(deltas, block.source * TILE_ROWS)
        matrix = at(weights, block.weights)
        weighted_sums(block.fan_in, matrix, (1, block.fan_in), later, block.units, earlier)
        for unit in range(block.source, block.source + block.fan_in):
            value = load(signals, unit)
            if activation == TANH:
                slope = 1.0 - value * value
            elif activation == SIGMOID:
                slope = value - value * value
            else:
                slope = where_above(value, 0.0, 1.0, 0.0)
            store(deltas, unit, load(deltas, unit) * slope)


@inlined
def _add_totals(sums: Pointer, count: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    sums[0] += total(a)
    if count > 1:
        sums[1] += total(b)
    if count > 2:
        sums[2] += total(c)
    if count > 3:
        sums[3] += total(d)


@inlined
def _add_products(
    block: Any, deltas: Pointer, source: Pointer, steps: Any, tiles: int, gradient: Array
) -> None:
    """Add delta x input over the tiles to each weight's gradient, 2 units by 4 inputs at a time."""
    keep_loops_rolled()
    inputs, units = block.fan_in, block.units
    for first in range(0, inputs, 4):
        left = inputs - first  # at the edges the last input or unit repeats, and is not stored
        second, third, fourth = min(1, left - 1), min(2, left - 1), min(3, left - 1)
        for unit in range(0, units, 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
            pair, values = at(deltas, unit * TILE_ROWS), at(source, first * TILE_ROWS)
            other = min(1, units - unit - 1)
            for _ in range(tiles):
                a, b = load(pair, 0), load(pair, other)
                a0, b0 = a0 + a * load(values, 0), b0 + b * load(values, 0)
                a1, b1 = a1 + a * load(values, second), b1 + b * load(values, second)
                a2, b2 = a2 + a * load(values, third), b2 + b * load(values, third)
                a3, b3 = a3 + a * load(values, fourth), b3 + b * load(values, fourth)
                pair, values = at(pair, steps[0]), at(values, steps[1])
            place = at(gradient, block.weights + unit * inputs + first)
            _add_totals(place, left, a0, a1, a2, a3)
            if other:
                _add_totals(at(place, inputs), left, b0, b1, b2, b3)
    for unit in range(units):
        bias = splat(0.0)
        for tile in range(tiles):
            bias += load(at(deltas, tile * steps[0]), unit)
        gradient[block.biases + unit] += total(bias)


@compiled
def add_gradient(
    tiles: Array, blocks: Array, loss_weights: Array, weights: Array, memory: Array, sums: Array
) -> None:
    """Add the gradient of half the squared errors to `sums`, and the errors to its last cell.

    `memory` holds 2 * CHUNK vectors a unit.
    """
    keep_loops_rolled()
    columns, outputs, units = tiles.shape[1], len(loss_weights), count_units(blocks)
    all_signals = aligned(memory)
    all_deltas = at(all_signals, CHUNK * units * TILE_ROWS)
    for start in range(0, len(tiles), CHUNK):
        chunk, count = at(tiles, start * columns * TILE_ROWS), min(CHUNK, len(tiles) - start)
        for index in range(count):
            tile = at(chunk, index * columns * TILE_ROWS)
            signals = at(all_signals, index * units * TILE_ROWS)
            deltas = at(all_deltas, index * units * TILE_ROWS)
            forward(blocks, at(weights, 0), tile, signals)
            squares, root = splat(0.0), load(tile, columns - 1)
            for output in range(outputs):
                unit = units - outputs + output
                error = load(signals, unit) - load(tile, columns - 1 - outputs + output)
                delta = error * root * root * loss_weights[output]
                store(deltas, unit, delta)
                squares += error * delta
            sums[len(weights)] += total(squares)
            _backward(blocks, at(weights, 0), signals, deltas)
        for index in range(len(blocks)):
            block = blocks[index]
            source = at(all_signals, block.source * TILE_ROWS) if index else chunk
            steps = (units * TILE_ROWS, (units if index else columns) * TILE_ROWS)
            _add_products(
                block, at(all_deltas, block.target * TILE_ROWS), source, steps, count, sums
            )


@compiled
def fill_jacobian(
    tiles: Array,
    blocks: Array,
    weights: Array,
    output: int,
    factors: Array,
    memory: Array,
    jacobian: Array,
) -> None:
    """Write the derivatives of the output with this unit number, one matrix row per weight.

    `factors[c]` names the unit and the signal whose product is row c: a unit's number, or a
    column of the tile counted back from -2; -1 is a bias. `memory` holds two vectors a unit.
    """
    keep_loops_rolled()
    columns, units = tiles.shape[1], count_units(blocks)
    signals = aligned(memory)
    deltas = at(signals, units * TILE_ROWS)
    for index in range(len(tiles)):
        tile = at(tiles, index * columns * TILE_ROWS)
        forward(blocks, at(weights, 0), tile, signals)
        for unit in range(units):
            store(deltas, unit, 0.0)
        store(deltas, output, load(tile, columns - 1))
        _backward(blocks, at(weights, 0), signals, deltas)
        for row in range(len(factors)):
            signal = factors[row, 1]
            value = splat(1.0)
            if signal != -1:
                value = load(signals, signal) if signal >= 0 else load(tile, columns + signal)
            store(
                at(jacobian, row * jacobian.shape[1]), index, value * load(deltas, factors[row, 0])
            )
