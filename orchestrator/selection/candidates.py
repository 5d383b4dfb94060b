"""The best trials' answers on the rows that they did not train on, and blends of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from orchestrator.records.jobs import Trial
from orchestrator.selection.blend import blend_shares, blended
from orchestrator.selection.class_blend import class_blend
from trainers.arrays import Array, mean_of_known
from trainers.families.linear import Linear
from trainers.targets.base import Targets
from trainers.targets.label import Label

_CLASS_MEMBERS = 1.5  # times the usual number, unless a blend is to be of a few networks


@dataclass(frozen=True)
class Blend:
    """`shares` is candidates x columns. The labels among `targets` are calibrated for them."""

    shares: Array
    targets: Targets

    def predict(self, answers: Array) -> Array:
        return self.targets.decode(blended(answers, self.shares))


@dataclass(frozen=True)
class Candidates:
    """`answers` is trials x rows x columns, as fitted. The `weights` of the rows have a mean of 1.

    A `trusted` trial keeps the numbers' weight unless a blend is clearly better.
    """

    trials: Sequence[Trial]
    targets: Targets
    answers: Array
    actual: Array
    weights: Array
    most_members: int
    trusted: Trial | None = None

    @property
    def errors(self) -> Array:
        return np.asarray(self.answers - self.targets.encode(self.actual))

    def of_rows(self, rows: Array) -> Candidates:
        answers, actual = self.answers[:, rows], self.actual[rows]
        return replace(self, answers=answers, actual=actual, weights=self.weights[rows])

    def few(self, wanted: Callable[[Trial], bool], most_members: int) -> Candidates:
        kept = [*map(wanted, self.trials)]
        trials, answers = [*compress(self.trials, kept)], self.answers[kept]
        return replace(
            self, trials=trials, answers=answers, most_members=most_members, trusted=None
        )

    def blend(self) -> Blend:
        shares, numbers = np.zeros(self.answers.shape[::2]), self.targets.classes < 0
        if numbers.any():
            trusted = self.trials.index(self.trusted) if self.trusted else None
            errors = self.errors[:, :, numbers] * np.sqrt(self.weights)[:, None]
            shares[:, numbers] = blend_shares(errors, self.most_members, trusted)
        targets = []
        for target, actual, scores, own in self.targets.each(self.actual, self.answers, shares):
            if isinstance(target, Label):
                own.T[:], target = self._class_blend(target, actual, scores)
            targets.append(target)
        return Blend(shares, Targets(targets))

    def alone(self, trial: Trial) -> Blend:
        shares = np.outer([each is trial for each in self.trials], np.ones(self.actual.shape[1]))
        return Blend(shares, self.few(lambda each: each is trial, 1).blend().targets)

    def best_alone(self, wanted: Callable[[Trial], bool], spreads: Array) -> Blend:
        """`spreads` puts the outputs' errors on one scale."""
        errors = self.errors * np.sqrt(self.weights)[:, None] / spreads[self.targets.owners]
        scores = np.sqrt(np.nansum(errors**2, axis=1)).mean(axis=1)
        best = np.where([*map(wanted, self.trials)], scores, np.inf).argmin()
        return self.alone(self.trials[int(best)])

    def voices(self, count: int) -> Array:
        """Trials x columns: the say of the best few in what is doubtful. The better, the more."""
        squares = mean_of_known(self.errors.swapaxes(0, 1) ** 2) + 1e-300
        voices = (squares.min(axis=0) / squares) ** 2
        voices[np.argsort(-voices.sum(axis=1), kind="stable")[count:]] = 0
        return np.asarray(voices / (voices.sum(axis=0) + 1e-300))

    def _class_blend(self, label: Label, actual: Array, scores: Array) -> tuple[Array, Label]:
        if not (known := ~np.isnan(actual[:, 0])).any():
            return np.full(len(scores), 1 / len(scores)), label
        logistic = (n for n, t in enumerate(self.trials) if is_logistic(t))
        most = int(self.most_members * (_CLASS_MEMBERS if self.most_members > 4 else 1))
        rows = actual[known], scores[:, known], self.weights[known]
        return class_blend(label, *rows, most, next(logistic, None))


def is_logistic(trial: Trial) -> bool:
    return isinstance(trial.settings, Linear) and trial.settings.logistic
