"""Keep workers busy: start those that are wanted and fit, retry their jobs, and give them back."""

import asyncio
import sys
import time
from collections import Counter
from itertools import chain, count, zip_longest

from orchestrator.cluster.actor import NodeIdentity, versions
from orchestrator.cluster.capacity import actors_that_fit, refuse_oversized_actors
from orchestrator.cluster.link import Link
from orchestrator.cluster.messages import Abandoned, Finished, Notice, Request, Workers
from orchestrator.cluster.site import Node, Site, Worker, WorkerLost
from orchestrator.console.text import counted
from orchestrator.errors import SwarmfitError

_TICK = 0.5
_PATIENCE = 5.0  # seconds without any worker before the user is told
_SPARE_SECONDS = 5.0  # for which a worker that is no longer wanted is kept
_MOST_PENDING = 100  # workers asked of an autoscaler at a time
_MOST_FAILED_STARTS = 5
_LARGEST_BATCH = 4


class Fleet:
    """One coroutine per worker. All take their jobs from one queue."""

    def __init__(self, link: Link, site: Site) -> None:
        self._link, self._site, self._setup = link, site, link.setup
        self._versions = versions()
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._ready: set[Worker] = set()
        self._idle: set[Worker] = set()
        self._needed_at = 0.0  # when all of them were last wanted
        self._cpus: dict[str, str] = {}  # a host of each kind
        self._starved, self._failed_starts = 0.0, 0
        self._losses: Counter[str] = Counter()
        self._worker_numbers = count()
        self._announced_count = self._placed_at_last_tick = 0

    async def run(self) -> None:
        self._check_size(await self._site.nodes())
        async with asyncio.TaskGroup() as group:
            rows = group.create_task(self._share_rows())
            while True:
                for node in self._places(await self._site.nodes()):
                    worker = self._site.worker(node, next(self._worker_numbers))
                    self._workers[worker] = group.create_task(self._employ(worker, rows))
                await asyncio.sleep(_TICK)
                self._give_back()
                self._check_starvation()
                self._tell_losses()
                self._announce_workers()
                self._placed_at_last_tick = len(self._workers) - len(self._unplaced)
                self._send_heartbeat()

    def _check_size(self, nodes: list[Node]) -> None:
        refuse_oversized_actors(self._setup, totals := [node.total for node in nodes])
        asked, fit = self._setup.workers or 0, actors_that_fit(self._setup, totals)
        if asked > fit:
            later = "; the rest start as nodes join" if self._setup.address else ""
            self._link.send(Notice(f"There is room for {fit} of the {asked} workers{later}."))

    @property
    def _useful(self) -> int:
        """On a cluster, which others share, no more workers are held than could have work."""
        return max(1, self._link.wanted.workers) if self._setup.address else sys.maxsize

    @property
    def _unplaced(self) -> list[Worker]:
        return [worker for worker in self._workers if not worker.identity]

    def _places(self, nodes: list[Node]) -> list[str | None]:
        """For each worker to start now, its node; None is any, and may make an autoscaler grow."""
        setup, most = self._setup, max(0, self._useful - len(self._workers))
        if setup.workers or not setup.address:
            fit = actors_that_fit(setup, [node.total for node in nodes])
            limit = min(setup.workers or fit, fit + _MOST_PENDING * bool(setup.address))
            return [None] * min(most, limit - len(self._workers))
        starting = Counter(worker.node for worker in self._unplaced)
        rooms = [[n.id] * (actors_that_fit(setup, [n.free]) - starting[n.id]) for n in nodes]
        places: list[str | None] = [*filter(None, chain(*zip_longest(*rooms)))][:most]
        stuck = not self._workers or (self._starved >= _PATIENCE and not starting[None])
        return places or [None] * stuck

    def _give_back(self) -> None:
        unplaced, now = self._unplaced, time.monotonic()
        if self._setup.address and not self._setup.workers and self._workers.keys() - unplaced:
            for worker in (worker for worker in unplaced if not worker.node):
                self._retire(worker).cancel()  # it was asked for only while there was no other
        if (surplus := len(self._workers) - self._useful) <= 0 or not self._ready:
            self._needed_at = now
            return
        idle = [*self._idle] * (now - self._needed_at > _SPARE_SECONDS)
        for worker in (self._unplaced + idle)[:surplus]:
            self._retire(worker).cancel()

    def _check_starvation(self) -> None:
        self._starved = 0.0 if self._workers.keys() - self._unplaced else self._starved + _TICK
        limit, cpus = self._setup.wait_for_workers, self._setup.cpus_per_actor
        if self._starved >= limit:
            raise SwarmfitError(
                f"Ray had no room for a worker of {cpus} CPU for {limit:g} s. "
                "Add or free a node, or raise wait_for_workers, then run the same command again."
            )
        if self._starved == _PATIENCE and self._setup.address:
            self._link.send(Notice(f"Waiting up to {limit:g} s for room on the cluster."))

    def _tell_losses(self) -> None:
        """Told in batches, so that a large node's death takes one line."""
        for loss, number in self._losses.items():
            who, pronoun = ("A worker", "it") if number == 1 else (f"{number} workers", "them")
            self._link.send(Notice(f"{who} {loss}; replacing {pronoun}."))
        self._losses.clear()

    def _announce_workers(self) -> None:
        """Say how many workers there are, whenever a larger number has settled."""
        nodes = [worker.identity.node for worker in self._workers if worker.identity]
        has_settled = len(nodes) in (len(self._workers), self._placed_at_last_tick)
        if len(nodes) > self._announced_count and has_settled:
            self._announced_count = len(nodes)
            workers = f"{counted(len(nodes), 'Ray actor')} on {counted(len({*nodes}), 'node')}"
            if self._setup.backend == "processes":
                workers = counted(len(nodes), "local worker")
            self._link.send(Notice(f"Running {workers}."))

    def _send_heartbeat(self) -> None:
        self._link.send(Workers(len(self._ready), self._setup.backend))

    async def _share_rows(self) -> object:
        return self._site.share(await self._link.rows.get())

    async def _employ(self, worker: Worker, rows: asyncio.Task[object]) -> None:
        attempt = self._failed_starts + 1  # workers that fail together count once
        try:
            await self._prepare(worker, rows)
            while True:
                await self._work(worker)
        except WorkerLost as loss:
            if worker not in self._ready:
                self._failed_starts = max(self._failed_starts, attempt)
                if attempt >= _MOST_FAILED_STARTS and not self._ready:
                    raise SwarmfitError(
                        f"A worker {loss} while starting, {attempt} times in a row. Check "
                        "the nodes' free memory, then run the same command again."
                    ) from None
                await asyncio.sleep((attempt - 1) * _TICK)
            self._losses[str(loss)] += 1
            self._retire(worker)

    async def _prepare(self, worker: Worker, shared: asyncio.Task[object]) -> None:
        worker.identity = identity = await worker.call("identify")
        self._check_versions(identity)
        self._announce_workers()
        rows = await asyncio.shield(shared)
        cpu_kind = await worker.call("load", rows, self._setup.cpus_per_actor, worker.name)
        self._check_cpu(cpu_kind, identity.host)
        self._ready.add(worker)
        self._failed_starts = 0
        self._send_heartbeat()

    def _check_versions(self, there: NodeIdentity) -> None:
        differences = [
            f"{package} is {there.versions[package]} there and {version} here"
            for package, version in self._versions.items()
            if there.versions[package] != version
        ]
        if differences:
            raise SwarmfitError(
                f"Version mismatch on node {there.host}: {'; '.join(differences)}. Results depend "
                "on them, so install the same versions on every node."
            )

    def _check_cpu(self, kind: str, host: str) -> None:
        self._cpus.setdefault(kind, host)
        if len(self._cpus) > 1 and not self._setup.mixed_cpus:
            kinds = "; ".join(f"{host} is {kind}" for kind, host in self._cpus.items())
            raise SwarmfitError(
                f"The nodes' CPUs differ: {kinds}. A job's result would depend on its node. Use "
                "nodes of one kind, or accept that with --set mixed_cpus=true."
            )

    def _retire(self, worker: Worker) -> asyncio.Task[None]:
        worker.kill()
        self._ready.discard(worker)
        self._idle.discard(worker)
        self._send_heartbeat()
        return self._workers.pop(worker)

    async def _work(self, worker: Worker) -> None:
        self._idle.add(worker)
        first = await self._link.requests.get()
        self._idle.remove(worker)
        # A dead node leaves many idle workers dead; one job must not be blamed for each.
        if first.losses or not self._setup.retries:
            await self._check_alive(worker, first)
            requests = [first]
        else:
            requests = self._batch(first)
        try:
            replies = await worker.call("run", [request.pickled for request in requests])
        except WorkerLost as loss:
            for request in requests:
                self._retry(request, f"its worker {loss}")
            raise
        for request, reply in zip(requests, replies, strict=True):
            if isinstance(reply, bytes):
                self._link.send(Finished(request.number, reply))
            else:
                self._retry(request, *reply)

    def _batch(self, first: Request) -> list[Request]:
        """Idle workers are left a job each. One that is tried again goes alone, as a suspect."""
        batch, queue = [first], self._link.requests
        room = self._link.wanted.batch_seconds - first.seconds
        while len(batch) < _LARGEST_BATCH and queue.qsize() > len(self._idle):
            request = queue.get_nowait()
            if request.losses or request.seconds > room:
                queue.put_nowait(request)
                break
            batch.append(request)
            room -= request.seconds
        return batch

    async def _check_alive(self, worker: Worker, request: Request) -> None:
        try:
            await worker.call("identify")
        except WorkerLost:
            self._link.requests.put_nowait(request)
            raise

    def _retry(self, request: Request, reason: str, log: str = "") -> None:
        tries = request.losses + 1
        if tries > self._setup.retries:
            message = f"gave up after try {tries}: {reason}"
            self._link.send(Abandoned(request.number, message, log))
        else:
            self._link.requests.put_nowait(request._replace(losses=tries))
