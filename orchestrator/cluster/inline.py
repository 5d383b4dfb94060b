"""A pool of one worker: this process."""

from collections import deque
from typing import Self

from orchestrator.cluster.workload import Workload
from orchestrator.records.jobs import Job, Outcome


class InlinePool:
    """Runs each job inside `wait`, on `threads` threads."""

    backend = None
    workers = 1

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._jobs: deque[tuple[Job, ...]] = deque()

    @property
    def idle(self) -> int:
        return 0 if self._jobs else 1

    @property
    def free(self) -> int:
        return self.idle

    def want(self, workers: int) -> None:
        pass

    def load(self, workload: Workload) -> None:
        self._workload = workload

    def submit(self, *jobs: Job) -> None:
        self._jobs.append(jobs)

    def wait(self, timeout: float) -> list[Outcome]:
        if not self._jobs:
            return []
        return self._workload.run_batch(self._jobs.popleft(), self._threads)

    def close(self) -> None:
        self._jobs.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
