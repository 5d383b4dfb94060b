"""What a move reads and writes, and the steps that several moves share."""

from typing import NamedTuple

import numpy as np

from trainers.arrays import Array
from trainers.kernels.jit import inlined

PICKS = 9  # four to choose partners, one for the sure crossing, one for each of up to four layers


class Swarm(NamedTuple):
    """Matrices are particles x weights, in float32."""

    position: Array
    fitness: Array  # of the positions; kept only for greedy swarms
    velocity: Array
    best: Array  # each particle's best position so far
    best_fitness: Array
    trial: Array  # the positions to be scored next; unless greedy, the very same array
    noise: Array  # DRAWS matrices of draws from [0, 1), fresh for each move
    picks: Array  # particles x PICKS more of them
    centre: Array  # the centroid, and each squared distance from it: see measure_offsets
    offsets: Array


class Rules(NamedTuple):
    inertia: Array  # one per iteration; a move that sets its own writes it here
    pulls: Array  # iterations x (c1, c2)
    edges: Array  # where each layer starts, and where the last ends
    clamp: float
    F: float
    CR: float
    by_layer: bool


@inlined
def leader(swarm: Swarm) -> int:
    """The particle that found the swarm's best position."""
    found = 0
    for i in range(len(swarm.fitness)):
        if swarm.best_fitness[i] < swarm.best_fitness[found]:
            found = i
    return found


@inlined
def choose(draw: float, count: int) -> int:
    return min(int(draw * count), count - 1)


@inlined
def clip(value: np.float32, limit: np.float32) -> np.float32:
    value = limit if value > limit else value
    return -limit if value < -limit else value


@inlined
def copy_row(source: Array, i: int, target: Array, j: int) -> None:
    for d in range(source.shape[1]):
        target[j, d] = source[i, d]


@inlined
def fly(swarm: Swarm, rules: Rules, t: int) -> None:
    """The particle swarm step, taken from each trial position. Reads noise planes 0 and 1."""
    inertia, clamp = np.float32(rules.inertia[t]), np.float32(rules.clamp)
    c1, c2, first = rules.pulls[t, 0], rules.pulls[t, 1], leader(swarm)
    for i in range(len(swarm.trial)):
        for d in range(swarm.trial.shape[1]):
            x = swarm.trial[i, d]
            own = c1 * swarm.noise[0, i, d] * (swarm.best[i, d] - x)
            social = c2 * swarm.noise[1, i, d] * (swarm.best[first, d] - x)
            velocity = clip(inertia * swarm.velocity[i, d] + own + social, clamp)
            swarm.velocity[i, d] = velocity
            swarm.trial[i, d] = x + velocity


@inlined
def cross(swarm: Swarm, rules: Rules, i: int, donors: tuple[int, int, int]) -> None:
    """Replace parts of trial i by those of x[a] + F (x[b] - x[c]). Reads the last noise plane.

    Each layer, or each weight, is replaced with probability CR, and one of them surely.
    """
    (a, b, c), x, scale = donors, swarm.position, np.float32(rules.F)
    layers, plane = len(rules.edges) - 1, len(swarm.noise) - 1
    if not rules.by_layer:
        swarm.noise[plane, i, choose(swarm.picks[i, 4], x.shape[1])] = -1.0
    for layer in range(layers):
        sure = layer == choose(swarm.picks[i, 4], layers)
        if rules.by_layer and not sure and swarm.picks[i, 5 + layer] >= rules.CR:
            continue
        rate = np.float32(1.0 if rules.by_layer else rules.CR)
        for d in range(rules.edges[layer], rules.edges[layer + 1]):  # unsigned, hence SIMD
            donor, kept = x[a, d] + scale * (x[b, d] - x[c, d]), swarm.trial[i, d]
            swarm.trial[i, d] = donor if swarm.noise[plane, i, d] < rate else kept


@inlined
def three_others(swarm: Swarm, i: int) -> tuple[int, int, int]:
    """Three different particles, none of them i, drawn evenly."""
    count = len(swarm.fitness)
    a = choose(swarm.picks[i, 0], count - 1)
    b = choose(swarm.picks[i, 1], count - 2)
    c = choose(swarm.picks[i, 2], count - 3)
    b += b >= a
    c += c >= min(a, b)
    c += c >= max(a, b)
    return a + (a >= i), b + (b >= i), c + (c >= i)


@inlined
def measure_offsets(swarm: Swarm) -> None:
    """Bring `swarm.centre` and `swarm.offsets` up to date."""
    position, centre = swarm.position, swarm.centre
    count, size = position.shape
    share = np.float32(1 / count)
    for d in range(size):
        centre[d] = 0
    for i in range(count):
        for d in range(size):
            centre[d] += share * position[i, d]
    for i in range(count):
        squares = np.float32(0)
        for d in range(size):
            squares += (position[i, d] - centre[d]) * (position[i, d] - centre[d])
        swarm.offsets[i] = squares if squares < np.inf else 1e38  # an exploded swarm
