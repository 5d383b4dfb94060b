"""The one number by which trials and seeds are ranked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.errors import InputError
from trainers.arrays import Array, root_mean_square
from trainers.outside import failure, has_parameter
from trainers.targets.base import Metrics, Target, Targets
from trainers.targets.number import Number

Metric = str | Callable[..., float]

_ARRAY_FIELDS = ("origin", "spread", "scale", "perfect")

# Of one row of a number.
_LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "mae": lambda actual, predicted: np.abs(predicted - actual),
    "mape": lambda actual, predicted: np.abs((predicted - actual) / actual),
}


def score_meaning(rows: str, metric: str, classes: bool = False) -> str:
    name = metric.upper() if metric in ("rmse", *_LOSSES) else metric
    if classes:
        name += " (for classes, the root of the log loss)"
    return (
        f"A score is the mean over outputs of {rows} {name}, scaled so that 0 is perfect and "
        "always answering the mean scores about 1."
    )


@dataclass(frozen=True)
class Scorer:
    """Scores the mean over outputs of (metric - `perfect`) / `scale`. Lower is better.

    It works on sums, which add up across folds. Unless the metric is the RMSE of plain numbers,
    two rows for it come first: the rows' weight, and that times their mean loss. "rmse" stands for
    the root mean square of each output's own `errors`, by which classes are always scored.
    """

    targets: Targets
    origin: Array
    spread: Array
    scale: Array
    perfect: Array | float = 0.0
    metric: Metric | None = None

    @classmethod
    def of(
        cls, targets: Targets, y: Array, metric: Metric = "rmse", weights: Array | None = None
    ) -> Scorer:
        guesses = y, np.broadcast_to(targets.baseline(y), y.shape)
        deviation = root_mean_square(targets.errors(*guesses))
        varies = (np.fmax.reduce(y) > np.fmin.reduce(y))[targets.starts] | targets.labels
        spread = np.where(varies & (deviation > 0), deviation, 1.0)
        scorer = cls(targets, targets.origins(y), spread, spread)
        if metric == "rmse" and weights is None and targets.plain:
            return scorer
        for target, own in targets.each(y) if metric == "mape" else ():
            if isinstance(target, Number) and not own.all():
                raise InputError(
                    f"metric=mape divides by {target.name!r}, which has zeros. Use mae or rmse."
                )
        scorer = replace(scorer, metric=metric)
        perfect, naive = (scorer.values(scorer.sums(y, each, weights)) for each in guesses)
        perfect = np.where(np.isfinite(perfect), perfect, 0.0)
        gap = np.abs(naive - perfect)
        return replace(
            scorer, perfect=perfect, scale=np.where(np.isfinite(gap) & (gap > 0), gap, 1)
        )

    def to_json(self) -> dict[str, Any]:
        """Return what `from_json` needs to score stored sums. A plug-in metric is left out."""
        arrays = {name: np.asarray(getattr(self, name)).tolist() for name in _ARRAY_FIELDS}
        return arrays | {"metric": "plug-in" if callable(self.metric) else self.metric}

    @classmethod
    def from_json(cls, targets: Targets, stored: dict[str, Any]) -> Scorer:
        arrays = {name: np.array(stored[name]) for name in _ARRAY_FIELDS}
        return cls(targets, metric=stored["metric"], **arrays)

    def sums(self, actual: Array, predicted: Array, weights: Array | None = None) -> Array:
        sums = self.targets.sums(actual, predicted, self.origin)
        if self.metric is None:
            return sums
        leading = np.zeros((2, len(self.targets)))
        for index, (target, *pair) in enumerate(self.targets.each(actual, predicted)):
            if (known := ~np.isnan(target.encode(pair[0])[:, 0])).any():
                own = None if weights is None else weights[known]
                weight = known.sum() if own is None else own.sum()
                loss = self._loss(target, pair[0][known], pair[1][known], own)
                leading[:, index] = weight, weight * loss
        return np.vstack([leading, sums])

    def metrics(self, sums: Array) -> Metrics:
        return self.targets.metrics(sums if self.metric is None else sums[2:])

    def score(self, sums: Array) -> float:
        """Over the outputs that the rows have; 1 if they have none."""
        scaled = ((self.values(sums) - self.perfect) / self.scale)[sums[0] > 0]
        return float(scaled.mean()) if len(scaled) else 1.0

    @np.errstate(all="ignore")
    def values(self, sums: Array) -> Array:
        """Each output's metric. The first two rows are a weight and a total loss in any case."""
        means = sums[1] / sums[0]
        return np.asarray(np.where([*map(self._by_errors, self.targets)], np.sqrt(means), means))

    def _by_errors(self, target: Target) -> bool:
        return self.metric in (None, "rmse") or not isinstance(target, Number)

    @np.errstate(all="ignore")
    def _loss(
        self, target: Target, actual: Array, predicted: Array, weights: Array | None
    ) -> float:
        """The mean over one output's rows."""
        if self._by_errors(target):
            return float(np.average(target.errors(actual, predicted) ** 2, weights=weights))
        actual, predicted = actual[:, 0].copy(), predicted[:, 0].copy()
        if not callable(self.metric):
            return float(np.average(_LOSSES[str(self.metric)](actual, predicted), weights=weights))
        try:
            weighs = has_parameter(self.metric, "sample_weight")
            more = {"sample_weight": weights} if weighs and weights is not None else {}
            return float(self.metric(actual, predicted, **more))
        except Exception as error:
            raise InputError(
                f"The metric gave {failure(error)}. It must take (actual, predicted) of one "
                "output and return a number."
            ) from error
