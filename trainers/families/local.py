"""A radial network for each patch of a long table, which one such network could only sample."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from trainers.arrays import Array, Shape
from trainers.families.base import Family, Region, Task
from trainers.families.process.family import Process
from trainers.fitted.network import Layer, Network
from trainers.fitted.patches import Patches
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Pick, Range, Values
from trainers.settings import MAX_UNITS, Preparation, setting

_OWN_SHARE = 0.6  # of a patch's rows at most; the rest overlap its neighbours
_MOST_CELLS = 600_000  # every job's rows are kept in the ledger


def _draw(pick: Pick, shape: Shape) -> Values:
    rows = _MOST_CELLS // (shape.inputs + shape.outputs)
    return {
        "patch": pick("patch", Range(400, 1500, log=True)),
        "ranks": pick("ranks", Range(0.0, 1.0)),
        "decay": pick("decay", Range(0.3, 30.0, log=True)),
        "rows": rows if rows < shape.all_rows else 0,
    }


def _suits(shape: Shape) -> bool:
    return min(shape.rows, _MOST_CELLS // (shape.inputs + shape.outputs)) > MAX_UNITS


class Local(Family):
    regions: ClassVar = (
        Region(
            "local",
            {"family": "local"},
            _draw,
            lambda _: {1: {"patch": 800, "ranks": 0.3, "decay": 2.0}},
            suits=_suits,
        ),
    )
    seeds_differ: ClassVar = False
    holds_rows: ClassVar = True

    patch: int = setting(800, "Rows of each patch.", ge=10, le=MAX_UNITS)
    ranks: float = setting(0.3, "Blend each input's value (0) with its rank (1).", ge=0, le=1)
    decay: float = setting(2.0, "Pull of each input's own scale towards the common one.", ge=0)

    @property
    def _process(self) -> Process:
        brief: Values = {"particles": 4, "iterations": 1, "epochs": 12, "fitness_rows": 300}
        return Process(ranks=self.ranks, decay=self.decay, **brief)

    def allowance(self, shape: Shape) -> float:
        return 5.0

    def _halvings(self, rows: int) -> int:
        return 0 if rows <= self.patch else int(np.ceil(np.log2(rows / self.patch / _OWN_SHARE)))

    def _seconds(self, shape: Shape) -> float:
        each = self._process.seconds(replace(shape, rows=min(self.patch, shape.rows)))
        return float(each * 2 ** self._halvings(shape.rows))

    def _fit(self, task: Task) -> Patches:
        scaler = Scaling.fit(Preparation(), task.x, task.y).inputs
        parts = [scaled := scaler.apply_exactly(task.x)]
        for _ in range(self._halvings(len(scaled))):
            parts = [half for part in parts for half in _halves(part)]
        centres = np.array([part.mean(axis=0) for part in parts])
        layer = Layer(-2 * centres.T, (centres**2).sum(axis=1), "linear")
        distances = Network((scaler.before(layer),))
        nearest = np.concatenate(
            [distances.predict(x).min(axis=1) for x in np.array_split(task.x, len(centres))]
        )
        networks = []
        for weights, bias in zip(layer.weights.T, layer.bias, strict=True):
            # Its own rows first, in any order, and then those just across its borders.
            beyond = (scaled @ weights + bias - nearest).round(6)
            rows = np.lexsort((task.rng.random(len(beyond)), beyond))[: self.patch]
            networks.append(self._process._fit(task.of_rows(rows)))
        return Patches(distances, tuple(networks))


def _halves(rows: Array) -> list[Array]:
    """Cut across the direction in which the rows spread most."""
    centred = rows - rows.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    return np.array_split(rows[along.argsort(kind="stable")], 2)
