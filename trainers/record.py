"""How a training went. Curves are thinned to what a ledger and a tracking server can hold."""

from collections.abc import Sequence
from typing import TypedDict

MAX_POINTS = 50


class Curve(TypedDict):
    steps: list[int]
    values: list[float]


class Record(TypedDict, total=False):
    """Every family gives `train_rmse`; the rest tells of a swarm and its refiner."""

    train_rmse: list[float]
    parameter_count: int
    log: str  # what the job printed, and its traceback if it failed
    is_plugin_error: bool  # whether it failed in a way that another seed would not avoid
    curves: dict[str, Curve]
    evaluations: int
    refiner: str
    epochs: int
    stop: str
    saturation: float
    swarm_seconds: float
    refine_seconds: float


def spaced(count: int) -> list[int]:
    """At most MAX_POINTS evenly spaced indices below `count`, with the first and the last."""
    if count <= MAX_POINTS:
        return list(range(count))
    return [i * (count - 1) // (MAX_POINTS - 1) for i in range(MAX_POINTS)]


def curve(steps: Sequence[int], values: Sequence[float]) -> Curve:
    kept = spaced(len(steps))
    return {"steps": [steps[i] for i in kept], "values": [float(values[i]) for i in kept]}
