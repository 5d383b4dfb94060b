"""The real command, with Ray and MLflow, stopped in each way that it can be."""

import json
import logging
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pytest

from orchestrator import InputError, load_result, sweep
from orchestrator.data.example import TARGETS, example_table

SPACE = {"hidden": {"low": 3, "high": 9}, "iterations": 2000}  # long enough to be interrupted
OPTIONS = {"recipe": "psobp", "space": SPACE, "folds": 2, "seeds": 2}
TRIALS = 60


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "plant.csv"
    example_table().to_csv(path, index=False)
    return path


def start(table, out, workers, **popen):
    line = [sys.executable, "-m", "orchestrator", "sweep", table, "--targets", "7-9", "--json"]
    line += ["--out", out, "--trials", str(TRIALS), "--workers", str(workers)]
    line += [f"--set={key}={json.dumps(value)}" for key, value in OPTIONS.items()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(line, text=True, start_new_session=True, **pipes, **popen)


def finished_jobs(out):
    with closing(sqlite3.connect(out / "ledger.sqlite")) as ledger:
        return set(ledger.execute("SELECT key, started FROM jobs"))


def wait_for_jobs(process, out, count):
    while process.poll() is None:
        with suppress(InputError):
            if load_result(out).summary["jobs"] >= count:
                return
        time.sleep(0.01)
    pytest.fail(process.communicate()[1])


def test_after_every_kind_of_stop_the_same_command_ends_with_the_same_model(
    table, tmp_path, in_process
):
    out, kept = tmp_path / "out", set()
    stops = [(signal.SIGINT, 130, 2), (signal.SIGTERM, 130, 1), (signal.SIGKILL, -9, 2)]
    for number, status, workers in stops:
        process = start(table, out, workers)
        wait_for_jobs(process, out, len(kept) + 8)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        assert load_result(out).summary["status"] == "interrupted"
        before, kept = kept, finished_jobs(out)
        assert before < kept
    summary = json.loads(start(table, out, 2).communicate()[0])
    assert kept < finished_jobs(out)

    unbroken = sweep(table, targets="7-9", out=tmp_path / "whole", trials=TRIALS, **OPTIONS)
    for key in ("trials", "jobs", "best", "test", "model_sha256"):
        assert summary[key] == unbroken.summary[key]
    assert "running" not in {trial.state for trial in load_result(out).trials}
    with closing(sqlite3.connect(out / "mlflow" / "mlflow.db")) as store:
        statuses = [status for (status,) in store.execute("SELECT status FROM runs")]
    assert len(statuses) == 1 + TRIALS + OPTIONS["seeds"]
    assert "RUNNING" not in statuses


def test_a_full_disk_leaves_the_folder_resumable(table, tmp_path, in_process):
    def run(name):
        return sweep(table, targets="7-9", out=tmp_path / name, trials=12, **OPTIONS)

    # A limit on file size makes the same writes fail as a full disk does.
    unbroken, limits = run("whole"), resource.getrlimit(resource.RLIMIT_FSIZE)
    most = (tmp_path / "whole/ledger.sqlite").stat().st_size * 2 // 3
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, limits[1]))
    try:
        with pytest.raises(Exception, match="Check free space"):
            run("out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 0 < len(finished_jobs(tmp_path / "out")) < unbroken.summary["jobs"]
    assert run("out").summary["model_sha256"] == unbroken.summary["model_sha256"]


@pytest.mark.slow
def test_two_sweeps_in_one_process_leave_it_as_it_was(plant, tmp_path, monkeypatch):
    def state():
        root = logging.getLogger()
        handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
        numpy_state = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return (
            dict(os.environ),
            root.level,
            root.handlers[:],
            handlers,
            random.getstate(),
            numpy_state,
        )

    monkeypatch.chdir(tmp_path)
    before = state()
    results = [
        sweep(plant, targets=list(TARGETS), out=name, trials=2, **OPTIONS) for name in ("a", "b")
    ]
    assert state() == before
    assert results[0].test == results[1].test
    assert all(result.summary["tracking"]["complete"] for result in results)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
