"""What the driver and the broker, its child process that keeps the workers, tell each other.

Jobs, outcomes and rows pass through the broker as bytes, so it loads neither NumPy nor pydantic.
"""

from typing import Any, Literal, NamedTuple

from orchestrator.errors import SwarmfitError

type Backend = Literal["ray", "processes"]


class Setup(NamedTuple):
    """The driver's first message: its ClusterOptions, resolved.

    Unless the run `requires_ray`, processes take over if Ray fails to start.
    """

    backend: Backend
    requires_ray: bool
    address: str | None
    runtime_env: dict[str, Any]
    workers: int | None
    cpus_per_actor: int
    gpus_per_actor: float
    retries: int
    frozen_after: float
    wait_for_workers: float
    mixed_cpus: bool


class Wanted(NamedTuple):
    """How many workers the driver could keep busy at most, and the seconds of work in one call."""

    workers: int
    batch_seconds: float = 0.0


class Rows(NamedTuple):
    """A pickled Workload, and then the buffers of its arrays."""

    parts: list[Any]


class Request(NamedTuple):
    """Pickled Jobs that train as one batch, a guess at their seconds, and the failed attempts.

    The earliest trial's go first, since later proposals wait for it.
    """

    trial: int
    number: int
    pickled: bytes
    seconds: float
    losses: int = 0


class Finished(NamedTuple):
    number: int
    pickled: bytes


class Abandoned(NamedTuple):
    number: int
    reason: str
    log: str = ""


class Workers(NamedTuple):
    """How many workers are ready. It is also the broker's heartbeat."""

    ready: int
    backend: Backend


class Notice(NamedTuple):
    text: str


Report = Finished | Abandoned | Workers | Notice | SwarmfitError
