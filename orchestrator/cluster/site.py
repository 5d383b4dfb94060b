"""What the fleet needs of the place where workers run: Ray, or this machine's processes."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Any, NamedTuple, Protocol

from orchestrator.cluster.actor import NodeIdentity
from orchestrator.cluster.capacity import Resources
from orchestrator.cluster.messages import Rows
from orchestrator.errors import SwarmfitError

_LONGEST_PAUSE = 300.0


class Node(NamedTuple):
    id: str
    total: Resources
    free: Resources


class WorkerLost(Exception):
    """The worker died, froze or ran out of memory; the message says which."""


class Worker(ABC):
    """A `Trainer` in a process of its own. Each call returns, or raises WorkerLost.

    It is tied to a `node`, unless that is None.
    """

    def __init__(self, frozen_after: float, node: str | None, name: str) -> None:
        self._frozen_after, self.node, self.name = frozen_after, node, name
        self.identity: NodeIdentity | None = None  # once a node has had room for it

    async def call(self, method: str, *arguments: object) -> Any:
        reply = asyncio.ensure_future(self._ask(method, *arguments))
        freeze = asyncio.create_task(self._until_frozen())
        try:
            await asyncio.wait((reply, freeze), return_when=asyncio.FIRST_COMPLETED)
            if not reply.done():
                raise WorkerLost(f"froze{self._where} (no work for {self._frozen_after:g} s)")
            return reply.result()
        finally:
            reply.cancel()
            freeze.cancel()

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def _ask(self, method: str, *arguments: object) -> Awaitable[Any]: ...

    @abstractmethod
    async def _is_frozen(self, identity: NodeIdentity) -> bool:
        """False if it has gone, which the call will say."""

    @property
    def _where(self) -> str:
        return f" on {self.identity.host}" if self.identity else ""

    def _cannot_start(self, error: object) -> SwarmfitError:
        reason = str(error).strip().splitlines()[-1].rstrip(".")
        advice = "Every node needs swarmfit's dependencies."
        return SwarmfitError(f"A worker cannot start{self._where}: {reason}. {advice}")

    async def _until_frozen(self) -> None:
        """A look may cost the node a process, so quick jobs get none and long ones ever fewer."""
        pause = self._frozen_after / 2
        while True:
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
            if self.identity and await self._is_frozen(self.identity):
                return


class Site(Protocol):
    async def nodes(self) -> list[Node]: ...

    def share(self, rows: Rows) -> object:
        """What a worker's `load` is given, so that each node holds one copy of the rows."""

    def worker(self, node: str | None, number: int) -> Worker:
        """Until one on any node has found room, it is demand that an autoscaler sees."""
