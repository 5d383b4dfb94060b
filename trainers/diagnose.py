"""What went wrong in a set of jobs that share settings, and which setting to change."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainers.arrays import Array
from trainers.record import Record
from trainers.settings import Settings
from trainers.targets.base import Scores

_JUDGED_ITERATIONS = 50  # a shorter swarm only picks a start, and is not meant to converge
_STALLED_GAIN = 0.01  # of fitness, over the last three quarters of the iterations
_COLLAPSED_DIVERSITY = 0.01  # of the starting diversity, by half-way
_SATURATED = 0.5
_LAG = 0.2  # of R2, behind the other outputs' median
_DISAGREEMENT = 0.15  # deviation of the error over seeds, as a share of its mean
_OVERFIT = 1.5  # validation error over training error
_NEGLIGIBLE = 0.01  # unexplained variance below which ratios of errors are no concern

SCORED_ROWS = "validation rows"
"""What a finding calls the rows behind its metrics."""


@dataclass(frozen=True)
class Diagnosis:
    """`change` holds the settings that carry out the remedy's first suggestion."""

    name: str
    finding: str
    remedy: str
    change: dict[str, Any] = field(default_factory=dict)


def diagnose(
    settings: Settings,
    records: Sequence[Record],
    metrics_per_seed: Sequence[Scores],
    targets: Sequence[str],
    fits_closely: bool,
) -> list[Diagnosis]:
    """`metrics_per_seed[i]` scores the job behind `records[i]` on rows that it did not train on.

    A method that `fits_closely` by design is not blamed for a low error on its own rows.
    """
    if not records:
        return []
    rmse, r2 = (_table(metrics_per_seed, name) for name in ("rmse", "r2"))
    defined = np.isfinite(r2).all(0)
    found = [_collapsed(settings, records) or _stalled(settings, records)]
    found.append(_saturated(settings, records))
    if defined.any():
        typical_r2 = np.median(r2, axis=0)
        inexact = defined & (1 - typical_r2 > _NEGLIGIBLE)
        training = np.array([record["train_rmse"] for record in records])
        found.append(_lagging(settings, typical_r2, targets))
        if inexact.any():
            found.append(_disagreeing(settings, rmse[:, inexact]))
        if inexact.any() and not fits_closely:
            found.append(_overfitting(settings, rmse[:, inexact], training[:, inexact]))
    return [diagnosis for diagnosis in found if diagnosis]


def _table(metrics_per_seed: Sequence[Scores], name: str) -> Array:
    return np.array([[output[name] for output in seed] for seed in metrics_per_seed], dtype=float)


def _ratio(records: Sequence[Record], name: str, late: float, early: float) -> float:
    """The median over jobs of a swarm curve's value at one share of the way over another."""
    ratios = []
    for record in records:
        curve = record["curves"].get(name)
        if curve and curve["steps"][-1] >= _JUDGED_ITERATIONS:
            places = curve["steps"][-1] * np.array([late, early])
            top, bottom = np.interp(places, curve["steps"], curve["values"])
            ratios.append(top / bottom if bottom > 0 else 0.0)
    return float(np.median(ratios)) if ratios else np.nan


def _advised(name: str, finding: str, change: dict[str, Any], otherwise: str) -> Diagnosis:
    settings = " and ".join(f"{key}={value}" for key, value in change.items())
    return Diagnosis(name, finding, f"Try {settings}, or else {otherwise}.", change)


def _more_decay(settings: Settings) -> dict[str, Any]:
    unset = isinstance(settings.decay, str) or not settings.decay
    return {"decay": 3 if unset else float(f"{3 * float(settings.decay):.2g}")}


def _collapsed(settings: Settings, records: Sequence[Record]) -> Diagnosis | None:
    left = _ratio(records, "diversity", 0.5, 0.0)
    if not left < _COLLAPSED_DIVERSITY:
        return None
    return _advised(
        "collapsed swarm",
        f"Half-way through, the particles had {left:.1%} of their starting diversity left.",
        {"reset": round(min(1, settings.reset + 0.05), 4)},
        f"raise particles (now {settings.particles}) or inertia_end (now {settings.inertia_end:g})",
    )


def _stalled(settings: Settings, records: Sequence[Record]) -> Diagnosis | None:
    gain = 1 - _ratio(records, "fitness", 1.0, 0.25)
    if not gain < _STALLED_GAIN:
        return None
    return _advised(
        "stalled swarm",
        f"Fitness improved by {gain:.1%} over the last three quarters of the iterations.",
        {"clamp": round(min(settings.clamp / 2 or 0.4, 0.4), 4)},
        f"raise particles (now {settings.particles}) or lower iterations "
        f"(now {settings.iterations})",
    )


def _saturated(settings: Settings, records: Sequence[Record]) -> Diagnosis | None:
    share = float(np.median([record.get("saturation", 0) for record in records]))
    if share <= _SATURATED:
        return None
    if settings.activation == "relu":
        finding = f"{share:.0%} of the hidden units are never active."
        return _advised("saturated units", finding, {"activation": "tanh"}, "lower rate or decay")
    unswarmed = settings.swarm == "none"
    return _advised(
        "saturated units",
        f"{share:.0%} of hidden values lie on the flat tails of {settings.activation}.",
        _more_decay(settings) if unswarmed else {"bound": settings.bound / 2 or 1},
        "init=glorot or activation=relu" if unswarmed else "raise decay or set activation=relu",
    )


def _lagging(settings: Settings, r2: Array, targets: Sequence[str]) -> Diagnosis | None:
    if np.isfinite(r2).sum() < 2:
        return None
    worst = int(np.nanargmin(r2))
    others = float(np.nanmedian(np.delete(r2, worst)))
    if others < _LAG or others - r2[worst] <= _LAG:
        return None
    weights = list(settings.loss_weights or [1.0] * len(r2))
    weights[worst] *= 3
    return _advised(
        "one output lagging",
        f"On the {SCORED_ROWS}, {targets[worst]} has R2 {r2[worst]:.2f}, against {others:.2f} for "
        "the other outputs.",
        {"loss_weights": ",".join(f"{weight:g}" for weight in weights)},
        "add inputs that explain it",
    )


def _disagreeing(settings: Settings, rmse: Array) -> Diagnosis | None:
    if len(rmse) < 3:
        return None
    spread = float(np.mean(rmse.std(0, ddof=1) / rmse.mean(0)))
    if spread <= _DISAGREEMENT:
        return None
    return _advised(
        "seeds disagreeing",
        f"The error on the {SCORED_ROWS} varies by {spread:.0%} of its mean over "
        f"{len(rmse)} seeds.",
        _more_decay(settings),
        f"raise epochs (now {settings.epochs}) or choose among more seeds",
    )


def _overfitting(settings: Settings, rmse: Array, training: Array) -> Diagnosis | None:
    share = float(np.median((training / rmse).mean(1)))
    if share * _OVERFIT >= 1:
        return None
    stop = "" if settings.early_stop else " or set early_stop=true"
    return _advised(
        "overfitting",
        f"The error on training rows is only {share:.0%} of that on the {SCORED_ROWS}.",
        _more_decay(settings),
        f"lower hidden (now {settings.hidden}){stop}",
    )
