"""Variables and addresses that are meant for a shared store."""

import pytest

from orchestrator import InputError, fit, sweep
from orchestrator.config.tracking import TrackingOptions
from orchestrator.tracking.client import reason
from orchestrator.tracking.follower import sync


def test_registry_and_workspace_variables_do_not_apply_to_the_default_store(
    plant, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{tmp_path}/registry.db")
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team")
    result = fit(plant, targets="7", out=tmp_path / "out", space={"epochs": 5, "iterations": 2})
    assert sync(result.folder, TrackingOptions()).model_uri.endswith("@champion")
    assert not (tmp_path / "registry.db").exists()


def test_unity_catalog_is_rejected_before_training(plant, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_REGISTRY_URI", raising=False)
    with pytest.raises(InputError, match="Unity Catalog"):
        sweep(plant, targets="7", out=tmp_path / "out", tracking_uri="databricks")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("azure", "pip install azure-storage-blob azure-identity"),
        ("google.cloud.storage", "pip install google-cloud-storage"),
        ("unknown_driver", "install the package that provides it"),
    ],
)
def test_a_missing_module_is_advised_by_its_packages_name(module, advice):
    assert reason(ModuleNotFoundError(name=module)).endswith(advice)
