"""Every file in trainers/refiners gets the shared tests."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from trainers.families.base import Diverged
from trainers.families.catalogue import settings_for
from trainers.refiners._gauss_newton import GaussNewton
from trainers.refiners._loop import refine
from trainers.registry import REFINERS, method

every_refiner = pytest.mark.parametrize("name", REFINERS)


def run(problem, weights, holdout=None, **settings):
    chosen = settings_for(**{"decay": 0, "rate": 0.05} | settings)
    kind = method("refiner", chosen.refiner, {})
    return refine(problem, holdout, weights, chosen, np.random.default_rng(0), kind)


@every_refiner
@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
def test_lowers_the_error_from_the_given_weights(make_problem, name, shape, activation):
    problem, weights = make_problem(activation=activation, **shape)
    start = weights.copy()
    refined = run(problem, weights, refiner=name, epochs=60)
    np.testing.assert_array_equal(weights, start)
    assert refined.curves["loss"]["values"][0] == problem.error(start)
    assert problem.error(refined.weights) < 0.9 * problem.error(start)


@every_refiner
def test_zero_epochs_change_nothing(make_problem, name):
    problem, weights = make_problem()
    refined = run(problem, weights, refiner=name, epochs=0)
    np.testing.assert_array_equal(refined.weights, weights)
    assert (refined.epochs, refined.stop) == (0, "epochs")


@every_refiner
def test_stops_at_the_goal(make_problem, name):
    problem, weights = make_problem()
    refined = run(problem, weights, refiner=name, epochs=5000, goal=0.1)
    assert refined.stop == "goal"
    assert refined.curves["loss"]["values"][-1] <= 0.1 < refined.curves["loss"]["values"][-2]


@every_refiner
def test_decay_shrinks_the_weights(make_problem, name):
    problem, weights = make_problem()
    free, decayed = (run(problem, weights, refiner=name, epochs=200, decay=d) for d in (0, 10))
    assert (
        problem.architecture.decayed @ decayed.weights**2
        < problem.architecture.decayed @ free.weights**2 / 2
    )


@every_refiner
def test_early_stopping_keeps_the_best_held_out_weights(make_problem, name):
    problem, weights = make_problem()
    holdout = problem.subset(np.arange(20))
    holdout.y[:] *= -1  # so that learning soon hurts
    refined = run(problem, weights, holdout, refiner=name, epochs=5000)
    curve = refined.curves["holdout"]
    assert refined.stop == "early stop"
    assert holdout.error(refined.weights) == min(curve["values"])
    best_epoch = curve["steps"][np.argmin(curve["values"])]
    assert refined.epochs == best_epoch + method("refiner", name, {}).PATIENCE


@pytest.mark.parametrize("rows", [70, 20_000])
def test_gradient_descent_follows_its_formula(make_problem, rows):
    problem, weights = make_problem(rows)
    expected, velocity = weights.copy(), 0
    for _ in range(25):
        slope = problem.gradient(expected)[1] + 2 / rows * problem.architecture.decayed * expected
        velocity = 0.8 * velocity - 0.05 * slope
        expected += velocity
    refined = run(problem, weights, refiner="gd", epochs=25, momentum=0.8, decay=2)
    np.testing.assert_allclose(refined.weights, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["lm", "lbfgs"])
def test_second_order_refiners_reach_a_minimum_and_stop(make_problem, name):
    problem, weights = make_problem(hidden=3)
    refined = run(problem, weights, refiner=name, epochs=5000, decay=1)
    slope = problem.gradient(refined.weights)[1] + problem.penalty(1) * refined.weights
    assert np.abs(slope).max() < 5e-4
    assert refined.stop == "no better step"


def test_lm_stops_at_a_small_gradient():
    x = np.linspace(0, 1, 20)[:, None]
    settings = settings_for(refiner="lm", decay=0, hidden=1, swarm="none")
    assert settings.fit(x, 0 * x, 0).record["stop"] in {"small gradient", "goal"}


@pytest.mark.parametrize("decay", ["evidence", "auto"])
def test_evidence_adapts_the_decay_to_the_noise(make_table, decay):
    x, clean = make_table(1200, noise=0)

    def error(noise, decay):
        y = make_table(1200, noise=noise)[1]
        network = settings_for(decay=decay).fit(x[:200], y[:200], 0)
        return np.std(network.predict(x[200:]) - clean[200:])

    assert error(0.5, decay) < error(0.5, 1e-4) / 1.5
    assert error(0, decay) < error(0, 1) / 2


def test_gauss_newton_memory_does_not_grow_with_rows(make_problem):
    def peak(rows):
        problem, weights = make_problem(rows)
        gauss_newton = GaussNewton(problem)
        gauss_newton.matrix(weights, True)
        tracemalloc.start()
        gauss_newton.matrix(weights, True)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(81_920) < 1.1 * peak(8_192)


def test_divergence_is_an_error(make_table):
    with pytest.raises(Diverged, match="rate"):
        settings_for(refiner="gd", rate=10, activation="relu").fit(*make_table(), 0)


def test_adam_follows_its_formula(make_problem):
    problem, weights = make_problem(rows=40)
    first, inputs = problem.architecture.spans[0].weights, problem.architecture.inputs
    values = np.append(weights, np.ones(inputs))  # own weights, then the gains
    rates = np.append(np.full(len(weights), 0.05), np.full(inputs, 0.15))
    decays = 0.2 * np.append(problem.architecture.decayed, np.ones(inputs))
    mean = square = 0

    def product():
        result = values[:-inputs].astype(np.float32)
        result[first] *= np.resize(values[-inputs:], first.stop)
        return result

    for t in range(1, 21):
        slope = problem.gradient(product())[1]
        by_gain = (slope[first] * values[first]).reshape(-1, inputs).sum(axis=0)
        slope[first] *= np.resize(values[-inputs:], first.stop)
        slope = np.append(slope, by_gain)
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        move = mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.99**t))
        values -= rates * np.interp(t - 0.5, [0, 2, 20], [0, 1, 0]) * (move + decays * values)
    refined = run(problem, weights, refiner="adam", epochs=20, decay=0.2, input_rate=3)
    np.testing.assert_allclose(refined.weights, product(), atol=1e-3)


def test_a_users_refiner_may_hand_over_any_kind_of_array(make_problem):
    problem, weights = make_problem()
    strided = weights.astype(np.float64).repeat(2)[::2]
    assert problem.error(strided) == problem.error(weights)
    np.testing.assert_array_equal(problem.gradient(strided)[1], problem.gradient(weights)[1])
    with pytest.raises(ValueError, match="must have shape"):
        problem.error(weights[:-1])


def test_adam_in_one_call_equals_adam_step_by_step(make_problem, monkeypatch):
    problem, weights = make_problem(rows=150)
    problem = replace(problem, row_weights=np.linspace(0.5, 1.5, 150, dtype=np.float32))
    whole = run(problem, weights, refiner="adam", epochs=5, batch=40, input_rate=2)
    monkeypatch.setattr("trainers.refiners.adam._SMALL", 0)
    stepped = run(problem, weights, refiner="adam", epochs=5, batch=40, input_rate=2)
    np.testing.assert_allclose(whole.weights, stepped.weights, atol=1e-4)
    np.testing.assert_allclose(*(r.curves["loss"]["values"] for r in (whole, stepped)), rtol=1e-4)
