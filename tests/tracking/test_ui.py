import json
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from orchestrator.errors import InputError
from orchestrator.tracking.process import environment
from orchestrator.tracking.ui import ui

UI = """
import signal, sys
from pathlib import Path
from orchestrator.tracking.ui import ui

signal.signal(signal.SIGINT, signal.default_int_handler)  # test runners may have it ignored
ui(Path(sys.argv[1]), int(sys.argv[2]))
"""


def test_the_ui_serves_a_moved_folder_on_loopback_until_interrupted(
    new_sweep, tmp_path, port, running, http
):
    sweep = new_sweep().add_trials([0]).select()
    sweep.log()
    parent = sweep.runs()["parent"].info
    tags = sweep.client.get_experiment(parent.experiment_id).tags
    moved = sweep.folder.rename(tmp_path / "搬 50%41?")
    command = [sys.executable, "-c", UI, str(moved), str(port)]
    with running(command, stderr=subprocess.PIPE, text=True, env=environment("")) as process:
        opening = next(line for line in process.stderr if line.startswith("Open"))
        report = http(
            f"http://127.0.0.1:{port}/get-artifact?run_id={parent.run_id}&path=report.html"
        )
        family = psutil.Process(process.pid).children(recursive=True)
        sockets = [each for member in family for each in member.net_connections()]
        process.send_signal(signal.SIGINT)
        process.wait()
        assert not [member for member in family if member.is_running()]

    assert f"127.0.0.1:{port}/#/experiments/{parent.experiment_id}/runs" in opening
    view = json.loads(
        tags["mlflow.sharedViewState." + opening.split("viewStateShareKey=")[1].strip()]
    )
    assert "metrics.`val_rmse/Y2`" in json.loads(view["state"])["selectedColumns"]
    assert report == "report.html"
    assert {each.laddr for each in sockets} == {("127.0.0.1", port)}
    assert list(tmp_path.iterdir()) == [moved]


def test_a_busy_port_is_refused(new_sweep, port):
    with socket.create_server(("127.0.0.1", port)), pytest.raises(InputError, match="--port"):
        ui(new_sweep().folder, port)


def test_a_sweep_on_a_server_points_there(new_sweep, capsys):
    ui(new_sweep(tracking_uri="http://127.0.0.1:1").folder)
    assert "http://127.0.0.1:1" in capsys.readouterr().err
