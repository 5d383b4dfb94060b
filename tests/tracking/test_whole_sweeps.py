"""Real sweeps, with real workers, logged to a real store."""

import getpass
import json
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from orchestrator import load_model, sweep
from orchestrator.data.example import TARGETS
from orchestrator.tracking.input_example import build_input_example

QUICK = {"targets": "7-9", "recipes": "psobp,ipso", "folds": 1, "seeds": 2, "local": "processes"}

FLAKY_PLUGIN = """
from sklearn.linear_model import Ridge


class Flaky(Ridge):
    def fit(self, x, y):
        if self.alpha == 2:
            with open({path!r}, "a") as calls:
                print("call", file=calls)
            print("about to look up the table")
            raise KeyError("missing_table")
        return super().fit(x, y)
"""

CALLER = """
import json, mlflow
from orchestrator import sweep
from orchestrator.data.example import example_table

mlflow.set_tracking_uri("sqlite:///caller.db")
mlflow.set_experiment("mine")
options = {"targets": "7-9", "recipe": "bp", "folds": 1, "seeds": 1}
sweep(example_table(100), out="plain", **options)
with mlflow.start_run(run_name="outer"):
    sweep(example_table(100), out="nested", **options)
    assert mlflow.active_run().info.run_name == "outer"
"""


@pytest.fixture(autouse=True)
def enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # loading a model adds to it


def search_runs(result, query=""):
    """Return the client, and the sweep's runs by score."""
    assert result.tracking.complete, result.tracking.message
    client = MlflowClient(result.tracking.uri, result.tracking.uri)
    experiment = client.get_experiment_by_name("swarmfit").experiment_id
    return client, client.search_runs([experiment], query, order_by=["metrics.score ASC"])


def test_each_seed_is_a_run_and_the_winner_sorts_first_after_any_extension(plant):
    for trials in (1, 4, 9):  # the first has only psobp, which ipso then beats
        options = QUICK | {"hidden": "3,4", "repeats": 3, "folds": 2, "trials": trials}
        result = sweep(plant, out="a", tags={"budget": trials}, **options)
        _, runs = search_runs(result)
        [parent] = [run for run in runs if run.data.tags["kind"] == "sweep"]
        first, best = runs[0].data, result.best
        assert [run for run in runs if "winner" in run.data.tags] == [runs[0]]
        assert (first.params["trial"], first.params["seed"]) == (
            f"{best['trial']}",
            f"{best['seed']}",
        )
        assert first.metrics["score"] == min(cell["best"] for cell in result.summary["grid"])
        assert {run.data.tags["budget"] for run in runs} == {str(trials)}
        best_tags = {k[5:]: v for k, v in parent.data.tags.items() if k.startswith("best.")}
        assert best_tags == first.params
        candidates = [run.data for run in runs if run.data.tags["kind"] in ("trial", "finalist")]
        assert len(candidates) == 3 * trials + 2
        for target in TARGETS:
            [marked] = [data for data in candidates if target in data.tags.get("best_for", "")]
            errors = [data.metrics[f"val_rmse/{target}"] for data in candidates]
            assert marked.metrics[f"val_rmse/{target}"] == min(errors)
    by_name = {run.info.run_name: run.data.params for run in runs}
    assert len(by_name) == len(runs)
    assert (
        by_name["ipso h4 seed 2"].items() >= {"recipe": "ipso", "hidden": "4", "seed": "2"}.items()
    )
    assert "F" in by_name["ipso h4 seed 2"] and "rate" not in by_name["ipso h4 seed 2"]
    assert "rate" in by_name["psobp h3 seed 0"] and "F" not in by_name["psobp h3 seed 0"]
    assert result.summary["backend"] == "processes"


