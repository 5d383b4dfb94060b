"""Servers that stop or fall silent, and processes that are killed."""

import base64
import itertools
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from filelock import FileLock

import orchestrator
from orchestrator.files.folder import LOCK
from orchestrator.tracking.follower import Follower, sync
from orchestrator.tracking.process import environment

DRIVER = """
import sys
from pathlib import Path
from orchestrator.tracking.follower import Follower
from orchestrator.config.tracking import TrackingOptions

with Follower(Path(sys.argv[1]), TrackingOptions(tracking_uri=sys.argv[2])) as follower:
    follower.begin()
    sys.stdin.read()
"""


def children(process=None):
    found = psutil.Process(process).children()
    return [child for child in found if "orchestrator.tracking.child" in child.cmdline()]


def statuses(sweep):
    return {name: run.info.status for name, run in sweep.runs().items()}


@pytest.mark.parametrize("retries", ["0", "2"])
def test_losing_the_answer_to_each_write_in_turn_logs_nothing_twice(
    new_sweep, link, monkeypatch, retries
):
    from mlflow.exceptions import MlflowException

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", retries)
    name = f"lossy{retries}"
    sweep = new_sweep(tracking_uri=link.uri, experiment=name, model_name=name)
    sweep.add_trials([0]).select(seeds=1)
    lost = set()

    def loses_answer(method, path, body):
        if method == "GET" or path.endswith(("search", ".py", ".yaml", ".txt")):
            return False
        request = (path, body if method != "PUT" else b"")
        return request not in lost and not lost.add(request)

    link.loses_answer = loses_answer
    for _ in range(60):
        try:
            model_uri = sweep.log().model_uri
            break
        except MlflowException, OSError:
            continue
    link.loses_answer = lambda *_: False

    assert len(lost) > 15
    assert statuses(sweep) == dict.fromkeys(
        ["parent", "dense h1 seed 0 trial 0", "dense h1 seed 1 trial 0"], "FINISHED"
    )
    run = sweep.runs()["dense h1 seed 0 trial 0"]
    assert len(sweep.client.get_metric_history(run.info.run_id, "curve/loss")) == 16
    assert len(sweep.client.search_model_versions(f"name = '{name}'")) == 1
    assert model_uri == f"models:/{name}@champion"


def test_a_busy_server_is_waited_for_as_long_as_it_asks(new_sweep, link):
    sweep, asked = new_sweep(tracking_uri=link.uri).add_trials([0]).end(), []
    answers = iter([{"Retry-After": "1"}, {}, {}, {}])

    def refuses(_, path):
        if path.endswith("runs/create"):
            asked.append(time.monotonic())
            return next(answers, None)
        return None

    link.refuses = refuses
    sweep.log()
    uploads = itertools.cycle([{}, {}, {}, None])
    link.refuses = lambda method, _: next(uploads) if method == "PUT" else None
    sweep.end("failed").log("failed")
    assert asked[1] - asked[0] >= 1 and asked[3] - asked[2] >= 0.5
    assert statuses(sweep) == {"parent": "FAILED", "dense h1 seed 0 trial 0": "FINISHED"}


@pytest.mark.slow
def test_an_upload_may_take_six_seconds(new_sweep, link):
    sweep = new_sweep(tracking_uri=link.uri).end()
    link.refuses = lambda _, path: time.sleep(6 * path.endswith("report.html"))
    assert sync(sweep.folder).complete


def test_an_upload_that_was_cut_short_goes_on_where_it_stopped(new_sweep, link):
    sweep, sent = new_sweep(tracking_uri=link.uri).add_trials([0]).select(), []

    def cut(method, path, _):
        sent.extend([path] * (method == "PUT"))
        link.stopped = len(sent) == 20

    link.loses_answer = cut
    with pytest.raises(Exception, match="Connection"):
        sweep.log()
    link.stopped, link.loses_answer = False, lambda m, path, _: sent.extend([path] * (m == "PUT"))
    assert sweep.load(sweep.log().model_uri).predict(sweep.frame).shape == (60, 2)
    assert len(sent) == len({*sent}) > 30


def test_the_remedy_names_the_server_and_the_experiment(new_sweep, swarmfit, port, monkeypatch):
    folder, server = new_sweep().end().folder, f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.replace("//", "//ann:s3cret@"))
    ran = swarmfit("sync", folder, "--experiment", "our lab")
    assert ran.code == 1 and "s3cret" not in ran.out
    assert ran.out.endswith(f"sync {folder} --tracking-uri {server} --experiment 'our lab'\n")


