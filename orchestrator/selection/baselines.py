"""What a model has to beat."""

from collections.abc import Sequence

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from trainers.arrays import Array, mean_of_known, same_gaps
from trainers.preprocess.line import ridge
from trainers.targets.base import Metrics, Targets

_LINEAR_CELLS = 4_000_000  # of the table; more rows would not move the line

Parts = Sequence[tuple[Array, Array]]
"""Rows to train on and rows to score, for each fold."""


def baseline_predictions(dataset: Dataset, parts: Parts | None = None) -> dict[str, Array]:
    """For the scored rows of `parts` end to end; by default, for the test rows.

    A baseline is NaN in the columns of outputs that it does not apply to.
    """
    parts = parts or [(dataset.split.development, dataset.split.test)]
    each = [_predictions(dataset, train, scored) for train, scored in parts]
    labels, found = dataset.schema.outputs.classes >= 0, {}
    for name in each[0]:
        if (applies := labels == (name == "majority")).any():
            found[name] = np.where(applies, np.concatenate([part[name] for part in each]), np.nan)
    return found


def applying(metrics: Metrics, targets: Targets, predicted: Array) -> Metrics:
    """A baseline's metrics, without the outputs that it does not apply to."""
    return {
        t.name: metrics[t.name] for t, own in targets.each(predicted) if not np.isnan(own).all()
    }


def _predictions(dataset: Dataset, train: Array, scored: Array) -> dict[str, Array]:
    x, y = dataset.x, dataset.y
    seen = ~np.isnan(y[train]).all(axis=0)
    constant = np.where(seen, *(mean_of_known(y[r]) for r in (train, dataset.split.development)))
    predictions = dict.fromkeys(("mean", "majority"), np.tile(constant, (len(scored), 1)))
    linear = predictions["linear"] = predictions["mean"].copy()
    for rows, columns in same_gaps(y[train]):
        if len(sample := train[rows][:: max(1, len(rows) * x.shape[1] // _LINEAR_CELLS)]):
            line = ridge(x[sample], y[np.ix_(sample, columns)], dataset.weights_of(sample))
            linear[:, columns] = line.predict(x[scored])
    if dataset.persistence is not None:
        predictions["persistence"] = dataset.persistence[scored]
    return predictions
