"""What a user can say about a sweep, and all the groups of options as one config."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
)

from orchestrator.config.cluster import ClusterOptions
from orchestrator.config.compare import CompareOptions
from orchestrator.config.data import DataOptions, Values
from orchestrator.config.space import checked_entry
from orchestrator.config.tracking import TrackingOptions
from orchestrator.config.uri import redact
from trainers.outside import Code
from trainers.recipes import RECIPES, RIVALS

_USUAL_SEEDS = 8

Paths = Annotated[list[Path], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]


class SweepOptions(BaseModel):
    """What to try, for how long, and where the result goes."""

    table: Paths = Field([], description="The table, or several files with the same columns.")
    out: Path | None = Field(None, description="Folder for the model, report and ledger.")
    recipes: Values = Field(
        [],
        description=f"Published methods, such as psobp,ipso: {', '.join(RECIPES)}. compare also "
        f"takes rivals ({', '.join(RIVALS)}) and swarms.",
    )
    recipe: str | None = Field(
        None, description="The same as recipes; in compare, the recipe that variants change."
    )
    hidden: str | None = Field(
        None, exclude=True, description="Hidden sizes, as 4-7 or 4,8,16; short for space.hidden."
    )
    tune: bool = Field(
        True,
        description="After one pass over the recipes' grid, let Optuna tune each recipe within "
        "its published ranges; if false, repeat the grid.",
    )
    space: dict[str, Any] = Field(
        {}, description="Per setting: a value, a list of choices, or {low, high, log}."
    )
    families: Values = Field(
        [],
        min_length=1,
        description="Kinds of model: dense, process, kriging, local, linear, trees, boosting or "
        "your own (default: all that suit the table).",
    )
    metric: str = Field("rmse", description="Ranks trials and seeds: rmse, mae, mape or your own.")
    sampler: str = Field("tpe", description="Proposes settings: tpe, random or any of Optuna's.")
    trials: int | None = Field(
        None, ge=1, le=1_000_000, description="Trials in all, counting those already in the folder."
    )
    time: float | None = Field(
        None, ge=0, description="Seconds for this call (0: finish what was started, then choose)."
    )
    seeds: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Further seeds for the best trial; in compare, seeds per recipe (default: 8, "
        "or for a compact model as many of those as pay).",
    )
    repeats: int = Field(1, ge=1, le=100, description="Seeds with which a trial runs each fold.")
    racing: bool | None = Field(
        None,
        description="Stop a trial whose first job is worse than the median, or twice the best "
        "(default: true, unless a recipe sweep has repeats).",
    )
    lookahead: int = Field(
        8, ge=1, le=100_000, description="Trials that may be open at once; 8 per worker is ample."
    )
    pick: Literal["auto", "compact", "single", "blend"] = Field(
        "auto", description="The model to hand out; auto is compact, or with a recipe single."
    )
    refit: bool | None = Field(
        None,
        description="Once the test is scored, train the model that is kept on all rows (default: "
        "if the rows have an order, since the test rows are then the newest).",
    )
    start_from: Path | None = Field(
        None, description="An earlier sweep's folder, whose winner is tried first, with its pick."
    )
    device: Literal["cpu", "cuda"] = Field(
        "cpu", description="Where networks train; a job that a GPU would slow stays on the CPU."
    )

    @field_validator("recipe")
    @classmethod
    def _known_recipe(cls, recipe: str | None) -> str | None:
        if recipe is not None and recipe not in RECIPES:
            raise ValueError(f"must be one of {', '.join(RECIPES)}")
        return recipe

    @field_validator("space")
    @classmethod
    def _possible_settings(cls, space: dict[str, Any]) -> dict[str, Any]:
        return {name: checked_entry(name, entry) for name, entry in space.items()}


class Config(CompareOptions, TrackingOptions, ClusterOptions, DataOptions, SweepOptions):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    _code: Code = PrivateAttr(default_factory=Code)

    @property
    def code(self) -> Code:
        """What `load_config` imported or was given. A config that is merely read has none."""
        return self._code

    @property
    def most_seeds(self) -> int:
        return self.seeds or _USUAL_SEEDS

    @property
    def recipe_names(self) -> list[str]:
        """The recipes of a sweep or fit."""
        return [self.recipe] if self.recipe else self.recipes

    @property
    def picked(self) -> str:
        return self.pick if self.pick != "auto" else "single" if self.recipe_names else "compact"

    def public(self) -> dict[str, Any]:
        """As JSON that is safe to store: no credentials, and paths that hold from anywhere."""
        values = self.model_dump(mode="json", exclude={"out"})
        values["table"] = [str(path.resolve()) for path in self.table]
        if len(self.horizon) < 2:
            values["horizon"] = next(iter(self.horizon), None)
        for key in ("test", "start_from"):
            values[key] = values[key] and str(Path(values[key]).resolve())
        for key in ("tracking_uri", "address"):
            values[key] = values[key] and redact(values[key])
        return values
