"""Addresses of MLflow stores: which one applies, and how to show one without its secrets."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from orchestrator.errors import InputError

HOME = "mlflow"
"""The part of an output folder that belongs to tracking. All of it can be made again."""

_SQLITE = "sqlite:///"
# Any scheme may be a plug-in's, but a folder, a drive or a bare host is none.
_SUPPORTED = re.compile(
    r"sqlite:///.|(?!file:|sqlite:)([a-z][\w+.-]+://|arn:)\S+$|databricks(-uc)?$"
)
_DATABASE = re.compile(r"(postgresql|mysql|mssql)(\+\w+)?://")
_USER_INFO = re.compile(r"://([^\s/:@]*:\S*|[^\s/]*)@")
_SECRET_QUERY = re.compile(
    r"([?&][\w-]*(?:pass|pwd|secret|token|key|sig|credential|odbc_connect)[\w-]*=)[^\s&'\"]*",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """The text without the user names, passwords and tokens of any address in it."""
    return _SECRET_QUERY.sub(r"\1***", _USER_INFO.sub("://", text))


def credentials(uri: str) -> tuple[str, str] | None:
    """The user name and password in an address."""
    if not (found := _USER_INFO.search(uri)):
        return None
    user, _, password = found[1].partition(":")
    return unquote(user), unquote(password)


def is_database(uri: str) -> bool:
    """Whether MLflow's client reads its tables directly, with no server between."""
    return bool(_DATABASE.match(uri) or sqlite_path(uri))


def sqlite_uri(path: Path) -> str:
    return _SQLITE + path.resolve().as_posix().replace("%", "%25").replace("?", "%3F")


def sqlite_path(uri: str) -> Path | None:
    """The file that a SQLite address names, or None for any other address."""
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).expanduser()


def artifact_root(store: Path) -> str:
    """Where a SQLite store keeps its files: beside it, whatever the working directory."""
    return store.with_name(f"{store.stem}-artifacts").as_uri()


def own_store(folder: Path) -> Path:
    return folder.resolve() / HOME / "mlflow.db"


def is_default_store(uri: str) -> bool:
    """Whether `uri` is the store inside a sweep's output directory."""
    path = sqlite_path(uri)
    return path is not None and path == own_store(path.parent.parent)


def named_store(configured: str | None) -> str | None:
    """The option, else MLFLOW_TRACKING_URI, in a form that holds in any working directory."""
    ambient = os.environ.get("MLFLOW_TRACKING_URI", "")
    # An address that swarmfit stored or printed lacks the credentials that this may still have.
    uri = ambient if configured in (None, "", redact(ambient)) else configured
    if uri and (path := sqlite_path(uri)):
        return sqlite_uri(path) + "".join(uri.partition("?")[1:])
    return uri or None


def tracking_uri(folder: Path, configured: str | None) -> str:
    """The named store, else the folder's own. It may hold credentials: `redact` it for display."""
    uri = named_store(configured) or sqlite_uri(own_store(folder))
    if not _SUPPORTED.match(uri):
        raise InputError(
            "tracking_uri (or MLFLOW_TRACKING_URI) must be a server, as http://host:5000, a "
            "database, as sqlite:///runs/mlflow.db, or a managed service, as databricks, with any "
            "space written %20. MLflow cannot register models in a plain folder."
        )
    registry = os.environ.get("MLFLOW_REGISTRY_URI", "") if named_store(configured) else ""
    # MLflow takes Unity Catalog for the registry of any Databricks address.
    if registry.startswith("databricks-uc") or (uri.startswith("databricks") and not registry):
        raise InputError(
            "swarmfit cannot register models in Databricks' Unity Catalog, whose searches omit "
            "tags. Set MLFLOW_REGISTRY_URI to an MLflow server, or use another tracking_uri."
        )
    return uri
