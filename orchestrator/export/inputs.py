"""An export's raw inputs, and the rules that make features of them."""

import math
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from orchestrator.model import levels, schema
from trainers.arrays import Array
from trainers.rounding import rounded

_CASES = (str.lower, str.upper, str.title, str.capitalize)
_EMPTY = ("none", "nan", "na", "n/a", "<NA>", "-")
ABSENT = -1.7e307  # fills a missing cell, for a feature that asks whether there is one


@dataclass(frozen=True)
class Input:
    """A raw input. A category's text stands for its position in `texts`, from 1; other text, 0.

    `codes` gives that number for each spelling. A level that needs no feature comes last.
    """

    name: str
    texts: tuple[str, ...]
    example: float
    codes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Feature:
    """What the networks get from input `source`: it clipped, or whether it equals `code`."""

    source: int
    fill: float
    low: float
    high: float
    code: float

    @property
    def rule(self) -> tuple[float, float, float, float]:
        return self.fill, self.low, self.high, self.code

    def of(self, raw: Array) -> Array:
        filled = np.where(np.isnan(raw), self.fill, raw)
        values: Array = np.clip(filled, self.low, self.high)
        return values if math.isnan(self.code) else np.where(filled == self.code, 1.0, 0.0)


def inputs_and_features(owner: schema.Schema) -> tuple[list[Input], list[Feature]]:
    groups: dict[str, list[schema.Feature]] = {}
    for feature in owner.features:
        groups.setdefault(feature.input_name, []).append(feature)
    inputs = [_input(name, group, owner) for name, group in groups.items()]
    positions = {name: index for index, name in enumerate(groups)}
    sources = ((feature, positions[feature.input_name]) for feature in owner.features)
    return inputs, [feature_of(each, source, inputs[source].texts) for each, source in sources]


def _input(name: str, features: list[schema.Feature], owner: schema.Schema) -> Input:
    first = features[0]
    if isinstance(first.level, str):
        texts = tuple(str(feature.level) for feature in features)
        return Input(name, texts, 1.0, _codes(features, owner))
    return Input(name, (), choose_example_value(first) if first.level is None else first.level)


def choose_example_value(feature: schema.Feature) -> float:
    """Off the middle, which is a run of most designed experiments."""
    span = feature.maximum - feature.minimum
    if not 0 < span < math.inf:
        return feature.fill
    towards = max(feature.minimum - feature.fill, feature.maximum - feature.fill, key=abs)
    return float(rounded(np.array(feature.fill + 0.13 * towards), np.array(span / 10)))


def _codes(features: list[schema.Feature], owner: schema.Schema) -> dict[str, int]:
    """No format can fold text as `predict` does, so each is given the likely spellings."""
    known = [[str(feature.level), *feature.also] for feature in features]
    likely = [
        unicodedata.normalize(form, text)
        for level in known
        for text in (*level, *(case(level[0]) for case in _CASES))
        for form in ("NFC", "NFD")
    ]
    blank = owner.blanks.get(features[0].column)
    if blank is not None:
        likely += [case(text) for text in (blank, *_EMPTY) for case in (str, *_CASES)]
    texts = [*dict.fromkeys([*(text for level in known for text in level), *likely])]
    found = levels.of_labels(pd.Series(texts), known, blank, owner.reading, owner.loose_labels)
    found[found == levels.BLANK] = len(known)
    return {text: int(code) + 1 for text, code in zip(texts, found, strict=True) if code >= 0}


def feature_of(feature: schema.Feature, source: int, texts: tuple[str, ...]) -> Feature:
    if feature.kind == "gap":
        return Feature(source, ABSENT, -math.inf, math.inf, ABSENT)
    if feature.level is None:
        return Feature(source, feature.fill, feature.low, feature.high, math.nan)
    code = texts.index(feature.level) + 1.0 if isinstance(feature.level, str) else feature.level
    return Feature(source, math.nan, -math.inf, math.inf, code)
