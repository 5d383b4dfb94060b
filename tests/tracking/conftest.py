"""Ledgers written directly, and one real MLflow server that every test shares."""

import json
import os
import sys
import time
import urllib.request
import uuid
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import team
from orchestrator.config.data import DataOptions
from orchestrator.config.tracking import TrackingOptions
from orchestrator.config.uri import sqlite_uri, tracking_uri
from orchestrator.data.prepare.dataset import prepare
from orchestrator.files.folder import CONFIG, LEADERBOARD, MODEL, REPORT, SEEN
from orchestrator.files.outputs import checksum
from orchestrator.model.file import save_model
from orchestrator.model.model import Model
from orchestrator.model.predictor import Predictor
from orchestrator.model.seen import save_seen
from orchestrator.records.conclusions import Best, Comparison, Final, Summary
from orchestrator.records.facts import Facts, Identity
from orchestrator.records.jobs import Job, Outcome, Trial
from orchestrator.selection.summary import describe_split
from orchestrator.store.ledger import Ledger
from trainers.families.catalogue import settings_for
from trainers.fitted.network import Layer, Network

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # MLflow reads it on import

STEPS = list(range(50))
RECORD = {
    "curves": {
        name: {"steps": STEPS, "values": [scale / (step + 1) for step in STEPS]}
        for name, scale in [("fitness", 2.0), ("loss", 1.0), ("diversity", 3.0)]
    }
}


