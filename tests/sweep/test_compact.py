"""The compact model, tables too small for a test, and --refit."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from orchestrator import fit, load_model, sweep
from orchestrator.config.data import DataOptions
from orchestrator.data.example import TARGETS, example_table
from orchestrator.data.prepare.dataset import prepare
from orchestrator.export import export_model
from orchestrator.records.jobs import ALL_ROWS
from orchestrator.store.ledger import Ledger
from trainers.families.pupil.family import Pupil

pytestmark = pytest.mark.usefixtures("in_process")


def rmse(model, rows, **options):
    predicted = model.predict(rows, **options)
    return ((predicted - rows[predicted.columns]) ** 2).mean() ** 0.5


def surface(x, rng):
    a, b, c = x.T
    y = 50 + 4 * a - 3 * b + 2 * c - 6 * a**2 - 2 * c**2 + 3 * a * b + rng.normal(0, 0.1, len(x))
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y)


@pytest.fixture
def box_behnken():
    x = np.zeros((17, 3))
    edges = product(combinations(range(3), 2), product((-1, 1), repeat=2))
    for row, (pair, levels) in zip(x, edges, strict=False):
        row[list(pair)] = levels
    return surface(x, np.random.default_rng(0))


def test_a_design_keeps_its_runs_and_gets_a_labelled_estimate(box_behnken, tmp_path, swarmfit):
    result = sweep(box_behnken, targets="y", out=tmp_path, trials=4, seeds=2)
    rng, split = np.random.default_rng(1), result.summary["split"]
    error = rmse(result.model, surface(rng.uniform(-1, 1, (500, 3)), rng))["y"]
    assert error < 0.16
    assert (split["test_rows"], split["cross_validated"], split["folds"]) == (0, True, 12)
    assert 0.6 < result.test["y"]["rmse"] / error < 2.5
    assert result.summary["test_intervals"]["y"]["rmse"][1] > error
    assert result.model.predictor().work < 100
    between = box_behnken[:1].assign(a=0.5)
    assert "between the table's only levels" in result.model.predict(between, flags=True).warning[0]
    assert "12-fold cross-validation on all 17 rows" in swarmfit("show", tmp_path).out
    assert "Error estimated by cross-validation" in (tmp_path / "report.html").read_text()


def test_the_estimate_gets_no_credit_for_a_lucky_choice(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).lognormal(size=(30, 9))).add_prefix("c")
    space = {"hidden": 3, "epochs": 5, "iterations": 2, "decay": 0.0}
    options = {"trials": 20, "seeds": 1, "racing": False, "folds": 5, "pick": "blend"}
    result = sweep(noise, targets="4-9", out=tmp_path, space=space, **options)
    assert all(result.test[t]["rmse"] > result.validation[t]["rmse"] for t in result.test)


@pytest.mark.parametrize(
    ("rows", "options", "tested"),
    [
        (99, {}, 0),
        (100, {}, 20),
        (50, {"test_size": 0.2}, 10),
        (50, {"recipe": "bp"}, 10),
        (50, {"model_name": "shared"}, 10),
    ],
)
def test_which_tables_have_test_rows(rows, options, tested, tmp_path, swarmfit):
    example_table(rows).to_csv(table := tmp_path / "t.csv", index=False)
    settings = [f"--set={key}={value}" for key, value in options.items()]
    found = swarmfit("inspect", table, "--targets=7-9", *settings, "--json").json
    assert (found["test_rows"], found["cross_validated"]) == (tested, not tested)


def test_groups_count_as_one_row_each_and_stay_whole():
    frame = example_table(600).assign(batch=np.arange(600) % 30)
    data = prepare(frame, DataOptions(targets=TARGETS, group="batch"))
    assert data.split.cross_validated and len(data.split.development) == 600
    assert not any(set(data.groups[a]) & set(data.groups[b]) for a, b in data.split.folds)


@pytest.fixture
def run(tmp_path):
    def run(name="a", **options):
        usual = {"trials": 3, "seeds": 3, "folds": 2, "families": "dense,kriging,linear"}
        return sweep(example_table(150), targets=TARGETS, out=tmp_path / name, **usual | options)

    return run


def test_the_default_is_the_best_seed_of_a_pupil_and_its_figures_are_its_own(run, in_process):
    result = run()
    summary, model, new = result.summary, load_model(result.folder), example_table(2000, seed=1)
    finals = [job for job in in_process.trained if job.role == "final"]
    assert all(isinstance(job.settings, Pupil) and job.settings.swarm == "pso" for job in finals)
    assert (summary["picked"], len(summary["finals"])) == ("compact", 3)
    assert summary["best"]["seed"] == np.argmin([final["score"] for final in summary["finals"]])
    assert (rmse(model, new) < 1.03 * rmse(model, new, pick="blend")).all()
    assert 5 * model.predictor().work < model.predictor("blend").work
    with pytest.warns(UserWarning, match="trained on"):
        unseen = model.evaluate(example_table(150))["unseen"]["metrics"]
    for target in TARGETS:
        assert unseen[target] == pytest.approx(result.test[target])

    in_process.trained.clear()
    with Ledger(result.folder, write=True) as ledger, ledger.transaction():
        ledger._query("UPDATE networks SET arrays = x'00' WHERE key = ?", finals[-1].key)
    assert run().summary == summary
    assert not in_process.trained
    in_process.workers = 3
    assert run("b").summary["model_sha256"] == summary["model_sha256"]


def test_the_pupil_follows_its_teacher_beyond_the_end_of_a_trend(tmp_path):
    level = np.arange(200) + np.random.default_rng(0).normal(0, 1, 200)
    options = {"lags": "1,2,3", "families": "linear", "trials": 1, "seeds": 2}
    result = sweep(pd.DataFrame({"y": level}), targets="y", out=tmp_path, **options)
    compact, blend = (result.summary["predictors"][name]["test"] for name in ("compact", "blend"))
    assert compact["y"]["rmse"] < 1.05 * blend["y"]["rmse"]


def test_test_rows_teach_nothing(run, tmp_path):
    options = {"trials": 2, "seeds": 1, "folds": 2, "families": "process,linear"}
    honest, table = run(**options), example_table(150)
    data = prepare(table, DataOptions(targets=TARGETS))
    table.iloc[data.source_rows[data.split.test]] *= 1.01
    altered = sweep(table, targets=TARGETS, out=tmp_path / "b", **options)
    assert altered.summary["model_sha256"] == honest.summary["model_sha256"]


def test_networks_of_the_trials_stand_in_where_no_pupil_can_follow(run, monkeypatch, tmp_path):
    monkeypatch.setattr("orchestrator.selection.compact.pupils", lambda *_: [Pupil(hidden=1)])
    result = run(refit=True)
    assert "No small network" in result.summary["why"] and result.summary["compact"] is None
    assert min(scores["r2"] for scores in result.test.values()) > 0.95
    assert not result.model.predictor().holds_rows
    assert export_model(result.model, "xlsx", tmp_path / "model.xlsx").exists()


def test_a_recipe_gives_its_own_best_of_n(run, in_process):
    result = run(recipe="psobp", families="dense", trials=1)
    assert (result.summary["picked"], result.summary["compact"]) == ("single", None)
    assert {job.settings for job in in_process.trained} == {result.trials[0].settings}
    assert ALL_ROWS not in {job.fold for job in in_process.trained if job.role == "final"}


@pytest.mark.parametrize("pick", ["compact", "single", "blend"])
@pytest.mark.slow
def test_refit_keeps_the_test_figures_and_learns_the_test_rows(run, pick):
    options, new = {"pick": pick, "test_size": 0.7, "seeds": 1}, example_table(2000, seed=1)
    before = run(**options)
    error, after = rmse(before.model, new), run(refit=True, **options)
    assert (after.test, after.summary["refitted"]) == (before.test, True)
    assert (rmse(after.model, new) / error).mean() < 0.9
    assert rmse(after.model, new, pick="tested").equals(error)
    with pytest.warns(UserWarning, match="trained on 150 rows"):
        after.model.evaluate(example_table(150))


def test_fit_refits_too(tmp_path):
    result = fit(example_table(60), targets=TARGETS, out=tmp_path, refit=True)
    assert result.summary["split"]["test_rows"] == 12
    with pytest.warns(UserWarning, match="trained on 60 rows"):
        result.model.evaluate(example_table(60))


def test_the_default_budget_ends_once_the_search_stops_paying(run):
    """Every trial of one setting scores about the same, and its cost would allow hundreds."""
    result = run(trials=None, families="linear", space={"linear.penalty": 1.0}, pick="single")
    assert 12 <= len(result.trials) <= 17
