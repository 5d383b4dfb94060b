"""The settings of networks, in the groups that the parts of a training read."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from trainers.registry import REFINERS, SWARMS

MAX_UNITS = 4096

HiddenRule = Literal["half", "sqrt", "sqrt+1"]
Initializer = Literal[
    "glorot", "uniform", "nguyen-widrow", "drago-ridella", "boers-kuiper", "kim-ra", "sodhi-chandra"
]


def setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class LayerSettings(_Group):
    hidden: Annotated[int, Field(ge=1, le=MAX_UNITS)] | HiddenRule = setting(
        12, "Units in the first hidden layer, or a rule on the input and output counts."
    )
    hidden_offset: int = setting(
        0, "Units added to hidden, to try sizes either side of a rule.", ge=-100, le=100
    )
    hidden2: int = setting(0, "Units in a second hidden layer (0: none).", ge=0, le=MAX_UNITS)
    head: int = setting(
        0, "Units in a private last layer per output (0: none).", ge=0, le=MAX_UNITS
    )
    activation: Literal["tanh", "sigmoid", "relu", "radial"] = setting(
        "tanh", "Activation of hidden units; radial puts one on each of up to `hidden` rows."
    )
    init: Initializer = setting("glorot", "How starting weights are drawn.")


class Preparation(_Group):
    loss_weights: tuple[Annotated[float, Field(gt=0)], ...] = setting(
        (), 'Weight of each output in the loss, such as "1,3" (empty: equal).'
    )
    scaling: Literal["standard", "range"] = setting(
        "standard", "Scale columns to mean 0 and deviation 1, or to the range -1 to 1."
    )
    ranks: float = setting(0.0, "Blend each input's value (0) with its rank (1).", ge=0, le=1)
    bins: int = setting(0, "Add this many ramps per input, between its quantiles.", ge=0, le=64)
    screen: int = setting(0, "Keep this many inputs, those most tied to an output (0: all).", ge=0)
    pca: float = setting(
        0.0, "Keep principal components holding this share of variance (0: no PCA).", ge=0, le=1
    )

    @field_validator("loss_weights", mode="before")
    @classmethod
    def _split_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            return value.split(",") if value else ()
        return value


class Sampling(_Group):
    rows: int = setting(0, "Train on a sample of at most this many rows (0: all).", ge=0)
    path: Literal["none", "last", "linear"] = setting(
        "none", "Learn only what is left by a forecast's last value, or by that and a line."
    )


class SwarmSettings(_Group):
    swarm: str = setting(
        "pso", f"Finds the starting weights: none, {', '.join(SWARMS)} or your own."
    )
    particles: int = setting(20, "Particles in the swarm.", ge=4, le=10_000)
    iterations: int = setting(30, "Moves of the swarm.", ge=0, le=1_000_000)
    inertia: Literal["linear", "nonlinear", "random"] = setting(
        "linear", "How inertia falls: in a line, along a parabola, or as a random S-shape."
    )
    inertia_start: float = setting(0.9, "Inertia at the first iteration.", ge=0, le=2)
    inertia_end: float = setting(0.4, "Inertia at the last iteration.", ge=0, le=2)
    c1: float = setting(1.5, "Pull towards a particle's own best position.", ge=0, le=4)
    c2: float = setting(1.5, "Pull towards the swarm's best position.", ge=0, le=4)
    c_max: float = setting(
        0.0, "Each iteration, draw c1 and c2 from their values up to this (0: fixed).", ge=0, le=4
    )
    velocity_low: float = setting(-0.1, "Lowest starting velocity.", ge=-100, le=100)
    velocity_high: float = setting(0.1, "Highest starting velocity.", ge=-100, le=100)
    clamp: float = setting(0.0, "Largest velocity per weight (0: no limit).", ge=0, le=1000)
    bound: float = setting(0.0, "Largest weight during the swarm (0: no limit).", ge=0, le=1000)
    reset: float = setting(0.0, "Share of particles redrawn each iteration.", ge=0, le=1)
    F: float = setting(0.6, "Differential weight of the mutation (ipso, de).", ge=0, le=2)
    CR: float = setting(0.4, "Crossover rate (ipso, de, ga).", ge=0, le=1)
    crossover: Literal["layer", "weight"] = setting(
        "layer", "Cross whole layers or single weights (ipso, de, ga)."
    )
    fitness_rows: int = setting(0, "Score particles on a sample of this many rows (0: all).", ge=0)


class RefinerSettings(_Group):
    refiner: str = setting(
        "auto", f"none, {', '.join(REFINERS)} or your own; auto is lm, or lbfgs for many weights."
    )
    epochs: int = setting(
        100, "Most steps of the refiner; for adam, passes over the rows.", ge=0, le=10_000_000
    )
    rate: float = setting(0.01, "Learning rate of gd and adam.", gt=0, le=10)
    batch: int = setting(64, "Rows per step of adam.", ge=1)
    input_rate: float = setting(
        0.0, "Rate at which adam learns a gain per input, as a multiple of rate.", ge=0, le=100
    )
    momentum: float = setting(0.0, "Momentum of gradient descent.", ge=0, lt=1)
    decay: Annotated[float, Field(ge=0)] | Literal["evidence", "auto"] = setting(
        "auto",
        "Factor of the squared weights in the loss; evidence and the warier auto let lm set it.",
    )
    early_stop: bool = setting(False, "Hold out 15% of the rows and stop when their error rises.")
    goal: float = setting(0.0, "Stop refining at this mean squared error of scaled outputs.", ge=0)


# The order of the fields is part of a stored job's key.
class Settings(RefinerSettings, SwarmSettings, Sampling, Preparation, LayerSettings):
    """The flat names that users type. The defaults suit a table about which nothing is known."""


_POPULATION = {"particles", "iterations", "bound", "reset", "fitness_rows"}
_VELOCITY = {"c1", "c2", "c_max", "velocity_low", "velocity_high", "clamp"}
_INERTIA = {"inertia", "inertia_start", "inertia_end"}
_CROSSOVER = {"CR", "crossover"}
_DESCENT = {"epochs", "decay", "early_stop", "goal"}

# A method that is not listed, such as a plug-in, may read any setting of its group.
_USED_SETTINGS: dict[str, dict[str, set[str]]] = {
    "swarm": {
        "none": set(),
        "pso": _POPULATION | _VELOCITY | _INERTIA,
        "ipso": _POPULATION | _VELOCITY | _INERTIA | _CROSSOVER | {"F"},
        "apso": _POPULATION | _VELOCITY,
        "de": _POPULATION | _CROSSOVER | {"F"},
        "ga": _POPULATION | _CROSSOVER,
        **dict.fromkeys(("acpso", "gwo"), _POPULATION),
    },
    "refiner": {
        "none": {"early_stop"},  # which still holds rows out
        "gd": _DESCENT | {"rate", "momentum"},
        "adam": _DESCENT | {"rate", "batch", "input_rate"},
        **dict.fromkeys(("auto", "lm", "lbfgs"), _DESCENT),
    },
}


def find_unused_settings(values: dict[str, Any]) -> set[str]:
    """Return the names of the settings that the swarm and the refiner in `values` do not read."""
    unused = set[str]()
    for kind, group in (("swarm", SwarmSettings), ("refiner", RefinerSettings)):
        used = _USED_SETTINGS[kind].get(values.get(kind, ""))
        if used is not None:
            unused |= group.model_fields.keys() - used - {kind}
    return unused
