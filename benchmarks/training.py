"""Speed of one training job, each figure beside its peer. Prints Markdown tables.

python benchmarks/training.py              everything, in about two minutes
python benchmarks/training.py jobs lm      only the named tables
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from measure import print_tables
from numpy_job import train_numpy
from scipy.optimize import least_squares, minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from trainers import SwarmRegressor
from trainers.families.catalogue import settings_for, warm_up
from trainers.network.architecture import Architecture
from trainers.network.matrix import MatrixBackend
from trainers.network.problem import Problem
from trainers.outside import Code
from trainers.recipes import RECIPES
from trainers.refiners._loop import refine
from trainers.registry import SWARMS, method

TEST_ROWS = 500


def make_table(rows, inputs, outputs):
    """Training inputs and outputs, then test ones: a smooth function with a little noise."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows + TEST_ROWS, inputs))
    y = np.sin(x @ rng.normal(size=(inputs, outputs)) * 2 / inputs**0.5)
    y += 0.05 * rng.normal(size=y.shape)
    return x[:rows], y[:rows], x[rows:], y[rows:]


def make_problem(rows, inputs, hidden, outputs):
    x, y = (part.astype(np.float32) for part in make_table(rows, inputs, outputs)[:2])
    architecture = Architecture.of(settings_for(hidden=hidden), inputs, outputs)
    particles = (
        np.random.default_rng(0).uniform(-0.5, 0.5, (40, architecture.size)).astype(np.float32)
    )
    return Problem(architecture, x, y, np.ones(outputs, dtype=np.float32)), particles


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def fastest(work, repeats=5):
    return min(timed(work)[0] for _ in range(repeats))


def rmse(predicted, actual):
    return np.sqrt(np.mean((predicted.reshape(actual.shape) - actual) ** 2))


def jobs():
    """A psobp job through SwarmRegressor.fit against per-particle NumPy; means over seeds"""
    yield "rows", "network", "seeds", "ours, ms", "NumPy, ms", "times faster", "RMSE", "NumPy's"
    sizes = [(150, 6), (150, 30), (800, 6), (800, 16), (800, 30), (5000, 6), (2000, 200)]
    sizes += [(900, 9), (7000, 17), (1500, 170)]
    for rows, inputs in sizes:
        x, y, test_x, test_y = make_table(rows, inputs, 3)
        hidden = 10 if inputs > 100 else 8
        seeds = 20 if (rows, inputs) == (800, 6) else 5 if rows < 1000 else 2
        ours, peer = [], []
        for seed in range(seeds):
            model = SwarmRegressor("psobp", hidden=hidden, random_state=seed, n_jobs=1)
            ours.append((timed(partial(model.fit, x, y))[0], rmse(model.predict(test_x), test_y)))
            seconds, predict = timed(partial(train_numpy, x, y, seed, hidden))
            peer.append((seconds, rmse(predict(test_x), test_y)))
        (seconds, error), (peer_seconds, peer_error) = np.mean(ours, 0), np.mean(peer, 0)
        times = f"{1e3 * seconds:.1f}", f"{1e3 * peer_seconds:.0f}", f"{peer_seconds / seconds:.1f}"
        yield rows, f"{inputs}-{hidden}-3", seeds, *times, f"{error:.3f}", f"{peer_error:.3f}"


def swarms():
    """Time per evaluation relative to PSO, 40 particles x 250 iterations"""
    others = [name for name in SWARMS if name != "pso"]
    yield "rows", "network", "PSO, microseconds", *others
    for rows, inputs in [(150, 6), (800, 6), (800, 30)]:
        x, y, *_ = make_table(rows, inputs, 3)
        seconds = {}
        for name in SWARMS:
            model = SwarmRegressor("psobp", swarm=name, refiner="none", random_state=0, n_jobs=1)
            seconds[name] = fastest(partial(model.fit, x, y)) / model.record_["evaluations"]
        ratios = (f"{seconds[name] / seconds['pso']:.2f}" for name in others)
        yield rows, f"{inputs}-8-3", f"{1e6 * seconds['pso']:.2f}", *ratios


