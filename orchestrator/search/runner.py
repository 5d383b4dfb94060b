"""Has jobs run, and keeps what comes of them in the ledger."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

from orchestrator.cluster.capacity import usable_cpus
from orchestrator.cluster.pool import Pool
from orchestrator.cluster.workload import Workload
from orchestrator.console.progress import Progress
from orchestrator.records.jobs import ALL_ROWS, Job, Lesson, Outcome
from orchestrator.store.job_logs import get_log_name, get_log_text, write_job_log
from orchestrator.store.ledger import DamagedNetwork, Ledger
from orchestrator.store.packed import as_bytes, packed, unpacked
from trainers.families.base import Family
from trainers.fitted.base import Fitted

_POLL_SECONDS = 0.25
_SHOWN_LOG_LINES = 60
_MAX_BATCH_SIZE = 256  # jobs that one kill can lose; a larger batch is no quicker per job


@dataclass
class Runner:
    """`watch` is asked between jobs for anything that the user should be told.

    `make_pool` is given `core_seconds`, the estimated cost of the run's remaining jobs.
    """

    ledger: Ledger
    workload: Workload
    make_pool: Callable[[float], Pool]
    progress: Progress
    watch: Callable[[], str | None] = lambda: None
    core_seconds: float = 0.0
    _pool: Pool | None = None
    _recorded_backend: str | None = None
    _shown_errors: set[str] = field(default_factory=set)
    _asked: dict[str, Job] = field(default_factory=dict)  # with the lessons that the ledger lacks

    def pool(self, jobs: int) -> Pool:
        """For at most so many jobs at once. Repeating a finished command starts no worker."""
        starting = self._pool is None
        self._pool = self._pool or self.make_pool(self.core_seconds)
        self._pool.want(jobs)
        if starting:
            self._pool.load(self.workload)
        return self._pool

    def close(self) -> None:
        """Let the workers go."""
        if self._pool:
            self._pool.close()

    def collect(self, pool: Pool) -> list[Outcome]:
        """Wait briefly for jobs to end. They are on disk before anything acts on them."""
        outcomes = pool.wait(_POLL_SECONDS)
        with self.ledger.transaction():
            for outcome in outcomes:
                self.ledger.add_outcome(outcome)
            if outcomes and pool.backend and pool.backend != self._recorded_backend:
                self.ledger.set_backend(pool.backend)
                self._recorded_backend = pool.backend
        for outcome in outcomes:
            write_job_log(self.ledger.folder, outcome)
        if news := self.watch():
            self.progress.say(news)
        return outcomes

    def report_failure(self, subject: str, outcome: Outcome) -> None:
        """Say why the job of `outcome` failed. A plug-in's first such error shows its log too."""
        path = self.ledger.folder / get_log_name(outcome)
        self.progress.say(f"{subject} failed: {str(outcome.error).rstrip('.')}. Log: {path}")
        if self.workload.code and outcome.error not in self._shown_errors:
            self._shown_errors.add(str(outcome.error))
            lines = get_log_text(outcome).splitlines()[-_SHOWN_LOG_LINES:]
            self.progress.say("\n".join(f"    {line}" for line in lines))

    def run(self, jobs: Sequence[Job], label: str) -> list[Outcome]:
        """Outcomes in order, without what they fitted. Jobs in the ledger are not run again."""
        unique = {job.key: job for job in jobs}
        self._asked |= unique
        missing = {key for key in unique if not self.ledger.outcome(key)}
        waiting = self._group_batches([job for job in unique.values() if job.key in missing])
        while missing:
            pool = self.pool(len(missing))
            while waiting and pool.free:
                pool.submit(*waiting.popleft())
            done = len(unique) - len(missing)
            self.progress.status(f"{label}: {done} of {len(unique)} jobs", done / len(unique))
            for outcome in self.collect(pool):
                if outcome.error and outcome.job.key in missing:
                    self.report_failure(f"Job {outcome.job.key}", outcome)
                missing.discard(outcome.job.key)
        return [replace(found, job=job) for job in jobs if (found := self.ledger.outcome(job.key))]

    def _group_batches(self, jobs: Sequence[Job]) -> deque[tuple[Job, ...]]:
        """Return `jobs` in order, with those that a GPU trains together in one tuple."""
        groups = defaultdict[object, list[Job]](list)
        for job in jobs:
            can_batch = self.workload.can_batch(job.settings)
            groups[(job.settings, job.lesson) if can_batch else job.key].append(job)
        return deque(
            batch
            for group in groups.values()
            for batch in batched(group, _MAX_BATCH_SIZE, strict=False)
        )

    def learnt(self, settings: Family, lesson: Lesson, seed: int) -> Fitted:
        """A small training that the ledger does not keep. A worker has the kernels loaded."""
        job, pool = Job("spread", 0, 0, settings, ALL_ROWS, seed, lesson=lesson), self._pool
        found = list[Outcome]()
        if pool and pool.workers:
            pool.submit(job)
            while not found:  # whatever else ends is of a stopped trial
                found = [each for each in pool.wait(_POLL_SECONDS) if each.job.key == job.key]
        if found and (parts := packed(found[0]).packed):
            return unpacked(parts.arrays)
        return settings.fit(lesson.x, lesson.y, seed)

    def fitted(self, key: str) -> Fitted:
        """What a finished job fitted. If that is damaged, it is trained again here."""
        try:
            return self.ledger.fitted(key)
        except DamagedNetwork:
            earlier = self.ledger.outcome(key)
            self.progress.say(f"The stored network of job {key} is damaged; training it again.")
            job = earlier and self._asked.get(key, earlier.job)
            fitted = self.workload.run(job, usable_cpus()).fitted if job else None
            if fitted is None:
                raise
        with self.ledger.transaction():
            self.ledger.put_arrays(key, as_bytes(fitted))
        return fitted
