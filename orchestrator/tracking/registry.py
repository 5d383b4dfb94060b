"""Registers a sweep's model, and decides whether it becomes the champion."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from orchestrator.config.tracking import MAX_TEXT_LENGTH
from orchestrator.console.text import number
from orchestrator.files.folder import SEEN
from orchestrator.records.conclusions import METRIC_NAMES, Summary
from orchestrator.store.ledger import Ledger
from orchestrator.tracking.client import patiently, set_default_variables
from orchestrator.tracking.contest import Result, Undecidable, challenge
from orchestrator.tracking.logged_model import DIGEST_TAG, log_model
from orchestrator.tracking.package import WEIGHTS
from orchestrator.tracking.run_record import format_as_code_block, format_values
from orchestrator.tracking.runs import SweepRuns
from orchestrator.tracking.store import Store
from trainers.targets.base import main_metric

ALIAS = "champion"

_MODEL_ID_TAG = "swarmfit.model_id"
_VERDICT_TAG = "swarmfit.verdict"
_MAX_OUTPUTS = 20  # whose errors a version's tags and description give


@dataclass(frozen=True)
class Registry:
    """One registered model. It is `shared` when the user named it; `rows` are for the contest."""

    store: Store
    ledger: Ledger
    runs: SweepRuns
    name: str
    shared: bool
    rows: bytes | None = None

    @property
    def client(self) -> MlflowClient:
        return self.store.client

    def register(self, run_id: str, summary: Summary) -> ModelVersion:
        """The version that holds the summary's model, created unless it exists."""
        digest = summary.model_sha256
        if not (versions := self._versions_of(run_id, digest)):
            model = log_model(self.store, self.runs, summary, run_id, self.ledger.folder)
            if self.shared and (seen := self.ledger.folder / SEEN).is_file():
                self.client.log_artifact(run_id, str(seen))  # for later contests
            self._create_version(model, run_id, summary)
            versions = self._versions_of(run_id, digest)
        for duplicate in versions[1:]:  # from a request that was repeated
            self.client.delete_model_version(self.name, duplicate.version)
        self._link_logged_model(versions[0])
        return versions[0]

    def _versions_of(self, run_id: str, digest: str) -> list[ModelVersion]:
        versions = self.client.search_model_versions(f"run_id = '{run_id}'")
        own = [v for v in versions if v.name == self.name and v.tags.get(DIGEST_TAG) == digest]
        return sorted(own, key=lambda version: int(version.version))

    def _create_version(self, model: LoggedModel, run_id: str, summary: Summary) -> None:
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        tags = {DIGEST_TAG: summary.model_sha256, _MODEL_ID_TAG: model.model_id}
        tags |= {"picked": summary.picked, "trials": str(summary.trials)}
        lines = [*self.runs.describe_model(summary), ""]
        prefix, rows = ("test", "Test") if summary.test else ("val", "Validation")
        rows = "Cross-validated" if summary.split.cross_validated else rows
        for output, metrics in [*(summary.test or summary.validation).items()][:_MAX_OUTPUTS]:
            measure = main_metric(metrics)
            name = f"{prefix}_{measure}/{self.runs.metric_names[output]}"
            tags |= format_values({name: metrics[measure]})
            lines.append(f"{rows} {METRIC_NAMES[measure]} of {output}: {number(metrics[measure])}")
        description = format_as_code_block(lines)[:MAX_TEXT_LENGTH]
        source: str = model.model_uri
        model_id: str | None = model.model_id
        if os.environ.get("MLFLOW_REGISTRY_URI"):  # a separate registry cannot resolve the id
            source, model_id = model.artifact_location, None
        # A database registry resolves the id through MLflow's global tracking URI.
        with set_default_variables({"MLFLOW_TRACKING_URI": self.client.tracking_uri}):
            self.client.create_model_version(
                self.name, source, run_id, tags, description=description, model_id=model_id
            )

    def _link_logged_model(self, version: ModelVersion) -> None:
        """Make the logged model's page list `version`, as MLflow's own registration does."""
        if not (model_id := version.tags.get(_MODEL_ID_TAG)):
            return
        tags = self.client.get_logged_model(model_id).tags
        links = json.loads(tags.get(MLFLOW_MODEL_VERSIONS, "[]"))
        link = {"name": self.name, "version": int(version.version)}
        others = [each for each in links if each["name"] != self.name]
        if links != [*others, link]:
            text = json.dumps([*others, link])
            self.client.set_logged_model_tags(model_id, {MLFLOW_MODEL_VERSIONS: text})

    def promote(self, version: ModelVersion) -> tuple[str, str]:
        """Move the alias if it is due. Gives the model's address and a sentence for the user."""
        holder, verdict = self._holder(), version.tags.get(_VERDICT_TAG, "")
        if not self.shared:
            if holder != str(version.version):
                self.client.set_registered_model_alias(self.name, ALIAS, version.version)
            return f"models:/{self.name}@{ALIAS}", ""
        try:
            if not verdict:
                holder, verdict = self._contest(str(version.version), holder)
                self.client.set_model_version_tag(self.name, version.version, _VERDICT_TAG, verdict)
        except Undecidable as reason:
            verdict = f"The alias {ALIAS} was left with version {holder}: {reason}."
        suffix = f"@{ALIAS}" if holder == str(version.version) else f"/{version.version}"
        return f"models:/{self.name}{suffix}", verdict

    def _contest(self, version: str, holder: str | None) -> tuple[str | None, str]:
        verdict = f"Version {version} is the {ALIAS}."
        while holder and holder != version:
            ours, theirs, rows = self._errors(holder)
            figures = f"relative error {ours:.4g} against {theirs:.4g} on {rows:,} rows new to both"
            if not ours < theirs:
                return holder, f"Version {version} did not beat {ALIAS} {holder}: {figures}."
            verdict = f"Version {version} replaced version {holder} as {ALIAS}: {figures}."
            beaten, holder = holder, self._holder()  # another sweep may have won meanwhile
            if holder == beaten:
                break
        self.client.set_registered_model_alias(self.name, ALIAS, version)
        return version, verdict

    def _holder(self) -> str | None:
        version = self.client.get_registered_model(self.name).aliases.get(ALIAS)
        return None if version is None else str(version)

    def _errors(self, holder: str) -> Result:
        """Only the holder's weights are fetched: code from a shared store is never run."""
        version = self.client.get_model_version(self.name, holder)
        if DIGEST_TAG not in version.tags:
            raise Undecidable("it is not a swarmfit model")
        with tempfile.TemporaryDirectory() as scratch:
            weights = patiently(
                download_artifacts,
                f"{self.client.get_model_version_download_uri(self.name, holder)}/{WEIGHTS}",
                dst_path=scratch,
                tracking_uri=self.client.tracking_uri,
            )
            run = str(version.run_id)
            if any(file.path == SEEN for file in self.client.list_artifacts(run)):
                self.client.download_artifacts(run, SEEN, str(Path(weights).parent))
            return challenge(self.ledger.folder, Path(weights), self.rows)
