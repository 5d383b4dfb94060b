import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import trainers
from trainers.arrays import Shape
from trainers.families.catalogue import settings_for, warm_up
from trainers.fitted.network import Network
from trainers.network.architecture import Architecture
from trainers.network.initializers import draw_weights
from trainers.network.threads import job_threads
from trainers.outside import Code
from trainers.preprocess.scaling import Scaling
from trainers.recipes import RECIPES
from trainers.settings import Initializer


def fit(x, y, recipe=None, **settings):
    return settings_for(recipe, **settings).fit(x, y, 0)


def relative_error(network, x, y):
    return np.sqrt(((network.predict(x) - y) ** 2).mean(0)) / y.std(0)


@pytest.mark.parametrize("recipe", [None, *RECIPES])
def test_every_recipe_learns_and_leaves_a_record(make_table, recipe):
    x, y = make_table(400)
    x.flags.writeable = y.flags.writeable = False
    trained = fit(x[:300], y[:300], recipe)
    limit = 0.8 if recipe in ("bp", "psobp", "gabp", "gwobp") else 0.15
    assert relative_error(trained, x[300:], y[300:]).max() < limit
    record = json.loads(json.dumps(trained.record, allow_nan=False))
    assert all(len(curve["steps"]) <= 50 for curve in record["curves"].values())
    errors = trained.predict(x[:300]) - y[:300]
    assert record["train_rmse"] == pytest.approx(np.sqrt((errors**2).mean(0)))


@pytest.mark.parametrize("swarm", ["pso", "ipso"])
def test_refinement_starts_from_the_swarms_answer(make_table, swarm):
    x, y = make_table()
    for seed in range(20):
        unrefined = settings_for(swarm=swarm, refiner="none").fit(x, y, seed)
        curves = settings_for(swarm=swarm, epochs=1).fit(x, y, seed).record["curves"]
        assert curves["loss"]["values"][0] == curves["fitness"]["values"][-1]
        error = np.mean(relative_error(unrefined, x, y) ** 2)
        assert error == pytest.approx(curves["fitness"]["values"][-1], rel=1e-5)


@pytest.mark.parametrize("outputs", [1, 2, 16])
@pytest.mark.parametrize("scaling", ["standard", "range"])
def test_units_and_offsets_do_not_matter(make_table, outputs, scaling):
    x, y = make_table(outputs=outputs)
    plain = fit(x, y, scaling=scaling, epochs=10, decay=0.1)
    far_x, far_y = x * [1e-9, 1, 1e9, 1] + [0, 1e9, 0, 0], y.copy()
    far_y[:, 0] = 1e6 * y[:, 0] + 1e12
    far = fit(far_x, far_y, scaling=scaling, epochs=10, decay=0.1)
    assert far.predict(far_x).shape == y.shape
    assert relative_error(far, far_x, far_y) == pytest.approx(relative_error(plain, x, y), rel=0.02)


def test_float32_does_not_hide_a_faint_signal_in_collinear_inputs():
    rng = np.random.default_rng(0)
    load, wear = rng.uniform(-1, 1, (2, 600, 1))
    x = load + 1e-4 * wear * np.array([1, -1, 0.5])
    network = fit(x[:400], wear[:400], refiner="lm", decay=0, hidden=4, epochs=300)
    assert relative_error(network, x[400:], wear[400:]) < 0.007


def test_constant_columns_are_harmless(make_table):
    x, y = make_table()
    x[:, 0], y[:, 0] = 7.1, -3.3
    network = fit(x, y)
    predicted = network.predict(x)
    assert (predicted[:, 0] == -3.3).all()
    np.testing.assert_array_equal(network.predict(x + np.array([100, 0, 0, 0])), predicted)


