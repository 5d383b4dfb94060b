"""The swarms that start the networks, set to search a model's inputs."""

from collections.abc import Callable

import numpy as np

from trainers.arrays import Array
from trainers.registry import method
from trainers.settings import SwarmSettings

UNFIT = 1e6
"""Added to the breach of settings that break a rule, so that any which keep the rules beat them."""

Fitness = Callable[[Array], Array]
"""From particles x positions to a number each, lower being better."""

_STEPS = np.array([0, -1, -0.5, -0.25, 0.25, 0.5, 1])
_REACHES = (2, 1, 0.5, 0.2, 0.05)
_MOST_POLISHED = 300  # inputs
_SETTINGS = SwarmSettings(
    bound=1.0, clamp=0.5, crossover="weight", CR=0.8, F=0.6, inertia_start=0.7, inertia_end=0.2
)


def fly(
    fitness: Fitness, starts: Array, moves: int, rng: np.random.Generator, swarm: str = "ipso"
) -> Array:
    """The best position found, with a particle starting at each row of `starts`."""
    from trainers.swarms._loop import search

    def score(positions: Array, _limits: Array, scores: Array) -> None:
        scores[:] = fitness(positions.astype(np.float64))

    settings = _SETTINGS.model_copy(update={"particles": len(starts), "iterations": moves})
    first, kind = np.array(starts, np.float32, order="C"), method("swarm", swarm, {})
    found = search(score, lambda _: first, [0, starts.shape[1]], settings, rng, kind)
    return found.weights.astype(np.float64)


def polished(fitness: Fitness, best: Array) -> Array:
    """A swarm settles slowly among many inputs. So try each alone, and join the moves that gain."""
    inputs = len(best)
    for reach in _REACHES if inputs <= _MOST_POLISHED else ():
        moves = (best[:, None] + reach * _STEPS).clip(-1, 1) - best[:, None]
        alone = best + np.eye(inputs).repeat(len(_STEPS), axis=0) * moves.reshape(-1, 1)
        scores = fitness(alone).reshape(moves.shape)
        chosen, ranks = moves[range(inputs), scores.argmin(1)], scores.min(1).argsort().argsort()
        joined = best + chosen * (ranks < np.arange(inputs + 1)[:, None])
        best = joined[fitness(joined).argmin()]
    return best


def scattered(count: int, inputs: int, rng: np.random.Generator) -> Array:
    """Random positions, with some on the walls, where optima often lie."""
    return rng.uniform(-1.15, 1.15, (count, inputs)).clip(-1, 1)


def ranked(costs: Array, breach: Array) -> Array:
    """One number for both. A cost that is not defined counts as a breach."""
    breach = breach + ~np.isfinite(costs)
    return np.asarray(np.where(breach > 0, UNFIT + 1e3 * breach, np.arcsinh(costs)))
