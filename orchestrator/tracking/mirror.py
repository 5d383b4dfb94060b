"""Brings a store level with the ledger, one bounded step at a time.

Nothing is remembered between processes or after an error: the store is asked what it holds,
and what is missing is added. That makes a kill or an outage at any moment harmless.
"""

import hashlib
import json
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.tracking.context.default_context import DefaultRunContext
from mlflow.utils.mlflow_tags import MLFLOW_USER

from orchestrator.config.tracking import TrackingOptions
from orchestrator.config.uri import artifact_root, is_database, own_store, sqlite_path
from orchestrator.console.text import counted
from orchestrator.errors import SwarmfitError
from orchestrator.files.folder import CONFIG, JOBS, LEADERBOARD, REPORT
from orchestrator.records.conclusions import Conclusion, Summary
from orchestrator.records.facts import MlflowContext
from orchestrator.store.ledger import Ledger
from orchestrator.tracking import sqlite
from orchestrator.tracking.client import client_for
from orchestrator.tracking.contest import drop_rows
from orchestrator.tracking.context import get_mlflow_context
from orchestrator.tracking.logged_model import ModelReplaced
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_record import KEY_TAG, PARENT_KEY, PARENT_TAG, SWEEP_TAG
from orchestrator.tracking.runs import RunBuilders, create_run_source
from orchestrator.tracking.saved_view import build_saved_view
from orchestrator.tracking.store import Logged, Store, open_experiment


def connect(uri: str, experiment: str, folder: Path, context: MlflowContext | None = None) -> Store:
    """Open `experiment`, unless the caller's `context` has another.

    The `folder`'s own store can be made again from its ledger.
    """
    artifacts = bulk = None
    if path := sqlite_path(uri):
        sqlite.prepare(path, replaceable=path == own_store(folder))
        artifacts = f"{artifact_root(path)}/{hashlib.sha256(experiment.encode()).hexdigest()[:8]}"
        bulk = path if sqlite.takes_bulk(path) else None
    client = client_for(uri)
    if context and context.experiment_id:
        return Store(client, client.get_experiment(context.experiment_id).experiment_id, bulk)
    if not path and is_database(uri) and not client.get_experiment_by_name(experiment):
        # MLflow would put the files of every later sweep under this one's working directory.
        raise SwarmfitError(f"create the experiment {experiment!r} with an artifact location first")
    return Store(client, open_experiment(client, experiment, artifacts), bulk)


def _get_user_tag() -> dict[str, str]:
    """The owner, as MLflow's own client finds it."""
    with suppress(OSError):  # a container's user may have no name
        return {MLFLOW_USER: DefaultRunContext().tags()[MLFLOW_USER]}  # type: ignore[no-untyped-call]
    return {}


