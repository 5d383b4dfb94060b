"""What a store holds after a ledger has been mirrored into it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from orchestrator.config.uri import sqlite_path
from orchestrator.errors import SwarmfitError
from orchestrator.store.models import load_model


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def test_a_parent_holds_a_child_per_trial_and_finalist(new_sweep):
    sweep = new_sweep().add_trials([0, 1]).add_trials([2], "stopped").add_trials([3], "failed")
    sweep.add_trials([4], "running").select().log()
    runs = sweep.runs()
    parent = runs.pop("parent")

    assert {name: run.info.status for name, run in runs.items()} == {
        "dense h1 seed 0 trial 0": "FINISHED",
        "dense h2 seed 0 trial 1": "FINISHED",
        "dense h3 seed 0 trial 2 (stopped)": "FINISHED",
        "dense h4 seed 0 trial 3 (failed)": "FAILED",
        "dense h1 seed 1 trial 0": "FINISHED",
        "dense h1 seed 2 trial 0": "FINISHED",
    }
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {parent.info.run_id}
    assert parent.info.status == "FINISHED"
    assert parent.data.metrics["test_rmse/Y2"] == pytest.approx(2)
    assert runs["dense h2 seed 0 trial 1"].data.params["hidden"] == "2"
    for measure, value in sweep.metrics(2)["Y2"].items():
        assert runs["dense h2 seed 0 trial 1"].data.metrics[f"val_{measure}/Y2"] == value
    assert runs["dense h2 seed 0 trial 1"].data.metrics["score"] == 1.5
    assert "score" not in runs["dense h3 seed 0 trial 2 (stopped)"].data.metrics
    assert runs["dense h4 seed 0 trial 3 (failed)"].data.tags["error"] == "diverged"
    assert [name for name, run in runs.items() if "winner" in run.data.tags] == [
        "dense h1 seed 1 trial 0"
    ]
    files = {file.path for file in sweep.client.list_artifacts(parent.info.run_id)}
    assert files == {"report.html", "leaderboard.csv", "config.yaml"}


def test_finalists_have_whole_curves_and_trials_short_ones(new_sweep):
    sweep = new_sweep().add_trials([0]).select()
    sweep.log()
    for name, curve, points in [
        ("dense h1 seed 0 trial 0", "fitness", 16),
        ("dense h1 seed 2 trial 0", "loss", 50),
    ]:
        history = sweep.client.get_metric_history(sweep.runs()[name].info.run_id, f"curve/{curve}")
        steps = sorted(point.step for point in history)
        assert (len(steps), steps[0], steps[-1]) == (points, 0, 49)


def test_awkward_output_names_get_distinct_metrics(new_sweep, server):
    targets = ["Load (kW)", "Load [kW]", "load kw", "yield %", "强度", "%", "../a", "x" * 300]
    sweep = new_sweep(targets=[*targets, "x" * 301], tracking_uri=server)
    sweep.add_trials([0]).end().log()
    runs = sweep.runs()
    names = [
        name
        for name in runs["dense h1 seed 0 trial 0"].data.metrics
        if name.startswith("val_mape/")
    ]
    assert len({name.casefold() for name in names}) == 9
    assert {"val_mape/强度", "val_mape/yield"} < set(names)
    assert "    Load_kW.2 = Load [kW]" in runs["parent"].data.tags["mlflow.note.content"]


def test_logging_again_changes_nothing(new_sweep):
    sweep = new_sweep(model_name="plant").add_trials(range(3)).select()
    sweep.log()
    before = dump(sweep.folder / "mlflow/mlflow.db")
    sweep.log()
    assert dump(sweep.folder / "mlflow/mlflow.db") == before


def test_an_extension_adds_children_and_a_version_under_the_same_parent(new_sweep):
    sweep = new_sweep().add_trials(range(2)).select(error=1)
    sweep.log()
    before = sweep.runs()
    with sweep.end("running").mirror() as mirror:
        list(mirror.follow())
        assert sweep.runs()["parent"].info.status == "RUNNING"
        sweep.add_trials([2]).select(error=0, seeds=3)
        list(mirror.close("finished"))
    after = sweep.runs()

    assert after.keys() - before.keys() == {"dense h3 seed 0 trial 2", "dense h1 seed 3 trial 0"}
    assert all(after[name].info.run_id == run.info.run_id for name, run in before.items())
    assert after["parent"].data.metrics["test_rmse/Y1"] == pytest.approx(2)
    champion = sweep.client.get_model_version_by_alias(f"plant-{sweep.id[:8]}", "champion")
    assert (int(champion.version), champion.run_id) == (2, after["parent"].info.run_id)


def test_a_trial_decided_late_is_not_passed_over(new_sweep):
    sweep = new_sweep().add_trials([0, 2]).add_trials([1], "running")
    with sweep.mirror() as mirror:
        list(mirror.follow())
        assert sweep.runs().keys() == {
            "parent",
            "dense h1 seed 0 trial 0",
            "dense h3 seed 0 trial 2",
        }
        sweep.add_trials([1])
        list(mirror.follow())
    assert "dense h2 seed 0 trial 1" in sweep.runs()


def test_a_comparison_has_a_child_per_variant_and_seed(new_sweep):
    sweep = new_sweep(kind="compare")
    assert sweep.compare(seeds=1).log().model_uri is None
    sweep.compare(seeds=2).log()
    runs = sweep.runs()
    seeds = {f"{label} seed {seed}" for label in ("psobp", "twin") for seed in (0, 1)}
    assert runs.keys() == {"parent", "psobp", "twin", *seeds}
    assert runs["twin"].data.metrics["test_rmse/Y1"] == pytest.approx(2)
    assert runs["twin seed 0"].data.metrics["test_rmse/Y1"] == pytest.approx(1)


def test_a_relative_address_holds_in_another_directory(new_sweep, tmp_path, monkeypatch):
    first = new_sweep("a", tracking_uri="sqlite:///team/runs.db").add_trials([0]).select()
    second = new_sweep("b", tracking_uri="sqlite:///team/runs.db").add_trials([0, 1]).select()
    monkeypatch.chdir(first.folder)
    assert first.log().model_uri != second.log().model_uri
    assert (len(first.runs()), len(second.runs())) == (4, 5)
    assert not list(tmp_path.rglob("mlruns"))
    assert {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("MLmodel")} == {"team"}


@pytest.mark.parametrize("keep_original", [False, True])
def test_a_moved_or_copied_folder_leaves_its_old_place_alone(new_sweep, tmp_path, keep_original):
    sweep = new_sweep("旧 50% a?b").add_trials([0]).select(error=1)
    model_uri = sweep.log().model_uri
    old, sweep.folder = sweep.folder, tmp_path / "新 #1 5% it's?"
    shutil.copytree(old, sweep.folder)
    if not keep_original:
        shutil.rmtree(old)
    before = {path: path.stat().st_mtime_ns for path in old.rglob("*")}

    for extend in (False, True):
        if extend:
            sweep.add_trials([1]).select(error=0)
        assert sweep.log().model_uri == model_uri
        answer = sweep.load(model_uri).predict(sweep.frame)
        assert answer.equals(load_model(sweep.folder).predict(sweep.frame))
    assert {path: path.stat().st_mtime_ns for path in old.rglob("*")} == before
    assert set(tmp_path.iterdir()) == {sweep.folder, *[old] * keep_original}
    assert "%E6%97%A7" not in "".join(dump(sweep.folder / "mlflow/mlflow.db"))


def test_a_store_is_made_without_a_usable_cache(new_sweep, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    sweep = new_sweep().add_trials([0]).end()
    sweep.log()
    assert sweep.runs().keys() == {"parent", "dense h1 seed 0 trial 0"}


def test_a_damaged_store_is_named_and_can_be_made_again(new_sweep):
    sweep = new_sweep().add_trials([0]).end()
    store = sweep.folder / "mlflow/mlflow.db"
    store.parent.mkdir()
    store.write_text("not a database")
    with pytest.raises(SwarmfitError, match="is damaged; move it away"):
        sweep.log()
    store.unlink()
    sweep.log()
    assert sweep.runs().keys() == {"parent", "dense h1 seed 0 trial 0"}


def test_a_deleted_experiment_is_named(new_sweep):
    sweep = new_sweep().end()
    sweep.log()
    sweep.client.delete_experiment(sweep.runs()["parent"].info.experiment_id)
    with pytest.raises(SwarmfitError, match="'swarmfit' was deleted"):
        sweep.log()


def test_a_replaced_model_file_is_not_registered(new_sweep):
    sweep = new_sweep().add_trials([0]).select()
    (sweep.folder / "model.npz").write_bytes(b"other")
    with pytest.raises(SwarmfitError, match="not the sweep's model"):
        sweep.log()
    assert sweep.runs()["parent"].info.status == "FINISHED"
    assert not sweep.client.search_model_versions()


def test_a_trial_that_succeeds_on_a_retry_loses_its_failure(new_sweep):
    sweep = new_sweep().add_trials([0], "failed")
    sweep.log("failed")
    with sweep.writing() as ledger:
        ledger.reopen_lost_jobs()
    sweep.add_trials([0]).select().log()
    run = sweep.runs()["dense h1 seed 0 trial 0"]
    assert (run.info.status, run.data.metrics["score"]) == ("FINISHED", 0.5)
    assert "error" not in run.data.tags


def test_a_store_of_another_mlflow_is_rebuilt_if_it_is_the_folders_own(new_sweep):
    from orchestrator.tracking.follower import sync

    own, shared = new_sweep(), new_sweep("shared", tracking_uri="sqlite:///team.db")
    for sweep in (own, shared):
        sweep.add_trials([0]).end().log()
        with closing(sqlite3.connect(sqlite_path(sweep.uri))) as db, db:
            db.execute("UPDATE alembic_version SET version_num = 'other'")
    before = dump(sqlite_path(shared.uri))
    assert "mlflow db upgrade" in sync(shared.folder).message
    assert dump(sqlite_path(shared.uri)) == before
    assert sync(own.folder).complete and (own.folder / "mlflow/mlflow-before-1.db").exists()
    with closing(sqlite3.connect(sqlite_path(own.uri))) as db:
        assert db.execute("SELECT status FROM runs").fetchall() == [("FINISHED",)] * 2


def test_deleted_runs_stay_deleted(new_sweep):
    sweep = new_sweep().add_trials([0, 1]).add_trials([2], "failed").select()
    sweep.log()
    for name in (
        "dense h2 seed 0 trial 1",
        "dense h3 seed 0 trial 2 (failed)",
        "dense h1 seed 1 trial 0",
    ):
        sweep.client.delete_run(sweep.runs()[name].info.run_id)
    sweep.log()
    assert {*sweep.runs()} == {"parent", "dense h1 seed 0 trial 0", "dense h1 seed 2 trial 0"}
    sweep.client.delete_run(sweep.runs()["parent"].info.run_id)
    with pytest.raises(SwarmfitError, match="was deleted there"):
        sweep.log()
    assert "parent" not in sweep.runs()


def test_all_sweeps_share_one_saved_view_and_a_users_own_stays(new_sweep):
    first, second = (new_sweep(name, tracking_uri="sqlite:///team.db").end() for name in "ab")
    first.log()
    experiment, view = first.client.get_experiment_by_name("swarmfit"), "mlflow.sharedViewState."
    first.client.set_experiment_tag(experiment.experiment_id, f"{view}mine", "{}")
    second.log()
    tags = first.client.get_experiment_by_name("swarmfit").tags
    assert {key for key in tags if key.startswith(view)} == {f"{view}mine", f"{view}swarmfit"}
    assert second.id in tags[f"{view}swarmfit"]


def test_a_managed_address_and_the_registrys_are_handed_to_mlflow(new_sweep, server, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("DATABRICKS_HOST", server)
    monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", server)
    sweep = new_sweep(tracking_uri="databricks", experiment="managed").add_trials([0])
    with sweep.mirror() as mirror:
        list(mirror.follow())
    experiment = MlflowClient(server).get_experiment_by_name("managed")
    assert len(MlflowClient(server).search_runs([experiment.experiment_id])) == 2

    monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry := f"sqlite:///{sweep.folder}/models.db")
    apart = new_sweep("apart", tracking_uri=server, model_name="apart").add_trials([0]).select()
    apart.log()
    assert MlflowClient(server, registry).get_registered_model("apart").aliases
    assert not apart.client.search_registered_models("name = 'apart'")


def test_a_missing_plug_in_is_named(new_sweep):
    from orchestrator.tracking.client import reason

    with pytest.raises(Exception, match="azureml") as caught:
        new_sweep(tracking_uri="azureml://127.0.0.1/workspace").log()
    assert reason(caught.value).endswith("pip install azureml-mlflow")
