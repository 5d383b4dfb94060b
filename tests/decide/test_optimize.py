import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from orchestrator import InputError, load_model, optimize

INPUTS = ["a", "b (mm)", "resin", "passes", "idle"]


def test_the_first_candidate_is_the_peak_and_the_others_are_distinct(hill):
    table = optimize(hill, maximize="gain").table
    first = table.iloc[0]
    assert (first["resin"], first["passes"]) == ("B", 4)
    assert (first["a"], first["b (mm)"] / 10) == pytest.approx((0.3, 0.6), abs=0.04)
    assert table["gain"].is_monotonic_decreasing
    assert len(table) == 5 and table["gain"].min() > 5.6 and table["passes"].dtype == np.int64
    assert pdist(table[["a", "b (mm)", "passes", "idle"]] / [1, 10, 5, 1]).min() > 0.149
    assert len(table[["a", "b (mm)", "passes"]].round(1).drop_duplicates()) > 2
    predicted = load_model(hill).predict(table[INPUTS], interval=0.9)
    pd.testing.assert_frame_equal(table[[*predicted]], predicted)
    pd.testing.assert_frame_equal(table, optimize(hill, maximize="gain").table)


def test_limits_on_inputs_and_outputs_hold_and_are_named(hill):
    where = ["cost <= 2", "resin != B and passes <= 3", "a >= 0.1 * `b (mm)`"]
    table = optimize(hill, maximize="gain", where=where, fix={"idle": 0.5}, count=3).table
    assert (1 + table["a"] + table["b (mm)"] / 5).between(1.5, 2).all()
    assert (table["a"] >= table["b (mm)"] / 10 - 1e-9).all() and (table["idle"] == 0.5).all()
    assert "B" not in {*table["resin"]} and table["passes"][0] == 3
    assert table["cost_high"].max() <= 2 and "at the limit of cost <= 2" in table["note"][0]


def test_a_target_a_formula_and_a_range(hill):
    hit = optimize(hill, target="cost=2.5", range="a=0.8:0.9").table
    assert hit["cost"].tolist() == pytest.approx([2.5] * 5, abs=0.02)
    assert hit["a"].between(0.8, 0.9).all()
    cheap = optimize(hill, minimize="cost - 0.01 * passes", count=1).table.iloc[0]
    assert cheap["cost - 0.01 * passes"] == pytest.approx(cheap["cost"] - 0.06)
    assert "on the edge: a low, b (mm) low, passes high" in cheap["note"]
    beyond = optimize(hill, maximize="cost", range={"a": (0, 1.2)}, count=1).table.iloc[0]
    assert beyond["a"] == 1.2 and "beyond the training range: a" in beyond["note"]


def test_two_goals_give_the_true_front_and_a_compromise(hill):
    table = optimize(hill, maximize="gain", minimize="cost").table
    costs = (table[["gain", "cost"]] * [-1, 1]).to_numpy()
    assert len(table) > 50 and ((costs[:, None] >= costs).all(axis=2).sum(axis=1) == 1).all()
    a, b = table["a"], table["b (mm)"] / 10
    gain, best_at_that_cost = (
        -4 * (a - 0.3) ** 2 - 4 * (b - 0.6) ** 2,
        -0.8 * (1.5 - a - 2 * b) ** 2,
    )
    assert (best_at_that_cost - gain).max() < 0.07
    assert table["gain"].max() > 5.95 and table["cost"].min() < 1.1
    assert table["compromise"].tolist() == [True] + [False] * (len(table) - 1)
    assert 1.3 < table["cost"][0] < 2


def test_a_mixture_keeps_its_total_unasked(mixture):
    advice = optimize(mixture, maximize="strength")
    shares = advice.table[["sand", "clay", "lime"]]
    assert shares.sum(axis=1).tolist() == pytest.approx([100] * len(shares), abs=1e-9)
    assert shares.iloc[0].tolist() == pytest.approx([50, 30, 20], abs=2)
    assert "Kept, as in the rows: sand + clay + lime = 100." in advice.notes
    asked = optimize(mixture, maximize="strength", where="sand = 2 * lime", fix="clay=10").table
    assert asked.iloc[0, :3].tolist() == pytest.approx([60, 10, 30])
    with pytest.raises(InputError, match=r"break their sand \+ clay \+ lime = 100"):
        optimize(mixture, maximize="strength", where="sand + clay + lime <= 90")


