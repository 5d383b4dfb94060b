"""The flag for rows unlike the training rows, as a network, which every format can spell."""

import math
from collections.abc import Sequence

import numpy as np

from orchestrator.export.inputs import ABSENT, Feature, Input, feature_of
from orchestrator.model import schema
from trainers.fitted.network import Layer, Network, Piecewise

UNLIKE = 1e-9
"""A row is flagged if the network gives more than this."""


def unlike_network(owner: schema.Schema, inputs: Sequence[Input]) -> tuple[list[Feature], Network]:
    """Features and a network. The model's own features no longer show a gap or a clipped cell."""
    positions = {item.name: index for index, item in enumerate(inputs)}
    optional = {each.column for each in owner.features if each.kind == "gap"}
    features, pieces = list[Feature](), list[tuple[int, list[float], list[float]]]()
    outside, plain, levels = list[int](), dict[int, int](), dict[int, list[int]]()

    def piece(knots: list[float], values: list[float]) -> int:
        pieces.append((len(features) - 1, knots, values))
        return len(pieces) - 1

    def level(feature: Feature) -> None:
        features.append(feature)
        levels.setdefault(feature.source, []).append(piece([-1, 0, 1, 2], [0, 0, 1, 1]))

    for index, each in enumerate(owner.features):
        source = positions[each.input_name]
        if each.kind == "category":
            if source not in levels and (blank := owner.blanks.get(each.column)) is not None:
                code = len(inputs[source].texts) + 1.0 if inputs[source].texts else ABSENT
                level(Feature(source, math.nan if blank else code, -math.inf, math.inf, code))
            level(feature_of(each, source, inputs[source].texts))
        elif math.isfinite(each.maximum - each.minimum):
            low, high = each.minimum, max(each.maximum, math.nextafter(each.minimum, math.inf))
            reach = each.maximum - low or max(abs(low), 1)
            knots = [low - reach, low, high, high + reach]
            fill = each.fill if each.column in optional else knots[-1]
            features.append(Feature(source, fill, -math.inf, math.inf, math.nan))
            outside.append(piece(knots, [1, 0, 0, 1]))
            if owner.relations and index in owner.relations.features:
                plain[index] = piece(knots, knots)
            for start, end, _ in each.empty_ranges:
                thirds = np.linspace(start, end, 4).tolist()
                features.append(Feature(source, start, -math.inf, math.inf, math.nan))
                outside.append(piece(thirds, [0, 1, 1, 0]))
    if not features:  # the calendar is all that the model has
        features.append(Feature(0, 0.0, -math.inf, math.inf, math.nan))
        piece([0, 1], [0, 0])

    # Each unit is above 0 for one kind of trouble: its features, their weights, and its bias.
    units = [(outside, [1.0] * len(outside), 0.0)]
    units += [(own, [-1.0] * len(own), 0.5) for own in levels.values()]
    if ties := owner.relations:
        tied = [plain[index] for index in ties.features]
        for slopes, centre in zip(ties.weights, ties.centres, strict=True):
            units += [(tied, [side * s for s in slopes], -side * centre - 1) for side in (1, -1)]
    weights = np.zeros((len(pieces), len(units)))
    for column, (rows, slopes, _) in zip(weights.T, units, strict=True):
        column[rows] = slopes
    troubles = Layer(weights, np.array([bias for *_, bias in units]), "relu")
    total = Layer(np.ones((len(units), 1)), np.zeros(1), "linear")
    sources, knots_of, values_of = zip(*pieces, strict=True)
    piecewise = Piecewise(np.array(sources), np.array(knots_of, float), np.array(values_of, float))
    return features, Network((troubles, total), piecewise)
