"""Every file in trainers/swarms gets the shared tests; single moves are checked by hand."""

from itertools import permutations

import numpy as np
import pytest

from trainers.families.catalogue import settings_for
from trainers.kernels.jit import compiled
from trainers.kernels.noise import fill_uniform
from trainers.registry import SWARMS, method
from trainers.swarms import _loop

EDGES = [0, 4, 6]

every_swarm = pytest.mark.parametrize("name", SWARMS)


def bowl(particles):
    return ((particles.astype(float) - 0.3) ** 2).sum(-1)


def run(name, objective=bowl, seed=0, give_up=False, **settings):
    """The outcome, and every matrix of particles that was scored."""
    rng, seen = np.random.default_rng(seed), []

    def score(particles, limits, errors):
        seen.append(particles.copy())
        errors[:] = objective(particles)
        if give_up:
            errors[errors > limits] = 1e9

    def draw(count):
        return rng.uniform(-1, 1, (count, EDGES[-1])).astype(np.float32)

    chosen = settings_for(**{"swarm": name, "particles": 20, "iterations": 60} | settings)
    return _loop.search(
        score, draw, EDGES, chosen, rng, method("swarm", chosen.swarm, {})
    ), np.array(seen)


@every_swarm
@pytest.mark.parametrize("crossover", ["layer", "weight"])
def test_finds_the_bottom_of_a_bowl(name, crossover):
    found, seen = run(name, iterations=200, crossover=crossover)
    assert bowl(found.weights) < 0.1 * bowl(seen[0]).min()


@every_swarm
def test_the_answer_is_the_best_ever_scored(name):
    for seed in range(20):
        found, seen = run(name, seed=seed, iterations=25, reset=0.05 * (seed % 2))
        best_so_far = np.minimum.accumulate(bowl(seen).min(1))
        assert found.curves["fitness"]["values"] == best_so_far.tolist()
        assert bowl(found.weights) == best_so_far[-1]
        assert found.evaluations == 20 * len(seen)


@every_swarm
def test_the_seed_alone_decides_and_giving_up_changes_nothing(name):
    np.testing.assert_array_equal(run(name)[1], run(name, give_up=True)[1])
    assert not np.array_equal(run(name)[1], run(name, seed=1)[1])


@every_swarm
def test_nan_on_half_the_box_never_wins(name):
    found, _ = run(name, lambda p: np.where(p[:, 0] < 0, np.nan, bowl(p)))
    assert found.weights[0] >= 0
    assert all(np.isfinite(curve["values"]).all() for curve in found.curves.values())


@every_swarm
def test_zero_iterations_give_the_best_starting_particle(name):
    found, (start,) = run(name, iterations=0)
    np.testing.assert_array_equal(found.weights, start[bowl(start).argmin()])
    distances = np.linalg.norm(start - start.mean(0), axis=1)
    assert found.curves["diversity"]["values"] == pytest.approx([distances.mean()], rel=1e-5)


@every_swarm
def test_bounds_hold(name):
    assert np.abs(run(name, bound=0.25, reset=0.1)[1]).max() == 0.25


@every_swarm
def test_curves_are_thinned_and_span_the_run(name):
    curves = run(name, iterations=333)[0].curves
    assert ("inertia" in curves) == method("swarm", name, {}).INERTIA
    for curve in curves.values():
        assert len(curve["steps"]) == len(curve["values"]) <= 50
        assert curve["steps"][-1] == 333


def test_clamp_limits_each_step():
    assert np.abs(np.diff(run("pso", clamp=0.05)[1], axis=0)).max() == pytest.approx(0.05, 1e-4)


def test_reset_keeps_a_swarm_diverse():
    plain, reset = (run("pso", iterations=300, reset=share)[0] for share in (0, 0.05))
    assert plain.curves["diversity"]["values"][-1] < 1e-3
    assert np.mean(reset.curves["diversity"]["values"][-10:]) > 0.05


