"""What logging to the folder's own MLflow store costs.

    python benchmarks/tracking.py [TRIALS ...]

A real sweep gives the wait at its end. Its trials are then repeated in the ledger up to each
size, and logged from nothing by `sync`, whose process is timed from start to end.
"""

import resource
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from orchestrator import sweep
from orchestrator.data.example import TARGETS, example_table
from orchestrator.store.ledger import Ledger
from orchestrator.tracking.follower import Follower, sync


def timed_sweep(folder, trials):
    """Run a sweep, and return the seconds for which its end waited on MLflow."""
    waits, finish = [], Follower.finish

    def timed_finish(*arguments):
        started = time.perf_counter()
        status = finish(*arguments)
        waits.append(time.perf_counter() - started)
        assert status.complete, status.message
        return status

    options = {
        "recipe": "psobp",
        "tune": False,
        "folds": 1,
        "space": {"c1": {"low": 1.5, "high": 2}},
    }
    with patch.object(Follower, "finish", timed_finish):
        sweep(example_table(), targets=TARGETS, out=folder, trials=trials, **options)
    return waits[0]


def repeat_trials(folder, total):
    with Ledger(folder, write=True) as ledger, ledger.transaction():
        trials = ledger.trials()
        for number in range(len(trials), total):
            trial = trials[number % len(trials)]
            ledger.put_trial(replace(trial, number=number))
            for outcome in ledger.outcomes(trial.number):
                ledger.add_outcome(replace(outcome, job=replace(outcome.job, trial=number)))


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(sizes):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sweep")
        print(f"Wait at the end of {sizes[0]} trials: {timed_sweep(folder, sizes[0]):.2f} s\n")
        print("| Trials | CPU seconds | Store, MB |\n|---:|---:|---:|")
        for size in sizes:
            repeat_trials(folder, size)
            shutil.rmtree(folder / "mlflow")
            before = children_cpu_seconds()
            status = sync(folder)
            assert status.complete, status.message
            seconds = children_cpu_seconds() - before
            megabytes = (folder / "mlflow" / "mlflow.db").stat().st_size / 1e6
            print(f"| {size:,} | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main(sorted(map(int, sys.argv[1:])) or [200, 2_000, 10_000])
