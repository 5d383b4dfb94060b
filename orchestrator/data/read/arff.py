"""Weka's ARFF format. SciPy and liac-arff reject dates, weights or quoting that Weka writes."""

import re
from collections.abc import Iterator

import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.columns import tidy_names
from orchestrator.data.read.limits import check_size
from orchestrator.data.read.table import Reading, Table
from orchestrator.data.read.text import as_utf8
from orchestrator.errors import InputError

WEIGHT_COLUMN = "instance weight"

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"} | {
    "d": "%d", "HH": "%H", "H": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "Z": "%z", "'": "",
}  # fmt: skip


def read_arff(data: bytes, options: ReadOptions) -> Table:
    """Return the table in `data`. Instance weights, if any, are its last column."""
    lines = _tokenize(as_utf8(data, options.encoding)[0].decode())
    attributes = []
    for _, tokens in lines:
        if tokens[0].lower() == "@data":
            break
        if tokens[0].lower() == "@attribute" and len(tokens) > 2:
            attributes.append([_unquote(token) for token in tokens[1:]])
    rows, weights = [], []
    for line_number, tokens in lines:
        has_weight = tokens[-3:-2] == ["{"]
        values = tokens[:-3] if has_weight else tokens
        if "{" in values or len(values) != len(attributes):
            raise InputError(
                f"Line {line_number} is sparse, or has not {len(attributes)} values, one for each "
                "attribute. Correct it, or save the table as CSV."
            )
        rows.append([None if value == "?" else _unquote(value) for value in values])
        weights.append(tokens[-2] if has_weight else "1")
        check_size(len(rows), len(attributes))
    if not rows:
        raise InputError("This ARFF file has no rows below @data. Check that it is complete.")
    columns = [pd.Series(values, dtype=object) for values in zip(*rows, strict=True)]
    if is_weighted := {*weights} != {"1"}:
        attributes.append([WEIGHT_COLUMN, "numeric"])
        columns.append(pd.Series(weights, dtype=object))
    names = tidy_names(name for name, *_ in attributes)
    converted = map(_convert, columns, attributes, strict=True)
    frame = pd.DataFrame(dict(zip(names, converted, strict=True)))
    return Table(frame, Reading("arff", weights=names[-1] if is_weighted else None))


def _tokenize(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the tokens of each line that has more than a comment."""
    for line_number, line in enumerate(text.splitlines(), 1):
        if tokens := [token for token in _TOKEN.findall(line) if not token.startswith("%")]:
            yield line_number, tokens


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _convert(values: pd.Series, attribute: list[str]) -> pd.Series:
    name, data_type, *arguments = attribute
    try:
        match data_type.lower():
            case "numeric" | "real" | "integer":
                return values.astype(float)
            case "{":
                return values.astype("str").astype("category")
            case "string":
                return values.astype("str")
            case "date":
                fields = "|".join(_JAVA_DATE_FIELDS)
                layout = re.sub(fields, lambda f: _JAVA_DATE_FIELDS[f[0]], " ".join(arguments))
                return pd.to_datetime(values, format=layout or "ISO8601")
    except (ValueError, re.PatternError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"Attribute {name!r} is not {data_type} ({reason}). Correct it.") from None
    raise InputError(f"Attribute {name!r} has the type {data_type!r}. Save the table as CSV.")
