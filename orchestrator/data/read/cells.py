"""What the cells of a column mean: numbers however they are spelt, labels, or nothing."""

import contextlib
import datetime
import re
from collections.abc import Set
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orchestrator.config.data import ReadOptions
from orchestrator.errors import InputError
from orchestrator.files.escapes import ESCAPED_FORMULA

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Text = Any  # an Arrow array of strings; pyarrow carries no types

# fmt: off
BLANKS = frozenset({
    "", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "none", "missing", "?", ".", "-",
    "--", "---", "–", "—", "/", "inf", "-inf", "+inf", "infinity", "-infinity", "#n/a", "#div/0!",
    "#value!", "#ref!", "#num!", "#name?", "#null!",
})
# fmt: on
_EXPONENT = r"([eE][+-]?\d+)?"
_POINT = rf"[+-]?(([1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}|\d+)(\.\d*)?|\.\d+){_EXPONENT}"
_COMMA = rf"[+-]?(([1-9]\d{{0,2}}(\.\d{{3}})+|\d+)(,\d+)?|,\d+){_EXPONENT}"
_CLOCK = r"(?P<h>\d{1,3}):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))?"
_UNIT = r" ?[%°$€£¥][CF]?| [^\d\s]{1,8}"
_CURRENCY = "[$€£¥]"
_RESPELLINGS = (
    (r"^(?i:true)$", "1"),
    (r"^(?i:false)$", "0"),
    ("[−–]", "-"),
    (r"^([+-]?)[$€£¥] ?", r"\1"),
    (r"^\([$€£¥]?([\d.,]+)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),  # again, because neighbouring matches overlap
    (r"(\d)[dD]([+-]\d+)$", r"\1e\2"),
)
_NUMBER_LIKE = re.compile(
    r"[(+\-−]?[$€£¥]? ?[+-]?[.,]?\d+([.,'’]\d+|\s\d{3})*\.?([eEdD][+-]?\d+)?[)-]?"
    rf"( ?[%°$€£¥][CF]?)?|{_CLOCK}|(?i:true|false)"
)


def looks_like_number(cell: str) -> bool:
    return _NUMBER_LIKE.fullmatch(cell) is not None


def spell(cell: object) -> str:
    """A cell as text, with whole numbers the same whether they came as 2 or 2.0."""
    if isinstance(cell, datetime.timedelta):
        cell = cell / datetime.timedelta(days=1)
    return repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell)


def missing_numbers(options: ReadOptions) -> list[float]:
    return numbers_among(options.missing)


def numbers_among(values: list[str]) -> list[float]:
    found = []
    for value in values:
        with contextlib.suppress(ValueError):
            found.append(float(value))
    return found


def text_of(column: pd.Series, options: ReadOptions) -> Text:
    """The column as trimmed text, null where a number would count as missing."""
    return blanked(_spelt(column), options)


def labels_of(column: pd.Series, options: ReadOptions) -> Text:
    """The column as trimmed text. Among labels, "None" and "-" say something, and are kept."""
    return blanked(_spelt(column), options, {""})


def _spelt(column: pd.Series) -> Text:
    if column.dtype == object:
        column = column.map(spell, na_action="ignore").astype("string")
    if isinstance(column.dtype, pd.StringDtype):
        return pa.array(column, pa.string(), from_pandas=True)
    codes, distinct = pd.factorize(column)
    spelt = pa.array([spell(cell) for cell in distinct], pa.string())
    return spelt.take(pa.array(codes, mask=codes < 0))


def blanked(text: Text, options: ReadOptions, blanks: Set[str] = BLANKS) -> Text:
    text = pc.utf8_trim_whitespace(text)
    missing = pa.array(blanks | {value.lower() for value in options.missing})
    return pc.if_else(pc.is_in(pc.utf8_lower(text), missing), None, text)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def numbers(column: pd.Series, options: ReadOptions) -> Floats:
    """The column as numbers, NaN where missing. Any other cell is refused."""
    if is_numeric(column):
        return _without_missing(column.to_numpy(np.float64, na_value=np.nan), options)
    text = text_of(column, options)
    values, unread = parse_numbers(text, options, str(column.name))
    if unread.any():
        refuse_mixed_units(text, str(column.name))
        row = int(unread.argmax())
        raise InputError(
            f"Column {column.name!r} must hold numbers, but data row {row + 1} holds "
            f"{text[row].as_py()[:40]!r}. Correct it, or give that text to --missing."
        )
    return values


def typed(text: Text, options: ReadOptions, name: str) -> pd.Series:
    """A column of a file: numbers if every cell is one, otherwise its text."""
    values = _plain_numbers(text, options)
    if values is None:
        filled = blanked(text, options)
        if parse_numbers(filled[:50], options.model_copy(update={"decimal": "."}), name)[1].any():
            return keep_text(text, options)
        values, unread = parse_numbers(filled, options, name)
        if unread.any() or matches(text[:50], _CLOCK).any():
            return keep_text(text, options)
    if not np.array_equal(values, np.rint(values)):
        return pd.Series(values, copy=False)
    if matches(text, r"0\d+|\d{16,}").any():  # codes, which a number would not give back as typed
        return keep_text(text, options)
    return pd.Series(values.astype(np.int64) if np.abs(values).max(initial=0) < 2**53 else values)


