"""The blend, what can be picked, and input importance."""

import numpy as np
import pandas as pd
import pytest

from orchestrator import load_model, sweep
from orchestrator.cluster.workload import Workload
from orchestrator.records.jobs import ALL_ROWS, Outcome
from orchestrator.selection.blend import blend_shares, refit_factors


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.normal(size=shape)


def test_each_output_gets_its_own_best_candidates(noise):
    errors = noise(3, 5000, 2) * np.array([[1, 900], [1, 900], [9, 100]])[:, None]
    np.testing.assert_allclose(blend_shares(errors), [[0.5, 0], [0.5, 0], [0, 1]])


def test_a_blend_stays_small_and_its_shares_add_up(noise):
    shares = blend_shares(noise(24, 50, 16))
    assert shares.any(axis=1).sum() == 8
    np.testing.assert_allclose(shares.sum(axis=0), 1)


def test_a_few_rows_luck_does_not_overrule_evidence_but_a_clear_lead_does(noise):
    equals = [blend_shares(noise(12, 20, 1) + noise(20, 1), trusted=3)[3, 0] for _ in range(40)]
    assert np.mean(equals) > 0.6 > 0.2 > np.mean(blend_shares(noise(12, 20, 40))[3])
    errors = noise(2, 60, 2) * np.array([[1, 1], [0.1, 3]])[:, None]
    np.testing.assert_allclose(blend_shares(errors, trusted=0), [[0, 1], [1, 0]], atol=0.05)


def test_one_row_that_all_candidates_miss_does_not_choose_among_them(noise):
    errors = noise(3, 2000, 1) * np.array([1, 2, 2])[:, None, None]
    errors[:, 0, 0] = 200, 100, 190
    assert blend_shares(errors)[0, 0] > 0.6


@pytest.fixture
def table(noise):
    a, b, idle = noise(3, 150)
    kind = np.where(noise(150) > 0, "hot", "cold")
    smooth, stepped = np.sin(a) + 0.05 * noise(150), 1e3 * (np.sign(b) + 3 * (kind == "hot"))
    return pd.DataFrame(
        {"a": a, "b": b, "idle": idle, "kind": kind, "smooth": smooth, "stepped": stepped}
    )


def run(table, out, **options):
    return sweep(table, targets=["smooth", "stepped"], out=out, seeds=3, folds=3, **options)


def test_a_default_sweep_blends_refits_and_names_the_inputs_that_matter(
    table, tmp_path, in_process
):
    summary = run(table, tmp_path, trials=4).summary
    model = load_model(tmp_path)
    members = model.predictor("blend").members
    refits = [job for job in in_process.trained if job.role == "refit"]
    assert len(refits) - len(members) in (0, 1)  # the single network may be no member
    assert {job.fold for job in refits} == {ALL_ROWS}
    np.testing.assert_allclose(sum(weights for _, weights in members), 1)
    assert len(model.predictor("single").members) == 1
    assert min(scores["r2"] for scores in summary["test"].values()) > 0.9
    smooth, stepped = model.importance["smooth"], model.importance["stepped"]
    assert smooth["a"] > 0.95
    assert stepped["kind"] > stepped["b"] > 10 * (stepped["idle"] + stepped["a"])


@pytest.mark.parametrize("pick", ["single", "blend"])
def test_the_pick_can_be_forced(table, tmp_path, in_process, pick):
    run(table, tmp_path, trials=2, pick=pick)
    model = load_model(tmp_path)
    assert model.picked == pick
    assert set(model.predictors) == {"single", pick}
    assert set(model.all_predictors) == {"single", "blend"}


def test_a_failed_refit_gives_way_to_the_trial_s_own_network(
    table, tmp_path, in_process, monkeypatch
):
    real = Workload.run

    def failing(self, job, threads=1):
        return Outcome(job, error="diverged") if job.role == "refit" else real(self, job, threads)

    monkeypatch.setattr(Workload, "run", failing)
    summary = run(table, tmp_path, trials=2, pick="blend").summary
    assert summary["failed_jobs"] > 0
    assert min(scores["r2"] for scores in summary["test"].values()) > 0.8


def test_refits_narrow_the_errors_that_come_from_fitting_and_not_noise():
    own = np.random.default_rng(0).normal(size=(4, 2000, 1))
    errors = np.concatenate([own, own[0] + 0.1 * own[1:].mean(0) + 0.05 * own], axis=2)
    shares = np.full((4, 2), 0.25)
    narrowing = refit_factors(errors, shares, np.full(2, 0.2))
    np.testing.assert_allclose(narrowing, [0.8**0.75, 1], atol=1e-3)
