"""What a user can say about where a sweep is tracked."""

import os
import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from orchestrator.config.uri import named_store

MAX_TEXT_LENGTH = 5000  # the longest param or tag that every MLflow server takes

_MAX_TAG_COUNT = 40  # one request holds 100 tags, swarmfit's own included
_RESERVED_TAGS = {
    *("kind", "trial", "seed", "variant", "state", "error", "winner", "best_for"),
    *("picked", "lineage", "test_by", "worker"),
}


def is_reserved_tag(key: str) -> bool:
    """Return whether swarmfit itself sets and removes the run tag `key`."""
    return key in _RESERVED_TAGS or key.startswith(("swarmfit.", "best.", "confusion."))


class TrackingOptions(BaseModel):
    """Where runs and the model go in MLflow."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    tracking_uri: str | None = Field(
        None,
        repr=False,
        validate_default=True,
        description="MLflow server or database (default: MLFLOW_TRACKING_URI, else the folder).",
    )
    experiment: str = Field(
        default_factory=lambda: os.environ.get("MLFLOW_EXPERIMENT_NAME") or "swarmfit",
        min_length=1,
        max_length=200,
        description="MLflow experiment for the runs (default: MLflow's active one, else swarmfit).",
    )
    tags: dict[str, str] = Field({}, description="A tag for every MLflow run; may repeat.")
    model_name: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="Registered model that several sweeps compete for (default: one per sweep).",
    )

    @field_validator("tracking_uri")
    @classmethod
    def _resolve(cls, configured: str | None) -> str | None:
        return named_store(configured)

    @field_validator("tags", mode="before")
    @classmethod
    def _parse_assignments(cls, tags: Any) -> Any:
        if not isinstance(tags, str | list | tuple):
            return tags
        assignments = [tags] if isinstance(tags, str) else [*map(str, tags)]
        if not all("=" in assignment for assignment in assignments):
            raise ValueError("must each be KEY=VALUE")
        return dict(assignment.split("=", 1) for assignment in assignments)

    @field_validator("tags")
    @classmethod
    def _validate_tags(cls, tags: dict[str, str]) -> dict[str, str]:
        if len(tags) > _MAX_TAG_COUNT:
            raise ValueError(f"must number at most {_MAX_TAG_COUNT}")
        for key, value in tags.items():
            if not re.fullmatch(r"\w[\w .-]{0,199}", key) or len(value) > MAX_TEXT_LENGTH:
                raise ValueError(
                    "must have keys of up to 200 letters, digits, spaces and _ . -, and values of "
                    f"up to {MAX_TEXT_LENGTH} characters"
                )
            if is_reserved_tag(key) or key.startswith("mlflow."):
                raise ValueError(f"must not use the key {key!r}, which swarmfit or MLflow sets")
        return tags

    @field_validator("model_name")
    @classmethod
    def _fits_in_a_model_uri(cls, name: str | None) -> str | None:
        if name and (name != name.strip() or set(name) & set("/:@?#%\\")):
            raise ValueError("must not hold any of / : @ ? # % \\ nor start or end with a space")
        return name
