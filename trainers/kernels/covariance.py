"""Kriging's covariance among its training rows, and a loss's derivatives by its parameters.

A search asks for both thousands of times, on so few rows that NumPy's calls would be most of the
work. `x` is inputs x rows. Values of pairs of rows are packed: (0, 0), (0, 1), ..., (1, 1), ...
"""

import math
from typing import NamedTuple

import numpy as np

from trainers.arrays import Array
from trainers.fitted.covariance import (
    CURVE,
    FIRST_OWN,
    GAUSSIAN,
    HEIGHT,
    MATERN,
    NO_PROFILE,
    NOISE,
    OFFSET,
    SCALE,
    SLOPE,
    Form,
)
from trainers.kernels.jit import compiled, inlined

JITTER = 1e-9
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_SQUARED_SCALE, _VARIANCE, _SLOPE_VARIANCE, _DEVIATION, _SUM = range(5)  # rows of `by_input`
_TOTAL, _PRODUCT, _SPARE = range(3)  # rows of `by_pair`


class Memory(NamedTuple):
    """What `fill_covariance` leaves for `find_gradient`. The last two have a row per curve."""

    by_input: Array
    by_pair: Array
    similarity: Array
    derivative: Array


def memory_for(form: Form, inputs: int, rows: int) -> Memory:
    pairs, curves = rows * (rows + 1) // 2, inputs if form.separate else 1
    return Memory(np.empty((5, inputs)), np.empty((3, pairs)), *np.empty((2, curves, pairs)))


@inlined
def _diagonal(i: int, rows: int) -> int:
    """The place of the pair (i, i)."""
    return i * (2 * rows - i + 1) // 2


@inlined
def _decay(z: float) -> float:
    """exp(-z) for z >= 0. libm's is not SIMD."""
    z = z if z < 300 else 300.0
    halvings = np.floor(z / math.log(2) + 0.5)
    rest, series = halvings * math.log(2) - z, 0.0
    for factor in _TAYLOR:
        series = series * rest + factor
    return series * np.int64((1023 - np.int64(halvings)) << 52).view(np.float64)


@inlined
def _profile(profile: int, squared: Array, similarity: Array) -> None:
    """Each squared distance gives way to the similarity's derivative by it."""
    if profile == GAUSSIAN:
        for pair in range(len(squared)):
            decay = _decay(0.5 * squared[pair])
            similarity[pair], squared[pair] = decay, -0.5 * decay
    elif profile == MATERN:
        for pair in range(len(squared)):
            distance = math.sqrt(5 * squared[pair])
            decay = _decay(distance)
            similarity[pair] = (1 + distance + 5 / 3 * squared[pair]) * decay
            squared[pair] = -5 / 6 * (1 + distance) * decay
    else:
        for pair in range(len(squared)):
            distance = math.sqrt(squared[pair])
            decay = _decay(distance)
            similarity[pair], squared[pair] = decay, -0.5 * decay / (distance + 1e-9)


@inlined
def _sum_over_inputs(x: Array, factors: Array, apart: bool, result: Array) -> None:
    """Per pair, the weighted sum of the inputs' squared differences, or else of their products."""
    for pair in range(len(result)):
        result[pair] = 0.0
    for i in range(x.shape[1]):
        row = result[_diagonal(i, x.shape[1]) :]
        for d in range(len(x)):
            own, later, factor = x[d, i], x[d, i:], factors[d]
            for j in range(len(later)):
                row[j] += factor * ((own - later[j]) ** 2 if apart else own * later[j])


@inlined
def _sum_over_pairs(x: Array, pulls: Array, apart: bool, result: Array) -> None:
    """The same the other way round: per input, a weighted sum over the pairs."""
    for d in range(len(x)):
        result[d] = 0.0
    for i in range(x.shape[1]):
        row = pulls[_diagonal(i, x.shape[1]) :]
        for d in range(len(x)):
            own, later, total = x[d, i], x[d, i:], 0.0
            for j in range(len(later)):
                total += row[j] * ((own - later[j]) ** 2 if apart else own * later[j])
            result[d] += total


@inlined
def _mixing(parameters: Array) -> float:
    return math.exp(2 * parameters[CURVE] + 2)


@inlined
def _find_factors(separate: bool, parameters: Array, by_input: Array) -> None:
    inputs = by_input.shape[1]
    for d in range(inputs):
        own, effect = parameters[FIRST_OWN + d], parameters[FIRST_OWN + inputs + d]
        common = math.e if separate else 2.25 / inputs
        by_input[_SQUARED_SCALE, d] = common * math.exp(2 * (parameters[SCALE] + own))
        height = math.exp(2 * (parameters[HEIGHT] + effect * separate))
        by_input[_VARIANCE, d] = height / inputs if separate else height
        by_input[_SLOPE_VARIANCE, d] = math.exp(2 * (parameters[SLOPE] + effect))
        by_input[_DEVIATION, d] = math.exp(parameters[CURVE] + effect)


