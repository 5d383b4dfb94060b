"""Compare seeds that were scored on the same validation rows."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from orchestrator.records.conclusions import Final, GridCell
from orchestrator.records.jobs import Outcome, Trial
from orchestrator.records.scores import Scorer
from trainers.arrays import Shape
from trainers.targets.base import main_metric


def score_seeds(
    outcomes: Sequence[Outcome], scorer: Scorer, fold_count: int, repeats: int
) -> list[Final]:
    """Return the score and metrics of each of `outcomes` that succeeded."""
    return [
        Final(
            outcome.job.get_seed_number(fold_count, repeats),
            outcome.job.key,
            outcome.job.trial,
            scorer.score(outcome.sums),
            scorer.metrics(outcome.sums),
        )
        for outcome in outcomes
        if outcome.sums is not None
    ]


def find_best_by_output(seeds: Sequence[Final]) -> dict[str, Final]:
    """Return, for each output, the seed with its lowest RMSE or log loss."""
    errors = defaultdict(list)
    for index, seed in enumerate(seeds):
        for output, metrics in (seed.validation or {}).items():
            if (error := metrics[main_metric(metrics)]) is not None:
                errors[output].append((error, index))
    return {output: seeds[min(pairs)[1]] for output, pairs in errors.items()}


def summarize_grid(trials: Sequence[Trial], seeds: Sequence[Final], shape: Shape) -> list[GridCell]:
    """Return the statistics of `seeds` for each recipe and hidden size that `trials` have."""
    cells = [(trial.recipe, trial.settings.units(shape)) for trial in trials]
    scores: dict[tuple[str | None, int | None], list[float]] = {cell: [] for cell in cells}
    for seed in seeds:
        scores[cells[seed.trial]].append(seed.score)
    recipes = [*dict.fromkeys(recipe for recipe, _ in cells)]
    order = sorted(scores, key=lambda cell: (recipes.index(cell[0]), cell[1] or 0))
    return [_summarize_cell(*cell, scores[cell]) for cell in order]


def _summarize_cell(recipe: str | None, hidden: int | None, scores: list[float]) -> GridCell:
    mean = fmean(scores) if scores else None
    deviation = stdev(scores) if len(scores) > 1 else None
    return GridCell(recipe, hidden, len(scores), mean, deviation, min(scores, default=None))
