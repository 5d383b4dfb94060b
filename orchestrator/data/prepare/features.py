"""Fit the network's inputs on the training rows: fills, bounds, levels, lags and calendar."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.evidence import Evidence
from orchestrator.data.prepare.fingerprint import digest
from orchestrator.data.prepare.roles import Roles
from orchestrator.data.prepare.screen import drop_refuted_limits, refuse_stand_ins, tame_range
from orchestrator.data.prepare.spellings import blank_level, spellings_by_level
from orchestrator.data.read.cells import Floats, Rows, is_numeric, spell
from orchestrator.data.read.limits import MAX_CATEGORIES
from orchestrator.errors import InputError
from orchestrator.model import history
from orchestrator.model.schema import Feature, shifted_name


@dataclass
class FittedFeatures:
    features: list[Feature] = field(default_factory=list)
    blanks: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def fit_features(
    frame: pd.DataFrame, roles: Roles, rows: Rows, options: DataOptions
) -> FittedFeatures:
    fitted, seen = FittedFeatures(), dict[str, str]()
    evidence = Evidence(roles.inputs, roles.targets.values(), rows)
    past: dict[str, pd.Series]
    past = {name: pd.Series(values) for name, values in roles.targets.items() if options.shifts}
    for name in past.keys() & roles.classes.keys():
        past[name] = pd.Series(roles.classes[name]).reindex(past[name]).reset_index(drop=True)
    for name, column in (past | roles.inputs).items():
        column = pd.Series(column.array, name=name, copy=False)
        values = pd.Series(column.array[rows], name=name, copy=False)
        original = seen.setdefault(digest(values), name)
        back = [-lead for lead in options.leads] if name in roles.known else options.shifts
        if values.isna().all():
            fitted.dropped[name] = "empty"
        elif original != name and name not in past:
            fitted.dropped[name] = fitted.dropped.get(original, f"duplicate of {original}")
        elif name in roles.categorical or name in roles.classes:
            for shift in (back if name in roles.known else back[:1]) or [0]:
                _add_category(fitted, column, values, shift, evidence)
        else:
            gap = [] if back else _gap(column, evidence)
            ordered = np.sort(values.dropna().to_numpy(np.float64))
            if ordered[0] == ordered[-1] and not gap and name not in past:
                fitted.dropped[name] = "constant"
                continue
            refuse_stand_ins(name, ordered, options)
            limits = tame_range(ordered, options)
            if np.isfinite(limits).any() and not back:
                targets = [y[rows] for n, y in roles.targets.items() if n not in roles.classes]
                limits = drop_refuted_limits(limits, values.to_numpy(np.float64), targets)
            number = _number(name, ordered, limits, fitted.notes)
            lags = [replace(number, name=shifted_name(name, n), kind="lag", shift=n) for n in back]
            fitted.features += lags or [number, *gap]
    if options.uses_calendar and roles.time_column:
        fitted.features += _calendar(frame[roles.time_column], rows, options)
    return fitted


def _add_category(
    fitted: FittedFeatures, column: pd.Series, training: pd.Series, shift: int, evidence: Evidence
) -> None:
    name, has_empty = str(column.name), bool(training.isna().any())
    if is_numeric(column):
        levels = [[code] for code in sorted(training.dropna().unique().tolist())]
        blank = "" if has_empty else None
    else:
        levels = spellings_by_level(column, training, evidence)
        blank = blank_level(levels, has_empty)
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(levels):,} categories; the limit is {MAX_CATEGORIES:,}. "
            "Merge some, or leave it out with --drop."
        )
    if len(levels) + has_empty < 2:
        fitted.dropped[name] = "constant"
        return
    if blank or (has_empty and len(levels) == 1):  # among more levels, an empty cell is a gap
        fitted.blanks[name] = blank or ""
    label = shifted_name(name, shift)
    fitted.features += [
        Feature(f"{label}={spell(level)}", name, "category", level=level, shift=shift, also=others)
        for level, *others in levels
        if level != blank
    ]


def _gap(column: pd.Series, evidence: Evidence) -> list[Feature]:
    """An input for a number's being absent, if that says something, as "None" for a dose does."""
    absent = np.isnan(column.to_numpy()[evidence.rows])
    if absent.sum() < 2:
        return []
    # Rows that lack an input have larger residuals in any case, so a few must explain much.
    if evidence.gain(absent.astype(np.float64)).max() < np.clip(12 / absent.sum(), 0.05, 0.8):
        return []
    return [Feature(f"{column.name} is absent", str(column.name), "gap")]


def _number(name: str, ordered: Floats, limits: tuple[float, float], notes: list[str]) -> Feature:
    low, high = limits
    minimum, maximum = max(low, float(ordered[0])), min(high, float(ordered[-1]))
    if wild := [value for value in ordered[[0, -1]] if not low <= value <= high]:
        notes.append(
            f"As an input, {name!r} is clipped to its other values ({minimum:g} to {maximum:g}): "
            f"{spell(wild[0])} lies far outside them, and its targets do not. "
            f"--real={spell(wild[0])} keeps it."
        )
    median = float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)
    return Feature(name, name, "number", median, low, high, minimum=minimum, maximum=maximum)


def _calendar(column: pd.Series, rows: Rows, options: DataOptions) -> list[Feature]:
    if not history.is_dated(column, options):
        return []
    waves = history.waves(history.own_times(column, options, local=True)[rows])
    return [Feature(f"{column.name} {w}", str(column.name), "calendar", wave=w) for w in waves]
