"""Failures of the machine or the disk are not failures of the settings."""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, SwarmfitError, fit, sweep
from orchestrator.cluster.workload import Workload
from orchestrator.files.archive import Damaged, pack, unpack
from orchestrator.records.jobs import Outcome

OPTIONS = {"targets": "7-9", "recipe": "psobp", "folds": 2, "seeds": 2}
OPTIONS["space"] = {"hidden": {"low": 3, "high": 9}, "iterations": 5, "epochs": 20}


@pytest.fixture
def losing(monkeypatch):
    """Jobs of the trials put in this set come back as the pool gives up on them."""
    trials, run = set(), Workload.run

    def run_or_lose(workload, job, threads):
        lost = job.trial in trials and job.role == "trial"
        return Outcome(job, error="gave up: no module") if lost else run(workload, job, threads)

    monkeypatch.setattr(Workload, "run", run_or_lose)
    return trials


def test_lost_jobs_are_tried_again_and_no_others(plant, tmp_path, in_process, losing):
    losing |= {0, 2}
    before = sweep(plant, out=tmp_path / "out", trials=6, **OPTIONS)
    assert [trial.state for trial in before.trials].count("failed") == 2
    assert before.summary["lost_jobs"] == before.summary["failed_jobs"] == 2
    losing.clear()
    in_process.trained.clear()
    after = sweep(plant, out=tmp_path / "out", trials=6, **OPTIONS)
    assert {job.trial for job in in_process.trained if job.role == "trial"} == {0, 2}
    assert (after.summary["failed_jobs"], after.summary["lost_jobs"]) == (0, 0)
    unbroken = sweep(plant, out=tmp_path / "whole", trials=6, **OPTIONS)
    assert after.summary["model_sha256"] == unbroken.summary["model_sha256"]


def test_a_folder_in_which_every_job_was_lost_goes_on(plant, tmp_path, in_process, losing):
    losing |= set(range(99))
    with pytest.raises(SwarmfitError, match=r"no module\. Mend that"):
        sweep(plant, out=tmp_path, trials=50, **OPTIONS)
    losing.clear()
    summary = sweep(plant, out=tmp_path, trials=50, **OPTIONS).summary
    assert (summary["trials"], summary["failed_jobs"]) == (50, 0)
    in_process.trained.clear()
    assert sweep(plant, out=tmp_path, trials=50, **OPTIONS).test == summary["test"]
    assert not in_process.trained


def test_a_failure_of_the_settings_is_final(plant, tmp_path, in_process):
    options = OPTIONS | {"space": {"rate": [0.01, 10], "activation": "relu", "momentum": 0.99}}
    assert sweep(plant, out=tmp_path, **options).summary["failed_jobs"]
    in_process.trained.clear()
    assert sweep(plant, out=tmp_path, **options).summary["failed_jobs"]
    assert not in_process.trained


@pytest.mark.parametrize("train", [fit, sweep])
def test_a_missing_gpu_is_refused_before_training(plant, tmp_path, monkeypatch, train):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="needs torch"):
        train(plant, targets="7-9", out=tmp_path / "out", device="cuda")
    assert not (tmp_path / "out").exists()
    with pytest.raises(ValueError, match="needs torch"):  # as on a cluster's worker
        Workload(plant, plant, [], [], None, device="cuda").warm_up()


def test_damaged_networks_are_trained_again(plant, tmp_path, in_process):
    before = sweep(plant, out=tmp_path, trials=3, **OPTIONS)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger, ledger:
        for key, whole in ledger.execute("SELECT * FROM networks").fetchall():
            damaged = whole[:300] + bytes([whole[300] ^ 1]) + whole[301:]
            ledger.execute("UPDATE networks SET arrays = ? WHERE key = ?", (damaged, key))
    after = sweep(plant, out=tmp_path, trials=3, **OPTIONS)
    assert after.summary["model_sha256"] == before.summary["model_sha256"]


@pytest.mark.parametrize("damage", ["'{\"hid'", "CAST(x'7bff' AS TEXT)"])
def test_a_damaged_record_is_named(plant, tmp_path, damage):
    fit(plant, targets="7-9", out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(f"UPDATE jobs SET settings = {damage}")
    with pytest.raises(InputError, match="is damaged"):
        fit(plant, targets="7-9", out=tmp_path)


def test_no_flipped_byte_changes_stored_arrays_unnoticed():
    arrays = {"weights": np.arange(600.0), "knots": np.ones((2, 3))}
    whole = pack(arrays)
    for place in (*range(300), *range(len(whole) - 500, len(whole))):
        for bits in (1, 0x40, 0xFF):
            try:
                found = unpack(whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :])
            except Damaged:
                continue
            np.testing.assert_equal(found, arrays)


@pytest.mark.parametrize(
    "space",
    [
        {"hidden": "sqrt", "refiner": "adam"},
        {"hidden": ["half", 8], "refiner": "adam", "hidden_offset": 2},
        {"hidden": "sqrt+1", "activation": "radial"},
        {"hidden": "half"},
    ],
)
@pytest.mark.slow
def test_a_rule_for_hidden_goes_with_every_family(plant, tmp_path, in_process, space):
    result = sweep(plant, targets="7-9", out=tmp_path, trials=3, seeds=1, folds=1, space=space)
    assert result.summary["failed_jobs"] == 0


@pytest.mark.parametrize("inputs", [700, 5000])
@pytest.mark.slow
def test_a_radial_network_is_sized_by_its_rows(tmp_path, inputs):
    frame = pd.DataFrame(np.random.default_rng(0).random((40, inputs + 1))).add_prefix("x")
    space = {"activation": "radial", "hidden": 4096, "iterations": 1, "epochs": 1}
    assert fit(frame, targets="x0", out=tmp_path, space=space).summary["failed_jobs"] == 0