def kernel():
    """Scoring 40 particles on all of 2,000 rows; GFLOP/s count matrix products only"""
    yield "network", "kernel", "BLAS path", "float32 matmul", "kernel / matmul"
    square, other = np.ones((2, 1024, 1024), dtype=np.float32)
    matmul = 2 * 1024**3 / fastest(lambda: square @ other) / 1e9
    for inputs, hidden in [(6, 8), (16, 8), (30, 10), (200, 10), (400, 20)]:
        problem, particles = make_problem(2000, inputs, hidden, 3)
        work = 2 * 40 * 2000 * float(problem.architecture.decayed.sum()) / 1e9
        ours = work / fastest(partial(problem.score, particles, np.full(40, np.inf), np.empty(40)))
        backend = MatrixBackend(problem.architecture, problem.x, problem.y, problem.loss_weights)
        blas = work / fastest(partial(backend.squared_errors, particles, slice(None)))
        rates = (f"{rate:.0f}" for rate in (ours, blas, matmul))
        yield f"{inputs}-{hidden}-3", *rates, f"{ours / matmul:.0%}"


def scipy_step(problem, start, method):
    """Seconds per iteration of least_squares with an analytic Jacobian."""
    x, y = problem.x.astype(float), problem.y.astype(float)
    (rows, outputs), (first, last) = y.shape, problem.architecture.spans

    def hidden(w):
        return np.tanh(x @ w[first.weights].reshape(first.units, -1).T + w[first.biases])

    def residuals(w):
        return (hidden(w) @ w[last.weights].reshape(outputs, -1).T + w[last.biases] - y).ravel()

    def jacobian(w):
        h, result = hidden(w), np.zeros((rows, outputs, len(w)))
        delta = (1 - h * h)[:, None] * w[last.weights].reshape(outputs, -1)
        result[..., first.weights] = (delta[..., None] * x[:, None, None]).reshape(*y.shape, -1)
        result[..., first.biases] = delta
        for k in range(outputs):
            result[:, k, last.start + k * first.units : last.start + (k + 1) * first.units] = h
            result[:, k, last.biases.start + k] = 1
        return result.reshape(y.size, -1)

    solve = partial(least_squares, residuals, start.astype(float), jacobian, method=method)
    seconds, solution = timed(partial(solve, max_nfev=8))
    return seconds / solution.njev


def lm():
    """Levenberg-Marquardt, ms per iteration, against the faster of SciPy's lm and trf"""
    yield "rows", "network", "ours", "least_squares", "times faster"
    settings = settings_for(refiner="lm", decay=0, epochs=30)
    for size in [
        (150, 6, 8, 3),
        (800, 6, 8, 2),
        (800, 6, 8, 3),
        (5000, 16, 12, 2),
        (500, 16, 12, 16),
    ]:
        problem, particles = make_problem(*size)
        work = partial(
            refine, problem, None, particles[0], settings, None, method("refiner", "lm", {})
        )
        ours = fastest(work, 3) / work().epochs
        peer = min(scipy_step(problem, particles[0], method) for method in ("lm", "trf"))
        times = f"{1e3 * ours:.2f}", f"{1e3 * peer:.1f}", f"{peer / ours:.1f}"
        yield size[0], "-".join(map(str, size[1:])), *times


def lbfgs():
    """L-BFGS for 200 steps: ours against SciPy's, on the same compiled gradient and start"""
    yield "rows", "network", "ours, ms", "SciPy, ms", "times faster", "error", "SciPy's"
    settings, kind = settings_for(decay=0, epochs=200), method("refiner", "lbfgs", {})
    for size in [(40, 4, 8, 2), (800, 6, 12, 3), (300, 400, 20, 6), (20_000, 16, 24, 2)]:
        problem, particles = make_problem(*size)

        def loss(weights, problem=problem):
            error, gradient = problem.gradient(weights.astype(np.float32))
            return error * problem.architecture.outputs / 2, gradient.astype(float)

        options = {"maxiter": 200, "ftol": 0, "gtol": 0}
        ours = partial(refine, problem, None, particles[0], settings, None, kind)
        peer = partial(minimize, loss, particles[0], jac=True, method="L-BFGS-B", options=options)
        a, b = (fastest(work, 3) for work in (ours, peer))
        errors = (f"{problem.error(w):.2g}" for w in (ours().weights, peer().x.astype(np.float32)))
        name = "-".join(map(str, size[1:]))
        yield size[0], name, f"{1e3 * a:.1f}", f"{1e3 * b:.1f}", f"{b / a:.1f}", *errors


