"""Outputs as JSON, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from trainers.targets.base import Target, Targets
from trainers.targets.label import Label
from trainers.targets.number import Number
from trainers.targets.relative import Relative

_KINDS: dict[str, type[Target]] = {each.kind: each for each in (Number, Relative, Label)}


def targets_to_json(targets: Iterable[Target]) -> list[dict[str, Any]]:
    """Without the fields that are at their defaults, which keeps infinities out."""
    return [
        {"kind": target.kind}
        | {f.name: value for f in fields(target) if (value := vars(target)[f.name]) != f.default}
        for target in targets
    ]


def targets_from_json(stored: Iterable[Mapping[str, Any]]) -> Targets:
    def target(kind: str, **values: Any) -> Target:
        plain: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in values.items()
        }
        return _KINDS[kind](**plain)

    return Targets(target(**each) for each in stored)
