"""A sweep's model as an MLflow logged model: its package, params, metrics and source run."""

import hashlib
import tempfile
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus, Metric

from orchestrator.config.uri import sqlite_path
from orchestrator.errors import SwarmfitError
from orchestrator.files.folder import MODEL
from orchestrator.records.conclusions import Summary
from orchestrator.tracking.package import write_package
from orchestrator.tracking.run_record import SWEEP_TAG, format_as_code_block, format_values
from orchestrator.tracking.runs import SweepRuns
from orchestrator.tracking.store import Store

DIGEST_TAG = "swarmfit.model_sha256"


class ModelReplaced(SwarmfitError):
    """The folder's model file is not the one that the ledger's selection describes."""


def log_model(
    store: Store, runs: SweepRuns, summary: Summary, run_id: str, directory: Path
) -> LoggedModel:
    """Return the logged model of `summary`, after completing whatever it lacks.

    Args:
        run_id: The sweep's parent run.
        directory: The sweep's output directory.

    Raises:
        ModelReplaced: If the model file in `directory` is not that of `summary`.
    """
    client, path = store.client, directory / MODEL
    weights = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(weights).hexdigest() != summary.model_sha256:
        raise ModelReplaced(f"{MODEL} is not the sweep's model; run the sweep's command again")
    model = _find_or_create(store, runs, summary, run_id)
    if model.status == LoggedModelStatus.READY:
        return model
    with tempfile.TemporaryDirectory() as scratch:
        package = write_package(Path(scratch), weights, runs.schema, run_id, model.model_id)
        _upload_directory(client, model.model_id, package)
    metrics = [
        Metric(name, value, model.creation_timestamp, step, model_id=model.model_id)
        for name, step, value in runs.build_model_points(summary)
    ]
    client.log_batch(run_id, metrics)
    outputs = client.get_run(run_id).outputs
    if not (outputs and any(each.model_id == model.model_id for each in outputs.model_outputs)):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, summary.selection - 1)])
    return client.finalize_logged_model(model.model_id, "READY")  # last: it marks completion


def _find_or_create(store: Store, runs: SweepRuns, summary: Summary, run_id: str) -> LoggedModel:
    def search_models() -> list[LoggedModel]:
        query = f"source_run_id = '{run_id}' and tags.`{DIGEST_TAG}` = '{summary.model_sha256}'"
        found = store.client.search_logged_models([store.experiment], query)
        return sorted(found, key=lambda model: (model.creation_timestamp, model.model_id))

    if not (models := search_models()):
        tags = {SWEEP_TAG: runs.id, DIGEST_TAG: summary.model_sha256, "picked": summary.picked}
        tags["mlflow.note.content"] = format_as_code_block(runs.describe_model(summary))
        store.client.create_logged_model(
            store.experiment,
            runs.name,
            run_id,
            format_values({**runs.common_tags, **tags}),
            runs.build_model_params(summary),
        )
        models = search_models()
    for duplicate in models[1:]:  # from a request that was repeated
        store.client.delete_logged_model(duplicate.model_id)
    return models[0]


def _upload_directory(
    client: MlflowClient, model_id: str, directory: Path, prefix: str | None = None
) -> None:
    """File by file, so that an upload which was cut short goes on where it stopped."""
    stored = client.list_logged_model_artifacts(model_id, prefix)
    sizes = {Path(file.path).name: file.file_size for file in stored}
    if not sizes and sqlite_path(client.tracking_uri):  # then it is a mere copy
        client.log_model_artifacts(model_id, str(directory), prefix)
        return
    for path in sorted(directory.iterdir()):
        if path.is_dir():
            _upload_directory(
                client, model_id, path, f"{prefix}/{path.name}" if prefix else path.name
            )
        elif sizes.get(path.name) != path.stat().st_size:
            client.log_model_artifact(model_id, str(path), prefix)