def test_it_stays_among_correlated_rows_unless_told_otherwise(fitted):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"u": (u := rng.random(200)), "v": u + rng.normal(0, 0.04, 200)})
    folder = fitted(x.assign(y=x.u - x.v), "y", {"hidden": 2})
    near, far = (optimize(folder, maximize="y", anywhere=a).table.iloc[0] for a in (False, True))
    assert 0.05 < near.u - near.v < 0.25 < 0.9 < far.u - far.v
    assert "on the edge of the rows" in near["note"] and "far from the rows" in far["note"]


def test_forty_inputs_each_reach_their_better_end(fitted):
    x = pd.DataFrame(np.random.default_rng(0).random((300, 40))).add_prefix("x")
    signs = np.resize([1, -1], 40)
    folder = fitted(x.assign(y=x @ signs), "y", {"hidden": 1})
    best = optimize(folder, maximize="y", count=1, anywhere=True).table.iloc[0, :40]
    assert best.tolist() == pytest.approx(signs.clip(0), abs=0.04)


def test_a_class_can_be_a_goal_or_a_limit(fitted):
    x = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["u", "v"])
    table = x.assign(speed=x.u + x.v, verdict=np.where(x.u > 0.6, "fail", "pass"))
    folder = fitted(table, ["speed", "verdict"], {"hidden": 4})
    best = optimize(folder, maximize="speed", where="verdict = pass", count=1).table.iloc[0]
    assert 0.5 < best.u < 0.6 and best.v > 0.95 and best["verdict=pass"] >= 0.9
    assert optimize(folder, maximize="verdict=fail", count=1).table.u[0] > 0.6


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"maximize": ()}, "Give a goal"),
        ({"maximize": "gian"}, "no column 'gian'. Did you mean 'gain'"),
        ({"minimize": "gain"}, "two goals"),
        ({"where": "cost <= 0.2"}, "No candidate is feasible: 'cost <= 0.2' cannot be met"),
        ({"where": "a + 1"}, "no condition"),
        ({"where": "resin = D"}, "no level 'D'"),
        ({"where": "resin > 1"}, "no number"),
        ({"where": "a < (1"}, "cannot be read"),
        ({"where": "a" + " + a" * 400 + " < 1"}, "the limit is"),
        ({"where": "open('made', 'w') < a"}, "no arithmetic"),
        ({"where": "a.real < 1"}, "no meaning"),
        ({"fix": "a"}, "a name and a value"),
        ({"fix": "a=warm"}, "needs a number"),
        ({"fix": "gain=3"}, "gain"),
        ({"range": "a=2:1"}, "lower end first"),
        ({"range": "resin=1:2"}, "category has no range"),
        ({"count": 0}, "between 1 and"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(hill, asked, message):
    with pytest.raises(InputError, match=message):
        optimize(hill, **{"maximize": "gain"} | asked)


def test_the_command_writes_a_file_and_json_or_exits_with_2(hill, swarmfit, tmp_path):
    goal, path = ("optimize", hill, "--maximize", "gain"), tmp_path / "best.csv"
    answer = swarmfit(*goal, "--count", 2, "-o", path, "--json").json
    written = pd.read_csv(path)
    assert [*written][:7] == [*INPUTS, "gain", "cost"] and "gain_high" in written
    assert [row["gain"] for row in answer["candidates"]] == pytest.approx([*written["gain"]])
    assert "2 candidates to maximize gain" in swarmfit(*goal, "--count", 2).out
    assert swarmfit(*goal, "--where", "gain >= 99", "-o", tmp_path / "none.csv").code == 2
    assert not (tmp_path / "none.csv").exists()
    assert "whole folder" in swarmfit("optimize", hill / "model.npz", "--maximize", "gain").err


def test_a_forecast_is_refused(fitted):
    table = pd.DataFrame({"t": np.arange(120), "y": np.sin(np.arange(120) / 5)})
    with pytest.raises(InputError, match="nobody can set"):
        optimize(fitted(table, "y", time_column="t", lags="1,2", split="ordered"), maximize="y")
