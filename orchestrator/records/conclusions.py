"""How a sweep or a comparison ended. The fields are the keys that `--json` prints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from orchestrator.console.text import number, share
from trainers.diagnose import Diagnosis
from trainers.ranges import Values
from trainers.targets.base import Metrics, main_metric

METRIC_NAMES = {"rmse": "RMSE", "mse": "MSE", "mae": "MAE", "mape": "MAPE %", "r2": "R²"} | {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "log_loss": "Log loss",
    "auc": "AUC",
}
_SLIGHT_GAIN = 0.95  # of a baseline's error


@dataclass(frozen=True)
class SplitSummary:
    kind: str
    reason: str
    rows: int
    test_rows: int
    folds: int
    cross_validated: bool = False  # whether the test figures come from the folds
    test_source: str | None = None  # the file or sheet of the test rows, if they were given


@dataclass(frozen=True)
class Final:
    """One seed: of a sweep's finals, with validation errors, or of a variant, on test rows."""

    seed: int
    key: str
    trial: int
    score: float
    validation: Metrics | None = None
    test: Metrics | None = None
    label: str | None = None


@dataclass(frozen=True)
class Conclusion:
    trials: int
    jobs: int
    failed_jobs: int
    finals: list[Final]
    baselines: dict[str, Metrics]
    split: SplitSummary
    notes: list[str]
    selection: int = field(default=0, kw_only=True, compare=False)  # its number in the ledger


@dataclass(frozen=True)
class Best:
    """The winning seed and its `job` key. For a model made from an ensemble, `trial` is the
    member of most weight."""

    trial: int
    seed: int | None
    settings: Values
    recipe: str | None = None
    job: str | None = None


@dataclass(frozen=True)
class Member:
    """A trial that the model was made from, and its mean weight over the outputs."""

    trial: int
    weight: float
    description: str


@dataclass(frozen=True)
class GridCell:
    """The scores of the seeds of one recipe and hidden size, all on the same validation rows."""

    recipe: str | None
    hidden: int | None
    job_count: int
    mean: float | None
    std: float | None
    best: float | None


@dataclass(frozen=True)
class PredictorScores:
    networks: int
    validation: Metrics
    test: Metrics | None


@dataclass(frozen=True)
class Confusion:
    """`counts` is actual x predicted class."""

    classes: list[str]
    counts: list[list[int]]


@dataclass(frozen=True)
class DominantCell:
    """A scored cell that makes most of an output's error, and the metrics of the other rows."""

    row: int  # from 1, in the table as read
    value: float
    without: dict[str, float | None]

    def in_words(self, target: str) -> str:
        rmse, r2 = number(self.without["rmse"]), share(self.without["r2"])
        return (
            f"One cell makes most of the error of {target}: {self.value:g} in data row {self.row}. "
            f"Without it, the RMSE is {rmse} and R2 is {r2}."
        )


@dataclass(frozen=True)
class Summary(Conclusion):
    """A choice of model. `validation` and `test` are those of the picked predictor."""

    picked: str
    why: str
    best: Best
    validation: Metrics
    test: Metrics | None
    test_intervals: dict[str, dict[str, list[float]]] | None
    predictors: dict[str, PredictorScores]
    diagnoses: list[Diagnosis]
    importance: dict[str, dict[str, float]]
    model_sha256: str
    compact: Values | None = None  # the settings of the compact model's networks
    refitted: bool = False  # whether the model was trained again once it had been scored
    confusion: dict[str, Confusion] = field(default_factory=dict)
    dominant_cells: dict[str, DominantCell] = field(default_factory=dict)
    training: Metrics | None = None  # of the model that is kept, on the non-test rows
    lineage: list[Member] = field(default_factory=list)
    grid: list[GridCell] = field(default_factory=list)
    seed_count: int = 0  # the N of best-of-N
    best_by_output: dict[str, Final] = field(default_factory=dict)  # among those seeds

    def describe_lineage(self, max_members: int | None = None) -> str:
        """Return the trials that the model was made from, with their weights."""
        shown = self.lineage[:max_members]
        parts = [f"trial {m.trial} ({m.description}) at {m.weight:.0%}" for m in shown]
        if omitted_count := len(self.lineage) - len(shown):
            parts.append(f"{omitted_count} more")
        return "; ".join(parts)

    @property
    def best_cell(self) -> GridCell | None:
        """The cell of `grid` that has the lowest score."""
        scored = (cell for cell in self.grid if cell.job_count)
        return min(scored, key=lambda cell: cell.best or 0.0, default=None)

    @property
    def unlearnt(self) -> list[str]:
        """The outputs for which the model is hardly better than a constant."""
        ours = self.test or self.validation
        constant = self.baselines.get("mean", {}) | self.baselines.get("majority", {})
        return [name for name in constant if _no_better(ours[name], constant[name], _SLIGHT_GAIN)]

    @property
    def unbeaten(self) -> dict[str, list[str]]:
        """Per baseline, the outputs on which the model is no better."""
        ours = self.test or self.validation
        found = {
            name: [target for target in theirs if _no_better(ours[target], theirs[target])]
            for name, theirs in self.baselines.items()
        }
        return {name: targets for name, targets in found.items() if targets}


def _no_better(ours: Mapping[str, Any], theirs: Mapping[str, Any], share: float = 1.0) -> bool:
    name = main_metric(ours)
    return ours[name] is not None and ours[name] >= share * theirs[name]


@dataclass(frozen=True)
class VariantScores:
    """Means over the seeds that succeeded; None if none did."""

    test: Metrics | None
    test_std: Metrics | None
    score: float | None
    score_std: float | None
    seeds: int
    evaluations: float | None
    epochs: float | None
    seconds: float | None
    twin: str | None
    settings: Values
    diagnoses: list[Diagnosis]


@dataclass(frozen=True)
class Paired:
    """A mean difference over seeds, its 95% interval, and the paired t-test's p.

    With `p_holm`, the interval is widened by the same adjustment.
    """

    difference: float
    percent: float | None
    interval: list[float] | None = None
    p: float | None = None
    p_holm: float | None = None


@dataclass(frozen=True)
class Difference:
    recipe: str
    against: str
    seeds: int
    score: Paired
    rmse: dict[str, Paired]  # for a label, of the log loss
    verdict: str


@dataclass(frozen=True)
class Comparison(Conclusion):
    seeds: int
    recipes: dict[str, VariantScores]
    differences: list[Difference]
    baseline_scores: dict[str, float]
    ranking: list[str] = field(default_factory=list)  # by mean score, the winner first
