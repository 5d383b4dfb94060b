"""The best settings that a model knows of: several for one goal, and a Pareto front for more."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orchestrator.decide.flight import UNFIT, fly, polished, ranked, scattered
from orchestrator.decide.problem import Problem
from orchestrator.errors import InputError
from trainers.arrays import Array, squared_distances

_STARTS, _ROWS = 1500, 500  # random positions and training rows, of which the best start a swarm
_PARTICLES, _MOVES, _LATER_MOVES = 48, 80, 25
_APART = 0.15  # the least distance between candidates, where the main input's range is 1
_LEAST_WEIGHT = 0.25  # and that of any other input
_AS_GOOD = 0.02  # a difference in cost, in deviations of the goal, that is not worth ranking by
_CAUTIONS = (1.0, 0.5, 0.0)  # how much of its interval an output keeps from its limit, by turns
_ROWS_PER_INPUT = 3  # beyond which more of the error is noise, which is no reason to stay away
_DIRECTIONS, _ROUNDS, _ROUND_MOVES = 160, 6, 10


class Judgement(NamedTuple):
    """`costs` is points x goals: the `predicted` ones, made worse by the model's doubt."""

    costs: Array
    predicted: Array
    breach: Array


@dataclass(frozen=True)
class Search:
    problem: Problem
    caution: float = 1.0

    def judge(self, settings: Array) -> Judgement:
        problem, request = self.problem, self.problem.request
        outlook, breach = problem.outlook(settings), problem.measure_space_breach(settings)
        for condition in request.conditions:
            breach += problem.breach(condition, outlook, self.caution)
        if not request.anywhere:
            breach += (problem.measure_remoteness(settings) - 1).clip(0)
        predicted, costs = (
            np.column_stack([outlook.worst(goal.cost, goal.names, doubt) for goal in request.goals])
            for doubt in (0.0, self._doubt)
        )
        return Judgement(costs / self._sizes, predicted / self._sizes, breach)

    @cached_property
    def _doubt(self) -> float:
        """As a share of the interval: roughly the standard error of a fit to so many rows."""
        rows, inputs = self.problem.study.evidence.rows.shape
        return 0.6 * math.sqrt(min(1.0, _ROWS_PER_INPUT * inputs / rows))

    @cached_property
    def _sizes(self) -> Array:
        return np.array([self.problem.size(goal.formula) for goal in self.problem.request.goals])

    @cached_property
    def _weights(self) -> Array:
        """Of the inputs, in the distance between candidates: an idle one counts for little."""
        problem, named = self.problem, self.problem.request.goals[0].names
        reliance = problem.study.reliance(problem.targets_in(named))
        weights = np.sqrt(reliance / (reliance.max() or 1)).clip(_LEAST_WEIGHT)
        return np.where(np.isin(problem.factors.names, named), 1.0, weights)

    def starts(self, rng: np.random.Generator) -> Array:
        rows = self.problem.study.evidence.rows
        rows = self.problem.positions(rows[rng.permutation(len(rows))[:_ROWS]])
        return np.vstack([rows, scattered(_STARTS, rows.shape[1], rng)])

    def best(self, goal: int, starts: Array, away: Array, rng: np.random.Generator) -> Array | None:
        """The best position for one goal, apart from those in `away`; None if none is allowed."""
        problem = self.problem
        taken = problem.factors.scaled(problem.settings(away), self._weights)
        first = self.judge(problem.settings(away[:1])) if len(away) else None

        def fitness(positions: Array) -> Array:
            costs, predicted, breach = self.judge(settings := problem.settings(positions))
            if first:  # the list is sorted by prediction, and a doubtful one must not head it
                behind = costs[:, 0] - first.costs[0, 0] - _AS_GOOD
                breach += np.minimum(first.predicted[0, 0] - predicted[:, 0], behind).clip(0)
            squares = squared_distances(problem.factors.scaled(settings, self._weights), taken)
            return ranked(costs[:, goal], breach + (_APART**2 - squares).clip(0).sum(axis=1))

        moves = _LATER_MOVES if len(away) else _MOVES
        best = fly(fitness, starts[fitness(starts).argsort()[:_PARTICLES]], moves, rng)
        best = polished(fitness, best)
        return best if fitness(best[None])[0] < UNFIT else None


