"""What `space` in a config can say about one setting: a value, choices or a range."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Value = bool | int | float | str | None
Values = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """Whole numbers when both ends are ints."""

    low: float
    high: float
    log: bool = False

    @property
    def integer(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def __contains__(self, value: Any) -> bool:
        kind = int if self.integer else int | float
        return isinstance(value, kind) and self.low <= value <= self.high


@dataclass(frozen=True)
class Choices:
    values: tuple[Value, ...]

    def __contains__(self, value: Any) -> bool:
        return value in self.values


Dimension = Range | Choices

Pick = Callable[[str, Dimension], Any]
"""Gives a value for a named dimension. A name must keep its dimension throughout a sweep."""


def dimension_of(entry: Any) -> Dimension | Value:
    """Read a validated entry of `space`."""
    if isinstance(entry, dict):
        return Range(**entry)
    value: Dimension | Value = Choices(tuple(entry)) if isinstance(entry, list) else entry
    return value
