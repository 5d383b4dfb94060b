"""Designed experiments on functions whose truth is known.

Most are textbook test functions from the study of computer experiments; the rest are simple laws
of process engineering. Nothing was tuned on those marked `unseen`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.stats import qmc

NOISE = 0.02  # of each output's deviation, or of each value where the noise is relative
TEST_ROWS = 2000


def latin(rows):
    return lambda inputs, rng: qmc.LatinHypercube(inputs, rng=rng).random(rows)


def factorial(levels):
    return lambda inputs, _: np.array([*product(np.linspace(0, 1, levels), repeat=inputs)])


def box_behnken(centres):
    def runs(inputs, _):
        edges = list(product(combinations(range(inputs), 2), product((0, 1), repeat=2)))
        design = np.full((len(edges) + centres, inputs), 0.5)
        for row, (pair, levels) in zip(design, edges, strict=False):
            row[list(pair)] = levels
        return design

    return runs


@dataclass(frozen=True)
class Simulator:
    """`law` takes one array per input and gives one, or a tuple with one per output."""

    law: Callable
    character: str
    design: Callable
    ranges: list
    relative_noise: bool = False
    unseen: bool = False

    def experiment(self, seed):
        """Runs in a random order with their measurements, and new rows: (x, y, x, truth, y)."""
        rng, (low, high) = np.random.default_rng(seed), np.transpose(self.ranges)
        runs = low + (high - low) * rng.permutation(self.design(len(low), rng))
        asked = rng.uniform(low, high, (TEST_ROWS, len(low)))
        exact, truth = (np.atleast_2d(self.law(*x.T)).T for x in (runs, asked))

        def measured(y):
            return rng.normal(y, NOISE * (abs(y) if self.relative_noise else truth.std(axis=0)))

        return runs, measured(exact), asked, truth, measured(truth)


SIMULATORS = {}


def simulator(*about, **more):
    def add(law):
        SIMULATORS[law.__name__] = Simulator(law, *about, **more)
        return law

    return add


@simulator(
    "power law",
    latin(48),
    [
        *[(0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110)],
        *[(63.1, 116), (700, 820), (1120, 1680), (9855, 12_045)],
    ],
)
def borehole(bore, reach, upper_flow, upper_head, lower_flow, lower_head, length, conductivity):
    spread = log(reach / bore)
    friction = 2 * length * upper_flow / (spread * bore**2 * conductivity)
    resistance = spread * (1 + friction + upper_flow / lower_flow)
    return 2 * pi * upper_flow * (upper_head - lower_head) / resistance


@simulator(
    "ratios",
    latin(56),
    [(30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 11e4), (290, 296), (340, 360)],
)
def piston(mass, area, start, spring, pressure, outside, inside):
    force, gas = pressure * area + 19.62 * mass - spring * start / area, pressure * start / inside
    volume = area / (2 * spring) * (sqrt(force**2 + 4 * spring * gas * outside) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * gas * outside / volume**2))


@simulator("ratios", latin(30), [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)])
def circuit(base1, base2, feedback, collector1, collector2, gain):
    bias, load = 12 * base2 / (base1 + base2) + 0.74, gain * (collector2 + 9)
    return (bias * load + 11.35 * feedback + 0.74 * feedback * load / collector1) / (
        load + feedback
    )


@simulator(
    "power law",
    latin(50),
    [
        *[(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45)],
        *[(0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)],
    ],
    relative_noise=True,
)
def wing(area, fuel, aspect, sweep, pressure, taper, chord, load, gross, paint):
    slant = cos(np.radians(sweep))
    shape = (aspect / slant**2) ** 0.6 * taper**0.04 * (100 * chord / slant) ** -0.3
    weight = 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return weight * shape + area * paint


@simulator("4 outputs", latin(40), [(0.2, 1), (2, 8), (4, 10), (0.3, 1.2)], relative_noise=True)
def welded_beam(weld, length, height, width):
    cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)
    stress, deflection = 504_000 / (width * height**2), 2.1952 / (width * height**3)
    buckling = 64_746 * (1 - 0.0282346 * height) * height * width**3
    return cost, stress, deflection, buckling


@simulator("power laws, 2 outputs", latin(24), [(2, 4), (2, 4), (300, 700), (800, 1200)])
def cantilever(width, depth, sideways, down):
    stress = 600 * down / (width * depth**2) + 600 * sideways / (width**2 * depth)
    return stress, 0.138 / (width * depth) * np.hypot(down / depth**2, sideways / width**2)


@simulator("useless inputs", latin(80), [(0, 1)] * 10)
def friedman(a, b, c, d, e, *_):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


@simulator("valleys", latin(20), [(-5, 10), (0, 15)])
def branin(a, b):
    valley = b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10


@simulator("a peak", latin(24), [(20, 60), (4, 9), (1, 5)])
def enzyme(temperature, acidity, dose):
    activity = exp(-(((temperature - 42) / 14) ** 2) - ((acidity - 6.8) / 1.8) ** 2)
    return 5 + 90 * activity * dose / (dose + 1)


@simulator("a sum", latin(36), [(0, 1)] * 6)
def additive(a, b, c, d, e, f):
    return sin(5 * a) + 4 * (b - 0.4) ** 2 + 0.3 * exp(2 * c) + log(0.2 + d) + 0.5 * e - 0.2 * f


@simulator("kinks", latin(40), [(0, 1)] * 4)
def kinked(a, b, c, d):
    return 2 * abs(a - 0.35) + np.maximum(b + c - 1, 0) * 1.5 + 0.6 * d


@simulator("a quadratic", box_behnken(5), [(40, 80), (20, 60), (10, 30)])
def extraction(temperature, minutes, solvent):
    a, b, c = (temperature - 60) / 20, (minutes - 40) / 20, (solvent - 20) / 10
    return 70 + 6 * a + 3 * b + 4 * c - 7 * a**2 - 3 * b**2 - 5 * c**2 + 2.5 * a * b - 1.5 * b * c


@simulator("power laws, 2 outputs", factorial(3), [(80, 240), (0.1, 0.3), (0.5, 2)])
def turning(speed, feed, depth):
    force = 1900 * feed**0.75 * depth**0.95 * speed**-0.12
    return force, 31 * feed**2 / 0.8 + 18 * speed**-0.6 * depth**0.2


@simulator("saturation, 2 outputs", box_behnken(3), [(330, 370), (5, 30), (0.5, 2), (1, 3)])
def reactor(temperature, minutes, feed, catalyst):
    rate = 0.03 * catalyst**0.8 * exp(4500 * (1 / 350 - 1 / temperature))
    conversion = 1 - exp(-rate * minutes / sqrt(feed))
    return 100 * conversion, feed * conversion / minutes


@simulator("a peak", box_behnken(5), [(28, 38), (5.5, 7.5), (10, 40)])
def fermenter(temperature, acidity, sugar):
    comfort = exp(-(((temperature - 34) / 8) ** 2) - ((acidity - 6.4) / 1.7) ** 2)
    return 30 * comfort * sugar / (8 + sugar + sugar**2 / 90)


@simulator("peaks", latin(30), [(0, 1)] * 3)
def hartmann(*x):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    distances = (widths * (np.transpose(x)[:, None] - np.divide(centres, 1e4)) ** 2).sum(axis=2)
    return -exp(-distances) @ [1, 1.2, 3, 3.2]


@simulator("waves", latin(30), [(-pi, pi)] * 3)
def ishigami(a, b, c):
    return sin(a) + 7 * sin(b) ** 2 + 0.1 * c**4 * sin(a)


@simulator(
    "power laws, 3 outputs",
    latin(20),
    [(0.5, 3), (0.02, 0.08), (5, 40), (0.5, 3)],
    relative_noise=True,
    unseen=True,
)
def pipe(speed, bore, length, viscosity):
    reynolds = 1e6 * speed * bore / viscosity
    friction = 0.25 / np.log10(1.2e-5 / bore + 5.74 / reynolds**0.9) ** 2
    drop, flow = 500 * friction * length / bore * speed**2, pi * bore**2 * speed / 4
    return drop, 0.014 * reynolds**0.8 * (7 * viscosity) ** 0.4 / bore, drop * flow


@simulator("an exponential", latin(24), [(0, 1)] * 4, unseen=True)
def park(a, b, c, d):
    return 2 / 3 * exp(a + b) - d * sin(c) + c


@simulator("a steep ridge", latin(20), [(0, 1)] * 2, unseen=True)
def currin(a, b):
    rise = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return (1 - exp(-1 / (2 * b))) * rise


@simulator("useless inputs", latin(48), [(0, 1)] * 8, unseen=True)
def curved(a, b, c, *_):
    valley = 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2
    return valley + 16 * sqrt(c + 1) * (2 * c - 1) ** 2


@simulator("a kink", latin(40), [(20, 60), (200, 500), (1, 4), (2, 8), (0.8, 1.2)], unseen=True)
def column(radius, strength, length, wall, fixity):
    crushing = 2e-3 * pi * radius * wall * strength
    return np.minimum(crushing, 6.2e-3 * radius**3 * wall / (fixity * length) ** 2)


@simulator("saturation, 2 outputs", factorial(3), [(0.5, 2), (1, 3), (40, 90)], unseen=True)
def exchanger(flow, area, inlet):
    effectiveness = 1 - exp(-0.45 * area / flow**0.4)
    return 4.2 * flow * effectiveness * (inlet - 15), inlet - effectiveness * (inlet - 15)


@simulator("a sum", latin(35), [(0, 1)] * 5, unseen=True)
def mixed_sum(a, b, c, d, e):
    return 0.1 * exp(4 * a) + 4 / (1 + exp(-20 * (b - 0.5))) + 3 * c + 2 * d + e


@simulator("a ridge", box_behnken(3), [(2, 8), (0.5, 3), (20, 120), (10, 60)], unseen=True)
def adsorption(acidity, dose, minutes, load):
    capacity = dose * 40 / (1 + 10 ** (0.5 * (4.5 - acidity)) + 10 ** (0.4 * (acidity - 8.5)))
    return 100 * capacity / (capacity + load) * (1 - exp(-minutes / 35))


@simulator(
    "a valley, 2 outputs", factorial(3), [(150, 350), (600, 1400), (0.08, 0.14)], unseen=True
)
def laser(power, speed, hatch):
    energy = power / (speed * hatch * 0.03)
    return 0.2 + 2.5 * log(energy / 70) ** 2, 4 + 60 * hatch + 300 / energy