@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize("settings", [{}, {"recipe": "ipso"}, {"pca": 1.0, "screen": 2}])
def test_tiny_tables(make_table, rows, settings):
    x, y = make_table(rows)
    assert np.isfinite(fit(x, y, **settings).predict(x)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"refiner": "lm", "hidden": 20},
        {"refiner": "gd", "hidden": 64, "swarm": "ipso"},
        {"refiner": "lbfgs", "hidden": 600},
    ],
)
def test_threads_do_not_change_the_result(make_table, settings):
    x, y = make_table(7000, 30)
    chosen = settings_for(iterations=2, epochs=2, **settings)
    one, three = (chosen.fit(x, y, 0, threads=n).to_arrays() for n in (1, 3))
    np.testing.assert_equal(one, three)


def test_blas_is_held_to_one_thread_until_the_last_job_ends():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    warm_up(Code())
    with threadpool_limits(2):
        with job_threads(2):
            with job_threads(1):
                assert counts() == {1}
            assert counts() == {1}
        assert counts() == {2}


def test_torch_trains_like_the_kernels(make_table):
    pytest.importorskip("torch")
    x, y = make_table()
    settings = settings_for("psobp", iterations=3, epochs=40)
    ours, theirs = (settings.fit(x, y, 0, device=d) for d in ("cpu", "torch-cpu"))
    np.testing.assert_allclose(theirs.predict(x), ours.predict(x), atol=1e-4)


def test_loss_weights_favour_their_output(make_table):
    x, y = make_table()
    first, second = (fit(x, y, hidden=1, loss_weights=w).record for w in ("20,1", (1, 20)))
    assert first["train_rmse"][0] < second["train_rmse"][0]
    assert first["train_rmse"][1] > second["train_rmse"][1]


def test_row_samples(make_table):
    x, y = make_table(noise=1)
    assert max(fit(x, y, rows=10, decay=0).record["train_rmse"]) < 1e-3
    curves = fit(x, y, fitness_rows=5, iterations=200).record["curves"]
    assert curves["fitness"]["values"][-1] < curves["loss"]["values"][0] / 2


def test_screening_and_pca_are_folded_into_the_network():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 8))
    y = x[:, [2, 5]] ** 3
    used = fit(x, y, screen=2).layers[0].weights.any(1)
    assert np.flatnonzero(used).tolist() == [2, 5]
    for copies in (10, 150):  # fewer inputs than rows, and more
        wide = np.tile(x[:, [2, 5]], copies) + 50 + 1e-3 * rng.normal(size=(200, 2 * copies))
        scaled = Scaling.fit(settings_for(pca=0.99), wide, y).inputs.apply(wide)
        np.testing.assert_allclose(scaled.T @ scaled / 200, np.eye(2), atol=1e-5)
        assert relative_error(fit(wide, y, pca=0.99), wide, y).max() < 0.02


def starting_weights(init):
    architecture, x = Architecture.of(settings_for(hidden=5), 9, 2), np.full((3, 9), 0.5)
    weights = draw_weights(architecture, settings_for(init=init), x, np.random.default_rng(0), 200)
    return weights[:, :45].reshape(200, 5, 9)


@pytest.mark.parametrize(
    ("init", "bound"),
    [
        ("uniform", 1),
        ("glorot", (6 / 14) ** 0.5),
        ("drago-ridella", 1.3 / (1 + 9 * 0.25) ** 0.5),
        ("boers-kuiper", 1),
        ("kim-ra", (0.01 / 9) ** 0.5),
    ],
)
def test_interval_initialisers(init, bound):
    weights = starting_weights(init)
    assert (weights.min(), weights.max()) == pytest.approx((-bound, bound), rel=0.01)


def test_initialisers_that_treat_units_apart():
    lengths = np.linalg.norm(starting_weights("nguyen-widrow"), axis=2)
    np.testing.assert_allclose(lengths, 0.7 * 5 ** (1 / 9), rtol=1e-5)
    weights = starting_weights("sodhi-chandra")
    assert weights.min((0, 2)) == pytest.approx([-1.25, -0.75, -0.25, 0.25, 0.75], abs=0.01)
    assert weights.max((0, 2)) == pytest.approx([-0.75, -0.25, 0.25, 0.75, 1.25], abs=0.01)


