"""The default space: what it proposes on tables of every shape, and that it obeys the user."""

import math

import numpy as np
import pytest

from orchestrator.search.recipe_space import RecipeSpace
from orchestrator.search.space import FamilySpace
from trainers.arrays import Shape
from trainers.network.architecture import Architecture
from trainers.ranges import Choices

REGIONS = {"small", "wide", "radial"}
SHAPES = [
    Shape(10, 1, 1, 13),
    Shape(270, 411, 6, 337),
    Shape(2900, 300, 16, 3600),
    Shape(640_000, 20, 2, 800_000),
    Shape(500, 5000, 1, 625),
]


def proposals(space, count):
    """The starts, then random draws. A name must keep its dimension, as Optuna demands."""
    rng, dimensions = np.random.default_rng(0), {}
    for number in range(count):
        start = space.starts[number] if number < len(space.starts) else space.turn(number)

        def choose(name, dimension, start=start):
            assert dimensions.setdefault(name, dimension) == dimension
            if name in start:
                assert start[name] in dimension, name
                return start[name]
            if isinstance(dimension, Choices):
                return dimension.values[rng.integers(len(dimension.values))]
            value = rng.uniform(dimension.low, dimension.high)
            return round(value) if dimension.integer else value

        yield space.draw(choose, number)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_proposal_is_trainable_and_bounded_in_time_and_memory(shape):
    tried = list(proposals(FamilySpace({}, shape), 60))
    early = tried[: 3 if shape.all_rows > 100 else 8]
    assert {settings.region.name for settings in early} == REGIONS
    assert tried[0].seconds(shape) < 1.1
    for settings in tried:
        features = shape.inputs * (1 + settings.bins)
        rows = settings.trained_rows(shape)
        architecture = Architecture.of(settings, features, shape.outputs)
        settings.check(shape)
        assert settings.swarm != "none"
        assert settings.epochs > 0
        assert settings.seconds(shape) < 8
        assert rows * features <= 30_000_000
        assert architecture.size < 1_100_000


def test_the_cap_on_cost_grows_with_the_trial_number():
    space = FamilySpace({}, SHAPES[3])

    def dearest(_, dimension):
        return dimension.values[0] if isinstance(dimension, Choices) else dimension.high

    costs = [space.draw(dearest, n).seconds(space.shape) for n in (0, 10, 200, 10_000)]
    assert costs[0] < costs[1] < costs[2] == costs[3]


@pytest.mark.parametrize(
    ("entries", "families"),
    [
        ({"swarm": "gwo", "ranks": 1.0, "rows": 500_000}, REGIONS),
        ({"hidden": 64, "epochs": 5000}, {"small"}),
        ({"particles": 200}, {"small"}),
        ({"refiner": "adam", "rate": 0.5}, {"wide"}),
        ({"activation": "radial", "hidden": 4000}, {"radial"}),
    ],
)
def test_the_users_values_are_kept_whatever_they_cost(entries, families):
    tried = list(proposals(FamilySpace(entries, SHAPES[3]), 30))
    assert all(entries.items() <= dict(settings).items() for settings in tried)
    assert {settings.region.name for settings in tried} == families


def test_choices_that_span_families_get_each_family_s_ranges():
    tried = list(proposals(FamilySpace({"activation": ["tanh", "radial"]}, SHAPES[1]), 30))
    assert {s.hidden for s in tried if s.activation == "radial"} == {337}
    assert max(s.hidden for s in tried if s.activation == "tanh") <= 32


def test_gradient_descent_gets_ranges_of_its_own():
    tried = list(proposals(FamilySpace({"refiner": "gd"}, SHAPES[0]), 12))
    assert min(settings.epochs for settings in tried) >= 500
    assert len({settings.rate for settings in tried}) > 1


def test_a_recipe_with_choices_is_a_grid():
    entries = {"hidden": [4, 8, 12], "swarm": ["pso", "de"]}
    space = RecipeSpace(["psobp"], entries, SHAPES[3], tune=False)
    assert space.size == math.prod(map(len, entries.values()))
    assert len({(s.hidden, s.swarm, s.epochs, s.rows) for s in proposals(space, 6)}) == 6
