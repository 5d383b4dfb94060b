"""The input space: what someone can set, on which scale, and what follows from it.

`explain`, `optimize`, `suggest` and the report's profiler all use this one description.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from orchestrator.data.prepare.doubts import SAMPLE_NAME
from orchestrator.data.prepare.roles import ID_NAME
from orchestrator.data.read.cells import spell
from orchestrator.data.read.dates import DAY
from orchestrator.data.read.limits import MAX_CATEGORIES
from orchestrator.decide.derived import Derivation, Lookup, find_derivations
from orchestrator.model.history import wave
from orchestrator.model.rows import Sample
from orchestrator.model.schema import Feature, Schema
from trainers.arrays import Array, squared_distances

ABSENT, PRESENT = 0, 1
"""The values of the factor that says whether an optional number is there."""

_STEPS = 1000  # at least, across a number's range
_CODED = 2  # whole numbers either side of 0, up to this, are a design's coded levels
_LOG_RATIO = 100  # of the largest value to the smallest positive one, at least
_LOG_MEDIAN = 0.1  # the position of the median in the range, at most
_LOG_DIGITS, _DERIVED_DIGITS = 3, 6


class Cycle(NamedTuple):
    """A value v of the factor is the time `origin + v * unit`, in seconds from 1970."""

    name: str
    length: float  # in units
    unit: float
    origin: float = 0.0


_CYCLES = {
    "day": Cycle("hour of the day", 24, DAY / 24),
    "week": Cycle("day of the week (0 is Monday)", 7, DAY, 4 * DAY),
    "year": Cycle("day of the year", 365.2425, DAY),
}


@dataclass(frozen=True)
class Factor:
    """One input, at these `places` among the features. A category's value is its level's position.

    A level that needs no feature comes last.

    Attributes:
        log_offset: If not None, the factor is searched and drawn as log(value + log_offset).
        presence_of: For the factor of ABSENT and PRESENT, the name of the number that it is about.
        cycle: For a position in a calendar cycle, how it gives the waves at `places`.
    """

    name: str
    places: list[int]
    low: float
    high: float
    whole: bool
    levels: tuple[str | float, ...] = ()
    log_offset: float | None = None
    presence_of: str | None = None
    cycle: Cycle | None = None

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def is_log(self) -> bool:
        return self.log_offset is not None and self.low + self.log_offset > 0

    @property
    def decimals(self) -> int:
        """To which its settings are rounded, unless it `is_log`."""
        return 0 if self.whole else -math.floor(math.log10((self.span or 1) / _STEPS))

    @property
    def spellings(self) -> list[str]:
        return [spell(level) or "(empty)" for level in self.levels]

    def cells(self, values: Array) -> Array:
        """As a table has them."""
        if self.levels:
            return np.array(self.levels, object).take(values.astype(int))
        is_integral = self.whole and abs(values).max() < 2**53 and not (values % 1).any()
        return values.astype(np.int64) if is_integral else values

    def round(self, values: Array) -> Array:
        """Return the nearest `values` that someone could set."""
        if self.is_log and not self.whole:
            return round_to_digits(values, _LOG_DIGITS)
        return _round_to_decimals(values, np.array(self.decimals))

    def to_shares(self, values: Array) -> Array:
        """Return the position of `values` in the range, from 0 to 1 on the factor's own scale."""
        if not self.is_log:
            return (values - self.low) / (self.span or np.inf)
        start = self.low + (self.log_offset or 0.0)
        ratios = (1 + (values - self.low) / start).clip(1e-300)
        return np.asarray(np.log(ratios) / (math.log1p(self.span / start) or np.inf))

    def from_shares(self, shares: Array) -> Array:
        if not self.is_log:
            return self.low + shares * self.span
        start = self.low + (self.log_offset or 0.0)
        return np.asarray(self.low + start * np.expm1(shares * math.log1p(self.span / start)))


