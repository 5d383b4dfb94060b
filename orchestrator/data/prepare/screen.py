"""Checks on the values of the training rows: stand-ins, wild inputs and give-away inputs."""

import re

import numpy as np
import pandas as pd

from orchestrator.config.data import ReadOptions
from orchestrator.data.read.cells import Floats, Mask, numbers_among, spell
from orchestrator.errors import InputError

_NINES = re.compile(r"-9|-?99+(\.9+)?|-?(32767|32768|65535|2147483647|2147483648)|.*e\+[2-9]\d")
_ROUND = re.compile(r"-?[1-9]00+")
_GIVE_AWAY = 0.99
_WILD_SPANS = 10
_EXTREME_TARGET = 0.1  # beyond the range of the other rows, as a share of it


def refuse_stand_ins(
    name: str, ordered: Floats, options: ReadOptions, *, round_too: bool = True
) -> None:
    """Stop at a repeated code such as -9999 at either end of a column's sorted values.

    `round_too` suspects positive round numbers, such as 10000, as well.
    """
    for value in ordered[[0, -1]] if len(ordered) else []:
        is_round = (round_too or value < 0) and _ROUND.fullmatch(spell(value))
        if not (is_round or _NINES.fullmatch(spell(value))):
            continue
        others = ordered[ordered != value]
        count = len(ordered) - len(others)
        if count > 1 and value not in numbers_among(options.real) and _stands_apart(value, others):
            raise InputError(
                f"Column {name!r} holds {spell(value)} in {count:,} rows, far from its "
                f"other values ({others[0]:g} to {others[-1]:g}). Give --missing={spell(value)} if "
                f"it stands for a missing cell, or --real={spell(value)} if it was measured."
            )


def _stands_apart(value: float, others: Floats) -> bool:
    distinct = np.unique(others)
    if len(distinct) < 2:
        return False
    gap, span = max(distinct[0] - value, value - distinct[-1]), distinct[-1] - distinct[0]
    nines = _NINES.fullmatch(spell(value)) is not None
    if len(distinct) < 10:  # a few levels, as in a designed experiment, may be far apart
        return bool((nines or value < 0 <= distinct[0]) and gap > 5 * span)
    if value < 0 <= distinct[0]:
        return bool(gap > 10 * np.median(np.diff(distinct[:20])))
    return bool(gap > (1 if nines or value < 0 else 5) * span)


def tame_range(ordered: Floats, options: ReadOptions) -> tuple[float, float]:
    """The range of sorted values without the few that a gap of many times the rest cuts off.

    A heavy tail thins out step by step and has no such gap. A side with nothing wild is infinite.
    """
    rare = max(1, len(ordered) // 100)
    real = numbers_among(options.real)
    if len(ordered) < 10 or np.count_nonzero(np.diff(ordered[rare:-rare])) < 4:
        return -np.inf, np.inf

    def edge(rising: Floats, sign: int) -> float:
        tail = rising[-rare - 1 :]
        cut = np.diff(tail) > _WILD_SPANS * (tail[:-1] - rising[rare])
        cut &= ~np.isin(sign * tail[1:], real)
        return sign * float(tail[cut.argmax()] if cut.any() else np.inf)

    return edge(-ordered[::-1], -1), edge(ordered, 1)


def drop_refuted_limits(
    limits: tuple[float, float], values: Floats, targets: list[Floats]
) -> tuple[float, float]:
    """Return `limits` without one beyond which a target is extreme too: such `values` are real."""
    low, high = limits
    is_inside = (low <= values) & (values <= high)

    def has_extreme_target(rows: Mask) -> bool:
        for target in targets:
            usual = target[is_inside & ~np.isnan(target)]
            reach = (0.5 + _EXTREME_TARGET) * np.ptp(usual) if len(usual) else np.inf
            if len(usual) and (abs(target[rows] - (usual.min() + usual.max()) / 2) > reach).any():
                return True
        return False

    return (
        -np.inf if has_extreme_target(values < low) else low,
        np.inf if has_extreme_target(values > high) else high,
    )


def far_test_value(tested: Floats, minimum: float, maximum: float) -> str | None:
    """The end of a sentence, if a test row lies well beyond the training range."""
    beyond = np.maximum(minimum - tested, tested - maximum)
    if not (beyond > maximum - minimum).any():
        return None
    return (
        f"is {spell(tested[beyond.argmax()])} in a test row, far outside its training range "
        f"({minimum:g} to {maximum:g}). Test rows are scored as they are."
    )


def give_aways(x: Floats, y: Floats, inputs: list[str], targets: list[str]) -> list[str]:
    """A note for each target that one input nearly determines, where that is not missing."""
    if len(x) < 10 or not inputs:
        return []
    correlations = np.abs(standard_ranks(x).T @ standard_ranks(y)) / len(x)
    present = 1 - np.isnan(x).mean(axis=0)  # gaps weaken a correlation by about this share
    for index in np.flatnonzero((present < 1) & (correlations.max(axis=1) > present / 3)):
        rows = ~np.isnan(x[:, index])
        together = standard_ranks(x[rows, index, None]).T @ standard_ranks(y[rows])
        correlations[index] = np.abs(together) / rows.sum() if rows.sum() >= 10 else 0
    return [
        f"{inputs[column.argmax()]!r} nearly determines {target!r} (rank correlation "
        f"{column.max():.3f}). If it is not known when you predict, leave it out with --drop."
        for target, column in zip(targets, correlations.T, strict=True)
        if column.max() >= _GIVE_AWAY
    ]


def standard_ranks(values: Floats) -> Floats:
    """Each column's ranks with mean 0 and spread 1; 0 for a missing cell or a constant column."""
    ranks = pd.DataFrame(values).rank()
    return np.asarray(((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0), np.float64)
