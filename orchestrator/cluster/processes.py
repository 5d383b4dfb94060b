"""Workers as plain processes on this machine. Run as a module, this is one of them."""

import asyncio
import gc
import mmap
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from orchestrator.children import ONE_THREAD, Child, to_parent
from orchestrator.cluster.actor import NodeIdentity, Trainer, is_frozen, last_line
from orchestrator.cluster.capacity import usable_cpus
from orchestrator.cluster.messages import Rows, Setup
from orchestrator.cluster.site import Node, Worker, WorkerLost


class Processes:
    def __init__(self, setup: Setup, scratch: Path) -> None:
        self._setup, self._scratch = setup, scratch

    async def nodes(self) -> list[Node]:
        return [Node("here", cpus := {"CPU": usable_cpus()}, cpus)]

    def share(self, rows: Rows) -> list[Path]:
        files = [self._scratch / f"rows-{index}" for index in range(len(rows.parts))]
        for file, part in zip(files, rows.parts, strict=True):
            file.write_bytes(part)
        return files

    def worker(self, node: str | None, number: int) -> Worker:
        return _Process(self._setup.frozen_after, node, f"swarmfit-process-{number}")


class _Process(Worker):
    def __init__(self, frozen_after: float, node: str | None, name: str) -> None:
        super().__init__(frozen_after, node, name)
        self._child = Child(__name__, env=os.environ | ONE_THREAD, leader=False)
        self._threads = ThreadPoolExecutor(3)  # for a call, and for looks beside it

    def kill(self) -> None:
        self._child.end()
        self._threads.shutdown(wait=False)

    def _exchange(self, call: tuple[object, ...]) -> Any:
        self._child.send(call)
        if (reply := self._child.receive()) is None:
            raise WorkerLost(f"died{self._where}")
        answer, error = reply
        if error:
            raise self._cannot_start(error)
        return answer

    def _ask(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        return asyncio.wrap_future(self._threads.submit(self._exchange, (method, *arguments)))

    async def _is_frozen(self, identity: NodeIdentity) -> bool:
        look = self._threads.submit(is_frozen, identity.pid, self._frozen_after)
        with suppress(psutil.Error):
            return await asyncio.wrap_future(look)
        return False


class _MappingTrainer(Trainer):
    def load(self, rows: list[Any], threads: int, name: str) -> str:
        return super().load([*map(_mapped, rows)], threads, name)


def _mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        empty = not path.stat().st_size
        return memoryview(b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def main() -> None:
    channel, trainer = to_parent(), _MappingTrainer()
    gc.disable()
    with suppress(Exception):  # while the driver reads the table; `load` will say what fails
        from trainers.families.catalogue import warm_up
        from trainers.outside import Code

        warm_up(Code())
    while call := channel.receive():
        try:
            channel.send((getattr(trainer, call[0])(*call[1:]), None))
        except Exception as error:
            channel.send((None, last_line(error)))


if __name__ == "__main__":
    main()