def test_inertia_schedules():
    def schedule(name, iterations):
        settings = settings_for(inertia=name, iterations=iterations)
        return _loop.inertia_schedule(settings, np.random.default_rng(0))

    assert schedule("linear", 3) == pytest.approx([0.9, 0.65, 0.4])
    assert schedule("nonlinear", 3) == pytest.approx([0.9, 0.775, 0.4])
    fifths = schedule("random", 5000).reshape(5, -1)
    assert fifths.mean(1)[[0, 2, 4]] == pytest.approx([0.88, 0.65, 0.42], abs=0.02)
    assert fifths[2].std() > 0.1


def one_move(name, **settings):
    """A swarm of four before and after a move, and its rules."""
    rng, chosen, kind = (
        np.random.default_rng(3),
        settings_for(**settings),
        method("swarm", name, {}),
    )
    swarm = _loop._start(rng.random((4, 6), dtype=np.float32), kind.GREEDY, kind.DRAWS, chosen, rng)
    for array in (swarm.best, swarm.noise, swarm.picks):
        array[:] = rng.random(array.shape)
    swarm.best_fitness[:] = [3, 1, 4, 2]
    before, rules = (
        type(swarm)(*map(np.copy, swarm)),
        _loop._rules(EDGES, chosen, rng),
    )
    kind.move(swarm, rules, 0)
    return before, swarm, rules


def flown(swarm, origin, c1, c2):
    own, social = swarm.best - origin, swarm.best[1] - origin
    return origin + 0.9 * swarm.velocity + c1 * swarm.noise[0] * own + c2 * swarm.noise[1] * social


def test_pso_move():
    before, after, _ = one_move("pso", c1=1, c2=2)
    np.testing.assert_allclose(after.trial, flown(before, before.position, 1, 2), atol=1e-6)


def test_de_mutates_from_three_other_particles():
    before, after, _ = one_move("de", CR=1)
    for i, trial in enumerate(after.trial):
        others = permutations(np.delete(before.position, i, axis=0))
        assert any(np.allclose(trial, a + 0.6 * (b - c), atol=1e-6) for a, b, c in others)


@pytest.mark.parametrize(("crossover", "sizes"), [("layer", {2, 4}), ("weight", {1})])
def test_one_part_always_crosses(crossover, sizes):
    before, after, _ = one_move("de", CR=0, crossover=crossover)
    assert set((after.trial != before.position).sum(1)) <= sizes


def test_ipso_flies_from_the_crossed_position_with_drawn_pulls():
    before, after, rules = one_move("ipso", CR=1, c_max=2)
    assert 1.5 <= rules.pulls.min() < rules.pulls.max() <= 2
    crossed = after.trial - after.velocity
    np.testing.assert_allclose(after.trial, flown(before, crossed, *rules.pulls[0]), atol=1e-5)
    assert (np.abs(crossed - before.position) > 1e-4).all()


def test_apso_inertia_follows_the_evolutionary_factor():
    before, _, rules = one_move("apso")
    distances = np.sqrt(((before.position[:, None] - before.position) ** 2).sum(2).mean(1))
    factor = (distances[1] - distances.min()) / np.ptp(distances)
    assert rules.inertia[0] == pytest.approx(1 / (1 + 1.5 * np.exp(-2.6 * factor)), rel=1e-4)


def test_noise_is_uniform_and_uncorrelated():
    @compiled
    def fill(noise, key):
        fill_uniform(noise, key)

    draws = np.empty((200, 1000), dtype=np.float32)
    for row, key in zip(draws, np.random.default_rng(0).integers(2**63, size=200), strict=True):
        fill(row, key)
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx([20_000] * 10, rel=0.03)
    for shift in (1, 2, 83, 1000):
        assert abs(np.corrcoef(draws.ravel()[shift:], draws.ravel()[:-shift])[0, 1]) < 0.01
