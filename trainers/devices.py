"""Devices by name, arrays to and from them, and the state of torch during a job."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from trainers.arrays import Array

Tensor = Any  # a NumPy array or a torch tensor

_ONE_JOB = threading.RLock()  # torch's precision is a setting of the whole process


def array_library(device: str) -> tuple[Any, str]:
    """The array library for a device, and its own name for that device."""
    if device == "cpu":
        return np, "cpu"
    if device != "torch-cpu" and not re.fullmatch(r"cuda(:\d+)?", device):
        raise ValueError(f"Unknown device {device!r}; choose cpu, cuda, cuda:N or torch-cpu.")
    try:
        import torch
    except ImportError:
        raise ValueError(f"device={device} needs torch: install swarmfit[torch].") from None
    if device != "torch-cpu" and int(device[5:] or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device} was asked for, but torch finds no GPU: use device=cpu.")
    return torch, device.removeprefix("torch-")


def runs_triton(device: str) -> bool:
    """On torch's CPU device only Triton's interpreter can, which is for tests."""
    if device == "torch-cpu":
        return os.environ.get("TRITON_INTERPRET") == "1"
    return device != "cpu" and _compiles_for(device)


@cache
def _compiles_for(device: str) -> bool:
    capability = array_library(device)[0].cuda.get_device_capability(device)
    return capability >= (8, 0) and find_spec("triton") is not None


@contextmanager
def using(device: str) -> Iterator[None]:
    """Whatever the host program has set, float32 is float32 in here."""
    torch, name = array_library(device)
    if device == "cpu":
        yield
        return
    with _ONE_JOB, torch.autocast(name.partition(":")[0], enabled=False), ExitStack() as undo:
        if name != "cpu":
            undo.enter_context(torch.cuda.device(name))
        for products in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
            undo.callback(setattr, products, "fp32_precision", products.fp32_precision)
            products.fp32_precision = "ieee"
        try:
            yield
        except torch.OutOfMemoryError:
            raise MemoryError(
                f"The GPU ({device}) ran out of memory. Put fewer workers on it, train on "
                "fewer rows, or use device=cpu."
            ) from None


def library(array: Tensor) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def send(array: Array, to: str | Tensor) -> Tensor:
    """The array on a device, given by its name or by an array that is there."""
    if isinstance(to, np.ndarray):
        return array
    xp, device = array_library(to) if isinstance(to, str) else (library(to), to.device)
    return array if xp is np else xp.tensor(np.ascontiguousarray(array), device=device)


def fetch(array: Tensor) -> Array:
    return array if isinstance(array, np.ndarray) else np.asarray(array.cpu())


def column_dots(a: Tensor, b: Tensor) -> Tensor:
    """NumPy's einsum needs no copy of the table, but torch's is slow at this."""
    return np.einsum("ij,ij->j", a, b) if library(a) is np else (a * b).sum(0)