def predict():
    """Predicting 200,000 rows, ms, against MLPRegressor.predict of the same shape"""
    yield "network", "ours", "MLPRegressor", "times faster"
    for inputs, layers, activation in [
        (6, (8,), "tanh"),
        (200, (10,), "tanh"),
        (20, (128, 128), "relu"),
    ]:
        x, y, *_ = make_table(200_000, inputs, 3)
        shape = dict(zip(("hidden", "hidden2"), layers, strict=False))
        ours = SwarmRegressor(activation=activation, epochs=1, **shape).fit(x[:99], y[:99])
        peer = MLPRegressor(hidden_layer_sizes=layers, activation=activation, max_iter=1).fit(
            x[:99], y[:99]
        )
        a, b = (fastest(partial(model.predict, x), 3) for model in (ours, peer))
        name = "-".join(map(str, (inputs, *layers, 3)))
        yield f"{name} {activation}", f"{1e3 * a:.1f}", f"{1e3 * b:.1f}", f"{b / a:.2f}"


def cores():
    """One fit on one core and on all, seconds"""
    yield "job", "n_jobs=1", "n_jobs=-1", "times faster", "same predictions"
    for recipe, rows, inputs in [("psobp", 2000, 200), ("psobp", 20_000, 10), (None, 20_000, 10)]:
        x, y, test_x, _ = make_table(rows, inputs, 3)
        models = [SwarmRegressor(recipe, random_state=0, n_jobs=count) for count in (1, -1)]
        one, every = (fastest(partial(model.fit, x, y), 2) for model in models)
        same = np.array_equal(*(model.predict(test_x) for model in models))
        name = f"{recipe or 'defaults'}, {rows:,} x {inputs}"
        yield name, f"{one:.2f}", f"{every:.2f}", f"{one / every:.2f}", same


def compiling():
    """Imports and every kernel in a new process, seconds"""
    yield "kernel cache", "seconds"
    code = "from trainers.families.catalogue import Code, warm_up; warm_up(Code())"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)
        for state in ("empty", "filled"):
            yield state, f"{timed(run)[0]:.1f}"


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def survey_models(steps):
    for name, recipe in RECIPES.items():
        yield name, SwarmRegressor(name, epochs=steps if recipe["refiner"] == "lm" else None)
    yield "defaults", SwarmRegressor(epochs=steps)
    yield "two layers", SwarmRegressor(epochs=steps, hidden2=6)
    yield "heads", SwarmRegressor(epochs=steps, head=3)
    yield "64-64 ReLU", SwarmRegressor(epochs=steps, hidden=64, hidden2=64, activation="relu")
    yield (
        "MLPRegressor",
        MLPRegressor(
            hidden_layer_sizes=(12,), activation="tanh", solver="lbfgs", max_iter=5 * steps
        ),
    )


def survey():
    """Seconds / test RMSE / peak MB beyond the table; LM gets 10 steps and L-BFGS 50"""
    sizes = [(100, 5, 1), (1000, 16, 16), (400, 400, 2), (50_000, 10, 2), (1_000_000, 5, 2)]
    yield "rows x inputs x outputs", *(f"{a:,} x {b} x {c}" for a, b, c in sizes)
    tables = [make_table(*size) for size in sizes]
    for name, model in survey_models(steps=10):
        cells = []
        for x, y, test_x, test_y in tables:
            if len(x) > 100_000 and name not in ("bp", "ipso", "defaults"):
                cells.append("")
                continue
            model.set_params(random_state=0, **{"n_jobs": 1} if name != "MLPRegressor" else {})
            y = y.squeeze()
            seconds, error = timed(partial(model.fit, x, y))[0], rmse(model.predict(test_x), test_y)
            cells.append(f"{seconds:.3f} / {error:.2f} / {peak_megabytes(short(model, x, y)):.1f}")
        yield name, *cells


def short(model, x, y):
    """A few steps reach the same peak, and tracing memory would slow a timed fit."""
    few = {"max_iter": 3} if isinstance(model, MLPRegressor) else {"epochs": 3, "iterations": 1}
    return partial(type(model)(**model.get_params() | few).fit, x, y)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    warm_up(Code())
    with threadpool_limits(1):
        print_tables(jobs, swarms, kernel, lm, lbfgs, predict, cores, compiling, survey)


if __name__ == "__main__":
    main()
