"""One MLflow run as plain values, and the names of the tags by which swarmfit finds it again."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.config.tracking import MAX_TEXT_LENGTH
from orchestrator.records.jobs import Outcome
from trainers.targets.base import Metrics

SWEEP_TAG = "swarmfit.sweep"
KEY_TAG = "swarmfit.key"
REVISION_TAG = "swarmfit.revision"
ORDER_TAG = "swarmfit.order"
TABLE_TAG = "swarmfit.table"
PARENT_TAG = "mlflow.parentRunId"
PARENT_KEY = "parent"
SUPERSEDED = "superseded"  # the `kind` of a finalist of an earlier selection

MAX_NAME_LENGTH = 60

type Point = tuple[str, int, float]
"""A metric's name, step and value. NaN withdraws an earlier value, which cannot be deleted."""


@dataclass(frozen=True)
class Run:
    """`key` names a run within its sweep. Only runs that can change have a `revision`.

    `files` holds text artifacts by path.
    """

    key: str
    name: str
    status: str
    start: int
    end: int
    params: dict[str, str]
    tags: dict[str, str]
    points: list[Point] = field(repr=False)
    revision: str = ""
    dataset: dict[str, str] | None = None
    files: dict[str, str] = field(default_factory=dict, repr=False)


def build_metric_names(targets: Sequence[str]) -> dict[str, str]:
    """For each target, a distinct name that MLflow accepts."""
    cleaned = [re.sub(r"[^\w-]+", "_", target).strip("_")[:MAX_NAME_LENGTH] for target in targets]
    folded = [name.casefold() for name in cleaned]  # some databases ignore case
    return {
        target: name if name and folded.count(name.casefold()) == 1 else f"{name}.{position}"
        for position, (target, name) in enumerate(zip(targets, cleaned, strict=True), start=1)
    }


def build_output_points(
    prefix: str, metrics: Metrics | None, names: Mapping[str, str], step: int = 0
) -> list[Point]:
    """Return each output's `metrics` as PREFIX_METRIC/NAME, and the mean R2 as PREFIX_r2."""
    values = {
        f"{prefix}_{measure}/{names[target]}": value
        for target, measures in (metrics or {}).items()
        for measure, value in measures.items()
    }
    fits = [r2 for each in (metrics or {}).values() if (r2 := each.get("r2")) is not None]
    return build_points(values | {f"{prefix}_r2": sum(fits) / len(fits) if fits else None}, step)


def build_curve_points(job: Outcome, names: Iterable[str], limit: int | None = None) -> list[Point]:
    """At most `limit` evenly spread points of each curve, its two ends among them."""
    points: list[Point] = []
    for name in names:
        if curve := job.record.get("curves", {}).get(name):
            pairs = list(zip(curve["steps"], curve["values"], strict=True))
            if limit and len(pairs) > limit:
                pairs = [pairs[i * (len(pairs) - 1) // (limit - 1)] for i in range(limit)]
            values = dict(pairs).items()
            points += [(f"curve/{name}", step, y) for step, y in values if _is_finite(y)]
    return points


def build_points(values: Mapping[str, Any], step: int = 0) -> list[Point]:
    return [(name, step, float(value)) for name, value in values.items() if _is_finite(value)]


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def format_values(values: Mapping[str, Any]) -> dict[str, str]:
    """Return `values` as the text of params or tags, without those that are None."""
    return {name: _format_value(value) for name, value in values.items() if value is not None}


def _format_value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
    return text[:MAX_TEXT_LENGTH]


def format_as_code_block(lines: Iterable[str]) -> str:
    """Return Markdown in which `lines` stay text, whatever the user's names in them."""
    return "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())


def to_milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
