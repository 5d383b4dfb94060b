"""Swarms and refiners are found by file name, so adding one is adding a file."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any


def _names(package: str) -> tuple[str, ...]:
    modules = pkgutil.iter_modules([str(Path(__file__).with_name(package))])
    return tuple(module.name for module in modules if not module.name.startswith("_"))


SWARMS = _names("swarms")
REFINERS = _names("refiners")
BUILT_IN = {"swarm": ("none", *SWARMS), "refiner": ("none", "auto", *REFINERS)}


def method(kind: str, name: str, code: Mapping[str, Any]) -> Any:
    """A swarm or refiner of ours, or one in `code`. A name alone never imports anything else."""
    if name in BUILT_IN[kind]:
        return import_module(f"trainers.{kind}s.{name}")
    if name not in code:
        raise ValueError(f"Unknown {kind} {name!r}; choose from {', '.join(BUILT_IN[kind])}.")
    return code[name]
