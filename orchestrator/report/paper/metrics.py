"""A model's errors on its training rows, beside those on rows that it had not seen."""

import pandas as pd

from orchestrator.console.text import number, share
from orchestrator.records.conclusions import METRIC_NAMES, Summary
from orchestrator.report.tables import Table
from trainers.targets.base import Metrics

_SHOWN = {
    "rmse": ("r2", "rmse", "mae", "mape"),
    "log_loss": ("accuracy", "balanced_accuracy", "f1", "log_loss"),
}


def sides(summary: Summary) -> dict[str, Metrics]:
    """By the name of the rows: training, and then test, cross-validated or validation."""
    tested = "cross-validated" if summary.split.cross_validated else "test"
    unseen = {tested: summary.test} if summary.test else {"validation": summary.validation}
    return {"training": summary.training or {}} | unseen


def metric_rows(summary: Summary) -> pd.DataFrame:
    both = sides(summary)
    return pd.DataFrame(
        {"output": output}
        | {f"{side} {name}": each[output][name] for name in own for side, each in both.items()}
        for output, own in both["training"].items()
    )


def metric_tables(summary: Summary) -> list[Table]:
    """One for the numbers, and one for the classes."""
    both, tables = sides(summary), []
    for kind, names in _SHOWN.items():
        pairs = [(side, name) for side in both for name in names]
        rows = [
            [output, *((share if n == "r2" else number)(both[s][output][n]) for s, n in pairs)]
            for output, own in both["training"].items()
            if kind in own
        ]
        headings = ["Output", *(f"{METRIC_NAMES[name]}, {side}" for side, name in pairs)]
        caption = "Training errors flatter a model, since it learnt from those rows."
        tables += [Table(f"{' and '.join(both).capitalize()} errors", caption, headings, rows, 1)]
    return [table for table in tables if table.rows]
