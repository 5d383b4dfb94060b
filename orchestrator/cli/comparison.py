"""A comparison's closing summary."""

from collections.abc import Iterator
from itertools import compress

from rich.console import RenderableType
from rich.text import Text

from orchestrator.console import terminal
from orchestrator.records.conclusions import Comparison
from orchestrator.report.comparison.tables import classes, differences, errors, overview

_LEFT_TO_FILES = ("MSE", "MAE", "Epochs", "p")  # so that the tables fit a terminal


def renderables(summary: Comparison, metric: str) -> Iterator[RenderableType]:
    """The verdicts come last, where they stay on the screen."""
    verdicts = overview(summary, metric), differences(summary)
    for table in (errors(summary), classes(summary), *verdicts):
        if not table.rows:
            continue
        shown = [heading not in _LEFT_TO_FILES for heading in table.headings]
        headings, *rows = ([*compress(cells, shown)] for cells in (table.headings, *table.rows))
        built = terminal.table(headings, rows)
        for column in built.columns[table.names :]:
            column.justify = "right"
        yield from (Text(table.title, "bold"), built, Text(f"{table.caption}\n", "dim"))
