"""What a kind of model must say and do to take part in a sweep."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from trainers.arrays import Array, Shape
from trainers.devices import using
from trainers.diagnose import Diagnosis
from trainers.fitted.base import Fitted
from trainers.fitted.parts import Parts
from trainers.network.threads import Threads, job_threads
from trainers.preprocess.line import ridge
from trainers.ranges import Pick, Values
from trainers.record import Record
from trainers.settings import Sampling
from trainers.targets.base import Scores

# Seconds on one recent core. Slower machines scale these, and each family's own, about alike.
CALL = 8e-6  # one trip through a Python loop
CELL = 1e-8  # scaling and tiling one cell of the table
MULTIPLY = 1e-11  # one weight on one row, in the kernels; BLAS takes twice that

_JOB = 7e-4
_CHECKED_ROWS = 10_000  # on which the record's training errors are measured


class Diverged(ArithmeticError):
    """Training left the weights not finite."""


@dataclass(frozen=True)
class Task:
    """The rows of one training, in raw units, and its means. `weights` have a mean of 1.

    `classes` numbers the label to which each column of y belongs, and is -1 for any other.
    """

    x: Array
    y: Array
    weights: Array | None
    rng: np.random.Generator
    threads: Threads
    device: str
    code: Mapping[str, Any]
    classes: Array | None = None

    @property
    def shape(self) -> Shape:
        return _shape(self.x, self.y)

    def of_rows(self, rows: Array) -> Task:
        weights = None if self.weights is None else self.weights[rows] / self.weights[rows].mean()
        return replace(self, x=self.x[rows], y=self.y[rows], weights=weights)


@dataclass(frozen=True)
class Region:
    """A part of a family's settings that is searched as one.

    `mark` holds the settings that put a trial in it. `starts` gives the picks of its first trials,
    by their place among all first trials. `savings` are (setting, least value): what to lower, in
    order, when a job costs too much. A `frequent` region gets twice the turns of the others.
    The default search has it only on tables that it `suits`.
    """

    name: str
    mark: Values
    draw: Callable[[Pick, Shape], Values]
    starts: Callable[[Shape], dict[int, Values]]
    savings: tuple[tuple[str, int], ...] = (("rows", 1000),)
    frequent: bool = False
    suits: Callable[[Shape], bool] = lambda _: True


class Family(Sampling):
    """A kind of model. Its fields are its settings, so one instance defines one training.

    >>> from trainers.families.linear import Linear
    >>> Linear(penalty=0).fit([[0], [1], [2]], [[1], [3], [5]], seed=0).predict([[3]]).round(3)
    array([[7.]])
    """

    regions: ClassVar[tuple[Region, ...]]
    seeds_differ: ClassVar[bool] = True  # enough for a blend to gain from several
    holds_rows: ClassVar[bool] = False  # as `Fitted.holds_rows` will say
    is_distilled: ClassVar[bool] = False  # whether `fit` returns a student of what it trains

    def fit(
        self,
        x: Array,
        y: Array,
        seed: int,
        *,
        weights: Array | None = None,
        threads: int = 1,
        device: str = "cpu",
        code: Mapping[str, Any] | None = None,
        classes: Array | None = None,
    ) -> Fitted:
        """Train on rows x inputs and rows x outputs. `threads` changes only the time.

        `weights` has a positive number per row, and `code` what the settings name of users' own.
        """
        [fitted] = self.fit_many(
            x,
            y,
            [seed],
            weights=weights,
            threads=threads,
            device=device,
            code=code,
            classes=classes,
        )
        return fitted

    def fit_many(
        self,
        x: Array,
        y: Array,
        seeds: Sequence[int],
        folds: Sequence[Array] | None = None,
        *,
        weights: Array | None = None,
        threads: int = 1,
        device: str = "cpu",
        code: Mapping[str, Any] | None = None,
        classes: Array | None = None,
    ) -> list[Fitted]:
        """What `fit` gives for each seed, on the rows that its fold lists if there are folds.

        A GPU trains several of them at once.
        """
        x, y = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
        if x.ndim != 2 or y.ndim != 2 or len(x) != len(y) or not x.size or not y.size:
            raise ValueError(
                f"x and y must be non-empty tables with the same rows; got {x.shape} and {y.shape}."
            )
        jobs = list(zip(seeds, [None] * len(seeds) if folds is None else folds, strict=True))
        if folds is not None and not all(map(len, folds)):
            raise ValueError("Each fold must list at least one row.")
        fitted: list[Fitted] = []
        with job_threads(threads) as team, np.errstate(all="ignore"), using(device):
            step = self._at_once(_shape(x, y), device) if len(jobs) > 1 else 1
            for first in range(0, len(jobs), step):
                tasks = [
                    Task(*self._rows(x, y, weights, *job), team, device, code or {}, classes)
                    for job in jobs[first : first + step]
                ]
                pairs = zip(self._along_path(tasks), tasks, strict=True)
                fitted += [_with_errors(model, task) for model, task in pairs]
        return fitted

    def _rows(
        self, x: Array, y: Array, weights: Array | None, seed: int, rows: Array | None
    ) -> tuple[Array, Array, Array | None, np.random.Generator]:
        if rows is not None:
            x, y, weights = x[rows], y[rows], None if weights is None else weights[rows]
        rng, shape = np.random.default_rng(seed), _shape(x, y)
        self.check(shape)
        if (count := self.trained_rows(shape)) < len(x):
            rows = sample(len(x), count, rng)
            x, y, weights = x[rows], y[rows], None if weights is None else weights[rows]
        return x, y, None if weights is None else weights / weights.mean(), rng

    def gains_from_batching(self, shape: Shape) -> bool:
        """Whether `fit_many` on a GPU is quicker than one `fit` after another."""
        return False

    def _at_once(self, shape: Shape, device: str) -> int:
        """How many tasks on such a table `_fit_all` may be given."""
        return 1

    def _along_path(self, tasks: Sequence[Task]) -> Sequence[Fitted]:
        """A line carries a trend beyond the training rows, where most other models level off."""
        if self.path != "linear":
            return self._fit_all(tasks)
        lines = [ridge(task.x, task.y, task.weights) for task in tasks]
        left = [replace(t, y=t.y - line.predict(t.x)) for t, line in zip(tasks, lines, strict=True)]
        pairs = zip(lines, self._fit_all(left), strict=True)
        return [Parts.on_line(line, model) for line, model in pairs]

    def _fit_all(self, tasks: Sequence[Task]) -> Sequence[Fitted]:
        return [self._fit(task) for task in tasks]

    def seconds(self, shape: Shape) -> float:
        """Roughly how long a job takes on one core if it does not stop early. No clock is read."""
        outputs = round(shape.outputs / shape.parts)
        shape = replace(shape, rows=self.trained_rows(shape), outputs=outputs)
        cells = shape.rows * (shape.inputs + shape.outputs)
        return shape.parts * (_JOB + CELL * cells + self._seconds(shape))

    @abstractmethod
    def _fit(self, task: Task) -> Fitted: ...

    @abstractmethod
    def _seconds(self, shape: Shape) -> float:
        """The cost of `_fit` on `shape.rows` rows."""

    @property
    def region(self) -> Region:
        return self.regions[0]

    @property
    def weighs_evidence(self) -> bool:
        """Whether a job itself weighs many models, by a measure that needs no held-out rows."""
        return False

    @property
    def has_line(self) -> bool:
        """Whether its answers go on in a straight line beyond the training rows."""
        return self.path != "none"

    def for_outputs(self, outputs: Array) -> Self:
        """The settings for a model of just these outputs."""
        return self

    def check(self, shape: Shape) -> None:
        """Raise ValueError if these settings cannot train on such a table."""

    def trained_rows(self, shape: Shape) -> int:
        return min(shape.rows, self.rows or shape.rows)

    def allowance(self, shape: Shape) -> float:
        """How many times the usual cost of a job the search may spend on this one."""
        return 1.0

    def units(self, shape: Shape) -> int | None:
        """The size of the first hidden layer, if there is one."""
        return None

    def flat(self, changed_only: bool = False) -> Values:
        """The settings as they are shown and stored, which `settings_for` reads back."""
        return self.region.mark | self.model_dump(mode="json", exclude_defaults=changed_only)

    def get_used_settings(self) -> Values:
        """Return those of the `flat` settings that affect this training."""
        return self.flat()

    def describe(self) -> str:
        """The training in a few words."""
        changed = self.flat(changed_only=True)
        words = [f"{name} {brief(value)}" for name, value in changed.items() if name != "family"]
        return ", ".join([self.region.name, *words])

    @property
    def _path_in_words(self) -> str:
        return "" if self.path == "none" else f", path {self.path}"

    def diagnose(
        self, records: Sequence[Record], scores: Sequence[Scores], targets: Sequence[str]
    ) -> list[Diagnosis]:
        """What went wrong in some jobs with these settings, each with its scores on other rows."""
        return []


def _shape(x: Array, y: Array) -> Shape:
    return Shape(len(x), x.shape[1], y.shape[1], len(x))


def _with_errors(fitted: Fitted, task: Task) -> Fitted:
    step = -(-len(task.x) // _CHECKED_ROWS)
    errors = fitted.predict(task.x[::step]) - task.y[::step]
    rmse = np.sqrt(np.einsum("ij,ij->j", errors, errors) / len(errors))
    fitted.record["train_rmse"] = rmse.tolist()
    return fitted


def brief(value: object) -> str:
    """A setting's value, short enough for a table."""
    if isinstance(value, list | tuple):
        return ",".join(map(brief, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def sample(rows: int, count: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(rows, count, replace=False))
