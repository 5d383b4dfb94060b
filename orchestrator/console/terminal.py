"""Printing that treats users' text as text."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from orchestrator.console.text import number, printable

_PIPE_WIDTH = 200  # off a terminal rich would fold tables at 80 columns


def console(*, stderr: bool = False) -> Console:
    output = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not output.is_terminal:
        output.width = _PIPE_WIDTH
    return output


def say(text: str) -> None:
    """A message on stderr. A column name in it cannot send escape codes."""
    print(printable(text, keep="\n"), file=sys.stderr, flush=True)


def _cell(value: object) -> str:
    return number(value) if value is None or isinstance(value, float) else printable(str(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Columns that hold text go to the left, the others to the right."""
    rows = list(rows)
    built = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        is_text = any(isinstance(row[index], str) for row in rows)
        built.add_column(
            Text(printable(heading)), justify="left" if is_text else "right", overflow="fold"
        )
    for row in rows:
        built.add_row(*(Text(_cell(cell)) for cell in row))
    return built
