import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from orchestrator import InputError, fit
from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.model.predictor import Predictor, ranked_errors
from orchestrator.selection.baselines import baseline_predictions
from trainers.targets.base import Targets


@pytest.mark.parametrize("inputs", [3, 120])
def test_the_linear_baseline_is_ridge_with_its_penalty_chosen_per_output(inputs):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, inputs))).add_prefix("x")
    frame["a"], frame["b"] = frame.x0 - frame.x1 + rng.normal(size=100), rng.normal(size=100)
    data = prepare(frame, DataOptions(targets=["a", "b"]))
    train, test = data.split.development, data.split.test
    peer = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 9), alpha_per_target=True))
    errors = peer.fit(data.x[train], data.y[train]).predict(data.x[test]) - data.y[test]
    ours = ((baseline_predictions(data)["linear"] - data.y[test]) ** 2).mean(axis=0)
    assert ours == pytest.approx((errors**2).mean(axis=0), rel=1e-4)


def test_a_forecast_is_shown_beside_persistence(tmp_path):
    level = np.sin(np.arange(400) / 3)
    frame = pd.DataFrame({"hour": np.arange(400), "level": level})
    result = fit(frame, targets="level", time_column="hour", lags="1,2", out=tmp_path)
    persistence = result.summary["baselines"]["persistence"]["level"]["rmse"]
    assert persistence == pytest.approx(np.diff(level).std(), rel=0.05)
    assert result.test["level"]["rmse"] < persistence / 5


@pytest.mark.parametrize("rows", [20, 3000])
def test_prediction_intervals_cover_their_share_however_few_the_rows(rows):
    old, new = np.random.default_rng(0).standard_t(4, size=(2, rows, 400))
    predictor = Predictor(Targets(), (), ranked_errors(old))
    assert np.mean(np.abs(new) <= predictor.error_at(0.9)) == pytest.approx(0.9, abs=0.015)
    with pytest.raises(InputError, match="at most"):
        predictor.error_at(0.9999)
