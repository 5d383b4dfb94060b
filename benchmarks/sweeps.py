"""Speed of whole sweeps, each a new process with tracking and report. Prints Markdown tables.

python benchmarks/sweeps.py              everything
python benchmarks/sweeps.py peers        only the named tables
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import SWARMFIT, print_tables, run

from orchestrator.data.example import example_table
from orchestrator.store.ledger import Ledger

PSOBP = [
    *("--recipe=psobp", "--no-tune", "--folds=1", "--seeds=1", "--test-size=0", "--pick=single"),
    *("--set=space.c1={low: 1.5, high: 2}", "--set=space.c2={low: 1.5, high: 2}"),
]


@contextmanager
def scratch(rows=1000):
    with tempfile.TemporaryDirectory() as folder:
        example_table(rows).to_csv(Path(folder) / "table.csv", index=False)
        yield Path(folder)


def sweep(folder, name, *options, **measuring):
    line = ["sweep", folder / "table.csv", "--targets=7-9", "--out", folder / name, "--json"]
    measured = run(*SWARMFIT, *line, *options, **measuring)
    summary = json.loads(measured.out)
    if summary["failed_jobs"] or not summary["tracking"]["complete"]:
        sys.exit(f"The sweep did not do all its work: {summary['tracking']}")
    return measured


def printed(folder, name, *options):
    """As a person runs it."""
    ran = run(
        *SWARMFIT, "sweep", folder / "table.csv", "--targets=7-9", "--out", folder / name, *options
    )
    if "failed" in ran.out or "Everything is logged" not in ran.out:
        sys.exit(f"The sweep did not do all its work: {ran.out}")
    return ran


def job_ends(folder):
    with Ledger(folder) as ledger:
        spans = ledger.spans()
    return np.sort([span.started + span.seconds for span in spans]) - spans[0].started


def peers():
    """200 psobp jobs (800 rows, 6-8-3, 40 x 250, 800 epochs) on 2 cores; medians of 3, in turn"""
    yield "way", "no store yet, s", "times swarmfit", "an empty store at hand, s", "times swarmfit"
    scripts = {
        "Optuna, two processes and MLflow's client, our trainer": ("optuna_peer.py", "swarmfit"),
        "Ray Tune, OptunaSearch and MLflow, our trainer": ("tune_peer.py", "swarmfit"),
        "The same with a NumPy trainer, once": ("tune_peer.py", "numpy"),
    }
    seconds = {name: ([], []) for name in ("swarmfit", "swarmfit, until its answer", *scripts)}
    for turn in range(3):
        with scratch() as folder, patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")):
            for warm in (0, 1):  # the first sweep leaves an empty store in the cache
                ran = printed(folder, str(warm), *PSOBP, "--trials=200")
                seconds["swarmfit"][warm].append(ran.seconds)
                seconds["swarmfit, until its answer"][warm].append(ran.answered)
                for name, (script, trainer) in scripts.items():
                    if trainer != "numpy" or not (turn or warm):
                        seconds[name][warm].append(peer_seconds(folder, script, trainer, warm))
    ours = [*map(statistics.median, seconds["swarmfit"])]
    for name, columns in seconds.items():
        medians = [
            (statistics.median(each), own) for each, own in zip(columns, ours, strict=True) if each
        ]
        yield (
            name,
            *(f"{figure:.1f}" for median, own in medians for figure in (median, median / own)),
        )


def peer_seconds(folder, script, trainer, warm):
    with tempfile.TemporaryDirectory() as own:
        if warm:
            shutil.copy(*folder.glob("cache/swarmfit/*.db"), Path(own, "mlflow.db"))
        line = Path(__file__).with_name(script), folder / "table.csv", 200, own, trainer
        return run(sys.executable, *line).seconds


def fixed():
    """A sweep of one psobp job on 100 rows, in seconds; medians of 3"""
    yield "local", "until the answer", "whole command"
    for name, options in (("default", []), ("ray", ["--set=local=ray"])):
        with scratch(100) as folder:
            runs = [printed(folder, str(n), *PSOBP, "--trials=1", *options) for n in range(3)]
        yield (
            name,
            *(
                f"{np.median(each):.1f}"
                for each in np.transpose([(r.answered, r.seconds) for r in runs])
            ),
        )


def workers():
    """40 jobs of about a second, on one worker and on two"""
    yield "workers", "seconds per job", "whole command, s", "times one worker"
    options = [*PSOBP, "--trials=38", "--seeds=1", "--set=space.iterations=40000"]
    with scratch() as folder:
        seconds = {n: sweep(folder, str(n), *options, f"--workers={n}").seconds for n in (1, 2)}
        for count, whole in seconds.items():
            with Ledger(folder / str(count)) as ledger:
                each = np.mean([span.seconds for span in ledger.spans()])
            yield count, f"{each:.2f}", f"{whole:.1f}", f"{seconds[1] / whole:.2f}"


def endurance():
    """10,000 psobp jobs in one sweep, each its own trial and MLflow run"""
    yield "seconds", "driver peak MB", "first 1,000, jobs/s", "last 1,000, jobs/s", "last / first"
    with scratch() as folder:
        measured = sweep(folder, "out", *PSOBP, "--trials=10000", memory_every=2)
        ends = job_ends(folder / "out")[:10_000]
    first, last = 1000 / ends[999], 1000 / (ends[-1] - ends[-1001])
    rates = f"{first:.1f}", f"{last:.1f}", f"{last / first:.0%}"
    yield f"{measured.seconds:.0f}", f"{measured.own_mb:.0f}", *rates


if __name__ == "__main__":
    print_tables(peers, fixed, workers, endurance)
