"""MLflow's client for any address. It waits for a busy server, but not for one that has gone."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, cast

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from orchestrator.config.uri import is_database, redact
from orchestrator.errors import SwarmfitError

# Each yields to the user's own setting. MLflow's retries obey Retry-After, but left as they are
# they would spend four minutes on a stopped server.
_RETRIES, _TIMEOUT = "MLFLOW_HTTP_REQUEST_MAX_RETRIES", "MLFLOW_HTTP_REQUEST_TIMEOUT"
_USUAL = {_RETRIES: "2", _TIMEOUT: "30", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}
_FIRST_CALL = {_RETRIES: "0", _TIMEOUT: "5"}
_PAUSES = (0.5, 1, 2, 4, 8, 16, 30, 30, 30)  # seconds, after each refusal of one call

_REFUSED = re.compile(
    r"(too many|error code) (429|50[234])|(429|50[234]) \w+ Error|REQUEST_LIMIT_EXCEEDED"
)
_CAUSES = {
    "out-of-date database schema": (
        "its tables are of another MLflow version; install that one, or back the store up and "
        "run `mlflow db upgrade` on it"
    ),
    _REFUSED.pattern: "the server keeps saying that it is too busy",
    "code 401|UNAUTHENTICATED|password authentication failed|no password supplied": (
        "it refuses the credentials; put the address with them in MLFLOW_TRACKING_URI"
    ),
    "(?i)timed? ?out": "the server does not answer",
    "Connection (refused|aborted|reset)|NameResolutionError|NewConnectionError": (
        "the server cannot be reached"
    ),
}
_PACKAGES = {
    "azureml": "azureml-mlflow",
    "arn": "sagemaker-mlflow",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "azure": "azure-storage-blob azure-identity",
    "azure.identity": "azure-identity",
    "azure.storage": "azure-storage-blob",
    "azure.storage.blob": "azure-storage-blob",
    "azure.storage.filedatalake": "azure-storage-file-datalake",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "google.auth": "google-cloud-storage",
    "google.cloud": "google-cloud-storage",
    "google.cloud.storage": "google-cloud-storage",
    **{name: name for name in ("boto3", "paramiko", "pymysql", "pyodbc", "pysftp")},
}


def client_for(uri: str) -> MlflowClient:
    """One that has been seen to answer. Models go to MLFLOW_REGISTRY_URI, if that is set."""
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or (uri if is_database(uri) else None)
    client = MlflowClient(_with_driver(uri), registry and _with_driver(registry))
    if uri.startswith("http"):
        try:
            with set_default_variables(_FIRST_CALL):
                client.search_experiments(max_results=1)
        except MlflowException as error:
            if not _REFUSED.search(str(error)):
                raise
    return cast(MlflowClient, _Patient(client))


def _with_driver(uri: str) -> str:
    """A plain postgresql:// means psycopg 3 to SQLAlchemy, while most machines have psycopg2."""
    if uri.startswith("postgresql://") and not find_spec("psycopg") and find_spec("psycopg2"):
        return uri.replace("://", "+psycopg2://", 1)
    return uri


@contextmanager
def set_default_variables(settings: Mapping[str, str]) -> Iterator[None]:
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def patiently(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Repeat a call that the server turns away, after ever longer pauses."""
    with set_default_variables(_USUAL):
        for pause in _PAUSES:
            try:
                return call(*arguments, **options)
            except (MlflowException, OSError) as error:
                if not _REFUSED.search(str(error)):
                    raise
            time.sleep(pause)
        return call(*arguments, **options)


class _Patient:
    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return partial(patiently, found) if callable(found) else found


def reason(error: Exception) -> str:
    """Why a store cannot be used, in a few words and without credentials."""
    text = " ".join(redact(str(error)).split())
    if isinstance(error, SwarmfitError):
        return text
    if isinstance(error, ModuleNotFoundError):
        # A module's name need not be its package's, and a package of that name may be anyone's.
        if package := _PACKAGES.get(str(error.name)):
            return f"it needs a package: pip install {package}"
        return f"it needs the module {error.name}: install the package that provides it"
    for scheme in re.findall(r"got unsupported URI '(\w+)", text):
        remedy = f"pip install {_PACKAGES[scheme]}" if scheme in _PACKAGES else "install one"
        return f"MLflow has no plug-in for {scheme} addresses: {remedy}"
    known = (words for pattern, words in _CAUSES.items() if re.search(pattern, text))
    return next(known, f"{type(error).__name__}: {text[:300]}")
