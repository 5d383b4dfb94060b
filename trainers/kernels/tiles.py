"""The table and the network's blocks, in the form that kernels read."""

import numpy as np

from trainers.arrays import Array
from trainers.kernels.simd import ALIGNMENT, TILE_ROWS

LINEAR, TANH, SIGMOID, RELU = range(4)
ACTIVATION_CODES = {"linear": LINEAR, "tanh": TANH, "sigmoid": SIGMOID, "relu": RELU}

# A dense piece of the network. Units are numbered through all layers: the block reads those
# from `source` on (the first block reads the inputs) and writes those from `target` on.
_FIELDS = ("weights", "biases", "fan_in", "units", "source", "target", "activation")
BLOCK = np.dtype([(name, np.int64) for name in _FIELDS])


def tiles_of(x: Array, y: Array, row_weights: Array | None = None) -> Array:
    """Tiles x columns x TILE_ROWS: inputs, outputs, then the root of a row's weight, or 0."""
    rows, inputs = x.shape
    shape = (-(-rows // TILE_ROWS), inputs + y.shape[1] + 1, TILE_ROWS)
    size = shape[0] * shape[1] * TILE_ROWS
    memory = np.zeros(size + ALIGNMENT, dtype=np.float32)
    tiles = memory[-memory.ctypes.data // 4 % ALIGNMENT :][:size].reshape(shape)
    by_row = tiles.transpose(0, 2, 1)
    full, rest = divmod(rows, TILE_ROWS)
    roots = np.ones((rows, 1), np.float32) if row_weights is None else np.sqrt(row_weights[:, None])
    for columns, part in ((slice(inputs), x), (slice(inputs, -1), y), (slice(-1, None), roots)):
        by_row[:full, :, columns] = part[: rows - rest].reshape(full, TILE_ROWS, part.shape[1])
        by_row[full:, :rest, columns] = part[rows - rest :]
    return tiles


def scratch(vectors: int) -> Array:
    """Working memory for one kernel call."""
    return np.empty(vectors * TILE_ROWS + ALIGNMENT, dtype=np.float32)
