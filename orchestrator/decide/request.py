"""What a user asks of `optimize` or `suggest`, checked against the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.data.read.cells import BLANKS, spell
from orchestrator.data.read.columns import listing, loosely, resolve_one
from orchestrator.decide.factors import ABSENT, PRESENT, Factor, Factors
from orchestrator.decide.formulas import Columns, Condition, Formula, Vocabulary
from orchestrator.decide.study import Study
from orchestrator.errors import InputError
from trainers.arrays import Array
from trainers.targets.label import Label

MAX_GOALS, MAX_CONDITIONS = 10, 200
_ABSENT_WORDS = BLANKS | {"absent"}

Texts = str | Sequence[str]
Pairs = Texts | Mapping[str, Any]
"""Texts of the form NAME=VALUE, or a dict."""


@dataclass(frozen=True)
class Goal:
    """`kind` is maximize, minimize or target."""

    kind: str
    text: str
    formula: Formula
    names: list[str]
    aim: float = 0.0

    def cost(self, columns: Columns) -> Array:
        value = self.formula(columns)
        if self.kind == "target":
            return np.asarray(abs(value - self.aim))
        return -value if self.kind == "maximize" else value

    def in_words(self) -> str:
        return f"{self.kind} {self.text}" + f" = {spell(self.aim)}" * (self.kind == "target")


@dataclass(frozen=True)
class Request:
    """`factors` have the ranges to search. With `anywhere`, the rows set no other limit."""

    goals: list[Goal]
    conditions: list[Condition]
    factors: Factors
    anywhere: bool
    limited: list[int]  # the indices of the factors that --fix or --range names


def request_of(
    study: Study,
    *,
    maximize: Texts = (),
    minimize: Texts = (),
    target: Pairs = (),
    where: Texts = (),
    fix: Pairs = (),
    range: Pairs = (),
    anywhere: bool = False,
) -> Request:
    if any(feature.kind in ("lag", "calendar") for feature in study.model.schema.features):
        raise InputError(
            "This model forecasts from earlier values or the calendar, which nobody can set. Use "
            "explain, or predict with the inputs that you have in mind."
        )
    factors = study.factors
    levels = {factor.name: factor.spellings for factor in factors.each if factor.levels}
    levels |= {each.name: each.spellings for each in study.targets if isinstance(each, Label)}
    words = Vocabulary([*factors.names, *study.targets.names], levels)
    goals = [
        Goal(kind, text, *words.formula(text, f"--{kind}"))
        for kind, texts in (("maximize", maximize), ("minimize", minimize))
        for text in _several(_texts(texts), words)
    ]
    for text, aim in _pairs(target, "--target", "strength=35"):
        formula, names = words.formula(text, "--target")
        goals.append(Goal("target", text, formula, names, _number(aim, f"--target {text}")))
    conditions = [each for text in _texts(where) for each in words.conditions(text, "--where")]
    _check(goals, conditions)
    ranged = _limited(factors, range, "--range", "speed=1:5", _ranged)
    narrowed = _limited(ranged, fix, "--fix", "speed=3", _fixed)
    pairs = enumerate(zip(factors.each, narrowed.each, strict=True))
    limited = [index for index, (before, after) in pairs if before != after]
    if anywhere:
        narrowed = replace(narrowed, derivations=())
    elif factors.is_derived[limited].any():
        narrowed = narrowed.with_derivations(study.evidence.rows, limited)
    return Request(goals, conditions, narrowed, anywhere, limited)


def _check(goals: list[Goal], conditions: list[Condition]) -> None:
    if len(goals) > MAX_GOALS or len(conditions) > MAX_CONDITIONS:
        raise InputError(f"Give at most {MAX_GOALS} goals and {MAX_CONDITIONS} conditions.")
    texts = [goal.text for goal in goals]
    if twice := [text for text in dict.fromkeys(texts) if texts.count(text) > 1]:
        raise InputError(f"{listing(twice)} has two goals. Keep one.")
    every: list[Goal | Condition] = [*goals, *conditions]
    if empty := [each.text for each in every if not each.names]:
        raise InputError(f"{listing(empty)} names no column. Put a name that is a number in `...`.")


def _texts(given: Texts) -> list[str]:
    return [given] if isinstance(given, str) else [*map(str, given)]


def _several(texts: list[str], words: Vocabulary) -> list[str]:
    """A text may list names with commas between them."""
    lists = ([part.strip() for part in text.split(",")] for text in texts)
    return [
        part
        for text, parts in zip(texts, lists, strict=True)
        for part in (parts if {*parts} <= {*words.names} else [text.strip()])
    ]


def _pairs(given: Pairs, option: str, example: str) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    parts = [text.rpartition("=") for text in _texts(given)]
    if odd := [value for name, _, value in parts if not name]:
        raise InputError(f"{option} needs a name and a value, such as {example}; got {odd[0]!r}.")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _number(value: Any, place: str) -> float:
    try:
        if math.isfinite(number := float(value)) and abs(number) < 1e150:
            return number
    except TypeError, ValueError:
        pass
    raise InputError(f"{place} needs a number, such as 2.5; got {value!r}.")


def _limited(
    factors: Factors,
    given: Pairs,
    option: str,
    example: str,
    limit: Callable[[Factor, Any], dict[str, Any]],
) -> Factors:
    for text, value in _pairs(given, option, example):
        index = factors.names.index(str(resolve_one(factors.names, text, option)))
        if (presence := factors.optional_numbers.get(index)) is not None:
            is_absent = limit is _fixed and (value is None or spell(value).lower() in _ABSENT_WORDS)
            state = ABSENT if is_absent else PRESENT
            factors = factors.changed(presence, low=state, high=state)
            if is_absent:
                continue
        factors = factors.changed(index, **limit(factors.each[index], value))
    return factors


def _fixed(factor: Factor, value: Any) -> dict[str, Any]:
    if not factor.levels:
        number = _number(value, f"--fix {factor.name}")
        return {"low": number, "high": number, "whole": factor.whole and number.is_integer()}
    text, spellings = spell(value) or "(empty)", factor.spellings
    fits = [n for n, level in enumerate(spellings) if loosely(level) == loosely(text)]
    if not fits:
        raise InputError(f"--fix: {factor.name!r} has no {text!r}. It has {listing(spellings)}.")
    return dict.fromkeys(("low", "high"), spellings.index(text) if text in spellings else fits[0])


def _ranged(factor: Factor, value: Any) -> dict[str, Any]:
    """An empty end stays. A decimal point in either end frees a whole number."""
    ends, place = value.split(":") if isinstance(value, str) else value, f"--range {factor.name}"
    if factor.levels:
        raise InputError(f'{place}: a category has no range. Use --fix, or --where "A != LEVEL".')
    if np.shape(ends) != (2,):
        raise InputError(f"{place} needs LOW:HIGH, such as 1:5; got {value!r}.")
    low, high = (
        old if end in ("", None) else _number(end, place)
        for end, old in zip(ends, (factor.low, factor.high), strict=True)
    )
    if low > high:
        raise InputError(f"{place} runs from {low:g} to {high:g}. Put the lower end first.")
    pointed = any("." in str(end) for end in ends) or low % 1 or high % 1
    return {"low": low, "high": high, "whole": factor.whole and not pointed}
