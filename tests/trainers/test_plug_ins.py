"""What users' swarms and regressors are given, and a kernel cache that cannot be used."""

import errno
import runpy

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trainers.families.outside import Outside
from trainers.settings import SwarmSettings
from trainers.swarms._loop import search


def test_a_swarm_that_is_not_greedy_reads_the_fitness_of_its_positions():
    rng, errors = np.random.default_rng(0), []

    def score(positions, limits, scores):
        scores[:] = np.minimum((positions**2).sum(axis=1), limits)  # as a kernel stops early

    def move(swarm, rules, t):
        errors.append(abs(swarm.fitness - (swarm.position**2).sum(axis=1)).max())
        swarm.trial[:] += swarm.noise[0] - 0.5

    def draw(count):
        return rng.random((count, 3), np.float32)

    search(score, draw, [0, 3], SwarmSettings(particles=8, iterations=5), rng, move)
    assert len(errors) == 5 and max(errors) < 1e-6


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_a_regressor_in_a_nested_pipeline(is_routed):
    x = np.random.default_rng(0).random((100, 1))
    is_trusted = np.arange(100) % 2 == 0
    y = x + 5 * ~is_trusted[:, None]
    model = make_pipeline(StandardScaler(), LinearRegression())
    code = {"mine:model": TransformedTargetRegressor(model, transformer=StandardScaler())}
    with config_context(enable_metadata_routing=is_routed):
        fitted = Outside(family="mine:model").fit(x, y, 0, weights=is_trusted + 1e-6, code=code)
    np.testing.assert_allclose(fitted.predict(x), x, atol=0.05)


def test_a_kernel_compiles_with_a_damaged_cache_or_a_full_disk(tmp_path, monkeypatch):
    source = "from trainers.kernels.jit import compiled\n@compiled\ndef double(x): return 2 * x\n"
    (path := tmp_path / "kernel.py").write_text(source)

    def call_kernel():
        return runpy.run_path(str(path), run_name="trainers.kernels.jit_test")["double"](2)

    def fail_to_write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert call_kernel() == 4
    [index] = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert call_kernel() == 4 and index.stat().st_size
    index.unlink()
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", fail_to_write)
    assert call_kernel() == 4