def test_the_registered_version_has_lineage_and_an_example_but_no_project_file(plant, monkeypatch):
    secret = "https://user:index-password@example.org/simple"
    Path("pyproject.toml").write_text(f'[project]\nname = "x"\nversion = "1"\n# {secret}')
    Path("uv.lock").write_text(f"version = 1\n# {secret}")
    for name in ("USER", "USERNAME", "LOGNAME", "LNAME"):
        monkeypatch.delenv(name, raising=False)
    result = sweep(plant, out="a", **QUICK)
    client, runs = search_runs(result)
    assert {run.data.tags["mlflow.user"] for run in runs} == {getpass.getuser()}
    files = [path for path in Path("a").rglob("*") if path.is_file()]
    assert not [path for path in files if b"index-password" in path.read_bytes()]

    [version] = client.search_model_versions()
    [logged] = client.search_logged_models([runs[0].info.experiment_id])
    rmse = result.test[TARGETS[0]]["rmse"]
    assert (version.source, version.run_id) == (logged.model_uri, logged.source_run_id)
    assert {metric.key: metric.value for metric in logged.metrics}[
        f"test_rmse/{TARGETS[0]}"
    ] == rmse
    assert float(version.tags[f"test_rmse/{TARGETS[0]}"]) == rmse
    assert logged.params["recipe"] == result.best["recipe"] and logged.status == "READY"
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": version.name, "version": 1}]
    assert f"Winner: {runs[0].info.run_name}" in version.description

    monkeypatch.setenv("MLFLOW_TRACKING_URI", result.tracking.uri)
    served = mlflow.pyfunc.load_model(result.tracking.model_uri)
    assert served.input_example.merge(plant).empty
    pd.testing.assert_frame_equal(
        served.predict(served.input_example), result.model.predict(served.input_example)
    )


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("formats/*/*/model.npz")), ids=str
)
def test_the_input_example_of_every_stored_model_predicts(path):
    model = load_model(path)
    predicted = model.predict(build_input_example(model.schema), flags=True)
    assert np.isfinite(predicted[model.schema.outputs.columns].iloc[-1].to_numpy(float)).all()


def test_a_plugins_error_is_tried_once_and_its_traceback_and_output_are_kept(plant, swarmfit):
    Path("flaky_plugin.py").write_text(FLAKY_PLUGIN.format(path=str(Path("calls").absolute())))
    plant.to_csv("plant.csv", index=False)
    arguments = "sweep plant.csv --targets 7 --inputs 1-6 --out a --trials 9 --seeds 1 --folds 2"
    settings = ["families=flaky_plugin:Flaky", "space={Flaky.alpha: [1, 2]}", "sampler=random"]
    ran = swarmfit(*arguments.split(), "--pick=single", *(f"--set={each}" for each in settings))
    assert ran.code == 0, ran.err
    failed = pd.read_csv("a/leaderboard.csv").query("state == 'failed'")
    assert len(failed) > 1 and set(failed["alpha"]) == {2}
    assert Path("calls").read_text() == "call\n"
    [log] = Path("a/logs").iterdir()
    [uploaded] = Path("a/mlflow").rglob(log.name)
    for text in (log.read_text(), uploaded.read_text(), ran.err, Path("a/report.html").read_text()):
        assert "about to look up the table" in text and "Traceback" in text
        assert "flaky_plugin.py" in text and "missing_table" in text


def test_a_sweep_logs_under_the_callers_experiment_and_active_run():
    completed = subprocess.run([sys.executable, "-c", CALLER], capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    client = MlflowClient(f"sqlite:///{Path('caller.db').absolute()}")
    assert client.get_experiment_by_name("swarmfit") is None
    runs = client.search_runs([client.get_experiment_by_name("mine").experiment_id])
    [outer] = [run.info.run_id for run in runs if run.info.run_name == "outer"]
    parents = {
        run.data.params["table"]: run.data.tags.get("mlflow.parentRunId")
        for run in runs
        if run.data.tags.get("kind") == "sweep"
    }
    assert parents == {"plain": None, "nested": outer}


def test_the_experiments_name_may_come_from_the_environment(new_sweep, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from the shell")
    logged = new_sweep().end()
    logged.log()
    assert logged.client.get_experiment_by_name("from the shell")
