"""What a worker holds for a whole sweep, and how it runs one job."""

import io
import marshal
import os
import pickle
import socket
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
import numpy as np

from orchestrator.errors import InputError
from orchestrator.records.jobs import ALL_ROWS, WITH_TEST_ROWS, Job, Outcome
from orchestrator.records.scores import Scorer
from trainers.arrays import Array, Shape, mean_of_known
from trainers.devices import array_library
from trainers.families.base import Diverged, Family, sample
from trainers.families.catalogue import warm_up
from trainers.families.gaps import fit_with_gaps
from trainers.fitted.base import Fitted
from trainers.fitted.network import Network
from trainers.fitted.parts import Parts
from trainers.outside import Code, failure, is_own, stringify_undefined_annotations
from trainers.record import Record

# Another seed or another worker may not raise these.
_CHANCE_ERRORS = (Diverged, MemoryError, OSError, ImportError)


class _PluginPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file name, which a traceback needs
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, FunctionType):
            stringify_undefined_annotations(value)
        return super().reducer_override(value)


@dataclass(frozen=True)
class Workload:
    """The rows that jobs train on, and users' own code. It is sent to each node once."""

    x: Array
    y: Array
    folds: list[tuple[Array, Array]]
    development: Array
    scorer: Scorer
    weights: Array | None = None
    device: str = "cpu"
    code: Code = field(default_factory=Code)
    last: Network | None = None  # picks each output's latest known value from a forecast's inputs

    def warm_up(self) -> None:
        """Raises if this machine lacks the device, which must not pass for a trial's failure."""
        array_library(self.device)
        warm_up(self.code)

    def can_batch(self, settings: Family) -> bool:
        """Return whether the seeds and folds of `settings` should go to one worker together."""
        if self.device == "cpu" or self._has_gaps:
            return False
        row_count = len(self.development)
        return settings.gains_from_batching(
            Shape(row_count, self.x.shape[1], self.y.shape[1], row_count)
        )

    def run_batch(self, jobs: Sequence[Job], threads: int = 1) -> list[Outcome]:
        """Return what `run` gives for each of `jobs`, which share their settings and any lesson."""
        if len(jobs) > 1:
            started = time.time()
            with suppress(Diverged, ValueError):  # one at a time, only the job at fault will fail
                models = self._fit(jobs, threads)
                outcomes = [self._score(*pair) for pair in zip(jobs, models, strict=True)]
                return _add_timings(outcomes, started)
        return [self.run(job, threads) for job in jobs]

    def run(self, job: Job, threads: int = 1) -> Outcome:
        """Train and score one job. Only an error that would recur becomes a failed outcome."""
        started = time.time()
        try:
            outcome = self._score(job, *self._fit([job], threads))
        except Exception as error:
            is_plugin_error = bool(self.code) and not isinstance(error, _CHANCE_ERRORS)
            has_own_message = isinstance(error, Diverged | ValueError)
            if not (is_plugin_error or has_own_message):
                raise
            record = Record(log=traceback.format_exc(), is_plugin_error=is_plugin_error)
            reason = str(error) if has_own_message else failure(error)
            outcome = Outcome(job, record=record, error=reason or failure(error))
        return _add_timings([outcome], started)[0]

    def training_rows(self, fold: int) -> Array:
        if fold == WITH_TEST_ROWS:
            return np.arange(len(self.x))
        return self.development if fold == ALL_ROWS else self.folds[fold][0]

    def _fit(self, jobs: Sequence[Job], threads: int) -> list[Fitted]:
        options: dict[str, Any] = {"threads": threads, "device": self.device, "code": self.code}
        settings, seeds = jobs[0].settings, [job.seed for job in jobs]
        if lesson := jobs[0].lesson:
            return settings.fit_many(lesson.x, lesson.y, seeds, **options)
        rows, folds = _merge_rows([self._rows_of(job) for job in jobs])
        x, y = self.x[rows], self.scorer.targets.encode(self.y[rows])
        last, guess = self.last if settings.path != "none" else None, self._guess
        if last:  # the model learns the change, whose guess is 0
            y, guess = y - last.predict(x), guess * ~last.layers[0].weights.any(axis=0)
        weights, classes = self._weights(rows), self.scorer.targets.classes
        if len(jobs) == 1:
            models = [fit_with_gaps(settings, x, y, seeds[0], weights, classes, guess, **options)]
        else:
            models = settings.fit_many(
                x, y, seeds, folds, weights=weights, classes=classes, **options
            )
        return [Parts.on_line(last, model) for model in models] if last else models

    def _rows_of(self, job: Job) -> Array:
        """A job that takes a small sample is spared a copy of all the rows."""
        rows = self.training_rows(job.fold)
        count = job.settings.trained_rows(Shape(len(rows), self.x.shape[1], self.y.shape[1], 0))
        if 2 * count > len(rows) or self._has_gaps:  # then each output draws its own
            return rows
        return np.asarray(rows[sample(len(rows), count, np.random.default_rng([job.seed, 1]))])

    @cached_property
    def _has_gaps(self) -> bool:
        return bool(np.isnan(self.y[self.development]).any())

    @cached_property
    def _guess(self) -> Array:
        return mean_of_known(self.scorer.targets.encode(self.y[self.development]))

    def _score(self, job: Job, fitted: Fitted) -> Outcome:
        targets, sums = self.scorer.targets, None
        if job.fold >= 0:
            scored = self.folds[job.fold][1]
            predicted = targets.decode(fitted.predict(self.x[scored]))
            if not np.isfinite(predicted).all():
                raise Diverged("the network's predictions are not finite; lower `rate`")
            sums = self.scorer.sums(self.y[scored], predicted, self._weights(scored))
            if not np.isfinite(self.scorer.score(sums)):
                raise ValueError("the metric is not finite for these predictions")
        record = fitted.record | {"parameter_count": fitted.count_parameters()}
        return Outcome(job, fitted, sums, record)

    def _weights(self, rows: Array) -> Array | None:
        return None if self.weights is None else self.weights[rows]

    def pickled(self, arrays: list[pickle.PickleBuffer]) -> bytes:
        """The large arrays go into the list. Code that is not installed travels whole."""
        modules = list(sys.modules.items()) if self.code else []
        own = [module for name, module in modules if is_own(module) and module.__name__ == name]
        with ExitStack() as registered:
            for module in own:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                _PluginPickler(file := io.BytesIO(), 5, buffer_callback=arrays.append).dump(self)
                return file.getvalue()
            except (pickle.PicklingError, TypeError) as error:
                raise InputError(
                    f"Your own code cannot be sent to the workers: {error}. Open files, locks and "
                    "the like belong inside its functions, not at the top of its module."
                ) from error


def _merge_rows(rows_by_job: Sequence[Array]) -> tuple[Array, list[Array] | None]:
    """Return the rows that any job needs, and each job's indices into them unless all are equal."""
    if all(np.array_equal(rows, rows_by_job[0]) for rows in rows_by_job[1:]):
        return rows_by_job[0], None
    merged = np.unique(np.concatenate(rows_by_job))
    return merged, [np.searchsorted(merged, rows) for rows in rows_by_job]


def _add_timings(outcomes: Sequence[Outcome], started: float) -> list[Outcome]:
    """The jobs of a batch share its seconds evenly, as if they had run in turn."""
    worker, seconds = (
        f"{socket.gethostname()}:{os.getpid()}",
        (time.time() - started) / len(outcomes),
    )
    return [
        replace(
            outcome,
            job=outcome.job.without_rows(),
            worker=worker,
            started=started + index * seconds,
            seconds=seconds,
        )
        for index, outcome in enumerate(outcomes)
    ]
