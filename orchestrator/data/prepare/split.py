"""Deal rows into test rows and validation folds, keeping each unit of rows on one side."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from orchestrator.config.data import DataOptions
from orchestrator.data.read.cells import Mask, Rows
from orchestrator.errors import InputError

_VALIDATION_SHARE = 0.2
_FEWEST_TRAINING_ROWS = 3

FEW_ROWS = 100
"""With fewer independent rows, a test would cost the model too much and tell too little."""


@dataclass(frozen=True)
class Split:
    kind: str  # random, groups, blocks or ordered
    reason: str
    test: Rows
    folds: list[tuple[Rows, Rows]]  # (train, validation)
    final: int  # the fold that finals use
    development: Rows
    cross_validated: bool = False  # whether the folds stand in for test rows
    test_source: str | None = None  # the file or sheet of the test rows, if they were given

    @property
    def in_order(self) -> bool:
        return self.kind in ("ordered", "blocks")

    def renumbered(self, rows: Rows, total: int) -> Split:
        """The split of a table that holds only these of `total` rows, in this order."""
        position = np.full(total, -1)
        position[rows] = np.arange(len(rows))

        def moved(old: Rows) -> Rows:
            kept: Mask = np.zeros(len(rows) + 1, bool)
            kept[position[old]] = True
            return np.flatnonzero(kept[:-1])

        folds = [(moved(train), moved(validation)) for train, validation in self.folds]
        folds = [fold for fold in folds if len(fold[1])]
        return replace(
            self,
            test=moved(self.test),
            folds=folds,
            final=min(self.final, len(folds) - 1),
            development=moved(self.development),
        )


@dataclass(frozen=True)
class SplitChoice:
    """Rows in their own order (of time, if known), and the unit that each belongs to."""

    kind: str
    reason: str
    rows: Rows
    units: Rows  # numbered by first appearance
    gap: int = 0  # units left unused before each later part
    strata: Rows | None = None  # for each row; test and folds get their share of every stratum


def deal(choice: SplitChoice, options: DataOptions, given_test: Rows | None) -> Split:
    rows, units, test = (
        choice.rows,
        choice.units,
        choice.rows[:0] if given_test is None else given_test,
    )
    is_small = given_test is None and options.test_size is None and units.max() + 1 < FEW_ROWS
    whole = bool(is_small and options.folds != 1)
    share = options.test_share if given_test is None and not whole else 0
    centres = rows[:0]
    if choice.kind in ("random", "groups"):
        if share:
            tested = np.isin(units, _test_units(choice, share, options.seed))
            test, rows = rows[tested], rows[~tested]
            units = np.unique(units[~tested], return_inverse=True)[1]
        if whole and choice.kind == "random" and (centre := _centre_runs(units)).any():
            centres, rows = rows[centre], rows[~centre]
            units = np.unique(units[~centre], return_inverse=True)[1]
        units = np.random.default_rng(options.seed).permutation(units.max() + 1)[units]
        if choice.strata is not None:
            units = _interleaved(units, choice.strata[np.isin(choice.rows, rows)])
    rows = rows[np.argsort(units, kind="stable")]
    ends = np.r_[0, np.cumsum(np.bincount(units))]  # unit u is rows[ends[u]:ends[u + 1]]
    if share and len(test) == 0:
        cut = _cuts(ends, [1 - share], choice)[0]
        test, ends = rows[ends[cut] :], ends[: max(1, cut - choice.gap + 1)]
    rows = rows[: ends[-1]]
    # Short blocks would lie close to the rows that they are predicted from.
    usual = _default_folds(len(rows), whole and choice.kind in ("random", "groups"))
    count = min(options.folds or usual, max(1, len(ends) - 1))
    folds = (_forward if choice.kind == "ordered" else _around)(rows, ends, count, choice)
    folds, rows = [(np.r_[train, centres], scored) for train, scored in folds], np.r_[rows, centres]
    folds = [fold for fold in folds if len(fold[0]) >= _FEWEST_TRAINING_ROWS]
    if not folds:
        raise _too_few(choice)
    final = len(folds) - 1 if choice.kind == "ordered" else 0
    cross_validated, source = whole and len(folds) > 1, _describe_test_source(options)
    return Split(choice.kind, choice.reason, test, folds, final, rows, cross_validated, source)


def _describe_test_source(options: DataOptions) -> str | None:
    parts = [f"sheet {options.test_sheet}"] if options.test_sheet else []
    parts += [options.test.name] if options.test else []
    return " of ".join(parts) or None


def _centre_runs(units: Rows) -> Mask:
    """The one setting that is repeated more than the others. Every fold trains on it.

    Without its centre a design cannot show curvature, which says nothing about the whole design.
    """
    sizes = np.bincount(units)
    repeated = sizes > np.median(sizes)
    return np.asarray(repeated[units] & (repeated.sum() == 1) & (len(sizes) > 4))


def _interleaved(units: Rows, strata: Rows) -> Rows:
    """The units numbered anew, so that each stratum is spread evenly over the numbers."""
    own = strata[np.unique(units, return_index=True)[1]]
    places = np.empty(len(own))
    for stratum in np.unique(own):
        count = np.count_nonzero(members := own == stratum)
        places[members] = (np.arange(count) + 0.5) / count
    return np.argsort(np.argsort(places, kind="stable"))[units]


def _test_units(choice: SplitChoice, share: float, seed: int) -> Rows:
    count = int(choice.units.max()) + 1
    if choice.strata is None:
        picked = _one_per_stretch(count, share, [seed, 1])
    else:
        own = choice.strata[np.unique(choice.units, return_index=True)[1]]
        members = {int(stratum): np.flatnonzero(own == stratum) for stratum in np.unique(own)}
        each = [m[_one_per_stretch(len(m), share, [seed, 1, s])] for s, m in members.items()]
        # A class's only unit is needed for training.
        kept = [p for p, m in zip(each, members.values(), strict=True) if len(p) < len(m)]
        picked = np.concatenate([np.empty(0, np.intp), *kept])
    if not len(picked):
        picked = np.floor(np.random.default_rng([seed, 1]).random(1) * count).astype(np.intp)
    if len(picked) == count:
        raise _too_few(choice)
    return picked


def _one_per_stretch(count: int, share: float, seed: list[int]) -> Rows:
    """One of `count` units at random from each stretch of 1 / share units.

    A stretch's pick depends on nothing after it, so rows keep their sides when more are appended.
    """
    edges = np.rint(np.arange(np.ceil(count * share) + 2) / share)
    draws = np.random.default_rng(seed).random(len(edges) - 1)
    picked = edges[:-1] + np.floor(draws * np.diff(edges))
    return picked[picked < count].astype(np.intp)


def _default_folds(rows: int, sparing: bool) -> int:
    """A small design misses every run. One part of a large table is already a precise score."""
    if sparing and rows <= 60:
        return rows if rows <= 20 else 10
    return 5 if rows <= 20_000 else 3 if rows <= 100_000 else 1


def _cuts(ends: Rows, shares: list[float], choice: SplitChoice) -> list[int]:
    """The boundaries between units that lie nearest to these shares of the rows."""
    if len(ends) < 3:
        raise _too_few(choice)
    inner = ends[1:-1]
    return sorted({1 + int(np.abs(inner - share * ends[-1]).argmin()) for share in shares})


def _around(rows: Rows, ends: Rows, count: int, choice: SplitChoice) -> list[tuple[Rows, Rows]]:
    """Each part validates once, with all the others to train on."""
    if count == 1:
        return _forward(rows, ends, count, choice)
    cuts = [0, *_cuts(ends, [part / count for part in range(1, count)], choice), len(ends) - 1]
    return [(np.r_[rows[:a], rows[b:]], rows[a:b]) for a, b in pairwise(ends[cuts])]


def _forward(rows: Rows, ends: Rows, count: int, choice: SplitChoice) -> list[tuple[Rows, Rows]]:
    """Each part of the later rows validates a model of all the rows before it."""
    first = 1 - min(0.5, count * _VALIDATION_SHARE)
    shares = [first + (1 - first) * part / count for part in range(count)]
    cuts = [*_cuts(ends, shares, choice), len(ends) - 1]
    return [
        (rows[: ends[max(0, a - choice.gap)]], rows[ends[a] : ends[b]]) for a, b in pairwise(cuts)
    ]


def _too_few(choice: SplitChoice) -> InputError:
    return InputError(
        f"Too few rows to train, validate and test: {len(choice.rows):,} usable rows in "
        f"{choice.units.max() + 1:,} parts that must stay together ({choice.reason}). "
        "Add rows or groups, or lower --test-size."
    )
