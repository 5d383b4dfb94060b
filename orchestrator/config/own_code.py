"""The keys that may name users' own code, or hold it."""

from collections.abc import Collection
from typing import Any

from orchestrator.config.data import split_at_commas
from trainers.outside import Code
from trainers.recipes import RECIPES, RIVALS
from trainers.registry import BUILT_IN, SWARMS


def name_own_code(values: dict[str, Any]) -> Code:
    """Import what `values` name, and replace the objects in them by names."""
    code = Code()

    def named(key: str, given: Any, kind: str = "") -> Any:
        if isinstance(given, list | tuple):
            return [named(key, each, kind) for each in given]
        if given is None or isinstance(given, dict):
            return given  # for the config's own checks to refuse
        return code.add(
            key, str(given) if isinstance(given, int | float) else given, _built_in(key), kind
        )

    def in_settings(settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        kinds = [key for key in ("swarm", "refiner", "family") if key in settings]
        return settings | {key: named(key, settings[key]) for key in kinds}

    if "space" in values:
        values["space"] = in_settings(values["space"])
    if isinstance(variants := values.get("variants"), dict):
        values["variants"] = {label: in_settings(entry) for label, entry in variants.items()}
    for key, kind in (("families", "family"), ("recipes", "swarm")):
        if (given := values.get(key)) is not None:
            parts = given if isinstance(given, list | tuple) else [given]
            items = [x for p in parts for x in (split_at_commas(p) if isinstance(p, str) else [p])]
            values[key] = named(key, items, kind)
    for key in values.keys() & {"metric", "sampler"}:
        values[key] = named(key, values[key])
    return code


def _built_in(key: str) -> Collection[str]:
    if key in ("family", "families"):
        from trainers.families.catalogue import FAMILIES

        return FAMILIES
    recipes = dict.fromkeys([*RECIPES, *RIVALS, *SWARMS])
    others = {"metric": ("rmse", "mae", "mape"), "sampler": ("tpe", "random"), "recipes": recipes}
    return BUILT_IN.get(key) or others[key]
