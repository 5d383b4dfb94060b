"""Kernels and matrix products against float64 NumPy and finite differences."""

import numpy as np
import pytest

from trainers.fitted.network import Network
from trainers.network.architecture import MOST_TILE_UNITS, WIDEST_TILE, hidden_units
from trainers.refiners._gauss_newton import GaussNewton

ACTIVATIONS = ["tanh", "sigmoid", "relu"]


def residuals(problem, weights):
    predicted = Network(tuple(problem.architecture.layers(weights))).predict(problem.x)
    return ((predicted - problem.y) * np.sqrt(problem.loss_weights)).ravel()


def jacobian(problem, weights):
    point, steps = weights.astype(float), 1e-7 * np.eye(len(weights))
    columns = [residuals(problem, point + s) - residuals(problem, point - s) for s in steps]
    return np.transpose(columns) / 2e-7


def scores(problem, particles, limits=np.inf):
    errors = np.empty(len(particles))
    problem.score(particles, np.full(len(particles), limits), errors)
    return errors


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max(), rtol=0)


@pytest.mark.parametrize("backend", ["kernel", "blas", "torch"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fitness_and_gradient(make_problem, monkeypatch, shape, activation, backend):
    if backend == "torch":
        pytest.importorskip("torch")
    if backend == "blas":
        monkeypatch.setattr("trainers.network.architecture.WIDEST_TILE", 0)
    device = "torch-cpu" if backend == "torch" else "cpu"
    problem, weights = make_problem(device=device, activation=activation, **shape)
    assert problem.uses_matrices == (backend != "kernel")
    particles = np.array([weights, -weights, 30 * weights])
    expected = [np.mean(residuals(problem, particle) ** 2) for particle in particles]
    np.testing.assert_allclose(scores(problem, particles), expected, rtol=2e-5)
    error, gradient = problem.gradient(weights)
    assert error == pytest.approx(expected[0], rel=1e-5)
    assert_close(gradient, residuals(problem, weights) @ jacobian(problem, weights) / problem.rows)


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gauss_newton_matrix(make_problem, shape, activation, precise):
    problem, weights = make_problem(activation=activation, **shape)
    expected = jacobian(problem, weights)
    assert_close(GaussNewton(problem).matrix(weights, precise), expected.T @ expected)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(1, 1, 1), (31, 2, 16), (32, 9, 2), (33, 3, 1), (4500, 2, 2)]
)
def test_any_number_of_rows_and_outputs(make_problem, rows, inputs, outputs):
    problem, weights = make_problem(rows, inputs, outputs, hidden=3)
    expected, errors = jacobian(problem, weights), residuals(problem, weights)
    assert problem.error(weights) == pytest.approx(np.mean(errors**2), rel=1e-5)
    assert_close(problem.gradient(weights)[1], errors @ expected / rows)
    assert_close(GaussNewton(problem).matrix(weights, False), expected.T @ expected)


@pytest.mark.parametrize("size", [{"inputs": WIDEST_TILE + 1}, {"hidden": MOST_TILE_UNITS}])
def test_large_networks_go_through_blas_in_blocks(make_problem, size):
    problem, weights = make_problem(rows=1100, **size)
    assert problem.uses_matrices
    particles = np.linspace(0.1, 0.3, 9, dtype=np.float32)[:, None] * weights
    expected = [np.mean(residuals(problem, particle) ** 2) for particle in particles]
    np.testing.assert_allclose(scores(problem, particles), expected, rtol=2e-5)
    point, gradient = particles[0].astype(float), problem.gradient(particles[0])[1]
    up, down = (np.sum(residuals(problem, point + h * gradient) ** 2) for h in (1e-7, -1e-7))
    assert gradient @ gradient == pytest.approx((up - down) / 4e-7 / problem.rows, rel=1e-4)


@pytest.mark.parametrize("hidden", [6, MOST_TILE_UNITS])
def test_batches_add_up_to_the_whole_gradient(make_problem, hidden):
    problem, weights = make_problem(hidden=hidden)
    halves = [problem.gradient(weights, np.arange(start, 70, 2))[1] for start in (0, 1)]
    assert_close(np.mean(halves, axis=0), problem.gradient(weights)[1])


def test_scoring_gives_up_only_past_the_limit(make_problem):
    problem, weights = make_problem(rows=500)
    error = problem.error(weights)
    assert scores(problem, weights[None], error)[0] == error
    assert error / 4 < scores(problem, weights[None], error / 4)[0] < error / 2


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_nan_weights_give_a_nan_error(make_problem, activation):
    problem, weights = make_problem(activation=activation)
    weights[0] = np.nan
    assert np.isnan(problem.error(weights))


def test_hidden_size_rules(make_problem):
    assert [hidden_units(rule, 0, 11, 2) for rule in ("half", "sqrt", "sqrt+1", 9)] == [7, 5, 6, 9]
    assert make_problem(inputs=6, outputs=3, hidden=8)[0].architecture.size == 83
    for offset, units in [(2, 6), (-9, 1)]:
        problem, _ = make_problem(hidden="half", hidden_offset=offset)
        assert problem.architecture.spans[0].units == units
