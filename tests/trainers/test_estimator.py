import numpy as np
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from trainers import SwarmClassifier, SwarmRegressor
from trainers.families.catalogue import settings_for


@parametrize_with_checks(
    [SwarmRegressor(), SwarmRegressor(recipe="psobp"), SwarmClassifier(epochs=30)]
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # else the array API check is skipped
    check(estimator)


def test_a_classifier_gives_probabilities_near_the_true_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    chance = 1 / (1 + np.exp(-3 * x[:, 0] + 2 * x[:, 1]))
    y = np.where(rng.random(3000) < chance, "pass", "fail")
    model = SwarmClassifier(hidden=4, random_state=0).fit(x[:600], y[:600])
    assert model.classes_.tolist() == ["fail", "pass"]
    assert np.abs(model.predict_proba(x[600:])[:, 1] - chance[600:]).mean() < 0.04


def test_grid_search_over_a_pipeline(make_table):
    x, y = make_table()
    x[0, 0] = np.nan
    pipeline = make_pipeline(SimpleImputer(), SwarmRegressor(random_state=0, epochs=30))
    search = GridSearchCV(pipeline, {"swarmregressor__hidden": np.array([1, 8])}, cv=2).fit(x, y)
    assert search.best_params_ == {"swarmregressor__hidden": 8}
    assert search.best_score_ > 0.95


def test_settings_override_the_recipe_and_survive_cloning(make_table):
    model = clone(SwarmRegressor("ipso", hidden="sqrt", epochs=3)).set_params(particles=5)
    expected = settings_for("ipso", hidden="sqrt", epochs=3, particles=5)
    assert model.fit(*make_table()).settings_ == expected


def test_only_the_seed_decides_and_global_state_is_left_alone(make_table):
    x, y = make_table()

    def predict(**options):
        return SwarmRegressor(epochs=3, **options).fit(x, y).predict(x)

    state = np.random.get_state()  # noqa: NPY002
    np.testing.assert_array_equal(predict(random_state=1), predict(random_state=1, n_jobs=1))
    assert not np.array_equal(predict(), predict())
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_bad_parameters_are_named(make_table):
    with pytest.raises(TypeError, match="hiden"):
        SwarmRegressor(hiden=3)
    with pytest.raises(ValueError, match="particles"):
        SwarmRegressor(particles=1).fit(*make_table())
    with pytest.raises(ValueError, match="n_jobs"):
        SwarmRegressor(n_jobs=0).fit(*make_table())
