"""Read a table from files, a DataFrame or an array."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.read.columns import tidy_names
from orchestrator.data.read.limits import check_bytes, check_size
from orchestrator.data.read.sheet import without_helpers
from orchestrator.data.read.table import Expected, Reading, Table, combine
from orchestrator.errors import InputError

Source = str | os.PathLike[str] | Sequence[Any] | pd.DataFrame | np.ndarray[Any, Any]

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: Source, options: ReadOptions | None = None) -> Table:
    options = options or ReadOptions()
    named = options.targets + options.inputs if isinstance(options, DataOptions) else []
    names = [part for text in named for part in (text, *text.split(","))]
    labels = options.classes + options.categorical if isinstance(options, DataOptions) else []
    table = read_source(source, options, Expected(names, label_columns=labels))
    if options.transpose and table.reading.format not in ("text", "workbook", "mat"):
        raise InputError(
            "--transpose is for text files, workbooks and .mat files. Turn this table round first, "
            "as with table.T."
        )
    return table


def as_table(data: Any) -> Table:
    """Rows in memory, with tidy names and numbered from 0. The cells are not copied."""
    if isinstance(data, Table):
        return replace(data, frame=data.frame.copy(deep=False))
    if (frame := _named_rows(data)) is not None:
        labels = [" ".join(map(str, n)) if isinstance(n, tuple) else n for n in frame.columns]
        reading = Reading("frame")
    else:
        array = np.asarray(data, dtype=None if hasattr(data, "dtype") else object)
        if array.ndim != 2:
            raise InputError(
                f"A table needs rows and columns, but this has shape {array.shape}. Give one row "
                "as [[1, 2, 3]], or by name as a dict."
            )
        frame, labels = pd.DataFrame(array, copy=False), [""] * array.shape[1]
        reading = Reading("array", header_row=0)
    check_size(*frame.shape)
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(tidy_names(labels))
    if isinstance(frame.index, pd.DatetimeIndex) and (frame.index.name or "time") not in frame:
        frame[str(frame.index.name or "time")] = frame.index
    frame.index = pd.RangeIndex(len(frame))
    return Table(frame.infer_objects(), reading)


def _named_rows(data: Any) -> pd.DataFrame | None:
    """A DataFrame of any library, a dict of columns, records, or one row as a dict or a Series."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):  # Polars, Arrow and others
        return pd.DataFrame(pa.table(data).to_pandas(), copy=False)
    if isinstance(data, pd.Series):
        data = data.to_dict()
    if isinstance(data, Mapping):
        one_row = all(map(pd.api.types.is_scalar, data.values()))
        return pd.DataFrame([dict(data)] if one_row else dict(data))
    records = isinstance(data, list | tuple) and data and isinstance(data[0], Mapping)
    if records or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    return None


def read_source(source: Source, options: ReadOptions, expected: Expected) -> Table:
    if isinstance(source, str | os.PathLike):
        return _as_measured(_read_file(Path(source).expanduser(), options, expected))
    if not isinstance(source, list | tuple) or not all(
        isinstance(part, str | os.PathLike) or hasattr(part, "columns") for part in source
    ):
        return _as_measured(as_table(source))
    if not source:
        raise InputError("No table was given.")
    labels = [
        f"Table {number}" if hasattr(part, "columns") else str(part)
        for number, part in enumerate(source, 1)
    ]
    return combine([read_source(part, options, expected) for part in source], labels)


def _as_measured(table: Table) -> Table:
    return replace(table, frame=without_helpers(table.frame))


def _read_file(path: Path, options: ReadOptions, expected: Expected) -> Table:
    try:
        check_bytes(path.stat().st_size)
        return _read_format(path, options, expected)
    except FileNotFoundError as error:
        raise InputError(f"{path}: there is no such file.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_format(path: Path, options: ReadOptions, expected: Expected) -> Table:
    from orchestrator.data.read import text, workbook

    suffix = path.suffix.lower()
    if suffix == ".mat":
        from orchestrator.data.read.matlab import read_matlab

        return read_matlab(path, options, expected)
    if suffix == ".arff":
        from orchestrator.data.read.arff import read_arff

        return read_arff(path.read_bytes(), options)
    if suffix in (".parquet", ".pq") or (path.is_dir() and any(path.rglob("*.parquet"))):
        from orchestrator.data.read.parquet import read_parquet

        return Table(as_table(read_parquet(path)).frame, Reading("parquet"))
    # Instruments name text files .xls, so the first bytes decide. A pipe can be read only once.
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) in _WORKBOOK_MARKS:
                return workbook.read_workbook(path, options, expected)
    return text.read_text(path.read_bytes(), options, expected)
