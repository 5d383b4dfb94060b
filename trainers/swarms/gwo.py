"""Grey wolf optimiser: each wolf moves to the mean of three steps, one around each leader."""

import numpy as np

from trainers.kernels.jit import compiled, inlined
from trainers.swarms._state import Rules, Swarm

DRAWS = 3
GREEDY = False
READS_FITNESS = False
INERTIA = False


@inlined
def _next_best(swarm: Swarm, taken: int, also_taken: int) -> int:
    found = -1
    for i, fitness in enumerate(swarm.best_fitness):
        if i != taken and i != also_taken and (found < 0 or fitness < swarm.best_fitness[found]):
            found = i
    return found


@inlined
def _circle(prey: np.float32, x: np.float32, reach: np.float32, draw: np.float32) -> np.float32:
    """prey - A |C prey - x|. A takes the draw's leading 12 bits and C the other 12."""
    spread = draw * np.float32(4096)
    a, c = reach * (draw + draw - np.float32(1)), np.float32(2) * (spread - np.floor(spread))
    step: np.float32 = prey - a * abs(c * prey - x)
    return step


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    reach = np.float32(2 * (1 - t / len(rules.inertia)))
    alpha = _next_best(swarm, -1, -1)
    beta = _next_best(swarm, alpha, -1)
    delta = _next_best(swarm, alpha, beta)
    for i in range(len(swarm.trial)):
        for d in range(swarm.trial.shape[1]):
            x = swarm.trial[i, d]
            swarm.trial[i, d] = np.float32(1 / 3) * (
                _circle(swarm.best[alpha, d], x, reach, swarm.noise[0, i, d])
                + _circle(swarm.best[beta, d], x, reach, swarm.noise[1, i, d])
                + _circle(swarm.best[delta, d], x, reach, swarm.noise[2, i, d])
            )
