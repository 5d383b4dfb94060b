"""Refuse settings that cannot train on a table, before any worker starts."""

from dataclasses import replace

from orchestrator.config.sweep import Config
from orchestrator.errors import InputError
from orchestrator.search.space import entries_of
from trainers.arrays import Shape
from trainers.families.base import Family
from trainers.families.catalogue import FAMILIES, NETWORKS, regions_of, settings_for
from trainers.families.outside import Outside
from trainers.outside import Code, short_name


def fixed_settings(config: Config) -> list[Family]:
    """For each recipe or else the networks, and each other family: what `space` fixes."""
    networks = [name for name in NETWORKS if name in config.families]
    others = {short_name(name): name for name in config.families if name not in NETWORKS}
    _check_names(config, networks, others)
    fixed = {name: v for name, v in config.space.items() if not isinstance(v, list | dict)}
    recipes: list[str | None] = [*config.recipe_names] or [None]
    own = [
        settings_for(recipe, family=family, **entries_of(None, fixed))
        for family in networks[:1]
        for recipe in recipes
    ]
    return own + [settings_for(family=n, **entries_of(short, fixed)) for short, n in others.items()]


def _check_names(config: Config, networks: list[str], others: dict[str, str]) -> None:
    if config.recipe_names and (others or "dense" not in networks):
        raise InputError("A recipe defines one dense network. Leave out either it or families.")
    taken = {region.name for name in FAMILIES for region in regions_of(name)} | set(FAMILIES)
    outside = [short_name(name) for name in config.families if name not in FAMILIES]
    if twice := [name for name in outside if name in taken or outside.count(name) > 1]:
        raise InputError(f"Two families go by the name {twice[0]!r}. Rename your factory.")
    for name in config.space:
        owner = name.rpartition(".")[0]
        if not (owner in others if owner else networks):
            forms = [*(["space.NAME"] if networks else []), *(f"space.{n}.NAME" for n in others)]
            raise InputError(
                f"space.{name} belongs to none of the families. Add its family to `families`, "
                f"or write {' or '.join(forms)}."
            )


def check_space(config: Config, shape: Shape) -> None:
    hidden = config.space.get("hidden")
    size_is_searched = isinstance(hidden, list | dict) or not (hidden or config.recipe_names)
    for settings in fixed_settings(config):
        if isinstance(settings, Outside):  # any value shows whether its name is a parameter
            searched = dict.fromkeys(entries_of(settings.region.name, config.space))
            settings = settings.model_copy(update=searched)
        elif size_is_searched and settings.units(shape):  # the search will find a size that fits
            settings = settings.model_copy(update={"hidden": 1})
        check_trainable(settings, shape, config.code)


def check_trainable(settings: Family, shape: Shape, code: Code) -> None:
    if settings.path == "last" and not shape.forecast:
        raise InputError("path=last needs a forecast. Give --lags, or use path=linear.")
    try:
        settings.check(replace(shape, rows=shape.all_rows))
        if isinstance(settings, Outside):
            settings.regressor(code)
    except ValueError as error:
        raise InputError(str(error)) from None
