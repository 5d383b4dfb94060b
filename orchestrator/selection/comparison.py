"""Score every network of a comparison on the test rows, and sum up over seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.errors import InputError
from orchestrator.records.conclusions import Comparison, Difference, Final, Paired, VariantScores
from orchestrator.records.jobs import Outcome
from orchestrator.records.scores import Scorer
from orchestrator.search.variants import Variant
from orchestrator.selection.baselines import applying, baseline_predictions
from orchestrator.selection.choice import Load
from orchestrator.selection.paired import adjust_interval, deviation, holm, mean, paired, verdict
from orchestrator.selection.summary import describe_split, diagnosable
from trainers.arrays import Array
from trainers.diagnose import SCORED_ROWS
from trainers.targets.base import Metrics, Targets, main_metric
from trainers.targets.number import Number


@dataclass(frozen=True)
class Run:
    """One seed of one variant. `test` also has a "within T" share for each tolerance."""

    outcome: Outcome
    score: float
    test: Metrics


Runs = dict[str, dict[int, Run]]
"""{label: {seed: run}}, without the seeds that failed."""


@dataclass(frozen=True)
class Judge:
    """Scores predictions of the test rows."""

    data: Dataset
    scorer: Scorer
    tolerances: Sequence[float]

    def runs(self, outcomes: dict[str, list[Outcome]], load: Load) -> Runs:
        x, decode = self.data.x[self.data.split.test], self.scorer.targets.decode
        runs = {
            label: {
                seed: Run(outcome, *self.scored(decode(load(outcome.job.key).predict(x))))
                for seed, outcome in enumerate(seeds)
                if outcome.error is None
            }
            for label, seeds in outcomes.items()
        }
        if not all(np.isfinite(run.score) for seeds in runs.values() for run in seeds.values()):
            raise InputError("The metric is not finite on the test rows. Use another metric.")
        return runs

    def scored(self, predicted: Array) -> tuple[float, Metrics]:
        actual = self.data.y[self.data.split.test]
        sums = self.scorer.sums(actual, predicted)
        metrics = self.scorer.metrics(sums)
        for target, ours, theirs in self.scorer.targets.each(predicted, actual):
            misses = np.abs(ours - theirs)[~np.isnan(theirs)]
            for tolerance in self.tolerances if isinstance(target, Number) else ():
                share = 100 * float(np.mean(misses <= tolerance)) if len(misses) else None
                metrics[target.name][f"within {tolerance:g}"] = share
        return self.scorer.score(sums), metrics

    def baselines(self) -> dict[str, tuple[float, Metrics]]:
        """One that does not apply to every output has no score."""
        predictions, found = baseline_predictions(self.data), {}
        if self.tolerances and "mean" in predictions:
            # Where outputs are grades, one fixed answer is within a tolerance surprisingly often.
            median = np.nanmedian(self.data.y[self.data.split.development], axis=0)
            predictions["median"] = 0 * predictions["mean"] + median
        for name, predicted in predictions.items():
            score, metrics = self.scored(predicted)
            found[name] = score, applying(metrics, self.scorer.targets, predicted)
        return found


def compare_runs(
    judge: Judge, variants: Sequence[Variant], runs: Runs, jobs: tuple[int, int], seeds: int
) -> Comparison:
    baselines = judge.baselines()
    finals = [
        Final(seed, run.outcome.job.key, number, run.score, test=run.test, label=label)
        for number, (label, each) in enumerate(runs.items())
        for seed, run in each.items()
    ]
    means = {
        label: np.mean([run.score for run in own.values()]) for label, own in runs.items() if own
    }
    ranking = sorted(means, key=means.__getitem__)
    return Comparison(
        len(variants),
        *jobs,
        finals=sorted(finals, key=lambda final: final.seed),  # more seeds only add to the end
        baselines={name: metrics for name, (_, metrics) in baselines.items()},
        split=describe_split(judge.data),
        notes=list(judge.data.notes),
        seeds=seeds,
        recipes={
            v.label: _scores(v, [*runs[v.label].values()], judge.scorer.targets) for v in variants
        },
        differences=_differences(variants, runs, ranking),
        ranking=ranking,
        baseline_scores={n: score for n, (score, _) in baselines.items() if np.isfinite(score)},
    )


def _scores(variant: Variant, runs: list[Run], targets: Targets) -> VariantScores:
    records, scores = [run.outcome.record for run in runs], [run.score for run in runs]
    tests = [diagnosable(run.test, targets) for run in runs]
    diagnoses = variant.settings.diagnose(records, tests, list(runs[0].test) if runs else [])
    return VariantScores(
        test=_over_seeds(runs, mean),
        test_std=_over_seeds(runs, deviation),
        score=mean(scores),
        score_std=deviation(scores),
        seeds=len(runs),
        evaluations=mean([record.get("evaluations") for record in records]),
        epochs=mean([record.get("epochs") for record in records]),
        # The median, since a worker's first job may also have to load compiled code.
        seconds=float(np.median([run.outcome.seconds for run in runs])) if runs else None,
        twin=variant.twin,
        settings=variant.settings.flat(),
        diagnoses=[
            replace(d, finding=d.finding.replace(SCORED_ROWS, "test rows")) for d in diagnoses
        ],
    )


def _over_seeds(
    runs: list[Run], statistic: Callable[[list[float | None]], float | None]
) -> Metrics | None:
    if not runs:
        return None
    return {
        target: {name: statistic([run.test[target][name] for run in runs]) for name in metrics}
        for target, metrics in runs[0].test.items()
    }


def _differences(variants: Sequence[Variant], runs: Runs, ranking: list[str]) -> list[Difference]:
    """Each swarm against its twin, any other against the first, and the winner against all."""
    first, twins = variants[0].label, {item.twin for item in variants}
    pairs = [(item.label, item.twin) for item in variants if item.twin]
    pairs += [(item.label, first) for item in variants[1:] if item.label not in twins]
    pairs += [(ranking[0], other) for other in ranking[1:] if (other, ranking[0]) not in pairs]
    found = [
        _difference(ours, theirs, runs)
        for ours, theirs in dict.fromkeys(pairs)
        if runs[ours].keys() & runs[theirs].keys()
    ]
    tested = {n: item.score.p for n, item in enumerate(found) if item.score.p is not None}
    for n, p in zip(tested, holm([*tested.values()]), strict=True):
        score = adjust_interval(replace(found[n].score, p_holm=p), found[n].seeds)
        found[n] = replace(found[n], score=score, verdict=verdict(score.difference, p))
    return found


def _difference(ours: str, theirs: str, runs: Runs) -> Difference:
    seeds = [seed for seed in runs[ours] if seed in runs[theirs]]

    def of(value: Callable[[Run], Any]) -> Paired:
        return paired(*([value(runs[label][seed]) for seed in seeds] for label in (ours, theirs)))

    def error(target: str) -> Paired:
        return of(lambda run: run.test[target][main_metric(run.test[target])])

    first = runs[ours][seeds[0]].test
    by_target = {t: error(t) for t, own in first.items() if own[main_metric(own)] is not None}
    return Difference(
        ours, theirs, len(seeds), of(lambda run: run.score), by_target, "too few seeds"
    )
