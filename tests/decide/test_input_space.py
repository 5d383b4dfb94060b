"""Advice keeps to what was measured and to what can exist."""

import errno
from itertools import product

import numpy as np
import pandas as pd
import pytest

from orchestrator import explain, load_model, load_result, optimize, suggest, sweep
from orchestrator.data.write import write_table
from orchestrator.errors import InputError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def swept(tmp_path, in_process):
    """A function from a table to the directory of a short default sweep."""

    def run_sweep(table, targets="y", **options):
        return sweep(table, targets=targets, out=tmp_path / "out", trials=3, **options).folder

    return run_sweep


def test_an_excluded_measurement_that_breaks_the_request_is_avoided(swept, rng):
    x = pd.DataFrame(product([0.0, 0.5, 1], repeat=3), columns=[*"abc"])
    table = x.assign(y=x.sum(axis=1), pressure=4 + x.mean(axis=1)) + rng.normal(
        0, [0, 0, 0, 0.02, 0.02], (27, 5)
    )
    table.loc[26, "pressure"] = 19.5
    directory = swept(table, "y,pressure")
    assert "19.5 in data row 27" in str(load_result(directory).summary["diagnoses"])
    for advise in (optimize, suggest):
        advice = advise(directory, maximize="y", where="pressure <= 6", count=3)
        assert np.linalg.norm(advice.table[[*"abc"]] - 1, axis=1).min() > 0.45
    assert optimize(directory, maximize="y", count=1).table.loc[0, [*"abc"]].tolist() == [1, 1, 1]


def test_advice_keeps_to_the_rows_of_a_sparse_output(swept, rng):
    x = pd.DataFrame({"x": rng.uniform(0, 10, 60), "t": rng.random(60)})
    impurity = np.where(x.x < 4, 1 + 0.05 * x.x + rng.normal(0, 0.05, 60), np.nan)
    directory = swept(x.assign(y=5 * x.x + x.t, impurity=impurity), "y,impurity")
    assert 3 < optimize(directory, maximize="y", where="impurity <= 2").table.x.max() < 4
    assert optimize(directory, maximize="y").table.x[0] > 9
    bounds = load_model(directory).predict(
        {"x": [2, 9.9], "t": [0.5] * 2}, interval=0.9, flags=True
    )
    inside, outside = bounds.impurity_high - bounds.impurity_low
    assert outside > 3 * inside


def test_absence_is_a_level(fitted, rng):
    dose = np.where(rng.random(80) < 0.3, np.nan, rng.uniform(1, 5, 80))
    table = pd.DataFrame({"dose": dose, "t": rng.random(80)})
    directory = fitted(table.assign(y=np.nan_to_num(25 - 2 * dose, nan=50) + table.t), "y")
    best = optimize(directory, maximize="y").table.iloc[0]
    assert np.isnan(best.dose) and best.y == pytest.approx(51, abs=0.5)
    assert optimize(directory, minimize="y", fix="dose=absent").table.dose.isna().all()
    assert (optimize(directory, maximize="y", fix="dose=2").table.y < 23).all()
    assert (optimize(directory, maximize="y", where="dose <= 3").table.dose <= 3).all()
    assert "highest with dose absent" in explain(directory).effects["y"]["dose is absent"].sentence


def test_an_input_that_spans_decades_is_searched_on_a_log_scale(swept, rng):
    table = pd.DataFrame(
        product(10.0 ** np.arange(-6, 0.1, 0.5), [25, 30, 35]), columns=["dose", "t"]
    )
    y = 90 * np.exp(-((np.log10(table.dose) + 4.3) ** 2) / 2) + table.t / 10
    directory = swept(table.assign(y=y + rng.normal(0, 0.5, len(y))))
    assert 3e-5 < optimize(directory, maximize="y").table.dose[0] < 8e-5
    assert explain(directory).effects["y"]["dose"].is_log


@pytest.mark.parametrize("options", [{}, {"categorical": "solvent"}, {"drop": "solvent"}])
def test_a_solvent_comes_with_its_own_properties(fitted, rng, options):
    solvents = pd.DataFrame(rng.uniform(1, 50, (12, 4)).round(1), columns=[*"pqrs"])
    solvents.insert(0, "solvent", [f"S{n}" for n in range(12)])
    table = solvents.merge(pd.DataFrame({"t": [30, 45, 60]}), how="cross").sample(
        frac=1, random_state=0
    )
    table["y"] = table.p - table.q / 2 + table.t / 5
    directory = fitted(table, "y", split="auto", **options)
    key = [*"pqrs"] if "drop" in options else [*solvents]
    for advice in (optimize(directory, maximize="y").table, suggest(directory, count=4).sheet):
        assert len(advice.merge(solvents, on=key)) == len(advice) > 1


