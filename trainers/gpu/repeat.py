"""Running one short step many times without a trip through Python for each."""

from collections.abc import Callable
from functools import cache

import torch

from trainers.devices import Tensor

_STEPS = 10  # in a CUDA graph


class Repeated:
    """`step` may only queue work on the device, and the same work each time."""

    def __init__(self, step: Callable[[], None], beside: Tensor) -> None:
        self._step, self._recordable = step, beside.is_cuda
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, count: int) -> None:
        if self._recordable and self._graph is None and count > _STEPS:
            self._step()  # compiles and loads, which a recording may not
            torch.cuda.empty_cache()  # else the memory of earlier graphs is kept for good
            count, self._graph = count - 1, torch.cuda.CUDAGraph()
            with torch.cuda.stream(_recording_stream(torch.cuda.current_device())):
                self._graph.capture_begin(capture_error_mode="thread_local")
                try:
                    for _ in range(_STEPS):
                        self._step()
                finally:
                    self._graph.capture_end()
        while self._graph and count >= _STEPS:
            self._graph.replay()
            count -= _STEPS
        for _ in range(count):
            self._step()


@cache
def _recording_stream(device: int) -> torch.cuda.Stream:
    """One for good, since cuBLAS keeps memory for each stream that it meets."""
    return torch.cuda.Stream(device)
