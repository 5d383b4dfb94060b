"""Whole jobs on a GPU beside one core. Prints Markdown tables.

python benchmarks/gpu.py              everything, in about five minutes
python benchmarks/gpu.py batches      only the named tables
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import SWARMFIT, print_tables, run
from training import fastest, make_table, rmse, timed

from orchestrator import load_result
from orchestrator.data.example import example_table
from trainers import SwarmRegressor
from trainers.families.catalogue import settings_for

ADAM = {
    "swarm": "none",
    "refiner": "adam",
    "hidden": 128,
    "hidden2": 128,
    "activation": "relu",
    "epochs": 10,
}
HEADINGS = "1 core, s", "GPU, s", "times faster", "first on GPU, s", "RMSE, core", "RMSE, GPU"


def side_by_side(fit, error):
    """The best of three runs on each, but one run of what takes the core over five seconds."""
    first, on_gpu = timed(partial(fit, "cuda"))
    gpu = fastest(partial(fit, "cuda"), 3)
    core, on_core = timed(partial(fit, "cpu"))
    core = core if core > 5 else min(core, fastest(partial(fit, "cpu"), 2))
    times = f"{core:.3g}", f"{gpu:.3g}", f"{core / gpu:.1f}", f"{first:.2g}"
    return *times, f"{error(on_core):.4f}", f"{error(on_gpu):.4f}"


def job(name, rows, inputs=20, outputs=2, **settings):
    x, y, test_x, test_y = make_table(rows, inputs, outputs)

    def fit(device):
        return SwarmRegressor(random_state=0, n_jobs=1, device=device, **settings).fit(x, y)

    return name, f"{rows:,}", *side_by_side(fit, lambda model: rmse(model.predict(test_x), test_y))


def million():
    """A psobp job on a million rows, through SwarmRegressor.fit"""
    yield "job", "rows", *HEADINGS
    yield job("psobp, 20-16-2", 1_000_000, recipe="psobp", hidden=16)


def jobs():
    """Other jobs, through SwarmRegressor.fit"""
    yield "job", "rows", *HEADINGS
    yield job("psobp, 20-16-2", 100_000, recipe="psobp", hidden=16)
    yield job("psobp, 6-8-3", 800, 6, 3, recipe="psobp")
    for rows in (100_000, 200_000):
        yield job("ipso, 20-16-2, 20 steps of lm", rows, recipe="ipso", hidden=16, epochs=20)
    yield job("defaults, 20-12-2", 100_000)
    yield job("radial", 4000, activation="radial", hidden=4000)


def adam():
    """Ten epochs of adam on a ReLU network, without a swarm, through SwarmRegressor.fit"""
    yield "job", "rows", *HEADINGS
    for batch in (64, 256, 1024):
        yield job(f"20-128-128-2, batches of {batch}", 100_000, **ADAM, batch=batch)
    wide = ADAM | {"hidden": 512, "hidden2": 512}
    yield job("20-512-512-2, batches of 256", 100_000, **wide, batch=256)


def batches():
    """psobp, 6-8-3, on 800 rows through fit_many; the RMSE is a mean over the jobs"""
    yield "jobs", *HEADINGS
    x, y, test_x, test_y = make_table(1000, 6, 3)
    settings, rng = settings_for("psobp"), np.random.default_rng(0)

    def row(name, *arguments):
        return name, *side_by_side(
            lambda device: settings.fit_many(*arguments, device=device),
            lambda networks: np.mean([rmse(each.predict(test_x), test_y) for each in networks]),
        )

    for count in (16, 256):
        yield row(f"{count} seeds", x[:800], y[:800], range(count))
    yield row("256 folds", x, y, range(256), [rng.permutation(1000)[:800] for _ in range(256)])


def time_sweep(row_count, device):
    """Return the seconds of the whole command and of its 256 final seeds, and its test RMSE."""
    with tempfile.TemporaryDirectory() as directory:
        table, out = Path(directory, "table.csv"), Path(directory, "out")
        example_table(row_count).to_csv(table, index=False)
        options = "--targets 7-9 --recipe psobp --folds 1 --seeds 256 --workers 1 --local processes"
        command = run(
            *SWARMFIT, "sweep", table, *options.split(), f"--set=device={device}", "--out", out
        )
        seed_seconds = pd.read_csv(out / "jobs.csv").query("role == 'final'")["seconds"].sum()
        return command.seconds, seed_seconds, load_result(out).test["yield_fraction"]["rmse"]


def sweeps():
    """A sweep of 256 psobp seeds on the example, with one worker: in all, and its seeds alone"""
    yield (
        "rows",
        "1 core, s",
        "GPU, s",
        "times faster",
        "seeds on 1 core, s",
        "seeds on GPU, s",
        "times faster",
        "RMSE, core",
        "RMSE, GPU",
    )
    time_sweep(1000, "cuda")  # compiles the kernels
    for row_count in (1000, 30_000):
        core, gpu = (time_sweep(row_count, device) for device in ("cpu", "cuda"))
        times = [f"{value:.3g}" for n in (0, 1) for value in (core[n], gpu[n], core[n] / gpu[n])]
        yield f"{row_count:,}", *times, f"{core[2]:.4f}", f"{gpu[2]:.4f}"


if __name__ == "__main__":
    print_tables(million, jobs, adam, batches, sweeps)
