"""What is known once a model is chosen, in the forms that the report and a paper share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestrator.data.prepare.dataset import Dataset
from orchestrator.decide.explain import Explanation, explain
from orchestrator.decide.study import Study
from orchestrator.records.conclusions import Summary
from orchestrator.report import training
from orchestrator.report.charts import Chart
from orchestrator.report.decisions import DRAWN_OUTPUTS, overlaid
from orchestrator.report.figures import Figures
from orchestrator.report.paper.methods import methods
from orchestrator.report.predictions import Predictions, plotted, thinned
from orchestrator.report.time_charts import build_time_charts
from orchestrator.selection.choice import Finals, RowPredictions
from orchestrator.store.ledger import Ledger
from trainers.arrays import Array
from trainers.network.threads import job_threads
from trainers.record import Record
from trainers.targets.relative import Relative

_INPUTS, _WORK = 12, 2e9  # of a brief explanation
_RIVAL_SEEDS = 15


@dataclass(frozen=True)
class Findings:
    ledger: Ledger
    summary: Summary
    data: Dataset
    finals: Finals
    predicted: RowPredictions
    study: Study

    @cached_property
    def methods(self) -> str:
        return methods(self.ledger, self.summary, self.data, self.finals.settings, self._finals[0])

    @cached_property
    def curves(self) -> list[Chart]:
        own, *others = (record.get("curves", {}) for record in self._finals)
        return training.curve_charts(own, others)

    @cached_property
    def explanation(self) -> Explanation:
        with job_threads(1):  # BLAS's threads would wait for the core that MLflow is loading on
            return explain(self.study, _WORK, _INPUTS)

    @cached_property
    def explained(self) -> list[str]:
        return self.explanation.shown[:DRAWN_OUTPUTS]

    @cached_property
    def unseen(self) -> list[tuple[Predictions, Array]]:
        """For each number that is drawn: its predictions of unseen rows, and which those are."""
        misses = self.predicted.unseen
        order = np.argsort(misses.rows)
        return self._drawn(misses.rows[order], misses.predicted[order])

    @cached_property
    def residuals(self) -> list[list[Chart]]:
        """For each of those numbers."""
        if not self.is_ordered:
            return [[output.residuals()] for output, _ in self.unseen]
        return [build_time_charts(self.data, output, rows) for output, rows in self.unseen]

    @property
    def is_ordered(self) -> bool:
        """Whether the order of the rows means anything."""
        return self.data.time is not None or self.data.split.in_order

    @property
    def figures(self) -> Figures:
        rows, found = self.data.split.development, self.explanation
        fitted = {each.title: each for each, _ in self._drawn(rows, self.predicted.fitted[rows])}
        unseen = "test" if self.predicted.test else "out of fold"
        return {
            "predicted": [
                output.among(fitted[output.title], unseen)
                for output, _ in self.unseen[:DRAWN_OUTPUTS]
            ],
            "residuals": [chart for own in self.residuals[:DRAWN_OUTPUTS] for chart in own],
            "training": self.curves,
            "effects": [overlaid(name, found.effects[name]) for name in self.explained],
        }

    def _drawn(self, rows: Array, predicted: Array) -> list[tuple[Predictions, Array]]:
        targets, actual, found = self.data.schema.outputs, self.data.y[rows], []
        relative = {target.name for target in targets if isinstance(target, Relative)}
        for name, column, known in (drawn := plotted(targets, actual)):
            own = thinned(known, len(drawn))
            pair = actual[own, column], predicted[own, column]
            found.append((Predictions(name, *pair, log=name in relative), rows[own]))
        return found

    @cached_property
    def _finals(self) -> list[Record]:
        """The records of the winner, and then of some other seeds with its settings."""
        finals = sorted(self.finals.peers, key=lambda seed: seed != self.finals.kept[0])
        outcomes = (self.ledger.outcome(final.key) for final in finals[: 1 + _RIVAL_SEEDS])
        return [outcome.record for outcome in outcomes if outcome]
