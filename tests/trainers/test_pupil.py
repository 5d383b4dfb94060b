"""Made-up inputs, and the network that learns a teacher's answers to them."""

from itertools import product

import numpy as np
import pytest

from trainers.arrays import Shape
from trainers.families.local import Local
from trainers.families.process.family import Process
from trainers.families.pupil.family import Pupil
from trainers.families.pupil.made_up import fills_a_box, made_up_inputs
from trainers.families.pupil.sizes import lesson_size, pupils


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_design_is_covered_between_its_levels_and_a_little_beyond(rng):
    x = np.array([*product([0.01, 20, 40], [-1, 0.0, 1], [5, 7])])
    points = made_up_inputs(x, 4000, rng)
    cells = np.histogramdd(points, 4, np.transpose([x.min(axis=0), x.max(axis=0)]))[0]
    assert cells.min() > 10
    assert (points.max(axis=0) > x.max(axis=0)).all() and 0 < points[:, 0].min() < 0.01


def test_random_and_centre_heavy_designs_count_as_designs(rng):
    assert np.mean([fills_a_box(rng.random((16, 4))) for _ in range(200)]) > 0.97
    star = np.vstack([np.eye(5), -np.eye(5), np.zeros((6, 5))])
    assert fills_a_box(star) and not fills_a_box(rng.lognormal(size=(200, 5)))


def test_ties_among_measured_inputs_are_kept(rng):
    x = rng.dirichlet([3] * 4, 300)
    points = made_up_inputs(x, 4000, rng)
    assert not fills_a_box(x)
    assert np.mean(abs(points.sum(axis=1) - 1) < 1e-9) > 0.97
    assert np.mean(np.isin(points, x).all(axis=1)) < 0.3


@pytest.mark.parametrize("draw", ["random", "standard_exponential"])
def test_a_category_keeps_one_level(rng, draw):
    x = np.hstack([getattr(rng, draw)((90, 2)), np.eye(3)[rng.integers(3, size=90)]])
    levels = made_up_inputs(x, 1000, rng, np.array([0, 1, 2, 2, 2]))[:, 2:]
    assert (np.sort(levels, axis=1) == [0, 0, 1]).all()


def test_logarithms_keep_small_values_accurate_and_leave_other_outputs_alone(rng):
    x = rng.uniform([0.2, 0.2, -1], [5, 5, 1], (1500, 3))
    y = np.column_stack([1e-9 * x[:, 0] ** 3 / x[:, 1], 1e6 * x[:, 2] - 4e5])
    pupil = Pupil(hidden=8, logs=True, decay=1e-6).fit(x[:1000], y[:1000], 0)
    predicted = pupil.predict(x[1000:])
    np.testing.assert_allclose(predicted[:, 0], y[1000:, 0], rtol=0.1)
    np.testing.assert_allclose(predicted[:, 1], y[1000:, 1], atol=5e3)
    far = pupil.predict(np.array([[-1, 0, 1e6], [1e12, 1e-12, -1e6]]))
    assert np.isfinite(far).all() and (far[:, 0] > 0).all()


@pytest.mark.parametrize(
    "shape", [Shape(9, 1, 1, 10), Shape(80, 9000, 2, 99), Shape(10**7, 20, 500, 10**7)]
)
@pytest.mark.parametrize("error", [0, 0.1, 1])
def test_any_table_has_pupils_that_can_train_on_its_lesson(shape, error):
    assert lesson_size(shape) * (shape.inputs + shape.outputs) < 2e7
    sizes = pupils(shape, error)
    assert len(set(sizes)) == len(sizes) > 1
    for pupil in sizes:
        pupil.check(shape)


def test_patches_use_the_rows_that_one_radial_network_must_leave_out(rng):
    x = rng.random((2500, 2))
    y = np.sin(25 * x[:, :1]) * np.cos(19 * x[:, 1:])
    one, patches = (
        (family.fit(x[:2000], y[:2000], 0).predict(x[2000:]) - y[2000:]).std()
        for family in (Process(hidden=200, particles=4, iterations=1), Local(patch=200))
    )
    assert patches < one / 4
