"""The factor by which least squares with a ridge are solved, in LAPACK or on a device."""

import numpy as np
from scipy.linalg import lapack

from trainers.arrays import Array
from trainers.devices import Tensor, fetch, library, send


def cholesky(matrix: Tensor, ridge: Array) -> Tensor | None:
    """The lower factor of matrix + diag(ridge), which uses up `matrix`; None if it has none."""
    matrix.ravel()[:: len(matrix) + 1] += send(ridge, matrix)
    if library(matrix) is np:
        factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
    else:
        factor, failed = library(matrix).linalg.cholesky_ex(matrix)
    return None if failed else factor


def solve(factor: Tensor, right: Array) -> Array:
    if library(factor) is np:
        return np.asarray(lapack.dpotrs(factor, right, lower=1)[0])
    return fetch(send(right, factor).cholesky_solve(factor))


def inverse_factor(factor: Tensor) -> Tensor:
    """This and `inverse` use up the factor."""
    if (xp := library(factor)) is np:
        return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    return xp.linalg.solve_triangular(factor, xp.ones_like(factor[0]).diag(), upper=False)


def inverse(factor: Tensor) -> Tensor:
    if library(factor) is not np:
        return (root := inverse_factor(factor)).T @ root
    lower = np.tril(lapack.dpotri(factor, lower=1, overwrite_c=1)[0])
    lower += np.tril(lower, -1).T
    return lower
