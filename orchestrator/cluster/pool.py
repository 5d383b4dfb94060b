"""What the driver needs from whatever runs its jobs."""

from typing import Protocol, Self

from orchestrator.cluster.messages import Backend
from orchestrator.cluster.workload import Workload
from orchestrator.records.jobs import Job, Outcome


class Pool(Protocol):
    """Call `load` once, then alternate `submit` (while `free`) and `wait`."""

    @property
    def backend(self) -> Backend | None:
        """None if jobs run in this process."""

    @property
    def workers(self) -> int:
        """Workers that can run jobs now. It may be 0 at first, and changes during `wait`."""

    @property
    def idle(self) -> int:
        """Workers with nothing to do."""

    @property
    def free(self) -> int:
        """Jobs to accept now: one per idle worker, and a short queue behind quick jobs."""

    def want(self, workers: int) -> None:
        """Say how many could have work at most. A shared cluster gets the others back."""

    def load(self, workload: Workload) -> None:
        """Give the workers their rows."""

    def submit(self, *jobs: Job) -> None:
        """Accept a job, or a batch for one worker. `wait` gives exactly one outcome per job."""

    def wait(self, timeout: float) -> list[Outcome]:
        """Return once a job ends, a worker joins or `timeout` seconds pass."""

    def close(self) -> None:
        """Drop the jobs in flight and start shutting down. Leaving the `with` block finishes it."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...
