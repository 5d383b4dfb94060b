"""Which inputs a model relies on, for each output."""

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.model.predictor import Predictor
from trainers.arrays import Array

_WORK = 1e10  # columns x rows x weights, about a second
_COPY = 30  # one cell, in multiplications' worth of time
_ROWS = (16, 500)
_BATCH_CELLS = 2**21


def input_importance(data: Dataset, predictor: Predictor, seed: int) -> dict[str, dict[str, float]]:
    """Per target, each input's share of how far predictions move when that input is shuffled."""
    columns = np.array([feature.column for feature in data.schema.features])
    names = list(dict.fromkeys(columns.tolist()))
    count = int(np.clip(_WORK / (len(names) * (predictor.work + _COPY * len(columns))), *_ROWS))
    x = data.x[np.random.default_rng(seed).permutation(data.split.development)[:count]]
    by_column = _moves(predictor, x, np.array(names)[:, None] == columns)
    moves = np.add.reduceat(by_column, predictor.targets.starts, axis=1)
    shares = moves / np.maximum(moves.sum(axis=0), 1e-300)
    return {
        target: dict(zip(names, column.tolist(), strict=True))
        for target, column in zip(predictor.targets.names, shares.T, strict=True)
    }


def _moves(predictor: Predictor, x: Array, masks: Array) -> Array:
    """Per mask and column, the mean squared change when its features come from another row."""

    def answers(rows: Array) -> Array:
        return predictor.targets.encode(predictor.predict(rows))

    plain, other = answers(x), np.roll(x, 1, axis=0)
    step, moves = max(1, _BATCH_CELLS // x.size), []
    for start in range(0, len(masks), step):
        tables = np.where(masks[start : start + step, None], other, x)
        moved = answers(tables.reshape(-1, x.shape[1])).reshape(-1, *plain.shape)
        moves.append(((moved - plain) ** 2).mean(axis=1))
    return np.concatenate(moves)
