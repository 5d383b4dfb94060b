"""Numbers and names as a reader sees them."""

import math
import re
import shlex
import sys
import textwrap
from typing import SupportsInt
from unicodedata import east_asian_width

MISSING = "–"
MAX_LABEL_WIDTH = 160

# What a terminal would obey, what XML forbids, and what turns or breaks a line.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant figures, with an exponent only when very large or small."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}"


def format_in_range(value: float, span: float, digits: int = 3) -> str:
    """Return `value` to `digits` significant figures, or more if it takes more to show `span` to 3.

    `span` is the range of the values from which this one must be told apart.
    """
    if not math.isfinite(value):
        return MISSING
    magnitude = math.floor(math.log10(abs(value))) if value else 0
    if 0 < span < abs(value):
        digits = max(digits, 3 + magnitude - math.floor(math.log10(span)))
    if magnitude < max(9, digits + 3):  # an exponent would save little
        digits = max(digits, magnitude + 1)
    return f"{value:.{min(digits, 16)}g}"


def format_range(low: float, high: float, digits: int = 6) -> str:
    return " to ".join(format_in_range(end, high - low, digits) for end in (low, high))


def share(value: float | None) -> str:
    """An R2, with enough decimals to tell a near miss from 1."""
    if value is None or abs(value) >= 100:
        return number(value)
    return f"{value:.{6 if 0.9999 < value < 1 else 4}f}"


def counted(count: SupportsInt, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{int(count):,} {noun}s"


def printable(text: str, keep: str = "") -> str:
    """With spaces for control characters, other than those in `keep`."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else " ", text)


def width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return sum(2 if east_asian_width(mark) in "WF" else 1 for mark in text)


def shortened(text: str, limit: int) -> str:
    """At most about `limit` letters wide. Both ends are kept, as either may tell names apart."""
    text = printable(text)
    if width(text) <= limit:
        return text
    half = (limit - 1) * len(text) // width(text) // 2
    return f"{text[:half]}…{text[len(text) - half :]}"


def wrap_label(text: str, line_width: int) -> str:
    """Return `text` in lines of about `line_width` letters. Any part of a name may tell it apart.

    Beyond MAX_LABEL_WIDTH letters, its middle is left out.
    """
    text = shortened(text, MAX_LABEL_WIDTH)
    return textwrap.fill(text, max(4, line_width * len(text) // max(width(text), 1)))


def pasteable(*words: object) -> str:
    """Quoted for this system's shell."""
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    return " ".join(map(_for_windows, map(str, words)))


def _for_windows(word: str) -> str:
    """Double quotes suit both cmd and PowerShell."""
    if re.fullmatch(r"[\w.:=+/\\-]+", word):
        return word
    escaped = re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + 2 * found[2], word)
    return f'"{escaped}"'
