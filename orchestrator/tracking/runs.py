"""What each MLflow run should hold, worked out from the ledger alone.

The same ledger always gives the same runs, timestamps included, so that writing one twice
changes nothing.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from orchestrator.model.schema import Schema
from orchestrator.records.conclusions import Conclusion, Final, Summary
from orchestrator.records.jobs import Job, Outcome, Trial
from orchestrator.records.scores import Scorer
from orchestrator.store.job_logs import get_log_name, get_log_text
from orchestrator.store.ledger import Ledger
from orchestrator.tracking.run_record import (
    KEY_TAG,
    MAX_NAME_LENGTH,
    ORDER_TAG,
    PARENT_KEY,
    SUPERSEDED,
    SWEEP_TAG,
    TABLE_TAG,
    Point,
    Run,
    build_curve_points,
    build_metric_names,
    build_output_points,
    build_points,
    format_as_code_block,
    format_values,
    to_milliseconds,
)
from trainers.arrays import Shape
from trainers.families.base import Family
from trainers.families.catalogue import get_family_name
from trainers.families.dense.family import Dense
from trainers.outside import short_name
from trainers.settings import Settings

type RunBuilders = dict[str, Callable[[], Run]]
"""By key. A run is built only when it is to be written."""

_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED"}
_FIXED_OPTIONS = (
    *("recipe", "recipes", "test_size", "group", "time_column", "lags", "horizon", "weights"),
)
_TRIAL_CURVES = ("fitness", "loss")
_TRIAL_CURVE_POINTS = 16
# A network's optional features, and the value that turns each off.
_DISABLED_VALUES = {
    name: value
    for name, value in Settings().model_dump(mode="json").items()
    if value in (0, [], "none")
}


def create_run_source(ledger: Ledger, common_tags: Mapping[str, str]) -> SweepRuns:
    """Return the runs of the sweep or comparison in `ledger`, each with the `common_tags`."""
    return (ComparisonRuns if ledger.facts().kind == "compare" else SweepRuns)(ledger, common_tags)


def _get_trial_key(number: int, seed: int = 0) -> str:
    return f"trial-{number}-{seed}" if seed else f"trial-{number}"


class SweepRuns:
    """The runs of one sweep: a parent, and under it each seed of each trial and each finalist."""

    metric_prefix = "val"  # of the rows on which the children are scored

    def __init__(self, ledger: Ledger, common_tags: Mapping[str, str]) -> None:
        self._ledger, self.common_tags = ledger, common_tags
        self.facts = facts = ledger.facts()
        self.id = facts.id
        table = re.sub(r"[^\w-]+", "-", facts.table).strip("-")[:MAX_NAME_LENGTH]
        self.name = f"{table or 'table'}-{self.id[:8]}"
        self.metric_names = build_metric_names(facts.targets)
        self.schema = schema = Schema.from_json(facts.schema)
        self._scorer = Scorer.from_json(schema.outputs, facts.scorer) if facts.scorer else None
        self._fold_count, row_count = facts.data["folds"], facts.data["training_rows"]
        self._shape = Shape(row_count, len(schema.features), len(schema.outputs.columns), row_count)
        self._marks: dict[str, dict[str, str]] = {}  # by key, the tags of the winning runs

    @property
    def has_order_tags(self) -> bool:
        """False for a comparison, and for a sweep whose earlier format logged runs without them."""
        return self.facts.kind == "sweep" and self._ledger.format >= 6

    def build_parent(self, status: str, conclusion: Conclusion | None) -> Run:
        """The run of the whole sweep. Its results gain one step each time it is extended."""
        facts, points = self.facts, self._build_result_points(conclusion) if conclusion else []
        tags: dict[str, Any] = {"swarmfit.command": facts.command, TABLE_TAG: facts.table_digest}
        if isinstance(conclusion, Summary):
            points += self.build_model_points(conclusion)
            tags |= {f"best.{k}": v for k, v in self.build_model_params(conclusion).items()}
            tags |= {"picked": conclusion.picked, "lineage": conclusion.describe_lineage() or None}
            tags["test_by"] = "cross-validation" if conclusion.split.cross_validated else None
            for target, matrix in conclusion.confusion.items():
                tags[f"confusion.{self.metric_names[target]}"] = asdict(matrix)
        tags["mlflow.note.content"] = self._build_note(conclusion)
        tags[ORDER_TAG] = "1 9"  # after the winners, so that the report is one click away
        ends = [span.started + span.seconds for span in self._ledger.spans()]
        failed = self._ledger.list_jobs(failed_only=True)
        return Run(
            PARENT_KEY,
            self.name,
            _STATUS.get(status, "KILLED"),
            to_milliseconds(facts.created),
            to_milliseconds(max([facts.created, *ends])),
            format_values(self._get_fixed_options()),
            self._build_tags(PARENT_KEY, facts.kind, tags),
            points,
            f"{status} {conclusion.selection if conclusion else 0} {len(ends)}",
            self._describe_dataset(),
            _collect_failure_logs([each for each in failed if each.job.role != "trial"]),
        )

    def build_model_points(self, summary: Summary) -> list[Point]:
        """Return the training, validation and test metrics of the chosen model."""
        parts = {"train": summary.training, "val": summary.validation, "test": summary.test}
        names, step = self.metric_names, summary.selection - 1
        return [p for k, v in parts.items() for p in build_output_points(k, v, names, step)]

    def build_model_params(self, summary: Summary) -> dict[str, str]:
        """Return the trial, seed and settings of the winner, or of the teacher of most weight."""
        trial = self._ledger.trial(summary.best.trial)
        return self._build_params(trial, trial.settings, summary.best.seed)

    def describe_model(self, summary: Summary) -> list[str]:
        """Return lines that say what the model is, and which seed was best for each output."""
        lines = [summary.why]
        if summary.best.job and (outcome := self._ledger.outcome(summary.best.job)):
            lines += [f"Winner: {self._name_seed(summary.best.trial, outcome.job)}"]
        lines += (
            [f"Made from: {summary.describe_lineage()}"]
            if summary.picked != "single" and summary.lineage
            else []
        )
        for output, seed in summary.best_by_output.items():
            if outcome := self._ledger.outcome(seed.key):
                lines.append(f"Best for {output}: {self._name_seed(seed.trial, outcome.job)}")
        return lines

    def list_trial_runs(self, start: int) -> dict[int, RunBuilders]:
        """Return the runs of each finished trial whose number is at least `start`."""
        return {
            number: {
                _get_trial_key(number, seed): partial(self._build_trial_seed, number, seed)
                for seed in range(self._count_seeds(number, state))
            }
            for number, state in self._ledger.decided(start).items()
        }

    def _count_seeds(self, number: int, state: str) -> int:
        """A trial that ended at its first job has one run."""
        if state == "failed":
            first_job = self._ledger.outcomes(number)[:1]
            state = "complete" if first_job and not first_job[0].error else state
        # A ledger before format 6 has no scorer, and so only each trial's pooled score.
        return self.facts.repeats if state == "complete" and self._scorer else 1

    def list_selection_runs(self, conclusion: Conclusion) -> RunBuilders:
        """Return the runs that `conclusion` adds or changes, those of earlier ones included."""
        assert isinstance(conclusion, Summary)
        builders: RunBuilders = {}
        for summary in self._ledger.list_conclusions()[: conclusion.selection]:
            assert isinstance(summary, Summary)
            is_current = summary.selection == conclusion.selection
            keys = _get_finalist_keys(summary)
            for final in summary.finals:
                arguments = final, keys[final.key], conclusion.selection - 1, is_current
                builders[keys[final.key]] = partial(self._build_finalist, *arguments)
            self._marks = {}
            for job_key, tags in _mark_winners(summary).items():
                if job_key not in keys:
                    job = self._get_outcome(job_key).job
                    seed = job.index // self._fold_count
                    keys[job_key] = _get_trial_key(job.trial, seed)
                    builders[keys[job_key]] = partial(self._build_trial_seed, job.trial, seed)
                self._marks[keys[job_key]] = tags
        return builders

    def _build_trial_seed(self, number: int, seed: int) -> Run:
        trial, key = self._ledger.trial(number), _get_trial_key(number, seed)
        jobs = [e for e in self._ledger.outcomes(number) if e.job.index // self._fold_count == seed]
        if trial.state == "stopped" or (jobs and jobs[0].error):
            jobs = jobs[:1]  # whether others had started depends on timing
        error = next((job.error for job in jobs if job.error), None)
        if trial.duplicate_of is not None:
            error = f"Skipped, since trial {trial.duplicate_of} failed with the same settings."
        points = build_points({"seconds": sum(job.seconds for job in jobs)})
        points += self._score_trial_seed(trial, jobs)
        shown = self._get_shown_jobs(jobs)[:1] or jobs[:1]
        points += [
            p for j in shown for p in build_curve_points(j, _TRIAL_CURVES, _TRIAL_CURVE_POINTS)
        ]
        tags = {"trial": number, "seed": seed, "state": trial.state, "error": error}
        tags["worker"] = next((job.worker for job in shown), None) or None
        suffix = "" if trial.state == "complete" else f" ({trial.state})"
        run = Run(
            key,
            self._build_name(trial, trial.settings, seed) + suffix,
            "FAILED" if error else "FINISHED",
            *self._get_period(jobs),
            self._build_params(trial, trial.settings, seed),
            self._build_tags(key, "trial", tags),
            points,
            "failed" * (trial.state == "failed"),  # a lost job's retry may still complete it
            files=_collect_failure_logs(jobs),
        )
        return self._apply_marks(run)

    def _get_shown_jobs(self, jobs: Sequence[Outcome]) -> list[Outcome]:
        """Return those of a seed's `jobs` that its `score` and its metrics are from."""
        fold, is_one_fold = self.facts.selection_fold, self.facts.scores_one_fold
        return [each for each in jobs if not is_one_fold or each.job.fold == fold]

    def _score_trial_seed(self, trial: Trial, jobs: Sequence[Outcome]) -> list[Point]:
        scores, metrics = {"score": trial.score}, trial.metrics
        if trial.state == "stopped":  # it saw one fold, so it must not sort among whole scores
            scores = {"first_fold_score": trial.score}
        elif trial.state == "complete" and self._scorer:
            sums = _add_sums(self._get_shown_jobs(jobs))
            scores, metrics = {"score": self._scorer.score(sums)}, self._scorer.metrics(sums)
            if self.facts.scores_one_fold and self._fold_count > 1:
                scores["cv_score"] = self._scorer.score(_add_sums(jobs))
        return build_points(scores) + build_output_points("val", metrics, self.metric_names)

    def _build_finalist(self, final: Final, key: str, step: int, is_current: bool) -> Run:
        is_one_fold = self._get_outcome(final.key).job.fold >= 0
        score_name = "fold_score" if is_one_fold else "cv_score"
        if self._fold_count == 1 or is_one_fold == self.facts.scores_one_fold:
            score_name = "score"
        run = self._build_final_seed(final, key, "finalist" if is_current else SUPERSEDED)
        # A superseded finalist can no longer win, so it must not sort above the winner.
        points = [*run.points, (score_name, step, final.score if is_current else math.nan)]
        return self._apply_marks(
            replace(run, points=points, revision=SUPERSEDED * (not is_current))
        )

    def _build_final_seed(self, final: Final, key: str, kind: str) -> Run:
        outcome, trial = self._get_outcome(final.key), self._ledger.trial(final.trial)
        metrics = final.validation or final.test
        points = build_points({"seconds": outcome.seconds})
        points += build_output_points(self.metric_prefix, metrics, self.metric_names)
        points += build_curve_points(outcome, outcome.record.get("curves", ()))
        tags = {"trial": final.trial, "seed": final.seed, "variant": final.label}
        return Run(
            key,
            self._build_name(trial, outcome.job.settings, final.seed),
            "FINISHED",
            *self._get_period([outcome]),
            self._build_params(trial, outcome.job.settings, final.seed),
            self._build_tags(key, kind, tags | {"worker": outcome.worker or None}),
            points,
        )

    def _apply_marks(self, run: Run) -> Run:
        """Add the winners' tags, and the sort key that lists them before the other scored runs."""
        marks = self._marks.get(run.key, {})
        scores = [value for name, _, value in run.points if name == "score"]
        group = 0 if "winner" in marks else 1 if marks else 2 if scores else 3
        # Tags sort as text. The arctangent gives any score the same number of digits.
        order = f"{group} {2 + math.atan(scores[0]) if scores else 0:.15f}"
        revision = json.dumps(marks)[:1000] if marks else run.revision
        return replace(run, tags=run.tags | marks | {ORDER_TAG: order}, revision=revision)

    def _get_outcome(self, key: str) -> Outcome:
        if (outcome := self._ledger.outcome(key)) is None:
            raise LookupError(f"the ledger lacks job {key}")
        return outcome

    def _name_seed(self, number: int, job: Job) -> str:
        seed = job.get_seed_number(self._fold_count, self.facts.repeats)
        return self._build_name(self._ledger.trial(number), job.settings, seed)

    def _build_name(self, trial: Trial, settings: Family, seed: int) -> str:
        """Such as "ipso h6 seed 2". Only beyond a grid's first pass does it need the trial."""
        if trial.label:
            return f"{trial.label[:MAX_NAME_LENGTH]} seed {seed}"
        is_student = settings.region.name == "compact"
        kind = "compact" if is_student else trial.recipe or short_name(get_family_name(settings))
        size = f" h{settings.units(self._shape)}" if isinstance(settings, Dense) else ""
        suffix = "" if is_student or trial.grid_pass == 0 else f" trial {trial.number}"
        return f"{kind[:MAX_NAME_LENGTH]}{size} seed {seed}{suffix}"

    def _build_params(self, trial: Trial, settings: Family, seed: int | None) -> dict[str, str]:
        """Only the settings that affect this training."""
        params = settings.get_used_settings()
        if not settings.is_distilled:  # a plug-in's names are its own
            params = {k: v for k, v in params.items() if _DISABLED_VALUES.get(k, ...) != v}
        if hidden := settings.units(self._shape):
            params = params | {"hidden": hidden, "hidden_offset": None}
        recipe = (trial.recipe or trial.label or None) if settings == trial.settings else None
        identity = {"recipe": recipe, "family": get_family_name(settings), "trial": trial.number}
        return format_values(params | identity | {"seed": seed})

    def _build_tags(self, key: str, kind: str, tags: Mapping[str, Any]) -> dict[str, str]:
        own = {SWEEP_TAG: self.id, KEY_TAG: key, "kind": kind}
        source = {"mlflow.source.name": "swarmfit", "mlflow.source.type": "LOCAL"}
        return format_values({**self.common_tags, **own, **source, **tags})

    def _get_period(self, jobs: Sequence[Outcome]) -> tuple[int, int]:
        spans = [(job.started, job.started + job.seconds) for job in jobs if job.started]
        starts, ends = zip(*spans or [(self.facts.created, self.facts.created)], strict=True)
        return to_milliseconds(min(starts)), to_milliseconds(max(ends))

    def _build_result_points(self, conclusion: Conclusion) -> list[Point]:
        values = {name: getattr(conclusion, name) for name in ("trials", "jobs", "failed_jobs")}
        for name, metrics in conclusion.baselines.items():
            values |= {
                f"{name}_baseline_{key}/{self.metric_names[target]}": own.get(key)
                for target, own in metrics.items()
                for key in ("rmse", "log_loss", "accuracy")
            }
        return build_points(values, conclusion.selection - 1)

    def _get_fixed_options(self) -> dict[str, Any]:
        """MLflow never lets a param change, so only what a resumed sweep keeps is one."""
        config, data = self.facts.config, self.facts.data
        options = {name: config.get(name) or None for name in _FIXED_OPTIONS}
        options |= {name: data.get(name) for name in ("rows", "inputs", "targets", "split")}
        return options | {"table": self.facts.table, "seed": config.get("seed")}

    def _describe_dataset(self) -> dict[str, str]:
        """What MLflow keeps of a table: none of its cells."""
        facts = self.facts
        return {
            "name": facts.table[:MAX_NAME_LENGTH],
            "digest": facts.table_digest,
            "source_type": "local",
            "source": json.dumps({"uri": next(iter(facts.config.get("table", ())), facts.table)}),
            "profile": json.dumps({"num_rows": facts.data["rows"]}),
        }

    def _build_note(self, conclusion: Conclusion | None) -> str:
        lines = [self.facts.command]
        if isinstance(conclusion, Summary):
            lines += ["", *self.describe_model(conclusion)]
        renamed = {target: name for target, name in self.metric_names.items() if name != target}
        if renamed:
            lines += ["", "Outputs in metric names:"]
            lines += [f"{name} = {target}" for target, name in renamed.items()]
        return format_as_code_block(lines)


