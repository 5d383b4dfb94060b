"""The sweeps that a store holds. Run as a module, this is the process that asks MLflow."""

import os
import subprocess
from dataclasses import dataclass
from typing import Any

from orchestrator.children import Child, to_parent
from orchestrator.config.uri import redact, sqlite_path
from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.folder import is_readable_file
from orchestrator.tracking.process import address, environment


@dataclass(frozen=True)
class LoggedSweep:
    """`test` is by output, as MLflow spells its name, and then by metric."""

    name: str
    run_id: str
    user: str
    started: float
    status: str
    table: str
    digest: str
    split: str
    seed: str
    trials: int | None
    test: dict[str, dict[str, float]]


def logged_sweeps(uri: str, experiment: str, digests: list[str], most: int) -> list[LoggedSweep]:
    """The latest ones on each table with one of these digests; without any, on all tables."""
    if (path := sqlite_path(uri)) and not is_readable_file(path):
        raise InputError(f"There is no store at {path}. Check --tracking-uri.")
    child = Child(__name__, stderr=subprocess.DEVNULL, env=environment(uri))
    try:
        child.send((address(uri), experiment, digests, most))
        answer = child.receive()
    finally:
        child.end()
    if not isinstance(answer, list):
        raise SwarmfitError(f"Cannot read {redact(uri)}: {answer or 'the process ended'}.")
    return [LoggedSweep(*fields) for fields in answer]


def _search(uri: str, experiment: str, digests: list[str], most: int) -> list[tuple[Any, ...]]:
    from orchestrator.tracking.client import client_for
    from orchestrator.tracking.run_record import KEY_TAG, PARENT_KEY, TABLE_TAG

    client = client_for(uri)
    if not (found := client.get_experiment_by_name(experiment)):
        raise InputError(f"it has no experiment {experiment!r}; name another with --experiment")
    parents = f"tags.`{KEY_TAG}` = '{PARENT_KEY}' and tags.kind != 'compare'"
    filters = [f"{parents} and tags.`{TABLE_TAG}` = '{digest}'" for digest in digests] or [parents]
    pages = (client.search_runs([found.experiment_id], each, max_results=most) for each in filters)
    return [_fields(run, run.data.tags.get(TABLE_TAG, "")) for page in pages for run in page]


def _fields(run: Any, digest: str) -> tuple[Any, ...]:
    test: dict[str, dict[str, float]] = {}
    for key, value in sorted(run.data.metrics.items()):
        metric, slash, output = key.partition("/")
        if slash and metric.startswith("test_"):
            test.setdefault(output, {})[metric.removeprefix("test_")] = value
    info, params, trials = run.info, run.data.params, run.data.metrics.get("trials")
    who = info.run_name, info.run_id, run.data.tags.get("mlflow.user", ""), info.start_time / 1000
    rows = params.get("table", ""), digest, params.get("split", ""), params.get("seed", "")
    return *who, info.status.lower(), *rows, None if trials is None else int(trials), test


def _answer() -> None:
    channel = to_parent()
    from orchestrator.tracking.client import reason

    try:
        channel.send(_search(*channel.receive()))
    except Exception as error:
        channel.send(reason(error))
    os._exit(0)


if __name__ == "__main__":
    _answer()