def optimize(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """At most `count` settings, best first."""
    if not problem.request.goals:
        raise InputError("Give a goal: --maximize A, --minimize B or --target C=5.")
    doubted = any(map(problem.names_outputs, problem.request.conditions))
    starts = Search(problem).starts(rng)
    for search in (Search(problem, caution) for caution in _CAUTIONS[: None if doubted else 1]):
        if (first := search.best(0, starts, starts[:0], rng)) is not None:
            find = _distinct if len(problem.request.goals) == 1 else _front
            return problem.settings(find(search, first, starts, count, rng))
    raise _nothing_allowed(problem, starts, rng)


def _distinct(
    search: Search, first: Array, starts: Array, count: int, rng: np.random.Generator
) -> Array:
    found = first[None]
    while len(found) < count:
        near = (rng.choice(found, 200) + rng.normal(0, 0.3, (200, len(first)))).clip(-1, 1)
        pool = np.vstack([near, rng.choice(starts, 400)])
        if (best := search.best(0, pool, found, rng)) is None:
            break
        found = np.vstack([found, best])
    return found[
        search.judge(search.problem.settings(found)).predicted[:, 0].argsort(kind="stable")
    ]


def _front(
    search: Search, first: Array, starts: Array, count: int, rng: np.random.Generator
) -> Array:
    """Each particle follows a trade-off of its own, and every point is offered to all of them."""
    problem, goals = search.problem, len(search.problem.request.goals)
    starts = np.vstack([first, starts])
    others = (search.best(goal, starts, starts[:0], rng) for goal in range(1, goals))
    ends = np.array([first, *(end for end in others if end is not None)])
    corners = search.judge(problem.settings(ends)).costs
    ideal, reach = corners.min(axis=0), np.maximum(np.ptp(corners, axis=0), 1e-3)
    directions = _directions(goals, max(_DIRECTIONS * (goals - 1) ** 0.5, 1.5 * count), rng)
    best, least = np.tile(first, (len(directions), 1)), np.full(len(directions), np.inf)

    def offered(positions: Array) -> Array:
        costs, _, breach = search.judge(problem.settings(positions))
        gaps = (costs - ideal) / reach
        worst = np.maximum.reduce([*map(np.outer, gaps.T, 1 / directions.T, strict=True)])
        scores = ranked(worst + 1e-3 * gaps.sum(axis=1)[:, None], breach[:, None])
        better = scores.min(axis=0) < least
        best[better] = positions[scores.argmin(axis=0)[better]]
        least[better] = scores.min(axis=0)[better]
        return scores

    offered(np.vstack([ends, starts]))
    for _ in range(_ROUNDS):
        fly(lambda positions: offered(positions).diagonal(), best.copy(), _ROUND_MOVES, rng, "de")
    return _spread_front(problem, np.vstack([ends, best]), count)


def _directions(goals: int, count: float, rng: np.random.Generator) -> Array:
    """Spread over all the ways to share out a loss among the goals."""
    pool = rng.dirichlet(np.full(goals, 0.8), 20 * int(count))
    return np.asarray(pool[_far_apart(pool, 0, int(count))] + 1e-3)


def _spread_front(problem: Problem, positions: Array, count: int) -> Array:
    """Those that no other beats on every prediction, by their distance from the ideal."""
    outlook = problem.outlook(problem.settings(positions))
    costs = np.column_stack([goal.cost(outlook.columns) for goal in problem.request.goals])
    costs, own = np.unique(costs, axis=0, return_index=True)
    unbeaten = (costs[:, None] >= costs).all(axis=2).sum(axis=1) == 1
    costs, positions = costs[unbeaten], positions[own[unbeaten]]
    gaps = (costs - costs.min(axis=0)) / (np.ptp(costs, axis=0) + 1e-300)
    distances = (gaps**2).sum(axis=1)
    kept = _far_apart(gaps, int(distances.argmin()), count)
    return np.asarray(positions[kept[distances[kept].argsort(kind="stable")]])


def _far_apart(points: Array, first: int, count: int) -> Array:
    """The positions of some points, each the furthest from those before it."""
    kept, nearest = [first], np.full(len(points), np.inf)
    while len(kept) < min(count, len(points)):
        nearest = np.minimum(nearest, ((points - points[kept[-1]]) ** 2).sum(axis=1))
        kept.append(int(nearest.argmax()))
    return np.array(kept)


def _nothing_allowed(problem: Problem, starts: Array, rng: np.random.Generator) -> InputError:
    """It names the rule without which something is allowed, if there is one."""
    request = problem.request

    def allows(**changes: object) -> bool:
        eased = Problem(problem.study, replace(request, **changes))  # type: ignore[arg-type]
        return Search(eased, 0.0).best(0, starts, starts[:0], rng) is not None

    if not request.anywhere and allows(anywhere=True):
        sums = [tie.in_words(problem.factors.names) for tie in problem.study.evidence.ties]
        kept = f", or break their {' and '.join(sums[:3])}" if sums else ""
        return InputError(
            f"No candidate is feasible: the settings that would do lie far from every training "
            f"row that has these outputs{kept}. Ease --where or --fix, or add --anywhere to trust "
            "the model there."
        )
    texts = [*dict.fromkeys(each.text for each in request.conditions)]
    for text in texts[:5]:
        if allows(conditions=[each for each in request.conditions if each.text != text]):
            return InputError(
                f"No candidate is feasible: {text!r} cannot be met"
                f"{' with the other conditions' * (len(texts) > 1)}. Ease it, or widen --range."
            )
    return InputError("No candidate is feasible. Ease --where and --fix, or widen --range.")
