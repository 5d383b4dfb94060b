"""What must stay the same for a folder to be continued, and how a change is named."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.config.sweep import Config
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.data.prepare.restore import restored
from orchestrator.data.read.columns import resolve_one
from orchestrator.errors import InputError
from orchestrator.model.schema import Schema
from orchestrator.records.facts import Facts, Identity
from orchestrator.store.ledger import Ledger
from orchestrator.store.remedies import command_line, unused_folder
from trainers.arrays import Array
from trainers.families.catalogue import NETWORKS

_CHANGES_NAMED = 6
_FORMAT_OF_TODAYS_ROWS = 6  # earlier ones read, dropped or split rows by other rules
_ROW_OPTIONS = (
    *("inputs", "drop", "test_size", "split", "group", "time_column", "folds"),
    *("lags", "horizon", "known", "missing", "real"),
)


def split_rows(dataset: Dataset) -> dict[str, Array]:
    split = dataset.split
    rows = {"test": split.test}
    for index, (train, validation) in enumerate(split.folds):
        rows |= {f"train{index}": train, f"validation{index}": validation}
    return {name: indices.astype(np.int32) for name, indices in rows.items()}


def identity(kind: str, config: Config, dataset: Dataset) -> Identity:
    """Budgets, the sampler, workers and tracking are no part of it, and so may change."""
    settings = ["seed", "recipe", "space", "repeats", "racing", "device", "recipes", "variants"]
    split = dataset.split
    options = config.model_dump(mode="json", include={*settings}) | {
        "command": kind,
        "targets": list(dataset.schema.targets),
        "inputs": list(dataset.schema.inputs),
        "split": split.kind,
        "folds": len(split.folds),
        "test rows": len(split.test),
    }
    # Earlier formats lack these, which is to say that they had the defaults.
    options |= config.model_dump(include={"metric", "weights", "bounds"}, exclude_defaults=True)
    if dataset.blocks:
        options["blocks"] = dataset.blocks
    if dataset.schema.outputs.columns != dataset.schema.targets:
        options["outputs"] = dataset.schema.outputs.columns
    if tuple(config.families) != NETWORKS:
        options["families"] = config.families
    code = {f"the code of {name}": digest for name, digest in config.code.digests().items()}
    return Identity(options, dataset.fingerprint | code, _rows_digest(dataset))


def continued(ledger: Ledger, kind: str, config: Config, dataset: Dataset) -> Dataset:
    """The dataset with which the ledger's run goes on. Any other run is refused."""
    facts = ledger.facts()
    before = facts.identity
    if ledger.format < _FORMAT_OF_TODAYS_ROWS:
        dataset = _as_it_began(ledger, facts, config, dataset) or dataset
    now = identity(kind, config, dataset)
    changes = [*_changed(before.options, now.options), *_changed_data(before, now)]
    if not changes and before.rows != now.rows:
        changes = ["the rows are encoded or split differently"]
    if changes:
        more = f"; and {len(changes) - _CHANGES_NAMED} more" if changes[_CHANGES_NAMED:] else ""
        raise InputError(
            f"{ledger.folder} holds a different run: {'; '.join(changes[:_CHANGES_NAMED])}{more}. "
            "Its results are untouched. Undo the change to continue it, or start anew:\n"
            + command_line(kind, config, unused_folder(ledger.folder, "new"))
        )
    return replace(dataset, schema=Schema.from_json(facts.schema))


def _as_it_began(ledger: Ledger, facts: Facts, config: Config, dataset: Dataset) -> Dataset | None:
    """The stored columns and split, if the options ask for no others and the rows are the same."""
    stored, public, before = facts.config, config.public(), facts.identity
    schema = Schema.from_json(facts.schema)
    categories = {feature.column for feature in schema.features if feature.kind == "category"}
    if (
        any(stored[key] != public[key] for key in _ROW_OPTIONS)
        or (stored["calendar"] is False) != (config.calendar is False)
        or config.block
        or schema.targets != dataset.schema.targets
        or [*schema.outputs.labels] != [*dataset.schema.outputs.labels]
        or set(stored["categorical"]) - set(config.categorical)
        or set(config.categorical) - set(stored["categorical"]) - categories
    ):
        return None
    with suppress(InputError, LookupError):
        weighted_by = resolve_one(dataset.frame.columns, config.weights, "--weights")
        earlier = restored(dataset, schema, ledger.splits(), facts.data, weighted_by)
        if _rows_digest(earlier) == before.rows:
            return replace(earlier, fingerprint=before.columns | earlier.fingerprint)
    return None


def _changed(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**before, **now}:
        old, new = before.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changed(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key} was {_brief(old)} and is now {_brief(new)}"


def _changed_data(before: Identity, now: Identity) -> Iterator[str]:
    for part, digest in before.columns.items():
        if now.columns.get(part, digest) != digest:
            yield f"{part} changed"


def _brief(value: Any) -> str:
    text = "unset" if value is None else str(value)
    return text if len(text) < 100 else f"{text[:97]}..."


def _rows_digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    # Fitted block effects may differ in their last digits from one machine to another.
    y = np.where(np.isnan(dataset.y), np.nan, dataset.measured) if dataset.blocks else dataset.y
    for array in (dataset.x, y, *split_rows(dataset).values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
