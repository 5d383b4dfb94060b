"""Named settings that follow their sources; docs/methods.md lists each deviation."""

from typing import Any

from trainers.ranges import Choices, Dimension, Range

_CLASSIC: dict[str, Any] = {"scaling": "range", "init": "uniform", "decay": 0.0}

_WRITE_UP = _CLASSIC | {
    "hidden": 8,
    "activation": "tanh",
    "particles": 40,
    "iterations": 250,
    "refiner": "gd",
    "rate": 0.01,
    "epochs": 800,
}

_PAPER = _CLASSIC | {
    "hidden": 6,
    "activation": "sigmoid",
    "particles": 20,
    "iterations": 100,
    "c1": 1.49445,
    "c2": 1.49445,
    "bound": 1.0,
    "clamp": 3.0,
    "velocity_low": 0.0,
    "velocity_high": 1.0,
    "refiner": "lm",
    "rate": 0.05,
    "momentum": 0.8,
    "epochs": 1000,
    "early_stop": True,
}

RECIPES: dict[str, dict[str, Any]] = {
    "bp": _WRITE_UP | {"swarm": "none"},
    "psobp": _WRITE_UP | {"swarm": "pso"},
    "gabp": _WRITE_UP | {"swarm": "ga"},
    "gwobp": _WRITE_UP | {"swarm": "gwo"},
    "bpnn": _PAPER | {"swarm": "none"},
    "denn": _PAPER | {"swarm": "de"},
    "psonn": _PAPER | {"swarm": "pso"},
    "apsonn": _PAPER | {"swarm": "apso"},
    "acpsonn": _PAPER | {"swarm": "acpso"},
    "ipso": _PAPER | {"swarm": "ipso", "inertia": "random", "c_max": 2.0},
}

_WRITE_UP_RANGES: dict[str, Dimension] = {
    "particles": Range(30, 50),
    "iterations": Range(200, 300),
    "c1": Range(1.5, 2.0),
    "c2": Range(1.5, 2.0),
    "clamp": Choices((0.0, 0.4, 0.7, 1.0)),  # optional there: none, or 20 to 50% of the range
    "rate": Range(0.001, 0.01, log=True),
    "epochs": Range(500, 1000),
}

_PAPER_RANGES: dict[str, Dimension] = {
    "inertia": Choices(("random", "linear", "nonlinear")),
    "c1": Range(1.49445, 2.0),
    "c2": Range(1.49445, 2.0),
    # The paper gives one value for each of these two; the ranges around them are ours.
    "F": Range(0.4, 0.9),
    "CR": Range(0.2, 0.8),
}

RECIPE_RANGES: dict[str, dict[str, Dimension]] = {
    name: _WRITE_UP_RANGES if values["refiner"] == "gd" else _PAPER_RANGES
    for name, values in RECIPES.items()
}
"""What a sweep may tune in each recipe, as far as its swarm and refiner use it."""

# IPSO draws c1 and c2 from that range itself, in each iteration.
RECIPE_RANGES["ipso"] = {name: _PAPER_RANGES[name] for name in ("inertia", "F", "CR")}

RIVALS = ("linear", "quadratic", "svr", "forest", "boosting", "process")
"""What a comparison may name beside them: models that are no networks."""
