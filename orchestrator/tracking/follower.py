"""The driver's handle on the child process that copies the ledger into MLflow."""

import math
import subprocess
import threading
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from orchestrator.children import Child
from orchestrator.config.tracking import TrackingOptions
from orchestrator.config.uri import redact, sqlite_path, tracking_uri
from orchestrator.console.text import pasteable
from orchestrator.errors import SwarmfitError
from orchestrator.files.folder import in_use
from orchestrator.store.ledger import Ledger
from orchestrator.store.result import TrackingStatus
from orchestrator.tracking.process import address, environment

if TYPE_CHECKING:
    from orchestrator.data.prepare.dataset import Dataset

_PUT_OFF_SECONDS = 5
_SERVER_SECONDS = 30  # the longest that the end of a sweep waits for a server that is behind
_FILE_SECONDS = 120  # a file is waited for until it has made no headway for this long


class Follower:
    """Nothing is written before `begin`.

    Loading MLflow takes a core for seconds. For a file it is put off until `start` or until
    training has gone on for a while, so that a short sweep's jobs have the cores to themselves.
    """

    def __init__(self, folder: Path, options: TrackingOptions) -> None:
        self._folder = folder.resolve()
        self._options = options
        self._uri = tracking_uri(folder, options.tracking_uri)
        self._child: Child | None = None
        self._state: dict[str, Any] = {}
        self._start_at, self._warned = math.inf, False
        self.status: TrackingStatus | None = None  # once it has finished

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.process.kill()
            self._reader.join()
            self._child.end()
            self._child = None

    def begin(self) -> None:
        """Log from now on. The ledger must describe the sweep by now."""
        self._start_at = time.monotonic() + _PUT_OFF_SECONDS
        if not sqlite_path(self._uri):
            self.start()

    @property
    def started(self) -> bool:
        return self._child is not None

    def start(self) -> None:
        """Put it off no longer."""
        if not self.started:
            self._launch().send(self._task())

    def _launch(self) -> Child:
        self._child = Child(
            "orchestrator.tracking.child",
            stderr=subprocess.DEVNULL,  # MLflow's own messages can quote credentials
            env=environment(self._uri),
        )
        self._state = {"pending": ["everything"]}
        self._reader = threading.Thread(target=self._read_reports, args=[self._child], daemon=True)
        self._reader.start()
        return self._child

    def problem(self) -> str | None:
        """Ask between jobs. Gives a sentence for the user when logging has just begun to fail."""
        if time.monotonic() >= self._start_at:
            self.start()
        error = self._state.get("error")
        warned, self._warned = self._warned, bool(error)
        if error and not warned:
            return f"Cannot log to MLflow at {redact(self._uri)}: {error}. Training goes on."
        return None

    def finish(self, data: Dataset) -> None:
        """Wait a bounded time for the rest to be logged. Call it once the status is final."""
        rows = b""
        if self._options.model_name:
            from orchestrator.tracking.contest import all_rows, keep_rows

            rows = all_rows(data)
            with suppress(SwarmfitError):  # a later verdict will say that the rows are missing
                keep_rows(self._folder, data)
        self.status = self.complete(
            _FILE_SECONDS if sqlite_path(self._uri) else _SERVER_SECONDS, rows
        )

    def complete(self, seconds: float | None = None, rows: bytes = b"") -> TrackingStatus:
        """Have the child, or a new one if it has died, log all that is left."""
        finish = {"finish": True, "rows": rows or None}
        if self._child and self._child.process.poll() is None:
            self._child.send(finish)
        else:
            self.__exit__()
            self._launch().send(self._task() | finish)
        before = None
        while self._reader.is_alive() and self._state != before:
            before = self._state
            deadline = time.monotonic() + (seconds or math.inf)
            while self._reader.is_alive() and time.monotonic() < deadline:
                self._reader.join(0.2)  # on Windows, Ctrl-C cannot break a longer wait
            if not sqlite_path(self._uri):
                break
        late = self._reader.is_alive()
        self.__exit__()
        return self._status(self._state, late)

    def _task(self) -> dict[str, Any]:
        # Credentials travel by pipe and environment, which other users cannot list.
        uri = address(self._uri)
        options = self._options.model_dump(include={"experiment", "model_name", "tags"})
        return {"folder": str(self._folder), "uri": uri, "options": options}

    def _read_reports(self, child: Child) -> None:
        while report := child.receive():
            self._state = self._state | report

    def _remedy(self) -> str:
        """It names all that was given, whether by an option or by the environment."""
        options = self._options
        names = (options.model_fields_set | {"tracking_uri"}) & TrackingOptions.model_fields.keys()
        given = options.model_dump(include=names, exclude_none=True)
        tags = [("--tag", f"{key}={value}") for key, value in given.pop("tags", {}).items()]
        flags = ((f"--{key.replace('_', '-')}", redact(value)) for key, value in given.items())
        return pasteable("swarmfit", "sync", self._folder, *chain(*flags, *tags))

    def _status(self, state: dict[str, Any], late: bool) -> TrackingStatus:
        uri, model_uri = redact(self._uri), state.get("model_uri")
        if state["pending"]:
            reason = "it is slow" if late else state.get("error") or "the logging process ended"
            message = (
                f"Not yet logged to {uri}: {', '.join(state['pending'])} ({reason}). "
                f"Nothing is lost; complete it with: {self._remedy()}"
            )
        else:
            message = "Everything is logged." + (f" The model is {model_uri}." if model_uri else "")
        message = f"{message} {state.get('verdict', '')}".strip()
        return TrackingStatus(uri, not state["pending"], message, model_uri)


def sync(folder: Path, options: TrackingOptions | None = None) -> TrackingStatus:
    """Bring MLflow up to date with a folder. Options that are not given are the sweep's own."""
    options = stored_options(folder, options)
    if in_use(folder):
        message = "The sweep is still running, and logs to MLflow as it goes."
        return TrackingStatus(redact(tracking_uri(folder, options.tracking_uri)), False, message)
    with Follower(folder, options) as follower:
        return follower.complete()


def stored_options(folder: Path, given: TrackingOptions | None = None) -> TrackingOptions:
    with Ledger(folder) as ledger:
        config = ledger.facts().config
    stored = {name: config[name] for name in TrackingOptions.model_fields if config.get(name)}
    return TrackingOptions(**stored | (given.model_dump(exclude_unset=True) if given else {}))
