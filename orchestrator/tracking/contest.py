"""Scores a new model against the holder of a shared alias, on rows that neither trained on."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from orchestrator.config.uri import HOME
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.errors import InputError
from orchestrator.files.folder import MODEL, replacing
from orchestrator.model.file import read_model
from orchestrator.model.model import TESTED, Model
from orchestrator.model.seen import was_seen
from orchestrator.records.scores import Scorer
from trainers.arrays import Array

_ROWS = f"{HOME}/test-rows.parquet"
_SCORED = "swarmfit.scored"


class Undecidable(Exception):
    """The two models cannot be compared, for the reason given."""


class Result(NamedTuple):
    """Each error is the mean over outputs of RMSE / spread."""

    ours: float
    theirs: float
    rows: int


def all_rows(data: Dataset) -> bytes:
    """Whatever a holder might need, with other inputs or longer lags. It is never stored."""
    test = data.source_rows[data.split.test]
    rows = np.arange(len(data.frame)) if data.schema.horizon else test
    return _packed(data, rows, data.frame.columns)


def keep_rows(folder: Path, data: Dataset) -> None:
    """Store just what this model needs of the test rows, in case the contest has to wait."""
    schema, rows = data.schema, data.source_rows[data.split.test]
    if schema.horizon:
        past = schema.past(data.frame)
        shifts = range(-max(schema.leads, default=0), schema.shifts[-1] + 1)
        rows = np.setdiff1d(np.concatenate([rows, *(past.rows_back(n)[rows] for n in shifts)]), -1)
    with replacing(folder / _ROWS) as draft:
        draft.write_bytes(_packed(data, rows, dict.fromkeys(schema.inputs + schema.targets)))


def _packed(data: Dataset, rows: Array, columns: Iterable[str]) -> bytes:
    scored = np.zeros(len(data.frame), dtype=bool)
    scored[data.source_rows[data.split.test]] = True
    frame = data.frame[list(columns)].assign(**{_SCORED: scored})
    for name in filter(None, (data.schema.time_column, data.schema.group)):
        frame[name] = frame[name].ffill()  # the row that a merged cell starts in may be left out
    # Parquet has one type to a column, while a workbook's cells can mix text and numbers.
    mixed = {name: "string" for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)}
    return frame.iloc[np.sort(rows)].astype(mixed).to_parquet(index=False)


def drop_rows(folder: Path) -> None:
    (folder / _ROWS).unlink(missing_ok=True)


def challenge(folder: Path, holder_file: Path, rows: bytes | None) -> Result:
    """`rows` come from the sweep's command; without them, those that it kept are used."""
    if rows is None and not (folder / _ROWS).exists():
        raise Undecidable("the test rows are not at hand; run the sweep's command again to compare")
    frame = pd.read_parquet(io.BytesIO(rows or (folder / _ROWS).read_bytes()))
    scored = frame.pop(_SCORED).to_numpy()
    if not scored.any():
        raise Undecidable("this sweep has no test rows to compare them on")
    newcomer = read_model(folder / MODEL)
    if TESTED in newcomer.all_predictors:  # the model that was kept has seen the test rows
        newcomer = replace(newcomer, picked=TESTED)
    try:
        holder = read_model(holder_file)
        theirs = _rival_predictions(holder, newcomer, frame)
        seen = was_seen(
            holder.seen_file, holder.schema.encode(frame).x, holder.schema.actual(frame)
        )
    except InputError as error:
        again = "" if rows else "; run the sweep's command again to compare on every column"
        raise Undecidable(f"it cannot predict the new test rows ({error}){again}") from error
    actual, ours = newcomer.schema.actual(frame), _predictions(newcomer, frame, newcomer)
    common = scored & np.isfinite(actual + ours + theirs).any(axis=1)
    if not common.any():
        raise Undecidable("there is no test row that both can predict")
    if seen is not None and not (common := common & ~seen).any():
        raise Undecidable("it trained on every test row of this sweep; test on new rows")
    actual, scorer = actual[common], Scorer.of(newcomer.schema.outputs, actual[common])
    our_error, their_error = (scorer.score(scorer.sums(actual, y[common])) for y in (ours, theirs))
    if np.isnan(their_error):  # it gave 0 or less for an output that spans decades
        their_error = np.inf
    if seen is None and their_error <= our_error:
        raise Undecidable(
            "it scores no worse, but may have trained on these rows. Run its own sweep's command "
            "again, which records its training rows, and then this one's"
        )
    return Result(our_error, their_error, len(actual))


def _predictions(model: Model, frame: pd.DataFrame, newcomer: Model) -> Array:
    return model.predict(frame, flags=True)[newcomer.schema.outputs.columns].to_numpy()


def _rival_predictions(rival: Model, newcomer: Model, frame: pd.DataFrame) -> Array:
    ours, theirs = newcomer.schema, rival.schema
    if set(theirs.targets) != set(ours.targets):
        raise Undecidable("it predicts other columns")
    if (theirs.horizon, theirs.leads) != (ours.horizon, ours.leads):
        raise Undecidable("it looks ahead by another number of steps")
    if set(theirs.outputs.columns) != set(ours.outputs.columns):
        raise Undecidable("it predicts other classes")
    return _predictions(rival, frame, newcomer)
