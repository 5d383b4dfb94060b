"""What a kind of output decides, and all of a table's outputs together."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from trainers.arrays import Array

LARGEST_EXPONENT = 300.0  # whose power can still be squared

Scores = Sequence[Mapping[str, float | None]]
"""One job's metrics, per output."""

Metrics = dict[str, dict[str, float | None]]
"""{target: {metric: value}}, in the user's units. A metric is None where it is not defined."""


def main_metric(metrics: Mapping[str, Any]) -> str:
    """The name of the one among an output's metrics by which models are compared."""
    return "log_loss" if "log_loss" in metrics else "rmse"


@dataclass(frozen=True)
class Target(ABC):
    """One output. Its values are rows x its `columns`, with NaN in a row that lacks it.

    Families fit `encode(values)`, and blends are sums of that. All else is in the user's units.
    """

    name: str
    kind: ClassVar[str]

    @property
    def columns(self) -> list[str]:
        return [self.name]

    def encode(self, values: Array) -> Array:
        return values

    @abstractmethod
    def decode(self, fitted: Array) -> Array:
        """It may overwrite `fitted`."""

    @abstractmethod
    def errors(self, actual: Array, predicted: Array) -> Array:
        """One per row. Trials are ranked by their root mean square."""

    def reported_errors(self, actual: Array, predicted: Array) -> Array:
        """The same, but behind the main metric."""
        return self.errors(actual, predicted)

    @abstractmethod
    def stretched(self, actual: Array, predicted: Array, factor: float) -> Array:
        """Predictions whose errors are this many times as large."""

    @abstractmethod
    def sums(self, actual: Array, predicted: Array, origin: float) -> Array:
        """Sums over rows without gaps, which add up across folds. `origin` is a typical value."""

    @abstractmethod
    def metrics(self, sums: Array) -> dict[str, float | None]: ...

    def baseline(self, values: Array) -> Array:
        """The best answer that knows these training values and no input."""
        return np.asarray(values.mean(axis=0))


class Targets(tuple[Target, ...]):
    """Each method is that of `Target`, for arrays with all the outputs' columns side by side."""

    @property
    def names(self) -> list[str]:
        return [target.name for target in self]

    @property
    def columns(self) -> list[str]:
        return [column for target in self for column in target.columns]

    @property
    def plain(self) -> bool:
        """Whether families fit every output in its own units."""
        return all(target.kind == "number" for target in self)

    @property
    def labels(self) -> Array:
        """For each output, whether it is a class."""
        return np.array([target.kind == "label" for target in self], bool)

    @property
    def classes(self) -> Array:
        """For each column, the position of its label; -1 for a number's."""
        return np.where(self.labels[self.owners], self.owners, -1)

    @cached_property
    def owners(self) -> Array:
        """For each column, the position of its output."""
        return np.repeat(np.arange(len(self)), [len(t.columns) for t in self])

    @cached_property
    def places(self) -> list[slice]:
        ends = np.cumsum([len(target.columns) for target in self]).tolist()
        return [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]

    @property
    def starts(self) -> list[int]:
        """Each output's first column."""
        return [place.start for place in self.places]

    def each(self, *tables: Array) -> Iterator[Any]:
        """Each output, followed by its columns of the tables."""
        for target, place in zip(self, self.places, strict=True):
            yield target, *(table[..., place] for table in tables)

    def known(self, y: Array) -> Array:
        """Rows x outputs: whether the row has the output."""
        return ~np.isnan(y[:, self.starts])

    def encode(self, y: Array) -> Array:
        return np.hstack([target.encode(own) for target, own in self.each(y)])

    def decode(self, fitted: Array) -> Array:
        """In place, so that plain numbers cost nothing."""
        for target, own in self.each(fitted):
            own[:] = target.decode(own)
        return fitted

    def errors(self, actual: Array, predicted: Array) -> Array:
        return np.column_stack([t.errors(*own) for t, *own in self.each(actual, predicted)])

    def reported_errors(self, actual: Array, predicted: Array) -> Array:
        parts = self.each(actual, predicted)
        return np.column_stack([target.reported_errors(*own) for target, *own in parts])

    def stretched(self, actual: Array, predicted: Array, factors: Array) -> Array:
        parts = zip(self.each(actual, predicted), factors, strict=True)
        return np.hstack([target.stretched(*own, factor) for (target, *own), factor in parts])

    def origins(self, y: Array) -> Array:
        """Each output's first value."""
        firsts = y[self.known(y).argmax(axis=0), self.starts]
        return np.nan_to_num(firsts)

    def sums(self, actual: Array, predicted: Array, origins: Array | None = None) -> Array:
        """A column per output, padded with zeros to the longest."""
        origins, known = self.origins(actual) if origins is None else origins, self.known(actual)
        each = [
            target.sums(ours[known[:, index]], theirs[known[:, index]], origins[index])
            for index, (target, ours, theirs) in enumerate(self.each(actual, predicted))
        ]
        sums = np.zeros((max(map(len, each)), len(each)))
        for column, own in zip(sums.T, each, strict=True):
            column[: len(own)] = own
        return sums

    def metrics(self, sums: Array) -> Metrics:
        return {target.name: target.metrics(sums[:, i]) for i, target in enumerate(self)}

    def measure(self, actual: Array, predicted: Array) -> Metrics:
        return self.metrics(self.sums(actual, predicted))

    def baseline(self, y: Array) -> Array:
        """NaN for an output that no row has."""
        present = ((target, own[~np.isnan(own[:, 0])]) for target, own in self.each(y))
        return np.concatenate(
            [t.baseline(own) if len(own) else np.full(own.shape[1], np.nan) for t, own in present]
        )
