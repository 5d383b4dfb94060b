"""Fill the report's templates. Everything put into one is escaped, so names stay text."""

import threading
from collections import Counter
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.console.text import MAX_LABEL_WIDTH, counted, number, printable, share, shortened
from orchestrator.files.folder import REPORT, replacing
from orchestrator.records.conclusions import Comparison, Summary
from orchestrator.store.job_logs import get_log_text
from orchestrator.store.ledger import Ledger
from orchestrator.store.remedies import with_commands
from trainers.families.base import brief
from trainers.targets.base import main_metric

_MAX_FAILURE_REASONS = 5


def preload_charts() -> None:
    """Import matplotlib while the jobs run, so that the report need not wait for it."""
    threading.Thread(target=import_module, args=["orchestrator.report.drawing"]).start()


def _group_failures(ledger: Ledger) -> list[tuple[int, str | None, str]]:
    """Return the count, the reason and the first log of the most common failures."""
    failed = ledger.list_jobs(failed_only=True)
    logs = {outcome.error: printable(get_log_text(outcome), "\n") for outcome in reversed(failed)}
    counts = Counter(outcome.error for outcome in failed).most_common(_MAX_FAILURE_REASONS)
    return [(count, reason, logs[reason]) for reason, count in counts]


def write_page(
    template: str, ledger: Ledger, conclusion: Summary | Comparison, **values: Any
) -> None:
    """Write the folder's report from a template that extends page.html."""
    from orchestrator.report.drawing import inline

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {spell.__name__: spell for spell in (number, brief, share, shortened)}
    environment.filters |= {
        "drawn": inline,
        "counted": counted,
        "main": lambda m: m[main_metric(m)],
    }
    environment.globals["max_label_width"] = MAX_LABEL_WIDTH
    facts = ledger.facts()
    page = environment.get_template(template).render(
        run=facts,
        created=datetime.fromtimestamp(facts.created, UTC),
        summary=with_commands(conclusion, facts, ledger.folder),
        errors=_group_failures(ledger),
        **values,
    )
    with replacing(ledger.folder / REPORT) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
