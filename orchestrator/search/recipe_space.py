"""The search space of a recipe sweep: a grid at the published settings, then tuning."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from orchestrator.config.sweep import Config
from orchestrator.search.space import FamilySpace, Space, draw_entries
from trainers.arrays import Shape
from trainers.families.base import Family
from trainers.families.catalogue import settings_for
from trainers.ranges import Choices, Pick, Range, Values
from trainers.recipes import RECIPE_RANGES

_MAX_GRID_SIZE = 1000  # a larger grid is sampled instead of enumerated


def build_space(config: Config, shape: Shape) -> Space:
    """Return the search space that `config` describes, for a table of this `shape`."""
    point_count = None
    if config.sampler in config.code:
        from orchestrator.search.proposals import count_grid_points

        point_count = count_grid_points(config)
    space: Space
    if config.recipe_names:
        tune = config.tune and not point_count
        space = RecipeSpace(config.recipe_names, config.space, shape, tune)
    else:
        space = FamilySpace(config.space, shape, config.families)
    if point_count:  # a GridSampler lists every trial itself
        space.starts, space.size, space.is_exhaustible = [], point_count, True
    return space


class RecipeSpace(Space):
    """Each trial takes one of `recipes` whole, changed only by the user's `entries` and by tuning.

    The recipes and the choices in `entries` form a grid. After one pass over it, the sampler
    proposes cells and, with `tune`, the settings in `RECIPE_RANGES`.
    """

    # Most of a score's variance comes from the seed, and few of the tuned settings matter. A joint
    # model would copy every setting of the luckiest trials; a model per setting averages that out.
    # The grid replaces most of the random start.
    tpe_options: ClassVar[dict[str, Any]] = {"multivariate": False, "n_startup_trials": 4}

    def __init__(
        self, recipes: Sequence[str], entries: Mapping[str, Any], shape: Shape, tune: bool = True
    ) -> None:
        super().__init__(entries, shape)
        self._recipes, self._tune = tuple(recipes), tune
        self.starts = self._grid = self._build_grid()
        if self._grid and not any(isinstance(entry, Range) for entry in self._entries.values()):
            self.size = len(self._grid)

    def _build_grid(self) -> list[Values]:
        """The recipe varies fastest, so that a short budget covers every recipe."""
        axes = {name: e.values for name, e in self._entries.items() if isinstance(e, Choices)}
        axes["recipe"] = self._recipes
        if math.prod(map(len, axes.values())) > _MAX_GRID_SIZE:
            return []
        published = {
            recipe: build_sampler_params(recipe, settings_for(recipe)) for recipe in self._recipes
        }
        cells = (dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values()))
        return [published[str(cell["recipe"])] | cell for cell in cells]

    def _locate_in_grid(self, number: int) -> tuple[int, int] | None:
        """Return the pass and the cell index of trial `number`, unless the sampler proposes it."""
        index = number - (len(self.starts) - len(self._grid))
        repeats_grid = self.size is not None and not self._tune
        if self.is_exhaustible or index < 0 or (index >= len(self._grid) and not repeats_grid):
            return None
        return divmod(index, len(self._grid))

    def get_start(self, number: int) -> Values | None:
        location = self._locate_in_grid(number)
        return self._grid[location[1]] if location else super().get_start(number)

    def describe_origin(self, params: Values, number: int) -> Values:
        location = self._locate_in_grid(number)
        origin = {"recipe": params.get("recipe", self._recipes[0])}
        return origin | ({"grid_pass": location[0]} if location else {})

    def draw(self, choose: Pick, number: int) -> Family:
        recipe = self._recipes[0]
        if len(self._recipes) > 1:
            recipe = choose("recipe", Choices(self._recipes))
        given = draw_entries(self._entries, choose)
        settings = settings_for(recipe, **given)
        if self._tune:
            tunable = settings.get_used_settings().keys() - given.keys()
            ranges = {name: each for name, each in RECIPE_RANGES[recipe].items() if name in tunable}
            settings = settings_for(recipe, **given, **draw_entries(ranges, choose, f"{recipe}."))
        fixed = {*given, *type(settings).model_fields.keys() - {"rows"}}
        return self.reduce_for_deadline(settings, fixed)


def build_sampler_params(recipe: str, settings: Family) -> Values:
    """Return the sampler parameters from which `RecipeSpace.draw` would give `settings`."""
    values = settings.flat()
    tuned = {f"{recipe}.{name}": values[name] for name in RECIPE_RANGES[recipe] if name in values}
    return values | tuned | {"recipe": recipe}
