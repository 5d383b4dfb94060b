"""Taking over an output folder: its lock, its ledger, and what is said at the start."""

import platform
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import yaml

from orchestrator.commands.resume import continued, identity, split_rows
from orchestrator.config.commands import USED_KEYS
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.data.prepare.kinds import described_outputs
from orchestrator.errors import InputError, SwarmfitError
from orchestrator.files.folder import (
    CONFIG,
    LEADERBOARD,
    LEDGER,
    LOCK,
    MODEL,
    OTHERS,
    REPORT,
    SAMPLE,
    SEEN,
    replacing,
)
from orchestrator.records.facts import Facts, Kind, Status
from orchestrator.store.ledger import Ledger
from orchestrator.store.remedies import repeat_command

_NAMES_PRINTED = 30
_LIBRARIES = ("swarmfit", "numpy", "scipy", "numba", "pandas", "ray", "optuna", "mlflow")


@contextmanager
def taken_over(
    kind: Kind, folder: Path, config: Config, data: Dataset, progress: Progress
) -> Iterator[tuple[Ledger, Dataset]]:
    """The folder's ledger, and the dataset with which its run goes on."""
    with ExitStack() as exits:
        _lock(folder, exits)
        ledger = exits.enter_context(Ledger(folder, write=True))
        if resumed := ledger.begun:
            data = continued(ledger, kind, config, data)
        _begin(kind, config, data, ledger)
        _announce(data, progress)
        if resumed:
            progress.say(f"Continuing {folder}: {ledger.job_counts()[0]} jobs are finished.")
        yield ledger, data.rounded()


@contextmanager
def keeping_status(ledger: Ledger) -> Iterator[None]:
    """Record how the block ended."""
    status: Status = "failed"
    try:
        yield
        status = "finished"
    except KeyboardInterrupt:
        status = "interrupted"
        raise
    finally:
        # On a full disk this fails too; the first error is the one to report.
        with suppress(SwarmfitError), ledger.transaction():
            ledger.set_status(status)


def output_folder(config: Config, source: Any) -> Path:
    if source is None and not config.table:
        raise InputError("Name the table to train on.")
    if not config.targets:
        raise InputError("Name the columns to predict with --targets, such as --targets Y1,Y2.")
    if config.out is None:
        raise InputError("Name a folder for the results with --out, such as --out runs/first.")
    if config.out.exists() and not config.out.is_dir():
        raise InputError(f"{config.out} is a file. Give a folder for --out.")
    if not (config.out / LEDGER).exists():
        for name in (MODEL, OTHERS, SEEN, SAMPLE, CONFIG, LEADERBOARD, REPORT):
            if (config.out / name).exists():
                raise InputError(
                    f"{config.out / name} would be overwritten, and the folder holds no sweep to "
                    "continue. Give a new folder for --out."
                )
    return config.out.resolve()


def _lock(folder: Path, exits: ExitStack) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The short wait outlasts a reader that is only checking whether a driver is alive.
        exits.enter_context(filelock.FileLock(folder / LOCK, timeout=0.5))
    except filelock.Timeout:
        raise InputError(
            f"Another swarmfit is running in {folder}. Wait for it, or give a different --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Change --out.") from None


def _begin(kind: Kind, config: Config, data: Dataset, ledger: Ledger) -> None:
    public = config.public()
    with ledger.transaction():
        if ledger.begun:
            facts = ledger.facts()
        else:
            table = config.table[0].stem if config.table else ledger.folder.name
            about = data.schema.outputs.names, data.schema.to_json(), identity(kind, config, data)
            facts = Facts(uuid.uuid4().hex, kind, time.time(), table, *about)
            facts = replace(facts, scores_one_fold=config.picked == "single")
            ledger.set_splits(split_rows(data))
        ledger.reopen_lost_jobs()
        command = repeat_command(kind, ledger.folder, bool(config.table), {}, "again")
        facts = replace(facts, config=public, data=data.describe(), command=command)
        facts = replace(facts, selection_fold=data.split.final)
        ledger.put_facts(replace(facts, status="running", versions=_versions()))
    used = {key: value for key, value in public.items() if key in USED_KEYS[kind]}
    with replacing(ledger.folder / CONFIG) as draft:
        draft.write_text(yaml.safe_dump(used, allow_unicode=True, sort_keys=False), "utf-8")


def _announce(dataset: Dataset, progress: Progress) -> None:
    inputs, split = dataset.schema.inputs, dataset.split
    more = f" and {len(inputs) - _NAMES_PRINTED} more" if inputs[_NAMES_PRINTED:] else ""
    progress.say(f"Inputs ({len(inputs)}): {', '.join(inputs[:_NAMES_PRINTED])}{more}")
    progress.say(f"Targets: {', '.join(dataset.schema.targets)}")
    for line in described_outputs(dataset.describe()["outputs"]):
        progress.say(line)
    by_reason: dict[str, list[str]] = {}
    for column, reason in dataset.dropped.items():
        by_reason.setdefault(reason, []).append(column)
    for reason, columns in by_reason.items():
        progress.say(f"Dropped {', '.join(columns)}: {reason}")
    rows, tested = len(split.development), f"{len(split.test):,} to test"
    tested = "too few to spare any for a test" if split.cross_validated else tested
    tested += f", from {split.test_source}" if split.test_source else ""
    progress.say(f"Rows: {rows:,} to train and validate, {tested}.")
    title = "Validation split" if split.test_source else "Split"
    progress.say(f"{title}: {split.kind} ({split.reason})")
    for note in dataset.notes:
        progress.say(f"Note: {note}")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "platform": sys.platform}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
