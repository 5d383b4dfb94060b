"""Error against the number of trials, with TPE and with random proposals, on two noisy tables.

The error is the RMSE against the noise-free truth, in deviations of that truth: the part that a
search can still lower.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from many_sweeps import each, named, print_row, sweep_here
from simulators import SIMULATORS

TRIALS = (16, 64, 256, 1000)
ROWS, NOISE = 200, 0.3


def smooth(x):
    return SIMULATORS["friedman"].law(*x.T)


def stepped(x):
    a, b, c, d, e = x.T[:5]
    return 3 * (a > 0.4) * b + 2 * abs(c - 0.3) + np.floor(3 * d) * (e > 0.5)


def curve(task):
    law, sampler, seed, folder = task
    rng = np.random.default_rng(seed)
    x, asked = rng.random((ROWS, 8)), rng.random((4000, 8))
    table = named(x).assign(y=rng.normal(law(x), NOISE * law(asked).std()))
    options = {"targets": "y", "test_size": 0, "folds": 3, "seeds": 2, "sampler": sampler}
    errors = []
    for trials in TRIALS:
        out = folder / f"{law.__name__}-{sampler}-{seed}"
        model = sweep_here(table, out=out, trials=trials, seed=seed, **options).model
        predicted = model.predict(named(asked), flags=True)["y"]
        errors.append(np.sqrt(((predicted - law(asked)) ** 2).mean()) / law(asked).std())
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    rows = [*product((smooth, stepped), ("tpe", "random"))]
    print_row("table", "proposals", *(f"{trials:,} trials" for trials in TRIALS), heading=True)
    with tempfile.TemporaryDirectory() as folder:
        tasks = [(*row, seed, Path(folder)) for row in rows for seed in range(args.seeds)]
        curves = each(curve, tasks, args.cores)
        for law, sampler in rows:
            errors = np.mean([next(curves) for _ in range(args.seeds)], axis=0)
            print_row(law.__name__, sampler, *errors)


if __name__ == "__main__":
    main()
