"""A request as a swarm sees it: what any settings cost, and how far they break the rules."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestrator.decide.curvature import AliasedCurvature
from orchestrator.decide.evidence import Evidence
from orchestrator.decide.factors import Factors
from orchestrator.decide.formulas import Columns, Comparison, Condition, Formula
from orchestrator.decide.request import Request
from orchestrator.decide.study import Study
from orchestrator.decide.ties import Tie, settable
from trainers.arrays import Array, squared_distances

_PROBES = 200
_ROUNDING = 1e-12  # in sizes of a comparison, like the next
_EQUAL = 2e-3  # the slack of an equality that no tie can keep
_UNDEFINED = 1e3
_DERIVED_SLACK = 1e-4  # of its range, by which rounding may take a derived input beyond it
_SURPRISE = 3.0  # times the width of its interval, by which a measurement must be missed
_MIN_AVOIDED_RADIUS = 0.1  # where each range is 1


@dataclass(frozen=True)
class Outlook:
    """At some settings: the columns that formulas name, and two bounds for each output's."""

    columns: Columns
    bounds: Mapping[str, Array]

    def worst(self, formula: Formula, names: list[str], caution: float) -> Array:
        """Its value if each output errs against it, by this share of the way to its bound."""
        value = worst = formula(self.columns)
        for name in self.bounds.keys() & names if caution else ():
            moved = self.columns[name] + caution * (self.bounds[name] - self.columns[name])
            worst = worst + (formula({**self.columns, name: moved}) - value).max(axis=0).clip(0)
        return worst


