"""Input features that follow each column's quantiles: ranks, and ramps between quantiles."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from trainers.arrays import Array
from trainers.fitted.network import Piecewise
from trainers.rounding import rounded

_FITTED_ROWS = 20_000  # more would not move a quantile far
_RANK_KNOTS = 17
_ROWS_PER_KNOT = 4  # at least: else the knots would list a column
_BESIDE_RAMPS = 0.5  # deviation of an input that has ramps too; together they have 1

Piece = tuple[Array, Array]  # knots, values


def fit_piecewise(x: Array, columns: Array, ranks: float, bins: int) -> Piecewise:
    """Centred and scaled features of the given columns, flat beyond each column's range.

    `ranks` blends a column's value (0) with its rank (1). `bins` adds ramps from 0 to 1.
    """
    step = -(-len(x) // _FITTED_ROWS)
    source, pieces = [], []
    for column in columns:
        ordered = np.sort(x[::step, column])
        ordered[[0, -1]] = x[:, column].min(), x[:, column].max()
        for piece in _features(ordered, ranks, bins):
            source.append(column)
            pieces.append(piece)
    if not pieces:  # no input varies
        return Piecewise(columns[:1], np.array([[0.0, 1.0]]), np.zeros((1, 2)))
    width = max(len(knots) for knots, _ in pieces)
    knots, values = zip(*(_padded(piece, width) for piece in pieces), strict=True)
    return Piecewise(np.array(source), np.array(knots), np.array(values))


def _features(ordered: Array, ranks: float, bins: int) -> Iterator[Piece]:
    low, high = ordered[0], ordered[-1]
    if high - low <= 1e-14 * abs(high):
        return
    knots = _quantiles(ordered, _RANK_KNOTS if ranks else 2)
    middle_ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    [(_, ranked)] = _standardised([(knots, middle_ranks)], ordered)
    [(_, plain)] = _standardised([(knots, (knots - low) / (high - low))], ordered)
    [(_, values)] = _standardised([(knots, ranks * ranked + (1 - ranks) * plain)], ordered)
    edges = _quantiles(ordered, bins + 1)
    if len(edges) < 3:
        yield knots, values
    else:
        yield knots, _BESIDE_RAMPS * values
        ramps = [(np.array(ends), np.array([0.0, 1.0])) for ends in pairwise(edges)]
        yield from _standardised(ramps, ordered)


def _quantiles(ordered: Array, count: int) -> Array:
    """Rounded, so that none is a row's own cell, unless that is round itself."""
    places = np.linspace(0, len(ordered) - 1, min(count, 2 + len(ordered) // _ROWS_PER_KNOT))
    cells = np.unique(ordered[places.round().astype(int)])
    gaps = np.diff(cells, prepend=-np.inf, append=np.inf)
    room = 4 * np.minimum(gaps[1:], gaps[:-1])
    knots = rounded(cells, room)
    knots[0], knots[-1] = rounded(cells, room, np.floor)[0], rounded(cells, room, np.ceil)[-1]
    return knots


def _standardised(pieces: list[Piece], column: Array) -> list[Piece]:
    """The pieces, each with mean 0 on the column, and with variances that add up to 1."""
    features = np.array([np.interp(column, *piece) for piece in pieces])
    means, deviation = features.mean(axis=1), np.sqrt(features.var(axis=1).sum())
    return [(k, (v - mean) / deviation) for (k, v), mean in zip(pieces, means, strict=True)]


def _padded(piece: Piece, width: int) -> Piece:
    """The same function with `width` knots: flat ones are added after the last."""
    knots, values = piece
    steps = np.arange(1, width - len(knots) + 1)
    stride = max(knots[-1] - knots[0], abs(knots[-1]))
    return np.append(knots, knots[-1] + stride * steps), np.append(values, values[-1] + 0 * steps)
