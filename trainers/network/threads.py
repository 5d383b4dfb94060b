"""Sharing one job's rows among threads without changing its result."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import chain
from typing import Any

from threadpoolctl import ThreadpoolController

from trainers.arrays import Array


class Threads:
    def __init__(self, count: int = 1, pool: ThreadPoolExecutor | None = None) -> None:
        self.count = count
        self._pool = pool

    def share[Result](self, work: Callable[[slice], Result], items: int) -> list[Result]:
        """Give each thread, this one included, a run of the items."""
        size = -(-items // self.count)
        if self._pool is None or size == items:
            return [work(slice(0, items))]
        # Each runs in a copy of this context, which holds NumPy's handling of overflow.
        submit, starts = self._pool.submit, range(size, items, size)
        futures = [submit(copy_context().run, work, slice(i, i + size)) for i in starts]
        return [work(slice(0, size)), *(future.result() for future in futures)]

    def sum(self, work: Callable[[slice], Array], parts: Sequence[slice], at_once: int) -> Array:
        """Add up work(part) in float64 and in order, so that threads cannot change the rounding."""
        step = at_once if self.count > 1 else 1
        batches = (self._map(work, parts[i : i + step]) for i in range(0, len(parts), step))
        results = chain.from_iterable(batches)
        total = next(results).astype(float, copy=False)
        for result in results:
            total += result
        return total

    def _map(self, work: Callable[[slice], Array], parts: Sequence[slice]) -> Iterator[Array]:
        return chain(*self.share(lambda run: [work(part) for part in parts[run]], len(parts)))


@contextmanager
def job_threads(count: int) -> Iterator[Threads]:
    """Threads for one job. BLAS itself gets one, since its rounding depends on how many it has."""
    with _SINGLE_THREADED_BLAS:
        if count == 1:
            yield Threads()
        else:
            with ThreadPoolExecutor(count - 1) as pool:  # starts threads only when given work
                yield Threads(count, pool)


class _BlasLimit:
    """The limit is process-wide, so the first job in sets it and the last job out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._limit = _blas().limit(limits=1)
            self._jobs += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limit.restore_original_limits()


@cache
def _blas() -> Any:
    """Finding the libraries takes milliseconds, so it is done once."""
    import scipy.linalg  # noqa: F401  # brings a BLAS of its own; numba loads it in any case

    return ThreadpoolController().select(user_api="blas")


_SINGLE_THREADED_BLAS = _BlasLimit()
