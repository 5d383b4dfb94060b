"""Particle swarm optimisation with an inertia weight."""

from trainers.kernels.jit import compiled
from trainers.swarms._state import Rules, Swarm, fly

DRAWS = 2
GREEDY = False
READS_FITNESS = False
INERTIA = True


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    fly(swarm, rules, t)