@dataclass(frozen=True)
class Problem:
    study: Study
    request: Request
    explores: bool = False  # whether it plans experiments, which may go where nothing is known

    @property
    def factors(self) -> Factors:
        return self.request.factors

    @cached_property
    def ties(self) -> list[Tie]:
        """The sums that the user asks for, and those that the rows keep."""
        asked = [tie for each in self.request.conditions if (tie := self._as_tie(each))]
        return asked + self.kept_ties

    @property
    def kept_ties(self) -> list[Tie]:
        return [] if self.request.anywhere else self.study.evidence.ties

    def settings(self, positions: Array) -> Array:
        """From a swarm's positions, which run from -1 to 1."""
        shares = (positions + 1.0) / 2 * (1 + 2 * self._margins) - self._margins
        settings = self.factors.from_shares(shares)
        if self.curvature:
            settings = self.curvature.project(settings)
        return settable(settings, self.ties, self.factors)

    def positions(self, settings: Array) -> Array:
        shares = (self.factors.to_shares(settings) + self._margins) / (1 + 2 * self._margins)
        return np.asarray((2 * shares - 1).clip(-1, 1))

    @cached_property
    def curvature(self) -> AliasedCurvature | None:
        """What keeps the search to a design's diagonals, unless the request limits its factors."""
        found, request = self.study.curvature, self.request
        if self.explores or request.anywhere or not found or self.ties:
            return None
        named = {name for condition in request.conditions for name in condition.names}
        if any(n in request.limited or self.factors.names[n] in named for n in found.indices):
            return None
        return found if {*found.outputs} & {*self.targets_in(self.outputs)} else None

    def measure_remoteness(self, settings: Array) -> Array:
        """Return a value above 1 where the rows of any output in the request say too little."""
        remoteness = self.study.evidence.remoteness(settings)
        for evidence in self._output_evidence:
            excess = evidence.measure_range_excess(settings)
            remoteness = np.maximum.reduce(
                [remoteness, evidence.remoteness(settings), (excess > 0) + excess]
            )
        return remoteness

    @cached_property
    def avoided_runs(self) -> Array:
        """The settings of failed runs, and of unlearned measurements that go against the request.

        Those are cells excluded from training, and cells far outside their interval.
        """
        sample, decode = self.study.sample, self.study.factors.decode
        failed = decode(sample.x[:0] if sample.failed is None else sample.failed)
        outlook = self.outlook(runs := decode(sample.x))
        predicted, measured = outlook.columns, {**outlook.columns}
        is_unlearned = np.zeros(len(runs), bool)
        for name, column in self.outputs.items():
            cells, width = sample.y[:, column], np.ptp(outlook.bounds[name], axis=0)
            is_far = abs(cells - predicted[name]) > _SURPRISE * width
            cells = np.where(is_far, cells, np.nan)
            if sample.excluded is not None:
                cells = np.fmax(cells, sample.excluded[:, column])
            is_unlearned |= ~np.isnan(cells)
            measured[name] = np.where(np.isnan(cells), predicted[name], cells)
        is_worse = np.zeros(len(runs), bool)
        for goal in self.request.goals:
            is_worse |= goal.cost(measured) > goal.cost(predicted)
        for condition in filter(self.names_outputs, self.request.conditions):
            is_worse |= self.breach(condition, Outlook(measured, {})) > 0
        return np.vstack([failed, runs[is_unlearned & is_worse]])

    def input_columns(self, settings: Array) -> dict[str, Array]:
        """Those that formulas name."""
        return {name: read(settings) for name, read in self._inputs.items()}

    def outlook(self, settings: Array) -> Outlook:
        predicted = self.study.predict(settings)
        ends = self.study.bounds(settings, predicted)
        bounds = {name: ends[:, :, place] for name, place in self.outputs.items()}
        outputs = {name: predicted[:, place] for name, place in self.outputs.items()}
        return Outlook(self.input_columns(settings) | outputs, bounds)

    @cached_property
    def outputs(self) -> dict[str, int]:
        """The position of each output column that a formula names."""
        columns = self.study.targets.columns
        return {name: columns.index(name) for name in self._named if name in columns}

    def targets_in(self, names: Iterable[str]) -> list[str]:
        """Those to which any of these columns belong."""
        targets, places = self.study.targets, self.outputs
        return [
            *dict.fromkeys(targets.names[targets.owners[places[n]]] for n in names if n in places)
        ]

    def names_outputs(self, condition: Condition) -> bool:
        return not self.outputs.keys().isdisjoint(condition.names)

    def breach(self, condition: Condition, outlook: Outlook, caution: float = 0.0) -> Array:
        """0 where the condition holds, else how far it is from that."""
        choices = [
            sum(self._breach(each, condition.names, outlook, caution) for each in choice)
            for choice in condition.choices
        ]
        return np.asarray(np.minimum.reduce(np.broadcast_arrays(*choices)))

    def measure_space_breach(self, settings: Array) -> Array:
        """Return 0 for `settings` that keep the ties and ranges, and are near no avoided run."""
        factors = self.factors
        breach = sum((tie.miss(settings, factors) for tie in self.ties), np.zeros(len(settings)))
        for index in np.flatnonzero(factors.is_derived):
            factor, known = factors.each[index], self.study.factors.each[index]
            outside = abs(settings[:, index] - settings[:, index].clip(factor.low, factor.high))
            breach += (outside / (known.span or 1) - _DERIVED_SLACK).clip(0)
        if len(self.avoided_runs):
            points, radii = self._avoided_regions
            distances = np.sqrt(squared_distances(self.study.factors.scaled(settings), points))
            breach += (radii - distances).clip(0).sum(axis=1)
        return breach

    def size(self, formula: Formula) -> float:
        """How much a formula varies over the ranges."""
        values = formula(self._probed)
        values = values[np.isfinite(values)]
        return float(values.std() or abs(values).max() or 1.0) if values.size else 1.0

    def _breach(self, each: Comparison, names: list[str], at: Outlook, caution: float) -> Array:
        size = self._sizes[each]
        if each.relation in ("==", "!="):
            gap = abs(each.excess(at.columns)) / size - _EQUAL
            excess = gap if each.relation == "==" else -gap
        else:
            slack = _ROUNDING if each.relation == "<=" else -_ROUNDING
            excess = at.worst(each.excess, names, caution) / size - slack
        return np.asarray(np.nan_to_num(excess, nan=_UNDEFINED).clip(0, _UNDEFINED))

    @cached_property
    def _sizes(self) -> dict[Comparison, float]:
        choices = (choice for each in self.request.conditions for choice in each.choices)
        return {each: self.size(each.excess) for choice in choices for each in choice}

    @cached_property
    def _probed(self) -> Columns:
        factors = self.factors
        shares = np.random.default_rng(0).random((_PROBES, len(factors.each)))
        return self.outlook(factors.complete(factors.rounded(factors.from_shares(shares)))).columns

    @cached_property
    def _margins(self) -> Array:
        """Whole numbers get shares beyond their ends, so that each is as likely as the others."""
        linear_spans = [np.inf if f.is_log or not f.span else f.span for f in self.factors.each]
        return np.asarray(0.499 * self.factors.whole / np.array(linear_spans))

    @cached_property
    def _output_evidence(self) -> list[Evidence]:
        return [*filter(None, map(self.study.build_output_evidence, self.outputs.values()))]

    @cached_property
    def _avoided_regions(self) -> tuple[Array, Array]:
        """Each avoided run, scaled, and its radius: almost as far as the nearest other run.

        One near replicate does not shrink the radius, but several do.
        """
        scale = self.study.factors.scaled
        points, rows = scale(self.avoided_runs), scale(self.study.evidence.rows)
        squares = squared_distances(points, rows)
        others = np.c_[squares[:, squares.min(axis=0) > 1e-9], np.ones((len(points), 5))]
        nearest, *_, fifth_nearest = np.sqrt(np.sort(others, axis=1)[:, :5]).T
        return points, np.maximum(0.95 * nearest, np.minimum(fifth_nearest, _MIN_AVOIDED_RADIUS))

    @cached_property
    def _named(self) -> list[str]:
        goals, conditions = self.request.goals, self.request.conditions
        names = [*(goal.names for goal in goals), *(each.names for each in conditions)]
        return [*dict.fromkeys(name for own in names for name in own)]

    @cached_property
    def _inputs(self) -> dict[str, Callable[[Array], Array]]:
        def reader(index: int, level: int | None) -> Callable[[Array], Array]:
            if level is not None:
                return lambda settings: 1.0 * (settings[:, index] == level)
            return lambda settings: self.factors.get_numbers(settings, index)

        places: dict[str, tuple[int, int | None]] = {}
        for index, factor in enumerate(self.factors.each):
            places |= {f"{factor.name}={s}": (index, n) for n, s in enumerate(factor.spellings)}
            places[factor.name] = index, None
        return {name: reader(*places[name]) for name in self._named if name not in self.outputs}

    def _as_tie(self, condition: Condition) -> Tie | None:
        """If it is one equality, and a straight line in numeric inputs."""
        [first, *more], *others = condition.choices
        numbers = [self.factors.names[index] for index in self.factors.free_numbers]
        if more or others or first.relation != "==" or not {*condition.names} <= {*numbers}:
            return None
        count = len(condition.names)
        tried = np.vstack([np.zeros(count), np.eye(count)])
        at_zero, *at_one = first.excess(dict(zip(condition.names, tried.T, strict=True)))
        weights = np.zeros(len(self.factors.each))
        weights[[*map(self.factors.names.index, condition.names)]] = np.subtract(at_one, at_zero)
        line = at_zero + sum(
            weights[self.factors.names.index(name)] * self._probed[name] for name in condition.names
        )
        straight = abs(line - first.excess(self._probed)).max() <= 1e-9 * self.size(first.excess)
        return Tie(weights, -float(at_zero)) if straight and weights.any() else None
