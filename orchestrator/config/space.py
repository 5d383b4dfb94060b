"""Checks on `space`. A plain name is a network's setting, and FAMILY.NAME another family's."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from orchestrator.config.messages import explain
from orchestrator.errors import InputError
from trainers.settings import Settings


def checked_entry(name: str, entry: Any) -> Any:
    if isinstance(entry, Mapping):
        return _checked_range(name, entry)
    if isinstance(entry, str) or not isinstance(entry, Collection):
        return _checked_value(name, entry)
    if name == "loss_weights" and all(isinstance(value, int | float) for value in entry):
        return _checked_value(name, entry)  # one weight per output, not choices
    choices = list(dict.fromkeys(_checked_value(name, value) for value in entry))
    if not choices:
        raise InputError(f"space.{name} is an empty list. Give at least one choice.")
    return choices if len(choices) > 1 else choices[0]


def _checked_value(name: str, value: Any) -> Any:
    owner, _, key = name.rpartition(".")
    model: type[BaseModel] = Settings
    if owner:
        from trainers.families.catalogue import FAMILIES, NETWORKS

        if owner in NETWORKS:
            raise InputError(f"A network's settings need no family's name: write space.{key}.")
        if owner not in FAMILIES:
            return _plain(name, value)
        model = FAMILIES[owner]
    try:
        checked = getattr(model.model_validate({key: value}), key)
    except ValidationError as error:
        raise InputError(explain(error, model, f"space.{name.removesuffix(key)}")) from None
    return ",".join(map(str, checked)) if isinstance(checked, tuple) else checked


def _plain(name: str, value: Any) -> Any:
    """A parameter of an outside regressor, which only that can check."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, str) and re.fullmatch(r"[+-]?[\d.]*\d[eE][+-]?\d+", value):
        return float(value)  # YAML takes 1e-3 for text
    if value is None or isinstance(value, int | float | str):
        return value
    raise InputError(f"space.{name} takes numbers, text, true, false or null; got {value!r}.")


def _checked_range(name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    log = entry.get("log", False)
    if set(entry) - {"log"} != {"low", "high"} or not isinstance(log, bool):
        raise InputError(
            f"A range for space.{name} needs low and high, and may add log: true; got {entry}."
        )
    low, high = _checked_value(name, entry["low"]), _checked_value(name, entry["high"])
    if {type(low), type(high)} - {int, float}:
        raise InputError(f"space.{name} is not a number, so it has no range. List the choices.")
    if low >= high:
        raise InputError(f"space.{name} needs low below high; got {low} and {high}.")
    if log and low <= 0:
        raise InputError(f"space.{name} needs low above 0 for a log range; got {low}.")
    return {"low": low, "high": high, "log": log}
