"""The broker's end of its channel to the driver."""

import asyncio
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import NoReturn

from orchestrator.children import Channel
from orchestrator.cluster.messages import Report, Request, Rows, Setup, Wanted
from orchestrator.errors import SwarmfitError


class Link:
    """Threads serve it, so neither side waits for the other. It calls `end` when it breaks."""

    def __init__(self, channel: Channel, end: Callable[[], NoReturn]) -> None:
        self._channel, self._end = channel, end
        self._loop = asyncio.get_running_loop()
        self._reports: SimpleQueue[Report | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        self.setup: Setup = channel.receive() or end()
        self.wanted = Wanted(sys.maxsize)
        self.rows: asyncio.Queue[Rows] = asyncio.Queue()
        self.requests: asyncio.PriorityQueue[Request] = asyncio.PriorityQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, report: Report) -> None:
        self._reports.put(report)

    def fail(self, error: SwarmfitError) -> NoReturn:
        self.send(error)
        self._reports.put(None)
        self._writer.join()
        self._end()

    def _write(self) -> None:
        while (report := self._reports.get()) is not None:
            self._channel.send(report)

    def _read(self) -> None:
        try:
            while self._take(self._channel.receive()):
                pass
        finally:
            self._end()

    def _take(self, message: object) -> bool:
        match message:
            case Wanted():
                self.wanted = message
            case Rows():
                self._loop.call_soon_threadsafe(self.rows.put_nowait, message)
            case Request():
                self._loop.call_soon_threadsafe(self.requests.put_nowait, message)
        return message is not None
