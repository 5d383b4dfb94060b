"""Kriging's maths against finite differences and plain NumPy, and what its evidence chooses."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm

from trainers.families.kriging.candidate import Evidence, views
from trainers.families.kriging.family import Kriging
from trainers.fitted.covariance import FIRST_OWN, KERNELS, NOISE, covariance


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_evidence_its_gradient_and_the_rows_left_out(kernel, rng):
    x = rng.uniform(1, 3, (14, 3))
    view = views(x, x.prod(axis=1, keepdims=True), rng.uniform(0.5, 2, 14), logs=True)[1]
    parameters = rng.normal(-0.5, 0.3, FIRST_OWN + 6)
    evidence, (gradient, spare) = Evidence(kernel, view), np.empty((2, len(parameters)))
    loss, left_out = evidence.loss(parameters, gradient), evidence.left_out()
    numeric = approx_fprime(parameters, lambda p: evidence.loss(p, spare), 2e-5)
    np.testing.assert_allclose(gradient, numeric, atol=2e-3)

    matrix = covariance(kernel, parameters, view.x, view.x)
    matrix += np.diag(np.exp(2 * parameters[NOISE]) * view.noise)
    constant = 7 * np.log(2 * np.pi)
    assert loss + constant == pytest.approx(-multivariate_normal(cov=matrix).logpdf(view.y), 1e-5)
    densities = []
    for row in range(14):
        rest = np.arange(14) != row
        pull = np.linalg.solve(matrix[rest][:, rest], matrix[rest, row])
        spread = np.sqrt(matrix[row, row] - pull @ matrix[rest, row])
        densities.append(norm(pull @ view.y[rest], spread).logpdf(view.y[row]))
    assert left_out + constant == pytest.approx(-sum(densities), 1e-5)


def test_the_stretch_is_the_slope_of_the_warp(rng):
    x, y = rng.random((9, 2)), -rng.uniform(0.1, 5, (9, 1))
    for view in views(x, y, None, logs=True):
        slopes = (view.outputs.apply(y + 1e-7) - view.outputs.apply(y))[:, 0] / 1e-7
        np.testing.assert_allclose(np.exp(view.log_stretch), abs(slopes), rtol=1e-4)
        np.testing.assert_allclose(view.outputs.undo(view.outputs.apply(y)), y)


def laws(x):
    a, b, c = x.T
    return np.column_stack(
        [a**2.5 / b * c**0.5, 3 + (a - 2) ** 2 - b * c, np.sin(3 * a) + b**2 / 4]
    )


def test_each_output_gets_the_units_and_kernel_that_suit_it(rng):
    x, asked = rng.uniform(0.5, 4, (30, 3)), rng.uniform(0.6, 3.9, (500, 3))
    y = rng.normal(laws(x), 0.002 * laws(x).std(axis=0))
    fitted, plain = (Kriging(logs=logs).fit(x, y, 0) for logs in (True, False))
    errors = [(m.predict(asked) - laws(asked)).std(0) / laws(asked).std(0) for m in (fitted, plain)]
    assert (errors[0] < 0.02).all()
    assert errors[0][0] < errors[1][0] / 5
    logged = np.bincount(fitted.output, fitted.share * fitted.output_warp[:, 0, 0])
    np.testing.assert_allclose(logged, [1, 0, 0], atol=0.1)


def test_inputs_beyond_the_reach_of_a_logarithm_give_bounded_answers(rng):
    x = rng.uniform(0.5, 4, (20, 3))
    y = laws(x)[:, :1]
    answers = Kriging().fit(x, y, 0).predict(np.array([[-5, 0, 1], [1e9, 1e-9, 1e9]]))
    assert (abs(answers) < 6 * y.max()).all()


def test_a_design_of_three_levels_is_smooth_between_them(rng):
    """A sum of narrow bumps on the levels would fit these runs just as well."""
    x = np.array([row for row in product((-1.0, 0, 1), repeat=3) if row.count(0) in (1, 3)])
    x, asked = np.vstack([x, np.zeros((4, 3))]), rng.uniform(-1, 1, (300, 3))

    def law(x):
        return np.exp(-((x - 0.2) ** 2) @ [[0.5], [0.4], [0.2]])

    fitted = Kriging().fit(x, rng.normal(law(x), 0.002), 0)
    assert np.std(fitted.predict(asked) - law(asked)) < 0.1 * law(asked).std()
