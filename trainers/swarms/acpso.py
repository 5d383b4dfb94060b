"""Accelerated chaotic PSO: no velocity, a chaotic pull to the leader and a shrinking jitter."""

import numpy as np

from trainers.kernels.jit import compiled
from trainers.swarms._state import Rules, Swarm, leader

DRAWS = 1
GREEDY = False
READS_FITNESS = False
INERTIA = True  # 1 - beta, the share of its position that a particle keeps

_FIRST_JITTER, _LAST_JITTER = 0.5, 0.005  # alpha, as a share of the range
_RANGE = 2.0  # L, from -1 to 1


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    previous = rules.inertia[t - 1] if t else 0.1 + 0.3 * swarm.picks[0, 0]
    rules.inertia[t] = 1 - 4 * previous * (1 - previous)  # beta follows the logistic map
    beta, first = np.float32(1 - rules.inertia[t]), leader(swarm)
    alpha = _FIRST_JITTER * (_LAST_JITTER / _FIRST_JITTER) ** (t / len(rules.inertia))
    width = np.float32(alpha * _RANGE)
    for i in range(len(swarm.trial)):
        for d in range(swarm.trial.shape[1]):
            pull = beta * (swarm.best[first, d] - swarm.trial[i, d])
            swarm.trial[i, d] += pull + width * (swarm.noise[0, i, d] - np.float32(0.5))
