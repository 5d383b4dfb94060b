"""Write a paper's files into a sweep's folder. None of the user's own is ever replaced."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from orchestrator.data.write import write_table
from orchestrator.files.folder import FIGURES, METHODS, PREDICTIONS, TABLES
from orchestrator.files.outputs import renew
from orchestrator.report.figures import Drawn
from orchestrator.report.findings import Findings
from orchestrator.report.paper.metrics import metric_rows, metric_tables
from orchestrator.report.paper.rows import row_table
from orchestrator.report.tables import table_files


def write_paper_files(
    folder: Path, found: Findings, drawn: Callable[[], Drawn] | None
) -> list[str]:
    """`drawn` waits for the figures, if there are to be any. Gives notes for the user."""
    rows = partial(write_table, row_table(found.data, found.predicted))
    metrics = partial(write_table, metric_rows(found.summary))
    tables = table_files(metric_tables(found.summary))
    notes = renew(folder, {PREDICTIONS: rows, METHODS: found.methods.encode()})[1]
    notes += renew(folder / TABLES, {"metrics.csv": metrics, **tables})[1]
    if drawn:
        figures, about_fonts = drawn()
        notes += renew(folder / FIGURES, figures)[1] + about_fonts
    return notes
