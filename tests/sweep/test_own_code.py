"""Families, users' own code, metrics, samplers and row weights, through whole sweeps."""

import sqlite3
import sys
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from orchestrator import InputError, compare_recipes, fit, load_model, sweep
from orchestrator.config.load import load_config
from orchestrator.data.example import TARGETS, example_table
from orchestrator.model.schema import Schema
from orchestrator.records.jobs import Trial
from orchestrator.records.scores import Scorer
from orchestrator.search.proposals import search_for
from orchestrator.search.recipe_space import build_space
from trainers import SwarmRegressor
from trainers.arrays import Shape
from trainers.targets.base import Targets
from trainers.targets.number import Number

QUICK = {"recipe": "psonn", "space": {"hidden": [1, 2, 6], "iterations": 5, "epochs": 10}}


@pytest.fixture
def run(plant, own_code, in_process):
    def run(out="a", table=plant, **options):
        return sweep(table, targets=list(TARGETS), out=out, **{"folds": 2, "seeds": 2} | options)

    return run


@pytest.mark.slow
def test_every_family_joins_a_sweep_its_report_and_its_model(run, plant, swarmfit):
    options = {"space": {"trees.leaf": [2, 4]}, "trials": 10, "racing": False}
    result = run(families="dense,linear,trees,boosting", **options)
    board = result.leaderboard.set_index("trial").sort_index()
    assert board["family"].dropna().tolist() == ["linear", "trees", "trees", "boosting"]
    assert (board["state"] == "complete").all() and board.loc[2, "leaf"] in (2, 4)
    assert "boosting" in (result.folder / "report.html").read_text()
    assert "trees, trees" in swarmfit("show", "a").out


def test_trees_predict_from_their_file_and_say_why_they_cannot_be_exported(run, plant, swarmfit):
    result = run(families=["trees", "boosting"], trials=3, pick="blend")
    with pytest.warns(UserWarning, match="trained on"):
        unseen = load_model("a/model.npz").evaluate(plant)["unseen"]["metrics"]
    for target in TARGETS:
        assert unseen[target] == pytest.approx(result.test[target])
    refused = swarmfit("export", "a", "--format", "c", "-o", "a.h")
    assert refused.code == 2 and "holds trees" in refused.err


def test_fit_and_compare_take_a_family(plant, own_code, in_process):
    one = fit(plant, targets="7-9", out="a", families="linear", space={"linear.penalty": 0.5})
    assert one.best["settings"].items() >= {"family": "linear", "rows": 0, "penalty": 0.5}.items()
    variants = {"forest": {"family": "trees", "trees": 20}, "ridge": {"family": Ridge()}}
    compared = compare_recipes(
        plant, targets="7-9", out="b", recipes="bp", variants=variants, seeds=2
    )
    assert [d["recipe"] for d in compared.summary["differences"]][:2] == ["forest", "ridge"]
    assert compared.summary["failed_jobs"] == 0


def test_a_folder_never_imports_what_it_names(run, plant, swarmfit):
    own = {"space": {"swarm": "jitter"}, "metric": "my_metrics:worst_tenth", "trials": 2}
    expected = run(families=["dense", "my_models:svr"], **own).model.predict(plant)
    for name in ("jitter", "my_metrics", "my_models"):
        del sys.modules[name]
        Path(f"{name}.py").write_text("open('imported', 'w').close()")
    plant.to_csv("plant.csv", index=False)
    for command in ("show a", "evaluate a plant.csv", "study a", "export a --format c -o a.h"):
        assert swarmfit(*command.split()).code == 0
    pd.testing.assert_frame_equal(load_model("a").predict(plant), expected)
    run("b", start_from="a", trials=1)
    with sqlite3.connect("b/ledger.sqlite") as ledger:
        ledger.execute("UPDATE trials SET state = 'running', settings = '{\"swarm\": \"jitter\"}'")
        ledger.execute("DELETE FROM jobs")
    assert run("b", trials=2).trials[0].state == "failed"
    assert not Path("imported").exists()


def test_a_folder_refuses_to_go_on_with_edited_code(run):
    options = QUICK | {"space": QUICK["space"] | {"swarm": "jitter"}}
    run(trials=1, **options)
    assert len(run(trials=2, **options).trials) == 2
    Path("jitter.py").write_text(Path("jitter.py").read_text().replace("0.5", "0.45"))
    del sys.modules["jitter"]
    with pytest.raises(InputError, match="the code of jitter changed"):
        run(trials=3, **options)
    run("b", families=[Ridge(1.0)], trials=1, seeds=1)
    with pytest.raises(InputError, match="the code of <Ridge> changed"):
        run("b", families=[Ridge(2.0)], trials=1)