@pytest.mark.parametrize("init", get_args(Initializer))
def test_every_initialiser_trains_every_shape(make_table, init, shape):
    x, y = make_table(80)
    network = fit(x, y, init=init, reset=0.05, epochs=20, decay=0.01, **shape)
    assert relative_error(network, x, y).mean() < 0.8


def test_wide_tables_get_a_cheaper_refiner_and_lm_is_refused(make_table):
    x, y = make_table(337, 411, 6)
    assert fit(x, y, hidden=20, epochs=2).record["refiner"] == "lbfgs"
    assert fit(x[:, :9], y, hidden=20, epochs=2).record["refiner"] == "lm"
    with pytest.raises(ValueError, match=r"8,366 weights.*lbfgs"):
        fit(x, y, hidden=20, refiner="lm")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss_weights": "1,2,3"}, "3 values for 2 outputs"),
        ({"hidden": 4000, "hidden2": 4000}, "fewer particles"),
        ({"hidden": 4000, "head": 4000}, "the limit is"),
        ({"recipe": "psobq"}, "choose from bp, psobp"),
        ({"hiden": 3}, "hiden"),
        ({"decay": float("nan")}, "decay"),
        ({"swarm": "bees"}, "choose from none, .*pso"),
    ],
)
def test_bad_settings_are_refused(make_table, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(*make_table(), **settings)


def test_bad_tables_and_devices_are_refused(make_table):
    x, y = make_table()
    with pytest.raises(ValueError, match="same rows"):
        fit(x, y[1:])
    with pytest.raises(ValueError, match="Unknown device"):
        settings_for().fit(x, y, 0, device="gpu")
    x[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fit(x, y)


@pytest.mark.parametrize(
    "more", [{"hidden": 20}, {"hidden2": 8}, {"particles": 99}, {"epochs": 200}, {"rows": 0}]
)
def test_more_work_is_estimated_to_cost_more(more):
    base = settings_for(rows=500).seconds(Shape(1000, 8, 2, 1000))
    assert 0 < base < settings_for(**{"rows": 500} | more).seconds(Shape(1000, 8, 2, 1000))


def test_a_stored_network_predicts_the_same(make_table, shape, tmp_path):
    x, y = make_table(9000)
    network = fit(x[:50], y[:50], epochs=3, **shape)
    np.savez(tmp_path / "network.npz", **network.to_arrays())
    with np.load(tmp_path / "network.npz") as arrays:
        loaded = Network.from_arrays(arrays)
    signal = x
    for layer in loaded.layers[:-1]:
        signal = np.tanh(signal @ layer.weights + layer.bias)
    expected = signal @ loaded.layers[-1].weights + loaded.layers[-1].bias
    np.testing.assert_allclose(network.predict(x), expected, atol=1e-12)


def python(code, **options):
    return subprocess.check_output([sys.executable, "-c", code], text=True, **options).strip()


def test_light_modules_load_nothing_heavy():
    imports = ", ".join(f"trainers.{m}" for m in ("families.catalogue", "targets.number"))
    code = f"import sys, {imports}; print({{'numba', 'scipy', 'sklearn'}} & set(sys.modules))"
    assert python(code) == "set()"


@pytest.mark.slow
def test_the_kernel_cache_survives_a_read_only_install_and_follows_upgrades(tmp_path):
    package = tmp_path / "trainers"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(trainers.__file__).parent, package, ignore=ignore)
    (package / "swarms" / "__pycache__").touch()  # unlike permissions, this also stops root
    code = """
import numpy as np
from trainers.swarms._loop import _confine
_confine(np.ones((2, 2), "f"), 0.5)
print(len(_confine.stats.cache_hits))
"""
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    assert [python(code, cwd=tmp_path, env=environment) for _ in range(2)] == ["0", "1"]
    with (package / "kernels" / "simd.py").open("a") as helpers:
        helpers.write("# a new version\n")
    assert python(code, cwd=tmp_path, env=environment) == "0"
    nowhere = str(package / "__init__.py")
    environment |= {"XDG_CACHE_HOME": nowhere, "HOME": nowhere}
    assert python(code, cwd=tmp_path, env=environment) == "0"
