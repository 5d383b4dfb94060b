import numpy as np
import pytest
from sklearn import metrics as reference

from trainers.targets.base import Targets
from trainers.targets.number import Number


def numbers(count):
    return Targets(Number(str(n)) for n in range(count))


def measured(actual, predicted):
    return numbers(actual.shape[1]).measure(actual, predicted).values()


def test_sums_of_folds_match_scikit_learn():
    rng = np.random.default_rng(0)
    actual = rng.normal(size=(50, 2)) + np.array([0, 1e5])
    predicted = actual + rng.normal(size=actual.shape) / 3
    sums = sum(
        numbers(2).sums(actual[p], predicted[p], actual[7]) for p in (slice(20), slice(20, None))
    )
    for found, a, p in zip(numbers(2).metrics(sums).values(), actual.T, predicted.T, strict=True):
        expected = {
            "rmse": reference.root_mean_squared_error(a, p),
            "mse": reference.mean_squared_error(a, p),
            "mae": reference.mean_absolute_error(a, p),
            "mape": 100 * reference.mean_absolute_percentage_error(a, p),
            "r2": reference.r2_score(a, p),
        }
        assert found == pytest.approx(expected, rel=1e-5)


def test_undefined_figures_are_none():
    actual = np.array([[0.0, 0.1], [1.0, 0.1], [2.0, 0.1]])
    with_zero, constant = measured(actual, actual + 1)
    assert (with_zero["mape"], with_zero["r2"]) == (None, -0.5)
    assert (constant["mape"], constant["r2"]) == (pytest.approx(1000), None)


def test_a_large_offset_leaves_r2_as_it_was():
    actual, noise = np.random.default_rng(0).normal(size=(2, 100, 1))
    [plain], [offset] = (measured(y, y + noise / 2) for y in (actual, actual + 1e9))
    assert offset["r2"] == pytest.approx(plain["r2"], rel=1e-6)
