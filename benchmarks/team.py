"""A team's MLflow on loopback: PostgreSQL, basic auth, and a proxy that misbehaves on request.

    python benchmarks/team.py [RUNS]

The tests use its parts. Run alone, it logs a sweep of 2,000 runs through a proxy that refuses every
tenth request. Exit status 1 if a run is missing, unfinished or there twice.
"""

import itertools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from orchestrator.tracking.process import environment

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
USER, PASSWORD = "admin", secrets.token_hex(12)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, **options):
    """A process that is ended with all its descendants."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.kill()


@contextmanager
def postgres():
    """The address of an empty database, with its credentials."""
    with tempfile.TemporaryDirectory() as home:
        owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        Path(home, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(home, **owner)
        options = {"cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **owner}
        create = ["-D", "data", "-U", USER, "--pwfile=password", "-A", "password", "-E", "UTF8"]
        subprocess.run([POSTGRES / "initdb", *create, "--no-sync"], check=True, **options)
        place = ["-h", "127.0.0.1", "-p", str(port := free_port())]
        with running(
            [POSTGRES / "postgres", "-D", "data", *place, "-k", "", "-F"], **options
        ) as it:
            while subprocess.run([POSTGRES / "pg_isready", *place], **options).returncode:
                assert it.poll() is None, "PostgreSQL did not start"
                time.sleep(0.1)
            yield f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
            it.send_signal(signal.SIGINT)  # a quick stop, which still frees its shared memory
            it.wait()


@contextmanager
def mlflow_server(home, store, auth=False):
    """The address of a real `mlflow server` that proxies artifacts, as a team's does."""
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--host=127.0.0.1"]
    command += [f"--port={(port := free_port())}", *["--app-name=basic-auth"] * auth]
    (home / "auth.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{home}/auth.db\n"
        f"admin_username = {USER}\nadmin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    variables = environment("") | {
        "PATH": str(home),
        "MLFLOW_BACKEND_STORE_URI": store,
        "MLFLOW_AUTH_CONFIG_PATH": str(home / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD,
    }
    with (
        (home / "log").open("wb") as log,
        running(command, env=variables, cwd=home, stdout=log, stderr=log) as process,
    ):
        while not _is_healthy(port):
            assert process.poll() is None, (home / "log").read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"


def _is_healthy(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to the real server, or misbehaves as its `server` attributes say."""

    def relay(self):
        link = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        link.logins.add(self.headers.get("Authorization"))
        link.answering.wait()
        if link.stopped:
            return
        if (headers := link.refuses(self.command, self.path)) is not None:
            self.answer(429, b"", headers)
            return
        with closing(HTTPConnection(link.target)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            content = answer.read()
        if not link.loses_answer(self.command, self.path, body):
            self.answer(answer.status, content, {})

    def answer(self, status, content, headers):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def proxy(server):
    """A link to the server that can be cut, without the seconds that a restart takes.

    `refuses` gives the headers of a 429 for a request, or None to pass it on.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as link:
        link.target, link.uri = (
            server.removeprefix("http://"),
            f"http://127.0.0.1:{link.server_port}",
        )
        link.stopped, link.answering, link.logins = False, threading.Event(), set()
        link.loses_answer, link.refuses = lambda *_: False, lambda *_: None
        link.answering.set()
        threading.Thread(target=link.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield link
        finally:
            link.stopped = True
            link.answering.set()
            link.shutdown()


def every(nth):
    requests = itertools.count(1)
    return lambda *_: None if next(requests) % nth else {}


def logged_runs(server):
    """How many there are of each key and status."""
    os.environ.update(environment(server.replace("//", f"//{USER}:{PASSWORD}@")))
    from mlflow import MlflowClient

    client = MlflowClient(server)
    experiment = client.get_experiment_by_name("swarmfit").experiment_id
    runs = client.search_runs([experiment], max_results=50_000)
    return Counter((run.data.tags["swarmfit.key"], run.info.status) for run in runs)


def main(runs=2000):
    from loopback import SWARMFIT, write_table

    sweep = f"sweep table.csv --targets y,z --out run --trials {runs - 2} --seeds 1 --folds 1"
    sweep = [
        *sweep.split(),
        "--recipe=psobp",
        "--no-tune",
        "--set=space.iterations=5",
        "--set=sampler=random",
    ]
    sweep.append("--set=space.c1={low: 1.0, high: 2.0}")
    with (
        tempfile.TemporaryDirectory() as home,
        postgres() as database,
        mlflow_server(Path(home), database, auth=True) as server,
        proxy(server) as link,
    ):
        write_table(Path(home, "table.csv"))
        link.refuses, address = every(10), link.uri.replace("//", f"//{USER}:{PASSWORD}@")
        options = {"cwd": home, "env": os.environ | {"MLFLOW_TRACKING_URI": address}}
        for command in (sweep, ["sync", "run"]):
            started = time.monotonic()
            answer = json.loads(subprocess.check_output([SWARMFIT, *command, "--json"], **options))
            said = answer.get("tracking", answer)["message"]
            print(f"{command[0]}, {time.monotonic() - started:.0f} s: {said}")
        found = logged_runs(server)
    whole = sum(status == "FINISHED" for _, status in found)
    print(f"{found.total()} runs are logged, and {whole} distinct ones finished, of {runs}.")
    return found.total() != runs or whole != runs


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
