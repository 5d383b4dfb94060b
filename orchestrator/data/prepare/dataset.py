"""From a table to everything that training needs: arrays, a schema and a split."""

from collections.abc import Container
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.prepare.arrange import Arrangement, arrange
from orchestrator.data.prepare.bad_cells import screened
from orchestrator.data.prepare.blocks import remove_block_effects
from orchestrator.data.prepare.coverage import with_empty_ranges
from orchestrator.data.prepare.doubts import settled_roles
from orchestrator.data.prepare.failed_runs import mask_failed_runs
from orchestrator.data.prepare.features import FittedFeatures, fit_features
from orchestrator.data.prepare.fingerprint import fingerprint, table_digest
from orchestrator.data.prepare.given_test import with_test_rows
from orchestrator.data.prepare.kinds import in_words, stated_bounds, unsettled_kinds
from orchestrator.data.prepare.notes import cautions, few, gap_notes
from orchestrator.data.prepare.outputs import BadCell, latest_values, settled_outputs
from orchestrator.data.prepare.profile import Column, profile
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.prepare.split import Split
from orchestrator.data.prepare.time_parts import join_time_parts
from orchestrator.data.read.cells import Floats, Rows, labels_of
from orchestrator.data.read.columns import listing
from orchestrator.data.read.dates import date_order, holds_dates
from orchestrator.data.read.limits import check_magnitude
from orchestrator.data.read.sources import Source, read_table
from orchestrator.data.read.table import Reading, Table, unit_in_name
from orchestrator.errors import InputError
from orchestrator.model import history
from orchestrator.model.relations import find_relations
from orchestrator.model.rowkeys import row_keys
from orchestrator.model.rows import Sample, choose_sample_rows
from orchestrator.model.schema import Schema
from trainers.arrays import Shape, same_gaps

_MAX_PLANNED_RUNS = 200  # the latest; a log may have any number of rows without a target


