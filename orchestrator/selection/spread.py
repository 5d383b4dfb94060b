"""How the size of a model's error changes from row to row, as networks that hold no rows.

Three things widen an interval: out-of-fold errors that are larger at such inputs, good models
that disagree there, and distance from the training rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from orchestrator.model.schema import Feature, Schema
from orchestrator.records.jobs import Lesson
from trainers.arrays import Array, mean_of_known, squared_distances
from trainers.families.dense.family import Dense
from trainers.families.pupil.made_up import made_up_inputs
from trainers.fitted.base import Fitted
from trainers.fitted.network import Network, Piecewise
from trainers.fitted.parts import Parts
from trainers.preprocess.scaling import most_telling

_MOST_ROWS, _POOL, _MADE_UP = 4000, 2000, 1200
_POOL_CELLS = 1_000_000
_MOST_INPUTS = 48
_DEGREE = 4  # of the curve of error size against each cue's rank
_ROUNDS = 30
_CHANCE = 10.5  # the gain that noise seldom gives one cue; more cues need more
_SETTLED = 0.5  # the gain below which a cue that has passed is followed no further
_CUSHION = 0.4  # times the expected size, added to an error before its logarithm is taken
_FURTHEST = 16.0  # times the distance that is still usual
_FLOORS, _FLATTENED_ROWS = np.array([0, 0.1, 0.25, 0.5, 1, 2, 4]), 100  # times the median scale
_STEPS, _BATCH = 1200, 64
# How far an input lies beyond its training range, in that range, and how much wider that makes it.
_BEYOND, _WIDER = np.array([0, 1, 10.0]), np.log([1, 3, 30.0])

Learn = Callable[[Dense, Lesson, int], Fitted]
"""Trains these settings on a lesson, with a seed."""


@dataclass(frozen=True)
class Answers:
    """At some inputs, each as rows x outputs: a blend's answer, and how far good models differ."""

    x: Array
    values: Array
    doubt: Array


def learnt_spread(
    judged: Answers,
    errors: Array,
    training: Array,
    answer: Callable[[Array], Answers],
    schema: Schema,
    rng: np.random.Generator,
    learn: Learn,
) -> Fitted:
    """From the out-of-fold `errors` of the `judged` rows, which are among the `training` inputs."""
    some = rng.permutation(len(errors))[:_MOST_ROWS]
    count = min(_POOL, _POOL_CELLS // training.shape[1])
    sizes, pool = np.abs(errors[some]), training[rng.permutation(len(training))[:count]]
    points = _made_up(pool, rng)
    own, far = (_distances(part, pool) for part in (judged.x[some], points))
    thin = far > np.median(own)  # elsewhere the rows themselves are the better sample
    made_up = answer(points[thin])
    x, values, doubt = (
        np.vstack([getattr(judged, name)[some], getattr(made_up, name)])
        for name in ("x", "values", "doubt")
    )
    usual = np.quantile(own, 0.9) + 1e-300
    remoteness = np.log(np.clip(np.r_[own, far[thin]] / usual, 1, _FURTHEST)) / 2
    typical = np.maximum(mean_of_known(sizes), 1e-150)
    logs = np.log(np.hypot(typical, doubt)) + remoteness[:, None]
    inputs = x
    if x.shape[1] > _MOST_INPUTS:
        inputs = x[:, most_telling(x[: len(sizes)], np.nan_to_num(sizes), _MOST_INPUTS)]
    curves = [_curves(column, len(sizes)) for column in inputs.T]
    for output, column in enumerate(logs.T):
        more = [_curves(cue[:, output], len(sizes)) for cue in (values, doubt)]
        _follow(column, sizes[:, output], np.array(curves + more))
        column[:] = _flattened(column, sizes[:, output])
    network = learn(_network(len(x)), Lesson("spread", x, logs), int(rng.integers(2**32)))
    targets = [schema.targets[position] for position in schema.target_positions]
    return Parts.on_line(_beyond(schema.features, targets), network)


def _made_up(rows: Array, rng: np.random.Generator) -> Array:
    """Near the rows, and from there some of the way to anywhere in their ranges."""
    points = made_up_inputs(rows, _MADE_UP, rng)
    anywhere = rng.uniform(rows.min(axis=0), rows.max(axis=0), points.shape)
    strides = rng.random((len(points), 1)) * (rng.random((len(points), 1)) < 0.5)
    return np.asarray(points + strides * (anywhere - points) * ((rows != 0) & (rows != 1)).any(0))


def _distances(points: Array, rows: Array) -> Array:
    """To the nearest row at other inputs, in standard deviations."""
    centre, spread = rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.inf)
    squares = squared_distances((points - centre) / spread, (rows - centre) / spread)
    return np.asarray(np.sqrt(squares.min(axis=1, where=squares > 1e-9, initial=1e9)))