@compiled
def fill_covariance(
    form: Form, x: Array, noise: Array, parameters: Array, memory: Memory, matrix: Array
) -> None:
    """Write the upper triangle of the covariance, with each row's share of the noise."""
    by_input, by_pair, similarity, derivative = memory
    total, product, spare = by_pair[_TOTAL], by_pair[_PRODUCT], by_pair[_SPARE]
    _find_factors(form.separate, parameters, by_input)
    _sum_over_inputs(x[: len(x) * form.linear], by_input[_SLOPE_VARIANCE], False, total)
    if form.quadratic:
        _sum_over_inputs(x, by_input[_DEVIATION], False, spare)
        for pair in range(len(total)):
            total[pair] += spare[pair] ** 2
    if form.profile != NO_PROFILE:
        # One curve of all inputs is the same product, of a single factor.
        mixing, width = _mixing(parameters) if form.separate else 1.0, len(x) // len(similarity)
        for pair in range(len(total)):
            product[pair] = 0.0  # less 1, and over the mixing
        for d in range(len(similarity)):
            _sum_over_inputs(x[d : d + width], by_input[_SQUARED_SCALE][d:], True, derivative[d])
            _profile(form.profile, derivative[d], similarity[d])
            variance = by_input[_VARIANCE, d]
            for pair in range(len(total)):
                product[pair] += (1 + mixing * product[pair]) * variance * similarity[d, pair]
        for pair in range(len(total)):
            total[pair] += product[pair]
    for i in range(len(matrix)):
        row, later = total[_diagonal(i, len(matrix)) :], matrix[i, i:]
        for j in range(len(later)):
            later[j] = row[j] + OFFSET
        matrix[i, i] += math.exp(2 * parameters[NOISE]) * noise[i] + JITTER


@inlined
def _share(slope: float, common: int, own: int, gradient: Array) -> None:
    gradient[common] += slope
    gradient[own] += slope


@inlined
def _add_polynomial_slopes(form: Form, x: Array, memory: Memory, gradient: Array) -> None:
    by_input, pulls, spare = memory.by_input, memory.by_pair[_TOTAL], memory.by_pair[_SPARE]
    sums, effects = by_input[_SUM], FIRST_OWN + len(x)
    if form.linear:
        _sum_over_pairs(x, pulls, False, sums)
        for d in range(len(x)):
            _share(2 * by_input[_SLOPE_VARIANCE, d] * sums[d], SLOPE, effects + d, gradient)
    if form.quadratic:
        for pair in range(len(pulls)):
            spare[pair] *= pulls[pair]
        _sum_over_pairs(x, spare, False, sums)
        for d in range(len(x)):
            _share(2 * by_input[_DEVIATION, d] * sums[d], CURVE, effects + d, gradient)


@inlined
def _add_curve_slopes(
    separate: bool, x: Array, mixing: float, memory: Memory, gradient: Array
) -> None:
    by_input, by_pair, similarity, derivative = memory
    pulls, product, spare = by_pair[_TOTAL], by_pair[_PRODUCT], by_pair[_SPARE]
    sums, width = by_input[_SUM], len(x) // len(similarity)
    for d in range(len(similarity)):
        variance, by_height = by_input[_VARIANCE, d], 0.0
        for pair in range(len(pulls)):
            others = (1 + mixing * product[pair]) / (1 + mixing * variance * similarity[d, pair])
            pull = 2 * variance * pulls[pair] * others
            by_height += pull * similarity[d, pair]
            spare[pair] = pull * derivative[d, pair]
        _sum_over_pairs(x[d : d + width], spare, True, sums)
        for own in range(d, d + width):
            _share(by_input[_SQUARED_SCALE, own] * sums[own - d], SCALE, FIRST_OWN + own, gradient)
        gradient[HEIGHT] += by_height
        if separate:
            _share(by_height, CURVE, FIRST_OWN + len(x) + d, gradient)
    by_mixing = 0.0
    for pair in range(len(pulls) * separate):
        by_mixing += pulls[pair] * product[pair]
    gradient[CURVE] -= 2 * by_mixing


@compiled
def find_gradient(
    form: Form,
    x: Array,
    noise: Array,
    parameters: Array,
    memory: Memory,
    inverse: Array,
    weights: Array,
    gradient: Array,
) -> None:
    """That of minus the log evidence, from the upper triangle of the covariance's inverse."""
    for index in range(len(gradient)):
        gradient[index] = 0.0
    for i in range(len(weights)):
        pulls, later = memory.by_pair[_TOTAL][_diagonal(i, len(weights)) :], weights[i:]
        for j in range(len(later)):
            pulls[j] = inverse[i, i:][j] - weights[i] * later[j]
        gradient[NOISE] += pulls[0] * noise[i]
        pulls[0] /= 2  # every other pair stands twice in the matrix
    gradient[NOISE] *= math.exp(2 * parameters[NOISE])
    _add_polynomial_slopes(form, x, memory, gradient)
    if form.profile != NO_PROFILE:
        mixing = _mixing(parameters) if form.separate else 0.0
        _add_curve_slopes(form.separate, x, mixing, memory, gradient)
