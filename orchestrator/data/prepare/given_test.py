"""Test rows that the user gives in a file or sheet of their own."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.console.text import counted
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.read.sources import Source
from orchestrator.data.read.table import Table, stack
from orchestrator.errors import InputError
from orchestrator.model import history
from orchestrator.model.reading import read_for
from orchestrator.model.rowkeys import column_keys
from orchestrator.model.schema import Schema


def with_test_rows(
    table: Table, source: Source, roles: Roles, options: DataOptions, notes: list[str]
) -> pd.DataFrame:
    """The table with the test rows below it, except any that training has already seen."""
    own = len(table.frame)
    test = _read(table, _source(source, options), roles, options)
    frame = stack([table.frame, test], ["the training table", "The test table"])
    whole = roles.over(frame, options)
    when = [history.moments(frame[roles.time_column], options)] if roles.time_column else []
    group = [history.group_codes(frame[roles.group], options)] if roles.group else []
    keys = column_keys([*whole.inputs.values(), *whole.targets.values(), *when, *group], len(frame))
    seen = np.isin(keys[own:], keys[:own])
    why = "in the training table"
    remedy = "Test on other rows; for another sheet of a workbook, give --test-sheet."
    if group and not when and not seen.all():
        seen |= np.isin(group[0][own:], group[0][:own])
        why = f"of a {roles.group!r} that is in the training table"
        remedy = "Test on new ones or, if you will predict for these, name it in --categorical."
    if seen.all():
        raise InputError(f"Every test row is {why}, so its error would flatter. {remedy}")
    if seen.any():
        notes.append(f"Left out {counted(seen.sum(), 'row')} of the test, for being {why}.")
    return frame[np.r_[np.ones(own, bool), ~seen]].reset_index(drop=True)


def _source(source: Source, options: DataOptions) -> Source:
    first = source[0] if isinstance(source, list | tuple) else source
    if options.test is None and not isinstance(first, str | os.PathLike):
        raise InputError("--test-sheet needs a file. Name it with --test.")
    return options.test or source


def _read(table: Table, source: Source, roles: Roles, options: DataOptions) -> pd.DataFrame:
    optional = {*roles.dropped, *roles.blocks}
    needed = [name for name in table.frame.columns if name not in optional]
    reading = options.reading().model_copy(update={"transpose": table.reading.transposed})
    expected = Schema(needed, [], [], reading, list(table.frame.columns))
    expected = replace(expected, units=table.single_units(needed), time_parts=roles.time_parts)
    try:
        test = read_for(expected, source, ReadOptions(sheet=options.test_sheet))
    except InputError as error:
        raise InputError(str(error).replace("--sheet", "--test-sheet")) from None
    if options.test_sheet and test.reading.sheet is None:
        raise InputError("--test-sheet needs a workbook or a .mat file. Leave it out.")
    given_blocks = {*roles.blocks} & {*test.frame.columns}
    return test.frame.assign(**dict.fromkeys(optional - given_blocks, np.nan))
