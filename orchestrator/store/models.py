"""The model of a folder, whether or not its sweep has finished."""

import warnings
from os import PathLike
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.files.folder import LEDGER, MODEL, SEEN
from orchestrator.model.file import read_model
from orchestrator.model.model import Model
from orchestrator.model.predictor import Predictor
from orchestrator.model.schema import Schema


def load_model(location: str | PathLike[str]) -> Model:
    """Load a sweep folder's model, or a model file. Loading runs no code from the file.

    A sweep that has not yet chosen gives its best network so far, with a warning.

    >>> load_model("runs/first").predict("new.csv")
    """
    path = Path(location)
    if not path.is_dir():
        return read_model(path)
    unfinished = not (path / MODEL).exists() and (path / LEDGER).exists()
    return _best_so_far(path) if unfinished else read_model(path / MODEL)


def _best_so_far(folder: Path) -> Model:
    from orchestrator.records.jobs import ranked
    from orchestrator.store.ledger import Ledger

    with Ledger(folder) as ledger:
        facts, complete = ledger.facts(), ranked(ledger.trials())
        if facts.kind == "compare":
            raise InputError(f"{folder} is a comparison, which keeps no model. Use sweep or fit.")
        if not complete:
            raise InputError(f"No trial in {folder} has finished. Run the sweep's command again.")
        # Whatever is exported from this must hold no rows either.
        best = min(complete, key=lambda trial: trial.settings.holds_rows)
        # The last fold has the most rows when the folds expand forward in time.
        fitted = ledger.fitted(ledger.outcomes(best.number)[-1].job.key)
    warnings.warn(
        f"The sweep in {folder} has not finished; using its best network so far "
        f"(trial {best.number}). Run its command again to finish it, with --time 0 to stop there.",
        stacklevel=3,
    )
    schema = Schema.from_json(facts.schema).rounded()
    return Model(schema, {"single": Predictor.of(schema.outputs, fitted)}, seen_file=folder / SEEN)
