"""The model's file. docs/formats.md describes it."""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.errors import InputError
from orchestrator.files.archive import Damaged, pack, unpack
from orchestrator.files.folder import MODEL, OTHERS, SEEN, is_readable_file, replacing
from orchestrator.model.model import Model
from orchestrator.model.predictor import Predictor
from orchestrator.model.schema import Schema
from trainers.arrays import Array
from trainers.fitted.stored import from_arrays
from trainers.targets.stored import targets_from_json, targets_to_json

FORMAT = 6


def save_model(model: Model, path: Path) -> None:
    """`path` is handed on, so predictors that were not picked and may hold rows go beside it."""
    public = {
        name: predictor
        for name, predictor in model.predictors.items()
        if name == model.picked or (name == "single" and not predictor.holds_rows)
    }
    others = {name: each for name, each in model.predictors.items() if name not in public}
    with replacing(path) as draft:
        draft.write_bytes(packed := _packed(replace(model, predictors=public)))
    if others:
        with replacing(path.with_name(OTHERS)) as draft:
            draft.write_bytes(_packed(replace(model, predictors=others), _digest(packed)))
    else:
        path.with_name(OTHERS).unlink(missing_ok=True)


def _packed(model: Model, beside: str | None = None) -> bytes:
    arrays: dict[str, Any] = {}
    for name, predictor in model.predictors.items():
        arrays[f"{name}/shares"] = np.array([weights for _, weights in predictor.members])
        if predictor.errors is not None:
            arrays[f"{name}/errors"] = predictor.errors
        members = enumerate(fitted for fitted, _ in predictor.members)
        for index, fitted in [*members, ("spread", predictor.spread)]:
            for part, values in fitted.to_arrays().items() if fitted else ():
                arrays[f"{name}/{index}/{part}"] = values
    description = {
        "format": FORMAT,
        "schema": model.schema.to_json(),
        "predictors": list(model.predictors),
        "outputs": {name: targets_to_json(p.targets) for name, p in model.predictors.items()},
        "picked": model.picked,
        "importance": model.importance,
        "beside": beside,
    }
    text = np.frombuffer(json.dumps(description).encode(), dtype=np.uint8)
    return pack({"description": text} | arrays)


def _digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()


def read_model(path: Path) -> Model:
    if not is_readable_file(path):
        raise InputError(f"There is no model at {path}. Give a sweep's folder or its {MODEL}.")
    model = _read(path, packed := path.read_bytes(), None)
    if path.name != MODEL:
        return model
    others = partial(_others, path.absolute().with_name(OTHERS), _digest(packed))
    return replace(model, seen_file=path.absolute().with_name(SEEN), others=others)


def _others(path: Path, beside: str) -> dict[str, Predictor]:
    return _read(path, path.read_bytes(), beside).predictors if path.is_file() else {}


def _read(path: Path, packed: bytes, beside: str | None) -> Model:
    try:
        return _parse(path, packed, beside)
    except InputError:
        raise
    except (Damaged, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is damaged or is not a swarmfit model. Restore it from a copy, or run the "
            "sweep's command again, which rebuilds it from the ledger."
        ) from error


def _parse(path: Path, packed: bytes, beside: str | None) -> Model:
    stored = unpack(packed)
    description = json.loads(stored["description"].tobytes())
    if description["format"] > FORMAT:
        raise InputError(
            f"{path} has format {description['format']}, but this swarmfit reads up to "
            f"{FORMAT}. Upgrade swarmfit."
        )
    if description.get("beside") != beside:
        raise InputError(
            f"{path} belongs beside the {MODEL} that was saved with it. Give the sweep's folder, "
            "or run its command again, which rebuilds both."
        )
    groups: dict[str, dict[str, Array]] = defaultdict(dict)
    for key, values in stored.items():
        group, _, part = key.rpartition("/")
        groups[group][part] = values
    schema = Schema.from_json(description["schema"])
    predictors = {
        name: Predictor(
            targets_from_json(description.get("outputs", {}).get(name, ())) or schema.outputs,
            tuple(
                (from_arrays(groups[f"{name}/{index}"]), weights)
                for index, weights in enumerate(groups[name]["shares"])
            ),
            groups[name].get("errors"),
            from_arrays(spread) if (spread := groups.get(f"{name}/spread")) else None,
        )
        for name in description["predictors"]
    }
    return Model(schema, predictors, description["picked"], description["importance"])
