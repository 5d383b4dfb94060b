import numpy as np
import pytest

from trainers.families.catalogue import settings_for
from trainers.network.architecture import Architecture
from trainers.network.problem import Problem

SHAPES = {
    "one layer": {"hidden": 7},
    "two layers": {"hidden": 5, "hidden2": 3},
    "heads": {"hidden": 4, "head": 2},
    "two layers and heads": {"hidden": 11, "hidden2": 1, "head": 3},
}


@pytest.fixture(params=SHAPES.values(), ids=SHAPES)
def shape(request):
    return request.param


@pytest.fixture
def make_table():
    """A smooth function with a little noise."""

    def make(rows=200, inputs=4, outputs=2, noise=0.02):
        rng = np.random.default_rng(0)
        x = rng.uniform(-1, 1, (rows, inputs))
        y = np.sin(x @ rng.normal(size=(inputs, outputs)) * 2 / inputs**0.5)
        return x, y + noise * rng.normal(size=y.shape)

    return make


@pytest.fixture
def make_problem(make_table):
    """A problem with unequal loss weights, and random weights for it."""

    def make(rows=70, inputs=5, outputs=3, device="cpu", **settings):
        x, y = (part.astype(np.float32) for part in make_table(rows, inputs, outputs))
        architecture = Architecture.of(settings_for(**settings), inputs, outputs)
        importance = np.linspace(0.5, 1.5, outputs, dtype=np.float32)
        weights = np.random.default_rng(1).uniform(-1, 1, architecture.size).astype(np.float32)
        return Problem(architecture, x, y, importance, device=device), weights

    return make
