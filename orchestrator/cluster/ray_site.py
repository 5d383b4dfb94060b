"""Workers as Ray actors."""

import asyncio
import pickle
from contextlib import suppress
from typing import Any

import ray
from ray._private.state import available_resources_per_node, state
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, RuntimeEnvSetupError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.cluster.actor import NodeIdentity, RayTrainer, is_frozen
from orchestrator.cluster.messages import Rows, Setup
from orchestrator.cluster.site import Node, Worker, WorkerLost

_Trainer: Any = ray.remote(RayTrainer)
_is_frozen: Any = ray.remote(is_frozen)


class RaySite:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    async def nodes(self) -> list[Node]:
        """Return the nodes that accept actors. One that is being drained is alive, but does not."""
        draining = await asyncio.to_thread(state.get_draining_nodes)
        nodes = await asyncio.to_thread(ray.nodes)
        alive = [node for node in nodes if node["Alive"] and node["NodeID"] not in draining]
        free = await asyncio.to_thread(available_resources_per_node)
        return [Node(n["NodeID"], n["Resources"], free.get(n["NodeID"], {})) for n in alive]

    def share(self, rows: Rows) -> object:
        return ray.put([*map(pickle.PickleBuffer, rows.parts)])

    def worker(self, node: str | None, number: int) -> Worker:
        return _Actor(self._setup, node, f"swarmfit-actor-{number}")


class _Actor(Worker):
    def __init__(self, setup: Setup, node: str | None, name: str) -> None:
        super().__init__(setup.frozen_after, node, name)
        self._actor = _Trainer.options(
            name=name,  # unique, since each Ray job has a namespace of its own
            num_cpus=setup.cpus_per_actor,
            num_gpus=setup.gpus_per_actor,
            scheduling_strategy=_on(node) if node else "SPREAD",
            max_restarts=0,
            enable_task_events=False,
        ).remote()

    def kill(self) -> None:
        ray.kill(self._actor)

    async def _ask(self, method: str, *arguments: object) -> Any:
        try:
            return await getattr(self._actor, method).remote(*arguments)
        except (RayTaskError, RuntimeEnvSetupError) as error:
            raise self._cannot_start(error) from None
        except OutOfMemoryError:
            raise WorkerLost(f"ran out of memory{self._where}") from None
        except RayError:
            raise WorkerLost(f"died{self._where}") from None

    async def _is_frozen(self, identity: NodeIdentity) -> bool:
        look = _is_frozen.options(num_cpus=0, max_retries=0, scheduling_strategy=_on(identity.node))
        with suppress(RayError):
            return bool(await look.remote(identity.pid, self._frozen_after))
        return False


def _on(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)
