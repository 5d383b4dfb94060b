"""What every family's training gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from trainers.arrays import Array
from trainers.record import Record


@dataclass(frozen=True)
class Fitted(ABC):
    """A predictor on raw inputs. `record` tells how it was trained, and is stored apart."""

    record: Record = field(default_factory=Record, kw_only=True, compare=False, repr=False)

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """Map rows x inputs to rows x outputs, in float64."""

    def to_arrays(self) -> dict[str, Array]:
        """Named plain arrays, as the ledger and the model file store them."""
        return {name: array for name, array in vars(self).items() if name != "record"}

    def count_parameters(self) -> int:
        """Return how many real numbers it stores; for a plain network, its weights and biases."""
        return sum(array.size for array in self.to_arrays().values() if array.dtype.kind == "f")

    @property
    @abstractmethod
    def work(self) -> int:
        """About how many multiplications' worth of time one row's prediction takes."""

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back from its arrays."""
        return True


def numbered(*parts: Fitted) -> dict[str, Array]:
    """The arrays of several predictors, each with its number in front."""
    stored = enumerate(part.to_arrays() for part in parts)
    return {f"{index}.{name}": array for index, each in stored for name, array in each.items()}


def by_number(arrays: Mapping[str, Array]) -> list[dict[str, Array]]:
    parts: dict[int, dict[str, Array]] = {}
    for key, array in arrays.items():
        index, dot, name = key.partition(".")
        if dot:
            parts.setdefault(int(index), {})[name] = array
    return [parts[index] for index in range(len(parts))]
