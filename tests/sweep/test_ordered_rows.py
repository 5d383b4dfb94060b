"""A process that changes: the verdict, and what the delivered model has trained on."""

import numpy as np
import pandas as pd
import pytest

from orchestrator import fit, sweep


def test_a_shift_is_named_and_the_model_trains_on_the_newest_rows(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": pd.date_range("2025-01-01", periods=550), "a": rng.random(550)})
    table["y"] = 10 + 4 * table.a - 1.5 * (table.index >= 365) + rng.normal(0, 0.25, 550)
    result = fit(table[:456], targets="y", out=tmp_path, space={"hidden": 3, "refiner": "lm"})
    finding = result.summary["diagnoses"][0]["finding"]
    assert finding.startswith("The process shifted") and "lower than predicted" in finding
    with pytest.warns(UserWarning, match="trained on 456 rows"):
        result.model.evaluate(table[:456])
    later = result.model.predict(table[456:], interval=0.9)
    assert table.y[456:].between(later.y_low, later.y_high).mean() > 0.85


def test_a_forecast_follows_a_trend_through_zero(tmp_path, in_process):
    values = 25 - 0.15 * np.arange(200) + np.random.default_rng(0).normal(0, 0.3, 200)
    table = pd.DataFrame({"date": pd.date_range("2026-07-01", periods=200), "y": values})
    result = sweep(table, targets="y", lags="1,2", out=tmp_path, trials=16, refit=False)
    future = result.model.predict(result.model.schema.with_future(table), flags=True).y.iloc[-1]
    assert future == pytest.approx(-5, abs=0.7) and result.test["y"]["rmse"] < 0.5
