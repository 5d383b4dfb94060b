"""The one source of truth of a sweep: a SQLite file that only the driver writes.

Search, tracking, selection and the report are all derived from it. docs/formats.md
describes the tables.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.archive import Damaged, pack, unpack
from orchestrator.files.folder import LEDGER, is_readable_file
from orchestrator.records.conclusions import Comparison, Conclusion, Summary
from orchestrator.records.facts import Facts, Status
from orchestrator.records.jobs import Job, JobSpan, Outcome, Role, Trial, TrialState
from orchestrator.store.migrations import add_recipe, reset_ignored_options
from orchestrator.store.packed import packed, unpacked
from trainers.arrays import Array
from trainers.families.catalogue import settings_for
from trainers.fitted.base import Fitted

FORMAT = 6

_BUSY_SECONDS = 120

_FACTS = TypeAdapter(Facts)
_CONCLUSION: TypeAdapter[Summary | Comparison] = TypeAdapter(Summary | Comparison)

_TABLES = f"""
BEGIN;
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE splits (arrays BLOB NOT NULL);
CREATE TABLE trials (
    number INTEGER PRIMARY KEY, sees INTEGER NOT NULL, settings TEXT NOT NULL,
    proposal TEXT NOT NULL, label TEXT NOT NULL, state TEXT NOT NULL, score REAL,
    metrics TEXT, seconds REAL NOT NULL);
CREATE TABLE jobs (
    key TEXT PRIMARY KEY, role TEXT NOT NULL, trial INTEGER NOT NULL, position INTEGER NOT NULL,
    settings TEXT NOT NULL, fold INTEGER NOT NULL, seed INTEGER NOT NULL, error TEXT,
    worker TEXT NOT NULL, started REAL NOT NULL, seconds REAL NOT NULL, sums TEXT,
    record TEXT NOT NULL);
