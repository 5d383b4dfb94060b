"""The Python calls. Each takes the same options as the config file."""

from os import PathLike
from typing import Any

from orchestrator.commands.compare import run_compare
from orchestrator.commands.fit import run_fit
from orchestrator.commands.sweep import run_sweep
from orchestrator.commands.workers import Workers
from orchestrator.config.commands import Command
from orchestrator.config.load import load_config
from orchestrator.config.sweep import Config
from orchestrator.console.progress import Progress, StderrProgress
from orchestrator.store.result import SweepResult

File = str | PathLike[str]


def sweep(
    table: Any = None, *, config: File | None = None, progress: bool = False, **options: Any
) -> SweepResult:
    """Search settings, train the best with N seeds and save the chosen model in `out`.

    `table` is a DataFrame, an array, a path or a list of paths. `options` override the YAML file
    `config`. Calling again with the same `out` resumes or extends the sweep.

    >>> result = sweep(frame, targets=["Y1", "Y2"], out="runs/first", trials=40)
    >>> result.model.predict(frame.head())
    """
    source, settings = _request("sweep", table, config, options)
    with _progress(progress) as display, Workers(settings, display) as workers:
        return run_sweep(source, settings, display, workers)


def fit(
    table: Any = None, *, config: File | None = None, progress: bool = False, **options: Any
) -> SweepResult:
    """Train one network in this process, without Ray or MLflow, and save it in `out`.

    >>> fit("plant.csv", targets="7-9", recipe="ipso", space={"hidden": 10}, out="runs/one").test
    """
    with _progress(progress) as display:
        return run_fit(*_request("fit", table, config, options), display)


def compare_recipes(
    table: Any = None, *, config: File | None = None, progress: bool = False, **options: Any
) -> SweepResult:
    """Train `recipes` on the same rows and seeds, and write the tables and figures in `out`.

    >>> result = compare_recipes("plant.csv", targets="7-9", recipes="psobp,ipso", out="runs/c")
    >>> result.summary["differences"][0]["verdict"]
    """
    source, settings = _request("compare", table, config, options)
    with _progress(progress) as display, Workers(settings, display) as workers:
        return run_compare(source, settings, display, workers)


def _progress(shown: bool) -> Progress:
    return StderrProgress() if shown else Progress()


def _request(
    command: Command, table: Any, file: File | None, options: dict[str, Any]
) -> tuple[Any, Config]:
    """Paths go into the config, which is stored; a table in memory stays beside it."""
    if table is None:
        return None, load_config(file, command, **options)
    if isinstance(table[0] if isinstance(table, list | tuple) and table else table, str | PathLike):
        return None, load_config(file, command, **options, table=table)
    return table, load_config(file, command, **options, table=[])