def keep_text(text: Text, options: ReadOptions) -> pd.Series:
    """Return a file's column as it was typed, without the escapes of `write_table`."""
    if mask(pc.starts_with(text, "'")).any():
        text = pc.replace_substring_regex(text, ESCAPED_FORMULA, r"\1")
    return pd.Series(blanked(text, options, {""}).to_pandas())


def needs_text(text: Text, options: ReadOptions) -> bool:
    """Whether numbers would not give back these labels, as with 01, 1.10 and TRUE."""
    labels = blanked(text, options).drop_null().unique()
    return not matches(labels, r"-?(0|[1-9]\d*)([.,]0+|[.,]\d*[1-9])?").all()


def parsed(column: Any, options: ReadOptions) -> pd.Series:
    """A column of a file that Arrow has read as numbers."""
    return pd.Series(_without_missing(_floats(column), options), copy=False)


def units_in(text: Text) -> list[str]:
    """The units and currencies that stand beside the numbers. A percentage is a plain number."""
    pattern = rf"^[(+\-−]?(?P<before>{_CURRENCY})?[-+−\d.,'’() ]*?\d\)?(?P<after>{_UNIT})?$"
    parts = pc.extract_regex(pc.utf8_normalize(text.unique(), "NFKC"), pattern)
    found = (pc.struct_field(parts, side).drop_null().unique() for side in ("before", "after"))
    return sorted({unit.strip() for units in found for unit in units.to_pylist()} - {"", "%"})


def refuse_mixed_units(text: Text, name: str) -> None:
    if len(units := units_in(text)) > 1:
        raise InputError(
            f"Column {name!r} mixes the units {units[0]!r} and {units[1]!r}. Convert it to one of "
            "them or, if these are labels, name it in --categorical."
        )


def parse_numbers(text: Text, options: ReadOptions, name: str) -> tuple[Floats, Mask]:
    """The numbers in `text`, and which cells hold something else."""
    if (plain := _plain_numbers(text, options)) is not None:
        return plain, np.zeros(len(text), bool)
    filled = mask(text.is_valid())
    if np.array_equal(matches(text, _CLOCK), filled):
        return _days(text), np.zeros(len(text), bool)
    scale: Floats | float = 1.0
    if not np.array_equal(matches(text, f"{_POINT}|{_COMMA}"), filled):
        text, scale = _respell(text)
    point, comma = matches(text, _POINT), matches(text, _COMMA)
    if _decimal_mark(text, point, comma, options.decimal, name) == ",":
        point &= ~comma
    digits = pc.if_else(
        point,
        pc.replace_substring(text, ",", ""),
        pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."),
    )
    values = _floats(pc.if_else(point | comma, digits, None)) / scale
    return _without_missing(values, options), filled & ~point & ~comma


def shown_decimal(text: Text) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    point, comma = matches(text, _POINT), matches(text, _COMMA)
    marks = [mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()]
    return marks[0] if len(marks) == 1 else None


def matches(text: Text, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, f"^({pattern})$"))


def mask(truths: Any) -> Mask:
    return np.array(truths.fill_null(False).to_numpy(zero_copy_only=False), bool)


def _part(parts: Any, name: str) -> Floats:
    """The number that a pattern's named group caught in each cell, or 0."""
    digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    return _floats(pc.utf8_lpad(digits, 1, "0"))


def _plain_numbers(text: Text, options: ReadOptions) -> Floats | None:
    if options.decimal == "," and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    try:
        _floats(text[:50])  # a cast that fails is slow, so most fail here
        return _without_missing(_floats(text), options)
    except pa.ArrowInvalid:
        return None


def _floats(text: Text) -> Floats:
    return np.asarray(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))


def _without_missing(values: Floats, options: ReadOptions) -> Floats:
    missing = np.isinf(values)
    for value in missing_numbers(options):
        missing |= values == value
    return np.where(missing, np.nan, values) if missing.any() else values


def _respell(text: Text) -> tuple[Text, Floats]:
    """Drop currency signs, digit spacing and a unit that all cells share; 5% is 5 / 100."""
    if len(units_in(text)) > 1:
        return text, np.ones(len(text))
    text = pc.utf8_normalize(text, "NFKC")
    for pattern, plain in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, plain)
    scale = np.where(matches(text, ".*%"), 100.0, 1.0)
    units = pc.struct_field(pc.extract_regex(text, rf"\d(?P<unit>{_UNIT})$"), "unit")
    if pc.count_distinct(pc.utf8_trim_whitespace(units)).as_py() == 1:
        text = pc.replace_substring_regex(text, rf"(\d)({_UNIT})$", r"\1")
    return text, scale


def _days(text: Text) -> Floats:
    """Clock times as fractions of a day, which is how spreadsheets store them."""
    parts = pc.extract_regex(text, _CLOCK)
    return (_part(parts, "h") * 3600 + _part(parts, "m") * 60 + _part(parts, "s")) / 86400


def _decimal_mark(text: Text, point: Mask, comma: Mask, given: str | None, name: str) -> str:
    if (point & ~comma).any() != (comma & ~point).any():
        return "." if (point & ~comma).any() else ","
    doubtful = point & comma & matches(text, ".*,.*")
    if given is None and doubtful.any():
        row = int(doubtful.argmax())
        raise InputError(
            f"Column {name!r} holds {text[row].as_py()!r} in data row {row + 1}. Give --decimal , "
            "if that comma is the decimal mark, or --decimal . if it marks thousands."
        )
    return given or "."