@dataclass(frozen=True)
class Factors:
    """Settings are points x factors."""

    each: list[Factor]
    features: list[Feature]
    derivations: tuple[Derivation, ...] = ()
    group_lookups: tuple[Lookup, ...] = ()  # from the last factor, if that is no input of the model
    lists_groups: bool = True  # whether numbers that only occur together are kept to those rows

    @classmethod
    def of(cls, schema: Schema, x: Array) -> Factors:
        """With the ranges of these encoded rows, and no derivations yet."""
        places: dict[str, list[int]] = {}
        for index, feature in enumerate(schema.features):
            name = feature.name if feature.kind == "gap" else feature.input_name
            name = _get_cycle(feature).name if feature.wave else name
            places.setdefault(name, []).append(index)
        return cls([_factor(name, own, schema, x) for name, own in places.items()], schema.features)

    def with_group(self, name: str, labels: Array, rows: Array) -> Factors:
        """Add the group as a factor, if it names materials whose properties are among the inputs.

        The model does not read such a label, but only its own properties can occur together.
        `labels` has the group of each of the `rows` of settings.
        """
        levels, codes = np.unique(labels, return_inverse=True)
        index, keys = len(self.each), np.arange(len(levels), dtype=float)
        values = rows[np.unique(codes, return_index=True)[1]]
        is_fixed = (values[codes] == rows).all(axis=0)
        # A factor that is hard to change is fixed within a group too, but at a few shared levels.
        lookups = tuple(
            Lookup(int(target), index, keys, values[:, target], False)
            for target in self.numbers[is_fixed[self.numbers]]
            if len(np.unique(values[:, target])) > 0.7 * len(levels)
        )
        if len(lookups) < 2 or is_fixed.all() or name in self.names or len(levels) > MAX_CATEGORIES:
            return self
        group = Factor(name, [], 0.0, keys[-1], True, tuple(levels.tolist()))
        return replace(self, each=[*self.each, group], group_lookups=lookups)

    def with_derivations(self, rows: Array, preferred: Collection[int] = ()) -> Factors:
        """Add the derivations that hold in `rows`. `preferred` factors stay free, if they can."""
        excluded = {lookup.target for lookup in self.group_lookups}
        excluded |= {index for pair in self.optional_numbers.items() for index in pair}
        order = sorted(
            (
                n
                for n, factor in enumerate(self.each)
                if factor.places and not factor.cycle and n not in excluded
            ),
            key=lambda n: (-len(self.each[n].levels), n not in preferred),
        )
        is_category = np.array([bool(factor.levels) for factor in self.each])
        found = find_derivations(rows, order, is_category, self.lists_groups)
        return replace(self, derivations=(*self.group_lookups, *found))

    @cached_property
    def names(self) -> list[str]:
        return [factor.name for factor in self.each]

    @cached_property
    def low(self) -> Array:
        return np.array([factor.low for factor in self.each])

    @cached_property
    def high(self) -> Array:
        return np.array([factor.high for factor in self.each])

    @cached_property
    def whole(self) -> Array:
        return np.array([factor.whole for factor in self.each])

    @cached_property
    def numbers(self) -> Array:
        """The positions of those that are no categories."""
        return np.flatnonzero([not factor.levels for factor in self.each])

    @cached_property
    def is_derived(self) -> Array:
        return np.isin(np.arange(len(self.each)), [each.target for each in self.derivations])

    @cached_property
    def free_numbers(self) -> Array:
        return np.asarray(self.numbers[~self.is_derived[self.numbers]])

    @cached_property
    def optional_numbers(self) -> dict[int, int]:
        """For each number that may be absent, the index of the factor that says whether it is."""
        owners = ((factor.presence_of, index) for index, factor in enumerate(self.each))
        return {self.names.index(owner): index for owner, index in owners if owner}

    def get_column(self, index: int) -> str:
        """Return the name of the table's column behind the factor `index`."""
        factor = self.each[index]
        return self.features[factor.places[0]].column if factor.places else factor.name

    def describe_derivations(self) -> list[str]:
        """Return a phrase for the derived inputs of each source."""
        by_source: dict[str, list[str]] = {}
        for each in self.derivations:
            sources = " and ".join(self.names[index] for index in each.sources)
            by_source.setdefault(sources, []).append(self.names[each.target])
        return [f"{', '.join(targets)} from {sources}" for sources, targets in by_source.items()]

    def changed(self, index: int, **changes: Any) -> Factors:
        each = [replace(f, **changes) if n == index else f for n, f in enumerate(self.each)]
        return replace(self, each=each)

    def complete(self, settings: Array) -> Array:
        """Return `settings` with every derived input computed, and absent numbers as encoded."""
        if not (self.derivations or self.optional_numbers):
            return settings
        settings = settings.copy()
        for each in self.derivations:
            each.apply(settings)
            if not isinstance(each, Lookup) or each.interpolates:
                factor, values = self.each[each.target], settings[:, each.target]
                largest = max(abs(factor.low), abs(factor.high))
                extra_digits = max(0, int(math.log10(largest / (factor.span or largest) or 1)))
                values[:] = round_to_digits(values, _DERIVED_DIGITS + extra_digits)
        for number, presence in self.optional_numbers.items():
            fill = self.features[self.each[number].places[0]].fill
            settings[settings[:, presence] == ABSENT, number] = fill
        return settings

    def get_cells(self, settings: Array) -> dict[str, Array]:
        """Return the columns of a table of `settings`, in which an absent number is NaN."""
        columns = {f.name: f.cells(settings[:, n]) for n, f in enumerate(self.each)}
        for number, presence in self.optional_numbers.items():
            del columns[self.names[presence]]
            columns[self.names[number]] = self.get_numbers(settings, number)
        return columns

    def get_numbers(self, settings: Array, index: int) -> Array:
        """Return the values of the number `index`, or NaN where it is absent."""
        if (presence := self.optional_numbers.get(index)) is None:
            return settings[:, index]
        return np.where(settings[:, presence] == ABSENT, np.nan, settings[:, index])

    def encode(self, settings: Array) -> Array:
        x = np.zeros((len(settings), len(self.features)))
        x[:, self._firsts[self.numbers]] = settings[:, self.numbers]
        for index, factor in self._categories:
            x[:, factor.places] = settings[:, [index]] == np.arange(len(factor.places))
        for index, factor, cycle in self._cycles:
            seconds = cycle.origin + settings[:, index] * cycle.unit
            for place in factor.places:
                x[:, place] = wave(seconds, str(self.features[place].wave))
        return np.clip(x, *self._clipping, out=x)

    def decode(self, x: Array) -> Array:
        settings = x[:, self._firsts]
        for index, factor in self._categories:
            if factor.places:
                own = x[:, factor.places]
                settings[:, index] = np.where(own.any(axis=1), own.argmax(axis=1), factor.high)
        for index, factor, cycle in self._cycles:
            turns = np.arctan2(*x[:, factor.places[:2]].T) / (2 * np.pi)  # from its sine and cosine
            settings[:, index] = (turns * cycle.length - cycle.origin / cycle.unit) % cycle.length
        if self.group_lookups:
            known = np.column_stack([lookup.values for lookup in self.group_lookups])
            given, scale = (
                settings[:, [each.target for each in self.group_lookups]],
                known.std(axis=0),
            )
            settings[:, -1] = squared_distances(given / scale, known / scale).argmin(axis=1)
        return settings.clip(self.low, self.high)

    def rounded(self, settings: Array) -> Array:
        """To what someone could set, within the ranges."""
        rounded = _round_to_decimals(settings, self._decimals)
        for index in self._logs:
            rounded[:, index] = self.each[index].round(settings[:, index])
        return np.asarray(rounded.clip(self.low, self.high))

    def to_shares(self, settings: Array) -> Array:
        """Return each setting's position in its range, from 0 to 1 on its own scale."""
        shares = (settings - self.low) / np.where(
            self.high > self.low, self.high - self.low, np.inf
        )
        for index in self._logs:
            shares[:, index] = self.each[index].to_shares(settings[:, index])
        return np.asarray(shares)

    def from_shares(self, shares: Array) -> Array:
        settings = self.low + shares * (self.high - self.low)
        for index in self._logs:
            settings[:, index] = self.each[index].from_shares(shares[:, index])
        return np.asarray(settings)

    def scaled(self, settings: Array, weights: Array | None = None) -> Array:
        """For distances: each number's range is 1 or its weight, and so is a change of level."""
        weights = np.ones(len(self.each)) if weights is None else weights
        parts = [(self.to_shares(settings) * weights)[:, self.free_numbers]]
        for index, factor in self._categories:
            is_level = settings[:, [index]] == np.arange(len(factor.levels))
            parts.append(is_level * weights[index] * 0.5**0.5)
        return np.hstack(parts)

    @cached_property
    def _categories(self) -> list[tuple[int, Factor]]:
        return [(index, factor) for index, factor in enumerate(self.each) if factor.levels]

    @cached_property
    def _cycles(self) -> list[tuple[int, Factor, Cycle]]:
        return [(index, f, f.cycle) for index, f in enumerate(self.each) if f.cycle]

    @cached_property
    def _logs(self) -> list[int]:
        return [index for index, factor in enumerate(self.each) if factor.is_log]

    @cached_property
    def _firsts(self) -> Array:
        return np.array([next(iter(factor.places), 0) for factor in self.each])

    @cached_property
    def _clipping(self) -> Array:
        return np.transpose([(feature.low, feature.high) for feature in self.features])

    @cached_property
    def _decimals(self) -> Array:
        return np.array([factor.decimals for factor in self.each])


