"""Adaptive PSO: inertia is high while the leader is far from the rest, and low among them."""

import math

from trainers.kernels.jit import compiled, inlined
from trainers.swarms._state import Rules, Swarm, fly, leader, measure_offsets

DRAWS = 2
GREEDY = False
READS_FITNESS = False
INERTIA = True


@inlined
def _evolutionary_factor(swarm: Swarm) -> float:
    """The leader's distance to the others, on a scale from the least (0) to the greatest (1)."""
    measure_offsets(swarm)
    offsets = swarm.offsets
    mean, low, high = 0.0, math.inf, 0.0
    for offset in offsets:
        mean, low, high = mean + offset / len(offsets), min(low, offset), max(high, offset)
    # A mean squared distance to all particles is the own squared offset plus the mean one.
    low, high = math.sqrt(low + mean), math.sqrt(high + mean)
    own = math.sqrt(offsets[leader(swarm)] + mean)
    return (own - low) / (high - low) if high > low else 0.0


@compiled
def move(swarm: Swarm, rules: Rules, t: int) -> None:
    rules.inertia[t] = 1 / (1 + 1.5 * math.exp(-2.6 * _evolutionary_factor(swarm)))
    fly(swarm, rules, t)
