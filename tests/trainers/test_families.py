"""Every family in the catalogue, and one from outside, gets the shared tests."""

import doctest
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from orchestrator.files.archive import pack, unpack
from trainers.arrays import Shape
from trainers.families.catalogue import FAMILIES, settings_for
from trainers.families.trees import forest_of
from trainers.fitted.stored import from_arrays
from trainers.preprocess import line
from trainers.preprocess.scaling import Scaling
from trainers.ranges import Range
from trainers.refiners._gauss_newton import GaussNewton
from trainers.settings import Preparation

CODE = {"mine:svr": SVR}
BRIEF = {"process": {"particles": 4, "iterations": 1, "epochs": 10}}


@pytest.fixture(params=[*FAMILIES, *CODE])
def family(request):
    return settings_for(family=request.param, **BRIEF.get(request.param, {}))


def fit(family, x, y, seed=0, **options):
    return family.fit(x, y, seed, code=CODE, **options)


def error(fitted, x, y):
    return (np.sqrt(((fitted.predict(x) - y) ** 2).mean(0)) / y.std(0)).max()


@pytest.mark.parametrize("outputs", [1, 3])
def test_learns_repeats_and_is_stored_whole(family, make_table, outputs):
    x, y = make_table(400, outputs=outputs)
    fitted = fit(family, x[:250], y[:250])
    assert error(fitted, x[250:], y[250:]) < (0.6 if family.region.name == "linear" else 0.35)
    again = fit(family, x[:250], y[:250], threads=2)
    stored = from_arrays(unpack(pack(again.to_arrays())))
    np.testing.assert_allclose(stored.predict(x), fitted.predict(x), atol=1e-12)
    assert stored.predict(x[:0]).shape == (0, outputs)
    assert stored.work > 0
    misses = fitted.predict(x[:250]) - y[:250]
    assert fitted.record["train_rmse"] == pytest.approx(np.sqrt((misses**2).mean(0)))


@pytest.mark.parametrize("name", FAMILIES)
def test_units_offsets_and_constant_columns_do_not_matter(name, make_table):
    family, (x, y) = settings_for(family=name, **BRIEF.get(name, {})), make_table(300)
    far_x = np.column_stack([x * [1e-9, 1, 1e9, 1] + [0, 1e9, 0, 0], np.full(len(x), 7.0)])
    far_y = y * [1e6, 1] + [1e12, 0]
    plain, far = (
        error(fit(family, a[:200], b[:200]), a[200:], b[200:]) for a, b in ((x, y), (far_x, far_y))
    )
    assert far == pytest.approx(plain, abs=0.05)
    np.testing.assert_allclose(fit(family, x, 0 * y + 3).predict(x), 3)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_few_rows_give_finite_predictions(family, make_table, rows):
    x, y = make_table(10)
    assert np.isfinite(fit(family, x[:rows], y[:rows]).predict(x)).all()


@pytest.mark.slow
def test_rows_with_little_weight_do_little_harm(family, make_table):
    x, y = make_table(400)
    spoilt, weights = y[:300].copy(), np.ones(300)
    spoilt[::2], weights[::2] = 1 - 2 * y[:300:2], 1e-4
    plain, weighted = (
        error(fit(family, x[:300], spoilt, weights=given), x[300:], y[300:])
        for given in (None, weights)
    )
    assert weighted < 0.7 * plain


def test_settings_come_back_from_their_flat_form(family):
    for changed_only in (False, True):
        assert settings_for(**family.flat(changed_only)).flat() == family.flat()


def test_first_trials_are_valid_and_more_rows_cost_more(family):
    small, large = Shape(50, 5, 2, 60), Shape(1500, 5, 2, 1800)
    assert 0 < family.seconds(small) < family.seconds(large)
    region = family.region
    for start in region.starts(small).values():

        def pick(name, dimension, start=start):
            value = start.get(
                name, dimension.low if isinstance(dimension, Range) else dimension.values[0]
            )
            assert value in dimension
            return value

        settings = settings_for(**region.draw(pick, small) | region.mark)
        settings.check(small)
        assert settings.region.name == region.name


