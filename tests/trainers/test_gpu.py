"""Devices against float64 NumPy and the CPU kernels.

Each test runs on cuda if there is a GPU. Without one it runs on torch's CPU device, where Triton's
interpreter stands in for the compiler.
"""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from trainers.families.base import Task
from trainers.families.catalogue import settings_for
from trainers.fitted.network import Network
from trainers.refiners._gauss_newton import GaussNewton
from trainers.refiners._loop import Step

torch = pytest.importorskip("torch")

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "torch-cpu"
EPOCHS = 45 if ON_GPU else 2  # the interpreter is slow, and has no graphs to fill
BRIEF = {"hidden": 5, "particles": 4, "iterations": EPOCHS, "epochs": EPOCHS, "refiner": "gd"}


@pytest.fixture
def fused(monkeypatch):
    """The device with Triton's kernels, however small the job."""
    if not ON_GPU:
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    pytest.importorskip("triton")
    monkeypatch.setattr("trainers.families.swarmed.Swarmed._device", lambda _, task: task.device)


@pytest.fixture
def matrices(fused, monkeypatch):
    monkeypatch.setattr("trainers.network.architecture._NARROW", 0)


@pytest.fixture
def without_triton(monkeypatch):
    monkeypatch.setattr("trainers.devices._compiles_for", lambda _: False)
    monkeypatch.setattr("trainers.families.swarmed.Swarmed._device", lambda _, task: task.device)


@pytest.fixture(params=["fused", "matrices", "without_triton"])
def route(request):
    request.getfixturevalue(request.param)


def weighted(problem):
    counts = np.random.default_rng(2).uniform(0.2, 1.8, problem.rows).astype(np.float32)
    return replace(problem, row_weights=counts)


def exact_error(problem, weights):
    misses = Network(tuple(problem.architecture.layers(weights))).predict(problem.x) - problem.y
    return np.mean(misses**2 * problem.loss_weights * problem.row_weights[:, None])


def assert_close(actual, expected, share=2e-5):
    np.testing.assert_allclose(actual, expected, atol=share * np.abs(expected).max(), rtol=0)


def assert_trains_like_the_cpu(settings, x, y, share=2e-4, **options):
    ours, theirs = (settings.fit(x, y, 0, device=each, **options) for each in ("cpu", DEVICE))
    assert_close(theirs.predict(x), ours.predict(x), share)
    assert theirs.record["curves"].keys() == ours.record["curves"].keys()
    for name, curve in ours.record["curves"].items():
        assert theirs.record["curves"][name]["steps"] == curve["steps"]
        assert_close(theirs.record["curves"][name]["values"], curve["values"], share)
    assert theirs.record["stop"] == ours.record["stop"]


def assert_same_bits(fitted, other):
    np.testing.assert_equal(fitted.to_arrays(), other.to_arrays())
    assert fitted.record["curves"] == other.record["curves"]


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize("route", ["fused", "matrices"], indirect=True)
def test_fitness_and_gradient(make_problem, route, shape, activation):
    problem, weights = make_problem(rows=600 if ON_GPU else 40, activation=activation, **shape)
    ours, theirs = weighted(problem), replace(weighted(problem), device=DEVICE)
    particles, errors = np.array([weights, 30 * weights, np.nan * weights]), np.empty(3)
    theirs.score(particles, np.full(3, np.inf), errors)
    np.testing.assert_allclose(errors, [exact_error(ours, each) for each in particles], rtol=1e-5)
    for batch in (None, np.array([-1, 3, 3, *range(35, 38)])):
        error, gradient = theirs.gradient(weights, batch)
        assert error == pytest.approx(ours.gradient(weights, batch)[0], rel=1e-5)
        assert_close(gradient, ours.gradient(weights, batch)[1])


