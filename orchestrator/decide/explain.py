"""A model's effects in the table's own terms: curves, shares, surfaces and sentences."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.console.text import counted
from orchestrator.decide.effects import Effects, Pair, effects_of
from orchestrator.decide.factors import Factor
from orchestrator.decide.sentences import NEGLIGIBLE, sentence
from orchestrator.decide.study import Study
from trainers.arrays import Array, squared_distances
from trainers.targets.base import Target
from trainers.targets.relative import Relative

_WORK = 3e10  # multiplications, about a second
_MOST_INPUTS = 200
_TINY_SHARE = 1e-12
_GRID = 31
_SURFACES = 3  # per output
_NEAR = 0.12  # to a typical point, where each range is 1: beyond that a surface is left blank


@dataclass(frozen=True)
class Effect:
    """`y` is how far the output lies from its mean when the input is at each `x`.

    `share` is the part of the output's variance that this gives; `total_share` adds interactions.
    `importance` is the input's in the sweep's summary, by which effects are ranked.
    """

    x: list[float] | list[str]
    y: list[float]
    share: float
    total_share: float
    sentence: str
    importance: float = 0.0
    is_log: bool = False  # whether `x` is best drawn on a logarithmic axis


@dataclass(frozen=True)
class Interaction:
    """`z[i][j]` is the output at `x[i]` and `y[j]`; None where no rows lie.

    Only the strongest few have these.
    """

    inputs: list[str]
    share: float
    x: list[float] | list[str] = field(default_factory=list)
    y: list[float] | list[str] = field(default_factory=list)
    z: list[list[float | None]] = field(default_factory=list)
    is_log: list[bool] = field(default_factory=lambda: [False, False])  # for `x` and `y`


@dataclass(frozen=True)
class Explanation:
    """By output: its mean, each input's effect, largest first, and the strongest interactions.

    A class has an entry for each of its probabilities. `shown` leaves out the first of two.

    >>> explain("runs/first").effects["yield"]["temperature"].sentence
    """

    means: dict[str, float]
    effects: dict[str, dict[str, Effect]]
    interactions: dict[str, list[Interaction]]
    shown: list[str]
    notes: list[str]
    figures: list[Path] = field(default_factory=list)


def explain(study: Study, work: float = _WORK, most_inputs: int = _MOST_INPUTS) -> Explanation:
    found, targets = effects_of(study, work, most_inputs), study.targets
    outputs = {
        name: _Output(study, found, column, name, targets[owner])
        for column, (name, owner) in enumerate(zip(targets.columns, targets.owners, strict=True))
    }
    return Explanation(
        {name: float(output.in_units(0.0)) for name, output in outputs.items()},
        {name: output.effects() for name, output in outputs.items()},
        {name: output.interactions() for name, output in outputs.items()},
        study.telling_columns,
        _notes(study, most_inputs),
    )


def main_lines(
    effects: dict[str, Effect], pairs: list[Interaction], most: int
) -> list[tuple[str, str]]:
    """Return one output's sentences: the inputs', each after its importance, then interactions."""
    leading = [name for name, e in effects.items() if e.total_share >= NEGLIGIBLE][:most]
    lines = [(f"{effects[name].importance:.0%}", effects[name].sentence) for name in leading]
    if rest := {name: e.importance for name, e in effects.items() if name not in leading}:
        names = ", ".join(rest) if len(rest) <= most else counted(len(rest), "other input")
        lines.append((f"{sum(rest.values()):.0%}", f"The rest: {names}."))
    return lines + [
        ("", f"{' and '.join(pair.inputs)} interact, for {pair.share:.0%} of the variance.")
        for pair in pairs[:_SURFACES]
    ]


def _notes(study: Study, most_inputs: int) -> list[str]:
    names, notes = study.factors.names, study.cautions(study.targets.names)
    for tie in study.evidence.ties[:5]:
        notes.append(f"The rows keep {tie.in_words(names)}. As one moves, the others give way.")
    for words in study.factors.describe_derivations():
        notes.append(f"The rows derive {words}, so those have one effect together.")
    if not study.evidence.independent and not study.evidence.ties:
        notes.append(
            "The inputs vary together, so the rows cannot fully tell their effects apart. Each "
            "curve follows only combinations like those in the rows."
        )
    if len(names) > most_inputs:
        notes.append(f"Only the {most_inputs} inputs on which the model relies most are explained.")
    return notes


@dataclass(frozen=True)
class _Output:
    study: Study
    found: Effects
    column: int
    name: str
    target: Target

    @property
    def _limits(self) -> tuple[float, float]:
        return getattr(self.target, "low", 0.0), getattr(self.target, "high", 1.0)

    def in_units(self, effect: Array | float) -> Array:
        """The output, at this distance from its mean in the units in which it is fitted."""
        value = np.asarray(self.found.mean[self.column] + effect)
        if isinstance(self.target, Relative):
            return self.target.decode(value.reshape(-1, 1)).reshape(value.shape)
        return value

    def effects(self) -> dict[str, Effect]:
        """Return each factor's effect, the most important first."""
        factors = self.study.factors
        effects = {index: self._build_effect(index) for index in self.found.shares}
        # Factors from one column, such as its lags, divide its importance by their shares.
        column_totals = defaultdict[str, float](float)
        for index, effect in effects.items():
            column_totals[factors.get_column(index)] += effect.total_share + _TINY_SHARE
        reliance, ranked = self.study.reliance([self.target.name]), {}
        for index, effect in effects.items():
            part = (effect.total_share + _TINY_SHARE) / column_totals[factors.get_column(index)]
            ranked[factors.names[index]] = replace(effect, importance=float(part * reliance[index]))
        return dict(sorted(ranked.items(), key=lambda item: -item[1].importance))

    def _build_effect(self, index: int) -> Effect:
        factors, curve = self.study.factors.each, self.found.curves[index]
        factor, share = factors[index], float(self.found.shares[index][self.column])
        pairs = [pair for pair in self.found.pairs[self.column] if index in pair.inputs]
        # Effects add up without limit, while the output and a probability have a range.
        values = self.in_units(curve.effects[:, self.column]).clip(*self._limits)
        x, y = _labels(factor, curve.settings), values - self.in_units(0.0)
        partners = [factors[sum(pair.inputs) - index].name for pair in pairs if pair.share > 0.03]
        subject = self.name if self.name == self.target.name else f"the chance of {self.name}"
        total_share = share + sum(pair.share for pair in pairs)
        words = sentence(factor, subject, x, y, share, partners)
        return Effect(x, y.tolist(), share, total_share, words, is_log=factor.is_log)

    def interactions(self) -> list[Interaction]:
        names = self.study.factors.names
        return [
            Interaction(
                [names[index] for index in pair.inputs],
                pair.share,
                *(self._surface(pair) if rank < _SURFACES else ()),
            )
            for rank, pair in enumerate(self.found.pairs[self.column])
        ]

    def _surface(self, pair: Pair) -> tuple[Any, Any, Any, Any]:
        factors, found = [self.study.factors.each[index] for index in pair.inputs], self.found
        axes = [
            found.curves[index].settings if f.levels else f.from_shares(np.linspace(0, 1, _GRID))
            for f, index in zip(factors, pair.inputs, strict=True)
        ]
        z = self.in_units(found.surface(self.column, pair, *axes) - found.mean[self.column])
        z = z.clip(*self._limits)
        if not self.study.evidence.independent:
            grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=2).reshape(-1, 2)
            points = found.points[:2000, pair.inputs]
            squares = squared_distances(_scale(factors, grid), _scale(factors, points))
            z = z.astype(object)
            z[squares.min(axis=1).reshape(z.shape) > _NEAR**2] = None
        x, y = map(_labels, factors, axes, strict=True)
        return x, y, z.tolist(), [factor.is_log for factor in factors]


def _scale(factors: list[Factor], points: Array) -> Array:
    columns = zip(factors, points.T, strict=True)
    return np.column_stack([own if f.levels else f.to_shares(own) for f, own in columns])


def _labels(factor: Factor, settings: Array) -> Any:
    return [factor.spellings[int(n)] for n in settings] if factor.levels else settings.tolist()
