"""`start_from`: an earlier sweep's winner as the first trial of a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.config.sweep import Config
from orchestrator.errors import InputError
from orchestrator.records.conclusions import Summary
from orchestrator.records.jobs import ranked
from orchestrator.search.recipe_space import build_sampler_params
from orchestrator.search.space import Space, entries_of
from orchestrator.store.ledger import Ledger
from trainers.families.base import Family
from trainers.families.catalogue import NETWORKS, get_family_name, settings_for
from trainers.ranges import Choices, Range, Values, dimension_of
from trainers.registry import BUILT_IN


@dataclass(frozen=True)
class WarmStart:
    """The winner's `settings`, the sampler `params` that describe them, and its sweep's `pick`."""

    settings: Family
    params: Values
    recipe: str | None
    pick: str | None

    def override_proposal(self, proposal: Values, space: Space) -> tuple[Family, Values]:
        """Return the winner's settings, and the part of the sampler's `proposal` that fits them."""
        names = [
            name for name, value in proposal["params"].items() if self.params.get(name) == value
        ]
        kept = {
            part: {name: proposal[part][name] for name in names}
            for part in ("params", "distributions")
        }
        fixed = type(self.settings).model_fields.keys() - {"rows"}
        return space.reduce_for_deadline(self.settings, fixed), kept | {"recipe": self.recipe}


def load_warm_start(
    directory: Path, config: Config, say: Callable[[str], None]
) -> WarmStart | None:
    """Return the winner of the sweep in `directory`, changed only where `config` demands.

    A stored name never imports code. If `config` lacks the winner's family or plug-ins, the best
    trial that it can run is used, and `say` is told.

    Raises:
        InputError: If no trial completed there.
    """
    with Ledger(directory) as ledger:
        trials, conclusion = ledger.trials(), ledger.conclusion()
    if not (candidates := ranked(trials)):
        raise InputError(f"{directory} has no finished trial to start from.")
    summary = conclusion if isinstance(conclusion, Summary) else None
    winner = trials[summary.best.trial] if summary else candidates[0]
    for trial in (winner, *candidates):
        if settings := _adapt_settings(trial.settings, config):
            break
    if not settings or trial is not winner:
        outcome = f"starts from its trial {trial.number}" if settings else "starts without it"
        say(
            f"Note: the winner in {directory} ({winner.describe()}) needs a family or plug-in "
            f"that this command does not name, so the sweep {outcome}."
        )
    if not settings:
        return None
    params = trial.proposal.get("params", {}) | settings.flat() | {"family": settings.region.name}
    if trial.recipe:
        params |= build_sampler_params(trial.recipe, settings)
    return WarmStart(settings, params, trial.recipe, summary.picked if summary else None)


def _adapt_settings(settings: Family, config: Config) -> Family | None:
    """Return `settings` within `config.space`, or None if `config` cannot run them."""
    family, values = get_family_name(settings), settings.flat()
    if family not in (["dense"] if config.recipe_names else config.families):
        return None
    entries = entries_of(None if family in NETWORKS else settings.region.name, config.space)
    values |= {name: _constrain_value(values.get(name), entry) for name, entry in entries.items()}
    is_runnable = all(
        values.get(kind, "none") in (*built_in, *config.code) for kind, built_in in BUILT_IN.items()
    )
    return settings_for(**values) if is_runnable else None


def _constrain_value(value: Any, entry: Any) -> Any:
    """Return `value` if the `entry` of `space` allows it, else a value that it allows."""
    match dimension := dimension_of(entry):
        case Choices():
            return value if value in dimension else dimension.values[0]
        case Range(low, high):
            return min(max(value, low), high) if isinstance(value, int | float) else low
    return entry
