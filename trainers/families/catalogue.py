"""The families by name, and from flat settings to the family that they define."""

from functools import cache
from typing import Any

import numpy as np

from trainers.families.base import Family, Region
from trainers.families.boosting import Boosting
from trainers.families.dense.family import Dense
from trainers.families.kriging.family import Kriging
from trainers.families.linear import Linear
from trainers.families.local import Local
from trainers.families.outside import Outside
from trainers.families.process.family import Process
from trainers.families.pupil.family import Pupil
from trainers.families.rivals import Rival
from trainers.families.trees import Trees
from trainers.outside import Code, failure
from trainers.recipes import RECIPES
from trainers.registry import REFINERS, SWARMS
from trainers.settings import Settings

FAMILIES: dict[str, type[Family]] = {
    "dense": Dense,
    "process": Process,
    "kriging": Kriging,
    "local": Local,
    "linear": Linear,
    "trees": Trees,
    "boosting": Boosting,
}
_UNSEARCHED: dict[str, type[Family]] = {"pupil": Pupil, "rival": Rival}
NETWORKS = ("dense", "process")  # whose settings users type without a family's name

_BRIEF_JOB = {"swarm": "none", "refiner": "none", "iterations": 1, "bound": 1, "epochs": 1}
_ROWS = np.linspace(0, 1, 16).reshape(8, 2)


def settings_for(recipe: str | None = None, /, **values: Any) -> Family:
    """The recipe's settings (None: the defaults) with the given ones changed.

    >>> settings_for("psobp", hidden=4).describe()
    '4 tanh, pso + gd, decay 0'
    """
    if recipe is not None and recipe not in RECIPES:
        raise ValueError(f"Unknown recipe {recipe!r}; choose from {', '.join(RECIPES)}.")
    family = values.pop("family", "dense")
    if family in _UNSEARCHED:
        return _UNSEARCHED[family](**values)
    if family not in FAMILIES:
        return Outside(family=family, **values)
    if family not in NETWORKS:
        return FAMILIES[family](**values)
    values = RECIPES.get(recipe or "", {}) | values
    if family == "process":
        values = Process().flat(changed_only=True) | values
    if values.get("activation") == "radial":
        return Process(**Settings(**values).model_dump())
    return Dense(**values)


def get_family_name(settings: Family) -> str:
    """Return the name by which the config key `families` knows the family of `settings`."""
    network = "process" if isinstance(settings, Process) else "dense"
    return str(settings.region.mark.get("family", network))


def regions_of(family: str) -> tuple[Region, ...]:
    return FAMILIES[family].regions if family in FAMILIES else (Outside(family=family).region,)


def warm_up(code: Code, built_in: bool = True) -> None:
    """Run each kernel and method once, so that no job's seconds include compiling or loading it."""
    if built_in:
        _warm_up_built_in()
    for name, kind in code.given_as.items():
        if kind in _BRIEF_JOB:
            try:
                settings_for(**_BRIEF_JOB | {kind: name}).fit(_ROWS, _ROWS, 0, code=code)
            except Exception as error:
                raise ValueError(f"The {kind} {name} gave {failure(error)}.") from error


@cache
def _warm_up_built_in() -> None:
    methods = [{"swarm": name} for name in SWARMS] + [{"refiner": name} for name in REFINERS]
    jobs = [settings_for(**_BRIEF_JOB | method) for method in methods]
    jobs += [Kriging(kernel="linear", logs=False, epochs=1), Trees(trees=1)]
    # Workers that start together then compile different kernels, and share them through the cache.
    for index in np.random.default_rng().permutation(len(jobs)):
        jobs[index].fit(_ROWS, _ROWS, 0)
