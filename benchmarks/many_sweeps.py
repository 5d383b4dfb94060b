"""Many default sweeps side by side, each on one core of its own, without Ray, MLflow or a report.

Where a job runs never changes a model, so the errors are those of the real command. The time that
each would spend on those goes into more sweeps.
"""

import os
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import MagicMock, patch

import numpy as np
import pandas as pd


def each(work, tasks, cores):
    """Yield work(task) in order."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        yield from pool.map(work, tasks)


def sweep_here(table, **options):
    from orchestrator import sweep
    from orchestrator.cluster.inline import InlinePool

    untracked = MagicMock()
    untracked().__enter__().problem = lambda: None
    untracked().__enter__().status = None
    with (
        patch("orchestrator.commands.steps.Follower", untracked),
        patch("orchestrator.commands.workers.WorkerPool", lambda *_: InlinePool()),
        patch("orchestrator.commands.steps.write_report"),
        patch("orchestrator.commands.steps.write_paper_files"),
        patch("orchestrator.commands.sweep.Artist"),
        warnings.catch_warnings(action="ignore"),
    ):
        return sweep(table, **options)


def predicting_seconds(model, x, pick):
    """For encoded rows, the least of three tries."""
    predictor = model.predictor(pick)
    return min(
        timeit.repeat(lambda: predictor.predict(x), timer=time.process_time, repeat=3, number=1)
    )


def named(x, prefix="x"):
    return pd.DataFrame(x).add_prefix(prefix)


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def print_row(*cells, heading=False):
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)
    if heading:
        print("|" + "---|" * len(cells))
