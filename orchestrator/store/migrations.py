"""Read the records of an earlier ledger format as those of the current one."""

from collections.abc import Iterable
from typing import Any

from orchestrator.records.facts import Facts
from orchestrator.records.jobs import Trial

# Up to format 5, each command stored these options but ignored them.
_IGNORED_OPTIONS: dict[str, dict[str, Any]] = {
    "sweep": {"recipes": [], "variants": {}},
    "fit": {"recipes": [], "variants": {}, "repeats": 1, "racing": True},
    "compare": {"repeats": 1, "racing": True},
}


def reset_ignored_options(stored_facts: dict[str, Any]) -> None:
    """Give the ignored options their defaults, so that the run resumes without them."""
    defaults = _IGNORED_OPTIONS[stored_facts["kind"]]
    stored_facts["config"] |= defaults
    stored_facts["identity"]["options"] |= defaults


def add_recipe(trials: Iterable[Trial], facts: Facts) -> None:
    """Up to format 5 a run had at most one recipe, which only its config named."""
    if facts.kind != "compare" and (recipe := facts.config.get("recipe")):
        for trial in trials:
            trial.proposal.setdefault("recipe", recipe)
