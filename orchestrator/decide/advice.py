"""Settings as a table for a person: their predictions, intervals, and the edges they lie on."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from orchestrator.console.text import counted, format_in_range
from orchestrator.data.read.columns import listing
from orchestrator.data.read.sheet import NOTE, helper_columns
from orchestrator.decide.factors import ABSENT
from orchestrator.decide.problem import Problem
from orchestrator.decide.study import Study
from orchestrator.model.model import unused_name
from orchestrator.model.predictor import USUAL_LEVEL
from trainers.arrays import Array

_AT_AN_END = 0.005  # of an input's range
_NUDGE = 0.01  # of the ranges: a rule that such a step breaks is at its limit
_NUDGES = 24
_REACHED = 0.05  # the miss of a --target, in standard deviations of its formula over the ranges


@dataclass(frozen=True, repr=False)
class Advice:
    """What `optimize` and `suggest` give. `table` has a row per candidate, best first.

    `suggest` also gives a `sheet`, in which the targets are left to fill in.

    >>> optimize("runs/first", maximize="yield", where="impurity <= 2").table.iloc[0]
    """

    goals: list[str]
    table: pd.DataFrame
    notes: list[str]
    sheet: pd.DataFrame | None = None
    figures: list[Path] = field(default_factory=list)
    spans: dict[str, float] = field(default_factory=dict)  # that each column's digits must resolve

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(), *self.notes])

    def _repr_html_(self) -> str:
        return self.table.to_html(na_rep="-")


def candidates(problem: Problem, settings: Array, cautious: bool) -> pd.DataFrame:
    """`cautious` settings were meant to keep outputs' whole intervals within their limits."""
    study, factors = problem.study, problem.factors
    table = pd.DataFrame(factors.get_cells(settings))
    predicted = study.model.tabulated(factors.encode(settings), study.level)
    table = pd.concat([table, predicted], axis=1).copy()  # in one piece, for more columns
    columns = problem.outlook(settings).columns
    for goal in problem.request.goals:
        if goal.text not in table:
            table[goal.text] = goal.formula(columns)
        elif goal.text in np.compress(study.targets.labels, study.targets.names):
            table[unused_name(f"expected {goal.text}", table)] = goal.formula(columns)
    table[unused_name("note", table)] = [_remark(problem, row, cautious) for row in settings]
    return table


def measure_spans(study: Study, table: pd.DataFrame) -> dict[str, float]:
    """Return, for each column of `table`, the range of values that its digits must tell apart."""
    spans = {name: float(np.ptp(column)) for name, column in table.select_dtypes("float").items()}
    spans |= {factor.name: factor.span / 10 for factor in study.factors.each}
    for name, values in zip(study.targets.columns, study.sample.y.T, strict=True):
        span = float(np.nanmax(values) - np.nanmin(values))
        if {f"{name}_low", f"{name}_high"} <= {*table}:
            span = min(span, 10 * float((table[f"{name}_high"] - table[f"{name}_low"]).max()))
        spans |= dict.fromkeys((name, f"{name}_low", f"{name}_high"), span)
    return {str(name): span for name, span in spans.items()}


def sheet_of(problem: Problem, table: pd.DataFrame) -> pd.DataFrame:
    """The training table's columns in their order, so that the rows can go straight below it."""
    schema, spans = problem.study.model.schema, measure_spans(problem.study, table)
    helpers = {
        ours: [
            float(format_in_range(cell, spans[theirs], 5)) if isinstance(cell, float) else cell
            for cell in table[theirs]
        ]
        for target in schema.targets
        for ours, theirs in helper_columns(target, table.columns).items()
    }
    sheet = table[table.columns.intersection(problem.factors.names)].reindex(columns=schema.columns)
    return pd.concat([sheet, pd.DataFrame(helpers | {NOTE: [*table.iloc[:, -1]]})], axis=1)


