"""Trials, their jobs, and what came of each."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic_core import to_json

from trainers.arrays import Array
from trainers.families.base import Family
from trainers.fitted.base import Fitted
from trainers.record import Record
from trainers.targets.base import Metrics

Role = Literal["trial", "final", "refit", "retrain", "spread"]
TrialState = Literal["complete", "stopped", "running", "failed"]  # in the order that lists take

ALL_ROWS = -1
"""The fold of a job that trains on every non-test row, and so is not scored."""

WITH_TEST_ROWS = -2
"""The fold of a job that trains on the test rows too, once they have been scored."""

_STREAMS = {"proposal": 0, "trial": 1, "final": 2, "refit": 3, "lesson": 4, "spread": 5}


def derive_seed(seed: int, stream: str, *indices: int) -> int:
    """An independent seed that depends only on its place in the sweep, never on timing."""
    sequence = np.random.SeedSequence(seed, spawn_key=(_STREAMS[stream], *indices))
    return int(sequence.generate_state(1)[0])


@dataclass(frozen=True)
class Lesson:
    """Made-up inputs and a teacher's undecoded answers. `name` follows from what it is made of."""

    name: str
    x: Array = field(repr=False, compare=False)
    y: Array = field(repr=False, compare=False)


@dataclass(frozen=True)
class Job:
    """One whole training, on a fold's rows or on a lesson.

    `index` counts a trial's jobs, or else seeds. A "retrain" is a trial's job on all rows.
    """

    role: Role
    trial: int
    index: int
    settings: Family
    fold: int
    seed: int
    lesson: Lesson | None = field(default=None, kw_only=True)

    @cached_property
    def key(self) -> str:
        """The job's name in the ledger. Finals and refits are shared by trials that tie."""
        if self.role in ("trial", "retrain"):
            return f"{self.role}-{self.trial}-{self.index}"
        # Defaults are left out so that a release which adds a setting keeps the same keys.
        text = to_json(self.settings.flat(changed_only=True))
        text += self.lesson.name.encode() if self.lesson else b""
        text += b"with test rows" if self.fold == WITH_TEST_ROWS else b""
        return f"{self.role}-{hashlib.sha256(text).hexdigest()[:16]}-{self.index}"

    def get_seed_number(self, fold_count: int, repeats: int) -> int:
        """Return the number by which users know this seed. Final seeds follow a trial's own."""
        if self.role in ("trial", "retrain"):
            return self.index // fold_count
        continues_trial = self.role == "final" and self.settings.region.name != "compact"
        return self.index + repeats if continues_trial else self.index

    def without_rows(self) -> Job:
        """As it is sent back and stored. The lesson can be made again."""
        lesson = self.lesson and Lesson(self.lesson.name, np.empty(0), np.empty(0))
        return replace(self, lesson=lesson)


def trial_job_key(trial: int, index: int) -> str:
    return f"trial-{trial}-{index}"


class Packed(NamedTuple):
    record: str
    arrays: bytes


@dataclass(frozen=True)
class Outcome:
    """A finished job: what it fitted, with its validation error sums, or the reason it failed.

    From a worker, `fitted` and `record` come `packed`.
    """

    job: Job
    fitted: Fitted | None = None
    sums: Array | None = None
    record: Record = field(default_factory=Record)
    error: str | None = None
    worker: str = ""
    started: float = 0.0
    seconds: float = 0.0
    packed: Packed | None = None


@dataclass(frozen=True)
class Trial:
    """One proposal of settings. It was made with the results of the first `known_trials`.

    A stopped trial's score and metrics are those of its first job alone.
    """

    number: int
    known_trials: int
    settings: Family
    proposal: dict[str, Any]
    label: str = ""
    state: TrialState = "running"
    score: float | None = None
    metrics: Metrics | None = None
    seconds: float = 0.0

    @property
    def recipe(self) -> str | None:
        return self.proposal.get("recipe")

    def describe(self) -> str:
        description = self.settings.describe()
        return f"{self.recipe}: {description}" if self.recipe else description

    @property
    def grid_pass(self) -> int | None:
        """Which pass over a recipe sweep's grid it belongs to; None if the sampler proposed it."""
        return self.proposal.get("grid_pass")

    @property
    def duplicate_of(self) -> int | None:
        """The earlier trial that failed with these settings, for which this one was skipped."""
        return self.proposal.get("duplicate_of")


def in_order(trials: Iterable[Trial]) -> list[Trial]:
    """By state, and then best first; a tie goes to the lower number."""
    states = get_args(TrialState)
    return sorted(trials, key=lambda t: (states.index(t.state), t.score or 0, t.number))


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The complete trials, best first."""
    return in_order(trial for trial in trials if trial.state == "complete")


@dataclass(frozen=True)
class JobSpan:
    """When and where a job ran."""

    worker: str
    started: float
    seconds: float
