"""Round numbers to stand in a model for single cells of its table, which it must not give away."""

import numpy as np

from trainers.arrays import Array


def rounded(values: Array, distances: Array, how: np.ufunc = np.rint) -> Array:
    """Each value in steps of a power of ten: between a hundredth and a tenth of its distance."""
    usable = np.isfinite(values) & np.isfinite(distances) & (distances > 0)
    step = 10.0 ** np.floor(np.log10(np.where(usable, distances, 10) / 10))
    steps = np.where(usable, values, 0) / step
    whole = np.abs(steps - np.rint(steps)) < 1e-9  # already round, but for its binary digits
    return np.where(usable & ~whole, how(steps) * step, values)
