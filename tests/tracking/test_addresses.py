from pathlib import Path

import pytest
from pydantic import ValidationError

from orchestrator.config.tracking import TrackingOptions
from orchestrator.config.uri import redact, sqlite_path, tracking_uri
from orchestrator.errors import InputError
from orchestrator.tracking.follower import stored_options


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://ann:s3cret@host:5000/x", "http://host:5000/x"),
        ("https://s3cret@host", "https://host"),
        ("postgresql://ann:s3/cr@t#@host/db", "postgresql://host/db"),
        (
            "mysql://host/db?user=ann&password=s3cret&x=1",
            "mysql://host/db?user=ann&password=***&x=1",
        ),
        ("from http://a:b@one and http://c:d@two.", "from http://one and http://two."),
        ("sqlite:////home/ann@lab/mlflow.db", "sqlite:////home/ann@lab/mlflow.db"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown


def test_the_option_beats_the_environment_which_beats_the_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert sqlite_path(tracking_uri(tmp_path, None)) == tmp_path / "mlflow" / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    assert tracking_uri(tmp_path, None) == "http://127.0.0.1:1"
    assert tracking_uri(tmp_path, "http://127.0.0.1:2") == "http://127.0.0.1:2"


@pytest.mark.parametrize("uri", ["mlruns", "file:///tmp/mlruns", "localhost:5000", "sqlite://"])
def test_an_address_that_cannot_register_models_is_refused(uri):
    with pytest.raises(InputError, match="must be a server"):
        tracking_uri(Path(), uri)


def test_a_model_name_that_would_break_its_address_is_refused():
    with pytest.raises(ValidationError, match="must not hold"):
        TrackingOptions(model_name="a@b")


def test_sync_takes_the_sweeps_options_and_credentials_from_the_environment(new_sweep, monkeypatch):
    sweep = new_sweep(tracking_uri="http://127.0.0.1:1", experiment="lab", model_name="plant")
    assert stored_options(sweep.folder, TrackingOptions()) == sweep.options
    assert stored_options(sweep.folder, TrackingOptions(experiment="b")).experiment == "b"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:2")
    assert stored_options(sweep.folder).tracking_uri == "http://127.0.0.1:1"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ann:s3cret@127.0.0.1:1")
    assert stored_options(sweep.folder).tracking_uri == "http://ann:s3cret@127.0.0.1:1"