@dataclass(frozen=True)
class Dataset:
    """Usable rows only, in time order where there is one; rows of a test file come last.

    `y` has the outputs' columns. It is NaN at gaps and at `bad_cells`, which `measured` still has.
    `measured` also still has the effects of any blocks.
    """

    x: Floats
    y: Floats
    measured: Floats
    schema: Schema
    split: Split
    reading: Reading
    dropped: dict[str, str]
    notes: list[str]
    columns: list[Column]
    fingerprint: dict[str, str]
    persistence: Floats | None  # the outputs' latest known values, when forecasting
    time: NDArray[Any] | None  # datetime64 or numbers, where a time column orders the rows
    groups: Rows | None  # a number for each row's subject, batch or series
    frame: pd.DataFrame  # the table as read, with a test file's rows below it
    source_rows: Rows  # each row's index in `frame`
    rows_read: int
    weights: Floats | None = None  # all above 0
    bad_cells: list[BadCell] = field(default_factory=list)
    failed_rows: Rows = field(default_factory=lambda: np.zeros(0, np.intp))  # indices in `frame`

    @cached_property
    def shape(self) -> Shape:
        split, kinds = self.split, self.schema.kinds  # a folder from before those has no paths
        return Shape(
            len(split.folds[split.final][0]),
            self.x.shape[1],
            self.y.shape[1],
            len(split.development),
            parts=max(1, len([*same_gaps(self.y[split.development])])),
            in_order=bool(kinds) and split.in_order,
            forecast=bool(kinds and self.schema.horizon),
            classes=bool(kinds.labels.any()),
        )

    @cached_property
    def replicates(self) -> Rows:
        """A number for each row, which rows with the same inputs share."""
        return pd.factorize(row_keys(self.x))[0]

    @cached_property
    def _digest(self) -> str:
        return table_digest(self.frame[: self.rows_read])

    def trained_rows(self, refitted: bool) -> Rows:
        return np.arange(len(self.x)) if refitted else self.split.development

    @property
    def blocks(self) -> list[str]:
        return [column.name for column in self.columns if column.role == "block"]

    @cached_property
    def excluded(self) -> Floats:
        """Like `y`, with the measured value of each cell excluded from training; else NaN."""
        return np.where(np.isnan(self.y), self.measured, np.nan)

    def build_sample(self, refitted: bool) -> Sample:
        """Return what `explain`, `optimize` and `suggest` need of the rows."""
        training = self.trained_rows(refitted)
        rows = choose_sample_rows(self.x, self.y, training)
        if self.bad_cells:
            rows = np.union1d(rows, np.flatnonzero(~np.isnan(self.excluded).all(axis=1)))
        excluded = self.excluded[rows] if self.bad_cells else None
        sample = Sample(self.x[rows], self.y[rows], np.isin(rows, training), excluded)
        if self.schema.horizon:  # nobody plans its runs
            return sample
        pending_rows = np.flatnonzero(history.pending(self.schema.measured(self.frame)))
        pending_rows = np.setdiff1d(pending_rows, self.failed_rows)
        pending, failed = self._encode_runs(pending_rows), self._encode_runs(self.failed_rows)
        sample = replace(sample, pending=pending, failed=failed)
        for name in (column.name for column in self.columns if column.role == "group"):
            labels = labels_of(self.frame[name], self.schema.reading).to_pandas().ffill().bfill()
            groups = labels.iloc[self.source_rows[rows]].to_numpy(str)
            sample = replace(sample, groups=groups, group_name=np.array(name))
        return sample

    def _encode_runs(self, rows: Rows) -> Floats | None:
        """Return the inputs of those `rows` of `frame` that have any."""
        runs = self.frame.iloc[rows[-_MAX_PLANNED_RUNS:]].dropna(
            subset=self.schema.inputs, how="all"
        )
        return self.schema.encode(runs).x if len(runs) else None

    def weights_of(self, rows: Rows) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def source_row(self, row: int, output: int) -> int:
        """The index in `frame` of the cell that holds this true value."""
        past = self.schema.past(self.frame) if self.schema.leads else None
        return int(self.schema.sources(len(self.frame), past)[self.source_rows[row], output])

    def without_bad_test_cells(self) -> Floats:
        """y for a refit on all rows, which a typo in a test row would ruin too."""
        y, test, numbers = self.y.copy(), self.split.test, self.schema.outputs.classes < 0
        bad = np.zeros(y.shape, bool)
        bad[:, numbers] = screened(self.x, y[:, numbers])[0]
        y[test] = np.where(bad[test], np.nan, y[test])
        return y

    def rounded(self) -> Dataset:
        """As a model has it, whose fills and bounds are rounded."""
        schema = self.schema.rounded()
        clipped = any(np.isfinite([each.low, each.high]).any() for each in schema.features)
        if not clipped and not any(column.missing for column in self.columns):
            return replace(self, schema=schema)
        x = _rows_of(schema.encode(self.frame).x, self.source_rows)
        return replace(self, schema=schema, x=x)

    def describe(self) -> dict[str, Any]:
        reading = {k: v for k, v in asdict(self.reading).items() if k != "notes"}
        return {
            "rows": self.rows_read,
            "digest": self._digest,
            "inputs": list(dict.fromkeys(feature.column for feature in self.schema.features)),
            "targets": self.schema.targets,
            "outputs": {target.name: in_words(target) for target in self.schema.outputs},
            "bad_cells": [asdict(cell) for cell in self.bad_cells],
            "blocks": self.blocks,
            "dropped": self.dropped,
            "split": self.split.kind,
            "split_reason": self.split.reason,
            "training_rows": len(self.split.development),
            "test_rows": len(self.split.test),
            "cross_validated": self.split.cross_validated,
            "folds": len(self.split.folds),
            "reading": reading,
            "columns": [asdict(column) for column in self.columns],
            "notes": self.notes,
        }


