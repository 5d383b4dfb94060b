"""The columns that a model needs, and how their cells become the network's inputs."""

import math
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orchestrator.config.data import ReadOptions
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats, Mask, Rows
from orchestrator.data.read.columns import listing, match
from orchestrator.data.read.limits import check_size
from orchestrator.data.read.sources import as_table
from orchestrator.errors import InputError
from orchestrator.model import history, levels
from orchestrator.model.clock import Clock
from orchestrator.model.relations import Relations
from trainers.rounding import rounded
from trainers.targets.base import Targets
from trainers.targets.label import Label
from trainers.targets.number import Number
from trainers.targets.stored import targets_from_json, targets_to_json

_UNLIKE = "the inputs are in a combination unlike the training rows"


@dataclass(frozen=True)
class Feature:
    """One input of the network.

    number and lag: clip(cell, or `fill` if it is missing, `low`, `high`).
    gap: 1 if the cell is missing, else 0.
    category: 1 if the cell is `level`, or a spelling of it such as those in `also`; else 0.
    calendar: the `wave`, such as "day sin", of the cell's date.
    """

    name: str
    column: str
    kind: Literal["number", "gap", "category", "lag", "calendar"]
    fill: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    level: str | float | None = None
    shift: int = 0  # the cell is taken from this many steps earlier, or if negative, later
    wave: str | None = None
    minimum: float = -math.inf  # the training range, beyond which a row is flagged
    maximum: float = math.inf
    also: list[str] = field(default_factory=list)
    # Parts of the range without training rows, in which a row is flagged too. Each is [low, high].
    between_levels: list[list[float]] = field(default_factory=list)
    unmeasured: dict[str, list[list[float]]] = field(default_factory=dict)  # by sparse target

    @property
    def empty_ranges(self) -> list[tuple[float, float, str]]:
        """The open intervals in which a value is flagged, each with the reason."""
        by_reason = {"lies between the table's only levels": self.between_levels}
        for target, ranges in self.unmeasured.items():
            by_reason[f"is outside the range in which {target} was measured"] = ranges
        return [(low, high, why) for why, ranges in by_reason.items() for low, high in ranges]

    def get_measured_range(self, target: str) -> tuple[float, float]:
        """Return the range of this feature in the training rows that have `target`."""
        ranges = self.unmeasured.get(target, [])
        low = max([self.minimum, *(end for start, end in ranges if start < self.minimum)])
        high = min([self.maximum, *(start for start, end in ranges if end > self.maximum)])
        return low, high

    @property
    def input_name(self) -> str:
        """A lag or calendar wave cannot be worked out from one row, so each is an input itself."""
        plain = self.kind in ("category", "gap")
        return shifted_name(self.column, self.shift) if plain else self.name

    def rounded(self) -> Feature:
        """The median and the ends of the range are cells of the table. The ends move outwards."""
        below, above = self.fill - self.minimum, self.maximum - self.fill
        low, minimum = rounded(np.array([self.low, self.minimum]), np.array(below), np.floor)
        high, maximum = rounded(np.array([self.high, self.maximum]), np.array(above), np.ceil)
        fill = rounded(np.array(self.fill), np.array(min(below, above)))
        ends = {"low": low, "high": high, "minimum": minimum, "maximum": maximum, "fill": fill}
        changes: dict[str, Any] = {name: float(value) for name, value in ends.items()}
        return replace(self, **changes)


def shifted_name(column: str, shift: int) -> str:
    return f"{column}[t{-shift:+}]" if shift else column


class Encoded(NamedTuple):
    x: Floats
    usable: Mask
    flags: NDArray[np.object_]