def _remark(problem: Problem, row: Array, cautious: bool) -> str:
    factors, ends, beyond, absent = problem.factors, list[str](), [], []
    for factor, known, value, is_derived in zip(
        factors.each, problem.study.factors.each, row, factors.is_derived, strict=True
    ):
        if not factor.levels and not known.low <= value <= known.high:
            beyond.append(factor.name)
        elif factor.presence_of and value == ABSENT:
            absent.append(factor.presence_of)
        elif not factor.levels and factor.span and not is_derived:
            sides = (("low", share := factor.to_shares(value)), ("high", 1 - share))
            ends += [f"{factor.name} {side}" for side, gap in sides if gap <= _AT_AN_END]
    parts = [f"without {_some(absent)}"] * bool(absent)
    parts += [f"on the edge: {_some(ends)}"] * bool(ends)
    parts += [f"beyond the training range: {_some(beyond)}"] * bool(beyond)
    return "; ".join([*parts, *_limits(problem, row, cautious)])


def _limits(problem: Problem, row: Array, cautious: bool) -> list[str]:
    steps = 2 * _NUDGE * np.random.default_rng(0).uniform(-1, 1, (_NUDGES, len(row)))
    near = np.vstack([row, problem.settings((problem.positions(row[None]) + steps).clip(-1, 1))])
    outlook, found = problem.outlook(near), []
    for condition in problem.request.conditions:
        broken = problem.breach(condition, outlook, 1.0) > 0
        if broken[0]:
            found.append(f"may miss {condition.text}")
        elif broken.any() and (cautious or not problem.names_outputs(condition)):
            found.append(f"at the limit of {condition.text}")
    remoteness = problem.measure_remoteness(near)
    if cautious and remoteness.max() > 1:
        found.append("far from the rows" if remoteness[0] > 1 else "on the edge of the rows")
    return [*dict.fromkeys(found)]


def _some(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def describe_missed_targets(problem: Problem, settings: Array) -> list[str]:
    """Return a note for each --target that none of the `settings` reaches."""
    columns, notes = problem.outlook(settings).columns, []
    for goal in (goal for goal in problem.request.goals if goal.kind == "target"):
        misses, size = goal.cost(columns), problem.size(goal.formula)
        if misses.min() > _REACHED * size:
            nearest = format_in_range(float(goal.formula(columns)[misses.argmin()]), size)
            notes.append(
                f"The {goal.in_words()} is not reached: the nearest that a feasible candidate "
                f"comes is {nearest}. Widen --range, or ease --where and --fix."
            )
    return notes


def notes_on(problem: Problem, found: int, wanted: int | None) -> list[str]:
    """`wanted` is the number of candidates, if the user gave one."""
    study, factors = problem.study, problem.factors
    notes = study.cautions(problem.targets_in(problem.outputs))
    notes += [f"Kept, as in the rows: {tie.in_words(factors.names)}." for tie in problem.kept_ties]
    notes += [f"Derived, as in the rows: {words}." for words in factors.describe_derivations()]
    if count := len(problem.avoided_runs):
        notes.append(
            f"Kept away from {counted(count, 'run')} that failed, or whose measurement goes "
            "against this request although the model did not learn it."
        )
    if problem.explores and study.sample.pending is not None:
        notes.append(
            f"Counted as planned: {counted(len(study.sample.pending), 'run')} without a result."
        )
    numbers = (factors.each[index] for index in factors.free_numbers)
    coarse = [factor for factor in numbers if factor.whole and 0 < factor.span < 20]
    if coarse:
        example = f"{coarse[0].name}={coarse[0].low:.1f}:{coarse[0].high:.1f}"
        notes.append(
            f"Kept to whole numbers, as in the rows: {listing(f.name for f in coarse)}. A decimal "
            f"point frees one, as in --range {example!r}."
        )
    if study.level < USUAL_LEVEL and not study.targets.labels.all():
        notes.append(f"With so few validation rows, the intervals hold only {study.level:.0%}.")
    if wanted and found < wanted:
        notes.append(f"Only {found} of the {wanted} asked for are feasible and distinct.")
    return notes
