"""Reads and writes the runs of one experiment through MLflow's client."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

from orchestrator.config.tracking import is_reserved_tag
from orchestrator.errors import SwarmfitError
from orchestrator.tracking.run_record import KEY_TAG, PARENT_TAG, REVISION_TAG, Run
from orchestrator.tracking.saved_view import VIEW_TAG
from orchestrator.tracking.sqlite import add_children

_PAGE = 200  # runs in one answer, which a busy server must give within the timeout
# Without it the UI opens the experiment on its pages for language models.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Logged(NamedTuple):
    """What a store holds of one run."""

    key: str
    id: str
    status: str
    revision: str
    has_params: bool
    deleted: bool = False  # by a user, so that it is left alone

    def matches(self, run: Run) -> bool:
        return self.deleted or (self.status == run.status and self.revision == run.revision)


def open_experiment(client: MlflowClient, name: str, artifacts: str | None) -> str:
    """The id of the experiment, which is created when missing."""
    if not (experiment := client.get_experiment_by_name(name)):
        try:
            return client.create_experiment(name, artifacts, _EXPERIMENT_TAGS)
        except MlflowException:
            if not (experiment := client.get_experiment_by_name(name)):  # or another sweep won
                raise
    if experiment.lifecycle_stage != "active":
        raise SwarmfitError(f"the experiment {name!r} was deleted; restore it or name another")
    return str(experiment.experiment_id)


@dataclass(frozen=True)
class Store:
    """`bulk` is the store's SQLite file, if new children can go straight into it.

    A run that lacks any of `user_tags` counts as out of date.
    """

    client: MlflowClient
    experiment: str
    bulk: Path | None = None
    user_tags: dict[str, str] = field(default_factory=dict)

    @property
    def batch(self) -> int:
        """How many runs are added in about a quarter of a second."""
        return 250 if self.bulk else 10

    def find(self, tags: dict[str, str]) -> dict[str, Logged]:
        """The runs with these tags, by key.

        A request that timed out can still create its run later, after a second was made in
        its place. Such a run stays empty, and is removed here.
        """
        found: dict[str, Logged] = {}
        runs = (run for run in self._search(tags) if run.has_params or not run.deleted)
        for logged in sorted(runs, key=lambda run: (not run.has_params, run.deleted, run.id)):
            if found.setdefault(logged.key, logged) is not logged and not logged.has_params:
                self.client.set_terminated(logged.id, "KILLED")
                self.client.delete_run(logged.id)
        return found

    def _search(self, tags: dict[str, str]) -> Iterator[Logged]:
        wanted = " and ".join(f"tags.`{name}` = '{value}'" for name, value in tags.items())
        token = None
        while True:
            page = self.client.search_runs(
                [self.experiment], wanted, ViewType.ALL, max_results=_PAGE, page_token=token
            )
            for run in page:
                if key := run.data.tags.get(KEY_TAG):
                    revision = run.data.tags.get(REVISION_TAG, "")
                    if not self.user_tags.items() <= run.data.tags.items():
                        revision += " untagged"
                    info, filled = run.info, bool(run.data.params)
                    deleted = info.lifecycle_stage != "active"
                    yield Logged(key, info.run_id, info.status, revision, filled, deleted)
            if not (token := page.token):
                return

    def save_view(self, view: str) -> None:
        """As swarmfit's only one, since the UI allows few."""
        with suppress(MlflowException):  # a user may be allowed to add runs, but not to edit this
            self.client.set_experiment_tag(self.experiment, VIEW_TAG, view)

    def add(self, runs: Sequence[Run], parent: str | None) -> list[Logged]:
        """Create `runs` under the run `parent`."""
        runs = [replace(r, points=[p for p in r.points if not math.isnan(p[2])]) for r in runs]
        added = []
        if self.bulk and parent:
            plain = [run for run in runs if not (run.files or run.dataset)]
            runs = [run for run in runs if run.files or run.dataset]
            for run, run_id in zip(plain, add_children(self.bulk, plain, parent), strict=True):
                added.append(Logged(run.key, run_id, run.status, run.revision, has_params=True))
        for run in runs:
            tags = run.tags | ({PARENT_TAG: parent} if parent else {})
            created = self.client.create_run(self.experiment, run.start, tags, run.name)
            empty = Logged(run.key, created.info.run_id, "RUNNING", "", has_params=False)
            added.append(self._fill(empty, run, {}))
        return added

    def amend(self, logged: Logged, run: Run) -> Logged:
        """Complete a half-written run, or update one that has changed."""
        stored = self.client.get_run(logged.id)
        if stored.data.tags.get("state") == "failed":  # a lost job has been tried again
            self.client.update_run(logged.id, name=run.name)
        stale = stored.data.tags.keys() - run.tags.keys() - {REVISION_TAG}
        for key in filter(is_reserved_tag, stale):
            self._delete_tag(logged.id, key)
        filled = self._fill(logged, run, run.tags)
        if logged.revision and not run.revision:
            self._delete_tag(logged.id, REVISION_TAG)
        return filled

    def _delete_tag(self, run_id: str, key: str) -> None:
        try:
            self.client.delete_tag(run_id, key)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":  # as after a repeated request
                raise

    def _fill(self, logged: Logged, run: Run, tags: dict[str, str]) -> Logged:
        self.client.log_batch(
            logged.id,
            [Metric(name, value, run.end, step) for name, step, value in run.points],
            [] if logged.has_params else [Param(*param) for param in run.params.items()],
            [RunTag(*tag) for tag in tags.items()],
        )
        if run.dataset:
            used = [InputTag("mlflow.data.context", "training")]
            self.client.log_inputs(logged.id, [DatasetInput(Dataset(**run.dataset), used)])
        for path, text in run.files.items():
            self.client.log_text(logged.id, text, path)
        # The revision and the status go last: they are what marks a run as complete.
        if run.revision:
            self.client.set_tag(logged.id, REVISION_TAG, run.revision)
        if run.status != "RUNNING":
            self.client.set_terminated(logged.id, run.status, run.end)
        elif logged.status != "RUNNING":
            self.client.update_run(logged.id, "RUNNING")
        return Logged(run.key, logged.id, run.status, run.revision, has_params=True)
