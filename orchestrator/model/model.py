"""A model: predictors plus the column schema, which is all that prediction needs."""

import warnings
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.console.text import counted
from orchestrator.errors import InputError
from orchestrator.model.predictor import Predictor
from orchestrator.model.reading import read_for
from orchestrator.model.schema import Schema
from orchestrator.model.seen import was_seen
from trainers.arrays import Array
from trainers.targets.base import Targets
from trainers.targets.label import Label
from trainers.targets.number import Number

TESTED = "tested"
"""Names the picked predictor as it was scored, before it was refitted with the test rows."""


@dataclass(frozen=True)
class Model:
    """Predictors by name ("compact", "single" or "blend"), and which was picked.

    `others` reads those that stay in the sweep's folder.

    >>> model = load_model("runs/first")
    >>> model.predict({"temperature": 350, "feed": 1.2}, interval=0.9)
    """

    schema: Schema
    predictors: dict[str, Predictor]
    picked: str = "single"
    importance: dict[str, dict[str, float]] = field(default_factory=dict)
    seen_file: Path | None = field(default=None, compare=False)
    others: Callable[[], dict[str, Predictor]] = field(default=dict, compare=False, repr=False)

    def predictor(self, pick: str | None = None) -> Predictor:
        name = self.picked if pick in (None, "auto") else pick
        known = self.predictors if name in self.predictors else self.all_predictors
        if name not in known:
            raise InputError(
                f"This model has no {name!r}. Pick {' or '.join(known)}. A blend stays in its "
                "sweep's folder, unless the sweep's command is given --pick blend."
            )
        return known[name]

    @cached_property
    def all_predictors(self) -> dict[str, Predictor]:
        return self.predictors | self.others()

    def read(self, source: Any, options: ReadOptions | None = None) -> pd.DataFrame:
        """Read files or an array the way the training table was read."""
        if isinstance(source, pd.DataFrame) and options is None:
            return source
        return read_for(self.schema, source, options).frame

    def predict(
        self,
        source: Any,
        *,
        interval: float | None = None,
        pick: str | None = None,
        flags: bool = False,
    ) -> pd.DataFrame:
        """One row per row of a DataFrame, file, array or dict, and one column per target.

        A class is followed by TARGET=LABEL, each label's probability. `interval=0.9` adds
        TARGET_low and TARGET_high for numbers. If a row is unlike the training rows, a warning
        says so or, with `flags=True`, a "warning" column.

        >>> model.predict("new.csv", interval=0.9).to_csv("predicted.csv")
        """
        self.predictor(pick)  # which refuses a wrong name before any file is read
        frame = self.read(source)
        encoded = self.schema.encode(frame)
        answer = self.tabulated(encoded.x, interval, pick, encoded.usable)
        answer.index = frame.index
        if not any(encoded.flags):
            return answer
        if flags:
            answer[unused_name("warning", answer)] = np.asarray(encoded.flags)
        else:
            advice = f"{describe_flags(encoded.flags)} flags=True shows which."
            warnings.warn(advice, stacklevel=2)
        return answer

    def tabulated(
        self, x: Array, interval: float | None, pick: str | None = None, usable: Array | None = None
    ) -> pd.DataFrame:
        """What `predict` gives, for encoded rows."""
        predictor = self.predictor(pick)
        predicted = _predict_usable(predictor, x, usable)
        answer = as_table(predictor.targets, predicted)
        if interval is None:
            return answer
        return _with_bounds(
            answer, predictor.targets, predicted, predictor.half_widths(x, interval)
        )

    def evaluate(self, source: Any, *, pick: str | None = None) -> dict[str, Any]:
        """Metrics per target, over the rows that have it and can be predicted.

        "seen" and "unseen" give them apart for the rows that the model trained on and the others.

        >>> model.evaluate("measured.csv")["unseen"]["metrics"]["yield"]["rmse"]
        """
        frame = self.read(source)
        actual, encoded = self.schema.actual(frame), self.schema.encode(frame)
        predicted = _predict_usable(self.predictor(pick), encoded.x, encoded.usable)
        scored = np.asarray(np.isfinite(actual + predicted).any(axis=1))
        if not scored.any():
            raise InputError("No row has both a prediction and a target. Add such rows.")

        def over(rows: Array) -> dict[str, Any]:
            pair = actual[rows], predicted[rows]
            metrics = self.schema.outputs.measure(*pair) if rows.any() else None
            return {"rows": int(rows.sum()), "metrics": metrics}

        seen = was_seen(self.seen_file, encoded.x, actual)
        if seen is not None and (count := (scored & seen).sum()):
            advice = f"The model trained on {counted(count, 'row')} of these."
            warnings.warn(f"{advice} Quote the unseen rows' error.", stacklevel=2)
        return over(scored) | {
            "skipped_rows": int((~scored).sum()),
            "flagged_rows": int((encoded.flags[scored] != "").sum()),
            "seen": None if seen is None else over(scored & seen),
            "unseen": None if seen is None else over(scored & ~seen),
        }


def describe_flags(flags: Array) -> str:
    """How many rows are flagged, and the commonest reasons."""
    reasons = Counter(filter(None, flags))
    causes = (cause for flag, _ in reasons.most_common(3) for cause in flag.split("; "))
    leading = "; ".join(dict.fromkeys(causes))
    return f"{reasons.total():,} of {counted(len(flags), 'row')} flagged: {leading[:300]}."


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def as_table(targets: Targets, predicted: Array) -> pd.DataFrame:
    """A column per output, and then the classes' probabilities."""
    table = pd.DataFrame(predicted, columns=targets.columns, copy=False)
    labels = {
        t.name: _likeliest(t, own) for t, own in targets.each(predicted) if isinstance(t, Label)
    }
    if not labels:
        return table
    chances = [column for column in targets.columns if column not in targets.names]
    return pd.concat([table, pd.DataFrame(labels)], axis=1)[targets.names + chances]


def _with_bounds(
    table: pd.DataFrame, targets: Targets, predicted: Array, widths: Array
) -> pd.DataFrame:
    bounds, taken = dict[str, Array](), {*table.columns}
    for (target, own), width in zip(targets.each(predicted), widths.T, strict=True):
        if isinstance(target, Number):
            for end, error in (("low", -width), ("high", width)):
                taken.add(name := unused_name(f"{target.name}_{end}", taken))
                bounds[name] = target.moved(own, error)[:, 0]
    return pd.concat([table, pd.DataFrame(bounds, table.index)], axis=1)


def _likeliest(label: Label, chances: Array) -> Array:
    classes: pd.Series[Any] = pd.Series(label.classes)
    if classes.dtype.kind == "f" and (classes == classes.round()).all():
        classes = classes.astype(np.int64)
    positions = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
    return classes.reindex(positions).to_numpy()


def _predict_usable(predictor: Predictor, x: Array, usable: Array | None) -> Array:
    predicted = predictor.predict(x)
    if usable is not None:
        predicted[~usable] = np.nan
    return predicted
