"""Find rows that are nearly the same, as unlabelled replicates of one sample are."""

import numpy as np

from orchestrator.data.read.cells import Floats, Rows
from trainers.arrays import squared_distances

_PROBE_COUNT, _NEIGHBOR_COUNT, _MAX_INPUTS, _MAX_ROWS = 64, 64, 12, 200_000
_MIN_GAP = 4.0  # the distance to the next cluster, over that to the furthest row of a row's own
_MAX_RADIUS = 0.25  # per input, in standard deviations
_MIN_CLUSTERED_SHARE = 0.3  # of the rows; by chance, 2 inputs give under 0.1
_LINK_COUNT, _BATCH_CELLS = 8, 2**22


def merge_tight_clusters(inputs: list[Floats], units: Rows) -> Rows:
    """Return `units`, with one number for all those that form a tight cluster in `inputs`.

    Rows with equal inputs must already share a unit. The units are numbered from 0.
    """
    if len(inputs) < 2 or not 16 <= units.max() + 1 <= _MAX_ROWS:
        return units
    first_rows = np.unique(units, return_index=True)[1]
    step = -(-len(inputs) // _MAX_INPUTS)
    points = np.column_stack([values[first_rows] for values in inputs[::step]])
    points = np.column_stack([_standardize(column) for column in points.T])
    if (radius := _find_radius(points)) is None:
        return units
    from scipy import sparse, spatial

    _, neighbors = spatial.KDTree(points).query(points, _LINK_COUNT, distance_upper_bound=radius)
    rows, ranks = np.nonzero(neighbors < len(points))
    links = sparse.coo_array(
        (np.ones(len(rows)), (rows, neighbors[rows, ranks])), (len(points),) * 2
    )
    return np.asarray(sparse.csgraph.connected_components(links, directed=False)[1][units], np.intp)


def _standardize(values: Floats) -> Floats:
    """Scale by the central range, so that one outlier does not make all other rows look close."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [0.05, 0.95]) if len(known) else (0, 0)
    scale = (high - low) / 3 or (np.ptp(known) if len(known) else 0) or 1
    return np.asarray(np.nan_to_num((values - (low + high) / 2) / scale).clip(-1e3, 1e3))


def _find_radius(points: Floats) -> float | None:
    """Return a distance that separates clusters, if enough rows have a gap in their neighbors."""
    probes = points[np.random.default_rng(0).permutation(len(points))[:_PROBE_COUNT]]
    count = min(_NEIGHBOR_COUNT, len(points) // 4)
    batches = np.array_split(probes, 1 + len(probes) * len(points) // _BATCH_CELLS)
    squares = (each for batch in batches for each in squared_distances(batch, points))
    nearest = np.array([np.sort(np.partition(each, count)[: count + 1])[1:] for each in squares])
    distances = np.sqrt(nearest.clip(1e-12))
    ratios = distances[:, 1:] / distances[:, :-1]
    ratios[distances[:, :-1] > _MAX_RADIUS * np.sqrt(points.shape[1])] = 0
    clustered = np.flatnonzero(ratios.max(axis=1) > _MIN_GAP)
    if len(clustered) < _MIN_CLUSTERED_SHARE * len(probes):
        return None
    last_gaps = ratios.shape[1] - 1 - (ratios[clustered, ::-1] > _MIN_GAP).argmax(axis=1)
    inner, outer = distances[clustered, last_gaps], distances[clustered, last_gaps + 1]
    return float(np.sqrt(np.quantile(inner, 0.9) * np.median(outer)))
