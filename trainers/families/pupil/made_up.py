"""Inputs to put to a teacher. They lie where users will ask, and somewhat beyond."""

import numpy as np

from trainers.arrays import Array, by_size

_BOX_SHARE = 0.8  # of a designed experiment's points
_MARGIN = 0.04  # of an input's range, on either side
_AHEAD = 1.0  # times the drift from the first quarter of the rows to the last
_FLAT = 2.7  # kurtosis: a uniform input has 1.8, a normal one 3
_NEIGHBOURS = 10
# A long table's rows cover the ground themselves. Each is a list of (rows, share).
_FAR_SHARE = ((400, 0.2), (8000, 0.0))
_SWAP_SHARE = ((4000, 0.5), (8000, 0.0))
_STRIDE = ((4000, 1.0), (8000, 0.4))
_MOST_SEARCHED = 4000  # rows among which neighbours are sought
_MOST_TIED = 200  # inputs, beyond which their ties are not looked for
_STRAY = 2.0  # times the distance from the middle of nearly all rows


def made_up_inputs(
    x: Array, count: int, rng: np.random.Generator, columns: Array | None = None
) -> Array:
    """Points like the rows of `x`, in a random order.

    `columns` numbers the table's column behind each feature. The features of a category stay
    together, and like any other that holds only 0 and 1, they take no value in between.
    """
    columns = np.arange(x.shape[1]) if columns is None else columns
    numeric = _numeric(x)
    boxed = round(_BOX_SHARE * count) if fills_a_box(x) else 0
    near = near_rows(x, count - boxed, rng, columns, numeric)
    lenders = rng.integers(len(x), size=(boxed, columns.max() + 1))
    box = np.take_along_axis(x, lenders[:, columns], axis=0)
    low, high = x.min(axis=0), x.max(axis=0)
    margin = _MARGIN * (high - low) * numeric
    low, high = np.where(low < 0, low - margin, np.maximum(low - margin, low / 2)), high + margin
    box[:, numeric] = rng.uniform(low[numeric], high[numeric], (boxed, numeric.sum()))
    return rng.permutation(np.vstack([near.clip(low, high), box]))


def making_up_seconds(rows: int, inputs: int) -> float:
    """About what a point costs that lies near a row of its own."""
    return min(rows, _MOST_SEARCHED) * (6e-9 + 3e-11 * inputs) + 1e-7 * inputs


def carried_on(points: Array, x: Array, rng: np.random.Generator) -> Array:
    """Some of the points, moved on in the direction in which the ordered rows of `x` drift."""
    quarter = max(1, len(x) // 4)
    drift = (x[-quarter:].mean(axis=0) - x[:quarter].mean(axis=0)) * _numeric(x)
    strides = rng.uniform(0, _AHEAD, (len(points), 1)) * (rng.random((len(points), 1)) < 1 / 3)
    return np.asarray(points + strides * drift)


def fills_a_box(x: Array) -> bool:
    """Whether the inputs were spread evenly and apart from each other, as in a design."""
    x = x[:: -(-len(x) // _MOST_SEARCHED), _numeric(x)]
    if not 0 < x.shape[1] < min(len(x), _MOST_TIED):
        return False
    standard = _standard(x)
    by_chance = (1 - np.sqrt(x.shape[1] / len(x))) ** 2
    narrowest = np.linalg.eigvalsh(standard.T @ standard / len(x))[0]
    orthogonal = x.shape[1] > 1 and narrowest > 1 - 1e-6  # however many centre runs it has
    even = np.median((standard**4).mean(axis=0)) < _FLAT
    return bool(orthogonal or (even and narrowest > by_chance / 4))


def _numeric(x: Array) -> Array:
    return np.asarray(((x != 0) & (x != 1)).any(axis=0) & (np.ptp(x, axis=0) > 0))


def near_rows(
    x: Array, count: int, rng: np.random.Generator, columns: Array, numeric: Array
) -> Array:
    """A row with some cells swapped for a neighbour's, or moved along the lines to two of them."""
    own = np.resize(rng.permutation(len(x)), count)
    rows, (first, second) = x[own], x[_partners(x, own, rng)]
    reach = rng.random((count, 1)) * by_size(len(x), _STRIDE)
    swapped = np.where((rng.random((count, columns.max() + 1)) < reach)[:, columns], first, rows)
    steps = rng.normal(0.2, 0.3, (2, count, 1)) * numeric * by_size(len(x), _STRIDE)
    moved = rows + steps[0] * (first - rows) + steps[1] * (second - rows)
    swaps = rng.random(count) < by_size(len(x), _SWAP_SHARE)
    swaps &= ~_strays(swapped[:, numeric], x[:, numeric])
    return np.where(swaps[:, None], swapped, moved)


def _partners(x: Array, own: Array, rng: np.random.Generator) -> Array:
    """Two rows for each of `own`: mostly from among its nearest, else any."""
    pool, standard = rng.permutation(len(x))[:_MOST_SEARCHED], _standard(x).astype(np.float32)
    asked, place = np.unique(own, return_inverse=True)
    count, others = min(_NEIGHBOURS + 1, len(pool)), standard[pool]
    lengths, parts = (others**2).sum(axis=1), np.array_split(asked, 1 + len(asked) // 256)
    distances = (lengths - 2 * standard[part] @ others.T for part in parts)
    nearest = np.vstack([each.argpartition(count - 1)[:, :count].copy() for each in distances])
    near = pool[np.sort(nearest)[place, rng.integers(count, size=(2, len(own)))]]
    is_near = rng.random(len(own)) >= by_size(len(x), _FAR_SHARE)
    return np.asarray(np.where(is_near, near, rng.integers(len(x), size=near.shape)))


def _strays(points: Array, x: Array) -> Array:
    """Which points break the ties among the inputs of `x`. A teacher may say anything there."""
    if not 0 < x.shape[1] <= min(_MOST_TIED, len(x) // 3):
        return np.zeros(len(points), bool)
    centre, spread = x.mean(axis=0), x.std(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((x - centre) / spread, rowvar=False)))
    whitening = axes / np.sqrt(variances.clip(min=1e-12)) / spread[:, None]
    theirs, ours = (np.linalg.norm((part - centre) @ whitening, axis=1) for part in (x, points))
    return np.asarray(ours > _STRAY * np.quantile(theirs, 0.95))


def _standard(x: Array) -> Array:
    spread = x.std(axis=0)
    return np.asarray((x - x.mean(axis=0)) / np.where(spread > 0, spread, 1))
