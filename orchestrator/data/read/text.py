"""Delimited text: find the separator, and split the lines with it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import chardet
import pyarrow as pa
import pyarrow.csv

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.cells import Text, looks_like_number
from orchestrator.data.read.columns import tidy_names
from orchestrator.data.read.dates import looks_like_date
from orchestrator.data.read.limits import check_size
from orchestrator.data.read.orientation import samples_in_columns, turned
from orchestrator.data.read.placement import HEAD_ROWS, Placement, Row, head_rows, is_value
from orchestrator.data.read.table import Expected, Reading, Table
from orchestrator.data.read.typed_columns import build_table, columns_of, placement_of, turned_table
from orchestrator.errors import InputError

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]
_CODE_PAGES = ["gb18030", "cp1252"]
# Separators that pad as well as separate, each with the pattern of one cell.
_RUNS = {
    "tabs": re.compile(r"[^\t]*[^\t\s][^\t]*"),
    "spaces": re.compile(r'"[^"]*"|\S+(?: \S+)*'),
    "space": re.compile(r'"[^"]*"|\S+'),
}
_SEPARATORS = ["\t", ";", ",", "|", "，", "spaces", "space"]
_SPELLINGS = {"tab": "\t", "\\t": "\t", " ": "space", "whitespace": "space", "\\s+": "space"}
_SNIFFED_CHARACTERS = 200_000
_PLAIN = re.compile(r"[\d.eE+\- ]*")
_FRACTION = re.compile(r"(?![+-]?[1-9]\d{0,2}\.\d{3}$)[+-]?\d{0,9}\.\d*[1-9]\d*")  # not 1.234


def as_utf8(data: bytes, encoding: str | None, usual: str | None = None) -> tuple[bytes, str]:
    """The text, and the encoding that gave it. A model's `usual` encoding is its code page."""
    if not encoding:
        candidates = _UNICODE + ([usual] if usual else _CODE_PAGES)
        guess = chardet.detect(
            data,
            include_encodings=candidates,
            max_bytes=len(data) + 1,
            compat_names=False,
            no_match_encoding="utf-8",
        )
        encoding = guess["encoding"] or "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"This is not {encoding} text ({error}). Give --encoding, such as gbk."
        ) from error


def read_text(data: bytes, options: ReadOptions, expected: Expected) -> Table:
    data, encoding = as_utf8(data, options.encoding, expected.encoding)
    if b"\0" in data[:10]:
        raise InputError("This is not a text table. Save it as CSV, or give --encoding.")
    head = list(islice(_lines(data, options.skip_rows), HEAD_ROWS + (options.header_row or 0)))
    sep = _given_separator(options.sep) if options.sep else _find_separator(head)
    if not options.encoding and data.isascii() and not encoding.startswith("utf-16"):
        encoding = "utf-8"  # as every other candidate would give the same text
    guessed = not options.encoding and not encoding.startswith("utf")
    notes = [f"Read as {encoding}. If the names look wrong, give --encoding."] if guessed else []
    reading = Reading("text", encoding.removesuffix("-sig"), sep, notes=notes)
    size = data.count(b"\n"), min((len(row) for row in _split(head, sep)), default=0)
    check_size(*size[::-1] if options.transpose else size)
    rows = list(islice(_split(_lines(data, options.skip_rows), sep), len(head)))
    if samples_in_columns(rows, options, expected):
        columns = turned(_split(_lines(data, options.skip_rows), sep))
        return turned_table(columns, options, expected, reading)
    placement = placement_of(
        columns_of(rows[: head_rows(max(map(len, rows), default=0), options)]),
        options,
        expected.names,
    )
    if not any(rows[placement.start :]):
        raise InputError("The table has no rows of data.")
    names = tidy_names(placement.names)
    label_columns = expected.find_label_columns(names)
    fractional = [n for n in _fractional(placement, rows, options) if names[n] not in label_columns]
    body = _even_body(data, sep, options, placement, rows, fractional) or columns_of(
        _uneven_body(data, sep, options.skip_rows, placement, rows)
    )
    empty_rows = _empty_rows_at_end(data, sep, len(placement.names))
    del data
    table = build_table(body, _shifted_for_row_names(placement, rows), options, expected, reading)
    return replace(table, empty_rows=empty_rows)


def _empty_rows_at_end(data: bytes, sep: str, width: int) -> int:
    """Lines of nothing but separators. With a single column, that is any empty line."""
    mark = "\t" if sep in _RUNS else sep
    tail = data[-_SNIFFED_CHARACTERS:].decode(errors="ignore")
    lines = tail[len(tail.rstrip(f'{mark}" \r\n')) :].splitlines()[1:]
    return sum(width == 1 or mark in line for line in lines)


def _lines(data: bytes, skip: int) -> Iterator[str]:
    return islice(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), skip, None)


def _split(lines: Iterable[str], sep: str) -> Iterator[Row]:
    if sep in _RUNS:
        for line in lines:
            plain = sep == "space" and '"' not in line
            row = (
                line.split() if plain else [c.strip().strip('"') for c in _RUNS[sep].findall(line)]
            )
            yield ["# " + " ".join(row[1:2]), *row[2:]] if row[:1] in (["#"], ["%"]) else row
        return
    try:
        yield from csv.reader(lines, delimiter=sep, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"A cell runs on and on ({error}). Look for an unclosed quote.") from error


def _given_separator(sep: str) -> str:
    sep = _SPELLINGS.get(sep, sep)
    if sep not in _RUNS and (len(sep) != 1 or sep in '"\r\n'):
        raise InputError(f"--sep must be one character, 'tab', 'tabs' or 'space', not {sep!r}.")
    return sep


