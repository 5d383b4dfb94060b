"""A model together with the rows behind it, which is what every decision starts from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from orchestrator.data.read.columns import listing
from orchestrator.decide.curvature import AliasedCurvature, find_aliased_curvature
from orchestrator.decide.evidence import Evidence
from orchestrator.decide.factors import Factors, build_factors
from orchestrator.model.model import Model
from orchestrator.model.predictor import USUAL_LEVEL
from orchestrator.model.rows import Sample
from trainers.arrays import Array
from trainers.targets.base import Targets
from trainers.targets.label import Label
from trainers.targets.number import Number

_UNSURE = 0.4  # how far a class's probability is doubted, so that a safe one is 0.9


@dataclass(frozen=True)
class Study:
    """`weak` names the outputs of which the model explains next to nothing."""

    model: Model
    sample: Sample
    weak: list[str] = field(default_factory=list)
    is_public: bool = False  # whether what is derived from it goes into the report

    @property
    def targets(self) -> Targets:
        return self.model.predictor().targets

    @cached_property
    def evidence(self) -> Evidence:
        factors = build_factors(self.model.schema, self.sample, self.is_public)
        rows = factors.decode(self.sample.x[self.sample.trained])
        return Evidence(factors, rows, self.model.schema.relations)

    def build_output_evidence(self, column: int) -> Evidence | None:
        """Return the evidence of the rows that have this output column, if some lack it."""
        has_value = ~np.isnan(self.sample.y[self.sample.trained, column])
        if self.sample.excluded is not None:
            has_value |= ~np.isnan(self.sample.excluded[self.sample.trained, column])
        is_sparse = has_value.any() and not has_value.all()
        return replace(self.evidence, rows=self.evidence.rows[has_value]) if is_sparse else None

    @cached_property
    def curvature(self) -> AliasedCurvature | None:
        y = self.sample.y[self.sample.trained]
        return find_aliased_curvature(self.factors, self.evidence.rows, y, self.targets)

    @property
    def factors(self) -> Factors:
        return self.evidence.factors

    @property
    def level(self) -> float:
        """The share of true values that the intervals hold: less than usual on very few rows."""
        return min(USUAL_LEVEL, self.model.predictor().widest_level)

    def predict(self, settings: Array) -> Array:
        return self.model.predictor().predict(self.factors.encode(settings))

    def bounds(self, settings: Array, predicted: Array) -> Array:
        """Low and high, each as points x the outputs' columns."""
        ends = np.array([predicted - _UNSURE, predicted + _UNSURE])
        if self.targets.labels.all():
            return ends
        widths = self.model.predictor().half_widths(self.factors.encode(settings), self.level)
        for width, (target, own, out) in zip(
            widths.T, self.targets.each(predicted, ends), strict=True
        ):
            if isinstance(target, Number):
                out[:] = target.moved(own, -width), target.moved(own, width)
        return ends

    @property
    def telling_columns(self) -> list[str]:
        """The outputs' columns, but for the first of two classes, which the other tells."""
        own = ((t.columns, isinstance(t, Label) and len(t.classes) == 2) for t in self.targets)
        return [name for columns, paired in own for name in columns[paired:]]

    def reliance(self, outputs: Iterable[str]) -> Array:
        """For each factor, the largest importance that it has for any of these outputs."""
        factors, importance = self.factors, self.model.importance
        columns = [*map(factors.get_column, range(len(factors.each)))]
        shares = [[importance.get(name, {}).get(c, 0.0) for c in columns] for name in outputs]
        largest = np.max([[0.0] * len(columns), *shares], axis=0)
        for derivation in factors.derivations:
            largest[[*derivation.sources]] += largest[derivation.target]
        return np.asarray(largest)

    @cached_property
    def leading_inputs(self) -> list[int]:
        """The positions of the factors that can be set, by how much any output relies on each."""
        order = (-self.reliance(self.targets.names)).argsort(kind="stable")
        return [int(index) for index in order if not self.factors.is_derived[index]]

    def cautions(self, outputs: list[str]) -> list[str]:
        weak = [name for name in outputs if name in self.weak]
        curved = [name for name in outputs if self.curvature and name in self.curvature.outputs]
        notes = [self.curvature.describe(self.factors, curved)] if self.curvature and curved else []
        return notes + [
            f"The model explains next to nothing of {listing(weak)}, so trust nothing here about "
            "that. Add rows or inputs."
        ] * bool(weak)
