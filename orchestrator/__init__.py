"""Many jobs: sweeps, their folders and their models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.api import compare_recipes, fit, sweep
    from orchestrator.commands.decide import explain, optimize, suggest
    from orchestrator.errors import InputError, SwarmfitError
    from orchestrator.model.model import Model
    from orchestrator.store.models import load_model
    from orchestrator.store.result import SweepResult, load_result

__all__ = [
    "InputError",
    "Model",
    "SwarmfitError",
    "SweepResult",
    "compare_recipes",
    "explain",
    "fit",
    "load_model",
    "load_result",
    "optimize",
    "suggest",
    "sweep",
]

# Imported on first use, so that a worker or `swarmfit --help` loads only what it needs.
_MODULES = {
    **dict.fromkeys(("sweep", "fit", "compare_recipes"), "api"),
    **dict.fromkeys(("explain", "optimize", "suggest"), "commands.decide"),
    **dict.fromkeys(("InputError", "SwarmfitError"), "errors"),
    **dict.fromkeys(("SweepResult", "load_result"), "store.result"),
    "Model": "model.model",
    "load_model": "store.models",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