def _find_separator(head: list[str]) -> str:
    longest = max(map(len, head), default=1)
    lines = [line for line in head if line.strip()][: max(20, _SNIFFED_CHARACTERS // longest)]
    sep = max(_SEPARATORS, key=lambda sep: _plausibility(lines, sep))
    if sep != "\t":
        return sep
    # Runs of tabs are padding if every row is full without them; otherwise they are empty cells.
    widths = {len(row) for row in _split(lines, "tabs")} - {1}
    padded = any("\t\t" in line.strip() for line in lines)
    return "tabs" if padded and len(widths) == 1 else sep


def _plausibility(lines: list[str], sep: str) -> float:
    """High where the rows split into equally many cells, and those are numbers or dates."""
    try:
        rows = list(_split(lines, sep))
    except InputError:
        return 0.0
    body = rows[len(rows) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    if width < 2:
        return 0.0
    spelt = [cell.strip() for row in body for cell in row[:50] if cell.strip()]
    values = sum(map(is_value, spelt)) / max(1, len(spelt))
    even = sum(len(row) == width for row in rows) / len(rows)
    if sep in _RUNS:  # spaces stand inside cells too, so they have to fit better than a mark does
        return values + even / 2 if values else 0.0
    return values + even / 2 + 0.3


def _even_body(
    data: bytes,
    sep: str,
    options: ReadOptions,
    placement: Placement,
    head: list[Row],
    numbers: list[int],
) -> list[Text]:
    """The fast way, for rows that are all as long as the header; otherwise no columns."""
    width = len(placement.names)
    above = head[: placement.start]
    if len(sep.encode()) > 1 or any("\n" in cell for row in above for cell in row):
        return []
    if placement.header is not None and len(head[placement.header]) != width:
        return []
    quoted = data.rfind(b'"') + 1  # where quotes end; often that is in the header
    if data.find(b' "', 0, quoted) >= 0 or data.count(b'"', 0, quoted) % 2:
        return []
    names, start = [str(index) for index in range(width)], options.skip_rows + placement.start
    for typed in (numbers, []) if numbers else ([],):
        types = dict.fromkeys(names, pa.string()) | {names[n]: pa.float64() for n in typed}
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=start, block_size=max(2**20, 4096 * width)
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=sep, newlines_in_values=quoted > data.find(b"\n")
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=[""], strings_can_be_null=True
                ),
            )
            check_size(*table.shape)
            return list(table.columns)
    return []


def _fractional(placement: Placement, head: list[Row], options: ReadOptions) -> list[int]:
    """The columns that can be read straight as numbers, if their other rows turn out alike.

    Whole numbers may be codes, a comma puts the decimal mark in doubt, and a name that is a
    number could be repeated further down.
    """
    rows = [row for row in head[placement.start :] if len(row) == len(placement.names)]
    if options.decimal == "," or any("," in "".join(row) for row in rows):
        return []
    return [
        index
        for index, column in enumerate(zip(*rows, strict=True))
        if not looks_like_number(placement.names[index])
        and any(map(_FRACTION.fullmatch, column))
        and _PLAIN.fullmatch("".join(column))
    ]


def _uneven_body(
    data: bytes, sep: str, skip: int, placement: Placement, head: list[Row]
) -> Iterator[Row]:
    """The rows of data, each as long as the names."""
    if placement.header is None:
        width = Counter(map(len, filter(None, head[placement.start :]))).most_common(1)[0][0]
    else:
        width = len(head[placement.header]) + _has_row_names(placement, head)
    rows = islice(_split(_lines(data, skip), sep), placement.start, None)
    for number, row in enumerate(rows, skip + placement.start + 1):
        if row and "\n" in row[-1] and row[-1].count(sep) >= width - 1:
            raise InputError(f"Row {number} opens a quote that is never closed. Correct it.")
        fitted = row if len(row) == width else _fitted(row, width, sep, number)
        yield fitted + [""] * (len(placement.names) - len(fitted))


def _fitted(row: Row, width: int, sep: str, number: int) -> Row:
    """A row of another length, unless its cells could stand under the wrong names."""
    if not row or (row[0].startswith("#") and not any(map(is_value, row[1:2]))):
        return []
    if len(row) == 1 and looks_like_date(row[0]):  # a row to forecast
        return row
    if sep in _RUNS and not any(map(is_value, (*row[:2], row[-1]))):
        return [" ".join(row)]  # a remark
    if sep in _RUNS or any(cell.strip() for cell in row[width:]):
        raise InputError(
            f"Row {number} has {len(row)} cells where {width} are expected. Correct it, or "
            f"set --sep (read as {sep!r}), --header-row or --skip-rows."
        )
    return row[:width]


def _has_row_names(placement: Placement, head: list[Row]) -> bool:
    """R writes each row's name or number first, and nothing for it in the header."""
    body = [row for row in head[placement.start :] if row]
    if placement.header is None or len(body) < 2:
        return False
    width, firsts = len(head[placement.header]), [row[0] for row in body]
    counted = firsts == [str(number + 1) for number in range(len(body))]
    named = len(set(firsts)) == len(body) and not any(map(is_value, firsts))
    return all(len(row) == width + 1 and row[-1].strip() for row in body) and (counted or named)


def _shifted_for_row_names(placement: Placement, head: list[Row]) -> Placement:
    if not _has_row_names(placement, head):
        return placement
    return replace(placement, names=["", *placement.names[:-1]], below=[])