def divides(*_):
    return 1 / 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"swarm": "psoo"}}, "swarm should be none, acpso.*No module named 'psoo'"),
        ({"space": {"swarm": "my_metrics"}}, "The swarm my_metrics gave TypeError"),
        ({"space": {"swarm": divides}}, r"ZeroDivisionError.*test_own_code.py, line \d+"),
        ({"space": {"refiner": "<steps>"}}, "was an object in Python"),
        ({"families": ["my_models:svm"]}, "no attribute 'svm'"),
        ({"families": ["my_models"]}, "must return a scikit-learn regressor"),
        ({"families": ["my_models:svr"], "space": {"svr.CC": [1, 2]}}, "Invalid parameter 'CC'"),
        ({"families": ["trees"], "space": {"hidden": 3}}, r"or write space\.trees\.NAME"),
        ({"families": "dense", "space": {"trees.leaf": 3}}, "Add its family"),
        ({"families": "trees", "space": {"trees.laef": 3}}, r"Did you mean space\.trees\.leaf"),
        ({"families": "trees", "recipe": "ipso"}, "Leave out either"),
        ({"families": []}, "families"),
        ({"metric": "r2"}, "metric should be rmse, mae, mape"),
        ({"metric": 3}, "metric should be rmse"),
        ({"metric": divides}, "The metric gave ZeroDivisionError"),
        ({"sampler": "my_models:svr"}, "not an Optuna sampler"),
        ({"weights": "nothing"}, "nothing"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(run, options, message):
    with pytest.raises(InputError, match=message):
        run(**options)
    assert not Path("a").exists()


def test_the_metric_ranks_trials_and_seeds(run):
    def prefers_misses(actual, predicted):
        return -np.abs(actual - predicted).mean()

    usual, contrary = run(**QUICK), run("b", metric=prefers_misses, **QUICK)
    assert (usual.best["settings"]["hidden"], contrary.best["settings"]["hidden"]) == (6, 1)
    assert [trial.metrics for trial in contrary.trials] == [trial.metrics for trial in usual.trials]
    scores = [final["score"] for final in contrary.summary["finals"]]
    jobs = pd.read_csv("b/jobs.csv").query("fold == 0")
    assert max(scores) < 0 and contrary.best["job"] == jobs.loc[jobs["score"].idxmin(), "key"]


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape"])
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_of_folds_add_up_to_the_whole(metric, weighted):
    from sklearn import metrics

    names = {
        "rmse": "root_mean_squared",
        "mae": "mean_absolute",
        "mape": "mean_absolute_percentage",
    }
    rng = np.random.default_rng(0)
    actual = rng.uniform(1, 9, (40, 2)) * [1, 1e4]
    predicted, weights = actual * rng.normal(1, 0.1, actual.shape), rng.random(40)
    options = {"sample_weight": weights if weighted else None, "multioutput": "raw_values"}
    ours, naive = (
        getattr(metrics, f"{names[metric]}_error")(actual, guess, **options)
        for guess in (predicted, 0 * actual + actual.mean(0))
    )
    scorer = Scorer.of(Targets(map(Number, "ab")), actual, metric, options["sample_weight"])
    folds = slice(15), slice(15, None)
    sums = sum(
        scorer.sums(actual[f], predicted[f], weights[f] if weighted else None) for f in folds
    )
    assert scorer.score(sums) == pytest.approx(np.mean(ours / naive))


@pytest.mark.slow
def test_weights_keep_doubtful_rows_from_spoiling_the_model(run, plant):
    fresh, spoilt = example_table(rows=500)[200:], plant.assign(trust=1.0)
    doubtful = spoilt.index % 3 == 0
    spoilt.loc[doubtful, TARGETS[1]] += 2 * spoilt[TARGETS[1]].std()
    spoilt.loc[doubtful, "trust"] = np.resize([1e-4, 0], doubtful.sum())
    plain = run(table=spoilt, drop="trust", trials=2)
    weighted = run("b", table=spoilt, weights="trust", trials=2)
    errors = [
        each.model.evaluate(fresh)["metrics"][TARGETS[1]]["rmse"] for each in (plain, weighted)
    ]
    assert errors[1] < errors[0] / 3
    assert weighted.trials[0].score < 0.2
    assert any("weight of 0" in note for note in weighted.summary["notes"])
    with pytest.raises(InputError, match="column trust changed"):
        run("b", table=spoilt.assign(trust=spoilt["trust"] ** 2), weights="trust", trials=2)


def test_a_weight_of_zero_is_as_if_the_row_were_not_there(plant, tmp_path):
    table = plant.assign(w=np.where(plant.index < 120, 1 + plant.index % 2, 0))
    options = {"targets": "7-9", "weights": "w", "split": "ordered"}
    whole, cut = (fit(table[:n], out=tmp_path / str(n), **options) for n in (200, 120))
    assert whole.test == cut.test


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named_with_its_row(run, plant, bad):
    table = plant.assign(w=np.where(plant.index == 6, bad, 1))
    with pytest.raises(InputError, match="'w' has none in 1 row, first in row 7"):
        run(table=table, weights="w", test_size=0)


RANGES = {
    "c1": {"low": 0.0, "high": 4.0},
    "c2": {"low": 0.0, "high": 4.0},
    "F": {"low": 0.0, "high": 2.0},
}


def proposals(sampler, seed, count, restart_at=None, **options):
    """The scores of a search on a bowl whose lowest point, 0, is off the centre."""
    config = load_config(
        recipe="psobp", space=RANGES, tune=False, sampler=sampler, seed=seed, **options
    )
    space, trials = build_space(config, Shape(9, 2, 1, 9)), []
    for number in range(count):
        if number in (0, restart_at):
            search = search_for(config, space)
        known = max(0, number - 3)
        settings, proposal = search.propose(trials, known)
        score = (settings.c1 - 1) ** 2 + (settings.c2 - 3) ** 2 + 4 * (settings.F - 0.4) ** 2
        trials.append(Trial(number, known, settings, proposal, "", "complete", score))
    return [trial.score for trial in trials]


def test_tpe_beats_random_proposals_on_a_known_function():
    tpe, random = (
        np.array([proposals(name, seed, 60) for seed in range(6)]) for name in ("tpe", "random")
    )
    assert np.median(tpe[:, 30:]) < np.median(random[:, 30:]) / 3
    assert np.median(tpe.min(axis=1)) < np.median(random.min(axis=1)) / 2


def test_broods_of_a_large_cluster_beat_random_proposals_and_resume_as_if_unbroken():
    broods = [proposals("tpe", seed, 240, lookahead=512) for seed in range(3)]
    assert np.median(np.array(broods)[:, 120:]) < np.median(proposals("random", 0, 240)) / 3
    assert proposals("tpe", 0, 240, restart_at=101, lookahead=512) == broods[0]
    assert len(set(broods[0])) == 240


@pytest.mark.parametrize("name", ["Random", "QMC", "NSGAII", "TPE"])
def test_any_sampler_goes_on_after_an_interruption_as_if_unbroken(name):
    sampler = f"optuna.samplers:{name}Sampler"
    unbroken = proposals(sampler, 0, 70)
    assert proposals(sampler, 0, 70, restart_at=58) == unbroken
    assert len(set(unbroken)) > 60


def test_a_sampler_is_told_the_scores_and_may_be_an_object(run):
    assert min(proposals(optuna.samplers.TPESampler(seed=1), 0, 60)[30:]) < 0.1
    grid = optuna.samplers.GridSampler({"c1": [1.0, 1.5, 2.0]})
    space = {"c1": {"low": 1, "high": 2}, "iterations": 3, "epochs": 3}
    result = run(recipe="psobp", space=space, sampler=grid, trials=6, lookahead=1)
    assert sorted(trial.settings.c1 for trial in result.trials) == [1.0, 1.5, 2.0]


def test_the_estimator_takes_a_swarm_by_name_or_as_a_function(own_code):
    x = np.random.default_rng(0).normal(size=(50, 2))

    def stays(swarm, rules, t):
        pass

    def fitness(swarm):
        model = SwarmRegressor(swarm=swarm, refiner="none", random_state=0).fit(x, x**2)
        return model.record_["curves"]["fitness"]["values"]

    assert len(set(fitness(stays))) == 1
    assert fitness("jitter")[-1] < 0.8 * fitness(stays)[-1]


class Logarithmic(Number):
    encode, decode = staticmethod(np.log), staticmethod(np.exp)


def test_a_targets_encoding_and_range_reach_the_model_and_its_figures(tmp_path, monkeypatch):
    outputs = Targets([Logarithmic("y", low=1.0)])
    monkeypatch.setattr(Schema, "outputs", property(lambda _: outputs))
    x = np.random.default_rng(0).uniform(0.1, 5, 60)
    table = pd.DataFrame({"x": x, "y": np.exp(x)})
    result = fit(table, targets="y", families="linear", out=tmp_path)
    assert result.test["y"]["mape"] < 0.01 > result.validation["y"]["mape"]
    answer = result.model.predict({"x": -3}, interval=0.5, flags=True)
    assert answer.loc[0, ["y", "y_low"]].tolist() == [1, 1]