def test_stored_trees_predict_as_scikit_learns_do(make_table):
    x, y = make_table(300)
    x, y = 50 + 9 * x, y * [1, 100] - 4
    scaling = Scaling.fit(Preparation(), x[:200], y[:200])
    scaled_x, scaled_y = scaling.inputs.apply(x), scaling.outputs.apply_exactly(y[:200])
    forest = ExtraTreesRegressor(7, random_state=0).fit(scaled_x[:200], scaled_y)
    boosters = [
        GradientBoostingRegressor(init="zero", random_state=0).fit(scaled_x[:200], column)
        for column in scaled_y.T
    ]
    for groups, share, theirs in (
        ([forest.estimators_], 1 / 7, forest.predict(scaled_x)),
        (
            [b.estimators_[:, 0] for b in boosters],
            0.1,
            np.transpose([b.predict(scaled_x) for b in boosters]),
        ),
    ):
        ours = forest_of(groups, share, scaling).predict(x)
        np.testing.assert_allclose(scaling.outputs.apply_exactly(ours), theirs, atol=1e-9)


def test_the_linear_family_is_weighted_ridge(make_table):
    (x, y), weights = make_table(40), np.linspace(0.2, 1.8, 40)
    scaled = (x - x.mean(0)) / x.std(0)
    theirs = Ridge(3.0).fit(scaled, y, weights).predict(scaled)
    ours = settings_for(family="linear", penalty=3).fit(x, y, 0, weights=weights)
    np.testing.assert_allclose(ours.predict(x), theirs, atol=1e-9)


def test_the_copy_of_an_outside_regressor_is_about_as_good_as_it(make_table):
    x, y = make_table(500, outputs=1, noise=0.1)
    for factory in (SVR, ExtraTreesRegressor):
        own = factory().fit(x[:200], y[:200, 0]).predict(x[200:])
        copy = settings_for(family="mine").fit(x[:200], y[:200], 0, code={"mine": factory})
        assert np.std(copy.predict(x[200:]) - y[200:]) < 1.1 * np.std(own - y[200:, 0])


@pytest.mark.parametrize("device", ["cpu", "torch-cpu"])
def test_a_whole_weight_is_that_many_copies_of_the_row(make_problem, shape, device):
    if device != "cpu":
        pytest.importorskip("torch")
    problem, weights = make_problem(device=device, **shape)
    copies = np.random.default_rng(0).integers(1, 4, problem.rows)
    weighted = replace(problem, row_weights=(copies / copies.mean()).astype(np.float32))
    repeated = problem.subset(np.arange(problem.rows).repeat(copies))
    assert weighted.error(weights) == pytest.approx(repeated.error(weights), rel=1e-5)
    np.testing.assert_allclose(
        weighted.gradient(weights)[1], repeated.gradient(weights)[1], atol=1e-5
    )
    ours, theirs = (
        GaussNewton(each).matrix(weights, True) / each.rows for each in (weighted, repeated)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("module", ["families.base", "families.catalogue", "estimator"])
def test_the_examples_in_docstrings(module):
    failed, tried = doctest.testmod(import_module(f"trainers.{module}"))
    assert tried and not failed


def test_logistic_regression_agrees_with_scikit_learn_and_takes_weights():
    from scipy.special import softmax
    from sklearn.linear_model import LogisticRegression

    from trainers.families.logistic import _regression

    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(300, 3)), rng.uniform(0.2, 2, 300)
    y = (x + rng.gumbel(size=(300, 3))).argmax(axis=1)
    terms = np.column_stack([x, np.ones(300)])
    ours = softmax(terms @ _regression(terms, np.eye(3)[y] * weights[:, None], 2.0, None), axis=1)
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(x, y, weights).predict_proba(x)
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("shape", [(300, 120), (120, 300)])
def test_a_large_ridge_equals_the_one_by_singular_values(shape, monkeypatch):
    rng = np.random.default_rng(0)
    x, asked = rng.normal(size=(2, *shape))
    x[:, 1], x[:, 2] = x[:, 0], 5
    y = x[:, :2] * [1, 30] + rng.normal(size=(len(x), 2))
    quick = line.ridge(x, y).predict(asked)
    monkeypatch.setattr(line, "_LARGE", 1000)
    np.testing.assert_allclose(quick, line.ridge(x, y).predict(asked), atol=1e-7)