@dataclass(frozen=True)
class Schema:
    inputs: list[str]
    targets: list[str]
    features: list[Feature]
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: list[str] = field(default_factory=list)  # of the training table, for nameless rows
    time_column: str | None = None
    group: str | None = None
    horizon: int = 0  # steps ahead; 0 unless the model forecasts
    # Format 1 has none of the following, and its models predict as they always did.
    clock: Clock | None = None  # without one, a step is a row
    loose_labels: bool = False  # whether a label matches in any letter case or width
    blanks: dict[str, str] = field(default_factory=dict)  # per category, the level of all zeros
    units: dict[str, str] = field(default_factory=dict)
    relations: Relations | None = None
    # Before format 5, each target is one output of any number.
    kinds: Targets = field(default_factory=Targets)
    leads: list[int] = field(default_factory=list)  # several horizons, each with its outputs
    time_parts: list[str] = field(default_factory=list)  # the date and hour that make `time_column`

    @property
    def required_columns(self) -> list[str]:
        """The columns that a table must have, apart from a forecast's targets."""
        others = [name for name in self.inputs if name != " ".join(self.time_parts)]
        return self.inputs if others == self.inputs else [*dict.fromkeys(self.time_parts + others)]

    @property
    def outputs(self) -> Targets:
        return self.kinds or Targets(map(Number, self.targets))

    @property
    def target_positions(self) -> Rows:
        """For each output, the position of its target."""
        return np.arange(len(self.targets)).repeat(len(self.leads) or 1)

    @property
    def shifts(self) -> list[int]:
        """The earlier steps that a forecast needs."""
        lags = {feature.shift for feature in self.features if feature.shift > 0}
        return sorted({0 if self.leads else self.horizon, *lags})

    @property
    def text_columns(self) -> list[str]:
        """The inputs and targets whose labels are text."""
        inputs = [feature.column for feature in self.features if isinstance(feature.level, str)]
        kinds = zip(self.targets, self.outputs[:: len(self.leads) or 1], strict=True)
        targets = [n for n, k in kinds if isinstance(k, Label) and isinstance(k.classes[0], str)]
        return [*dict.fromkeys(inputs + targets)]

    @property
    def missing_numbers(self) -> list[float]:
        """Numbers that count as a missing cell."""
        return cells.missing_numbers(self.reading)

    @property
    def nameless_layouts(self) -> list[list[str]]:
        """The columns that a table without names may have, in order."""
        others = [name for name in self.columns if name not in self.targets]
        return [
            names for names in (self.columns, self.inputs, others) if {*self.inputs} <= {*names}
        ]

    def rounded(self) -> Schema:
        """Without any number that is one row's own cell, since a model is handed on."""
        return replace(self, features=[feature.rounded() for feature in self.features])

    def to_json(self) -> dict[str, Any]:
        parts = {"clock": self.clock, "relations": self.relations}
        return _changed(self) | {
            "features": [_changed(feature) for feature in self.features],
            **({"kinds": targets_to_json(self.kinds)} if self.kinds else {}),
            "reading": self.reading.model_dump(mode="json", exclude_defaults=True),
            **{name: asdict(part) for name, part in parts.items() if part},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Schema:
        parts: dict[str, Any] = {"features": [Feature(**each) for each in stored["features"]]}
        parts["kinds"] = targets_from_json(stored.get("kinds", ()))
        for name, kind in (("reading", ReadOptions), ("clock", Clock), ("relations", Relations)):
            if name in stored:
                parts[name] = kind(**stored[name])
        return cls(**stored | parts)

    def named(self, data: Any) -> pd.DataFrame:
        """The rows, with the model's own spelling of each column that it knows."""
        table = as_table(data)
        frame = table.frame
        if len(parts := match(frame.columns, self.time_parts)) == 2:
            date, hour = (frame[parts[name]] for name in self.time_parts)
            if (joined := " ".join(self.time_parts)) not in frame:
                frame[joined] = history.join_date_and_hour(date, hour, self.reading)
        found = match(frame.columns, dict.fromkeys(self.inputs + self.targets + self.columns))
        absent = [name for name in self.inputs if name not in found]
        numbered = absent and list(frame.columns) == [str(n) for n in range(frame.shape[1])]
        if numbered or table.nameless:
            ours = self._names_by_position(frame.shape[1])
        elif absent:
            raise InputError(
                f"The table lacks {listing(absent)}, which the model needs. "
                f"Its columns are {listing(frame.columns)}."
            )
        else:
            spellings = {theirs: name for name, theirs in found.items()}
            ours = [spellings.get(name, name) for name in frame.columns]
        pairs = list(zip(frame.columns, ours, strict=True))
        units = {theirs: self.units[name] for theirs, name in pairs if name in self.units}
        table.check_units(units, "the training table")
        frame.columns = pd.Index(ours)
        return frame

    def dated(self, data: Any) -> pd.DataFrame:
        """The named rows, where a forecast's last empty ones have been given the next times."""
        frame = self.named(data)
        if self.clock and self.time_column and frame[self.time_column].hasnans:
            frame[self.time_column] = history.with_future_times(
                frame[self.time_column],
                self.measured(frame),
                self.series(frame),
                self.clock,
                self.reading,
            )
        return frame

    def with_future(self, data: Any) -> pd.DataFrame:
        """The named rows, followed by an empty one for each step ahead of each series."""
        if not self.horizon:
            raise InputError("This model does not forecast. Leave out --future.")
        frame = self.named(data)
        if self.leads:  # its last row looks ahead as it is
            return frame
        if self.time_column and not self.clock and any(f.wave for f in self.features):
            raise InputError("This model keeps no clock. Append rows with the dates to forecast.")
        firsts = np.unique(self.series(frame), return_index=True)[1].repeat(self.horizon)
        future = frame.iloc[firsts][[self.group] if self.group else []]
        return pd.concat([frame, future], ignore_index=True)

    def series(self, frame: pd.DataFrame) -> Rows:
        """A number for each row's series."""
        if not self.group:
            return np.zeros(len(frame), np.intp)
        return history.group_codes(frame[self.group], self.reading, loose=self.loose_labels)

    def past(self, frame: pd.DataFrame) -> history.History:
        if self.time_column and self.clock and self.clock.dated:
            history.require_dates(frame[self.time_column], self.reading)
        when = history.moments(frame[self.time_column], self.reading) if self.time_column else None
        return history.History(self.measured(frame), self.series(frame), when, self.clock)

    def encode(self, data: Any) -> Encoded:
        """One row of network inputs for each row of a DataFrame or array, in the same order."""
        return _Encoder(self, self.dated(data)).encode()

    def measured(self, data: Any) -> Floats:
        """Rows x targets: numbers, or positions among the classes. NaN where a cell is missing."""
        frame = self.named(data)
        if absent := [name for name in self.targets if name not in frame]:
            raise InputError(f"The table lacks the target columns {listing(absent)}.")
        return np.column_stack(
            [
                levels.class_codes(frame[name], kind.classes, self.reading)
                if isinstance(kind, Label)
                else cells.numbers(frame[name], self.reading)
                for name, kind in zip(
                    self.targets, self.outputs[:: len(self.leads) or 1], strict=True
                )
            ]
        )

    def sources(self, rows: int, past: history.History | None) -> Rows:
        """Rows x outputs: the row that holds each true value; -1 if there is none."""
        if not (past and self.leads):
            return np.arange(rows)[:, None].repeat(len(self.targets), axis=1)
        return np.column_stack([past.rows_back(-lead) for lead in self.leads] * len(self.targets))

    def spread_out(self, measured: Floats, sources: Rows) -> Floats:
        """The outputs' columns, from the targets' cells at those rows."""
        values = np.where(sources < 0, np.nan, measured[sources, self.target_positions])
        if self.outputs.plain:
            return values
        pairs = zip(self.outputs, values.T, strict=True)
        return np.column_stack(
            [t.one_hot(own) if isinstance(t, Label) else own for t, own in pairs]
        )

    def actual(self, data: Any) -> Floats:
        """The outputs' true values, row for row with `encode`; NaN where one is missing."""
        past = self.past(self.dated(data)) if self.leads else None
        measured = past.y if past else self.measured(data)
        return self.spread_out(measured, self.sources(len(measured), past))

    def _names_by_position(self, width: int) -> list[str]:
        for names in self.nameless_layouts:
            if len(names) == width:
                return names
        raise InputError(
            f"The table has {width} columns and no names. Give the model's {len(self.inputs)} "
            f"inputs in this order, or add a header: {listing(self.inputs)}."
        )


def _changed(record: Feature | Schema) -> dict[str, Any]:
    """The fields that differ from their defaults, which keeps infinities out of JSON."""
    values = ((item, getattr(record, item.name)) for item in fields(record))
    return {
        item.name: value
        for item, value in values
        if value != (item.default if item.default_factory is MISSING else item.default_factory())
    }


class _Encoder:
    def __init__(self, schema: Schema, frame: pd.DataFrame) -> None:
        self.schema, self.frame = schema, frame
        self.flags = np.empty(len(frame), object)
        self.flags.fill("")
        self.past = schema.past(frame) if schema.horizon else None
        self.telling_gaps = {each.column for each in schema.features if each.kind == "gap"}

    def encode(self) -> Encoded:
        features = self.schema.features
        check_size(len(self.frame), len(features), "With categories and lags encoded, the table")
        x = np.empty((len(self.frame), len(features)), order="F")
        by_column: dict[tuple[str, str, int], list[int]] = {}
        for index, feature in enumerate(features):
            apart = feature.shift if feature.kind == "category" else 0
            by_column.setdefault((feature.column, feature.kind, apart), []).append(index)
        encoders = {"gap": self._gaps, "category": self._categories, "calendar": self._waves}
        for (column, kind, _), indices in by_column.items():
            fill_in = encoders.get(kind, self._numbers)
            fill_in(self.frame[column], [(features[i], x[:, i]) for i in indices])
        if self.schema.relations:
            unlike = self.schema.relations.strain(x) > 1
            unlike[unlike] = self.flags[unlike] == ""  # else a single cell is the reason
            self._flag(unlike, _UNLIKE)
        usable = np.ones(len(x), bool)
        if self.past:
            usable = self.past.usable(self.schema.shifts)
            self.flags[~usable] = "too little history"
            for rows, where in self.past.holes(self.schema.shifts):
                self.flags[rows] = f"too little history: nothing measured {where}"
        return Encoded(x, usable, self.flags)

    def _gaps(self, column: pd.Series, outputs: list[tuple[Feature, Floats]]) -> None:
        outputs[0][1][:] = np.isnan(cells.numbers(column, self.schema.reading))

    def _numbers(self, column: pd.Series, outputs: list[tuple[Feature, Floats]]) -> None:
        values = cells.numbers(column, self.schema.reading)
        for feature, out in outputs:
            out[:] = self._shifted(values, feature)
            for low, high, reason in feature.empty_ranges:
                self._flag((low < out) & (out < high), f"{feature.name} {reason}")
            # The common case, a clean column, costs two passes; NaN fails both comparisons.
            if len(out) and not (out.min() >= feature.minimum and out.max() <= feature.maximum):
                missing = np.isnan(out)
                if feature.column not in self.telling_gaps:
                    self._flag(missing, f"{feature.name} is missing")
                outside = (out < feature.minimum) | (out > feature.maximum)
                self._flag(outside, f"{feature.name} is outside the training range")
                out[missing] = feature.fill
            if math.isfinite(feature.low) or math.isfinite(feature.high):
                np.clip(out, feature.low, feature.high, out=out)

    def _categories(self, column: pd.Series, outputs: list[tuple[Feature, Floats]]) -> None:
        features, options = [feature for feature, _ in outputs], self.schema.reading
        blank = self.schema.blanks.get(str(column.name))
        if isinstance(features[0].level, str):
            spellings = [[str(feature.level), *feature.also] for feature in features]
            codes = levels.of_labels(column, spellings, blank, options, self.schema.loose_labels)
        else:
            codes = levels.of_codes(column, [each.level for each in features], blank, options)
        codes = self._shifted(codes, features[0])
        self._flag(np.isnan(codes), f"{column.name} is missing")
        self._flag(codes == levels.UNSEEN, f"{column.name} has an unseen category")
        for code, (_, out) in enumerate(outputs):
            out[:] = codes == code

    def _waves(self, column: pd.Series, outputs: list[tuple[Feature, Floats]]) -> None:
        history.require_dates(column, self.schema.reading)
        seconds = history.own_times(column, self.schema.reading, local=True)
        self._flag(np.isnan(seconds), f"{column.name} is missing")
        for feature, out in outputs:
            out[:] = np.nan_to_num(history.wave(seconds, str(feature.wave)))

    def _shifted(self, values: Floats, feature: Feature) -> Floats:
        return self.past.earlier(values, feature.shift) if self.past and feature.shift else values

    def _flag(self, rows: Mask, text: str) -> None:
        earlier = self.flags[rows]
        codes, distinct = pd.factorize(earlier)  # rows with the same flags share one string
        joined = [f"{flag}; {text}" if flag else text for flag in distinct]
        self.flags[rows] = np.array(joined, object)[codes]
