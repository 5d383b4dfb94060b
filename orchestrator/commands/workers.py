"""The workers of one command. It loads little, so that they can start before the rest has."""

from contextlib import ExitStack
from typing import Self

from orchestrator.cluster.backend import choose_backend
from orchestrator.cluster.capacity import usable_cpus
from orchestrator.cluster.messages import Setup
from orchestrator.cluster.worker_pool import WorkerPool
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress
from orchestrator.files.folder import LEDGER


class Workers:
    """Owns the pool. Local workers of a new run start while the table is read.

    A resumed run may need none, and a cluster is joined only once the table is valid.
    """

    def __init__(self, config: Config, progress: Progress) -> None:
        self._config, self._progress, self._exits = config, progress, ExitStack()
        self._started: tuple[Setup, WorkerPool] | None = None

    def __enter__(self) -> Self:
        config = self._config
        # A time limit without a trial limit is already the estimate.
        setup = choose_backend(config, 0.0 if config.trials else config.time or 0.0).setup
        if config.out and not (config.out / LEDGER).exists() and not setup.address:
            self._start_pool(setup)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def get_pool(self, core_seconds: float) -> WorkerPool:
        """Choose the backend for jobs of an estimated `core_seconds`, and return its pool."""
        config, cpu_count = self._config, usable_cpus()
        seconds = core_seconds / min(config.workers or cpu_count, cpu_count)
        if config.time is not None:
            seconds = min(seconds, config.time) if config.trials else config.time
        choice = choose_backend(config, seconds)
        self._progress.say(choice.describe())
        if self._started and self._started[0] == choice.setup:
            return self._started[1]
        self._exits.close()  # workers that started early on the other backend have run no job
        return self._start_pool(choice.setup)

    def _start_pool(self, setup: Setup) -> WorkerPool:
        pool = self._exits.enter_context(WorkerPool(setup, self._progress.say))
        self._started = setup, pool
        return pool
