"""Radial networks, and the input features that they share with the others."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from trainers.families.catalogue import settings_for
from trainers.families.process.evidence import Radial
from trainers.preprocess.piecewise import fit_piecewise
from trainers.registry import SWARMS

RADIAL = {"activation": "radial", "hidden": 500, "particles": 5, "iterations": 2, "epochs": 20}


def radial_of(x, y, bins=0):
    piecewise = fit_piecewise(x, np.arange(x.shape[1]), 0.5, bins)
    return Radial.of(
        piecewise.apply(x), y, piecewise, np.linspace(0.5, 1.5, y.shape[1]), 2.0
    ), piecewise


@pytest.mark.parametrize("bins", [0, 3])
def test_gradient_of_the_evidence_matches_finite_differences(make_table, bins):
    x, y = make_table(40)
    radial, _ = radial_of(np.vstack([x, x[:9]]), np.vstack([y, y[:9] + 0.1]), bins)
    particle = radial.draw(np.random.default_rng(0), 1)[0].astype(float)
    slopes = [
        (radial.loss(particle + step)[0] - radial.loss(particle - step)[0]) / 2e-5
        for step in 1e-5 * np.eye(len(particle))
    ]
    np.testing.assert_allclose(radial.loss(particle)[1], slopes, rtol=1e-4, atol=1e-5)


def test_is_kernel_ridge_with_the_ridge_that_leaves_one_out_best(make_table):
    x, y = make_table(30, outputs=3, noise=0)
    y += np.random.default_rng(1).normal(size=y.shape) * [0, 0.5, 3]
    x, y = np.vstack([x, x[:6]]), np.vstack([y, y[:6] + 0.05])  # copies that disagree a little
    radial, piecewise = radial_of(x, y)
    network = radial.network(np.array([-1, np.log(0.1), 0.3, 0, -0.3, 0]), piecewise)

    def ridge_fit(rows, ridge, new):
        old, new = network.piecewise.apply(x[rows]), network.piecewise.apply(new)
        kernel = np.exp(-cdist(old, old)) + 1 + ridge * np.eye(len(old))
        return (np.exp(-cdist(new, old)) + 1) @ np.linalg.solve(kernel, y[rows])

    rows, ridges, new = np.arange(len(x)), (0.1, 0.005, 0.5), 0.9 * x[::-1]
    misses = [[ridge_fit(rows != i, r, x[[i]])[0] - y[i] for i in rows] for r in ridges]
    best = np.square(misses).sum(axis=1).argmin(axis=0)
    assert len(set(best)) > 1
    expected = np.choose(best, [ridge_fit(rows, ridge, new) for ridge in ridges])
    np.testing.assert_allclose(network.predict(new), expected, atol=1e-5)


@pytest.mark.parametrize("swarm", ["none", *SWARMS])
def test_learns_to_ignore_useless_inputs(make_table, swarm):
    x, y = make_table(500, inputs=2)
    x = np.column_stack([x, np.random.default_rng(1).normal(size=(500, 8))]) * 1e4 + 1e7
    trained = settings_for(**RADIAL, swarm=swarm).fit(x[:150], 1e6 * y[:150], 0)
    assert np.std(trained.predict(x[150:]) / 1e6 - y[150:]) < 0.15 * y.std()
    curves = trained.record["curves"]
    if swarm != "none":
        assert curves["loss"]["values"][0] == pytest.approx(curves["fitness"]["values"][-1])


def test_hidden_limits_the_units_and_copies_share_one(make_table):
    x, y = make_table(100)

    def units(hidden):
        network = settings_for(**RADIAL | {"hidden": hidden}).fit(np.tile(x, (2, 1)), [*y, *y], 0)
        return len(network.layers[0].bias)

    assert units(500) == 100
    assert 15 <= units(30) <= 30


@pytest.mark.parametrize("clash", [{"hidden2": 3}, {"pca": 0.9}, {"refiner": "lm"}])
def test_radial_refuses_what_it_would_ignore(make_table, clash):
    with pytest.raises(ValueError, match="activation=radial"):
        settings_for(**RADIAL | clash).fit(*make_table(), 0)


@pytest.mark.parametrize("settings", [RADIAL, {"bins": 4, "ranks": 1, "pca": 0.9}])
def test_constant_inputs_and_outputs_give_the_mean(settings):
    y = np.column_stack([np.arange(9.0), np.full(9, 3.0)])
    network = settings_for(**settings).fit(np.ones((9, 2)), y, 0)
    np.testing.assert_allclose(network.predict(np.zeros((1, 2))), [[4, 3]], atol=0.05)


def test_ranks_even_out_a_skewed_input_and_stop_at_its_range():
    x = np.exp(3 * np.random.default_rng(0).normal(size=(2000, 1)))
    piecewise = fit_piecewise(x, np.array([0]), ranks=1, bins=0)
    ranks = x[:, 0].argsort().argsort()
    assert np.corrcoef(piecewise.apply(x)[:, 0], ranks)[0, 1] > 0.995
    assert piecewise.apply(np.array([[1e30]])) == piecewise.apply(2 * x).max()


def test_knots_rise_whatever_the_column():
    rows = np.arange(50.0)
    x = np.column_stack([rows % 2, rows % 3, 1e12 + rows, 0 * rows, rows * 1e-200, rows > 48])
    piecewise = fit_piecewise(x, np.arange(6), ranks=0.5, bins=8)
    assert (np.diff(piecewise.knots) > 0).all()
    assert np.bincount(piecewise.source).tolist() == [1, 3, 9, 0, 9, 1]
    np.testing.assert_allclose(piecewise.apply(x).mean(axis=0), 0, atol=1e-9)


def test_ramps_let_a_small_network_follow_steps():
    x = np.random.default_rng(0).integers(12, size=(400, 2)).astype(float)
    y = x[:, :1] * 7 % 5

    def error(**settings):
        return settings_for(hidden=2, screen=1, **settings).fit(x, y, 0).record["train_rmse"][0]

    assert error(bins=24) < error() / 10


def test_input_gains_help_adam_among_useless_inputs(make_table):
    x, y = make_table(600, inputs=2)
    x = np.column_stack([x, np.random.default_rng(1).normal(size=(600, 60))])

    def error(input_rate):
        settings = settings_for(refiner="adam", activation="relu", decay=0.3, input_rate=input_rate)
        return np.std(settings.fit(x[:150], y[:150], 0).predict(x[150:]) - y[150:])

    assert error(5) < 0.8 * error(0)
