"""Seconds for explain, optimize and suggest, beside peers. Needs botorch and pymoo."""

import tempfile
import timeit
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
from many_sweeps import named, print_row, sweep_here
from measure import SWARMFIT, run
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from rounds import BATCH, qlognei
from scipy.optimize import differential_evolution
from scipy.stats import sobol_indices, uniform

import orchestrator
from orchestrator.data.example import designed_table


def tables():
    """Each with its number of inputs; the outputs come last."""
    rng = np.random.default_rng(0)
    x = rng.random((5000, 30))
    y = np.tanh((x - 0.5) @ rng.normal(0, 0.7, (30, 8))) @ rng.normal(size=(8, 2))
    yield designed_table(), 6
    yield named(x).join(named(rng.normal(y, 0.1), "y")), 30


def peers(predict, x, y):
    """They are given swarmfit's own model, and BoTorch the 300 rows at most that `suggest` uses."""
    box = np.array([x.min(axis=0), x.max(axis=0)])
    front = Problem(n_var=x.shape[1], n_obj=2, xl=box[0], xu=box[1])
    front._evaluate = lambda x, out, *_, **__: out.update(F=predict(x)[:, :2] * [-1, 1])
    at_once = {"vectorized": True, "updating": "deferred", "rng": 0}
    spread = [uniform(low, high - low) for low, high in box.T]
    return {
        "SciPy's Sobol indices": lambda: sobol_indices(
            func=lambda x: predict(x.T).T, n=8192, dists=spread
        ),
        "SciPy's differential evolution": lambda: differential_evolution(
            lambda x: -predict(x.T)[:, 0], box.T, **at_once
        ),
        "pymoo's NSGA-II": lambda: minimize(front, NSGA2(100), ("n_gen", 100), seed=0),
        "BoTorch's qLogNEI": lambda: qlognei(
            x[:300], y[:300, 0], -1, box, np.random.default_rng(0)
        ),
    }


def seconds(call):
    return f"{np.median(timeit.repeat(call, number=1, repeat=4)[1:]):.2f}"


def row(folder, command, request):
    flags = [f"--{name}={value}" for name, value in request.items()]

    def call():
        return getattr(orchestrator, command)(folder, **request)

    with patch("orchestrator.commands.decide.write_figures", lambda *_: ([], [])):
        bare = seconds(call)
    return seconds(lambda: run(*SWARMFIT, command, folder, *flags)), seconds(call), bare


def main():
    print_row(
        "table", "task", "command", "Python", "without figures", "peer", "its seconds", heading=True
    )
    for table, inputs in tables():
        first, second = (targets := [*table.columns[inputs:]])[:2]
        tasks = {
            "explain": {},
            "optimize, one goal": {"maximize": first},
            "optimize, two goals": {"maximize": first, "minimize": second},
            "suggest": {"maximize": first, "count": BATCH},
        }
        with tempfile.TemporaryDirectory() as out, warnings.catch_warnings(action="ignore"):
            predict = sweep_here(table, targets=targets, out=Path(out)).model.predictor().predict
            others = peers(predict, *np.hsplit(table.to_numpy(), [inputs]))
            for (task, request), (peer, call) in zip(tasks.items(), others.items(), strict=True):
                ours = row(out, task.split(",")[0], request)
                print_row(f"{len(table):,} x {inputs}", task, *ours, peer, seconds(call))


if __name__ == "__main__":
    main()