def _curves(cue: Array, rows: int) -> Array:
    """Polynomials of a cue's rank, which have mean 0 and are orthonormal on its first `rows`."""
    levels, counts = np.unique(cue[:rows], return_counts=True)
    ranks = np.interp(cue, levels, (2 * counts.cumsum() - counts) / rows - 1)
    powers = ranks[:, None] ** np.arange(1, _DEGREE + 1)
    powers -= powers[:rows].mean(axis=0)
    sizes, axes = np.linalg.eigh(powers[:rows].T @ powers[:rows])
    return np.asarray(powers @ axes / np.sqrt(np.where(sizes > 1e-6, sizes, np.inf)))


def _follow(logs: Array, sizes: Array, cues: Array) -> None:
    """Add to `logs` the curve of one cue after another, while one explains the errors' sizes."""
    known = np.flatnonzero(sizes >= 0)
    if not sizes[known].any():
        return
    cues = cues * (len(sizes) / len(known)) ** 0.5
    own, bars = cues[:, known], np.full(len(cues), _CHANCE + 2 * np.log(len(cues)))
    for _ in range(_ROUNDS):
        ratios = sizes[known] / np.exp(logs[known])
        left = np.log(ratios / ratios.mean() + _CUSHION)
        slopes = (left - left.mean()) @ own
        gains = (slopes**2).sum(axis=1) / (left.var() + 1e-300)
        if not (gains := gains * (gains > bars)).any():
            break
        bars[best := gains.argmax()] = _SETTLED
        logs += (1 + _CUSHION) * cues[best] @ slopes[best]


def _flattened(logs: Array, sizes: Array) -> Array:
    """With the floor that gives the best 90% intervals: small errors may have long tails."""
    known = np.flatnonzero(sizes >= 0)
    if len(known) < _FLATTENED_ROWS or not sizes[known].any():
        return logs
    scales = np.exp(logs - np.median(logs[known])) + _FLOORS[:, None]
    widths = scales[:, known] * np.quantile(sizes[known] / scales[:, known], 0.9, axis=1)[:, None]
    scores = (widths + 10 * np.maximum(sizes[known] - widths, 0)).mean(axis=1)
    return np.asarray(np.log(scales[scores.argmin()]))


def _network(rows: int) -> Dense:
    return Dense(
        hidden=32,
        hidden2=16,
        activation="relu",
        ranks=0.5,
        screen=_MOST_INPUTS,
        swarm="none",
        refiner="adam",
        batch=_BATCH,
        epochs=-(-_STEPS * _BATCH // rows),
        decay=0.3,
    )


def _beyond(features: Sequence[Feature], outputs: Sequence[str]) -> Network:
    """No error was seen beyond an input's range, so this is a rule of thumb.

    `outputs` has each output's target. A sparse target has a narrower range of its own.
    """
    pieces = []  # each: the feature's index, its range, and its weight for every output
    for index, feature in enumerate(features):
        is_sparse = np.isin(outputs, [*feature.unmeasured])
        pieces.append((index, feature.minimum, feature.maximum, ~is_sparse * len(features) ** -0.5))
        for target in feature.unmeasured:
            pieces.append((index, *feature.get_measured_range(target), np.equal(outputs, target)))
    knots, values = np.zeros((2, len(pieces), 2 * len(_BEYOND)))
    for row, (_, low, high, _) in enumerate(pieces):
        has_range = 0 < high - low < np.inf
        low, high = (low, high) if has_range else (0.0, 1.0)
        knots[row] = np.r_[low - (high - low) * _BEYOND[::-1], high + (high - low) * _BEYOND]
        values[row] = has_range * np.r_[_WIDER[::-1], _WIDER]
    sources, *_, slopes = map(np.array, zip(*pieces, strict=True))
    line = Network.line(slopes.astype(float), np.zeros(len(outputs)))
    return replace(line, piecewise=Piecewise(sources, knots, values))
