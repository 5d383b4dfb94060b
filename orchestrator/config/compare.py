"""What a user can say about a comparison."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat

from orchestrator.config.data import split_at_commas


class CompareOptions(BaseModel):
    """Used by `swarmfit compare` alone."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    variants: dict[str, dict[str, Any]] = Field(
        {}, description="More to compare, by label: settings, and optionally a recipe to change."
    )
    tolerance: Annotated[list[PositiveFloat], BeforeValidator(split_at_commas)] = Field(
        [], description="Also report the share of test errors within these sizes, such as 0.5,1."
    )