class Mirror:
    """`follow` while the sweep runs, then `close`. Both yield after each piece of work."""

    def __init__(self, ledger: Ledger, uri: str, options: TrackingOptions) -> None:
        self._ledger, self._uri, self._options = ledger, uri, options
        self._runs = create_run_source(ledger, _get_user_tag() | options.tags)
        self._context = get_mlflow_context(self._runs.facts, uri, options.experiment)
        self._store: Store | None = None
        self._logged: dict[str, Logged] = {}
        self._queue: RunBuilders = {}
        self._next_trial = 0
        self._summary: Conclusion | None = None
        self._version: ModelVersion | None = None
        self._added = self._closed = False
        self.model_uri: str | None = None
        self.verdict = ""

    def pending(self) -> list[str]:
        """What the store is not yet known to hold, in words."""
        count = len(self._queue)
        known = "" if self._logged else "up to "
        parts = [known + counted(count, "run")] if count else []
        if isinstance(self._summary, Summary) and not self.model_uri:
            parts.append(f"the {'alias' if self._version else 'model'}")
        return parts if self._closed else [*parts, "the parent run's results"]

    def follow(self) -> Iterator[None]:
        """Log the trials decided so far, and the seeds and model of any selection."""
        try:
            store = yield from self._log_children(running=True)
            with suppress(ModelReplaced):  # by an extension, whose own selection is about to come
                self._register(store)
        except Exception:
            self._store = None
            self._read_ledger()  # the failed call may have taken seconds
            raise

    def close(self, status: str, rows: bytes | None = None) -> Iterator[None]:
        """Log the rest, end the parent run with its files, and settle the alias on `rows`."""
        store = yield from self._log_children(running=False)
        if self._added and not is_database(self._uri):
            # A request whose answer was lost has been repeated; finding its twin removes that.
            store.find({SWEEP_TAG: self._runs.id})
        self._end_parent(store, status)
        self._closed = True
        if version := self._register(store):
            self.model_uri, self.verdict = replace(self._registry(store), rows=rows).promote(
                version
            )
        drop_rows(self._ledger.folder)

    def _log_children(self, running: bool) -> Generator[None, None, Store]:
        self._read_ledger()
        yield
        store = self._store or self._survey(running)
        while self._queue:
            self._write_children(store)
            if self._queue:  # behind: keep `pending` true
                self._read_ledger()
            yield
        return store

    def _register(self, store: Store) -> ModelVersion | None:
        if isinstance(self._summary, Summary) and not self._version:
            self._version = self._registry(store).register(self._parent.id, self._summary)
        return self._version

    @property
    def _parent(self) -> Logged:
        return self._logged[PARENT_KEY]

    def _registry(self, store: Store) -> Registry:
        shared = self._options.model_name
        return Registry(store, self._ledger, self._runs, shared or self._runs.name, bool(shared))

    def _read_ledger(self) -> None:
        summary = self._ledger.conclusion()
        if summary and summary != self._summary:
            self._summary, self._version = summary, None
            self._queue |= self._runs.list_selection_runs(summary)
        for number, builders in self._runs.list_trial_runs(self._next_trial).items():
            self._next_trial += number == self._next_trial
            self._queue |= {key: run for key, run in builders.items() if not self._is_logged(key)}

    def _is_logged(self, key: str) -> bool:
        logged = self._logged.get(key)
        # A failed trial can still change: its job may have been lost, and then tried again.
        return logged is not None and logged.status == "FINISHED" and not logged.revision

    def _survey(self, running: bool) -> Store:
        store = connect(self._uri, self._options.experiment, self._ledger.folder, self._context)
        store = replace(store, user_tags=self._options.tags)
        found = store.find({SWEEP_TAG: self._runs.id, KEY_TAG: PARENT_KEY}).get(PARENT_KEY)
        opening = self._runs.build_parent("running", None)
        if not found:
            [found] = store.add([opening], self._context.run_id)
            self._added = True
        elif found.deleted:
            raise SwarmfitError("the sweep's run was deleted there; restore it, to log any more")
        elif running and found.status != "RUNNING":
            found = store.amend(found, self._runs.build_parent("running", self._summary))
        self._logged = store.find({PARENT_TAG: found.id}) | {PARENT_KEY: found}
        self._queue = {key: run for key, run in self._queue.items() if not self._is_logged(key)}
        if self._summary:  # which may change runs that are logged
            self._queue |= self._runs.list_selection_runs(self._summary)
        store.save_view(build_saved_view(self._runs))
        self._store = store
        return store

    def _write_children(self, store: Store) -> None:
        self._added = True
        keys = list(islice(self._queue, store.batch))
        runs = [self._queue[key]() for key in keys]
        written = store.add([run for run in runs if run.key not in self._logged], self._parent.id)
        for run in runs:
            if (logged := self._logged.get(run.key)) and not logged.matches(run):
                written.append(store.amend(logged, run))
        self._logged |= {logged.key: logged for logged in written}
        for key in keys:
            del self._queue[key]

    def _end_parent(self, store: Store, status: str) -> None:
        paths = [self._ledger.folder / name for name in (REPORT, LEADERBOARD, JOBS, CONFIG)]
        files = [path for path in paths if path.is_file()]
        run = self._runs.build_parent(status, self._summary)
        run = replace(run, revision=f"{run.revision} {_digest(files, self._summary)}")
        if not self._parent.matches(run):
            for path in files:
                store.client.log_artifact(self._parent.id, str(path))
            self._logged[PARENT_KEY] = store.amend(self._parent, run)


def _digest(files: list[Path], summary: Conclusion | None) -> str:
    digest = hashlib.sha256(json.dumps(summary and asdict(summary)).encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
