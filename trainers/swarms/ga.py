"""A genetic algorithm: tournaments of two, crossover and shrinking mutations.

Each child competes for one place with the particle that holds it, so the best is never lost.
"""

import numpy as np

from trainers.kernels.jit import compiled, inlined
from trainers.swarms._state import Rules, Swarm, choose, copy_row, cross

DRAWS = 2
GREEDY = True
INERTIA = False

_MUTATED = 0.1  # share of weights
_FIRST_STEP = 0.5  # largest mutation, which falls to 0 by the last generation


@inlined
def _tournament(swarm: Swarm, i: int, pick: int) -> int:
    a = choose(swarm.picks[i, pick], len(swarm.fitness))
    b = choose(swarm.picks[i, pick + 1], len(swarm.fitness))
    return a if swarm.fitness[a] <= swarm.fitness[b] else b


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    step = np.float32(_FIRST_STEP * (1 - t / len(rules.inertia)))
    for i in range(len(swarm.trial)):
        copy_row(swarm.position, _tournament(swarm, i, 0), swarm.trial, i)
        mate = _tournament(swarm, i, 2)
        cross(swarm, rules, i, (mate, mate, mate))
        for d in range(swarm.trial.shape[1]):
            draw = swarm.noise[0, i, d] * np.float32(2 / _MUTATED) - np.float32(1)
            swarm.trial[i, d] += step * draw if draw < 1 else np.float32(0)
