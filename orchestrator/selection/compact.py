"""The compact model: a lesson from the blend, the smallest faithful pupil, and the best seed."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from orchestrator.cluster.capacity import usable_cpus
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.data.prepare.split import FEW_ROWS
from orchestrator.model.predictor import Predictor
from orchestrator.records.conclusions import Final
from orchestrator.records.jobs import ALL_ROWS, Job, Lesson, Outcome, derive_seed
from orchestrator.records.scores import Scorer
from orchestrator.selection.choice import Finals, Load, Misses, Validated, answers_of, succeeded
from orchestrator.selection.shortlist import Shortlist
from trainers.arrays import Array, Shape, root_mean_square
from trainers.families.base import Family, sample
from trainers.families.pupil.made_up import carried_on, made_up_inputs, making_up_seconds
from trainers.families.pupil.sizes import lesson_size, paying_seeds, pupils
from trainers.families.savings import hurried
from trainers.fitted.base import Fitted

# A pupil's loss is the share by which its error should exceed its teacher's.
_FAITHFUL = 0.005
_FAITHFUL_ON_FEW_ROWS = 0.003  # where validation, with rows missing, makes the teacher look worse
_WORTH_A_NETWORK = 0.002  # the fall in loss for which another seed joins the model
MOST_NETWORKS = 4
_CLEAR_LOSS = 0.05  # to the trials' own networks, beyond which those are the model
_EXACT = 1e-3  # of an output's spread: no pupil is asked to beat such an error
_ROUND = 2  # sizes tried at a time; were it the number of workers, that would change the model
_CHECKED = 2000  # made-up inputs that no pupil sees
_MOST_ROWS = 40_000  # near which inputs are made up
_FEWEST_POINTS = 1000
_LONG = 100_000  # rows, all of which the model must still predict in a hurry
_MULTIPLY = 6e-11  # seconds for one of a teacher's
_CELL_WORK = 500  # multiplications that take as long as one input's features


class Teaching:
    """What a blend teaches about the neighbourhood of some rows, and how well pupils learnt it."""

    def __init__(
        self,
        teacher: Validated,
        members: Mapping[str, Array],
        leaders: Shortlist,
        data: Dataset,
        rows: Array,
        scorer: Scorer,
        load: Load,
        seed: int,
        most_seconds: float = math.inf,
    ) -> None:
        """`members` are the teacher's shares by job. Making the lesson may take `most_seconds`."""
        self._teacher, self._best, self._data = teacher, leaders.lineage[0][0], data
        self._scorer, self._load, self._seed = scorer, load, seed
        own = teacher.validation.sizes
        self._error = np.maximum(own, _EXACT * scorer.spread)
        self._bar = _FAITHFUL if len(rows) >= FEW_ROWS else _FAITHFUL_ON_FEW_ROWS
        usual = lesson_size(data.shape, teacher.predictor.work)
        points = _affordable_points(data.shape, teacher.predictor, usual, most_seconds)
        self.was_hurried = points < usual
        self._shape = replace(data.shape, rows=points, parts=1)
        x = _made_up(data, rows, points, np.random.default_rng(derive_seed(seed, "lesson")))
        y = answers_of(teacher.predictor, x)
        self._checked = x[:_CHECKED], teacher.predictor.targets.decode(y[:_CHECKED].copy())
        made_of = repr([len(rows), *((key, share.tolist()) for key, share in members.items())])
        made_of += f" {points} points" if points < lesson_size(data.shape) else ""
        name = hashlib.sha256(made_of.encode()).hexdigest()
        self._lesson = Lesson(name, x[_CHECKED:], y[_CHECKED:])
        path = {"path": "linear" if leaders.follows_line else "none"}
        sizes = pupils(data.shape, float((own / scorer.spread).min()))
        self._losses: dict[str, float] = {}
        self._untried: list[Family] = [pupil.model_copy(update=path) for pupil in sizes]

    def seconds(self, pupil: Family) -> float:
        return pupil.seconds(self._shape)

    def hurry(self, room: float, workers: int, more_seeds: int) -> None:
        """Cut the dearest pupils down until every size and those seeds fit into the `room`."""
        costs = np.array([*map(self.seconds, self._untried)])

        def span(cap: float) -> float:
            each = np.minimum(costs, cap)
            rounds = np.split(each, range(_ROUND, len(each), _ROUND))
            sizing = sum(max(own.max(), own.sum() / workers) for own in rounds)
            return float(sizing + -(-more_seeds // workers) * each.max())

        cap = costs.max()
        while span(cap) > room:
            cap, self.was_hurried = 0.9 * cap, True
        self._untried = [hurried(pupil, self._shape, cap) for pupil in self._untried]

    def next_sizes(self, tried: Sequence[Outcome]) -> list[Job]:
        """Larger pupils to try; none once one is faithful. Each is also its size's first seed."""
        if any(self._loss_of(each) <= self._bar for each in tried if each.error is None):
            return []
        return [self._job(pupil, 0) for pupil in self._untried[len(tried) :][:_ROUND]]

    def size(self, tried: Sequence[Outcome]) -> Family:
        """The smallest that is faithful, or else nearly as faithful as any."""
        losses = {each.job.settings: self._loss_of(each) for each in succeeded(tried)}
        least = min(losses.values())
        bar = self._bar if least <= self._bar else least + _WORTH_A_NETWORK
        return next(pupil for pupil, loss in losses.items() if loss <= bar)

    def paying_seeds(self, tried: Sequence[Outcome]) -> int:
        """Of that size."""
        faithful = min(map(self._loss_of, succeeded(tried))) <= self._bar
        return paying_seeds(self._shape, self.seconds(self.size(tried)), faithful)

    def final_jobs(self, pupil: Family, count: int) -> list[Job]:
        return [self._job(pupil, index) for index in range(count)]

    def best_of(self, outcomes: Sequence[Outcome]) -> tuple[Validated, Finals, str]:
        """The best seed or, if unfaithful, the mean of the best few; and its cost in words."""
        taught = succeeded(outcomes)
        answers = np.array([self._answers_of(each) for each in taught])
        seeds = [self._final(e, self._gap(own)) for e, own in zip(taught, answers, strict=True)]
        kept = [min(range(len(seeds)), key=lambda index: seeds[index].score)]

        def loss(indices: list[int]) -> float:
            return self._loss(self._gap(answers[indices].mean(axis=0)))

        most = 1 if self.was_hurried and len(self._data.x) > _LONG else MOST_NETWORKS
        while loss(kept) > self._bar and len(kept) < min(most, len(seeds)):
            more = min(([*kept, n] for n in range(len(seeds)) if n not in kept), key=loss)
            if loss(kept) - loss(more) < _WORTH_A_NETWORK:
                break
            kept = more
        share = np.full(answers.shape[2], 1 / len(kept))
        members = tuple((self._load(seeds[index].key), share) for index in kept)
        gaps = self._gaps(answers[kept].mean(axis=0))
        settings = taught[0].job.settings
        finals = Finals(self._best, settings, seeds, seeds, [seeds[index] for index in kept])
        return self._validated(members, gaps), finals, self._cost(root_mean_square(gaps))

    def is_outdone(self, compact: Validated, rival: Misses) -> bool:
        """Whether networks that learnt from the rows alone would make a clearly better model."""
        ours, theirs = (np.maximum(m.sizes, self._error) for m in (compact.validation, rival))
        return bool((ours / theirs).mean() > 1 + _CLEAR_LOSS)

    def _job(self, pupil: Family, index: int) -> Job:
        seed = derive_seed(self._seed, "final", index)
        return Job("final", self._best.number, index, pupil, ALL_ROWS, seed, lesson=self._lesson)

    def _answers_of(self, outcome: Outcome) -> Array:
        return self._load(outcome.job.key).predict(self._checked[0])

    def _gaps(self, answers: Array) -> Array:
        """Points x outputs: how far undecoded answers lie from the teacher's."""
        targets = self._teacher.predictor.targets
        return targets.errors(self._checked[1], targets.decode(answers.copy()))

    def _gap(self, answers: Array) -> Array:
        return root_mean_square(self._gaps(answers))

    def _loss(self, gap: Array) -> float:
        return float(np.hypot(1, gap / self._error).mean() - 1)

    def _cost(self, gap: Array) -> str:
        if (self._teacher.validation.sizes < self._error).any():  # a share of next to 0
            share = (gap / self._scorer.spread).max()
            return f"It differs from that teacher by up to {share:.2%} of an output's spread."
        return f"Its differences from that teacher may add {self._loss(gap):.1%} to the error."

    def _loss_of(self, outcome: Outcome) -> float:
        if (key := outcome.job.key) not in self._losses:
            self._losses[key] = self._loss(self._gap(self._answers_of(outcome)))
        return self._losses[key]

    def _final(self, outcome: Outcome, gap: Array) -> Final:
        """Every row has taught the pupil, so it is given its teacher's errors plus its own."""
        misses, job = self._teacher.validation.widened(gap), outcome.job
        sums = self._scorer.sums(
            misses.actual, misses.predicted, self._data.weights_of(misses.rows)
        )
        scores = self._scorer.score(sums), self._scorer.metrics(sums)
        return Final(job.index, job.key, job.trial, *scores, label="compact")

    def _validated(self, members: tuple[tuple[Fitted, Array], ...], gaps: Array) -> Validated:
        teacher, gap = self._teacher, root_mean_square(gaps)
        return Validated(
            replace(teacher.predictor, members=members),
            teacher.validation.widened(gap),
            teacher.estimate and teacher.estimate.widened(gap),
            teacher.expected + np.resize(gaps, teacher.expected.shape),
            teacher.out_of_fold,
        )


def _affordable_points(shape: Shape, teacher: Predictor, usual: int, seconds: float) -> int:
    making = making_up_seconds(shape.all_rows, shape.inputs) * min(1, shape.all_rows / usual)
    work = teacher.work + _CELL_WORK * shape.inputs * len(teacher.members)
    each = making + _MULTIPLY * work / usable_cpus()
    return int(np.clip(seconds / each - _CHECKED, min(usual, _FEWEST_POINTS), usual))


def _made_up(data: Dataset, rows: Array, points: int, rng: np.random.Generator) -> Array:
    count, features = _CHECKED + points, data.schema.features
    if len(rows) > min(count, _MOST_ROWS):
        rows = rows[sample(len(rows), min(count, _MOST_ROWS), rng)]
    columns = np.unique([feature.column for feature in features], return_inverse=True)[1]
    lags = np.flatnonzero([feature.kind == "lag" for feature in features])
    columns[lags] = columns.max() + 1 + np.arange(len(lags))  # each varies on its own
    x = made_up_inputs(data.x[rows], count, rng, columns)
    return carried_on(x, data.x[rows], rng) if data.split.in_order else x
