"""How many actors fit."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.cluster.messages import Setup
from orchestrator.console.text import counted
from orchestrator.errors import InputError

Resources = Mapping[str, float]


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs that this process may use, given its affinity and its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # the other cgroup version, or a quota of "max"
            quota, period = (int(n) for f in files for n in (cgroup / f).read_text().split())
            if quota > 0:
                cpus = min(cpus, max(1, quota // period))
    return cpus


def actors_that_fit(setup: Setup, nodes: Sequence[Resources]) -> int:
    return sum(_fit(setup, node) for node in nodes)


def _fit(setup: Setup, node: Resources) -> int:
    by_cpu = int(node.get("CPU", 0)) // setup.cpus_per_actor
    if not setup.gpus_per_actor:
        return by_cpu
    whole, part = divmod(node.get("GPU", 0), 1)
    return min(
        by_cpu, int(whole) * int(1 / setup.gpus_per_actor) + int(part / setup.gpus_per_actor)
    )


def refuse_oversized_actors(setup: Setup, nodes: Sequence[Resources]) -> None:
    """A cluster with no CPUs at all passes: that is an autoscaled one before it grows."""
    largest = int(max((node.get("CPU", 0) for node in nodes), default=0))
    if 0 < largest < setup.cpus_per_actor:
        where = "the largest node" if setup.address else "this machine"
        raise InputError(
            f"cpus_per_actor is {setup.cpus_per_actor}, but {where} has "
            f"{counted(largest, 'CPU')}. Set it to {largest} or less."
        )
    if largest and not actors_that_fit(setup, nodes):
        raise InputError(
            f"gpus_per_actor is {setup.gpus_per_actor:g}, but Ray finds 0 GPUs on the nodes with "
            "enough CPUs. Add a node with a GPU, or set it to 0."
        )
