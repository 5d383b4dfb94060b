"""Sweeps and comparisons send a trial's seeds and folds to a GPU as one batch.

Without a GPU the batches train on the CPU, which checks all but the kernels.
"""

import pytest

from orchestrator import compare_recipes, load_result, sweep
from orchestrator.cluster.workload import Workload
from trainers.families.base import Family

torch = pytest.importorskip("torch")

OPTIONS = {"targets": "7-9", "device": "cuda", "space": {"iterations": 5, "epochs": 20}}


@pytest.fixture
def batch_sizes(monkeypatch, in_process):
    """The number of seeds in each call of `fit_many`."""
    sizes, fit_many = [], Family.fit_many

    def record_batch(settings, x, y, seeds, *arguments, **options):
        sizes.append(len(seeds))
        options |= {} if torch.cuda.is_available() else {"device": "cpu"}
        return fit_many(settings, x, y, seeds, *arguments, **options)

    monkeypatch.setattr(Family, "fit_many", record_batch)
    monkeypatch.setattr("orchestrator.commands.steps.check_device", lambda _: None)
    monkeypatch.setattr("trainers.families.swarmed.Swarmed._device", lambda _, task: task.device)
    return sizes


@pytest.mark.parametrize("extra", [{}, {"lags": "1,2", "space": {"path": "last", "rows": 30}}])
def test_batches_give_the_model_of_single_jobs(plant, tmp_path, batch_sizes, monkeypatch, extra):
    options = OPTIONS | {"recipes": "psobp", "hidden": "3,4", "repeats": 2, "folds": 3, "seeds": 5}
    options |= extra | {"space": OPTIONS["space"] | extra.get("space", {}), "weights": "weight"}
    table = plant.assign(weight=1 + plant.index % 3)
    batched = sweep(table, out=tmp_path / "batched", **options)
    assert batch_sizes[:2] == [6, 6] and max(batch_sizes[2:]) >= 5
    monkeypatch.setattr(Workload, "can_batch", lambda *_: False)
    batch_sizes.clear()
    single = sweep(table, out=tmp_path / "single", **options)
    assert set(batch_sizes) == {1}
    assert batched.summary["model_sha256"] == single.summary["model_sha256"]
    assert batched.summary["grid"] == single.summary["grid"]


def test_a_comparison_batches_only_the_recipes_that_gain(plant, tmp_path, batch_sizes):
    compare_recipes(plant, out=tmp_path, recipes="psobp,ipso", seeds=3, **OPTIONS)
    assert sorted(batch_sizes) == [1] * 6 + [3, 3]  # ipso and bpnn, then psobp and bp


def test_a_diverging_seed_does_not_fail_its_batch(plant, tmp_path, batch_sizes):
    space = {"activation": "relu", "rate": 2.14, "epochs": 40, "swarm": "none"}
    compare_recipes(plant, out=tmp_path, recipes="bp", seeds=24, **OPTIONS | {"space": space})
    assert batch_sizes[0] == 24 and 0 < load_result(tmp_path).summary["failed_jobs"] < 24
