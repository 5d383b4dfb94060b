"""From a table's targets to a model's outputs: bad cells set aside, and each one's kind."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orchestrator.config.data import DataOptions
from orchestrator.console.text import counted
from orchestrator.data.prepare.arrange import Arrangement
from orchestrator.data.prepare.bad_cells import screened
from orchestrator.data.prepare.kinds import Bounds, number_kind
from orchestrator.data.prepare.notes import few
from orchestrator.data.prepare.screen import refuse_stand_ins
from orchestrator.data.read.cells import Floats, Mask, Rows, numbers_among, spell
from orchestrator.errors import InputError
from orchestrator.model.history import History
from orchestrator.model.schema import Schema
from trainers.fitted.network import Network
from trainers.targets.base import Targets
from trainers.targets.label import Label
from trainers.targets.number import Number

_FEWEST_ROWS = 3
_CELLS_NAMED = 5


@dataclass(frozen=True)
class BadCell:
    row: int  # from 1, in the table as read
    target: str
    value: float


@dataclass(frozen=True)
class Outputs:
    """`measured` has the usable rows as they are, and `y` lacks the bad cells of training rows."""

    kinds: Targets
    measured: Floats
    y: Floats
    bad_cells: list[BadCell]
    notes: list[str]


def settled_outputs(
    schema: Schema,
    x: Floats,
    patched: Mask,
    arranged: Arrangement,
    training: Rows,
    stated: dict[str, Bounds],
    options: DataOptions,
) -> Outputs:
    """`schema` knows the labels, and takes all else for plain numbers.

    x has the usable rows, and `patched` marks those in which an input was filled in or clipped.
    """
    outputs, cells, rows, past = schema.outputs, arranged.y, arranged.rows, arranged.past
    sources = find_sources(schema, rows, len(cells), arranged.own_rows, past)
    measured = schema.spread_out(cells, sources)
    _check_counts(outputs, measured[training], options)

    numbers = [index for index, target in enumerate(outputs) if isinstance(target, Number)]
    columns = [outputs.places[index].start for index in numbers]
    judged = measured[:, columns]
    judged[np.isin(np.arange(len(x)), training, invert=True)] = np.nan
    found, relative = screened(x, judged, patched)
    bad, target_of = np.zeros(cells.shape, bool), schema.target_positions
    for row, number in np.argwhere(found):
        bad[sources[row, numbers[number]], target_of[numbers[number]]] = True
    bad &= ~np.isin(cells, numbers_among(options.real))
    if past and bad.any():
        bad &= ~_find_steps(past)
    y = exclude_cells(schema, cells, bad, rows, sources, training, past) if bad.any() else measured

    kinds = list(outputs)
    held_out = rows < arranged.own_rows
    held_out[training] = False
    for index, column, is_relative in zip(numbers, columns, relative, strict=True):
        values, bounds = y[training, column], stated.get(schema.targets[target_of[index]])
        # A line through earlier values already follows growth, and would explode in logarithms.
        is_relative = is_relative and not past
        kinds[index] = number_kind(
            outputs[index].name,
            values[~np.isnan(values)],
            y[held_out, column],
            bounds,
            is_relative,
            arranged.split.in_order,
        )
    named = [
        BadCell(r + 1, schema.targets[t], float(cells[r, t])) for r, t in np.argwhere(bad).tolist()
    ]
    notes = _bad_cell_notes(named, bool(past)) + few([*_value_notes(Targets(kinds), y, training)])
    return Outputs(Targets(kinds), measured, y, named, notes)


def find_sources(
    schema: Schema, rows: Rows, row_count: int, own_row_count: int, past: History | None
) -> Rows:
    """Return `schema.sources` for the usable `rows`. None may look ahead into a test file."""
    sources = schema.sources(row_count, past)[rows]
    sources[(rows[:, None] < own_row_count) & (sources >= own_row_count)] = -1
    return sources


def exclude_cells(
    schema: Schema,
    cells: Floats,
    is_bad: Mask,
    rows: Rows,
    sources: Rows,
    training: Rows,
    past: History | None,
) -> Floats:
    """Return the outputs of `rows`, NaN where a training row has a bad cell, or one as a lag."""
    y = schema.spread_out(cells, sources)
    y[training] = schema.spread_out(np.where(is_bad, np.nan, cells), sources[training])
    bad_rows = np.flatnonzero(is_bad.any(axis=1))
    if past:
        for shift in schema.shifts:
            y[training[np.isin(past.rows_back(shift)[rows[training]], bad_rows)]] = np.nan
    return y


def latest_values(schema: Schema, past: History) -> Floats:
    """For each row of the table, the outputs' latest known values."""
    latest = past.rows_back(schema.shifts[0])[:, None].repeat(len(schema.outputs), axis=1)
    return schema.spread_out(past.y, latest)


