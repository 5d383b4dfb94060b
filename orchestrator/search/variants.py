"""What a comparison trains: the recipes and variants named, and a twin for each with a swarm."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from orchestrator.config.messages import explain
from orchestrator.config.sweep import Config
from orchestrator.errors import InputError
from trainers.families.base import Family
from trainers.families.catalogue import FAMILIES, NETWORKS, settings_for
from trainers.recipes import RECIPES, RIVALS
from trainers.settings import Settings, SwarmSettings

MAX_VARIANTS = 100

_SHAPE = {"hidden", "hidden_offset", "hidden2", "head"}
# These do nothing without a swarm, so twins that differ only in them are trained once.
_SWARM_ONLY = SwarmSettings.model_fields.keys() - {"swarm"}


@dataclass(frozen=True)
class Variant:
    """`twin` is the label of the variant that differs only in having no swarm."""

    label: str
    settings: Family
    twin: str | None = None


def variants(config: Config) -> list[Variant]:
    """Those named, in order, then the twins that were not among them."""
    entries = _entries(config)
    networks = (entry for entry in entries.values() if entry.get("family") != "rival")
    first = next(networks, {}).get("recipe", config.recipe)
    shape = _settings("recipe", first, {}).model_dump(include=_SHAPE)
    shared = shape | _fixed(config.space)
    named = {}
    for label, entry in entries.items():
        changes = {name: value for name, value in entry.items() if name != "recipe"}
        is_network = changes.get("family", "dense") in NETWORKS
        recipe = entry.get("recipe", config.recipe)
        named[label] = _settings(label, recipe, shared | changes if is_network else changes)
    twins = {label: _twin(label, named, shared) for label in entries}
    return [Variant(label, settings, twins.get(label)) for label, settings in named.items()]


def _entries(config: Config) -> dict[str, dict[str, Any]]:
    if both := [label for label in config.variants if label in config.recipes]:
        raise InputError(f"{both[0]!r} is both a recipe and a variant. Rename the variant.")
    if tuple(config.families) not in ((), NETWORKS):
        raise InputError(
            "compare takes a family as a variant: --set 'variants={a: {family: ...}}'."
        )
    first = next((name for name in config.recipes if name in RECIPES), config.recipe)
    entries: dict[str, dict[str, Any]] = {
        name: {"recipe": name} if name in RECIPES else {"recipe": first, "swarm": name}
        for name in config.recipes
    }
    entries |= {name: {"family": "rival", "model": name} for name in entries if name in RIVALS}
    entries |= config.variants
    if not entries:
        names = ", ".join([*RECIPES, *RIVALS])
        raise InputError(f"Name what to compare with --recipes, from {names}.")
    if len(entries) > MAX_VARIANTS:
        raise InputError(f"Compare at most {MAX_VARIANTS} variants, not {len(entries)}; or sweep.")
    return entries


def _fixed(space: dict[str, Any]) -> dict[str, Any]:
    for name, entry in space.items():
        if isinstance(entry, list | dict):
            raise InputError(
                f"compare does not search, so space.{name} needs one value. To compare several "
                f"values, give each a label: --set 'variants={{first: {{{name}: ...}}, ...}}'."
            )
    return space


def _settings(label: str, recipe: Any, changes: dict[str, Any]) -> Family:
    try:
        return settings_for(recipe and str(recipe), **changes)
    except ValidationError as error:
        raise InputError(
            explain(error, FAMILIES.get(changes.get("family", ""), Settings), f"variants.{label}.")
        ) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _twin(label: str, named: dict[str, Family], shared: dict[str, Any]) -> str | None:
    """The twin's label. A twin that is not yet in `named` is added, under its recipe's name."""
    if getattr(named[label], "swarm", "none") == "none":
        return None
    twin = named[label].model_copy(update={"swarm": "none"})
    recipes = {name: settings_for(name, **shared) for name in RECIPES if name not in named}
    for name, settings in (named | recipes).items():
        if settings.model_dump(exclude=_SWARM_ONLY) == twin.model_dump(exclude=_SWARM_ONLY):
            named[name] = settings
            return name
    name = f"{label}, no swarm"
    if name in named:
        raise InputError(f"{name!r} is the label of {label}'s twin. Rename that variant.")
    named[name] = twin
    return name
