"""An MLflow store in a SQLite file: kept valid when it is moved, and filled in bulk.

MLflow has no call that changes its stored paths or that adds many runs, so this file, and no other,
edits its tables. It does so only in tables of the installed version, and in columns that it knows.
"""

import os
import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient

from orchestrator.config.uri import artifact_root, sqlite_uri
from orchestrator.errors import SwarmfitError
from orchestrator.files.folder import cache_folder, replacing
from orchestrator.tracking.run_record import PARENT_TAG, REVISION_TAG, Run

_BUSY_SECONDS = 20
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_RUN_COLUMNS = {
    "runs": "run_uuid name status start_time end_time artifact_uri lifecycle_stage deleted_time "
    "source_type source_name entry_point_name user_id source_version experiment_id",
    "tags": "run_uuid key value",
    "params": "run_uuid key value",
    "metrics": "run_uuid key step value timestamp is_nan",
    "latest_metrics": "run_uuid key step value timestamp is_nan",
}


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as db, db:
            yield db
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise SwarmfitError(f"{path.name} is damaged; move it away to get a new one") from error
        raise


def prepare(path: Path, *, replaceable: bool = False) -> None:
    """Create the store if it is missing, and repair its paths if it has been moved.

    MLflow opens only tables of its own version. A `replaceable` store of another is set aside.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock"), timeout=120), _empty_store() as empty:
        if path.exists() and path.stat().st_size and _revision(path) != _revision(empty):
            if not replaceable:
                return
            names = (path.with_name(f"{path.stem}-before-{n}{path.suffix}") for n in count(1))
            path.rename(next(name for name in names if not name.exists()))
        if not path.exists() or not path.stat().st_size:
            with replacing(path) as draft:
                shutil.copyfile(empty, draft)
                with _transaction(draft) as db:
                    place = f"{artifact_root(path)}/0"
                    db.execute("UPDATE experiments SET artifact_location = ?", [place])
        _relocate(path)


def _revision(path: Path) -> list[tuple[str]]:
    with _transaction(path) as db:
        marked = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchall()
        return marked and db.execute("SELECT * FROM alembic_version").fetchall()


@contextmanager
def _empty_store() -> Iterator[Path]:
    """MLflow takes seconds to lay out its tables, so an empty store is kept in the cache."""
    if os.access(cached := cache_folder() / f"empty-mlflow-{mlflow.__version__}.db", os.R_OK):
        yield cached
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        fresh = Path(scratch, "empty.db")
        MlflowClient(sqlite_uri(fresh), sqlite_uri(fresh)).get_experiment("0")
        with suppress(OSError, SwarmfitError):  # this only makes the next sweep slower
            cached.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{cached}.lock", timeout=0), replacing(cached) as draft:
                shutil.copyfile(fresh, draft)
        yield fresh


def _relocate(path: Path) -> None:
    """MLflow stores absolute paths. The default experiment's tells where the store last was."""
    new = f"{artifact_root(path)}/"
    with _transaction(path) as db:
        sql = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        old = next(db.execute(sql), [""])[0].removesuffix("0")
        made_here = old.endswith(new[new.rindex("/", 0, -1) :])
        if not made_here or old == new:
            return
        for table, column in _PATH_COLUMNS:
            if column not in _columns(db, table):
                continue
            db.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": new},
            )


def _columns(db: sqlite3.Connection, table: str) -> set[str]:
    return {row[1] for row in db.execute(f"PRAGMA table_info({table})")}


def takes_bulk(path: Path) -> bool:
    """Whether runs are stored there as `add_children` knows them."""
    with _transaction(path) as db:
        return all(_columns(db, name) == {*known.split()} for name, known in _RUN_COLUMNS.items())


def add_children(path: Path, runs: Sequence[Run], parent: str) -> list[str]:
    """The rows that MLflow's client would write, in one transaction. Gives the runs' ids."""
    ids = [uuid.uuid4().hex for _ in runs]
    with _transaction(path) as db:
        sql = f"SELECT {', '.join(_RUN_COLUMNS['runs'].split())} FROM runs WHERE run_uuid = ?"
        [parent_row] = db.execute(sql, [parent])
        for run_id, run in zip(ids, runs, strict=True):
            own = run.name, run.status, run.start, run.end, parent_row[5].replace(parent, run_id)
            tags = run.tags | {PARENT_TAG: parent, "mlflow.runName": run.name}
            tags |= {REVISION_TAG: run.revision} if run.revision else {}
            points = [(*point, run.end, False) for point in sorted(run.points)]
            rows = {
                "runs": [(*own, "active", None, *parent_row[8:])],
                "tags": [*tags.items()],
                "params": [*run.params.items()],
                "metrics": points,
                "latest_metrics": [*{point[0]: point for point in points}.values()],
            }
            for table, cells in rows.items():
                names = _RUN_COLUMNS[table].split()
                sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES (?{', ?' * len(names[1:])})"
                db.executemany(sql, [(run_id, *row) for row in cells])
    return ids