def build_factors(schema: Schema, sample: Sample, is_public: bool = False) -> Factors:
    """Return the input space of the rows of `sample` that the model trained on.

    If `is_public`, it holds no list of groups or of their properties, which may be people's.
    """
    factors = Factors.of(schema, x := sample.x[sample.trained])
    if schema.horizon:
        return factors
    name = str(sample.group_name)
    lists_groups = not (is_public or ID_NAME.fullmatch(name) or SAMPLE_NAME.fullmatch(name))
    if lists_groups and sample.groups is not None:
        factors = factors.with_group(name, sample.groups[sample.trained], factors.decode(x))
    factors = replace(factors, lists_groups=lists_groups)
    return factors.with_derivations(factors.decode(x))


def round_to_digits(values: Array, digits: int) -> Array:
    magnitudes = np.floor(np.log10(np.where(values == 0, 1, abs(values))))
    return _round_to_decimals(values, (digits - 1 - magnitudes).clip(-300, 300))


def _round_to_decimals(values: Array, decimals: Array) -> Array:
    """Powers of ten above 1 are exact, so the rounded values print short."""
    up, down = 10.0 ** decimals.clip(min=0), 10.0 ** (-decimals).clip(min=0)
    return np.asarray(np.rint(values * up / down) * down / up)


