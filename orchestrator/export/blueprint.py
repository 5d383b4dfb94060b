"""A model described once, in numbers and formulas that every export format can spell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orchestrator.errors import InputError
from orchestrator.export.inputs import Feature, Input, inputs_and_features
from orchestrator.export.unlike import UNLIKE, unlike_network
from orchestrator.model.model import Model
from orchestrator.model.predictor import USUAL_LEVEL
from trainers.arrays import Array
from trainers.fitted.base import Fitted
from trainers.fitted.network import Network
from trainers.fitted.parts import summands
from trainers.targets.base import LARGEST_EXPONENT, Target, Targets
from trainers.targets.label import FLOOR, Label
from trainers.targets.number import Number
from trainers.targets.relative import Relative

# In the arithmetic that Python, C, MATLAB and Excel share, give or take a function's name.
# z is a unit's weighted sum, and `squares` the sum of the squares of the layer's inputs.
FORMULAS = {
    "tanh": "tanh(z)",
    "sigmoid": "0.5 + 0.5 * tanh(0.5 * z)",
    "relu": "max(z, 0.0)",
    "linear": "z",
    "exponential": "exp(-max(-z, 0.0)) + max(z, 0.0)",
    "radial": "exp(-sqrt(max(z + squares, 0.0)))",
}

Members = Sequence[tuple[Network, Array]]
"""Networks that are added up, each times its share of every column."""


class Rule(NamedTuple):
    """From the networks' sum s for one column to the output, and on to its interval.

    v = gain * s + log_gain * log(max(s, 0) + FLOOR) + bias. If `raised`, the output is exp(v),
    and for a class, that over the total of the `classes` columns from `first`. It is then clipped.
    Its bounds are that -/+ h, or if raised, times exp(-/+ h), where h = width * exp(spread).
    """

    gain: float = 1.0
    log_gain: float = 0.0
    bias: float = 0.0
    raised: bool = False
    first: int = 0
    classes: int = 0
    low: float = -math.inf
    high: float = math.inf
    width: float = math.nan


@dataclass(frozen=True)
class Blueprint:
    """`members` and `spread` take the features, and `unlike` the checks.

    `missing` numbers count as NaN. Intervals hold a share `level`.
    """

    name: str
    inputs: list[Input]
    targets: Targets
    missing: list[float]
    features: list[Feature]
    members: Members
    rules: list[Rule]
    level: float
    spread: Members
    checks: list[Feature]
    unlike: Members

    floor, largest_exponent, least_unlike = FLOOR, LARGEST_EXPONENT, UNLIKE

    @property
    def outputs(self) -> list[str]:
        return self.targets.columns

    @property
    def labels(self) -> list[tuple[Label, int]]:
        """Each with its first column."""
        pairs = zip(self.targets, self.targets.starts, strict=True)
        return [(target, first) for target, first in pairs if isinstance(target, Label)]

    @property
    def sums(self) -> dict[str, Members]:
        return {"network": self.members, "spread": self.spread, "check": self.unlike}

    @property
    def title(self) -> str:
        count = len(self.members)
        return f"A swarmfit model: {f'a sum of {count} networks' if count > 1 else 'one network'}"

    @property
    def formulas(self) -> dict[str, str]:
        """Of the activations in use."""
        used = {layer.activation for network in self._networks for layer in network.layers}
        return {name: FORMULAS[name] for name in sorted(used)}

    @property
    def weights(self) -> int:
        return sum(array.size for each in self._networks for array in each.to_arrays().values())

    @property
    def _networks(self) -> list[Network]:
        return [network for members in self.sums.values() for network, _ in members]

    def require(self, what: str, needed: int, limit: int, medium: str) -> None:
        """Refuse a model that is too large for the format."""
        if needed > limit:
            single = "--pick single, or " if len(self.members) > 1 else ""
            raise InputError(
                f"This model needs {needed:,} {what}, and {medium} can carry {limit:,}. "
                f"Use {single}another --format; onnx carries the most."
            )


def describe(model: Model, pick: str | None, name: str, level: float | None = None) -> Blueprint:
    """Unless a `level` is asked for, a model that supports no usual interval has NaN for one."""
    predictor, (inputs, features) = model.predictor(pick), inputs_and_features(model.schema)
    targets, widths = predictor.targets, np.full(len(predictor.targets), np.nan)
    if level is not None or predictor.widest_level >= USUAL_LEVEL:
        widths = predictor.error_at(USUAL_LEVEL if level is None else level)
    checks, unlike = unlike_network(model.schema, inputs)
    spread = _networks([(predictor.spread, np.ones(len(targets)))] if predictor.spread else [])
    by_column = np.eye(len(targets))[:, targets.owners]
    return Blueprint(
        name,
        inputs,
        targets,
        [value for value in model.schema.missing_numbers if math.isfinite(value)],
        features,
        _networks(predictor.members),
        [
            rule
            for each in zip(targets, targets.starts, widths, strict=True)
            for rule in _rules(*each)
        ],
        level or USUAL_LEVEL,
        [(network.mapped(by_column), share @ by_column) for network, share in spread],
        checks,
        [(unlike, np.ones(1))],
    )


def _networks(members: Sequence[tuple[Fitted, Array]]) -> Members:
    found: Any = [(each, share) for fitted, share in members for each in summands(fitted)]
    if not all(isinstance(fitted, Network) for fitted, _ in found):
        raise InputError(
            "This model holds trees or kriging, and only networks can be exported. Export the "
            "compact model, which a sweep makes unless it is given --pick or a recipe."
        )
    return list(found)


def _rules(target: Target, first: int, width: float) -> list[Rule]:
    if isinstance(target, Label):
        biases = target.biases or [0.0] * len(target.classes)
        return [Rule(target.gain, target.log_gain, b, True, first, len(biases)) for b in biases]
    assert isinstance(target, Number)
    rule = Rule(low=target.low, high=target.high, width=width)
    return [
        rule._replace(bias=target.centre, raised=True) if isinstance(target, Relative) else rule
    ]
