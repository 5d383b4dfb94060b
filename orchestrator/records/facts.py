"""What a ledger knows about its run as a whole."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

from trainers.ranges import Values

Kind = Literal["sweep", "fit", "compare"]
Status = Literal["running", "finished", "failed", "interrupted"]


@dataclass(frozen=True)
class Identity:
    """All on which finished jobs depend: options, a hash of each part, and one of the rows."""

    options: dict[str, Any]
    columns: dict[str, str]
    rows: str


@dataclass(frozen=True)
class MlflowContext:
    """The caller's active experiment and run. They hold for the options `uri` and `experiment`."""

    uri: str
    experiment: str
    experiment_id: str | None
    run_id: str | None


@dataclass(frozen=True)
class Facts:
    id: str
    kind: Kind
    created: float
    table: str
    targets: list[str]
    schema: dict[str, Any]  # as Schema.from_json reads it
    identity: Identity
    # Each call renews the rest.
    status: Status = "running"
    config: dict[str, Any] = field(default_factory=dict)  # as config.yaml has it
    data: dict[str, Any] = field(default_factory=dict)  # as `inspect --json` gives it
    command: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    first: Values | None = None  # for trial 0, from start_from
    backend: str | None = None  # that ran the latest jobs
    scorer: dict[str, Any] | None = None  # as Scorer.from_json reads it
    selection_fold: int = 0  # the fold on which seeds compete
    # Whether MLflow's `score` is from that fold alone. It never changes, so that runs compare.
    scores_one_fold: bool = False
    mlflow_context: MlflowContext | None = None

    @property
    def repeats(self) -> int:
        """The seeds of each trial. A comparison has final seeds only."""
        return 0 if self.kind == "compare" else int(self.config.get("repeats", 1))

    @property
    def metric(self) -> str:
        return str(self.config.get("metric", "rmse"))

    @property
    def table_digest(self) -> str:
        """Of the table's cells. Before format 5, of the columns that the run used."""
        used = sorted(own for part, own in self.identity.columns.items() if "column " in part)
        return str(self.data.get("digest") or hashlib.sha256(repr(used).encode()).hexdigest()[:16])
