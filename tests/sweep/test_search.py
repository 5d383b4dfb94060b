"""Resuming, extending and choosing, with real training and real Optuna."""

import io
import shutil
import sqlite3

import numpy as np
import optuna
import pandas as pd
import pytest

from orchestrator import InputError, SwarmfitError, fit, load_model, load_result, sweep
from orchestrator.config.data import DataOptions
from orchestrator.data.example import TARGETS
from orchestrator.data.prepare.dataset import prepare
from orchestrator.search.driver import Driver
from orchestrator.store.ledger import Ledger

SPACE = {"hidden": {"low": 2, "high": 8}, "c1": {"low": 1.0, "high": 2.0}, "iterations": 10}


@pytest.fixture
def run(plant, tmp_path, in_process):
    def run(name="a", table=plant, **options):
        defaults = {"recipe": "psonn", "space": SPACE | {"epochs": 10}, "folds": 2, "seeds": 2}
        return sweep(table, targets=list(TARGETS), out=tmp_path / name, **defaults | options)

    return run


def essence(result):
    trials = [(trial.settings, trial.state, trial.score) for trial in result.trials]
    keys = ("trials", "jobs", "best", "test", "model_sha256")
    return trials, {key: result.summary[key] for key in keys}


def test_an_extension_in_the_warm_up_equals_one_unbroken_run(run, in_process):
    run(trials=4, seed=1)
    extended = run(trials=8, seed=1)
    keys = [job.key for job in in_process.trained]
    assert len(keys) == len(set(keys))
    assert len({trial.settings for trial in extended.trials}) == 8
    unbroken = run("b", trials=8, seed=1)
    assert essence(extended)[0] == essence(unbroken)[0]
    assert extended.summary["model_sha256"] == unbroken.summary["model_sha256"]


def test_worker_count_and_finishing_order_change_nothing(run, in_process):
    alone = run(trials=30)
    assert "stopped" in {trial.state for trial in alone.trials}
    for in_process.workers, in_process.order in ((3, 1), (20, 2)):
        assert essence(run(f"w{in_process.workers}", trials=30)) == essence(alone)


def interrupt_after(monkeypatch, jobs):
    finish, count = Driver._finish, iter(range(jobs - 1))

    def finish_or_stop(self, outcome):
        if next(count, None) is None:
            monkeypatch.setattr(Driver, "_finish", finish)
            raise KeyboardInterrupt  # after the job is stored, before its trial is decided
        finish(self, outcome)

    monkeypatch.setattr(Driver, "_finish", finish_or_stop)


@pytest.mark.parametrize("jobs", [11, 42])
def test_an_interrupted_sweep_ends_like_an_unbroken_one(run, in_process, monkeypatch, jobs):
    in_process.workers = 3
    interrupt_after(monkeypatch, jobs)
    with pytest.raises(KeyboardInterrupt):
        run(trials=30)
    resumed = run(trials=30)
    keys = [job.key for job in in_process.trained]
    assert len(keys) == len(set(keys))
    assert essence(resumed) == essence(run("b", trials=30))


def test_an_interrupted_sweep_gives_its_best_so_far(run, plant, tmp_path, monkeypatch):
    interrupt_after(monkeypatch, 9)
    with pytest.raises(KeyboardInterrupt):
        run(trials=30)
    standing = load_result(tmp_path / "a")
    assert (standing.summary["status"], standing.test) == ("interrupted", None)
    with pytest.warns(UserWarning, match="has not finished|trained on") as said:
        assert load_model(tmp_path / "a").evaluate(plant)["metrics"][TARGETS[1]]["r2"] > 0.5
    assert "has not finished" in str(said[0].message)
    assert run(trials=30, time=0).summary["trials"] == standing.summary["trials"]


def test_a_time_limit_equals_the_trials_it_reports(run):
    timed = run(time=1)
    assert essence(timed) == essence(run("b", trials=timed.summary["trials"]))


def test_more_seeds_reuse_the_finals_and_a_finished_command_trains_nothing(run, in_process):
    run(trials=3, seeds=2)
    in_process.trained.clear()
    result = run(trials=3, seeds=5)
    assert [job.index for job in in_process.trained if job.role == "final"] == [2, 3, 4]
    in_process.trained.clear()
    assert run(trials=3, seeds=5).summary == result.summary
    assert not in_process.trained


def test_a_changed_space_or_cell_is_refused_by_name(run, plant, tmp_path):
    before = run(trials=2, space=SPACE | {"activation": ["tanh", "relu"]})
    with pytest.raises(InputError, match=r"space\.activation was .*sigmoid"):
        run(trials=4, space=SPACE | {"activation": ["tanh", "relu", "sigmoid"]})
    plant.loc[3, "flow_L_min"] += 0.5
    with pytest.raises(InputError, match="flow_L_min changed"):
        run(trials=4, space=SPACE | {"activation": ["tanh", "relu"]})
    assert essence(load_result(tmp_path / "a")) == essence(before)


