"""Training on outputs with gaps: each learns from every row that has it."""

from typing import Any

import numpy as np

from trainers.arrays import Array, same_gaps
from trainers.families.base import Family
from trainers.fitted.base import Fitted
from trainers.fitted.network import Network
from trainers.fitted.parts import Parts


def fit_with_gaps(
    family: Family,
    x: Array,
    y: Array,
    seed: int,
    weights: Array | None,
    classes: Array,
    guess: Array,
    **means: Any,
) -> Fitted:
    """Outputs that are NaN in the same rows share a model. One without any row is its `guess`."""
    if not np.isnan(y).any():
        return family.fit(x, y, seed, weights=weights, classes=classes, **means)
    parts, answers, errors = list[Fitted](), [], np.zeros(y.shape[1])
    for rows, outputs in sorted(same_gaps(y), key=lambda group: -len(group[0])):
        answers.append(np.isin(np.arange(y.shape[1]), outputs))
        if not len(rows):
            parts.append(Network.line(np.zeros((x.shape[1], len(outputs))), guess[outputs]))
            continue
        means |= {
            "weights": None if weights is None else weights[rows],
            "classes": classes[outputs],
        }
        parts.append(
            family.for_outputs(outputs).fit(x[rows], y[np.ix_(rows, outputs)], seed, **means)
        )
        errors[outputs] = parts[-1].record["train_rmse"]
    record = parts[0].record | {"train_rmse": errors.tolist()}
    return Parts(tuple(parts), np.array(answers), record=record)
