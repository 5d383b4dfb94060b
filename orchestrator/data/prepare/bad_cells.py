"""Which target cells are typos: those that the inputs cannot explain, by far."""

import numpy as np
import pandas as pd

from orchestrator.data.prepare.smoother import Residuals, Smoother
from orchestrator.data.read.cells import Floats, Mask, Rows
from orchestrator.model.rowkeys import row_keys
from trainers.arrays import by_size, same_gaps

_FEWEST_ROWS = 10

# Each is a list of (rows, amount). Few rows leave much that is real unexplained.
_SURPRISE = ((10, 30.0), (30, 12.0), (100, 8.0))  # times the other cells' root mean square
_SIZE = ((30, 1.5), (100, 0.5))  # of a residual, in deviations of the other values
_GAP = 2.5  # times the next largest, which a heavy tail does not leave
_MOST_BAD = 0.04  # of the cells, up to half of those that the smoother judges
_EXPLAINED = 0.3  # the share of like rows that are out in the same direction
_NEARLY_CONSTANT = 0.9
_CONFIRMING_ROWS, _CONFIRMED_SHARE = 250, 0.6  # the share is of the smoother's residual


def screened(x: Floats, y: Floats, patched: Mask | None = None) -> tuple[Mask, Mask]:
    """The bad cells of y, and for each output whether its errors are relative ones.

    A `patched` row lacks its true inputs, so it may have any value like the other rows'.
    """
    bad, relative = np.zeros(y.shape, bool), np.zeros(y.shape[1], bool)
    for rows, outputs in same_gaps(y):
        # A copy of a row would predict it exactly, and so make any row without one look surprising.
        copy_of = pd.factorize(row_keys(np.column_stack([x[rows], y[np.ix_(rows, outputs)]])))[0]
        distinct = rows[np.unique(copy_of, return_index=True)[1]]
        if len(distinct) < _FEWEST_ROWS:
            continue
        smoother = Smoother(x, distinct, y[np.ix_(distinct, outputs)])
        for index, output in enumerate(outputs):
            values = y[distinct, output]
            if np.mean(values == np.median(values)) > _NEARLY_CONSTANT:  # the rest are its events
                continue
            residuals = smoother.residuals(index)
            relative[output] = residuals.relative
            if len(suspects := _suspects(residuals, values[smoother.rows], len(distinct))):
                found, sizes = smoother.rows[suspects], residuals.values[suspects]
                is_bad = ~_explained(smoother, found, np.sign(sizes))
                is_bad &= _is_confirmed(smoother, values, found, sizes)
                bad[rows, output] = np.isin(copy_of, found[is_bad])
    if patched is not None and bad[patched].any():
        others = np.where(bad, np.nan, y)
        low, high = np.nanmin(others, axis=0), np.nanmax(others, axis=0)
        bad[patched] &= (np.abs(y - (low + high) / 2) > high - low)[patched]
    return bad, relative


def _suspects(residuals: Residuals, values: Floats, rows: int) -> Rows:
    """The few most surprising cells, if a gap parts them from the rest and they would matter."""
    order = np.argsort(-residuals.surprise, kind="stable")
    ranked, most = residuals.surprise[order], int(np.clip(_MOST_BAD * rows, 2, len(order) / 2))
    rest = np.sqrt(np.cumsum(ranked[::-1] ** 2) / np.arange(1, len(ranked) + 1))[::-1]
    apart = ranked[:-1] > np.maximum(_GAP * ranked[1:], by_size(rows, _SURPRISE) * rest[1:])
    count = int(np.flatnonzero(apart[:most]).max(initial=-1)) + 1
    least = by_size(rows, _SIZE) * values[order[count:]].std()
    suspects: Rows = order[:count]
    return np.compress(np.abs(residuals.values[suspects]) > least, suspects)


def _is_confirmed(smoother: Smoother, values: Floats, suspects: Rows, residuals: Floats) -> Mask:
    """Whether kriging, which is slower and more flexible than the smoother, misses them too."""
    from trainers.families.kriging.family import Kriging

    others = smoother.sample[~np.isin(smoother.sample, suspects)][:_CONFIRMING_ROWS]
    fitted = Kriging(kernel="matern", epochs=60).fit(smoother.x[others], values[others, None], 0)
    own_residuals = values[suspects] - fitted.predict(smoother.x[suspects])[:, 0]
    return np.asarray(own_residuals / residuals > _CONFIRMED_SHARE)


def _explained(smoother: Smoother, suspects: Rows, sides: Floats) -> Mask:
    """Rare events share their cause, which trees can find from the other events alone."""
    if len(suspects) < 2:
        return np.zeros(len(suspects), bool)
    from sklearn.ensemble import RandomForestRegressor

    others = np.setdiff1d(smoother.sample, suspects)
    x, y = smoother.x[np.r_[suspects, others]], np.r_[sides, np.zeros(len(others))]
    forest = RandomForestRegressor(60, oob_score=True, random_state=0).fit(x, y)
    shared = (forest.oob_prediction_[: len(sides)] - y.mean()) * sides > _EXPLAINED
    return np.asarray(shared & (shared.mean() >= 0.5))  # a few of many typos are close by chance
