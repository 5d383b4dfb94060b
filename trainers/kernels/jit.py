"""How kernels are compiled, cached and called."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache

from trainers.kernels.simd import NO_ALLOCATION
from trainers.outside import stringify_undefined_annotations

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},  # not "nnan": NaN must stay visible
    "no_cfunc_wrapper": True,
    **NO_ALLOCATION,
}


def _shared_code() -> str:
    """A digest of the files whose code ends up inside kernels of other files."""
    here = Path(__file__).parent
    others = [here.parent / "swarms" / "_state.py", here.parent / "fitted" / "covariance.py"]
    paths = [*sorted(here.glob("*.py")), *others]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]


_SHARED_CODE = _shared_code()


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """With numba's own, a full disk or a truncated cache file fails the call."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except OSError, EOFError, pickle.UnpicklingError:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, data)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL and is cached on disk."""
    # numba watches only a kernel's own file, so after an upgrade it could load stale helpers.
    function.__qualname__ += f"_{_SHARED_CODE}"
    stringify_undefined_annotations(function)
    kernel = numba.njit(nogil=True, **_OPTIONS)(function)
    # numba tries __pycache__, then the user's cache folder, and raises if both are read-only.
    with contextlib.suppress(RuntimeError):
        kernel._cache = _OptionalCache(function)
    return cast(Function, kernel)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that only kernels call."""
    helper = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, helper)
