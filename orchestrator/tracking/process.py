"""The environment of a process that runs MLflow."""

import os

from orchestrator.children import ONE_THREAD
from orchestrator.config.uri import credentials, is_default_store, redact

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # else the working directory's uv.lock joins the model
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
}
_SHARED_STORE_VARIABLES = ("MLFLOW_REGISTRY_URI", "MLFLOW_WORKSPACE", "MLFLOW_ENABLE_WORKSPACES")
_DEFAULTS = {"PGCONNECT_TIMEOUT": "5", "PYTHONUTF8": "1"}


def environment(uri: str) -> dict[str, str]:
    """The user's environment, with MLflow kept from going anywhere of its own accord."""
    variables = _DEFAULTS | dict(os.environ) | _SETTINGS | ONE_THREAD
    variables.pop("MLFLOW_TRACKING_URI", None)
    for name in _SHARED_STORE_VARIABLES if is_default_store(uri) else ():
        variables.pop(name, None)
    if uri.startswith("http") and (login := credentials(uri)):
        variables["MLFLOW_TRACKING_USERNAME"], variables["MLFLOW_TRACKING_PASSWORD"] = login
    return variables


def address(uri: str) -> str:
    """What that process connects to. A server's login reaches it in the environment instead."""
    return redact(uri) if uri.startswith("http") else uri
