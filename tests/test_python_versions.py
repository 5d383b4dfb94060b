"""Behaviour that differs in Python 3.14, and the rule that CI skips no test silently."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from orchestrator import InputError, load_model, load_result, sweep
from orchestrator.cli.arguments import build_parser
from orchestrator.config.load import load_config

PLUGINS = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

import optuna

from trainers.kernels.jit import compiled

if TYPE_CHECKING:
    from numpy import ndarray
    from optuna.samplers import BaseSampler

    from trainers.swarms._state import Rules, Swarm


@dataclass
class Residuals:
    values: ndarray

    def get_maximum(self, default: ndarray | None = None) -> float:
        return abs(self.values).max()


def compute_max_error(actual: ndarray, predicted: ndarray) -> float:
    return Residuals(actual - predicted).get_maximum()


def create_sampler(seed: int) -> BaseSampler:
    return optuna.samplers.RandomSampler(seed)


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    swarm.trial[0, 0] += swarm.noise[0, 0, 0]
"""


def test_boolean_flags_parse():
    arguments = build_parser().parse_args(["sweep", "table.csv", "--refit", "--no-calendar"])
    assert (arguments.refit, arguments.calendar) == (True, False)


def test_plugins_may_annotate_with_names_imported_for_type_checking(plant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("annotated_plugins.py").write_text(PLUGINS)
    result = sweep(
        plant,
        targets="7-9",
        out="run",
        recipe="psobp",
        space={"swarm": "annotated_plugins", "iterations": 2, "epochs": 2},
        metric="annotated_plugins:compute_max_error",
        sampler="annotated_plugins:create_sampler",
        local="processes",
        trials=2,
        seeds=1,
    )
    assert [trial.state for trial in result.trials] == ["complete", "complete"]


@contextmanager
def deny_access(directory):
    """File modes do not restrict root, so root assumes another user id."""
    user_id = os.geteuid()
    directory.chmod(0)
    os.seteuid(user_id or 65534)
    try:
        yield
    finally:
        os.seteuid(user_id)
        directory.chmod(0o700)


@pytest.mark.parametrize(
    ("load", "name"),
    [(load_result, ""), (load_model, ""), (load_config, "table.csv")],
)
def test_an_unreadable_directory_is_a_permission_error(tmp_path, load, name):
    directory = shutil.copytree(Path(__file__).parent / "formats/5/kinds", tmp_path / "run")
    with deny_access(directory), pytest.raises(InputError, match="Permission denied"):
        load(directory / name)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def test_a(): pytest.skip('needs a GPU')", pytest.ExitCode.OK),
        ("def test_a(): pytest.skip('needs gcc')", pytest.ExitCode.TESTS_FAILED),
        ("pytest.importorskip('absent_package')", pytest.ExitCode.INTERRUPTED),
    ],
)
def test_ci_fails_on_an_unexpected_skip(tmp_path, source, status):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_skip.py").write_text(f"import pytest\n{source}")
    command = [sys.executable, "-m", "pytest"]
    environment = os.environ | {"CI": "true"}
    completed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert completed.returncode == status, completed.stdout
