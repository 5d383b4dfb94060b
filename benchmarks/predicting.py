"""Prediction from Python and from a served model, beside scikit-learn. Prints Markdown tables."""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from measure import print_tables
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from orchestrator import sweep
from orchestrator.data.example import TARGETS, example_table
from orchestrator.tracking.process import environment

FOLDER = tempfile.TemporaryDirectory()


@cache
def models():
    """A default sweep of the example, and a pipeline of its compact network's shape."""
    table = example_table()
    result = sweep(table, targets=list(TARGETS), out=f"{FOLDER.name}/sweep")
    (network, _), *_ = result.model.predictor().members
    hidden = [layer for layer in network.layers[:-1] if layer.activation != "exponential"]
    peer = MLPRegressor(
        hidden_layer_sizes=[len(layer.bias) for layer in hidden],
        activation={"sigmoid": "logistic"}.get(hidden[0].activation, hidden[0].activation),
        max_iter=2,
    )
    with warnings.catch_warnings(action="ignore"):
        return result, make_pipeline(StandardScaler(), peer).fit(rows(1000), table[list(TARGETS)])


def rows(count):
    return example_table(count, seed=1).drop(columns=list(TARGETS))


def milliseconds(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return f"{1e3 * statistics.median(times):,.1f}"


def python():
    """model.predict on a DataFrame, ms, beside a scikit-learn pipeline of the same shape"""
    result, peer = models()
    blend = len(result.model.predictor("blend").members)
    yield "rows", "compact", "scikit-learn", f"blend of {blend}"
    compact, blended = result.model.predict, partial(result.model.predict, pick="blend")
    for count, repeats in ((1, 51), (1000, 21), (100_000, 3)):
        frame = rows(count)
        calls = (partial(predict, frame) for predict in (compact, peer.predict, blended))
        yield f"{count:,}", *(milliseconds(call, repeats) for call in calls)


@contextmanager
def serving(model_uri, variables):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [sys.executable, "-m", "mlflow", "models", "serve", "-m", model_uri]
    line += ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(line, env=variables, cwd=FOLDER.name, start_new_session=True, **quiet)
    try:
        for _ in range(300):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/ping"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/invocations"
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def post(address, body):
    request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return response.read()


def served():
    """One request to `mlflow models serve`, ms"""
    result, peer = models()
    tracking = result.summary["tracking"]
    os.environ.update(environment(""), MLFLOW_UV_AUTO_DETECT="false")
    import mlflow.sklearn

    saved = f"{FOLDER.name}/peer"
    mlflow.sklearn.save_model(peer, saved, pip_requirements=[], serialization_format="cloudpickle")
    variables = os.environ | {"MLFLOW_TRACKING_URI": tracking["uri"]}
    variables["PATH"] = f"{Path(sys.executable).parent}:/bin"
    yield "rows", "compact", "scikit-learn"
    with serving(tracking["model_uri"], variables) as ours, serving(saved, variables) as theirs:
        for count in (1, 1000):
            table = {"dataframe_split": rows(count).to_dict("split", index=False)}
            calls = (partial(post, to, json.dumps(table).encode()) for to in (ours, theirs))
            yield f"{count:,}", *(milliseconds(call, 51) for call in calls)


if __name__ == "__main__":
    with FOLDER:
        print_tables(python, served)
