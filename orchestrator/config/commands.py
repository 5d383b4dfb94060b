"""Which config keys each command uses, and the keys that are spellings of others."""

import re
from collections.abc import Collection
from typing import Any, Literal

from orchestrator.config.cluster import ClusterOptions
from orchestrator.config.data import DataOptions, split_at_commas
from orchestrator.config.sweep import Config
from orchestrator.errors import InputError
from trainers.recipes import RECIPES
from trainers.settings import MAX_UNITS

type Command = Literal["sweep", "fit", "compare", "inspect"]

FIT_VALUES = {"folds": 1, "pick": "single"}
"""What `fit` always uses."""

_TABLE_KEYS = {*DataOptions.model_fields, "table", "out", "recipe", "recipes"}
_TRAINING_KEYS = _TABLE_KEYS | {"hidden", "space", "families", "metric", "device"}
_COMPARISON_KEYS = {"variants", "tolerance"}
USED_KEYS: dict[str, set[str]] = {
    "sweep": Config.model_fields.keys() - _COMPARISON_KEYS,
    "fit": (_TRAINING_KEYS | {"refit"}) - {"folds"},
    "compare": _TRAINING_KEYS
    | _COMPARISON_KEYS
    | {*ClusterOptions.model_fields, "seeds", "tracking_uri", "experiment", "tags"},
    "inspect": _TABLE_KEYS | {"model_name"},  # which makes a small table hold out test rows
}


def reject_unused_keys(command: Command, config: Config, keys: Collection[str]) -> None:
    """Raise InputError if one of `keys` asks for something that `command` would ignore."""
    defaults = Config.model_validate({})
    implied = {"racing": True} | (FIT_VALUES if command == "fit" else {})
    for key in sorted(set(keys) - USED_KEYS[command]):
        default = getattr(defaults, key)
        if getattr(config, key) not in (default, implied.get(key, default)):
            commands = " or ".join(name for name in USED_KEYS if key in USED_KEYS[name])
            raise InputError(f"{command} does not use {key}. Remove that key, or run {commands}.")
    if command == "sweep" and not config.tune and not config.recipe_names:
        raise InputError("tune=false repeats a grid of recipes. Add --recipes, or remove it.")


def move_hidden_to_space(values: dict[str, Any]) -> None:
    """Rewrite the key `hidden` in `values` as choices for `space.hidden`."""
    hidden, space = values.pop("hidden", None), values.get("space", {})
    if hidden is None or not isinstance(space, dict):
        return
    if "hidden" in space:
        raise InputError("hidden and space.hidden are the same setting. Give only one of them.")
    items = split_at_commas(list(hidden) if isinstance(hidden, range) else hidden)
    if isinstance(items, list):
        items = [size for item in items for size in _expand_size_range(item)]
    values["space"] = space | {"hidden": items}


def _expand_size_range(text: str) -> Collection[int | str]:
    if not (ends := re.fullmatch(r"(\d{1,9})\s*-\s*(\d{1,9})", text)):
        return [text]
    low, high = map(int, ends.groups())
    if not 1 <= low <= high <= MAX_UNITS:
        raise InputError(f"hidden needs a rising range within 1-{MAX_UNITS}; got {text!r}.")
    return range(low, high + 1)


def merge_recipe_keys(values: dict[str, Any]) -> None:
    """Rewrite `values` so that one recipe is under `recipe`, and several are under `recipes`."""
    names: list[str] = []
    for key in ("recipe", "recipes"):
        items = split_at_commas(values.pop(key, None))
        if not isinstance(items, list) or not RECIPES.keys() >= set(items):
            raise InputError(
                f"{key} must be one of {', '.join(RECIPES)}; got {items!r}. For another swarm, "
                "set space.swarm; for a rival model, run compare."
            )
        names += [name for name in dict.fromkeys(items) if name not in names]
    if names:
        values |= {"recipes": names} if len(names) > 1 else {"recipe": names[0]}