def test_coded_levels_and_ratios_follow_their_sources(fitted, rng):
    x = pd.DataFrame(
        {"coded": rng.integers(-2, 3, 80), "a": rng.uniform(1, 3, 80), "b": rng.uniform(1, 3, 80)}
    )
    x = x.assign(minutes=60 * 2.0**x.coded, ratio=(x.a / x.b).round(3))
    directory = fitted(x.assign(y=x.ratio - (x.coded - 0.6) ** 2), "y")
    for request in ({}, {"fix": {"minutes": 45, "ratio": 1.5}}, {"range": "minutes=20:40"}):
        table = optimize(directory, maximize="y", **request).table
        np.testing.assert_allclose(table.minutes, 60 * 2**table.coded, rtol=1e-3)
        np.testing.assert_allclose(table.ratio, table.a / table.b, rtol=1e-3)
    assert table.minutes.between(20, 40).all()


def test_pending_runs_count_as_planned_and_failed_ones_are_avoided(fitted, rng):
    x = pd.DataFrame(rng.random((16, 2)).round(3), columns=["a", "b"])
    table = x.assign(y=x.a - (x.b - 0.6) ** 2)
    first = suggest(fitted(table, "y", test_size=0), maximize="y", count=3).sheet[["a", "b"]]
    for results in (np.nan, "FAILED"):
        directory = fitted([table, first.assign(y=results)], "y", test_size=0)
        second = suggest(directory, maximize="y", count=3).table[["a", "b"]].to_numpy()
        assert np.linalg.norm(second[:, None] - first.to_numpy(), axis=2).min() > 0.08


def test_center_points_do_not_tell_which_factor_curves(swept, rng):
    x = pd.DataFrame([*product([-1, 1], repeat=3)] * 2 + [(0, 0, 0)] * 4, columns=[*"abc"])
    directory = swept(x.assign(y=80 + 3 * x.a + 2 * x.b - 9 * x.a**2 + rng.normal(0, 0.3, 20)))
    explanation, advice = explain(directory), optimize(directory, maximize="y")
    assert all("cannot tell which factor curves" in each.notes[0] for each in (explanation, advice))
    assert not any("peak" in effect.sentence for effect in explanation.effects["y"].values())
    assert np.ptp(abs(advice.table[[*"abc"]].to_numpy()), axis=1).max() < 2e-3
    axial = suggest(directory, maximize="y", count=6).table[[*"abc"]].to_numpy()
    np.testing.assert_array_equal(axial, np.vstack([np.eye(3), -np.eye(3)]))


def test_a_numbered_class_is_optimized_by_its_expected_grade(fitted, rng):
    x = pd.DataFrame(rng.random((120, 2)), columns=["a", "b"])
    directory = fitted(x.assign(grade=3 + (3 * x.a).astype(int)), "grade", classes="grade")
    for advise in (optimize, suggest):
        best = advise(directory, maximize="grade", count=1).table.iloc[0]
        expected = sum(grade * best[f"grade={grade}"] for grade in (3, 4, 5))
        assert best["expected grade"] == pytest.approx(expected)
    assert optimize(directory, maximize="grade").table.a[0] > 0.66
    effects = explain(directory).effects
    assert 0.8 < np.ptp(effects["grade=5"]["a"].y) <= 1


def test_a_missed_target_is_said_and_conditions_nest(hill):
    assert "is not reached" in optimize(hill, target="gain=500").notes[0]
    assert "not reached" not in str(optimize(hill, target="gain=4").notes)
    where = "(a < 0.1 or a > 0.9) and passes < 3 or resin = A"
    table = optimize(hill, maximize="gain", where=where).table
    assert table.eval("(a < 0.1 or a > 0.9) and passes < 3 or resin == 'A'").all()
    for where in ("+".join("a" * 900) + " < 1", "resin = " + "-" * 900 + "a"):
        with pytest.raises(InputError, match="limit is 250"):
            optimize(hill, maximize="gain", where=where)


