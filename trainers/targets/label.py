"""An output that is one of some classes. It has a column of probability for each."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from trainers.arrays import Array
from trainers.targets.base import LARGEST_EXPONENT, Target

MAX_CLASSES = 100
FLOOR = 0.01  # added to a score before its logarithm is taken
LOGITS_PER_SCORE = 8.0  # by which logits are divided, to stand among scores of 0 to 1

_LEAST_PROBABILITY = 1e-15
_DOUBT = 1.5  # rows' worth of belief that any row could be of any class
_BIAS_PULL = 2.0
_MOST_GAINS = (60.0, 10.0)


@dataclass(frozen=True)
class Label(Target):
    """Families fit a score per class to the rows' 0s and 1s. A softmax makes them probabilities.

    A class's logit is gain x score + log_gain x log(score + FLOOR) + its bias. Until those are
    `calibrated`, the probabilities are about the scores themselves.
    """

    kind: ClassVar = "label"

    classes: tuple[str | float, ...] = ()
    gain: float = 0.0
    log_gain: float = 1.0
    biases: tuple[float, ...] = ()

    @property
    def spellings(self) -> list[str]:
        return [c if isinstance(c, str) else repr(c).removesuffix(".0") for c in self.classes]

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}={spelling}" for spelling in self.spellings]

    def one_hot(self, codes: Array) -> Array:
        """From each row's position among the classes, or NaN."""
        return np.where(
            np.isnan(codes)[:, None], np.nan, codes[:, None] == range(len(self.classes))
        )

    def decode(self, fitted: Array) -> Array:
        logits = self.gain * fitted + self.log_gain * _logarithm(fitted) + (self.biases or 0.0)
        odds = np.exp(logits.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def calibrated(self, actual: Array, scores: Array, weights: Array | None = None) -> Label:
        """With the least log loss on these scores, of rows that their models did not train on."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        rows, count = actual.shape
        counts = np.ones(rows) if weights is None else weights / weights.mean()
        # Each row counts a little as every class, or a few rows without a mistake would give
        # certainty. Its scores are clipped for that, since those far from a border prove nothing.
        counts = np.r_[counts, counts * _DOUBT / rows][:, None]
        aims = np.vstack([actual, np.full_like(actual, 1 / count)])
        logs = _logarithm(scores := np.vstack([scores, scores.clip(0, 1)]))

        def loss(values: Array) -> tuple[float, Array]:
            gain, log_gain, biases = values[0], values[1], values[2:]
            chances = log_softmax(gain * scores + log_gain * logs + biases, axis=1)
            pulls = counts * (np.exp(chances) - aims)
            by_bias = pulls.sum(axis=0) + 2 * _BIAS_PULL * biases
            gradient = np.r_[np.vdot(pulls, scores), np.vdot(pulls, logs), by_bias]
            return _BIAS_PULL * biases @ biases - (counts * aims * chances).sum(), gradient

        bounds = [*((0.0, most) for most in _MOST_GAINS), *[(None, None)] * count]
        found = minimize(loss, np.r_[0, 1, np.zeros(count)], jac=True, bounds=bounds).x.tolist()
        return replace(self, gain=found[0], log_gain=found[1], biases=tuple(found[2:]))

    def errors(self, actual: Array, predicted: Array) -> Array:
        """The root of each row's log loss. Where `actual` holds probabilities, of the excess."""
        ours, theirs = (np.log(np.maximum(p, _LEAST_PROBABILITY)) for p in (predicted, actual))
        return np.asarray(np.sqrt((actual * (theirs - ours)).sum(axis=1).clip(min=0)))

    def stretched(self, actual: Array, predicted: Array, factor: float) -> Array:
        """No probabilities would have such errors, so these stay as they are."""
        return predicted

    def confusion(self, actual: Array, predicted: Array) -> Array:
        """Actual x predicted class: how many rows."""
        count, known = len(self.classes), ~np.isnan(actual[:, 0])
        pairs = count * actual[known].argmax(axis=1) + predicted[known].argmax(axis=1)
        return np.bincount(pairs, minlength=count**2).reshape(count, count)

    def sums(self, actual: Array, predicted: Array, origin: float) -> Array:
        """The log loss; pairs of unlike rows, rightly ordered and in all; the confusion matrix."""
        others, lasts = np.sort(predicted[actual[:, -1] == 0, -1]), predicted[actual[:, -1] > 0, -1]
        ordered = np.searchsorted(others, lasts) + np.searchsorted(others, lasts, "right")
        loss, pairs = (self.errors(actual, predicted) ** 2).sum(), len(others) * len(lasts)
        return np.asarray(
            np.r_[loss, ordered.sum() / 2, pairs, self.confusion(actual, predicted).flat]
        )

    def metrics(self, sums: Array) -> dict[str, float | None]:
        """Balanced accuracy and F1 are means over the classes that occur."""
        (loss, ordered, pairs), count = sums[:3].tolist(), len(self.classes)
        confusion = sums[3 : 3 + count**2].reshape(count, count)
        hits, actual, chosen = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        auc = {"auc": ordered / pairs if pairs else None} if count == 2 else {}
        if not (rows := float(actual.sum())):
            return dict.fromkeys(("accuracy", "balanced_accuracy", "f1", "log_loss", *auc))
        either = actual + chosen
        return {
            "accuracy": float(hits.sum()) / rows,
            "balanced_accuracy": float(np.mean(hits[actual > 0] / actual[actual > 0])),
            "f1": float(np.mean(2 * hits[either > 0] / either[either > 0])),
            "log_loss": loss / rows,
        } | auc


def _logarithm(scores: Array) -> Array:
    return np.asarray(np.log(np.maximum(scores, 0) + FLOOR))