class ComparisonRuns(SweepRuns):
    """Under the parent, each variant and each of its seeds. More seeds change every variant."""

    metric_prefix = "test"

    def list_trial_runs(self, start: int) -> dict[int, RunBuilders]:
        return {}

    def list_selection_runs(self, conclusion: Conclusion) -> RunBuilders:
        builders: RunBuilders = {
            _get_trial_key(trial.number): partial(self._build_variant, trial, conclusion.selection)
            for trial in self._ledger.trials()
        }
        for final in conclusion.finals:
            key = f"{final.key}-{final.trial}"  # variants with equal settings share their jobs
            builders[key] = partial(self._build_variant_seed, final, key)
        return builders

    def _build_variant(self, trial: Trial, selection: int) -> Run:
        key, step = _get_trial_key(trial.number), selection - 1
        points = build_points({"score": trial.score, "seconds": trial.seconds}, step)
        return Run(
            key,
            trial.label[:MAX_NAME_LENGTH],
            "FAILED" if trial.state == "failed" else "FINISHED",
            *self._get_period([]),
            self._build_params(trial, trial.settings, None),
            self._build_tags(key, "variant", {"trial": trial.number, "state": trial.state}),
            points + build_output_points("test", trial.metrics, self.metric_names, step),
            str(selection),
        )

    def _build_variant_seed(self, final: Final, key: str) -> Run:
        run = self._build_final_seed(final, key, "seed")
        return replace(run, points=run.points + build_points({"score": final.score}))


def _get_finalist_keys(summary: Summary) -> dict[str, str]:
    """Return each finalist's run key by its job key. Before format 6 that was its position."""
    positions = enumerate(summary.finals)
    return {f.key: f.key if summary.seed_count else f"seed-{index}" for index, f in positions}


def _mark_winners(summary: Summary) -> dict[str, dict[str, str]]:
    """Return, by job key, the tags of the winner and of each output's best seed."""
    outputs = defaultdict(list)
    for output, seed in summary.best_by_output.items():
        outputs[seed.key].append(output)
    marks = {key: format_values({"best_for": ", ".join(names)}) for key, names in outputs.items()}
    finalists = (final.key for final in summary.finals if final.seed == summary.best.seed)
    if winner := summary.best.job or next(finalists, None):
        marks[winner] = marks.get(winner, {}) | {"winner": "true"}
    return marks


def _add_sums(jobs: Sequence[Outcome]) -> Any:
    return np.sum([job.sums for job in jobs if job.sums is not None], axis=0)


def _collect_failure_logs(jobs: Sequence[Outcome]) -> dict[str, str]:
    return {get_log_name(job): get_log_text(job) for job in jobs if job.error}
