"""Differential evolution, rand/1."""

from trainers.kernels.jit import compiled
from trainers.swarms._state import Rules, Swarm, cross, three_others

DRAWS = 1
GREEDY = True
INERTIA = False


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    for i in range(len(swarm.trial)):
        cross(swarm, rules, i, three_others(swarm, i))
