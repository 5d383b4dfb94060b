"""The record of a choice of model. This is where test rows are scored, once the choice is made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.model.model import Model
from orchestrator.records.conclusions import (
    Best,
    Confusion,
    DominantCell,
    Member,
    PredictorScores,
    SplitSummary,
    Summary,
)
from orchestrator.selection.baselines import applying, baseline_predictions
from orchestrator.selection.choice import Misses, RowPredictions, Selection, answers_of
from orchestrator.selection.seed_selection import find_best_by_output
from orchestrator.selection.uncertainty import rmse_intervals
from orchestrator.selection.verdict import (
    diagnose_excluded_cells,
    diagnose_shifts,
    scored_groups,
    verdicts,
)
from trainers.arrays import Array, root_mean_square
from trainers.record import Record
from trainers.targets.base import Metrics, Scores, Targets
from trainers.targets.label import Label
from trainers.targets.number import Number

_DOMINANT = 6.0  # times the other rows' RMSE, as well as more than all of them together
_FEWEST_ROWS = 5
_HURRIED = " Training was cut down to fit --time, so more time may give a better model."
_ROWS_FOR_OTHERS = 20_000  # of the test, for a predictor that was not picked: a blend is slow


def summarise(
    selection: Selection,
    model: Model,
    data: Dataset,
    counts: tuple[int, int, int],
    model_sha256: str,
    records: Sequence[Record],
) -> tuple[Summary, RowPredictions]:
    """`counts` are of trials, jobs and failed jobs. `records` are of the winner's peers."""
    finals, picked, targets = selection.finals, selection.picked, data.schema.outputs
    tested = {
        name: each.tested(data, None if name == picked else _ROWS_FOR_OTHERS)
        for name, each in selection.predictors.items()
    }
    predictors = {
        name: PredictorScores(
            len(each.predictor.members),
            each.validation.metrics,
            misses.metrics if (misses := tested[name]) else None,
        )
        for name, each in selection.predictors.items()
    }
    # Without a test, the baselines are scored on the very rows that validated the model.
    misses = tested[picked] or selection.predictors[picked].validation
    baselines = baseline_predictions(data, misses.parts)
    scores = [diagnosable(final.validation or {}, targets) for final in finals.peers]
    dominant, tame = _dominant_cells(data, misses)
    kept, training = model.predictor(), data.split.development
    fitted = kept.targets.decode(answers_of(kept, data.x))
    diagnoses = [
        *verdicts(data, tame, misses.actual, baselines),
        *diagnose_excluded_cells(data, fitted, misses),
    ]
    if data.split.in_order and len(data.split.test):
        diagnoses[:0] = diagnose_shifts(tame, selection.predictors[picked].validation)
    trial, winner = selection.lineage[0][0], finals.kept[0]
    best = Best(trial.number, None, trial.settings.flat(), trial.recipe)
    if selection.is_from_finals:
        diagnoses += finals.settings.diagnose(records, scores, targets.names)
        best = replace(best, seed=winner.seed, job=winner.key)
    summary = Summary(
        *counts,
        finals=finals.seeds,
        baselines={
            name: applying(targets.measure(misses.actual, each), targets, each)
            for name, each in baselines.items()
        },
        split=describe_split(data),
        notes=list(data.notes),
        picked=picked,
        why=selection.why + (_HURRIED if selection.hurried else ""),
        best=best,
        validation=predictors[picked].validation,
        test=predictors[picked].test,
        test_intervals=(_intervals(data, misses) or None) if tested[picked] else None,
        predictors=predictors,
        diagnoses=diagnoses,
        importance=model.importance,
        model_sha256=model_sha256,
        compact=finals.settings.flat() if selection.taught else None,
        refitted=selection.refitted is not None,
        confusion=confusions(targets, misses.actual, misses.predicted),
        dominant_cells=dominant if tested[picked] else {},
        training=targets.measure(data.y[training], fitted[training]),
        lineage=[Member(t.number, weight, t.describe()) for t, weight in selection.lineage],
        grid=selection.grid,
        seed_count=len(finals.candidates),
        best_by_output=find_best_by_output(finals.candidates) if selection.is_from_finals else {},
    )
    test = misses if len(data.split.test) else None
    return summary, RowPredictions(fitted, selection.predictors[picked].out_of_fold, test)


def diagnosable(metrics: Metrics, targets: Targets) -> Scores:
    """A job's training errors can be set beside its metrics only if both are in the same units."""
    return [each if targets.plain else {"rmse": None, "r2": None} for each in metrics.values()]


def confusions(targets: Targets, actual: Array, predicted: Array) -> dict[str, Confusion]:
    return {
        target.name: Confusion(target.spellings, target.confusion(*own).tolist())
        for target, *own in targets.each(actual, predicted)
        if isinstance(target, Label)
    }


def _intervals(data: Dataset, misses: Misses) -> dict[str, dict[str, list[float]]]:
    """Of the RMSE, for the numbers that have enough rows."""
    errors = misses.targets.reported_errors(misses.actual, misses.predicted)
    found = dict[int, list[float]]()
    for rows, outputs, dependence in scored_groups(data, misses):
        if (ends := rmse_intervals(errors[np.ix_(rows, outputs)], dependence)) is not None:
            found |= dict(zip(outputs.tolist(), ends.tolist(), strict=True))
    numbers = ((n, t) for n, t in enumerate(misses.targets) if isinstance(t, Number))
    return {target.name: {"rmse": found[index]} for index, target in numbers if index in found}


def _dominant_cells(data: Dataset, misses: Misses) -> tuple[dict[str, DominantCell], Misses]:
    """Also the misses without any such cell that is wild itself, and so says nothing of a model."""
    found, targets, tame = {}, misses.targets, misses.actual.copy()
    for index, (target, actual, predicted) in enumerate(targets.each(tame, misses.predicted)):
        squares = target.reported_errors(actual, predicted) ** 2
        known = np.flatnonzero(~np.isnan(squares))
        if not isinstance(target, Number) or len(known) < _FEWEST_ROWS:
            continue
        *rest, worst = known[np.argsort(squares[known])]
        own = np.abs(target.errors(actual, predicted))  # a relative output's may be ordinary
        usual = own[worst] <= _DOMINANT * root_mean_square(own[rest])
        if squares[worst] > squares[rest].sum() and not usual:
            without = Targets([target]).measure(actual[rest], predicted[rest])[target.name]
            row = data.source_row(misses.rows[worst], index) + 1
            found[target.name] = DominantCell(row, value := float(actual[worst, 0]), without)
            if abs(value - np.median(actual[rest])) > np.ptp(actual[rest]):
                actual[worst] = np.nan
    return found, replace(misses, actual=tame)


def describe_split(dataset: Dataset) -> SplitSummary:
    split = dataset.split
    rows = len(split.development) + len(split.test)
    counts = rows, len(split.test), len(split.folds)
    return SplitSummary(split.kind, split.reason, *counts, split.cross_validated, split.test_source)
