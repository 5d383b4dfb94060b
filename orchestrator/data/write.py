"""Write a table that a spreadsheet opens with its names intact and runs nothing from."""

import codecs
import io
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from orchestrator.errors import InputError
from orchestrator.files.escapes import FORMULA

_SIGNED_NUMBER = r"[+-]\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def write_table(frame: pd.DataFrame, path: Path | None) -> None:
    """Write xlsx, Parquet, TSV or CSV by the path's ending; CSV to stdout without a path."""
    if path is None:
        sys.stdout.write(_delimited(frame, ",").decode())
        return
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise InputError(f"Cannot write {suffix} files. Use .xlsx or .csv.")
    if suffix == ".xlsx":
        content = _workbook(frame)
    elif suffix == ".parquet":
        content = frame.to_parquet(index=False)
    else:
        text = _delimited(frame, "\t" if suffix == ".tsv" else ",")
        # Excel needs a byte-order mark to see UTF-8; other programs are better off without.
        content = text if text.isascii() else codecs.BOM_UTF8 + text
    path.write_bytes(content)


def _defused(column: pd.Series) -> pd.Series:
    """As text. An apostrophe in front keeps a spreadsheet from taking it for a formula."""
    text = column.astype("string")
    risky = text.str.match(FORMULA, na=False)
    if not risky.any():
        return text
    return text.mask(risky & ~text.str.fullmatch(_SIGNED_NUMBER, na=False), "'" + text)


def _delimited(frame: pd.DataFrame, sep: str) -> bytes:
    """Arrow spells numbers many times faster than pandas, but would quote every name."""
    names = _defused(frame.columns.to_series()).to_frame().T
    text = io.BytesIO()
    names.to_csv(text, sep=sep, header=False, index=False, lineterminator="\n")
    columns = [c if c.dtype.kind in "iuf" else _defused(c) for _, c in frame.items()]
    # Arrow quotes either all text or none.
    special = any(c.str.contains(f'[{sep}"\r\n]').any() for c in columns if c.dtype == "string")
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=sep, quoting_style="needed" if special else "none"
    )
    table = pa.table({str(n): pa.array(c, from_pandas=True) for n, c in enumerate(columns)})
    pyarrow.csv.write_csv(table, text, options)
    return text.getvalue()


def _workbook(frame: pd.DataFrame) -> bytes:
    import xlsxwriter

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise InputError(f"A sheet cannot hold {frame.shape} cells. Write a .csv file.")
    settings = {
        "constant_memory": True,
        "remove_timezone": True,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    file = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        workbook = xlsxwriter.Workbook(file, settings | {"tmpdir": scratch})
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, _write_string)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, frame.shape[1] - 1, 18)
        sheet.write_row(0, 0, map(str, frame.columns), workbook.add_format({"bold": True}))
        for number, row in enumerate(frame.itertuples(index=False, name=None), 1):
            sheet.write_row(number, 0, [None if pd.isna(cell) else cell for cell in row])
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
    return file.getvalue()


def _write_string(sheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Text is never a formula or a link. One that is too long is cut, and the row goes on."""
    if text:
        sheet.write_string(row, column, text, style)
    return 0
