"""The files in DIR/logs: each job's output and traceback, copied from the ledger."""

from contextlib import suppress
from pathlib import Path

from orchestrator.files.folder import LOGS
from orchestrator.records.jobs import Outcome


def get_log_name(outcome: Outcome) -> str:
    """Return the path of a job's log, relative to the output directory or to an MLflow run."""
    return f"{LOGS}/{outcome.job.key}.log"


def get_log_text(outcome: Outcome) -> str:
    """Return a job's log, which is empty if it succeeded and printed nothing."""
    return outcome.record.get("log") or outcome.error or ""


def write_job_log(directory: Path, outcome: Outcome) -> None:
    """Write the log of `outcome`, if it has one. A failure to do so must not end the sweep."""
    if text := get_log_text(outcome):
        path = directory / get_log_name(outcome)
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="replace")
