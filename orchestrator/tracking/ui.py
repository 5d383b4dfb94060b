"""Serves MLflow's UI for a folder, on loopback only.

Run as a module, this is the server's process, which lasts as long as its parent.
"""

import json
import os
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from orchestrator.children import Child, adopt_descendants, end_with_descendants, to_parent
from orchestrator.config.uri import artifact_root, is_database, redact, sqlite_path, tracking_uri
from orchestrator.console.terminal import say
from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.folder import in_use
from orchestrator.store.ledger import Ledger
from orchestrator.tracking.context import get_mlflow_context
from orchestrator.tracking.follower import stored_options, sync
from orchestrator.tracking.process import environment
from orchestrator.tracking.saved_view import VIEW

_HOST = "127.0.0.1"


def ui(folder: Path, port: int = 5000) -> None:
    """Bring the folder's store up to date, then serve it until interrupted."""
    options = stored_options(folder)
    uri = tracking_uri(folder, options.tracking_uri)
    if not is_database(uri):
        say(f"This sweep is tracked on a server that has its own UI: {redact(uri)}")
        return
    _check_port(port)
    say("Starting MLflow's UI...")
    if not in_use(folder) and not (status := sync(folder)).complete:
        say(status.message)
    with serving(uri, port) as server:
        with Ledger(folder) as ledger:
            context = get_mlflow_context(ledger.facts(), uri, options.experiment)
        say(f"Open {_address(port, options.experiment, context.experiment_id)}\nCtrl-C ends it.")
        while server.process.poll() is None:
            time.sleep(0.2)


@contextmanager
def serving(uri: str, port: int) -> Iterator[Child]:
    """An MLflow server for a database, ready to answer."""
    path, scratch = sqlite_path(uri), tempfile.mkdtemp(prefix="sf-")
    # MLflow opens Docker's socket if it finds `docker`.
    folders = (each for each in os.get_exec_path() if not shutil.which("docker", path=each))
    variables = {"MLFLOW_BACKEND_STORE_URI": uri, "PATH": os.pathsep.join(folders) or scratch}
    command = [__name__, "server", "--workers=1", f"--host={_HOST}", f"--port={port}"]
    command += [f"--default-artifact-root={artifact_root(path) if path else scratch}"]
    with tempfile.TemporaryFile() as log:
        options: dict[str, Any] = {
            "stderr": log,
            "cwd": scratch,
            "env": environment(uri) | variables,
        }
        server = Child(*command, "--no-serve-artifacts", **options)
        try:
            while server.process.poll() is None and _get(port, "/health") is None:
                time.sleep(0.1)
            if server.process.poll() is None:
                yield server
            if server.process.poll() is not None:
                log.seek(0)
                reason = redact(log.read().decode(errors="replace"))[-500:]
                raise SwarmfitError(f"MLflow's server stopped:\n{reason}")
        finally:
            server.end(patience=10)
            shutil.rmtree(scratch, ignore_errors=True)


def _check_port(port: int) -> None:
    try:
        if not 0 < port < 65536:
            raise OSError(0, "it must be from 1 to 65535")
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Try another --port.") from None


def _address(port: int, experiment: str, experiment_id: str | None) -> str:
    """The page with the sweep's saved view."""
    if not experiment_id:
        query = urlencode({"experiment_name": experiment})
        if not (answer := _get(port, f"/api/2.0/mlflow/experiments/get-by-name?{query}")):
            return f"http://{_HOST}:{port}"
        experiment_id = json.loads(answer)["experiment"]["experiment_id"]
    view = urlencode({"workflowType": "machine_learning", "viewStateShareKey": VIEW})
    return f"http://{_HOST}:{port}/#/experiments/{experiment_id}/runs?{view}"


def _get(port: int, path: str) -> bytes | None:
    with (
        suppress(OSError, HTTPException),
        closing(HTTPConnection(_HOST, port, timeout=30)) as connection,
    ):
        connection.request("GET", path)
        if (response := connection.getresponse()).status == 200:
            return response.read()
    return None


def _serve() -> None:
    adopt_descendants()
    channel, scratch = to_parent(), Path.cwd()

    def end_with_parent() -> None:
        channel.receive()
        end_with_descendants(scratch)

    threading.Thread(target=end_with_parent, daemon=True).start()
    from mlflow.cli import cli

    cli()


if __name__ == "__main__":
    _serve()