@pytest.mark.parametrize(
    "size", [(1, 1, 1), (17, 16, 7), (32, 32, 32), (20, 100, 2), (128, 128, 128), (129, 130, 1)]
)
def test_long_and_wide_tables(make_problem, fused, size):
    rows, (inputs, hidden, outputs) = 300_001 if ON_GPU else 33, size
    problem, weights = make_problem(rows, inputs, outputs, hidden=hidden, hidden2=hidden)
    ours, theirs = weighted(problem), replace(weighted(problem), device=DEVICE)
    weights /= hidden**0.5
    assert theirs.error(weights) == pytest.approx(exact_error(ours, weights), rel=1e-5)
    for batch in (None, np.arange(0, 600, 2)) if ON_GPU else (None,):
        assert_close(theirs.gradient(weights, batch)[1], ours.gradient(weights, batch)[1])


def test_gauss_newton_matrix(make_problem, shape, monkeypatch):
    monkeypatch.setattr("trainers.network.matrix._CPU_CELLS", 0)
    monkeypatch.setattr("trainers.network.matrix._GPU_CELLS", 0)
    problem, weights = make_problem(rows=300, **shape)
    ours, theirs = weighted(problem), replace(weighted(problem), device=DEVICE)
    assert_close(
        GaussNewton(theirs).matrix(weights, False), GaussNewton(ours).matrix(weights, True)
    )


@pytest.mark.parametrize(
    "settings",
    [
        {
            "momentum": 0.8,
            "rate": 0.05,
            "clamp": 0.2,
            "bound": 0.6,
            "c_max": 2,
            "inertia": "random",
        },
        {"swarm": "none", "refiner": "adam", "batch": 9, "early_stop": True},
        {"swarm": "none", "refiner": "adam", "batch": 12, "input_rate": 3, "head": 2},
        {"swarm": "ipso", "refiner": "lm", "epochs": 3, "fitness_rows": 20},
        {"reset": 0.3, "refiner": "lbfgs", "epochs": 3, "loss_weights": (1, 3)},
    ],
    ids=["pso and gd", "adam", "adam with gains", "ipso and lm", "resets and lbfgs"],
)
def test_jobs_train_as_on_the_cpu(make_table, route, settings):
    x, y = make_table(230 if ON_GPU else 23)
    assert_trains_like_the_cpu(settings_for(**BRIEF | settings), x, y, weights=1.1 + x[:, 0])


@pytest.mark.parametrize("scaling", ["standard", "range"])
def test_a_long_table_is_scaled_on_the_device(make_table, without_triton, scaling):
    x, y = make_table(20_000)
    x, x[:, 0] = x + 1e6, 7
    x.flags.writeable = False
    settings = settings_for(**BRIEF | {"scaling": scaling})
    assert_trains_like_the_cpu(settings, x[::-1], y[::-1])
    y[5] = np.nan
    with pytest.raises(ValueError, match="NaN or infinite"):
        settings.fit(x, y, 0, device=DEVICE)


def test_gaussian_process(make_table, without_triton):
    x, y = make_table(60)
    settings = settings_for(activation="radial", hidden=60, particles=4, iterations=2, epochs=8)
    assert_trains_like_the_cpu(settings, x, y, 1e-6, weights=1.1 + x[:, 0])


def test_users_own_code_gets_numpy_arrays(make_table, fused):
    def move(swarm, _rules, _t):
        swarm.trial[:] += np.subtract(swarm.noise[0], 0.5) / 10

    def steps(problem, weights, settings, _rng):
        for epoch in range(settings.epochs):
            assert type(problem.x) is type(weights) is np.ndarray
            error, gradient = problem.gradient(weights)
            weights -= 0.1 * (gradient + problem.penalty(1) * weights)
            yield Step(epoch + 1, weights, error)

    settings = settings_for(**BRIEF | {"swarm": "walk", "refiner": "slide"})
    assert_trains_like_the_cpu(settings, *make_table(50), code={"walk": move, "slide": steps})


