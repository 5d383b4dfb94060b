"""Our extra trees against their definition, and against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from trainers.families import trees
from trainers.families.trees import Trees


@pytest.mark.parametrize("leaf", [1, 7])
def test_each_leaf_holds_the_weighted_mean_of_enough_rows(make_table, leaf):
    x, y = make_table(200)
    x[:, 0], weights = x[:, 0].round(), np.random.default_rng(0).uniform(0.9, 1.1, 200)
    forest = Trees(trees=1, leaf=leaf).fit(x, y, 0, weights=weights)
    leaves, predicted = forest._leaves(x), forest.predict(x)
    for each in np.unique(leaves):
        own = leaves == each
        assert leaf <= own.sum() < 8 * leaf
        np.testing.assert_allclose(predicted[own][0], np.average(y[own], 0, weights[own]), 0, 1e-9)


@pytest.mark.parametrize("settings", [{"share": 0.4}, {"leaf": 3}])
def test_they_are_as_accurate_as_scikit_learns(make_table, settings):
    x, y = make_table(1300)
    ours = Trees(trees=200, **settings)
    theirs = ExtraTreesRegressor(200, min_samples_leaf=ours.leaf, max_features=ours.share)
    models = ours.fit(x[:300], y[:300], 0), theirs.set_params(random_state=0).fit(x[:300], y[:300])
    errors = [np.std(model.predict(x[300:]) - y[300:]) for model in models]
    assert errors[0] == pytest.approx(errors[1], rel=0.04)


def test_scarce_leaves_go_where_the_error_is(monkeypatch):
    monkeypatch.setattr(trees, "_MOST_CELLS", 8 * 30)
    x = np.linspace(0, 1, 2000)[:, None]
    y = np.where(x < 0.9, 1e-3 * np.sin(99 * x), np.sin(30 * x))
    forest = Trees(trees=1).fit(x, y, 0)
    assert len(forest.feature) == 59
    assert (forest.threshold[forest.children[:, 0] > np.arange(59)] > 0.89).mean() > 0.6


def test_rows_that_nothing_tells_apart_share_a_leaf():
    forest = Trees(trees=3).fit(np.ones((6, 2)), np.arange(6.0)[:, None], 0)
    np.testing.assert_allclose(forest.predict(np.zeros((1, 2))), 2.5)
