"""Growing extremely randomised trees (Geurts, Ernst and Wehenkel 2006).

scikit-learn takes longer to set up a tree of a hundred rows than this takes to grow it.
"""

from typing import NamedTuple

import numpy as np

from trainers.arrays import Array
from trainers.kernels.jit import compiled, inlined

_PURE = 1e-12  # of the whole table's squared error: a node with less has nothing left to explain
_FALL = 0.7


class Rows(NamedTuple):
    """`x` is inputs x rows, and `y` rows x outputs."""

    x: Array
    y: Array
    weights: Array


class Rules(NamedTuple):
    tried: int  # inputs at each split
    fewest: int  # rows in a leaf
    lightest: float  # and their weight


class Tree(NamedTuple):
    """Each array has a place for every node that the tree may have. A leaf is its own `left`.

    The right child follows the left. A node's rows are a `span` of the rows in their order.
    """

    feature: Array
    threshold: Array
    left: Array
    value: Array
    depth: Array
    span: Array
    weight: Array
    error: Array


class _Memory(NamedTuple):
    order: Array
    inputs: Array
    cells: Array
    sums: Array
    random: Array


def grown(rows: Rows, rules: Rules, most_nodes: int, seed: int) -> Tree:
    (inputs, count), outputs = rows.x.shape, rows.y.shape[1]
    size = min(most_nodes, 2 * max(1, count // rules.fewest) - 1)
    (feature, left, depth), floats = np.zeros((3, size), np.int32), np.zeros((3, size))
    value, span = np.empty((size, outputs)), np.empty((size, 2), np.int32)
    tree = Tree(feature, floats[0], left, value, depth, span, floats[1], floats[2])
    spare = np.empty(count), np.empty(outputs), np.array([seed], np.uint64)
    nodes = _grow(rows, rules, tree, _Memory(np.arange(count), np.arange(inputs), *spare))
    return Tree(*(part[:nodes] for part in tree))


@inlined
def _uniform(state: Array) -> float:
    """The high bits of Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state[0] >> np.uint64(11)) * 2.0**-53


@inlined
def _add_leaf(rows: Rows, order: Array, start: int, end: int, tree: Tree, node: int) -> None:
    weight, error, mean = 0.0, 0.0, tree.value[node]
    for output in range(len(mean)):
        mean[output] = 0.0
    for row in order[start:end]:
        weight += rows.weights[row]
        for output in range(len(mean)):
            mean[output] += rows.weights[row] * rows.y[row, output]
    for output in range(len(mean)):
        mean[output] /= weight
    for row in order[start:end]:
        for output in range(len(mean)):
            error += rows.weights[row] * (rows.y[row, output] - mean[output]) ** 2
    tree.span[node, 0], tree.span[node, 1] = start, end
    tree.left[node], tree.weight[node], tree.error[node] = node, weight, error


@inlined
def _gain(rows: Rows, rules: Rules, tree: Tree, node: int, cut: float, memory: _Memory) -> float:
    """The fall in the squared error from cutting `memory.cells`; -1 if a side is too small."""
    own, sums = memory.order[tree.span[node, 0] : tree.span[node, 1]], memory.sums
    count, weight, squares = 0, 0.0, 0.0
    for output in range(len(sums)):
        sums[output] = 0.0
    for place in range(len(own)):
        below = memory.cells[place] <= cut
        share = rows.weights[own[place]] * below
        count, weight = count + below, weight + share
        for output in range(len(sums)):
            sums[output] += share * rows.y[own[place], output]
    rest = tree.weight[node] - weight
    if min(count, len(own) - count) < rules.fewest or min(weight, rest) < rules.lightest:
        return -1.0
    for output in range(len(sums)):
        squares += (sums[output] - weight * tree.value[node, output]) ** 2
    return float(squares * (1 / weight + 1 / rest))


@inlined
def _choose_split(rows: Rows, rules: Rules, tree: Tree, node: int, memory: _Memory) -> bool:
    """The best of one random cut in each of some inputs that vary, if any cut is allowed."""
    own, inputs = memory.order[tree.span[node, 0] : tree.span[node, 1]], memory.inputs
    best, tried = -1.0, 0
    if len(own) < 2 * rules.fewest:
        return False
    for drawn in range(len(inputs)):
        other = drawn + int(_uniform(memory.random) * (len(inputs) - drawn))
        inputs[drawn], inputs[other] = inputs[other], inputs[drawn]
        column, low, high = rows.x[inputs[drawn]], np.inf, -np.inf
        for place in range(len(own)):
            cell = memory.cells[place] = column[own[place]]
            low, high = min(low, cell), max(high, cell)
        if low < high:
            cut = low + _uniform(memory.random) * (high - low)
            gain, tried = _gain(rows, rules, tree, node, cut, memory), tried + 1
            if gain > best:
                best, tree.feature[node], tree.threshold[node] = gain, inputs[drawn], cut
            if tried == rules.tried:
                break
    return best >= 0


@inlined
def _split(rows: Rows, order: Array, tree: Tree, node: int, left: int) -> None:
    start, end, column = tree.span[node, 0], tree.span[node, 1], rows.x[tree.feature[node]]
    middle = start
    for place in range(start, end):
        row = order[place]
        order[place], order[middle] = order[middle], row
        middle += column[row] <= tree.threshold[node]
    tree.left[node] = left
    for side in range(2):
        _add_leaf(
            rows, order, middle if side else start, end if side else middle, tree, left + side
        )
        tree.depth[left + side] = tree.depth[node] + 1


@compiled
def _grow(rows: Rows, rules: Rules, tree: Tree, memory: _Memory) -> int:
    """Gives the number of nodes. Where room may run out, leaves with large errors split first."""
    _add_leaf(rows, memory.order, 0, len(memory.order), tree, 0)
    room, nodes, least = len(tree.left), 1, _PURE * tree.error[0]
    bar = tree.error[0] if room < 2 * (len(memory.order) // rules.fewest) - 1 else least
    while True:
        node = 0
        while node < nodes and nodes + 2 <= room:
            if tree.error[node] > bar:
                tree.error[node] = 0.0  # so that it is looked at once
                if _choose_split(rows, rules, tree, node, memory):
                    _split(rows, memory.order, tree, node, nodes)
                    nodes += 2
            node += 1
        if bar <= least or nodes + 2 > room:
            return nodes
        bar = max(_FALL * bar, least)
