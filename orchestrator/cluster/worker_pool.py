"""A pool of Ray actors or local processes. A child, the broker, keeps them and alone uses Ray."""

import itertools
import math
import os
import pickle
import queue
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from orchestrator.children import Child
from orchestrator.cluster.messages import (
    Abandoned,
    Finished,
    Notice,
    Report,
    Request,
    Rows,
    Setup,
    Wanted,
    Workers,
)
from orchestrator.errors import SwarmfitError
from orchestrator.records.jobs import Job, Outcome

if TYPE_CHECKING:
    from orchestrator.cluster.workload import Workload

_QUEUED_SECONDS = 0.1  # of work kept ready per worker, to cover the driver's pauses
_MOST_QUEUED = 4
_MOST_CALLS = 300  # a second, over all workers, beyond which jobs go to them in batches
_LONGEST_SILENCE = 180.0
_LONGEST_TEMP_ROOT = 20  # Ray puts sockets below it, and a socket's path holds about 100 bytes


class WorkerPool:
    """Returns at once; `workers` is 0 until `wait` has seen one ready."""

    def __init__(self, setup: Setup, notify: Callable[[str], None]) -> None:
        self.backend = setup.backend
        self.workers, self._wanted = 0, Wanted(0)
        self._notify = notify
        self._jobs: dict[int, tuple[Job, ...]] = {}
        self._numbers = itertools.count()
        self._job_seconds: float | None = None
        self._trial_seconds: dict[int, float] = {}  # of each one's latest job
        self._silence = 0.0
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._scratch = _scratch_folder()
        self._name = "The workers' process" if setup.backend == "processes" else "Ray"
        self._broker = Child("orchestrator.cluster.broker", self._scratch, stderr=self._log)
        self._broker.send(setup)
        self._reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def idle(self) -> int:
        return max(0, self.workers - len(self._jobs))

    @property
    def free(self) -> int:
        seconds = max(_QUEUED_SECONDS, self._wanted.batch_seconds)
        queued = min(_MOST_QUEUED, seconds / self._job_seconds) if self._job_seconds else 0
        return max(0, round(self.workers * (1 + queued)) - len(self._jobs))

    def want(self, workers: int) -> None:
        if (wanted := Wanted(workers, self.workers / _MOST_CALLS)) != self._wanted:
            self._wanted = wanted
            self._broker.send(wanted)

    def load(self, workload: Workload) -> None:
        arrays: list[pickle.PickleBuffer] = []
        pickled = workload.pickled(arrays)
        self._broker.send(Rows([pickled, *(pickle.PickleBuffer(each.raw()) for each in arrays)]))

    def submit(self, *jobs: Job) -> None:
        number, job = next(self._numbers), jobs[0]
        self._jobs[number] = jobs
        guess = job.role == "trial" and self._trial_seconds.get(job.trial, self._job_seconds)
        self._broker.send(Request(job.trial, number, pickle.dumps(jobs), guess or math.inf))

    def wait(self, timeout: float) -> list[Outcome]:
        deadline, workers = time.monotonic() + timeout, self.workers
        outcomes: list[Outcome] = []
        while True:
            news = outcomes or self.workers > workers
            pause = 0.0 if news else max(0.0, min(deadline - time.monotonic(), 1.0))
            try:
                report = self._reports.get(timeout=pause)
            except queue.Empty:
                if not pause:
                    return outcomes
                self._count_silence(pause)
                continue
            self._silence = 0.0
            outcomes += self._take(report)

    def _read(self) -> None:
        while (report := self._broker.receive()) is not None:
            self._reports.put(report)
        self._reports.put(None)

    def _take(self, report: Report | None) -> list[Outcome]:
        match report:
            case Finished(number, pickled):
                del self._jobs[number]
                outcomes: list[Outcome] = pickle.loads(pickled)
                seconds = sum(outcome.seconds for outcome in outcomes)
                usual = self._job_seconds or seconds
                self._job_seconds = usual + (seconds - usual) / (4 + self.workers)
                self._trial_seconds[outcomes[0].job.trial] = seconds
                return outcomes
            case Abandoned(number, reason, log):
                jobs = self._jobs.pop(number)
                return [Outcome(job, record={"log": log}, error=reason) for job in jobs]
            case Workers(ready, backend):
                self.workers, self.backend = ready, backend
            case Notice(text):
                self._notify(text)
            case SwarmfitError():
                raise report
            case None:
                raise self._stopped("stopped unexpectedly")
        return []

    def _count_silence(self, seconds: float) -> None:
        self._silence += seconds
        if self._silence > _LONGEST_SILENCE:
            raise self._stopped(f"has not answered for {_LONGEST_SILENCE:g} s")

    def _stopped(self, how: str) -> SwarmfitError:
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        advice = f"{self._name} {how}. Run the same command again: finished jobs are kept."
        return SwarmfitError("\nIts last message: ".join([advice, *last_words]))

    def close(self) -> None:
        self.workers = 0
        self._jobs.clear()
        self._broker.dismiss()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        with self._log:
            self._broker.end(patience=10)
        shutil.rmtree(self._scratch, ignore_errors=True)


def _scratch_folder() -> str:
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TEMP_ROOT
    return tempfile.mkdtemp(prefix="sf-", dir="/tmp" if too_long else None)