def _get_cycle(feature: Feature) -> Cycle:
    return _CYCLES[str(feature.wave).split()[0].removesuffix("end")]  # weekend is the week's


def _factor(name: str, places: list[int], schema: Schema, x: Array) -> Factor:
    first = schema.features[places[0]]
    if first.wave:
        return Factor(name, places, 0.0, (cycle := _get_cycle(first)).length, False, cycle=cycle)
    if first.kind == "gap":
        return Factor(
            name, places, ABSENT, PRESENT, True, ("absent", "present"), None, first.column
        )
    if first.kind == "category":
        levels: Any = [schema.features[place].level for place in places]
        levels += [schema.blanks[first.column]] if first.column in schema.blanks else []
        return Factor(name, places, 0.0, len(levels) - 1.0, True, tuple(levels))
    values = x[:, places[0]]
    low, high = float(values.min()), float(values.max())
    if math.isfinite(first.low) or math.isfinite(first.high):  # else a wild cell would count
        low, high = max(low, first.minimum), min(high, first.maximum)
    coded = low < 0 < high and max(-low, high) <= _CODED
    whole = not coded and not (np.r_[values[values != first.fill], low, high] % 1).any()
    log_offset = _choose_log_offset(values.clip(low, high)) if first.kind == "number" else None
    return Factor(name, places, low, high, whole, log_offset=log_offset)


def _choose_log_offset(values: Array) -> float | None:
    """Return None unless the values span decades. A control at 0 lies a decade below the rest."""
    positive = np.unique(values[values > 0])
    if values.min() < 0 or len(positive) < 3 or positive[-1] < _LOG_RATIO * positive[0]:
        return None
    if np.median(positive) > _LOG_MEDIAN * positive[-1]:
        return None
    return 0.0 if values.min() > 0 else float(positive[0]) / 10
