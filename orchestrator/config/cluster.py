"""The settings that say where jobs run. They never change a result."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class ClusterOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    workers: int | None = Field(
        None, ge=1, le=10_000, description="Jobs to run at once; by default, as many as fit."
    )
    address: str | None = Field(
        None,
        min_length=1,
        description="HOST:PORT or auto for a running Ray cluster, or local; else RAY_ADDRESS.",
    )
    local: Literal["auto", "ray", "processes"] = Field(
        "auto",
        description="The backend without an address; auto is ray, unless starting it would add "
        "over a tenth to the estimated time.",
    )
    cpus_per_actor: int = Field(1, ge=1, le=1024, description="CPUs, and so threads, of each job.")
    gpus_per_actor: float = Field(
        0.0, ge=0, le=1, description="Share of one GPU that each worker reserves."
    )
    retries: int = Field(
        4, ge=0, le=20, description="Times a job is run again after its worker dies or freezes."
    )
    frozen_after: float = Field(
        20.0,
        gt=0,
        description="Seconds that a busy worker may use no CPU before it counts as frozen.",
    )
    wait_for_workers: float = Field(
        300.0, gt=0, description="Seconds to wait on a cluster that can start no worker."
    )
    mixed_cpus: bool = Field(
        False, description="Accept nodes with and without AVX-512, whose results differ a little."
    )

    @field_validator("local", mode="before")
    @classmethod
    def _replace_null(cls, backend: object) -> object:
        return backend or "auto"  # a stored config.yaml may hold null
