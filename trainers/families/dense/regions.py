"""The two kinds of dense network that a sweep tries, with their ranges and first trials."""

from trainers.arrays import Shape
from trainers.families.base import Region
from trainers.families.swarmed import pick_bins, pick_swarm
from trainers.network.architecture import hidden_units
from trainers.ranges import Choices, Pick, Range, Values

_MOST_FEATURES = 600  # inputs with their ramps
_MOST_CELLS = 30_000_000  # rows x features that one job holds
_FEW_ROWS = 60  # on which only the most decayed of the wide networks stand a chance
_SMALL_TABLE = 100


def _small(pick: Pick, shape: Shape) -> Values:
    """A few units, fitted exactly by a second-order refiner: best on smooth tables."""
    swarm = pick_swarm(pick)
    by_evidence = pick("decay_rule", Choices(("auto", "fixed"))) == "auto"
    values = swarm | {
        "refiner": pick("refiner", Choices(("auto", "lbfgs"))),
        "hidden": pick("hidden", Range(3, 32, log=True)),
        "activation": pick("activation", Choices(("tanh", "sigmoid", "relu"))),
        "ranks": pick("ranks", Choices((0.0, 0.5))),
        "particles": pick("particles", Range(10, 40)),
        "iterations": pick("iterations", Range(10, 60, log=True)),
        "fitness_rows": 1000 if shape.rows > 1000 else 0,
        "decay": "auto" if by_evidence else pick("decay", Range(1e-4, 30.0, log=True)),
    }
    if values["refiner"] != "gd":  # gd is tried only on request
        return values | {"epochs": pick("epochs", Range(30, 500, log=True))}
    return values | {
        "epochs": pick("gd_epochs", Range(500, 3000, log=True)),
        "rate": pick("rate", Range(0.003, 0.1, log=True)),
    }


def _wide(pick: Pick, shape: Shape) -> Values:
    """Many ReLUs trained by Adam: best on stepped, wide and long tables."""
    swarm = pick_swarm(pick)
    hidden = pick("hidden", Range(32, 192, log=True))
    second = hidden_units(hidden, 0, shape.inputs, shape.outputs)  # a user may have given a rule
    bins = pick_bins(pick, (0, 6, 12, 24), shape, _MOST_FEATURES)
    batch = 64 if shape.rows < 2000 else 128 if shape.rows < 10_000 else 256
    seen = batch * pick("steps", Range(100, max(4000, min(4 * shape.rows, 40_000)), log=True))
    rows = min(shape.rows, seen, _MOST_CELLS // (shape.inputs * (1 + bins)))
    return swarm | {
        "hidden": hidden,
        "hidden2": second if pick("layers", Choices((1, 2))) == 2 else 0,
        "activation": "relu",
        "ranks": pick("ranks", Choices((0.0, 0.5))),
        "bins": bins,
        "rows": rows if rows < shape.rows else 0,
        "particles": pick("particles", Range(4, 8)),
        "iterations": pick("iterations", Range(1, 5)),
        "fitness_rows": 256,
        "refiner": "adam",
        "batch": batch,
        "epochs": round(seen / rows),
        "rate": pick("rate", Range(2e-3, 2e-2, log=True)),
        "decay": pick("decay", Range(0.01, 3.0, log=True)),
        "input_rate": pick("input_rate", Choices((0.0, 2.0, 10.0))),
    }


def _small_starts(shape: Shape) -> dict[int, Values]:
    usual = {"refiner": "auto", "decay_rule": "auto", "activation": "tanh", "ranks": 0.0}
    return {
        0: usual | {"hidden": 12, "epochs": 100},
        _dear_place(5, shape): usual | {"hidden": 20, "epochs": 350},
        9: usual | {"hidden": 5, "epochs": 60},
        15: usual | {"hidden": 8, "epochs": 60, "ranks": 0.5},
    }


def _wide_starts(shape: Shape) -> dict[int, Values]:
    """Each suits some kind of table. They differ widely, which the blend needs."""
    usual = {"hidden": 64, "layers": 2, "ranks": 0.0, "bins": 0, "rate": 0.01, "input_rate": 2.0}
    steps = max(3000, min(shape.rows, 20_000))
    ramped = usual | {"ranks": 0.5, "steps": steps, "decay": 0.1}
    starts = {
        2: ramped | {"bins": 12},
        3: usual | {"steps": 600, "rate": 0.003, "decay": 1.0, "input_rate": 10.0},
        6: ramped | {"hidden": 128, "bins": 24, "decay": 0.2, "input_rate": 0.0},
        8: usual | {"layers": 1, "steps": 1000, "decay": 1.0, "input_rate": 0.0},
        10: ramped | {"hidden": 96, "bins": 6, "decay": 0.3},
        11: usual | {"steps": 150, "ranks": 0.5, "rate": 0.003, "decay": 1.0},
        13: usual | {"steps": steps, "decay": 0.3, "input_rate": 10.0},
        14: usual | {"steps": 600, "bins": 6, "decay": 2.0},
    }
    places = starts if shape.all_rows > _FEW_ROWS else (3, 8)
    return {_dear_place(place, shape): starts[place] for place in places}


def _dear_place(place: int, shape: Shape) -> int:
    """On a small table, late enough to race against kriging, which often leaves no chance."""
    return place + 6 if shape.all_rows <= _SMALL_TABLE else place


_SMALL_SAVINGS = (("rows", 2500), ("epochs", 60), ("hidden", 6), ("rows", 1000))
_WIDE_SAVINGS = (("epochs", 1), ("rows", 1000))

SMALL = Region("small", {}, _small, _small_starts, _SMALL_SAVINGS, frequent=True)
WIDE = Region("wide", {"refiner": "adam"}, _wide, _wide_starts, _WIDE_SAVINGS, frequent=True)
