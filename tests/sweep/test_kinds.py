"""Outputs of every kind: in a range, spanning decades, with typos or gaps, trending, labelled."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from orchestrator import InputError, compare_recipes, fit, load_model, sweep

pytestmark = pytest.mark.usefixtures("in_process")

QUICK = {"hidden": 6, "epochs": 40, "iterations": 3}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def inputs(rng, rows):
    return pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])


def covered(model, rows, target):
    answer = model.predict(rows, interval=0.9, flags=True)
    return rows[target].between(answer[f"{target}_low"], answer[f"{target}_high"])


def widths(model, rows):
    answer = model.predict(rows, interval=0.9, flags=True)
    return answer["y_high"] - answer["y_low"]


def test_an_output_that_spans_decades_is_positive_and_right_in_relative_terms(rng, tmp_path):
    def table(rows):
        x = inputs(rng, rows)
        return x.assign(rate=10 ** (4 * x.a + x.b - 3) * (1 + 0.05 * rng.normal(size=rows)))

    model, new = fit(table(300), targets="rate", out=tmp_path, space=QUICK).model, table(2000)
    assert model.predict(new, interval=0.9, flags=True)["rate_low"].min() > 0
    assert model.evaluate(new)["metrics"]["rate"]["mape"] < 6
    for half in (new[new.a < 0.5], new[new.a > 0.5]):
        assert 0.8 < covered(model, half, "rate").mean() < 0.98
    assert "in relative terms since it spans decades" in (tmp_path / "report.html").read_text()


def test_predictions_and_bounds_keep_to_the_range(rng, tmp_path, swarmfit):
    x, noise = inputs(rng, 200), rng.normal(size=200)
    table = x.assign(
        share=1 / (1 + np.exp(8 - 16 * x.a + noise)),
        count=rng.poisson(6 * x.b**4),
        free=x.c - 0.5 + 0.1 * noise,
        stated=x.c - 0.5 + 0.1 * noise + x.a / 9,
    )
    table.to_csv(path := tmp_path / "table.csv", index=False)
    options = ["--targets", "4-7", "--bounds", "stated=:0.7", "--set", "space.epochs=20"]
    ran = swarmfit("fit", path, *options, "--out", tmp_path / "out")
    assert "Predicted as at least 0: 'count'" in ran.err
    assert "Predicted as positive and at most 1: 'share'" in ran.err
    answer = load_model(tmp_path / "out").predict(3 * x - 1, interval=0.95, flags=True)
    low, high = answer.min(), answer.max()
    assert low["share_low"] > 0 == low["count_low"] > -0.7 > low["free_low"]
    assert high["share_high"] == 1 > high["stated_high"] == 0.7 < high["free_high"]


def test_intervals_follow_the_noise(rng, tmp_path):
    def table(rows):
        x = inputs(rng, rows)
        return x.assign(y=5 * x.a + rng.normal(size=rows) * (0.05 + 2 * x.c**3))

    options = {"families": ["linear"], "trials": 1, "seeds": 1, "pick": "blend"}
    model, new = sweep(table(800), targets="y", out=tmp_path, **options).model, table(5000)
    fifths = covered(model, new, "y").groupby(pd.qcut(new.c, 5), observed=True).mean()
    assert fifths.between(0.8, 0.97).all()
    assert widths(model, new[new.c > 0.8]).mean() > 8 * widths(model, new[new.c < 0.2]).mean()


def test_intervals_allow_for_a_drift_to_go_on(rng, tmp_path):
    x, noise = inputs(rng, 1000), rng.normal(size=1000)
    table = x.assign(y=9 * x.a + noise + np.linspace(0, 4, 1000))
    options = {"split": "ordered", "test_size": 0, "space": QUICK}
    model = fit(table[:800], targets="y", out=tmp_path, **options).model
    assert covered(model, table[800:], "y").mean() > 0.72  # 0.56 if the drift counts once


def test_intervals_widen_in_a_hole_and_beyond_the_rows(rng, tmp_path):
    x = inputs(rng, 500)[["a", "b"]]
    x = x[np.hypot(x.a - 0.5, x.b - 0.5) > 0.3]
    table = x.assign(y=np.sin(4 * x.a) + x.b + 0.05 * rng.normal(size=len(x)))
    model = fit(table, targets="y", out=tmp_path, space=QUICK).model
    hole, beyond = widths(model, pd.DataFrame({"a": [0.5, 2], "b": 0.5}))
    assert min(hole, beyond) > 1.5 * widths(model, x).median()


@pytest.fixture
def curved(rng):
    x = inputs(rng, 300)
    return x.assign(y=(100 + 60 * x.a + 40 * np.sin(3 * x.b) + rng.normal(size=300)).round(1))


@pytest.mark.parametrize("typo", [-999, 1523, 101])
def test_a_typo_is_named_and_does_no_harm(curved, tmp_path, typo):
    clean = fit(curved, targets="y", out=tmp_path / "clean", space=QUICK)
    curved.loc[3, "y"] = typo
    result = fit(curved, targets="y", out=tmp_path / "typo", space=QUICK)
    assert f"'y' is {typo} in data row 4" in result.summary["notes"][0]
    for part in ("test", "validation"):
        assert result.summary[part]["y"]["rmse"] < 1.15 * clean.summary[part]["y"]["rmse"]
    with pytest.warns(UserWarning, match="trained on 240 rows"):
        result.model.evaluate(curved)


def test_a_typo_in_a_test_row_is_scored_but_is_shown_up_and_not_refitted(
    curved, tmp_path, swarmfit
):
    curved.loc[7, "y"] = 1500
    result = fit(curved, targets="y", out=tmp_path, space=QUICK, refit=True)
    cell = result.summary["dominant_cells"]["y"]
    assert (cell["row"], cell["value"]) == (8, 1500)
    assert result.test["y"]["rmse"] > 100 > 1.5 > cell["without"]["rmse"]
    assert "nothing learnt" not in [each["name"] for each in result.summary["diagnoses"]]
    assert "1500 in data row 8. Without it" in swarmfit("show", tmp_path).out
    assert (result.model.predict(curved, flags=True).y - curved.y).drop(7).abs().max() < 5


def test_a_rare_event_that_an_input_explains_is_learnt(rng, tmp_path):
    x = inputs(rng, 1600).assign(on=(np.arange(1600) % 125 == 60) * 1)
    table = x.assign(y=x.a + 50 * x.on + 0.1 * rng.normal(size=1600))
    result, events = fit(table, targets="y", out=tmp_path, space=QUICK), table[table.on == 1]
    assert not [note for note in result.summary["notes"] if "set aside" in note]
    assert (result.model.predict(events, flags=True).y - events.y).abs().max() < 1


def test_each_output_uses_every_row_that_has_it(rng, tmp_path):
    x, rows = inputs(rng, 150), np.arange(150)
    table = x.assign(
        even=(x.a + x.b**2)[rows % 2 == 0], odd=(x.c - x.a)[rows % 2 == 1], rare=3 * x.b[::10]
    )
    options = {"families": ["dense", "linear"], "trials": 2, "seeds": 1, "folds": 3}
    result = sweep(table, targets="even,odd,rare", out=tmp_path, **options)
    assert result.summary["split"]["rows"] == 150
    assert min(scores["r2"] for scores in result.test.values()) > 0.95
    with pytest.warns(UserWarning, match="trained on"):
        scored = result.model.evaluate(table)
    errors = (result.model.predict(table, flags=True) - table)["rare"].dropna()
    assert scored["rows"] == 150 == 10 * len(errors)
    assert scored["metrics"]["rare"]["rmse"] == pytest.approx((errors**2).mean() ** 0.5)


@pytest.fixture
def trend(rng):
    t = np.arange(400)
    y = 100 + 0.5 * t + 10 * np.sin(2 * np.pi * t / 7) + 2 * rng.normal(size=400)
    return pd.DataFrame({"t": t, "y": y})


FORECAST = {"targets": "y", "time_column": "t", "lags": "1,2,7"}


def test_a_forecast_carries_its_trend_on(trend, tmp_path):
    families = ["trees", "linear"]
    result = sweep(trend, out=tmp_path, families=families, trials=3, seeds=1, folds=3, **FORECAST)
    assert "last value" in [trial.settings.describe() for trial in result.trials]
    assert result.summary["compact"]["path"] == "linear"
    assert result.test["y"]["rmse"] < 1.1 * result.summary["baselines"]["linear"]["y"]["rmse"]
    assert covered(result.model, trend, "y")[320:].mean() > 0.8
    later = trend.assign(y=trend.y + 500)
    assert (result.model.predict(later, flags=True).y - later.y).abs().mean() < 5


def test_the_model_does_not_lose_to_a_line_or_the_last_value(rng, tmp_path):
    walk = pd.DataFrame({"t": np.arange(300), "y": rng.normal(size=300).cumsum()})
    options = {"families": ["dense", "linear"], "trials": 4, "seeds": 1, "test_size": 0}
    summary = sweep(walk, out=tmp_path, pick="blend", **options, **FORECAST).summary
    best = min(baseline["y"]["rmse"] for baseline in summary["baselines"].values())
    assert summary["validation"]["y"]["rmse"] < 1.02 * best


def test_several_horizons_look_ahead_from_each_row(rng, tmp_path):
    price = rng.random(300)
    table = pd.DataFrame({"t": np.arange(300), "price": price})
    options = {"horizon": "1,3", "known": "price", "space": QUICK, "lags": "1,2"}
    table["y"] = np.sin(table.t / 3) + 0.01 * rng.normal(size=300)
    table["sales"] = 5 - 4 * price
    result = fit(table, targets="y,sales", time_column="t", out=tmp_path, **options)
    answer = result.model.predict(table, flags=True)
    assert list(result.test) == list(answer)[:4] == ["y+1", "y+3", "sales+1", "sales+3"]
    for name in result.test:
        target, lead = name.split("+")
        assert (answer[name] - table[target].shift(-int(lead))).abs().mean() < 0.1
    assert answer["y+3"].iloc[-1] == pytest.approx(np.sin(302 / 3), abs=0.3)
    assert "price[t+1] is missing" in answer["warning"].iloc[-1]
    changed = table.assign(y=table.y.mask(table.t > 200, 9))
    pd.testing.assert_frame_equal(result.model.predict(changed, flags=True)[:201], answer[:201])


@pytest.fixture
def graded(rng):
    x, noise = inputs(rng, 300), rng.normal(size=(3, 300))
    return x.assign(
        ok=np.where(x.a + x.b + 0.15 * noise[0] > 1.2, "pass", "fail"),
        y=3 * x.a + 0.1 * noise[1],
        grade=3 + np.digitize(x.c + 0.1 * noise[2], [0.3, 0.7]),
    )


def test_classes_beside_a_number(graded, tmp_path, swarmfit):
    options = {"families": ["dense", "linear"], "trials": 3, "seeds": 1, "folds": 3}
    result = sweep(graded[:200], targets="ok,y,grade", classes="grade", out=tmp_path, **options)
    summary, new = result.summary, graded[200:]
    answer = result.model.predict(new, interval=0.9, flags=True)
    chances = {"ok": ["ok=fail", "ok=pass"], "grade": ["grade=3", "grade=4", "grade=5"]}
    columns = ["ok", "y", "grade", *chances["ok"], *chances["grade"], "y_low", "y_high"]
    assert list(answer)[:10] == columns
    scored = result.model.evaluate(new)["metrics"]
    for name, own in chances.items():
        pair = new[name], answer[name]
        expected = {
            "accuracy": metrics.accuracy_score(*pair),
            "balanced_accuracy": metrics.balanced_accuracy_score(*pair),
            "f1": metrics.f1_score(*pair, average="macro"),
            "log_loss": metrics.log_loss(new[name], answer[own]),
        } | ({"auc": metrics.roc_auc_score(new.ok, answer["ok=pass"])} if name == "ok" else {})
        assert scored[name] == pytest.approx(expected)
        assert scored[name]["log_loss"] < 0.6 * summary["baselines"]["majority"][name]["log_loss"]
        assert abs(answer[own].max(axis=1).mean() - expected["accuracy"]) < 0.08
        counts = np.array(summary["confusion"][name]["counts"])
        assert counts.trace() / counts.sum() == pytest.approx(result.test[name]["accuracy"])
    assert list(summary["baselines"]["mean"]) == ["y"]
    assert "ok, majority baseline" in swarmfit("show", tmp_path).out
    assert (tmp_path / "report.html").read_text().count('class="confusion"') == 2
    with pytest.raises(InputError, match="'maybe' in data row 1, a class that the model does not"):
        result.model.evaluate(new.assign(ok="maybe"))


def test_classes_that_follow_nothing_are_said_to(rng, tmp_path):
    table = inputs(rng, 12).assign(y=["p", "q"] * 6)
    options = {"families": ["linear"], "trials": 2, "seeds": 1, "pick": "blend"}
    summary = sweep(table, targets="y", out=tmp_path, **options).summary
    assert [diagnosis["name"] for diagnosis in summary["diagnoses"]] == ["nothing learnt"]


def test_recipes_are_compared_on_classes(graded, tmp_path):
    options = {"recipes": "ipso", "seeds": 2, "space": {"iterations": 3}, "tolerance": 0.5}
    summary = compare_recipes(graded, targets="ok,y", drop="grade", out=tmp_path, **options).summary
    ours, majority = summary["recipes"]["ipso"]["test"], summary["baselines"]["majority"]
    assert ours["ok"]["accuracy"] > majority["ok"]["accuracy"] + 0.1
    assert summary["differences"][0]["rmse"].keys() == {"ok", "y"}
    assert "| ok | majority baseline |" in (tmp_path / "tables" / "tables.md").read_text()
    assert (tmp_path / "report.html").read_text().count('class="confusion"') == 2
