"""The settings that a sweep may try: the user's `space` over the families' ranges."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from typing import Any, ClassVar

from trainers.arrays import Shape, by_size
from trainers.families.base import Family, Region
from trainers.families.catalogue import FAMILIES, NETWORKS, regions_of, settings_for
from trainers.families.savings import hurried, lowered
from trainers.families.swarmed import SWARM_RANGES
from trainers.ranges import Choices, Dimension, Pick, Values, dimension_of

# A user who sets anything else has a particular network in mind, so one region of them is searched.
_FOR_ANY_NETWORK = {
    *SWARM_RANGES,
    *("inertia_start", "inertia_end", "c_max", "reset", "crossover"),
    *("ranks", "bins", "screen", "rows", "path", "loss_weights"),
}
_NETWORK_REGIONS = [region for family in NETWORKS for region in regions_of(family)]

_CAP = ((25, 0.05), (150, 0.3), (750, 0.3), (10_000, 4.0))  # (rows, estimated seconds of one job)
_CAP_GROWTH = ((0, 0.25), (2, 1.0), (32, 1.0), (200, 4.0))  # (trial, times the cap)


class Space(ABC):
    """What the trials of a sweep are drawn from.

    Attributes:
        starts: Sampler parameters of the initial trials, in order.
        size: The number of trials that cover the space, or None if it has ranges.
        is_exhaustible: Whether the search ends after `size` trials, whatever its budget.
        most_seconds: The limit on a job's estimated seconds under `--time`.
        was_hurried: Whether that limit has reduced any trial.
    """

    tpe_options: ClassVar[dict[str, Any]] = {"multivariate": True, "group": True}

    def __init__(self, entries: Mapping[str, Any], shape: Shape) -> None:
        self.shape, self.most_seconds, self.was_hurried = shape, math.inf, False
        self._entries = {name: dimension_of(entry) for name, entry in entries.items()}
        self.starts: list[Values] = []
        self.size: int | None = None
        self.is_exhaustible = False

    def prepend_start(self, params: Values) -> None:
        """Add an initial trial before the space's own."""
        self.starts = [params, *self.starts]
        self.size = self.size and self.size + 1

    def get_start(self, number: int) -> Values | None:
        """Return the parameters fixed for trial `number`, or None if the sampler proposes it."""
        return self.starts[number] if number < len(self.starts) else None

    def turn(self, number: int) -> Values:
        """What is fixed in advance for a trial that comes after the starts."""
        return {}

    def describe_origin(self, params: Values, number: int) -> Values:
        """Return what to store with trial `number`, beside its sampler parameters `params`."""
        return {}

    @abstractmethod
    def draw(self, choose: Pick, number: int) -> Family:
        """The settings of trial `number`."""

    def reduce_for_deadline(self, settings: Family, fixed: Container[str]) -> Family:
        """Return `settings` within `most_seconds`, without changing those named in `fixed`."""
        if self.most_seconds == math.inf:
            return settings
        quicker = hurried(settings, self.shape, self.most_seconds, fixed)
        self.was_hurried |= quicker is not settings
        return quicker


def draw_entries(entries: Values, choose: Pick, prefix: str = "") -> Values:
    """Return a value for each of `entries`. The sampler knows a dimension as `prefix` + name."""
    return {
        name: choose(prefix + name, entry) if isinstance(entry, Dimension) else entry
        for name, entry in entries.items()
    }