@pytest.mark.parametrize(
    "settings", [{}, {"swarm": "de", "refiner": "adam", "batch": 30, "input_rate": 1, "goal": 0.9}]
)
@pytest.mark.parametrize("route", ["fused", "matrices"], indirect=True)
def test_a_batch_gives_each_job_the_bits_that_it_gets_alone(make_table, route, settings):
    x, y = make_table(800 if ON_GPU else 40)
    every, counts, settings = np.arange(len(x)), 1.1 + x[:, 0], settings_for(**BRIEF | settings)
    folds = [every[:-10], every[15:], every[10:]]
    batch = settings.fit_many(x, y, [1, 2, 3], folds, weights=counts, device=DEVICE)
    for seed, (rows, fitted) in enumerate(zip(folds, batch, strict=True), 1):
        alone = settings.fit(x[rows], y[rows], seed, weights=counts[rows], device=DEVICE)
        assert_same_bits(fitted, alone)
    seeds = settings.fit_many(x[10:], y[10:], [4, 3], weights=counts[10:], device=DEVICE)
    assert_same_bits(seeds[1], batch[2])


@pytest.mark.parametrize("way", ["old", "new"])
def test_the_host_programs_precision_is_neither_used_nor_changed(make_table, without_triton, way):
    (x, y), settings = make_table(300, 64), settings_for(**BRIEF | {"hidden": 64})
    plain, products = settings.fit(x, y, 0, device=DEVICE), torch.backends.cuda.matmul
    try:
        if way == "old":
            torch.set_float32_matmul_precision("medium")
        else:
            products.fp32_precision = "tf32"
        with torch.autocast(DEVICE.removeprefix("torch-")):
            assert_same_bits(settings.fit(x, y, 0, device=DEVICE), plain)
        assert products.fp32_precision == "tf32"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    ("settings", "rows", "expected"),
    [
        (settings_for(), 800, "cpu"),
        (settings_for(), 100_000, "cuda"),
        (settings_for("psobp"), 150, "cpu"),
        (settings_for("psobp"), 800, "cuda"),
        (settings_for(swarm="none", refiner="adam", hidden=200, batch=4), 10_000, "cpu"),
        (settings_for(swarm="none", refiner="adam", hidden=128, hidden2=128), 10_000, "cuda"),
        (settings_for(activation="radial", hidden=4000), 60, "cpu"),
        (settings_for(activation="radial", hidden=4000), 4000, "cuda"),
    ],
)
def test_a_job_that_a_gpu_would_slow_stays_on_the_cpu(monkeypatch, settings, rows, expected):
    monkeypatch.setattr("trainers.devices._compiles_for", lambda _: True)
    task = Task(np.zeros((rows, 6)), np.zeros((rows, 3)), None, None, None, "cuda", {})
    assert settings._device(task) == expected


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
def test_jobs_leave_no_memory_behind(make_table, route):
    settings, held = settings_for(**BRIEF | {"refiner": "adam"}), []
    for seed in range(6):
        settings.fit(*make_table(), seed, device=DEVICE)
        held.append((torch.cuda.memory_allocated(), torch.cuda.memory_reserved()))
    assert np.less_equal(held[5], held[2]).all()


def test_running_out_of_memory_says_what_to_do(make_table, without_triton, monkeypatch):
    def refuse(*_arguments, **_options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "column_stack", refuse)
    with pytest.raises(MemoryError, match=r"ran out of memory.*device=cpu"):
        settings_for().fit(*make_table(), 0, device=DEVICE)


def test_a_missing_gpu_is_refused_even_for_a_small_job(make_table):
    with pytest.raises(ValueError, match="finds no GPU"):
        settings_for().fit(*make_table(), 0, device="cuda:99")


def test_the_cpu_needs_neither_torch_nor_triton():
    code = """if True:
        import sys
        from trainers.families.catalogue import settings_for
        settings_for("psobp", iterations=1, epochs=1).fit_many([[0], [1]], [[0], [1]], [0, 1])
        assert not {"torch", "triton"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
