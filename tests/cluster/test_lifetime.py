"""However a program ends, it leaves nothing behind and finds itself unchanged."""

import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from scripted import Unloadable, act, create_pool, ready, run, survivors, workload

from orchestrator.cluster.actor import is_frozen
from orchestrator.cluster.backend import choose_backend
from orchestrator.config.cluster import ClusterOptions
from orchestrator.errors import InputError, SwarmfitError

ONE = ClusterOptions(workers=1, local="ray")

PROGRAM = """
from scripted import *
from orchestrator.config.cluster import ClusterOptions
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    with create_pool(ClusterOptions(workers=1, local=sys.argv[1]), print) as pool:
        pool.load(workload())
        run(pool, act("hang"))
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@pytest.fixture
def temp_root(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", None)
        yield Path(folder)


def process_state():
    return (
        dict(os.environ),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        sys.excepthook,
        (logging.root.level, list(logging.root.handlers), logging.getLogRecordFactory()),
        random.getstate(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        list(sys.path),
    )


def started_since(before):
    return [p for p in psutil.Process().children(recursive=True) if p not in before]


def is_running(process, program):
    with suppress(psutil.Error):
        return any(program in word for word in process.cmdline()[:4:3])
    return False


def test_a_pool_changes_nothing_prints_nothing_and_leaves_nothing(temp_root, capfd):
    state, children = process_state(), psutil.Process().children(recursive=True)
    with create_pool(ONE, lambda _: None) as pool:
        pool.load(workload())
        run(pool, act())
        processes = started_since(children)
        raylet = next(p for p in processes if p.name() == "raylet")
        assert raylet.environ()["RAY_AUTH_MODE"] == "token"
        assert any(temp_root.iterdir())
        assert process_state() == state
        pool.close()
        pool.close()
    assert survivors(processes, seconds=0) == []
    assert not any(temp_root.iterdir())
    assert process_state() == state
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("number", "once_there_is"),
    [
        (signal.SIGINT, "cluster.broker"),
        (signal.SIGTERM, "gcs_server"),
        (signal.SIGKILL, "raylet"),
        (signal.SIGINT, "ray::RayTrainer"),
        (signal.SIGKILL, "cluster.processes"),
    ],
)
def test_a_signal_at_any_stage_ends_everything(temp_root, number, once_there_is):
    path = os.pathsep.join(sys.path)
    with psutil.Popen(
        [sys.executable, "-c", PROGRAM, "processes" if "processes" in once_there_is else "ray"],
        env=os.environ | {"PYTHONPATH": path},
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as driver:
        while not any(is_running(p, once_there_is) for p in driver.children(recursive=True)):
            assert driver.poll() is None, driver.stderr.read()
            time.sleep(0.02)
        processes = driver.children(recursive=True)
        os.killpg(driver.pid, number)
        assert driver.wait(20) == (-number if number == signal.SIGKILL else 130)
        assert driver.stderr.read() == b""
    assert survivors(processes) == []
    assert not any(temp_root.iterdir())


def test_the_death_of_ray_itself_is_an_error_and_not_a_wait(tmp_path, monkeypatch):
    (long_root := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long_root))  # too long for Ray's sockets
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("RAY_health_check_initial_delay_ms", "0")
    monkeypatch.setenv("RAY_health_check_period_ms", "100")
    children = psutil.Process().children(recursive=True)
    with create_pool(ONE, print) as pool:
        pool.load(workload())
        ready(pool, 1)
        next(p for p in started_since(children) if p.name() == "raylet").kill()
        with pytest.raises(SwarmfitError, match="Run the same command again"):
            run(pool, act("hang"))


@pytest.mark.parametrize("local", ["ray", "processes"])
def test_a_worker_that_cannot_load_its_libraries_names_the_cause(local):
    with create_pool(ClusterOptions(workers=1, local=local), print) as pool:
        pool.load(workload(Unloadable))
        with pytest.raises(SwarmfitError, match=r"cannot start.*No module named 'llvmlite'"):
            ready(pool, 1)


def test_the_workers_end_with_a_broker_that_is_killed(temp_root):
    children = psutil.Process().children(recursive=True)
    with create_pool(ClusterOptions(workers=1, local="processes"), print) as pool:
        pool.load(workload())
        ready(pool, 1)
        pool.submit(act("hang"))
        broker, _ = processes = started_since(children)
        broker.kill()
        with pytest.raises(SwarmfitError, match="stopped unexpectedly"):
            run(pool, act())
    assert survivors(processes) == [] and not any(temp_root.iterdir())


def test_without_ray_jobs_run_on_processes(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert choose_backend(ClusterOptions(), 600).setup.backend == "processes"
    for options in ({"local": "ray"}, {"address": "auto"}):
        with pytest.raises(InputError, match="Ray is not installed"):
            choose_backend(ClusterOptions(**options))


@pytest.mark.parametrize(("system", "noticed"), [("linux", False), ("darwin", True)])
def test_a_freeze_is_noticed_where_every_process_is_called_running(monkeypatch, system, noticed):
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    with subprocess.Popen(["sleep", "1"]) as idle:
        monkeypatch.setattr(sys, "platform", system)
        assert is_frozen(idle.pid, 0.2) == noticed
        idle.kill()
