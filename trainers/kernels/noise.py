"""Random numbers for swarm moves, hashed from a counter so that the loop runs as SIMD."""

import numpy as np

from trainers.arrays import Array
from trainers.kernels.jit import inlined
from trainers.kernels.simd import at


@inlined
def _scramble(value: np.uint32) -> np.uint32:
    """MurmurHash3's finaliser, less its last shift: only the high bits are used."""
    value = np.uint32((value ^ (value >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    return np.uint32((value ^ (value >> np.uint32(13))) * np.uint32(0xC2B2AE35))


@inlined
def fill_uniform(noise: Array, key: int) -> None:
    """Overwrite a float32 array with draws from [0, 1) that depend only on a random 64-bit key."""
    cells, offset, stride = at(noise, 0), np.uint32(key), np.uint32(key >> 32 | 1)
    for index in range(noise.size):
        bits = _scramble(np.uint32(np.uint32(index) * stride + offset))
        cells[index] = np.float32(np.int32(bits >> np.uint32(8))) * np.float32(2.0**-24)
