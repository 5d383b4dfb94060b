"""What a folder holds, read from its ledger. It works while the sweep runs."""

import html
from dataclasses import asdict, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.config.uri import own_store, sqlite_uri
from orchestrator.files.folder import MODEL, REPORT, in_use
from orchestrator.records.conclusions import Best, Comparison, Summary
from orchestrator.records.facts import Kind, Status
from orchestrator.records.jobs import Trial, in_order, ranked
from orchestrator.store.ledger import Ledger
from orchestrator.store.remedies import with_commands
from trainers.targets.base import Metrics

if TYPE_CHECKING:
    import pandas as pd

    from orchestrator.model.model import Model


@dataclass(frozen=True)
class Standing:
    """Where a folder stands now, which may be beyond its latest conclusion."""

    kind: Kind
    status: Status
    trials: int
    jobs: int
    failed_jobs: int
    lost_jobs: int
    model: str | None
    report: str | None
    tracking_uri: str | None
    metric: str
    backend: str | None


@dataclass(frozen=True)
class TrackingStatus:
    """`message` is for the user. `uri` holds no credentials."""

    uri: str
    complete: bool
    message: str
    model_uri: str | None = None


@dataclass(frozen=True, repr=False)
class SweepResult:
    """What `sweep`, `fit`, `compare_recipes` and `load_result` give. A notebook shows its tables.

    >>> result = load_result("runs/first")
    >>> result.test["yield"]["r2"], result.best["settings"], result.leaderboard.head()
    """

    folder: Path
    standing: Standing
    conclusion: Summary | Comparison | None
    trials: list[Trial] = field(compare=False)
    tracking: TrackingStatus | None = None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints. docs/sweeps.md lists its keys."""
        chosen = asdict(self.conclusion) if self.conclusion else _so_far(self.trials)
        tracking = {"tracking": asdict(self.tracking)} if self.tracking else {}
        return asdict(self.standing) | chosen | asdict(self.standing) | tracking

    @property
    def best(self) -> dict[str, Any] | None:
        """The best trial and its settings, and the seed that won the finals."""
        return self.summary.get("best")

    @property
    def validation(self) -> Metrics | None:
        return self.summary.get("validation")

    @property
    def test(self) -> Metrics | None:
        return self.summary.get("test")

    @cached_property
    def model(self) -> Model:
        from orchestrator.store.models import load_model

        return load_model(self.folder)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row per trial, best first."""
        import pandas as pd

        return pd.DataFrame(leaderboard_rows(self.trials))

    @cached_property
    def grid(self) -> pd.DataFrame:
        """Per recipe and hidden size: the count, mean, std and best of its seeds' scores."""
        import pandas as pd

        return pd.DataFrame(self.summary.get("grid", []))

    def __repr__(self) -> str:
        now = self.standing
        return f"<SweepResult {self.folder}: {now.status}, {now.trials} trials, {now.jobs} jobs>"

    def _repr_html_(self) -> str:
        import pandas as pd

        lines = [repr(self)[1:-1]]
        if isinstance(chosen := self.conclusion, Summary):
            lines += [chosen.why, *(item.finding for item in chosen.diagnoses)]
        parts = [f"<p>{html.escape(line)}" for line in lines]
        test = "Cross-validated" if chosen and chosen.split.cross_validated else "Test"
        for title, metrics in ((test, self.test), ("Validation (optimistic)", self.validation)):
            if metrics:
                parts += [f"<h4>{title}</h4>", pd.DataFrame(metrics).T.to_html(na_rep="-")]
        if len(self.grid):
            parts += ["<h4>Recipes and sizes</h4>", self.grid.to_html(index=False, na_rep="-")]
        leaders = self.leaderboard.head(10).to_html(index=False, max_cols=12, na_rep="-")
        return "\n".join([*parts, "<h4>Best trials</h4>", leaders])


def load_result(folder: str | PathLike[str]) -> SweepResult:
    """Read a sweep, fit or comparison, finished or not.

    >>> load_result("runs/first").summary["status"]
    'finished'
    """
    with Ledger(Path(folder)) as ledger:
        facts, trials, conclusion = ledger.facts(), ledger.trials(), ledger.conclusion()
        was_killed = facts.status == "running" and not in_use(ledger.folder)
        tracked = facts.config["tracking_uri"] or sqlite_uri(own_store(ledger.folder))
        model, report = ledger.folder / MODEL, ledger.folder / REPORT
        standing = Standing(
            facts.kind,
            "interrupted" if was_killed else facts.status,
            len(trials),
            *ledger.job_counts(),
            ledger.lost_jobs(),
            str(model) if model.exists() else None,
            str(report) if report.exists() else None,
            None if facts.kind == "fit" else tracked,
            facts.metric,
            facts.backend,
        )
    conclusion = conclusion and with_commands(conclusion, facts, ledger.folder)
    return SweepResult(ledger.folder, standing, conclusion, trials)


def _so_far(trials: list[Trial]) -> dict[str, Any]:
    leader = next(iter(ranked(trials)), None)
    best = leader and asdict(Best(leader.number, None, leader.settings.flat(), leader.recipe))
    return {"picked": None, "best": best, "validation": leader and leader.metrics, "test": None}


def leaderboard_rows(trials: list[Trial]) -> list[dict[str, Any]]:
    """Complete trials best first, then the others: score, two metrics per output, settings."""
    return [
        {"trial": trial.number, "state": trial.state, "score": trial.score}
        | ({"label": trial.label} if trial.label else {})
        | ({"recipe": trial.recipe} if trial.recipe else {})
        | {
            f"{metric} {target}": values[metric]
            for metric in ("rmse", "r2", "log_loss", "accuracy")
            for target, values in (trial.metrics or {}).items()
            if metric in values
        }
        | {"seconds": trial.seconds}
        | trial.settings.flat()
        for trial in in_order(trials)
    ]