def last_value_line(schema: Schema) -> Network | None:
    """Picks each number's latest lag from a forecast's inputs."""
    if not schema.horizon:
        return None
    lags = [feature.column if feature.kind == "lag" else None for feature in schema.features]
    slopes = np.zeros((len(lags), len(schema.outputs.columns)))
    for position, place in zip(schema.target_positions, schema.outputs.places, strict=True):
        if (name := schema.targets[position]) in lags:
            slopes[lags.index(name), place] = 1
    return Network.line(slopes, np.zeros(slopes.shape[1]))


def _check_counts(outputs: Targets, y: Floats, options: DataOptions) -> None:
    for target, own in outputs.each(y):
        known = own[~np.isnan(own[:, 0])]
        if len(known) < _FEWEST_ROWS:
            raise InputError(
                f"Target {target.name!r} has a value in {counted(len(known), 'training row')}, and "
                f"needs at least {_FEWEST_ROWS}. Add rows, or leave it out of --targets."
            )
        if isinstance(target, Number):
            refuse_stand_ins(target.name, np.sort(known[:, 0]), options)
        elif np.count_nonzero(known.any(axis=0)) < 2:
            raise InputError(
                f"Every training row has the same class of {target.name!r}. Add rows of another, "
                "or try --split random."
            )


def _find_steps(past: History) -> Mask:
    """Return the cells after which a series stays at its new level: a step, or a spike's end."""
    before, after = (past.earlier(past.y, shift) for shift in (1, -1))
    return np.asarray(np.abs(after - past.y) < np.abs(before - past.y) / 2)


def _bad_cell_notes(cells: list[BadCell], forecast: bool) -> list[str]:
    lags = ", with the rows that have it as a lag" if forecast else ""
    notes = [
        f"{cell.target!r} is {spell(cell.value)} in data row {cell.row}, which the inputs do not "
        f"explain. That cell is set aside{lags}; --real={spell(cell.value)} keeps it."
        for cell in cells[:_CELLS_NAMED]
    ]
    if more := len(cells[_CELLS_NAMED:]):
        notes.append(f"So are {counted(more, 'more cell')}, which `inspect --json` lists.")
    return notes


def _value_notes(kinds: Targets, y: Floats, training: Rows) -> Iterator[str]:
    for target, own in kinds.each(y):
        if isinstance(target, Label):
            for label in np.compress(np.nansum(own, axis=0) == 1, target.spellings)[:3].tolist():
                yield (
                    f"Target {target.name!r} is {label!r} in just one row. If that is a "
                    "misspelling of another class, correct it."
                )
            continue
        named, values = f"Target {target.name!r}", own[training, 0]
        least, most = np.nanmin(values), np.nanmax(values)
        if least == most:
            yield f"{named} has the same value in every training row."
        elif (least, most) == (0, 1) and not ((values > 0) & (values < 1)).any():
            yield f"{named} is always 0 or 1; --classes makes it two classes."
        near = own[(own >= 2 * least - most) & (own <= 2 * most - least)]  # others have their note
        if len(outside := near[(near < min(target.low, least)) | (near > max(target.high, most))]):
            yield (
                f"{named} is {spell(outside[0])} in a test row, beyond the range that its "
                "predictions keep to. --bounds states another."
            )
