"""The process that writes to MLflow.

The driver's first order gives the folder and the options. The second says to finish, and brings
any rows for a contest.
"""

import gc
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from orchestrator.children import Channel, to_parent
from orchestrator.config.uri import HOME

if TYPE_CHECKING:
    from orchestrator.tracking.mirror import Mirror

_POLL_SECONDS = 0.2
_RETRY_SECONDS, _LONGEST_PAUSE = 1.0, 30.0
_ORPHAN_SECONDS = 3


class Orders:
    """Listens to the driver. A thread of its own can end the process during a blocked call."""

    def __init__(self, channel: Channel) -> None:
        self.task: dict[str, Any] = {}
        self.begun = threading.Event()
        self.finished = threading.Event()
        threading.Thread(target=self._listen, args=[channel], daemon=True).start()

    def _listen(self, channel: Channel) -> None:
        if first := channel.receive():
            self.task = first
            if not self.task.get("finish"):
                self.begun.set()
                self.task |= channel.receive() or {}
            self.finished.set()
            self.begun.set()
            channel.receive()  # which returns when the driver has died
            time.sleep(_ORPHAN_SECONDS)  # a last chance to end the parent run
        os._exit(1)


def follow(orders: Orders, channel: Channel) -> None:
    from orchestrator.config.tracking import TrackingOptions
    from orchestrator.store.ledger import Ledger
    from orchestrator.tracking.mirror import Mirror

    gc.freeze()
    gc.enable()
    orders.begun.wait()
    folder, options = Path(orders.task["folder"]), TrackingOptions(**orders.task["options"])
    (folder / HOME).mkdir(exist_ok=True)
    with FileLock(folder / HOME / ".lock"), Ledger(folder) as ledger:
        mirror, pause = Mirror(ledger, orders.task["uri"], options), _POLL_SECONDS
        while not orders.finished.is_set():
            started = time.monotonic()
            error = _attempt(mirror.follow(), mirror, channel)
            if error and orders.finished.is_set() and time.monotonic() - started > _RETRY_SECONDS:
                return  # the server is silent, and the user is waiting
            pause = (
                min(max(_RETRY_SECONDS, 1.5 * pause), _LONGEST_PAUSE) if error else _POLL_SECONDS
            )
            orders.finished.wait(pause)
        status = ledger.facts().status
        status = "interrupted" if status == "running" else status
        _attempt(mirror.close(status, orders.task.get("rows")), mirror, channel)


def _attempt(steps: Iterator[None], mirror: Mirror, channel: Channel) -> str | None:
    error = None
    try:
        for _ in steps:
            _report(channel, mirror)
    except Exception as raised:
        error = _reason(raised)
    _report(channel, mirror, error=error)
    return error


def _report(channel: Channel, mirror: Mirror, **more: str | None) -> None:
    state = {"pending": mirror.pending(), "model_uri": mirror.model_uri, "verdict": mirror.verdict}
    channel.send(state | more)


def _reason(error: Exception) -> str:
    from orchestrator.tracking.client import reason

    return reason(error)


def main() -> None:
    gc.disable()  # collecting during the imports takes time and frees next to nothing
    channel = to_parent()
    try:
        follow(Orders(channel), channel)
    except Exception as error:
        channel.send({"error": _reason(error)})
    os._exit(0)  # everything is committed; tearing MLflow down would only keep the user waiting


if __name__ == "__main__":
    main()