CREATE INDEX jobs_of_trial ON jobs (trial, role);
CREATE TABLE networks (key TEXT PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE selections (number INTEGER PRIMARY KEY, summary TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

# An idle worker may run later jobs of a trial that then ends at its first. Counting those would
# make the totals depend on timing.
_COUNTED_JOBS = """FROM jobs WHERE (role != 'trial' OR position = 0 OR trial NOT IN (
    SELECT number FROM trials WHERE state = 'stopped'
    UNION SELECT trial FROM jobs WHERE role = 'trial' AND position = 0 AND error NOT NULL))"""

# Jobs that failed through their machine, not their settings: no worker returned them, or (in
# format 1) it had no GPU.
_LOST = "error NOT NULL AND (worker = '' OR error LIKE 'device=%')"


class DamagedNetwork(InputError):
    """A stored network fails its checksum. Its job can be trained again."""


class Ledger:
    """Open with `Ledger(folder)` to read, also while a sweep runs; the driver adds `write`."""

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.folder = folder.resolve()
        self.path = self.folder / LEDGER
        self._write = write
        if not write and not is_readable_file(self.path):
            raise InputError(f"{folder} holds no sweep ({LEDGER} is missing). Check the path.")
        with self._explained():
            # Even a reader may have to undo a commit that a kill cut short.
            self._db = sqlite3.connect(self.path, timeout=_BUSY_SECONDS)
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        [(found,)] = self._query("PRAGMA user_version")
        self.format: int = found or FORMAT
        if found > FORMAT:
            raise InputError(
                f"{self.path} has format {found}, but this swarmfit reads up to {FORMAT}. "
                "Upgrade swarmfit."
            )
        if not found and (not self._write or self._query("SELECT 1 FROM sqlite_master")):
            raise InputError(f"{self.path} holds no sweep. Run the sweep again in a new folder.")
        self._query(f"PRAGMA query_only = {not self._write}")
        if self._write:
            # A write-ahead log would need shared memory, which a network disk lacks.
            self._query("PRAGMA journal_mode = TRUNCATE")
            self._query("PRAGMA synchronous = FULL")
            if not found:
                with self._explained():
                    self._db.executescript(_TABLES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._write:
            with suppress(sqlite3.Error):
                self._db.commit()
                self._db.execute("PRAGMA journal_mode = DELETE")  # which removes the empty journal
        self._db.close()

    def _damaged(self, error: Exception) -> InputError:
        return InputError(
            f"{self.path} is damaged ({str(error).splitlines()[0][:80]}). Restore it from a copy, "
            "or sweep into a new folder; a saved model does not need it."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", None)  # none for text that is not UTF-8
            if name is None or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self._damaged(error) from error
            raise SwarmfitError(
                f"Cannot use {self.path}: {error}. Check free space and permissions, then run "
                "the same command again: finished jobs are kept."
            ) from error

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, TypeError, Damaged) as error:
            raise self._damaged(error) from error

    def _records[Built](
        self, build: Callable[..., Built], sql: str, *values: object
    ) -> list[Built]:
        with self._decoding():
            return [build(*row) for row in self._query(sql, *values)]

    @contextmanager
    def transaction(self, *, flush: bool = True) -> Iterator[None]:
        """Every write belongs inside one. With `flush`, it outlives a kill and a power cut.

        A flush also carries every earlier write, so what can be worked out again needs none.
        """
        with self._explained():
            try:
                yield
                if flush:
                    self._db.commit()
            except BaseException:
                self._db.rollback()
                raise

    @property
    def begun(self) -> bool:
        return bool(self._query("SELECT 1 FROM meta WHERE name = 'id'"))

    def facts(self) -> Facts:
        if not self.begun:
            raise InputError(f"Nothing has started in {self.folder} yet. Run the sweep's command.")
        with self._decoding():
            stored = {name: json.loads(text) for name, text in self._query("SELECT * FROM meta")}
            if self.format < 6:
                reset_ignored_options(stored)
            return _FACTS.validate_python(stored)

    def put_facts(self, facts: Facts) -> None:
        for name, value in asdict(facts).items():
            self._query("REPLACE INTO meta VALUES (?, ?)", name, json.dumps(value))

    def set_backend(self, backend: str) -> None:
        self._query("REPLACE INTO meta VALUES ('backend', ?)", json.dumps(backend))

    def set_status(self, status: Status) -> None:
        self._query("REPLACE INTO meta VALUES ('status', ?)", json.dumps(status))

    def set_splits(self, rows: Mapping[str, Array]) -> None:
        self._query("INSERT INTO splits VALUES (?)", pack(rows))

    def splits(self) -> dict[str, Array]:
        return self._records(unpack, "SELECT arrays FROM splits")[0]

    def put_trial(self, trial: Trial) -> None:
        self._query(
            "REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            trial.number,
            trial.known_trials,
            json.dumps(trial.settings.flat()),
            json.dumps(trial.proposal),
            trial.label,
            trial.state,
            trial.score,
            json.dumps(trial.metrics),
            trial.seconds,
        )

    def trials(self) -> list[Trial]:
        return self._read_trials("ORDER BY number")

    def trial(self, number: int) -> Trial:
        return self._read_trials("WHERE number = ?", number)[0]

    def _read_trials(self, clause: str, *values: object) -> list[Trial]:
        trials = self._records(_trial, f"SELECT * FROM trials {clause}", *values)
        if self.format < 6 and trials:
            add_recipe(trials, self.facts())
        return trials

    def decided(self, start: int) -> dict[int, TrialState]:
        """The states, by number from `start` on, of the trials that are no longer running."""
        sql = "SELECT number, state FROM trials WHERE number >= ? AND state != 'running'"
        return dict(self._query(f"{sql} ORDER BY number", start))

    def add_outcome(self, outcome: Outcome) -> None:
        job, parts = outcome.job, packed(outcome).packed
        self._query(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            job.key,
            job.role,
            job.trial,
            job.index,
            json.dumps(job.settings.flat()),
            job.fold,
            job.seed,
            outcome.error,
            outcome.worker,
            outcome.started,
            outcome.seconds,
            None if outcome.sums is None else json.dumps(outcome.sums.tolist()),
            parts.record if parts else json.dumps(outcome.record),
        )
        if parts:
            self.put_arrays(job.key, parts.arrays)

    def put_arrays(self, key: str, arrays: bytes) -> None:
        self._query("REPLACE INTO networks VALUES (?, ?)", key, arrays)

    def reopen_lost_jobs(self) -> None:
        """Forget the jobs that failed through their machine, so that they are tried again."""
        self._query(
            "UPDATE trials SET state = 'running' WHERE state = 'failed' AND number IN "
            f"(SELECT trial FROM jobs WHERE {_LOST} AND role = 'trial')"
        )
        self._query(f"DELETE FROM jobs WHERE {_LOST}")

    def lost_jobs(self) -> int:
        [(count,)] = self._query(f"SELECT count(*) {_COUNTED_JOBS} AND {_LOST}")
        return int(count)

    def outcomes(self, trial: int) -> list[Outcome]:
        """A trial's finished jobs in order, without their networks."""
        sql = "SELECT * FROM jobs WHERE trial = ? AND role = 'trial' ORDER BY position"
        return self._records(_outcome, sql, trial)

    def list_jobs(self, failed_only: bool = False) -> list[Outcome]:
        """Return the jobs that `job_counts` counts, without their networks, in a fixed order."""
        condition = "AND error NOT NULL" if failed_only else ""
        order = "ORDER BY role != 'trial', trial, role, position, key"
        return self._records(_outcome, f"SELECT * {_COUNTED_JOBS} {condition} {order}")

    def outcome(self, key: str) -> Outcome | None:
        """A finished job without its network, or None."""
        found = self._records(_outcome, "SELECT * FROM jobs WHERE key = ?", key)
        return found[0] if found else None

    def fitted(self, key: str) -> Fitted:
        rows = self._query("SELECT arrays FROM networks WHERE key = ?", key)
        try:
            return unpacked(rows[0][0])
        except (Damaged, LookupError) as error:
            raise DamagedNetwork(
                f"The network of job {key} in {self.path} is damaged. Run the sweep's command "
                "again, which trains that job anew."
            ) from error

    def job_counts(self) -> tuple[int, int]:
        """How many jobs have finished, and how many of those failed."""
        [(finished, failed)] = self._query(f"SELECT count(*), count(error) {_COUNTED_JOBS}")
        return finished, failed

    def errors(self) -> list[tuple[int, str]]:
        """(trial, reason) of each failed job."""
        return self._query(f"SELECT trial, error {_COUNTED_JOBS} AND error NOT NULL ORDER BY trial")

    def spans(self) -> Iterable[JobSpan]:
        sql = "SELECT worker, started, seconds FROM jobs WHERE seconds > 0 ORDER BY started"
        return [JobSpan(*row) for row in self._query(sql)]

    def conclude(self, conclusion: Conclusion) -> None:
        """Record a choice of model or a comparison, unless it is the latest one over again."""
        if conclusion != self.conclusion():
            stored = json.dumps(asdict(conclusion))
            with self.transaction():
                self._query("INSERT INTO selections (summary) VALUES (?)", stored)

    def list_conclusions(self) -> list[Summary | Comparison]:
        """Return every choice of model that the sweep has made, the earliest first."""
        return self._records(_conclusion, "SELECT number, summary FROM selections ORDER BY number")

    def conclusion(self) -> Summary | Comparison | None:
        sql = "SELECT number, summary FROM selections ORDER BY number DESC LIMIT 1"
        return next(iter(self._records(_conclusion, sql)), None)


def _conclusion(number: int, text: str) -> Summary | Comparison:
    stored = json.loads(text) | {"selection": number}
    return _CONCLUSION.validate_python(stored)


def _trial(
    number: int,
    known_trials: int,
    settings: str,
    proposal: str,
    label: str,
    state: TrialState,
    score: float | None,
    metrics: str,
    seconds: float,
) -> Trial:
    asked = settings_for(**json.loads(settings)), json.loads(proposal)
    return Trial(number, known_trials, *asked, label, state, score, json.loads(metrics), seconds)


def _outcome(
    key: str,
    role: Role,
    trial: int,
    index: int,
    settings: str,
    fold: int,
    seed: int,
    error: str | None,
    worker: str,
    started: float,
    seconds: float,
    sums: str | None,
    record: str,
) -> Outcome:
    job = Job(role, trial, index, settings_for(**json.loads(settings)), fold, seed)
    vars(job)["key"] = key  # a distillation job's key depends on its data, which is not stored
    error_sums = None if sums is None else np.array(json.loads(sums))
    return Outcome(job, None, error_sums, json.loads(record), error, worker, started, seconds)
