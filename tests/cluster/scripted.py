"""A workload whose jobs misbehave on request, and helpers to drive a pool with it."""

import itertools
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil

import orchestrator
import trainers
from orchestrator.cluster.backend import choose_backend
from orchestrator.cluster.worker_pool import WorkerPool
from orchestrator.cluster.workload import Workload
from orchestrator.records.jobs import Job, Outcome
from orchestrator.records.scores import Scorer
from trainers.families.catalogue import settings_for
from trainers.targets.base import Targets
from trainers.targets.number import Number


@dataclass(frozen=True)
class Act(Job):
    """A job that does `deed` on its first `times` tries, and logs each try's pid and seed."""

    deed: str = "nothing"
    times: int = 99
    log: Path | None = None

    def tries(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [tuple(map(int, line.split())) for line in lines]


def act(deed="nothing", log=None, times=99, seed=0):
    return Act("trial", 0, 0, settings_for(), 0, seed, deed, times, log)


def hold_the_interpreter(seconds):
    """Compute inside single C calls that keep the GIL, as a compiled kernel may."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(50_000_000))


def print_two_ways():
    print("from print")
    subprocess.run([sys.executable, "-c", "import os; os.write(2, b'from a subprocess\\n')"])


BUSY_LOOP = "import time\nend = time.monotonic() + 3\nwhile time.monotonic() < end: pass"
DEEDS = {
    "print": print_two_ways,
    "nothing": lambda: None,
    "nap": lambda: time.sleep(0.3),
    "hang": lambda: time.sleep(3600),
    "toil": lambda: hold_the_interpreter(2.5),
    "delegate": lambda: subprocess.run([sys.executable, "-c", BUSY_LOOP], check=True),
    "die": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "exhaust": lambda: np.empty(2**60, np.uint8),
}


class Scripted(Workload):
    def warm_up(self):
        pass

    def run(self, job, threads=1):
        if not isinstance(job, Act):
            return super().run(job, threads)
        if job.log:
            with job.log.open("a") as log:
                print(os.getpid(), job.seed, file=log)
        if not job.log or len(job.tries()) <= job.times:
            DEEDS[job.deed]()
        return Outcome(job, record=self.surroundings(threads), seconds=0.01)

    def surroundings(self, threads):
        from threadpoolctl import threadpool_info

        context = "ray" in sys.modules and sys.modules["ray"].get_runtime_context()
        return {
            "pid": os.getpid(),
            "home": str(Path.home()),
            "lent_module": bool(find_spec("lent_module")),
            "node": context and context.get_node_id(),
            "resources": context and context.get_assigned_resources(),
            "threads": threads,
            "blas": {library["num_threads"] for library in threadpool_info()},
            "code": [orchestrator.__file__, trainers.__file__],
            "rows_in": mapped_file(self.x),
        }


def mapped_file(array):
    """The inode and offset that hold an array, or None where that cannot be read."""
    maps = Path("/proc/self/maps")
    for line in maps.read_text().splitlines() if maps.exists() else []:
        span, _, offset, _, inode = line.split()[:5]
        low, high = (int(end, 16) for end in span.split("-"))
        if low <= array.ctypes.data < high:
            return int(inode), int(offset, 16) + array.ctypes.data - low
    return None


def workload(kind=Scripted):
    x = np.random.default_rng(0).normal(size=(10_000, 3))
    rows = np.arange(200)
    y = np.sin(x[:, :2])
    return kind(x, y, [(rows[:150], rows[150:])], rows, Scorer.of(Targets(map(Number, "ab")), y))


@dataclass(frozen=True)
class Lopsided(Workload):
    """Real jobs, late on one actor: the first of three to start, as counted in `folder`."""

    folder: Path | None = None

    def warm_up(self):
        for place in itertools.count():
            with suppress(FileExistsError):
                (self.folder / str(place)).symlink_to(str(os.getpid()))
                return

    def run(self, job, threads=1):
        while not (self.folder / "2").is_symlink():
            time.sleep(0.02)
        if (self.folder / "0").readlink().name == str(os.getpid()):
            time.sleep(0.3)
        return super().run(job, threads)


class Unloadable(Scripted):
    def warm_up(self):
        raise ModuleNotFoundError("No module named 'llvmlite'")


def create_pool(options, notify=print, estimated_seconds=0):
    return WorkerPool(choose_backend(options, estimated_seconds).setup, notify)


def until(pool, condition, seconds=90):
    """Let the pool work until the condition holds, and return the outcomes seen meanwhile."""
    outcomes, deadline = [], time.monotonic() + seconds
    while not condition(outcomes):
        assert time.monotonic() < deadline, "the pool made no progress"
        outcomes += pool.wait(0.05)
    return outcomes


def ready(pool, workers):
    until(pool, lambda _: pool.workers == workers)


def run(pool, *jobs):
    """The outcomes of the jobs, in the jobs' order."""
    for job in jobs:
        pool.submit(job)
    outcomes = until(pool, lambda seen: len(seen) >= len(jobs))
    return sorted(outcomes, key=lambda outcome: jobs.index(outcome.job))


def survivors(processes, seconds=20):
    def living(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + seconds
    while (left := [p for p in processes if living(p)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return left
