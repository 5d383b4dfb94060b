"""The next experiments: where a goal may gain most or, without one, where least is known."""

from collections.abc import Callable

import numpy as np

from orchestrator.decide.belief import Belief
from orchestrator.decide.flight import UNFIT, fly, ranked, scattered
from orchestrator.decide.problem import Outlook, Problem
from orchestrator.decide.ties import settable
from orchestrator.errors import InputError
from trainers.arrays import Array, squared_distances

_STARTS, _PARTICLES, _MOVES = 400, 32, 20
_RIVALS = 30  # the best runs so far, which a new one has to beat
_APART = 0.1  # the least distance within a batch, where each input's range is 1
_NEW = 0.02  # nearer than this to an earlier run, an experiment is a last resort
_SOFTNESS = 1e-3  # of a gain, in deviations of the goal, so that a near miss beats a far one
_MOST_OUTPUTS = 8  # whose doubt steers a batch that has no goal
_LEAST_CHANCE = 0.02  # of meeting the conditions on outputs

Merit = Callable[[Array, Array], Array]
"""From settings, and the outputs' draws there, to draws x points of what a run would be worth."""


def suggest(problem: Problem, runs: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` settings, each chosen in view of the `runs` and of those before it.

    Runs of the table that have no result yet count as planned.
    """
    planner = _Planner(problem, runs, rng)
    batch = planner.choose_axial_runs()[:count]
    while len(batch) < count:
        merit = planner.gain(batch, count) if problem.request.goals else planner.doubt(batch)
        if (best := planner.best(merit, batch)) is None:
            break
        batch = np.vstack([batch, best])
    if not len(batch):
        sums = "".join(f" Kept: {tie.in_words(problem.factors.names)}." for tie in problem.ties[:3])
        raise InputError(
            f"No experiment is feasible.{sums} Ease --where and --fix, or widen --range."
        )
    return batch


class _Planner:
    def __init__(self, problem: Problem, runs: Array, rng: np.random.Generator) -> None:
        self._problem, self._runs, self._rng = problem, runs, rng
        study, conditions = problem.study, problem.request.conditions
        doubted = [] if problem.request.goals else study.targets.starts[:_MOST_OUTPUTS]
        self._columns = [*dict.fromkeys([*problem.outputs.values(), *doubted])]
        self._belief = Belief(study, self._columns, rng)
        self._on_outputs = [each for each in conditions if problem.names_outputs(each)]
        self._on_inputs = [each for each in conditions if not problem.names_outputs(each)]
        self._rivals = runs[:0]
        pending = study.sample.pending
        self._pending = runs[:0] if pending is None else study.factors.decode(pending)

    def choose_axial_runs(self) -> Array:
        """Return the allowed runs that would tell along which factor an output curves."""
        problem, curvature = self._problem, self._problem.study.curvature
        if not curvature or not curvature.outputs:
            return self._runs[:0]
        axial = settable(curvature.build_axial_runs(self._runs), problem.ties, problem.factors)
        axial = axial[np.sort(np.unique(axial, axis=0, return_index=True)[1])]
        is_allowed = self._breach(axial) == 0
        is_allowed &= self._nearest(axial, np.vstack([self._runs, self._pending])) > _APART
        for condition in self._on_outputs:
            is_allowed &= problem.breach(condition, problem.outlook(axial)) == 0
        return np.asarray(axial[is_allowed])

    def gain(self, batch: Array, count: int) -> Merit:
        """By how much a run beats the best allowed one so far, and the batch's earlier ones.

        With several goals, each run of a batch takes a trade-off of its own.
        """
        problem, goals = self._problem, self._problem.request.goals
        self._belief.anchor(self._runs[:0])
        runs = self._runs[self._rng.permutation(len(self._runs))[:1000]]
        drawn = self._belief.draws(runs)

        def costs(settings: Array, draws: Array) -> Array:
            columns = self._outlook(settings, draws).columns
            each = [np.broadcast_to(goal.cost(columns), draws.shape[:2]) for goal in goals]
            return np.stack(each, axis=2)

        typical = np.nan_to_num(np.median(costs(runs, drawn), axis=0), posinf=0, neginf=0)
        ideal, sizes = typical.min(axis=0), [problem.size(goal.formula) for goal in goals]
        weights = self._rng.dirichlet(np.ones(len(goals)))
        if len(goals) == 2:
            weights = np.array([share := (len(batch) + weights[0]) / count, 1 - share])

        def cost(settings: Array, draws: Array) -> Array:
            gaps = weights * (costs(settings, draws) - ideal) / sizes
            return np.asarray(np.nan_to_num(gaps.max(axis=2) + 0.05 * gaps.sum(axis=2), nan=1e3))

        def allowed_cost(settings: Array, draws: Array) -> Array:
            allowed = self._met(settings, draws) & (self._breach(settings) == 0) & inside(settings)
            return np.where(allowed, cost(settings, draws), worst)

        def inside(settings: Array) -> Array:
            low, high = problem.factors.low, problem.factors.high
            return np.asarray(((low <= settings) & (settings <= high)).all(axis=1))

        worst = np.quantile(cost(runs, drawn), 0.99) + 1
        self._rivals = runs[allowed_cost(runs, drawn).mean(axis=0).argsort()[:_RIVALS]]
        self._belief.anchor(anchors := np.vstack([self._rivals, self._pending, batch]))
        to_beat = allowed_cost(anchors, self._belief.draws(anchors)).min(axis=1)[:, None]

        def merit(settings: Array, draws: Array) -> Array:
            gain = (to_beat - cost(settings, draws)) / _SOFTNESS
            return np.asarray(gain.clip(0) + 1 / (1 + gain.clip(None, 0) ** 2))

        return merit

    def doubt(self, batch: Array) -> Merit:
        """The outputs' scatter, times the distance from any run: kriging may be sure, and wrong."""
        self._belief.anchor(self._runs[:0])
        sizes = np.nanstd(self._problem.study.sample.y[:, self._columns], axis=0) + 1e-300
        taken = np.vstack([self._runs, self._pending, batch])

        def merit(settings: Array, draws: Array) -> Array:
            scatter = (draws.std(axis=0) / sizes).mean(axis=1) + 1e-6
            return np.asarray(scatter**0.5 * self._nearest(settings, taken))[None]

        return merit

    def best(self, merit: Merit, batch: Array) -> Array | None:
        problem, rng = self._problem, self._rng

        def fitness(positions: Array) -> Array:
            draws = self._belief.draws(settings := problem.settings(positions))
            met = self._met(settings, draws)
            worth = (merit(settings, draws) * met).mean(axis=0) + 1e-300
            repeats = self._nearest(settings, self._runs) < _NEW
            repeats |= self._nearest(settings, self._pending) < _APART
            breach = self._breach(settings) + (_APART - self._nearest(settings, batch)).clip(0)
            breach += (_LEAST_CHANCE - met.mean(axis=0)).clip(0)
            return ranked(1e3 * repeats - np.log(worth), breach)

        leaders = problem.positions(self._rivals[:5]).repeat(20, axis=0)
        near = (leaders + rng.normal(0, 0.25, leaders.shape)).clip(-1, 1)
        starts = np.vstack([near, scattered(_STARTS, batch.shape[1], rng)])
        for _ in range(3):  # a small allowed region takes longer to find
            best = fly(fitness, starts[fitness(starts).argsort()[:_PARTICLES]], _MOVES, rng)[None]
            if fitness(best)[0] < UNFIT:
                return problem.settings(best)
            starts = (best + rng.normal(0, 0.2, starts.shape)).clip(-1, 1)
        return None

    def _outlook(self, settings: Array, draws: Array) -> Outlook:
        named = {name: draws[:, :, n] for n, name in enumerate(self._problem.outputs)}
        return Outlook(self._problem.input_columns(settings) | named, {})

    def _met(self, settings: Array, draws: Array) -> Array:
        """Draws x points: whether the conditions on outputs hold."""
        outlook, met = self._outlook(settings, draws), np.ones(draws.shape[:2], bool)
        for condition in self._on_outputs:
            met &= self._problem.breach(condition, outlook) == 0
        return met

    def _breach(self, settings: Array) -> Array:
        problem, outlook = self._problem, Outlook(self._problem.input_columns(settings), {})
        return sum(
            (problem.breach(c, outlook) for c in self._on_inputs),
            problem.measure_space_breach(settings),
        )

    def _nearest(self, settings: Array, others: Array) -> Array:
        squares = squared_distances(*map(self._problem.factors.scaled, (settings, others)))
        return np.asarray(np.sqrt(squares.min(axis=1, initial=1e6)))
