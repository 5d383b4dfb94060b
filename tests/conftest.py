import json
import os
import random
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from orchestrator.cli import main
from orchestrator.cluster.inline import InlinePool
from orchestrator.data.example import example_table
from orchestrator.store.result import TrackingStatus
from trainers.families.pupil.sizes import pupils

# Hardware and data that .ci/run cannot install.
EXPECTED_SKIPS = ("needs a GPU", "needs a CPU with AVX-512", "the public tables are not here")


def fail_unexpected_skip(report):
    if report.skipped and os.environ.get("CI") == "true":
        reason = report.longrepr[-1]
        if not reason.endswith(EXPECTED_SKIPS):
            report.outcome, report.longrepr = "failed", f"Unexpected skip with CI=true. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unexpected_skip((yield))


@pytest.fixture(autouse=True)
def no_outside_services(monkeypatch):
    """A developer's own cluster or tracking server must never receive a test's sweep."""
    for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_RUN_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def undrawn(request, monkeypatch):
    """Drawing would take a third of the suite's time, so only tests marked `drawn` get pictures."""
    if not request.node.get_closest_marker("drawn"):
        monkeypatch.setattr("orchestrator.report.artist.Artist.start", lambda _: None)
        monkeypatch.setattr("orchestrator.report.drawing.inline", lambda _: "")
        monkeypatch.setattr("orchestrator.report.drawing.svg_and_png", lambda _: (b"", b"", set()))


@pytest.fixture
def plant():
    return example_table(rows=200)


class ShuffledPool(InlinePool):
    """Real training in this process, with several jobs in flight that end in a random order."""

    def __init__(self, workers, seed, trained):
        super().__init__()
        self.workers, self._random, self._trained = workers, random.Random(seed), trained

    @property
    def idle(self):
        return self.workers - len(self._jobs)

    def wait(self, timeout):
        self._jobs.rotate(self._random.randrange(self.workers))
        outcomes = super().wait(timeout)
        self._trained.extend(each.job for each in outcomes if each.job.role != "spread")
        return outcomes


class Untracked:
    def __init__(self, *_):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    begin = start = problem = finish = __exit__
    started = True
    status = TrackingStatus("", True, "not tracked")


@dataclass
class InProcess:
    trained: list
    workers: int = 1
    order: int = 0


@pytest.fixture
def in_process(monkeypatch):
    """Sweeps that start neither Ray nor MLflow, for tests that are about neither."""
    setup = InProcess([])
    # Where none of these is faithful, the larger ones would cost most of the suite's time.
    monkeypatch.setattr("orchestrator.selection.compact.pupils", lambda *table: pupils(*table)[:4])
    monkeypatch.setattr("orchestrator.commands.steps.Follower", Untracked)
    monkeypatch.setattr(
        "orchestrator.commands.workers.WorkerPool",
        lambda *_: ShuffledPool(setup.workers, setup.order, setup.trained),
    )
    return setup


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def swarmfit(capsys):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """The files of docs/own-code.md, in the working folder and on no import path."""
    page = (Path(__file__).parents[1] / "docs" / "own-code.md").read_text("utf-8")
    files = dict(re.findall(r"^```python\n# (\w+)\.py\n(.*?)^```", page, re.M | re.S))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    for name, text in files.items():
        Path(f"{name}.py").write_text(text)
    yield
    for name in files:
        sys.modules.pop(name, None)