def test_digits_follow_the_range(fitted, rng, swarmfit):
    x = pd.DataFrame({"big": 1e12 + 1000 * rng.random(80), "tiny": 1e-13 * rng.random(80)})
    directory = fitted(
        x.assign(y=25.393 + 0.014 * (x.big - 1e12) / 1000 + rng.normal(0, 3e-4, 80)), "y"
    )
    [best] = swarmfit("optimize", directory, "--maximize", "y", "--count", 1, "--json").json[
        "candidates"
    ]
    assert best == optimize(directory, maximize="y", count=1).table.iloc[0].to_dict()
    lines = swarmfit("optimize", directory, "--maximize", "y", "--count", 1).out.splitlines()
    printed = {words[0]: words[1] for words in map(str.split, lines) if len(words) == 2}
    assert float(printed["big"]) == pytest.approx(best["big"], abs=1)
    assert float(printed["low"]) < float(printed["y"]) < float(printed["high"])
    assert "e+12" not in swarmfit("explain", directory).out


def test_explain_ranks_inputs_as_the_summary_does(hill):
    importance = load_result(hill).summary["importance"]["gain"]
    effects = explain(hill).effects["gain"]
    assert [*effects] == sorted(importance, key=importance.get, reverse=True)
    assert {name: effect.importance for name, effect in effects.items()} == pytest.approx(
        importance
    )


def test_the_result_is_printed_on_a_full_disk(hill, swarmfit, tmp_path, monkeypatch):
    def fail_to_write(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fail_to_write)
    result = swarmfit("optimize", hill, "--maximize", "gain", "-o", tmp_path / "best.csv")
    assert result.code == 1 and "5 candidates" in result.out and "No space left" in result.err


@pytest.mark.parametrize("seed", range(6))
def test_every_candidate_meets_the_request_can_exist_and_reads_back(fitted, tmp_path, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(100 * rng.dirichlet([3, 3, 3], 90), columns=[*"abc"]).round(2)
    x["stir"] = rng.choice(["+", "-", "=x"], 90)
    x["rpm"] = x.stir.map({"+": 300, "-": 100, "=x": 170})
    x["dose"] = 10 ** rng.uniform(-5, 0, 90)
    x["additive"] = np.where(rng.random(90) < 0.4, np.nan, rng.uniform(1, 2, 90))
    terms = np.c_[x.a / 30, x.b / 30, x.rpm / 100, np.log10(x.dose)]
    table = x.assign(
        y=terms @ rng.normal(size=4) + 20 * x.additive.isna(), z=terms @ rng.normal(size=4)
    )
    directory = fitted(table, ["y", "z"], space={"hidden": 4})
    model, limit, share = load_model(directory), table.z.median(), int(rng.integers(30, 50))
    request = {str(rng.choice(["maximize", "minimize"])): "y", "range": "dose=1e-4:0.1"}
    request["where"] = [f"a <= {share} or b > 45", "rpm != 170"]
    best = optimize(directory, **request | {"where": [*request["where"], f"z <= {limit}"]}).table
    planned = suggest(directory, count=3, seed=seed, **request)
    assert (best.z <= limit).all()
    for advice, sheet in ((best, best), (planned.table, planned.sheet)):
        assert advice.eval(
            f"(a <= {share} or b > 45) and 1e-4 <= dose <= 0.1 and stir != '=x'"
        ).all()
        assert advice.rpm.tolist() == advice.stir.map({"+": 300, "-": 100}).tolist()
        np.testing.assert_allclose(advice.a + advice.b + advice.c, 100)
        for name in ("sheet.csv", "sheet.xlsx"):
            write_table(sheet, tmp_path / name)
            np.testing.assert_allclose(
                model.predict(tmp_path / name, flags=True).y, advice.y, rtol=1e-9
            )


def test_a_test_row_that_breaks_the_request_is_avoided(fitted, rng, tmp_path):
    x = pd.DataFrame(rng.random((40, 2)), columns=["a", "b"])
    table = x.assign(y=x.a + x.b, pressure=4 + x.a + rng.normal(0, 0.02, 40))
    corner = table.max().to_frame().T.assign(pressure=19.5)
    corner.to_csv(tmp_path / "test.csv", index=False)
    directory = fitted(table, ["y", "pressure"], test=tmp_path / "test.csv", space={"hidden": 2})
    advice = optimize(directory, maximize="y", where="pressure <= 6", anywhere=True).table
    assert np.linalg.norm(advice[["a", "b"]] - corner[["a", "b"]].to_numpy(), axis=1).min() > 0.09