def test_a_small_space_never_trains_a_pair_of_settings_and_seed_twice(run, in_process):
    in_process.workers = 3
    space = {"hidden": [2, 3], "activation": ["tanh", "relu"], "iterations": 5, "epochs": 5}
    result = run(trials=12, space=space)
    pairs = [(job.settings, job.seed) for job in in_process.trained]
    assert len(pairs) == len(set(pairs))
    assert len({trial.settings for trial in result.trials[:4]}) == 4
    assert run("b", space=space).summary["trials"] == 4


def test_a_diverging_trial_is_recorded_and_never_wins(run):
    result = run(recipe="bp", space={"rate": [10, 0.01], "activation": "relu"})
    assert [trial.state for trial in result.trials] == ["failed", "complete"]
    assert (result.best["trial"], result.summary["failed_jobs"]) == (1, 1)


def test_when_every_trial_diverges_there_is_no_model(run, tmp_path):
    with pytest.raises(SwarmfitError, match="Every trial failed"):
        run(recipe="bp", space={"rate": 10, "activation": "relu"}, trials=10_000)
    summary = load_result(tmp_path / "a").summary
    assert (summary["model"], summary["trials"]) == (None, 40)


def test_a_tie_goes_to_the_lower_trial(run, monkeypatch):
    monkeypatch.setattr("orchestrator.search.driver.derive_seed", lambda *_: 7)
    result = run(trials=3, space={"iterations": 5, "epochs": 5}, tune=False, seeds=1)
    assert len({trial.score for trial in result.trials}) == 1
    assert result.best["trial"] == 0


def test_test_rows_play_no_part_in_the_choice(run, plant):
    honest = run(trials=4, seeds=10)
    data = prepare(plant, DataOptions(targets=list(TARGETS), folds=2))
    rows = data.source_rows[data.split.test]
    plant.loc[rows, list(TARGETS)] = plant.loc[rows[::-1], list(TARGETS)].to_numpy()
    altered = run("b", trials=4, seeds=10)
    assert altered.summary["model_sha256"] == honest.summary["model_sha256"]
    assert altered.test[TARGETS[0]]["r2"] < 0 < honest.test[TARGETS[0]]["r2"]
    scores = [final["score"] for final in honest.summary["finals"]]
    assert len(set(scores)) == 10
    assert honest.model.evaluate(data.frame.iloc[rows])["rows"] == len(rows)


def test_reported_test_error_is_the_saved_models(run, plant):
    result = run(trials=4)
    data = prepare(plant, DataOptions(targets=list(TARGETS), folds=2))
    rows = plant.iloc[data.source_rows[data.split.test]]
    rmse = ((load_model(result.folder).predict(rows) - rows[list(TARGETS)]) ** 2).mean() ** 0.5
    for target in TARGETS:
        low, high = result.summary["test_intervals"][target]["rmse"]
        assert low < result.test[target]["rmse"] == pytest.approx(rmse[target])
        assert high > rmse[target]


def test_a_new_sweep_starts_from_an_earlier_ones_best(run, tmp_path):
    earlier = run(trials=6)
    later = run("b", trials=1, seed=5, start_from=tmp_path / "a")
    assert later.best["settings"] == earlier.best["settings"]


def test_a_moved_folder_predicts_and_resumes(run, plant, tmp_path):
    predicted = run(trials=2).model.predict(plant)
    shutil.move(tmp_path / "a", tmp_path / "b")
    pd.testing.assert_frame_equal(load_model(tmp_path / "b").predict(plant), predicted)
    assert run("b", trials=3).summary["model"] == str(tmp_path / "b" / "model.npz")
    assert not (tmp_path / "a").exists()


def test_a_second_driver_is_refused_while_show_works(run, plant, tmp_path, monkeypatch):
    def look_in(_driver):
        assert load_result(tmp_path / "a").summary["status"] == "running"
        fit(plant, targets=list(TARGETS), out=tmp_path / "a")

    monkeypatch.setattr(Driver, "run", look_in)
    with pytest.raises(InputError, match="Another swarmfit is running"):
        run(trials=1)


def test_the_study_is_written_for_the_dashboard(run, swarmfit):
    result = run(trials=5)
    path = swarmfit("study", result.folder, "--json").json["path"]
    study = optuna.load_study(study_name="a", storage=f"sqlite:///{path}")
    assert (len(study.trials), study.best_trial.number) == (5, result.best["trial"])
    assert study.best_params["hidden"] == result.best["settings"]["hidden"]


def test_the_ledger_keeps_the_split(run, plant):

    with Ledger(run(trials=1).folder) as ledger:
        [(blob,)] = sqlite3.connect(ledger.path).execute("SELECT arrays FROM splits")
    rows = np.load(io.BytesIO(blob))
    assert sorted([*rows["test"], *rows["train0"], *rows["validation0"]]) == list(range(len(plant)))


def test_the_result_displays_in_a_notebook_with_names_as_text(plant, tmp_path):
    plant = plant.rename(columns={TARGETS[0]: "<script>x</script>"})
    result = fit(plant, targets=["<script>x</script>"], out=tmp_path)
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()
    assert result.leaderboard.loc[0, "score"] == result.trials[0].score
