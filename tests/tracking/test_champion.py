"""The registered model, and who holds the alias under a shared name."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient, pyfunc

from orchestrator import fit
from orchestrator.config.data import DataOptions
from orchestrator.config.tracking import TrackingOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.store.models import load_model
from orchestrator.tracking.contest import all_rows, challenge, keep_rows
from orchestrator.tracking.follower import Follower, sync
from orchestrator.tracking.process import environment


@pytest.fixture
def enter(new_sweep):
    """Logs a sweep that competes for the name "plant"."""

    def enter(name, error, kept=True, **options):
        options = {"tracking_uri": "sqlite:///team.db", "model_name": "plant"} | options
        sweep = new_sweep(name, **options).add_trials([0]).select(error)
        if kept:
            keep_rows(sweep.folder, sweep.data)
        return sweep, sweep.log()

    return enter


def holder(sweep):
    return int(sweep.client.get_model_version_by_alias("plant", "champion").version)


def test_the_alias_moves_only_to_a_better_model(enter, server):
    for name, error, champion, model_uri, verdict in [
        ("first", 3, 1, "models:/plant@champion", "Version 1 is the champion"),
        ("tied", 3, 1, "models:/plant/2", "Version 2 did not beat"),
        ("better", 0, 3, "models:/plant@champion", "Version 3 replaced version 1"),
    ]:
        sweep, logged = enter(name, error, tracking_uri=server)
        assert (holder(sweep), logged.model_uri) == (champion, model_uri)
        assert logged.verdict.startswith(verdict)
        assert not list(sweep.folder.rglob("*.parquet"))


def test_the_holders_code_is_never_run(enter, tmp_path):
    enter("holder", 0)
    for path in tmp_path.rglob("*.py"):
        path.write_text("raise SystemExit")
    sweep, logged = enter("worse", 3)
    assert holder(sweep) == 1
    assert "did not beat" in logged.verdict


def test_a_dethroned_sweep_does_not_take_the_alias_back(enter):
    first, _ = enter("first", 3)
    enter("better", 0)
    assert first.log().model_uri == "models:/plant/1"
    assert holder(first) == 2


def test_without_test_rows_the_alias_stays_until_they_are_given(enter):
    enter("holder", 3)
    sweep, logged = enter("better", 0, kept=False)
    assert holder(sweep) == 1
    assert "left with version 1: the test rows are not at hand" in logged.verdict
    keep_rows(sweep.folder, sweep.data)
    sweep.log()
    assert holder(sweep) == 2


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"data": {"test_size": 0}}, "no test rows"), ({"targets": ["Y1"]}, "predicts other columns")],
)
def test_models_that_cannot_be_compared_leave_the_alias(enter, options, reason):
    enter("holder", 3)
    sweep, logged = enter("other", 0, **options)
    assert holder(sweep) == 1
    assert reason in logged.verdict


def test_the_contest_is_on_rows_that_neither_trained_on(enter):
    holder_sweep, _ = enter("holder", 3, rows=30)
    sweep, logged = enter("grown", 0, data={"seed": 1})
    fresh = set(sweep.data.split.test) - set(holder_sweep.data.split.development)
    assert len(fresh) < len(sweep.data.split.test)
    assert f"on {len(fresh)} rows new to both" in logged.verdict


def test_a_holder_that_trained_on_every_row_is_not_compared(enter):
    enter("holder", 0, data={"test_size": 0})
    assert "trained on every test row" in enter("other", 0)[1].verdict


def test_a_holder_of_unknown_rows_can_lose_but_not_win(enter, tmp_path):
    enter("holder", 1)
    [record] = tmp_path.glob("team-artifacts/**/seen.npz")
    record.unlink()
    assert "may have trained on these rows" in enter("worse", 3)[1].verdict
    assert "replaced version 1" in enter("better", 0)[1].verdict


@pytest.mark.parametrize(("data", "history"), [({}, 0), ({"lags": "1,3"}, 3)])
def test_a_waiting_contest_keeps_only_what_it_needs(new_sweep, data, history):
    sweep = new_sweep(data={"drop": "email,grade"} | data)
    keep_rows(sweep.folder, sweep.data)
    [kept] = map(pd.read_parquet, sweep.folder.rglob("*.parquet"))
    assert set(kept) == {"count", "size", "Y1", "Y2", "swarmfit.scored"}
    assert len(kept) == len(sweep.data.split.test) + history


def test_a_holder_with_other_inputs_is_met_while_the_command_runs(enter, new_sweep):
    enter("holder", 3)
    shared = {"tracking_uri": "sqlite:///team.db", "model_name": "plant"}
    sweep = new_sweep("leaner", data={"drop": "grade"}, **shared).add_trials([0]).select()
    with Follower(sweep.folder, sweep.options) as follower:
        follower.begin()
        follower.finish(sweep.data)
        assert "replaced version 1" in follower.status.message


def test_a_foreign_holder_keeps_the_alias(enter):
    sweep, _ = enter("holder", 3)
    sweep.client.create_model_version("plant", "/nowhere")
    sweep.client.set_registered_model_alias("plant", "champion", "2")
    assert "not a swarmfit model" in enter("better", 0)[1].verdict
    assert holder(sweep) == 2


def test_the_loaded_model_agrees_with_the_folders(new_sweep):
    sweep = new_sweep().add_trials([0]).select()
    loaded, own = sweep.load(sweep.log().model_uri), load_model(sweep.folder)
    rows = sweep.frame[["grade", "size", "count"]].assign(size=np.nan)
    assert rows["count"].dtype == np.int64
    assert loaded.predict(rows).equals(own.predict(rows, flags=True))
    assert set(loaded.predict(rows)["warning"]) == {"size is missing"}
    with pytest.warns(UserWarning, match="size is missing"):
        bare = loaded.predict(rows, {"interval": 0.9, "flags": False})
        assert bare.equals(own.predict(rows, interval=0.9))
    assert loaded.metadata.signature.outputs.input_names() == ["Y1", "Y2"]

    import orchestrator.model.model as installed

    assert installed.Model is type(own) is not type(loaded.unwrap_python_model().model)
    [package] = [path.parent for path in sweep.folder.rglob("MLmodel")]
    kinds = {path.suffix for path in package.rglob("*") if path.is_file()}
    assert kinds <= {"", ".py", ".pyc", ".npz", ".txt", ".yaml", ".json"}
    assert "swarmfit" not in (package / "requirements.txt").read_text()


def test_classes_and_intervals_are_logged_served_and_contested(tmp_path, new_sweep):
    frame = new_sweep(targets=["y"]).frame.drop(columns="email")
    frame["ok"] = np.where(frame["size"] > 0, "pass", "fail")
    frame["stars"] = 1 + (frame["count"] > 4)
    team = TrackingOptions(tracking_uri="sqlite:///team.db", model_name="plant")
    result = fit(frame, targets="y,ok,stars", classes="stars", out=tmp_path / "classes")
    status, client = sync(result.folder, team), MlflowClient(team.tracking_uri)
    assert status.complete, status.message
    version = client.get_model_version_by_alias("plant", "champion")
    logged = client.get_run(version.run_id).data
    assert logged.metrics["test_log_loss/ok"] == result.test["ok"]["log_loss"]
    assert logged.metrics["majority_baseline_accuracy/ok"] < logged.metrics["test_accuracy/ok"]
    assert json.loads(logged.tags["confusion.ok"]) == result.summary["confusion"]["ok"]
    served = pyfunc.load_model(
        client.get_model_version_download_uri("plant", version.version)
    ).predict(frame, {"interval": 0.9})
    assert served.equals(result.model.predict(frame, interval=0.9, flags=True))

    data = prepare(frame, DataOptions(targets="y,ok,stars", classes="stars", test_size=0.2))
    ours, theirs, rows = challenge(result.folder, result.folder / "model.npz", all_rows(data))
    assert (ours, rows) == (theirs, len(data.split.test))


def test_the_champion_is_served_where_swarmfit_cannot_be_imported(
    new_sweep, tmp_path, port, running, wait_until, http
):
    sweep = new_sweep().add_trials([0]).select()
    for name in ("orchestrator", "trainers"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    variables = environment("") | {"MLFLOW_TRACKING_URI": sweep.uri, "PYTHONPATH": str(tmp_path)}
    variables["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", sweep.log().model_uri]
    command += ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    rows = [
        {"grade": "a", "size": 1, "count": 3},
        {"grade": None, "size": None, "count": 4},
        {"count": 5, "grade": "b"},
    ]
    with running(command, env=variables, stdout=subprocess.DEVNULL) as process:
        address = f"http://127.0.0.1:{port}"
        wait_until(lambda: process.poll() is not None or http(f"{address}/ping"))
        answer = json.loads(http(f"{address}/invocations", {"dataframe_records": rows}))
        with pytest.raises(HTTPError) as rejected:
            http(
                f"{address}/invocations",
                {"dataframe_records": [rows[0], rows[0] | {"size": "big"}]},
            )
        assert rejected.value.code == 400
        assert "'size' must hold numbers, but data row 2" in json.load(rejected.value)["message"]
    expected = load_model(sweep.folder).predict(rows, flags=True)
    assert answer["predictions"] == expected.to_dict("records")
