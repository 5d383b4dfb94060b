"""The calling program's active MLflow experiment and run, which a sweep logs under."""

import os
import sys

from orchestrator.config.sweep import Config
from orchestrator.config.uri import named_store, redact
from orchestrator.records.facts import Facts, MlflowContext


def apply_mlflow_context(config: Config) -> tuple[Config, MlflowContext | None]:
    """Return `config` with the caller's store, and the caller's experiment and run in that store.

    MLflow takes seconds to import, so it is asked only if the caller has imported it.
    """
    mlflow = sys.modules.get("mlflow")
    run = mlflow.active_run() if mlflow else None
    run_id = run.info.run_id if run else os.environ.get("MLFLOW_RUN_ID")
    # mlflow.set_experiment sets this variable too.
    experiment_id = run.info.experiment_id if run else os.environ.get("MLFLOW_EXPERIMENT_ID")
    if not (run_id or experiment_id):
        return config, None
    uri = named_store(mlflow.get_tracking_uri() if mlflow else None)
    if not uri or redact(config.tracking_uri or uri) != redact(uri):  # the ids are another store's
        return config, None
    if "experiment" in config.model_fields_set:
        experiment_id = None
    context = MlflowContext(redact(uri), config.experiment, experiment_id, run_id)
    return config.model_copy(update={"tracking_uri": config.tracking_uri or uri}), context


def get_mlflow_context(facts: Facts, uri: str, experiment: str) -> MlflowContext:
    """Return the stored context, or an empty one if it was for another `uri` or `experiment`."""
    context = facts.mlflow_context
    if context and (context.uri, context.experiment) == (redact(uri), experiment):
        return context
    return MlflowContext(redact(uri), experiment, None, None)