class FamilySpace(Space):
    """The user's `space` over the default ranges of `families`."""

    def __init__(
        self, entries: Mapping[str, Any], shape: Shape, families: Sequence[str] = NETWORKS
    ) -> None:
        super().__init__(entries, shape)
        self._given = entries_of(None, self._entries)
        self._particular = has_network_in_mind(entries)
        regions = [region for family in families for region in regions_of(family)]
        if list(families) == list(FAMILIES):  # the default, where a user has chosen none
            named = {name.rpartition(".")[0] for name in entries}
            regions = [region for region in regions if region.suits(shape) or region.name in named]
        networks = [region for region in regions if region in _NETWORK_REGIONS]
        kept = [r for r in regions if not (self._particular and r in networks[1:])]
        self._regions = {region.name: region for region in kept}
        self.starts = self._first_trials()

    def turn(self, number: int) -> Values:
        """Rotate the regions: TPE alone settles on one, which leaves the blend too uniform."""
        frequent = [name for name, region in self._regions.items() if region.frequent]
        others = [name for name in self._regions if name not in frequent]
        turns = [*frequent, None, *others, *frequent, None]
        name = turns[number % len(turns)]
        return {"family": name} if name else {}

    def draw(self, choose: Pick, number: int) -> Family:
        given, names = draw_entries(self._given, choose), tuple(self._regions)
        name = choose("family", Choices(names)) if len(names) > 1 else names[0]
        region = self._narrowed(self._regions[name], given)
        path = {"path": given["path"]} if "path" in given else self._path(choose)
        if region not in _NETWORK_REGIONS:
            given = draw_entries(entries_of(name, self._entries), choose, f"{name}.")

        def pick(name: str, dimension: Dimension) -> Any:
            return given[name] if name in given else choose(_label(region, name), dimension)

        settings = settings_for(**path | region.draw(pick, self.shape) | region.mark | given)
        return self.reduce_for_deadline(self._affordable(settings, region, given, number), given)

    def _path(self, choose: Pick) -> Values:
        paths = ("linear", "none", "last") if self.shape.forecast else ("linear", "none")
        return {"path": choose("path", Choices(paths))} if self.shape.in_order else {}

    def _narrowed(self, region: Region, given: Values) -> Region:
        """For a particular network, the region that its settings mark."""
        if not (self._particular and region in _NETWORK_REGIONS):
            return region
        marked = (
            r for r in reversed(_NETWORK_REGIONS) if r.mark and r.mark.items() <= given.items()
        )
        return next(marked, region)

    def _first_trials(self) -> list[Values]:
        placed = []
        for name, listed in self._regions.items():
            region = self._narrowed(listed, self._given)
            paths = itertools.cycle(("linear", "none") if self.shape.in_order else [None])
            for place, values in region.starts(self.shape).items():
                labelled = {_label(region, key): value for key, value in values.items()}
                labelled |= {"path": path} if (path := next(paths)) else {}
                placed.append((place, {"family": name} | labelled))
        return [values for _, values in sorted(placed, key=lambda pair: pair[0])]

    def _affordable(self, settings: Family, region: Region, given: Values, number: int) -> Family:
        """The settings, lowered until a job's estimated cost is under this trial's cap.

        The cap follows the table and the trial's number, never the clock, so a sweep repeats.
        """
        cap = by_size(self.shape.rows, _CAP) * by_size(number, _CAP_GROWTH)
        cap *= settings.allowance(self.shape)
        # What a user asks for may be dear in itself; then only a long table is cut short.
        asked_for = self._particular and region in _NETWORK_REGIONS
        savings = [("rows", 20_000)] if asked_for else region.savings
        return lowered(settings, self.shape, cap, savings, given)


def has_network_in_mind(entries: Mapping[str, Any]) -> bool:
    return not entries_of(None, entries).keys() <= _FOR_ANY_NETWORK


def entries_of(owner: str | None, entries: Mapping[str, Any]) -> Values:
    """The entries written OWNER.NAME, by NAME; for None, those of networks, which have no dot."""
    parts = ((*name.rpartition("."), entry) for name, entry in entries.items())
    return {name: entry for prefix, _, name, entry in parts if prefix == (owner or "")}


def _label(region: Region, name: str) -> str:
    """The dimension's name for the sampler, since regions give one setting different ranges."""
    return name if region.name == "small" or name in SWARM_RANGES else f"{region.name}.{name}"
