"""What choosing a model gives: its predictors, how each did, and the seeds that competed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from orchestrator.cluster.capacity import usable_cpus
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.errors import SwarmfitError
from orchestrator.model.predictor import Predictor
from orchestrator.records.conclusions import Final, GridCell
from orchestrator.records.jobs import Outcome, Trial
from orchestrator.selection.baselines import Parts
from trainers.arrays import Array, root_mean_square
from trainers.families.base import Family
from trainers.fitted.base import Fitted
from trainers.network.threads import job_threads
from trainers.targets.base import Metrics, Targets

_BLOCK = 1024

Load = Callable[[str], Fitted]
"""Gives what the job with this key fitted."""


@dataclass(frozen=True)
class Misses:
    """Actual and predicted values, on the scored rows of `parts` end to end."""

    parts: Parts
    targets: Targets
    actual: Array
    predicted: Array

    @classmethod
    def of(cls, data: Dataset, parts: Parts, predicted: Array) -> Misses:
        rows = np.concatenate([scored for _, scored in parts])
        return cls(parts, data.schema.outputs, data.y[rows], predicted)

    @property
    def rows(self) -> Array:
        return np.concatenate([scored for _, scored in self.parts])

    @property
    def errors(self) -> Array:
        """Rows x outputs, as each output counts them."""
        return self.targets.errors(self.actual, self.predicted)

    @property
    def sizes(self) -> Array:
        return root_mean_square(self.errors)

    @property
    def metrics(self) -> Metrics:
        return self.targets.measure(self.actual, self.predicted)

    def stretched(self, factors: Array) -> Misses:
        return replace(self, predicted=self.targets.stretched(self.actual, self.predicted, factors))

    def widened(self, gap: Array) -> Misses:
        """With an independent error of this root mean square, per output."""
        return self.stretched(np.hypot(1, gap / np.where((own := self.sizes) > 0, own, np.inf)))


@dataclass(frozen=True)
class Validated:
    """`validation` is from the rows that chose the predictor.

    Where the folds stand in for a test, `estimate` is from a choice made anew without each fold.
    `expected` is the judged rows x outputs: errors such as the predictor should make on new rows.
    All three may be adjusted, while `out_of_fold` has just what the folds' models predicted.
    """

    predictor: Predictor
    validation: Misses
    estimate: Misses | None
    expected: Array
    out_of_fold: Misses

    def tested(self, data: Dataset, most_rows: int | None = None) -> Misses | None:
        if not len(rows := data.split.test):
            return self.estimate
        rows = rows[:: -(-len(rows) // (most_rows or len(rows)))]
        predicted = self.predictor.targets.decode(answers_of(self.predictor, data.x[rows]))
        return Misses.of(data, [(data.split.development, rows)], predicted)


@dataclass(frozen=True)
class Finals:
    """The seeds that competed for the model.

    Attributes:
        trial: The winner's trial; for a distilled model, its teacher of most weight.
        settings: The winner's.
        seeds: The final runs that succeeded.
        candidates: Those, and the trials' own seeds that were scored on the same rows.
        kept: The candidates that make up the predictor, best first.
    """

    trial: Trial
    settings: Family
    seeds: list[Final]
    candidates: list[Final]
    kept: list[Final]

    @property
    def peers(self) -> list[Final]:
        """The candidates with the winner's settings, the winner included."""
        return [seed for seed in self.candidates if seed.trial == self.kept[0].trial]


@dataclass(frozen=True)
class Selection:
    """`refitted` is the picked predictor, trained again with the test rows.

    A compact model is `taught` unless networks of the trials have taken its place. `lineage`
    holds the trials that the picked predictor was made from, by falling weight.
    """

    predictors: dict[str, Validated]
    picked: str
    finals: Finals
    why: str
    lineage: list[tuple[Trial, float]]
    taught: bool = False
    refitted: Predictor | None = None
    hurried: bool = False  # whether any job was cut down to fit a time limit
    grid: list[GridCell] = field(default_factory=list)

    @property
    def is_from_finals(self) -> bool:
        """Whether the picked predictor consists of seeds in `finals`, and is no blend of trials."""
        return self.picked == "single" or self.taught


@dataclass(frozen=True)
class RowPredictions:
    """`fitted` is the kept model's, of every row. The others' models never saw their rows."""

    fitted: Array
    out_of_fold: Misses
    test: Misses | None

    @property
    def unseen(self) -> Misses:
        return self.test or self.out_of_fold


def succeeded(finals: Sequence[Outcome]) -> list[Outcome]:
    if not (found := [each for each in finals if each.error is None]):
        raise SwarmfitError(f"Every final seed failed: {finals[0].error}. Raise --seeds.")
    return found


def answers_of(predictor: Predictor, x: Array) -> Array:
    """Undecoded, on every core. With blocks of a fixed size, cores cannot change the rounding."""
    blocks = np.array_split(x, -(-len(x) // _BLOCK))
    with job_threads(usable_cpus()) as team:
        runs = team.share(
            lambda run: [predictor.undecoded(part) for part in blocks[run]], len(blocks)
        )
    return np.vstack([answers for run in runs for answers in run])