def test_a_sweep_outlives_a_stopped_server(plant, port, in_process, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.commands.steps.Follower", Follower)
    server, quick = f"http://127.0.0.1:{port}", {"recipe": "bp", "trials": 1, "seeds": 1}
    result = orchestrator.sweep(plant, targets="7-9", out=tmp_path, tracking_uri=server, **quick)
    assert result.summary["status"] == "finished" and not result.tracking.complete
    assert result.tracking.message.endswith(f"swarmfit sync {tmp_path} --tracking-uri {server}")


def test_a_run_created_after_its_request_timed_out_is_removed(new_sweep, server):
    sweep = new_sweep(tracking_uri=server).add_trials([0]).end()
    sweep.log()
    for run in sweep.runs().values():
        sweep.client.create_run(run.info.experiment_id, tags=run.data.tags)
    sweep.log()
    assert statuses(sweep) == {"parent": "FINISHED", "dense h1 seed 0 trial 0": "FINISHED"}


def test_an_outage_is_reported_once_and_made_good(new_sweep, link, wait_until):
    uri = link.uri.replace("//", "//ann:s3cr%40t@")
    sweep = new_sweep(tracking_uri=link.uri).add_trials([0, 1])
    link.stopped = True
    with Follower(sweep.folder, sweep.options.model_copy(update={"tracking_uri": uri})) as follower:
        follower.begin()
        problem = wait_until(follower.problem)
        assert follower.problem() is None
        assert "s3cr" not in str([child.cmdline() for child in children()])
        assert link.logins == {"Basic " + base64.b64encode(b"ann:s3cr@t").decode()}

        link.stopped = False
        wait_until(lambda: statuses(sweep).get("dense h2 seed 0 trial 1") == "FINISHED")
        link.stopped = True
        sweep.add_trials([2]).select()
        status = follower.complete(30)

    assert problem.startswith(f"Cannot log to MLflow at {link.uri}: the server cannot be reached")
    assert not status.complete
    assert "runs, the model, the parent run's results" in status.message
    assert "s3cr" not in repr(status)
    link.stopped = False
    sweep.log()
    assert list(statuses(sweep).values()) == ["FINISHED"] * 6


def test_a_silent_server_does_not_hold_up_the_end(new_sweep, link, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    sweep = new_sweep(tracking_uri=link.uri).add_trials([0]).select()
    link.answering.clear()
    status = sync(sweep.folder)
    assert not status.complete
    assert "up to 3 runs, the model" in status.message
    assert "the server does not answer" in status.message


def test_the_follower_ends_the_parent_and_exits_when_its_driver_is_killed(
    new_sweep, server, running, wait_until
):
    sweep = new_sweep(tracking_uri=server).add_trials([0]).add_trials([1], "running")
    command = [sys.executable, "-c", DRIVER, str(sweep.folder), server]
    with running(command, stdin=subprocess.PIPE, env=environment(server)) as driver:
        wait_until(
            lambda: statuses(sweep) == {"parent": "RUNNING", "dense h1 seed 0 trial 0": "FINISHED"}
        )
        [follower] = children(driver.pid)
        driver.kill()
        wait_until(lambda: has_ended(follower))
    assert statuses(sweep) == {"parent": "KILLED", "dense h1 seed 0 trial 0": "FINISHED"}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_sweeps_share_a_new_store_at_once_though_a_follower_is_killed(new_sweep, wait_until):
    sweeps = [new_sweep(name, tracking_uri="sqlite:///team.db") for name in "ab"]
    first, second = (Follower(sweep.folder, sweep.options) for sweep in sweeps)
    with first, second, ThreadPoolExecutor() as threads:
        first.start()
        victim = children()[0]
        second.start()
        victim.kill()
        wait_until(lambda: has_ended(victim))
        for sweep in sweeps:
            sweep.add_trials(range(30)).select()
        results = list(threads.map(Follower.complete, [first, second]))
    assert [status.complete for status in results] == [True, True]
    assert [len(sweep.runs()) for sweep in sweeps] == [33, 33]
    assert not children()


def test_sync_leaves_a_running_sweep_to_its_follower(new_sweep):
    sweep = new_sweep()
    with FileLock(sweep.folder / LOCK):
        status = sync(sweep.folder)
    assert not status.complete
    assert "still running" in status.message
    assert not (sweep.folder / "mlflow").exists()


def test_two_syncs_at_once_take_turns(new_sweep):
    from orchestrator.tracking.mirror import connect

    sweep = new_sweep().add_trials(range(60)).select()
    connect(sweep.uri, "swarmfit", sweep.folder)  # so that neither is held up by creating the store
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(sync, [sweep.folder] * 2))
    assert [status.complete for status in results] == [True, True]
    assert len(sweep.runs()) == 63
    assert len(sweep.client.search_model_versions()) == 1
