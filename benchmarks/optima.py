"""Questions to put to the simulators, and their true answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from many_sweeps import named, sweep_here
from scipy.optimize import NonlinearConstraint, differential_evolution
from simulators import SIMULATORS, latin

ROWS_PER_INPUT = 10


@dataclass(frozen=True)
class Question:
    """`goals` gives each output's sign: 1 to minimise it, -1 to maximise it.

    `limits` gives an output's sign and bound: it must keep sign * value <= sign * bound.
    """

    name: str
    goals: dict
    limits: dict = field(default_factory=dict)

    @property
    def simulator(self):
        return SIMULATORS[self.name]

    @property
    def box(self):
        return np.transpose(self.simulator.ranges)

    def truth(self, x):
        return np.atleast_2d(self.simulator.law(*np.atleast_2d(x).T)).T

    def costs(self, x):
        return self.truth(x)[:, [*self.goals]] * [*self.goals.values()]

    def excess(self, x):
        """Above 0 where a limit is broken."""
        y = self.truth(x)
        each = [sign * (y[:, output] - bound) for output, (sign, bound) in self.limits.items()]
        return np.max([np.full(len(y), -1.0), *each], axis=0)

    @property
    def request(self):
        return {
            "minimize": [f"y{output}" for output, sign in self.goals.items() if sign > 0],
            "maximize": [f"y{output}" for output, sign in self.goals.items() if sign < 0],
            "where": [
                f"y{output} {'<=' if sign > 0 else '>='} {bound}"
                for output, (sign, bound) in self.limits.items()
            ],
        }

    def regret(self, x):
        """How far the first goal is from its true optimum, as a share of that output's range."""
        best, span = self._optimum_and_span
        return (self.costs(x)[:, 0] - best) / span

    @cached_property
    def _optimum_and_span(self):
        def least(sign, *constraints):
            return differential_evolution(
                lambda x: sign * self.costs(x.T)[:, 0],
                self.simulator.ranges,
                constraints=constraints,
                **{"vectorized": True, "updating": "deferred", "polish": False},
                **{"popsize": 30, "tol": 1e-7, "rng": 0},
            ).fun

        allowed = NonlinearConstraint(lambda x: self.excess(x.T)[None], -np.inf, 0)
        return least(1, allowed), -least(-1) - least(1)

    def hypervolume_share(self, x):
        """Of the true front's, up to a corner a tenth beyond that front's worst values."""
        front, rng = self._front, np.random.default_rng(0)
        probes = front.min(0) + 1.1 * np.ptp(front, axis=0) * rng.random((20_000, len(self.goals)))
        ours = self.costs(x[self.excess(x) <= 0])
        return _beaten(probes, ours) / _beaten(probes, front)

    @cached_property
    def _front(self):
        """Among many points, of which most lie on a wall of the box, as optima do."""
        low, high = self.box
        shares = np.random.default_rng(0).uniform(-0.4, 1.4, (100_000, len(low))).clip(1e-9, 1)
        x = low + (high - low) * shares
        costs, front = self.costs(x[self.excess(x) <= 0]), []
        left = costs[(costs / costs.std(axis=0)).sum(axis=1).argsort()]
        while len(left):
            front.append(left[0].copy())
            left = left[(left < left[0]).any(axis=1)]
        return np.array(front)


def _beaten(probes, costs):
    left = probes
    for point in costs:
        left = left[(left < point).any(axis=1)]
    return len(probes) - len(left)


def swept(name, seed, folder, rows=None):
    """The folder of a default sweep of a Latin hypercube, with 2% noise."""
    simulator = SIMULATORS[name]
    rows = rows or ROWS_PER_INPUT * len(simulator.ranges)
    if not ((out := folder / f"{name}-{rows}-{seed}") / "report.html").exists():
        x, y, *_ = replace(simulator, design=latin(rows), relative_noise=False).experiment(seed)
        sweep_here(named(x).join(named(y, "y")), targets=[*named(y, "y")], out=out)
    return out


LOW, HIGH = 1, -1

ONE_GOAL = [
    Question("branin", {0: LOW}),
    Question("hartmann", {0: LOW}),
    Question("enzyme", {0: HIGH}),
    Question("fermenter", {0: HIGH}),
    Question("additive", {0: LOW}),
    Question("ishigami", {0: LOW}),
    Question("welded_beam", {0: LOW}, {1: (LOW, 15_000), 3: (HIGH, 60_000)}),
    Question("reactor", {1: HIGH}, {0: (HIGH, 80)}),
    Question("turning", {0: HIGH}, {1: (LOW, 2.2)}),
    Question("currin", {0: HIGH}),
    Question("adsorption", {0: HIGH}),
    Question("laser", {0: LOW}, {1: (LOW, 13)}),
    Question("exchanger", {0: HIGH}, {1: (LOW, 35)}),
    Question("pipe", {1: HIGH}, {0: (LOW, 10_000)}),
]
SEVERAL_GOALS = [
    Question("welded_beam", {0: LOW, 1: LOW}),
    Question("welded_beam", {0: LOW, 1: LOW, 3: HIGH}),
    Question("reactor", {0: HIGH, 1: HIGH}),
    Question("turning", {0: HIGH, 1: LOW}),
    Question("laser", {0: LOW, 1: LOW}),
    Question("exchanger", {0: HIGH, 1: LOW}),
    Question("pipe", {0: LOW, 1: HIGH}),
]
