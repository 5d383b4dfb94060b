"""The covariances of kriging, in plain NumPy. kernels/covariance.py has their derivatives."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trainers.arrays import Array, squared_distances

# The parameters are logarithms. These come first; then, for each input, the factor of its
# scale; then, for each input, the factor of its effect's size.
NOISE, HEIGHT, SCALE, SLOPE, CURVE, FIRST_OWN = range(6)

NO_PROFILE, GAUSSIAN, MATERN, EXPONENTIAL = range(4)  # Matern's is of order 5/2
OFFSET = 4.0  # the variance of the constant term

_BLOCK_CELLS = 2**14


class Form(NamedTuple):
    """The terms that a covariance adds up.

    A profile is of the distance over all inputs. If `separate`, each input has a curve of its own
    instead, and their products fade as the parameter CURVE falls.
    """

    profile: int
    separate: bool = False
    linear: bool = True
    quadratic: bool = False


KERNELS = {
    "linear": Form(NO_PROFILE),
    "quadratic": Form(NO_PROFILE, quadratic=True),
    "smooth": Form(GAUSSIAN, linear=False),
    "curved": Form(GAUSSIAN, quadratic=True),
    "matern": Form(MATERN),
    "rough": Form(EXPONENTIAL),
    "additive": Form(GAUSSIAN, separate=True),
    "kinked": Form(MATERN, separate=True),
}
SEPARATE = tuple(name for name, form in KERNELS.items() if form.separate)


def input_scales(parameters: Array, separate: bool) -> Array:
    """What each input's differences are multiplied by: one over its length."""
    own = parameters[FIRST_OWN:].reshape(2, -1)[0]
    if separate:
        return np.asarray(np.exp(parameters[SCALE] + 0.5 + own))
    return np.asarray(1.5 * np.exp(parameters[SCALE] + own) / np.sqrt(len(own)))


def covariance(kernel: str, parameters: Array, a: Array, b: Array) -> Array:
    """Between the rows of two scaled tables, without the noise."""
    form, effects = KERNELS[kernel], parameters[FIRST_OWN:].reshape(2, -1)[1]
    scales, matrix = input_scales(parameters, form.separate), np.full((len(a), len(b)), OFFSET)
    if form.separate:
        mixing = np.exp(2 * parameters[CURVE] + 2)
        variances = np.exp(2 * (parameters[HEIGHT] + effects)) / a.shape[1]
        product = np.ones_like(matrix)
        for own, other, variance in zip((a * scales).T, (b * scales).T, variances, strict=True):
            factor = _similarity(form.profile, np.abs(own[:, None] - other.copy()))
            factor *= mixing * variance
            factor += 1
            product *= factor
        matrix += (product - 1) / mixing
    elif form.profile != NO_PROFILE:
        distances = np.sqrt(squared_distances(a * scales, b * scales))
        matrix += np.exp(2 * parameters[HEIGHT]) * _similarity(form.profile, distances)
    if form.linear:
        matrix += (a * np.exp(2 * (parameters[SLOPE] + effects))) @ b.T
    if form.quadratic:
        matrix += ((a * np.exp(parameters[CURVE] + effects)) @ b.T) ** 2
    return matrix


def _similarity(profile: int, distances: Array) -> Array:
    """It uses up the distances."""
    if profile == GAUSSIAN:
        distances *= distances
    distances *= {GAUSSIAN: -0.5, MATERN: -(5**0.5), EXPONENTIAL: -1.0}[profile]
    similarity: Array = np.exp(distances)
    if profile == MATERN:
        similarity *= (distances * (1 / 3) - 1) * distances + 1
    return similarity


def covariance_blocks(kernel: str, parameters: Array, a: Array, b: Array) -> Iterator[Array]:
    """The matrix, a few of its rows at a time, which bounds the memory."""
    step = max(16, _BLOCK_CELLS // len(b))
    for start in range(0, max(len(a), 1), step):
        yield covariance(kernel, parameters, a[start : start + step], b)
