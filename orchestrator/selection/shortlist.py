"""The blend and the best single network, from decided trials. Test rows play no part."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.model.predictor import Predictor, ranked_errors
from orchestrator.records.conclusions import Final
from orchestrator.records.jobs import (
    ALL_ROWS,
    Job,
    Outcome,
    Trial,
    derive_seed,
    ranked,
    trial_job_key,
)
from orchestrator.records.scores import Scorer
from orchestrator.selection.baselines import Parts
from orchestrator.selection.blend import blended, refit_factors, whole_design_factors
from orchestrator.selection.candidates import Blend, Candidates, is_logistic
from orchestrator.selection.choice import Finals, Load, Misses, Selection, Validated
from orchestrator.selection.spread import Answers, Learn, learnt_spread
from orchestrator.selection.uncertainty import drift_factors
from orchestrator.selection.verdict import scored_groups
from trainers.arrays import Array, by_size
from trainers.families.dense.family import Dense
from trainers.families.pupil.made_up import fills_a_box, made_up_inputs
from trainers.fitted.base import Fitted
from trainers.network.threads import job_threads

# Each grows with the trials, so that a longer search has more to blend: (trials, how many).
_CANDIDATES = ((0, 24), (64, 24), (1000, 96))
_MEMBERS = ((0, 8), (32, 8), (256, 16), (1000, 32))
_JUDGING_ROWS = 12_000  # over all folds
_PROBES = 400  # made-up inputs
_VOICES = 6  # candidates whose disagreement widens an interval
_SOME_LINE = 0.1  # of an output's weight
_EXTRA_REFITS = 4  # shared out by weight, so that no blend leans on one unscored seed


class Shortlist:
    """The best trials, and their errors on each fold's validation rows, end to end."""

    def __init__(
        self,
        trials: Sequence[Trial],
        data: Dataset,
        folds: Parts,
        scorer: Scorer,
        load: Load,
        seed: int,
    ) -> None:
        """A trial must be complete. `folds` are the rows that its jobs trained and scored on."""
        self._trials, self._data, self._folds, self._scorer = trials, data, folds, scorer
        self._load, self._seed, self.lends = load, seed, False
        step = -(-sum(len(scored) for _, scored in folds) // _JUDGING_ROWS)
        self._judged = [(train, scored[::step]) for train, scored in folds]
        rows = np.concatenate([scored for _, scored in self._judged])
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        weighing = (t for t in trials if t.state == "complete" and t.settings.weighs_evidence)
        trusted = next((t for t in weighing if fills_a_box(data.x[data.split.development])), None)
        eligible = trials
        if data.shape.in_order and _is_trending(data, self._judged):
            # The others validate about as well one fold ahead, and fall behind further on.
            eligible = [trial for trial in ranked(trials) if trial.settings.has_line] or trials
            trusted = trusted if any(trial is trusted for trial in eligible) else None
        leading, most = _leading(eligible, trusted), int(by_size(len(trials), _MEMBERS))
        answers = np.array([self._answers_of(trial) for trial in leading])
        self._candidates = Candidates(
            leading, scorer.targets, answers, data.y[rows], weights / weights.mean(), most, trusted
        )
        self._blend, self._extra_refits = self._candidates.blend(), _EXTRA_REFITS
        self.network = min(leading, key=_network_rank)

    def without_rows(self, most: int) -> Shortlist | None:
        """The same for a blend of a few networks that hold no rows; None if there are none."""
        candidates = self._candidates.few(lambda trial: not trial.settings.holds_rows, most)
        if not candidates.trials:
            return None
        few = copy(self)
        few._candidates, few._blend, few._extra_refits = candidates, candidates.blend(), 0
        return few

    def without_refits(self) -> Shortlist:
        """The same, where each trial lends the model of one of its own jobs."""
        lending = copy(self)
        lending.lends = True
        return lending

    @property
    def validation(self) -> Misses:
        """The blend's."""
        return Misses.of(self._data, self._judged, self._blend.predict(self._candidates.answers))

    @property
    def lineage(self) -> list[tuple[Trial, float]]:
        """The blend's trials and their mean weights, the largest first."""
        weights = [(trial, float(share.mean())) for trial, share in self._members]
        return sorted(weights, key=lambda member: -member[1])

    @property
    def follows_line(self) -> bool:
        """Whether the blend goes on in a line beyond ordered rows."""
        lines = (share for trial, share in self._members if trial.settings.has_line)
        return self._data.shape.in_order and bool(np.max(sum(lines)) > _SOME_LINE)

    @property
    def _members(self) -> list[tuple[Trial, Array]]:
        pairs = zip(self._candidates.trials, self._blend.shares, strict=True)
        return [(trial, share) for trial, share in pairs if share.any()]

    def refit_jobs(self, fold: int = ALL_ROWS) -> list[Job]:
        return [job for member in self._members for job in self._refits(*member, fold)]

    def blend_members(self, refits: Sequence[Outcome]) -> dict[str, Array]:
        """Shares by job. A trial's refits share its weight; without any, its own job has it."""
        weights = dict[str, Array]()
        for trial, share in self._members:
            keys = [each.job.key for each in refits if _is_refit(each, trial)]
            keys = keys or [trial_job_key(trial.number, self._data.split.final)]
            for key in keys:  # trials with equal settings have the same refits
                weights[key] = weights.get(key, 0) + share / len(keys)
        return weights

    def blend(self, refits: Sequence[Outcome]) -> Validated:
        members = tuple((self._load(k), share) for k, share in self.blend_members(refits).items())
        firsts, errors = self._scorer.targets.starts, self._candidates.errors
        factors = refit_factors(errors, self._blend.shares, self._new_rows())[firsts]
        predictor, validation = Predictor(self._blend.targets, members), self.validation
        estimate = self._chosen_anew(Candidates.blend)
        out_of_fold = estimate or validation
        if estimate and self._candidates.trusted:
            departure = self._fold_departure(predictor)[firsts]
            whole = whole_design_factors(estimate.errors, departure)
            # Intervals take half of that, since so few errors may be small by luck.
            estimate, factors = estimate.stretched(whole), np.minimum(factors, np.sqrt(whole))
        return Validated(predictor, validation, estimate, factors * validation.errors, out_of_fold)

    def with_intervals(self, chosen: Selection, learn: Learn) -> Selection:
        """The picked predictor's errors shape the spread, and each one's own set its scale."""
        spread = self._spread(chosen.predictors[chosen.picked].expected, learn)
        scales = np.exp(spread.predict(self._data.x[self.validation.rows])) if spread else 1

        def calibrated(each: Validated) -> Validated:
            scaled = each.expected / scales
            for rows, outputs, dependence in scored_groups(self._data, self.validation):
                if dependence.ordered:
                    scaled[:, outputs] *= drift_factors(scaled[np.ix_(rows, outputs)], dependence)
            errors = ranked_errors(scaled)
            return replace(each, predictor=replace(each.predictor, errors=errors, spread=spread))

        return replace(chosen, predictors={n: calibrated(p) for n, p in chosen.predictors.items()})

    def single_job(self) -> Job:
        """The best network on all non-test rows, where the finals are the compact model's."""
        trial, seed = self.network, derive_seed(self._seed, "refit", 0)
        return Job("refit", trial.number, 0, trial.settings, ALL_ROWS, seed)

    def single(self, refit: Outcome | None = None) -> Validated:
        own = trial_job_key(self.network.number, self._data.split.final)
        return self._single(refit.job.key if refit and not refit.error else own, self.network)

    def final_jobs(self, count: int) -> list[Job]:
        best, fold = self.network, self._data.split.final
        seeds = [derive_seed(self._seed, "final", n) for n in range(count)]
        return [Job("final", best.number, n, best.settings, fold, s) for n, s in enumerate(seeds)]

    def is_rival(self, trial: Trial) -> bool:
        """Return whether the seeds of `trial` compete with the final seeds of `network`.

        Where the folds stand in for a test, one of them is too small to overrule them all.
        """
        if self._data.split.cross_validated:
            return trial.number == self.network.number
        is_same_kind = _network_rank(trial)[0] == _network_rank(self.network)[0]
        return trial.state == "complete" and is_same_kind

    def best_of(
        self, final_seeds: list[Final], trial_seeds: list[Final]
    ) -> tuple[Validated, Finals]:
        """The best-of-N among seeds that were all scored on the final fold."""
        data, candidates = self._data, trial_seeds + final_seeds
        won = min(candidates, key=lambda seed: seed.score)
        trial, fold = self._trials[won.trial], self._folds[data.split.final]
        single = self._single(won.key, trial)
        misses = Misses.of(data, [fold], single.predictor.predict(data.x[fold[1]]))
        finals = Finals(trial, trial.settings, final_seeds, candidates, [won])
        return replace(single, validation=misses), finals

    def _single(self, key: str, trial: Trial) -> Validated:
        answers, kind = self._answers_of(trial)[None], _network_rank(trial)[0]
        own = replace(self._candidates, trials=[trial], answers=answers, trusted=None)
        alone = own.alone(trial)
        members = ((self._load(key), np.ones(alone.shares.shape[1])),)

        def best(others: Candidates) -> Blend:
            return others.best_alone(lambda t: _network_rank(t)[0] == kind, self._scorer.spread)

        predictor = Predictor(alone.targets, members)
        misses = Misses.of(self._data, self._judged, alone.predict(answers))
        estimate = self._chosen_anew(best)
        return Validated(predictor, misses, estimate, misses.errors, estimate or misses)

    def _spread(self, errors: Array, learn: Learn) -> Fitted | None:
        """None if every output is a label, which has no interval."""
        data, candidates = self._data, self._candidates
        if candidates.targets.labels.all():
            return None
        voices, firsts = candidates.voices(_VOICES), candidates.targets.starts
        heard = np.flatnonzero((voices + self._blend.shares).any(axis=1)).tolist()

        def summed_up(x: Array, answers: Array) -> Answers:
            values = blended(answers, self._blend.shares[heard])
            doubt = np.sqrt(blended((answers - values) ** 2, voices[heard]))
            return Answers(x, values[:, firsts], doubt[:, firsts])

        def answer(x: Array) -> Answers:
            keys = (trial_job_key(candidates.trials[n].number, data.split.final) for n in heard)
            return summed_up(x, np.array([self._load(key).predict(x) for key in keys]))

        judged = summed_up(data.x[self.validation.rows], candidates.answers[heard])
        rng = np.random.default_rng(derive_seed(self._seed, "spread"))
        training = data.x[rng.permutation(data.split.development)[:_JUDGING_ROWS]]
        with job_threads(1):  # so that the number of cores cannot change the rounding
            return learnt_spread(judged, errors, training, answer, data.schema, rng, learn)

    def _chosen_anew(self, choose: Callable[[Candidates], Blend]) -> Misses | None:
        """Each fold's predictions, by a blend that the other folds chose."""
        if not self._data.split.cross_validated:
            return None
        sizes, candidates = [len(rows) for _, rows in self._judged], self._candidates
        every = np.arange(sum(sizes))
        predicted = [
            choose(candidates.of_rows(np.delete(every, own))).predict(candidates.answers[:, own])
            for own in np.split(every, np.cumsum(sizes)[:-1])
        ]
        return Misses.of(self._data, self._judged, np.concatenate(predicted))

    def _fold_departure(self, whole: Predictor) -> Array:
        """Per column, the mean squared difference of the folds' blends from that of all rows."""
        rng = np.random.default_rng(derive_seed(self._seed, "lesson"))
        x = made_up_inputs(self._data.x[self._data.split.development], _PROBES, rng)
        answers = []
        for fold in range(len(self._folds)):
            members = [(self._load(trial_job_key(t.number, fold)), s) for t, s in self._members]
            answers.append(replace(whole, members=tuple(members)).undecoded(x))
        return np.asarray(((np.array(answers) - whole.undecoded(x)) ** 2).mean(axis=(0, 1)))

    def _answers_of(self, trial: Trial) -> Array:
        keys = (trial_job_key(trial.number, fold) for fold in range(len(self._judged)))
        pairs = zip(map(self._load, keys), self._judged, strict=True)
        return np.concatenate([fitted.predict(self._data.x[rows]) for fitted, (_, rows) in pairs])

    def _refits(self, trial: Trial, share: Array, fold: int = ALL_ROWS) -> list[Job]:
        """None on the non-test rows if the trial takes only a sample of them in any case."""
        settings, shape = trial.settings, self._data.shape
        if fold == ALL_ROWS and (self.lends or settings.trained_rows(shape) < shape.rows):
            return []
        extra = int(self._extra_refits * share.mean()) if settings.seeds_differ else 0
        seeds = [derive_seed(self._seed, "refit", n) for n in range(1 + extra)]
        return [Job("refit", trial.number, n, settings, fold, s) for n, s in enumerate(seeds)]

    def _new_rows(self) -> Array:
        """Per column, the share of the blend's training rows that the scored jobs did not have."""
        refitted = sum(share for trial, share in self._members if self._refits(trial, share))
        return np.asarray((1 - self._data.shape.rows / self._data.shape.all_rows) * refitted)


def _is_refit(outcome: Outcome, trial: Trial) -> bool:
    return outcome.error is None and outcome.job.trial == trial.number


def _network_rank(trial: Trial) -> tuple[tuple[bool, bool], float]:
    """A dense network if there is one; else rather a model that holds no rows."""
    return (trial.settings.holds_rows, not isinstance(trial.settings, Dense)), trial.score or 0.0


def _is_trending(data: Dataset, folds: Parts) -> bool:
    """Whether most validation values of some output lie beyond the range of their training rows."""
    y = data.y[:, data.schema.outputs.classes < 0]
    beyond = [
        (y[scored] < np.fmin.reduce(y[train])) | (y[scored] > np.fmax.reduce(y[train]))
        for train, scored in folds
    ]
    return bool((np.vstack(beyond).mean(axis=0) > 0.5).any())


def _leading(trials: Sequence[Trial], trusted: Trial | None) -> list[Trial]:
    """The best trial, then the best of each region in turn: unlike models blend best."""
    counts: Counter[str] = Counter()

    def place(trial: Trial) -> int:
        counts[region := trial.settings.region.name] += 1
        return 1 if trial is trusted or is_logistic(trial) else counts[region]

    return sorted(ranked(trials), key=place)[: int(by_size(len(trials), _CANDIDATES))]
