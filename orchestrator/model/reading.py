"""Read new rows the way that a model's training table was read."""

from dataclasses import replace

import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.cells import missing_numbers
from orchestrator.data.read.dates import holds_dates, times
from orchestrator.data.read.sources import Source, read_source
from orchestrator.data.read.table import Expected, Table
from orchestrator.errors import InputError
from orchestrator.model.schema import Schema


def read_for(schema: Schema, source: Source, options: ReadOptions | None = None) -> Table:
    """Read rows for a model. `options` win; the stored ones serve where the file needs them."""
    options = (options or ReadOptions()).reading()
    expected = Expected(schema.inputs, True, schema.reading.encoding, schema.text_columns)
    errors = []
    for attempt in _attempts(schema.reading, options):
        try:
            table = _read_to_fit(schema, source, attempt, expected)
            frame = schema.named(_in_place_of_variables(table, schema, options))
        except InputError as error:
            errors.append((attempt.sheet != options.sheet, error))
        else:
            frame = frame.reindex(
                range(len(frame) + min(table.empty_rows, 0 if schema.leads else schema.horizon))
            )
            return replace(table, frame=_settled(frame, schema.inputs, options))
    raise min(errors, key=lambda failed: failed[0])[1]


def _attempts(stored: ReadOptions, given: ReadOptions) -> list[ReadOptions]:
    """The training file's layout could cost a clean file its first rows, so it comes last."""
    overrides = given.model_dump(exclude_defaults=True)
    overrides["missing"] = stored.missing + given.missing
    attempts: list[ReadOptions] = []
    for reused in ({"sheet"}, set(), {"decimal"}, None):
        attempt = ReadOptions(**stored.model_dump(include=reused) | overrides)
        if attempt not in attempts:
            attempts.append(attempt)
    return attempts


def _read_to_fit(schema: Schema, source: Source, options: ReadOptions, expected: Expected) -> Table:
    """Bare numbers lie the way that fits the model; if both do, as the training file's did."""
    table = read_source(source, options, expected)
    widths = {len(names) for names in schema.nameless_layouts}
    usual = bool(schema.reading.transpose) == bool(table.reading.transposed)
    if table.reading.format == "mat":
        in_doubt = not usual or table.frame.shape[1] not in widths
    else:
        in_doubt = not usual and table.nameless
    if in_doubt and options.transpose is None:
        other_way = options.model_copy(update={"transpose": not table.reading.transposed})
        turned = read_source(source, other_way, expected)
        return turned if turned.frame.shape[1] in widths else table
    return table


def _in_place_of_variables(table: Table, schema: Schema, options: ReadOptions) -> Table:
    """MATLAB variables that the user chose, such as Ptest and Ttest, stand in for the model's."""
    if table.reading.format != "mat" or not options.sheet or {*schema.inputs} <= {*table.frame}:
        return table
    return replace(table, reading=replace(table.reading, header_row=0))


def _settled(frame: pd.DataFrame, inputs: list[str], options: ReadOptions) -> pd.DataFrame:
    """Apply the options about cells now, since the model knows only those it was trained with."""
    if options.missing:
        frame = frame.mask(frame.isin([*options.missing, *missing_numbers(options)]))
    for name in inputs if options.date_order else []:
        if holds_dates(frame[name], options):
            frame[name] = pd.to_datetime(times(frame[name], options, local=True), unit="s")
    return frame
