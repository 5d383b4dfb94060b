"""A finished folder as a `Study`."""

from contextlib import suppress
from pathlib import Path

from orchestrator.decide.study import Study
from orchestrator.errors import InputError
from orchestrator.files.folder import MODEL, SAMPLE
from orchestrator.model.file import read_model
from orchestrator.model.rows import Sample, read_sample
from orchestrator.records.conclusions import Summary
from orchestrator.store.ledger import Ledger


def study_of(folder: Path) -> Study:
    if folder.is_file():
        raise InputError(f"This needs the sweep's whole folder, not {folder.name}. Give that.")
    with Ledger(folder) as ledger:
        kind, summary = ledger.facts().kind, ledger.conclusion()
        if kind == "compare":
            raise InputError(f"{folder} is a comparison, which keeps no model. Use sweep or fit.")
        if not isinstance(summary, Summary):
            raise InputError(f"The sweep in {folder} has not finished. Run its command again.")
        sample = read_sample(folder / SAMPLE) or _from_its_table(ledger, summary)
        # Up to format 5, a sample did not record the cells that were excluded from training.
        if sample.excluded is None and ledger.facts().data.get("bad_cells"):
            with suppress(InputError):
                sample = _from_its_table(ledger, summary)
    return Study(read_model(folder / MODEL), sample, summary.unlearnt)


def _from_its_table(ledger: Ledger, summary: Summary) -> Sample:
    """For a folder from before samples were kept, if its table is still there and unchanged."""
    from orchestrator.commands.defaults import with_defaults
    from orchestrator.commands.resume import continued
    from orchestrator.config.sweep import Config
    from orchestrator.data.prepare.dataset import prepare

    facts = ledger.facts()
    with suppress(ValueError):
        stored = Config.model_validate(facts.config | {"out": ledger.folder})
        config = with_defaults(facts.kind, stored)
        data = continued(
            ledger, facts.kind, config, prepare(config.table, config, facts.data["dropped"])
        )
        return data.build_sample(summary.refitted)
    raise InputError(
        f"{ledger.folder / SAMPLE} is missing or damaged, and the table is not where it was. Run "
        "the sweep's command again, which writes that file without repeating any trial."
    )