class Sweep:
    """Writes a folder the way the driver does. Its model is a linear fit, off by `error`."""

    def __init__(self, folder, targets=("Y1", "Y2"), kind="sweep", data=None, rows=60, **options):
        random = np.random.default_rng(0)
        self.frame = pd.DataFrame(
            {
                "count": random.integers(0, 9, 60),
                "size": random.normal(size=60),
                "grade": random.choice(["a", "b"], 60),
            }
        )
        for scale, name in enumerate(targets, start=1):
            noise = random.normal(size=60)
            self.frame[name] = scale * (self.frame["count"] + 3 * self.frame["size"] + noise)
        self.frame["email"] = [f"{n}@example.org" for n in range(60)]
        data = {"targets": list(targets), "test_size": 0.2} | (data or {})
        self.data = prepare(self.frame[:rows], DataOptions(**data))
        self.folder, self.targets, self.id = folder, list(targets), uuid.uuid4().hex
        self.options = TrackingOptions(**options)
        folder.mkdir(parents=True)
        with self.writing() as ledger:
            about = self.targets, self.data.schema.to_json(), Identity({}, {}, "")
            config = self.options.model_dump() | {"seed": 0, "space": {}}
            latest = "running", config, self.data.describe(), "swarmfit ..."
            ledger.put_facts(Facts(self.id, kind, 1.7e9, "plant", *about, *latest))

    @contextmanager
    def writing(self):
        with Ledger(self.folder, write=True) as ledger, ledger.transaction():
            yield ledger

    def metrics(self, error):
        return self.data.schema.outputs.measure(self.data.y, self.data.y + error)

    def add_trials(self, numbers, state="complete", label=""):
        with self.writing() as ledger:
            for number in numbers:
                trial = Trial(number, 0, settings_for(hidden=number + 1), {}, label, state)
                if state != "running":
                    self._add_job(ledger, "trial", number, 0, state == "failed")
                if state in ("complete", "stopped"):
                    trial = replace(trial, score=number + 0.5, metrics=self.metrics(number + 1))
                ledger.put_trial(trial)
        return self

    def _add_job(self, ledger, role, trial, index, failed=False):
        job = Job(role, trial, index, settings_for(hidden=trial + 1), 0, index)
        result = {"error": "diverged"} if failed else {"record": RECORD}
        if not ledger.outcome(job.key):
            ledger.add_outcome(Outcome(job, **result, started=1.7e9 + trial, seconds=0.5))
        return job.key

    def select(self, error=0.0, seeds=2):
        x = np.column_stack([self.data.x, np.ones(len(self.data.x))])
        weights = np.linalg.lstsq(x, self.data.y)[0]
        network = Network((Layer(weights[:-1], weights[-1] + error, "linear"),))
        errors = np.ones((99, len(self.targets)))
        single = replace(Predictor.of(self.data.schema.outputs, network), errors=errors)
        save_model(Model(self.data.schema, {"single": single}), self.folder / MODEL)
        save_seen(self.folder / SEEN, self.data.x, self.data.y, self.data.split.development)
        with self.writing() as ledger:
            finals = [
                Final(n + 1, self._add_job(ledger, "final", 0, n), 0, n / 10, self.metrics(n / 10))
                for n in range(seeds)
            ]
        choice = "single", "", Best(0, 1, {"hidden": 1}, job=finals[0].key)
        errors = self.metrics(error + 1), self.metrics(error + 2), None
        self._conclude(Summary, finals, *choice, *errors, {}, [], {}, checksum(self.folder / MODEL))
        return self.end()

    def compare(self, seeds):
        """Two variants with the same settings, which therefore share their jobs."""
        with self.writing() as ledger:
            finals = []
            for number, label in enumerate(["psobp", "twin"]):
                means = self.metrics(seeds)
                ledger.put_trial(
                    Trial(number, 0, settings_for(), {}, label, "complete", 1.0, means)
                )
                finals += [
                    Final(
                        n,
                        self._add_job(ledger, "final", 0, n),
                        number,
                        1.0,
                        None,
                        self.metrics(n + 1),
                        label,
                    )
                    for n in range(seeds)
                ]
        self._conclude(Comparison, finals, seeds, {}, [], {})
        return self.end()

    def _conclude(self, kind, finals, *more):
        with Ledger(self.folder, write=True) as ledger:
            counts = len(ledger.trials()), *ledger.job_counts()
            ledger.conclude(kind(*counts, finals, {}, describe_split(self.data), [], *more))

    def end(self, status="finished"):
        for name in (REPORT, LEADERBOARD, CONFIG):
            (self.folder / name).write_text(name)
        with self.writing() as ledger:
            ledger.set_status(status)
        return self

    @property
    def uri(self):
        return tracking_uri(self.folder, self.options.tracking_uri)

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri, self.uri)

    @contextmanager
    def mirror(self):
        from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

        from orchestrator.tracking.mirror import Mirror

        _artifact_repos_cache.clear()  # as in a new process
        with Ledger(self.folder) as ledger:
            yield Mirror(ledger, self.uri, self.options)

    def log(self, status="finished"):
        """What `sync` does, without the seconds that a new process takes to import MLflow."""
        with self.mirror() as mirror:
            list(mirror.close(status))
            assert mirror.pending() == []
        return mirror

    def runs(self):
        """This sweep's runs by name; the parent is "parent"."""
        experiment = self.client.get_experiment_by_name(self.options.experiment)
        wanted = f"tags.`swarmfit.sweep` = '{self.id}'"
        found = self.client.search_runs([experiment.experiment_id], wanted) if experiment else []
        runs = {
            run.info.run_name if "mlflow.parentRunId" in run.data.tags else "parent": run
            for run in found
        }
        assert len(runs) == len(found), "a run was logged twice"
        return runs

    def load(self, model_uri):
        import mlflow

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", self.uri)
            return mlflow.pyfunc.load_model(model_uri)


@pytest.fixture
def new_sweep(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))  # loading a model adds to it
    monkeypatch.chdir(tmp_path)
    return lambda name="sweep", **options: Sweep(tmp_path / name, **options)


@pytest.fixture
def port():
    return team.free_port()


def _wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture(scope="session")
def wait_until():
    return _wait_until


def _request(url, body=None):
    """The answer's text, or None while nothing listens."""
    data = None if body is None else json.dumps(body).encode()
    message = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(message) as answer:
            return answer.read().decode() or "empty"
    except urllib.error.HTTPError:
        raise
    except OSError:
        return None


@pytest.fixture(scope="session")
def http():
    return _request


@pytest.fixture(scope="session")
def running():
    return team.running


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    from orchestrator.tracking.sqlite import prepare as prepare_store

    prepare_store(store := tmp_path_factory.mktemp("server") / "server.db")
    with team.mlflow_server(store.parent, sqlite_uri(store)) as address:
        yield address


@pytest.fixture
def link(server):
    with team.proxy(server) as link:
        yield link
