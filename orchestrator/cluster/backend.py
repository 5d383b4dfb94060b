"""Where the jobs of a run execute. That is decided once, before the first job."""

import os
import sys
from importlib.util import find_spec
from typing import Any, NamedTuple

from orchestrator.cluster.capacity import refuse_oversized_actors, usable_cpus
from orchestrator.cluster.messages import Backend, Setup
from orchestrator.config.cluster import ClusterOptions
from orchestrator.errors import InputError

_RAY_START_SECONDS = 2.5  # beyond those of plain processes
_MAX_START_FRACTION = 0.1  # of a run, that starting Ray may add
_NO_RAY = "Ray is not installed, and has no build for Python 3.15, Intel Macs or Windows on ARM"


class BackendChoice(NamedTuple):
    setup: Setup
    reason: str

    def describe(self) -> str:
        name = "Ray" if self.setup.backend == "ray" else "local processes"
        return f"Backend: {name} ({self.reason})."


def choose_backend(options: ClusterOptions, estimated_seconds: float = 0.0) -> BackendChoice:
    """Return the backend for a run that should take `estimated_seconds` of wall time.

    Raises:
        InputError: If `options` cannot work on this machine.
    """
    address, runtime_env = _find_cluster(options)
    backend, reason = _apply_rules(options, address, estimated_seconds)
    fields = options.model_dump(include=ClusterOptions.model_fields.keys() - {"local", "address"})
    requires_ray = bool(address or options.local == "ray" or options.gpus_per_actor)
    setup = Setup(backend, requires_ray, address, runtime_env, **fields)
    if backend == "ray" and not find_spec("ray"):
        raise InputError(
            f"{_NO_RAY}. Install it under Python 3.14, or train on this machine with "
            "--address local --local processes."
        )
    if backend == "processes" and options.gpus_per_actor:
        raise InputError("Only Ray can share out GPUs. Leave out gpus_per_actor, or set local=ray.")
    if address and options.local == "processes":
        raise InputError(f"local=processes cannot run on the cluster at {address}. Remove one.")
    if not address:  # only Ray can count the GPUs
        refuse_oversized_actors(setup._replace(gpus_per_actor=0), [{"CPU": usable_cpus()}])
    return BackendChoice(setup, reason)


def _apply_rules(
    options: ClusterOptions, address: str | None, estimated_seconds: float
) -> tuple[Backend, str]:
    if address:
        return "ray", f"the cluster at {address}"
    if options.local != "auto":
        return options.local, f"--local {options.local} was given"
    if options.gpus_per_actor:
        return "ray", "gpus_per_actor needs it"
    if not find_spec("ray"):
        return "processes", f"{_NO_RAY}; the results are the same"
    if _MAX_START_FRACTION * estimated_seconds < _RAY_START_SECONDS:
        return "processes", "starting Ray would add over a tenth; --local ray starts it anyway"
    return "ray", "the run is long enough to repay its start"


def _find_cluster(options: ClusterOptions) -> tuple[str | None, dict[str, Any]]:
    """Return the address and runtime environment of the cluster to join, if there is one.

    The options come first, then the Ray that this program is connected to, then RAY_ADDRESS.
    """
    address = options.address or ("local" if options.local != "auto" else None)
    ray = sys.modules.get("ray")
    if not address and ray and ray.is_initialized():
        context = ray.get_runtime_context()
        return context.gcs_address, dict(context.runtime_env)
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    return (None if address == "local" else address), {}
