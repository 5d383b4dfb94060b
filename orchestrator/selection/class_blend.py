"""The blend of one label: its shares, and the calibration that makes its scores probabilities."""

from dataclasses import replace

import numpy as np

from orchestrator.selection.blend import blend_shares
from trainers.arrays import Array
from trainers.targets.label import LOGITS_PER_SCORE, Label

_MISTAKES = 10  # at which out-of-fold errors have half the say, and equal shares the rest
_LEAST_SHARE = 0.02
_CLEAR = 4.0  # the lead, in standard errors, at which a blend has all of the weight


def class_blend(
    label: Label, actual: Array, scores: Array, weights: Array, most: int, logistic: int | None
) -> tuple[Array, Label]:
    """`scores` is candidates x rows x classes, out of fold. At most `most` have a share.

    A few mistakes say little, and flatter whichever model happened to avoid them. So the
    `logistic` regression keeps the weight until the others lead it.
    """
    others, shares = np.flatnonzero(np.arange(len(scores)) != logistic), np.zeros(len(scores))
    if len(others):
        shares[others] = _shares(label, actual, scores[others], weights, most)
    if logistic is not None:
        plain = replace(label, gain=LOGITS_PER_SCORE, log_gain=0.0)
        ours = _losses(label, actual, np.tensordot(shares, scores, 1), weights)
        gains = weights * plain.errors(actual, plain.decode(scores[logistic])) ** 2 - ours
        lead = gains.mean() * len(gains) ** 0.5 / (gains.std() + 1e-300)
        shares *= np.clip(lead / _CLEAR, 0, 1)
        shares[logistic] = max(0, round(1 - shares.sum(), 9))
        if shares[logistic] == 1:  # which was fitted to give probabilities as it is
            return shares, plain
    return shares, label.calibrated(actual, np.tensordot(shares, scores, 1), weights)


def _shares(label: Label, actual: Array, scores: Array, weights: Array, most: int) -> Array:
    errors = (scores - actual) * np.sqrt(weights)[:, None]
    closest = blend_shares(errors.reshape(len(scores), -1, 1), most)[:, 0]
    mistakes = np.sum(np.tensordot(closest, scores, 1).argmax(axis=1) != actual.argmax(axis=1))
    own = np.array([_losses(label, actual, each, weights).sum() for each in scores])
    good = own.argsort().argsort() < most
    shares = mistakes * closest + _MISTAKES * good / good.sum()
    few = (-shares).argsort(kind="stable").argsort() < most
    shares *= few & (shares >= _LEAST_SHARE * shares.sum())
    return np.asarray(shares / shares.sum())


def _losses(label: Label, actual: Array, scores: Array, weights: Array) -> Array:
    chances = label.calibrated(actual, scores, weights).decode(scores)
    return np.asarray(weights * label.errors(actual, chances) ** 2)
