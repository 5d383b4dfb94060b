"""Which instructions do the sums. They change the rounding, and so a training's result."""

import platform

from numpy.lib.introspect import opt_func_info
from threadpoolctl import threadpool_info

from trainers.kernels.simd import TILE_ROWS

_WIDE_BLAS = ("skylakex", "cooperlake", "sapphirerapids")


def cpu_kind() -> str:
    """As the libraries use it, which their settings may limit."""
    blas = (str(library.get("architecture")).lower() for library in threadpool_info())
    numpy = opt_func_info("^exp$", "float64").get("exp", {}).get("dd", {}).get("current", "")
    wide = {
        "numba": TILE_ROWS > 16,
        "NumPy": "512" in numpy or "V4" in numpy,
        "OpenBLAS": any(name in _WIDE_BLAS for name in blas),
    }
    users = ", ".join(name for name, uses in wide.items() if uses)
    machine = platform.machine().lower()
    return f"{machine} with AVX-512 in {users}" if users else f"{machine} without AVX-512"
