"""The forward pass over tiles of rows, and the fitness of a whole swarm."""

from typing import Any

from trainers.arrays import Array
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
from trainers.kernels.tiles import RELU, SIGMOID, TANH


@inlined
def _tanh(z: Vector) -> Vector:
    """A minimax rational fit on [-8, 8], good to float32's last digits; libm's is not SIMD."""
    z = where_above(z, 8.0, 8.0, z)
    z = where_above(-8.0, z, -8.0, z)
    s = z * z
    above = 0.999999855 + s * (0.129256728 + s * (2.95103369e-3 + s * 1.1428517e-5))
    below = 1.0 + s * (0.462588885 + s * (0.0238155965 + s * (2.38670488e-4 + s * 2.45923835e-7)))
    return z * above / below


@inlined
def _few_sums(
    count: int, matrix: Pointer, steps: Any, source: Pointer, terms: int, target: Pointer
) -> None:
    """Up to six weighted sums in registers. `count` is constant, so unstored sums vanish."""
    keep_loops_rolled()
    a = b = c = d = e = f = splat(0.0)
    across, along = steps
    for term in range(terms):
        value, column = load(source, term), at(matrix, term * along)
        a += value * column[0]
        b += value * column[1 % count * across]
        c += value * column[2 % count * across]
        d += value * column[3 % count * across]
        e += value * column[4 % count * across]
        f += value * column[5 % count * across]
    store(target, 0, a)
    if count > 1:
        store(target, 1, b)
    if count > 2:
        store(target, 2, c)
    if count > 3:
        store(target, 3, d)
    if count > 4:
        store(target, 4, e)
    if count > 5:
        store(target, 5, f)


@inlined
def weighted_sums(
    count: int, matrix: Pointer, steps: Any, source: Pointer, terms: int, target: Pointer
) -> None:
    """target[j] = sum over i of matrix[j * steps[0] + i * steps[1]] * source[i]."""
    keep_loops_rolled()
    while count > 0:
        taken = count if count <= 6 else 4 if count < 10 else 6
        if taken == 6:
            _few_sums(6, matrix, steps, source, terms, target)
        elif taken == 5:
            _few_sums(5, matrix, steps, source, terms, target)
        elif taken == 4:
            _few_sums(4, matrix, steps, source, terms, target)
        elif taken == 3:
            _few_sums(3, matrix, steps, source, terms, target)
        elif taken == 2:
            _few_sums(2, matrix, steps, source, terms, target)
        else:
            _few_sums(1, matrix, steps, source, terms, target)
        count -= taken
        matrix, target = at(matrix, taken * steps[0]), at(target, taken * TILE_ROWS)


@inlined
def _activate(activation: int, biases: Pointer, units: int, signals: Pointer) -> None:
    keep_loops_rolled()
    for unit in range(units):
        z = load(signals, unit) + biases[unit]
        if activation == TANH:
            z = _tanh(z)
        elif activation == SIGMOID:
            z = 0.5 + 0.5 * _tanh(0.5 * z)
        elif activation == RELU:
            z = where_above(0.0, z, 0.0, z)
        store(signals, unit, z)


@inlined
def forward(blocks: Array, weights: Pointer, tile: Pointer, signals: Pointer) -> None:
    """Fill `signals` with every unit's value on one tile; the outputs come last."""
    keep_loops_rolled()
    for index in range(len(blocks)):
        block = blocks[index]
        source = at(signals, block.source * TILE_ROWS) if index else tile
        target = at(signals, block.target * TILE_ROWS)
        matrix = at(weights, block.weights)
        weighted_sums(block.units, matrix, (block.fan_in, 1), source, block.fan_in, target)
        _activate(block.activation, at(weights, block.biases), block.units, target)


@inlined
def count_units(blocks: Array) -> int:
    last = blocks[len(blocks) - 1]
    units: int = last.target + last.units
    return units


@compiled
def score_particles(
    tiles: Array,
    blocks: Array,
    loss_weights: Array,
    share: float,
    memory: Array,
    particles: Array,
    limits: Array,
    errors: Array,
) -> None:
    """Write `share` of each particle's weighted squared errors, stopping once past its limit.

    `memory` holds one vector a unit.
    """
    keep_loops_rolled()
    columns, outputs = tiles.shape[1], len(loss_weights)
    signals = aligned(memory)
    predicted = at(signals, (count_units(blocks) - outputs) * TILE_ROWS)
    for particle in range(len(particles)):
        errors[particle] = 0.0
    for index in range(len(tiles)):  # a tile stays in cache while all particles pass over it
        tile = at(tiles, index * columns * TILE_ROWS)
        actual = at(tile, (columns - 1 - outputs) * TILE_ROWS)
        for particle in range(len(particles)):
            if not errors[particle] <= limits[particle]:
                continue
            forward(blocks, at(particles, particle * particles.shape[1]), tile, signals)
            squares = splat(0.0)
            for output in range(outputs):
                error = load(predicted, output) - load(actual, output)
                squares += error * error * loss_weights[output]
            root = load(actual, outputs)
            errors[particle] += share * total(where_above(root, 0.0, squares * root * root, 0.0))
