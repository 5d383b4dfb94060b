"""What each input does to each output, alone and with another.

Main effects are accumulated local effects: each point moves only a little, so the model is never
asked about a combination unlike the rows. Interactions are fitted to what those leave.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from orchestrator.decide.factors import Factor
from orchestrator.decide.study import Study
from orchestrator.decide.ties import balanced
from trainers.arrays import Array

_POINTS = (256, 8192)
_PER_BIN, _MOST_BINS = 16, 40
_MOST_LEVELS = 30  # of a category, the commonest
_PAIRED = 10  # the inputs that matter most, among which interactions are sought
_DEGREE = 5
_ROUNDING = 1e-11  # of an output: one that varies less is constant
_LEAST_SHARE = 0.005  # of an interaction
_MOST_PAIRS = 6  # per output


@dataclass(frozen=True)
class Curve:
    """`effects` is settings x output columns. Over typical points, each column has mean 0."""

    settings: Array
    effects: Array

    def at(self, values: Array) -> Array:
        return np.column_stack([np.interp(values, self.settings, own) for own in self.effects.T])


@dataclass(frozen=True)
class Basis:
    """Smooth shapes of one input, or a category's levels. They are orthonormal over the points."""

    curve: Curve
    levelled: bool
    mean: Array
    axes: Array

    @classmethod
    def of(cls, factor: Factor, curve: Curve, values: Array) -> Basis:
        raw = _shapes(curve, bool(factor.levels), values)
        sizes, axes = np.linalg.eigh(np.atleast_2d(np.cov(raw.T)))
        axes = axes[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        return cls(curve, bool(factor.levels), raw.mean(axis=0), axes)

    def at(self, values: Array) -> Array:
        return np.asarray((_shapes(self.curve, self.levelled, values) - self.mean) @ self.axes)


def _shapes(curve: Curve, levelled: bool, values: Array) -> Array:
    if levelled:
        return np.asarray(1.0 * (values[:, None] == curve.settings[: 2 * _DEGREE]))
    ranks = np.interp(values, curve.settings, np.linspace(-1, 1, len(curve.settings)))
    return np.polynomial.legendre.legvander(ranks, _DEGREE)[:, 1:]


@dataclass(frozen=True)
class Pair:
    """Two inputs' joint effect on an output column, beyond their own: shapes @ weights @ shapes."""

    inputs: tuple[int, int]
    share: float
    weights: Array


@dataclass(frozen=True)
class Effects:
    """In the units in which each output is fitted. Inputs are keyed by their position.

    `shares` are those of each output column's variance, and `pairs` each one's, strongest first.
    """

    points: Array
    mean: Array
    curves: dict[int, Curve]
    shares: dict[int, Array]
    bases: dict[int, Basis]
    pairs: list[list[Pair]]

    def surface(self, column: int, pair: Pair, first: Array, second: Array) -> Array:
        """First x second: the output at these values of the pair, averaged over the others."""
        a, b = pair.inputs
        joint = self.bases[a].at(first) @ pair.weights @ self.bases[b].at(second).T
        own = self.curves[a].at(first)[:, [column]] + self.curves[b].at(second)[:, column]
        return np.asarray(self.mean[column] + own + joint)


def effects_of(study: Study, work: float, most_inputs: int) -> Effects:
    """`work` is about how many multiplications may be spent."""
    factors = study.factors.each
    inputs = [index for index in study.leading_inputs if factors[index].span][:most_inputs]
    cells = len(study.factors.features) + 5 * len(study.targets.columns)
    per_point = 2 * len(inputs) * (study.model.predictor().work + 50 * cells)
    count = int(np.clip(work / max(per_point, 1), *_POINTS))
    points = study.evidence.typical(count, np.random.default_rng(0))
    answers = _answers(study, points)
    curves = {
        index: (_level_curve if factors[index].levels else _number_curve)(study, points, index)
        for index in inputs
    }
    parts = np.array([curve.at(points[:, index]) for index, curve in curves.items()])
    parts = parts.reshape(len(curves), *answers.shape)
    left = _left_by(parts, answers - answers.mean(axis=0))
    varies = np.ptp(answers, axis=0) > _ROUNDING * abs(answers).max(axis=0)
    total = np.where(varies, answers.var(axis=0), np.inf)
    # Tied inputs' curves overlap, so they divide up what they explain together.
    own = parts.var(axis=1)
    shares = varies * (1 - left.var(axis=0) / total) * own / (own.sum(axis=0) + 1e-300)
    paired = sorted(inputs[:_PAIRED])
    bases = {index: Basis.of(factors[index], curves[index], points[:, index]) for index in paired}
    pairs = _pairs(bases, points, left / np.sqrt(total))
    scaled = [
        [Pair(pair.inputs, pair.share, size * pair.weights) for pair in found]
        for found, size in zip(pairs, np.sqrt(total), strict=True)
    ]
    by_input = dict(sorted(zip(curves, shares, strict=True)))
    return Effects(points, answers.mean(axis=0), curves, by_input, bases, scaled)


def _answers(study: Study, settings: Array) -> Array:
    return study.targets.encode(study.predict(settings))


def _set_to(study: Study, points: Array, index: int, values: Array | float) -> Array:
    """The answers there. The other inputs of a tie give way."""
    moved, factors = points.copy(), study.factors
    moved[:, index] = values
    if ties := [tie for tie in study.evidence.ties if tie.weights[index]]:
        low, high = np.tile(factors.low, (len(moved), 1)), np.tile(factors.high, (len(moved), 1))
        low[:, index] = high[:, index] = values
        moved = balanced(moved, ties, low, high)
    return _answers(study, factors.complete(moved))


def _number_curve(study: Study, points: Array, index: int) -> Curve:
    is_present = ~np.isnan(study.factors.get_numbers(points, index))
    points = points[is_present] if is_present.any() else points
    values, factor = points[:, index], study.factors.each[index]
    shares = np.linspace(0, 1, 1 + int(np.clip(len(points) / _PER_BIN, 1, _MOST_BINS)))
    quantiles = factor.round(np.quantile(values, shares, method="nearest"))
    edges = np.unique(np.r_[factor.low, quantiles.clip(factor.low, factor.high), factor.high])
    if study.curvature and index in study.curvature.indices:  # only its ends can be compared
        edges = edges[[0, -1]]
    # A point on an edge counts for the bins on either side by turns, so that none is empty.
    bins = np.where(
        np.arange(len(values)) % 2,
        *(edges.searchsorted(values, side) for side in ("left", "right")),
    ).clip(1, len(edges) - 1)
    rises = np.subtract(*(_set_to(study, points, index, edges[bins - back]) for back in (0, 1)))
    counts = np.bincount(bins, minlength=len(edges)).clip(1)
    steps = np.column_stack([np.bincount(bins, own, len(edges)) / counts for own in rises.T])
    return _centred(Curve(edges, steps.cumsum(axis=0)), values)


def _level_curve(study: Study, points: Array, index: int) -> Curve:
    levels, counts = np.unique(points[:, index], return_counts=True)
    levels = np.sort(levels[(-counts).argsort(kind="stable")[:_MOST_LEVELS]])
    some = points[: max(_POINTS[0], 2 * len(points) // len(levels))]
    means = np.array([_set_to(study, some, index, level).mean(axis=0) for level in levels])
    return _centred(Curve(levels, means), points[:, index])


def _centred(curve: Curve, values: Array) -> Curve:
    return Curve(curve.settings, curve.effects - curve.at(values).mean(axis=0))


def _left_by(parts: Array, answers: Array) -> Array:
    """What is left of each column by the sum of its parts, scaled to fit it best."""
    sums = parts.sum(axis=0)
    gains = (sums * answers).sum(axis=0) / ((sums**2).sum(axis=0) + 1e-300)
    return np.asarray(answers - gains * sums)


def _pairs(bases: dict[int, Basis], points: Array, left: Array) -> list[list[Pair]]:
    """For each column, the pair that explains most of what is `left`, then the next, and so on."""
    shapes = {index: basis.at(points[:, index]) for index, basis in bases.items()}
    shapes = {index: own for index, own in shapes.items() if own.size}
    found: list[list[Pair]] = [[] for _ in left.T]

    def fitted(a: int, b: int, values: Array) -> tuple[Array, Array, Array]:
        """Weights, their answers, and the variance that they explain beyond chance."""
        terms = (shapes[a][:, :, None] * shapes[b][:, None]).reshape(len(points), -1)
        ridge = 1e-3 * len(points) * np.eye(terms.shape[1])
        weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ values)
        answers = terms @ weights
        rest = (values - answers).var(axis=0) / max(1 - terms.shape[1] / len(points), 0.1)
        return weights, answers, values.var(axis=0) - rest

    gains = {pair: fitted(*pair, left)[2] for pair in combinations(shapes, 2)}
    for column, (own, rest) in enumerate(zip(found, left.T.copy(), strict=True)):
        for a, b in sorted(gains, key=lambda pair: -gains[pair][column])[:_MOST_PAIRS]:
            if gains[a, b][column] < _LEAST_SHARE:
                break
            weights, answers, share = fitted(a, b, rest)
            if share >= _LEAST_SHARE:
                own.append(Pair((a, b), float(share), weights.reshape(shapes[a].shape[1], -1)))
                rest -= answers
        own.sort(key=lambda pair: -pair.share)
    return found
