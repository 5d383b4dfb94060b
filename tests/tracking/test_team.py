"""A real server on a real PostgreSQL, behind basic auth and a proxy that throttles."""

import sys

import pytest

from benchmarks import team
from orchestrator.tracking.follower import sync

pytestmark = pytest.mark.skipif(not team.POSTGRES, reason="PostgreSQL is not installed")


@pytest.fixture(scope="module")
def database():
    with team.postgres() as address:
        yield address


@pytest.fixture(scope="module")
def guarded(database, tmp_path_factory):
    with team.mlflow_server(tmp_path_factory.mktemp("team"), database, auth=True) as address:
        yield address


def test_sweeps_get_through_a_throttle_and_are_found_by_their_table(
    new_sweep, guarded, swarmfit, monkeypatch
):
    monkeypatch.setenv("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    with team.proxy(guarded) as link:
        link.refuses = team.every(10)
        sweep = new_sweep(tracking_uri=link.uri).add_trials(range(12)).select()
        with pytest.raises(Exception, match="401"):
            sweep.log()
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", link.uri.replace("//", f"//admin:{team.PASSWORD}@")
        )
        assert sync(sweep.folder).complete

        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", team.USER)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", team.PASSWORD)
        runs = sweep.runs()
        assert [run.info.status for run in runs.values()] == ["FINISHED"] * 15
        new_sweep("one", tracking_uri=guarded, data={"targets": ["Y1"], "drop": "Y2"}).end().log()
        new_sweep("shorter", tracking_uri=guarded, rows=50).end().log()
        shown = swarmfit("show", sweep.folder, "--tracking-uri", link.uri, "--json").json["sweeps"]
        [used] = sweep.client.get_run(runs["parent"].info.run_id).inputs.dataset_inputs
    assert [each["digest"] for each in shown.values()] == [used.dataset.digest] * 2
    assert shown[runs["parent"].info.run_name]["test"]["Y2"]["rmse"] == pytest.approx(2)


def test_the_database_itself_is_a_store_and_a_missing_driver_is_named(
    new_sweep, database, guarded, tmp_path, monkeypatch
):
    from orchestrator.tracking.client import reason

    sweep = new_sweep(tracking_uri=database, experiment="direct").add_trials([0]).select()
    sweep.client.create_experiment("direct", (tmp_path / "files").as_uri())
    assert sweep.log().model_uri.endswith("@champion") and len(sweep.runs()) == 4

    monkeypatch.setitem(sys.modules, "psycopg2", None)
    other = new_sweep("other", tracking_uri=database.replace("://", "+psycopg2://"))
    with pytest.raises(ImportError) as caught:
        other.log()
    assert reason(caught.value) == "it needs a package: pip install psycopg2-binary"
