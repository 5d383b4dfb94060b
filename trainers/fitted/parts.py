"""A sum of predictors, each of which answers for some of the outputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainers.arrays import Array
from trainers.fitted.base import Fitted, numbered
from trainers.fitted.network import Network


@dataclass(frozen=True)
class Parts(Fitted):
    """`answers` is parts x outputs, and marks the outputs that each part gives."""

    parts: tuple[Fitted, ...]
    answers: Array

    @classmethod
    def on_line(cls, line: Network, rest: Fitted) -> Parts:
        """`rest` has learnt what the line leaves."""
        every = np.ones((2, len(line.layers[-1].bias)), bool)
        return cls((line, rest), every, record=rest.record)

    def predict(self, x: Array) -> Array:
        total = np.zeros((len(x), self.answers.shape[1]))
        for part, outputs in zip(self.parts, self.answers, strict=True):
            total[:, outputs] += part.predict(x)
        return total

    @property
    def work(self) -> int:
        return sum(part.work for part in self.parts)

    @property
    def holds_rows(self) -> bool:
        return any(part.holds_rows for part in self.parts)

    def to_arrays(self) -> dict[str, Array]:
        return {"answers": self.answers} | numbered(*self.parts)


def summands(fitted: Fitted) -> Iterator[Fitted]:
    """What adds up to `fitted`, with each network widened to give every output."""
    if not isinstance(fitted, Parts):
        yield fitted
        return
    for part, outputs in zip(fitted.parts, fitted.answers, strict=True):
        places = np.eye(len(outputs))[outputs]
        for each in summands(part):
            yield each.mapped(places) if isinstance(each, Network) else each
