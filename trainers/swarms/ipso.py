"""Improved PSO (He, Xu, Wang and Hu 2018): mutate and cross, then fly from the result."""

from trainers.kernels.jit import compiled
from trainers.swarms._state import Rules, Swarm, cross, fly, three_others

DRAWS = 3
GREEDY = True
INERTIA = True


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    for i in range(len(swarm.trial)):
        cross(swarm, rules, i, three_others(swarm, i))
    fly(swarm, rules, t)
