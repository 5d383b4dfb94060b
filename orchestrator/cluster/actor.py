"""The code that runs on the nodes. Importing it needs nothing but the standard library."""

import gc
import json
import os
import pickle
import socket
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.cluster.output_capture import OutputCapture

if TYPE_CHECKING:
    from orchestrator.cluster.workload import Workload

# A job's result depends on these. Ray itself checks its own version and Python's.
_PACKAGES = ("numpy", "numba", "scipy")
_IDLE_SHARE = 0.05  # of one CPU: Ray's own threads use less in a process that does nothing
_SAMPLES = 10

REAL_HOME_VARIABLE = "SWARMFIT_REAL_HOME"
"""A local Ray starts with a scratch HOME. This holds the user's own variables, as JSON."""


class NodeIdentity(NamedTuple):
    host: str
    node: str
    pid: int
    versions: dict[str, str]


class JobError(NamedTuple):
    reason: str
    log: str


def versions() -> dict[str, str]:
    found = dict.fromkeys(_PACKAGES, "missing")
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _restore_home() -> None:
    for name, value in json.loads(os.environ.pop(REAL_HOME_VARIABLE, "{}")).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


class Trainer:
    """A worker. It keeps the rows and the compiled kernels, and runs one job at a time."""

    def identify(self) -> NodeIdentity:
        return NodeIdentity(socket.gethostname(), "", os.getpid(), versions())

    def load(self, rows: list[memoryview], threads: int, name: str) -> str:
        """Gives the kind of its CPU. The arrays stay views of the node's one copy."""
        _restore_home()
        gc.disable()  # the imports below make many objects and no garbage
        self._workload: Workload = pickle.loads(rows[0], buffers=rows[1:])
        self._threads, self._output = threads, OutputCapture()
        self._worker_id = f"{name}@{socket.gethostname()}:{os.getpid()}"
        self._workload.warm_up()
        from trainers.kernels.cpu import cpu_kind

        gc.freeze()
        gc.enable()
        return cpu_kind()

    def run(self, requests: list[bytes]) -> list[bytes | JobError]:
        """For each batch of jobs, the pickled outcomes, or an error that may not recur."""
        return [*map(self._run_batch, requests)]

    def _run_batch(self, jobs: bytes) -> bytes | JobError:
        from orchestrator.store.packed import packed

        try:
            with self._output.redirect():
                outcomes = self._workload.run_batch(pickle.loads(jobs), self._threads)
            if output := self._output.read_text():
                record = outcomes[0].record | {"log": output + outcomes[0].record.get("log", "")}
                outcomes[0] = replace(outcomes[0], record=record)
            return pickle.dumps(
                [packed(replace(each, worker=self._worker_id)) for each in outcomes]
            )
        except Exception as error:
            return JobError(last_line(error), self._output.read_text() + traceback.format_exc())


class RayTrainer(Trainer):
    def identify(self) -> NodeIdentity:
        import ray

        return super().identify()._replace(node=ray.get_runtime_context().get_node_id())


def last_line(error: Exception) -> str:
    return traceback.format_exception_only(error)[-1].strip()


def is_frozen(pid: int, seconds: float) -> bool:
    """Whether the process `pid` on this node, and its descendants, do no work for `seconds`.

    Asked from another process, since a worker deep in a long kernel cannot answer.
    """
    import psutil

    worker = psutil.Process(pid)
    initial_cpu_seconds = None
    for _ in range(_SAMPLES):
        cpu_seconds, is_runnable = 0.0, False
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                cpu_seconds += sum(process.cpu_times()[:4])  # with those of its ended children
                # One that waits for a CPU is not frozen. Other systems call every process running.
                is_runnable |= sys.platform == "linux" and process.status() == psutil.STATUS_RUNNING
        if initial_cpu_seconds is None:
            initial_cpu_seconds = cpu_seconds
        if is_runnable or cpu_seconds - initial_cpu_seconds > _IDLE_SHARE * seconds:
            return False
        time.sleep(seconds / _SAMPLES)
    return True