def prepare(source: Source, options: DataOptions, known_ids: Container[str] = ()) -> Dataset:
    """`known_ids` are the columns that the run to be continued has dropped."""
    table = read_table(source, options)
    table, failed_rows = mask_failed_runs(table, options)
    table, options, time_parts = join_time_parts(table, options)
    if file_weights := table.reading.weights:
        changes = {
            "weights": options.weights or file_weights,
            "drop": [*options.drop, file_weights],
        }
        options = options.model_copy(update=changes)
    frame, own_rows, notes = table.frame, len(table.frame), list(table.reading.notes)
    roles = settled_roles(frame, options, known_ids)
    roles.time_parts = time_parts
    if not roles.inputs and not options.shifts and not options.time_column:
        raise _no_inputs(roles.dropped)
    if options.test or options.test_sheet:
        frame = with_test_rows(table, source, roles, options, notes)
        roles = roles.over(frame, options)
    arranged = arrange(frame, own_rows, roles, options)
    notes += arranged.notes

    training, order = np.sort(arranged.split.development), arranged.order
    numbers = {name: y for name, y in roles.targets.items() if name not in roles.classes}
    stated = stated_bounds(options.bounds, frame.columns, numbers)
    if options.shifts:  # lags also reach the earlier rows that are not predicted themselves
        training = order[: np.argsort(order)[training].max() + 1]
    fitted = fit_features(frame, roles, training, options)
    schema = _schema(table, roles, fitted, arranged, options)
    rows = arranged.rows
    split = arranged.split.renumbered(rows, len(frame))
    encoded = schema.encode(frame)
    x = _rows_of(encoded.x, rows)
    check_magnitude(x, [feature.name for feature in schema.features])
    flags = encoded.flags[rows]
    outputs = settled_outputs(schema, x, flags != "", arranged, split.development, stated, options)
    schema, y = replace(schema, kinds=outputs.kinds), outputs.y
    check_magnitude(np.nan_to_num(y), schema.outputs.columns)
    blocks = {name: frame[name].iloc[rows] for name in roles.blocks}
    y, block_notes = remove_block_effects(blocks, x, y, split.development, schema)
    schema = _with_relations(schema, x, split.development, flags)
    schema = with_empty_ranges(schema, x, y, split.development)
    dropped, past, when = roles.dropped | fitted.dropped, arranged.past, arranged.when
    dropped |= dict.fromkeys(dropped.keys() & time_parts, f"part of the time {roles.time_column!r}")
    later = cautions(x, y, schema, split, roles, rows)
    return Dataset(
        x=x,
        y=y,
        measured=outputs.measured,
        schema=schema,
        split=split,
        reading=table.reading,
        dropped={name: dropped[name] for name in frame.columns if name in dropped},
        notes=[
            *notes,
            *gap_notes(schema, outputs.measured),
            *outputs.notes,
            *block_notes,
            *few(fitted.notes),
            *later,
        ],
        columns=profile(frame, roles, dropped, options),
        fingerprint=fingerprint(roles, schema, when, arranged.weights, split)
        | {f"column {name}": table_digest(frame[[name]]) for name in roles.blocks},
        persistence=latest_values(schema, past)[rows] if past else None,
        time=None if when is None else dated(when[rows], frame[roles.time_column], options),
        groups=history.group_codes(frame[roles.group], options)[rows] if roles.group else None,
        frame=frame,
        source_rows=rows,
        rows_read=own_rows,
        weights=None if arranged.weights is None else arranged.weights[rows],
        bad_cells=outputs.bad_cells,
        failed_rows=failed_rows,
    )


def _schema(
    table: Table, roles: Roles, fitted: FittedFeatures, arranged: Arrangement, options: DataOptions
) -> Schema:
    if not fitted.features:
        raise _no_inputs(roles.dropped | fitted.dropped)
    horizon = max(options.horizons, default=0)
    time_column, group = (roles.time_column, roles.group) if horizon else (None, None)
    used = [feature.column for feature in fitted.features]
    numbers = [f.column for f in fitted.features if f.kind in ("number", "lag")]
    numbers += [name for name in roles.targets if name not in roles.classes]
    named_units = {name: unit for name in numbers if (unit := unit_in_name(name))}
    return Schema(
        inputs=[name for name in dict.fromkeys([time_column, group, *used]) if name],
        targets=list(roles.targets),
        features=fitted.features,
        reading=_stored_reading(table, roles, options),
        columns=list(table.frame.columns),
        time_column=time_column,
        group=group,
        horizon=horizon,
        clock=arranged.past.clock if arranged.past else None,
        loose_labels=True,
        blanks=fitted.blanks,
        units=named_units | table.single_units(dict.fromkeys(numbers)),
        kinds=unsettled_kinds(roles, options.leads),
        leads=options.leads,
        time_parts=roles.time_parts,
    )


def _stored_reading(table: Table, roles: Roles, options: DataOptions) -> ReadOptions:
    reading = table.reading
    found = {"sheet": reading.sheet, "decimal": reading.decimal, "transpose": reading.transposed}
    if roles.time_column and holds_dates(table.frame[roles.time_column], options):
        found["date_order"] = date_order(table.frame[roles.time_column], options)
    return options.reading().model_copy(update=found)


def _with_relations(schema: Schema, x: Floats, training: Rows, flags: NDArray[Any]) -> Schema:
    """Found among the training rows in which no cell was filled in."""
    numbers = [index for index, f in enumerate(schema.features) if f.kind in ("number", "lag")]
    return replace(schema, relations=find_relations(x, training[flags[training] == ""], numbers))


def _no_inputs(dropped: dict[str, str]) -> InputError:
    reasons = listing(f"{name} ({reason})" for name, reason in dropped.items())
    why = f" Dropped: {reasons}." if dropped else ""
    return InputError(f"No column is left to predict from.{why}")


def _rows_of(x: Floats, rows: Rows) -> Floats:
    """x[rows] in row-major order, a cache-sized piece at a time."""
    taken = np.empty((len(rows), x.shape[1]))
    for start in range(0, len(rows), 4096):
        taken[start : start + 4096] = x[rows[start : start + 4096]]
    return taken


def dated(when: Floats, column: pd.Series, options: ReadOptions) -> NDArray[Any]:
    return (when * 1000).astype("datetime64[ms]") if history.is_dated(column, options) else when
