"""The options whose defaults depend on the command, on other options, or on the folder."""

from contextlib import suppress
from typing import Any

from orchestrator.config.data import USUAL_TEST_SHARE
from orchestrator.config.sweep import Config
from orchestrator.data.prepare.split import Split
from orchestrator.errors import InputError
from orchestrator.files.folder import LEDGER
from orchestrator.records.facts import Facts, Kind
from orchestrator.search.space import has_network_in_mind
from orchestrator.store.ledger import Ledger
from trainers.families.catalogue import FAMILIES, NETWORKS


def with_defaults(kind: Kind, config: Config) -> Config:
    """A folder goes on with the defaults that it began with, which a release may have changed."""
    one_network = kind != "sweep" or bool(config.recipe_names)
    networks = one_network or has_network_in_mind(config.space)
    tested = one_network or bool(config.model_name)  # a shared alias is won on test rows
    racing = not (config.recipe_names and config.repeats > 1)  # it would drop seeds of a trial
    refit = config.refit
    if (facts := _load_facts(config)) and (stored := facts.config):
        refit = False if refit is None and stored.get("refit", False) is False else refit
        racing = stored["racing"]
        networks = networks or tuple(stored.get("families", NETWORKS)) == NETWORKS
        tested = one_network or stored["test_size"] == USUAL_TEST_SHARE
    families = config.families or list(NETWORKS if networks else FAMILIES)
    test_size = config.test_share if tested else config.test_size
    racing = racing if config.racing is None else config.racing
    changes = {"families": families, "test_size": test_size, "racing": racing, "refit": refit}
    return _apply_defaults(config, changes)


def with_refit_default(config: Config, split: Split) -> Config:
    """Return `config` with `refit` decided, which needs the kind of split."""
    has_newest_rows_in_test = split.in_order and len(split.test) > 0 and not split.test_source
    refit = has_newest_rows_in_test if config.refit is None else config.refit
    return _apply_defaults(config, {"refit": refit})


def _apply_defaults(config: Config, defaults: dict[str, Any]) -> Config:
    resolved = config.model_copy(update=defaults)
    resolved.model_fields_set.intersection_update(config.model_fields_set)  # for remedies to repeat
    return resolved


def load_dropped_columns(config: Config) -> list[str]:
    """Return the columns that the run in `config.out` has dropped, if there is one."""
    facts = _load_facts(config)
    return [*facts.data.get("dropped", ())] if facts else []


def _load_facts(config: Config) -> Facts | None:
    if not config.out or not (config.out / LEDGER).is_file():
        return None
    # What is wrong with a ledger is said when the folder is taken over.
    with suppress(InputError), Ledger(config.out) as ledger:
        return ledger.facts()
    return None
