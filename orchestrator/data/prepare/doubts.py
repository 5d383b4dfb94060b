"""Columns that their cells alone do not place: counters, and labels that many rows share."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from orchestrator.config.data import DataOptions
from orchestrator.console.text import pasteable
from orchestrator.data.prepare.arrange import arrange
from orchestrator.data.prepare.evidence import Evidence
from orchestrator.data.prepare.neighbours import likeness, wanders
from orchestrator.data.prepare.roles import ID_NAME, Roles, assign_roles
from orchestrator.data.read import cells
from orchestrator.data.read.cells import Floats, Rows
from orchestrator.errors import InputError
from orchestrator.model import history
from orchestrator.model.clock import Clock

_SERIES_NAME = re.compile(r"(?i)site|station|sensor|machine|store|series|location|站点")
SAMPLE_NAME = re.compile(
    r"(?i)(sample|specimen|subject|patient|batch|lot|样品|样本|试样|批次)"
    r"[\s_.-]?(no\.?|nr|number|name|code|label|号)?"
)
_MANY_LABELS, _FEW_ROWS_EACH = 20, 10
_MIN_COUNTER_GAIN = 0.2  # of a target's residual variance
_SHORT_LOG = 100  # rows, below which a drift can pass for a curve
_WITNESSES, _MOST_ROWS = 12, 50_000  # inputs and rows enough to tell replicates by
_TELLING = 0.7  # the most of a target's residual variance left within labels that matter
_NESTED = 0.1  # the most of an input's variance that replicates of one sample show


def settled_roles(frame: pd.DataFrame, options: DataOptions, known_ids: Container[str]) -> Roles:
    """Each column's role, with doubts settled by rows that no split would keep for the test.

    A counter in `known_ids` is not in doubt.
    """
    roles = assign_roles(frame, options)
    roles.counters = {name: each for name, each in roles.counters.items() if name not in known_ids}
    if options.shifts:
        if not roles.group:
            _settle_series(frame, roles, options)
        return roles
    if roles.labels:
        _settle_labels(frame, roles, options)
    if (roles.counters or roles.run_orders) and roles.targets:
        _settle_counters(frame, roles, _training_rows(frame, roles, options))
    return roles


def _training_rows(frame: pd.DataFrame, roles: Roles, options: DataOptions) -> Rows:
    if options.test or options.test_sheet:
        options = options.model_copy(update={"test_size": 0})
    split = arrange(frame, len(frame), roles, options).split
    if split.kind != "blocks" or options.split != "auto":
        return split.development
    # The answer may turn this into a random split, whose test rows must have no say either.
    shuffled = arrange(frame, len(frame), roles, options.model_copy(update={"split": "random"}))
    return np.intersect1d(split.development, shuffled.split.development)


def _settle_counters(frame: pd.DataFrame, roles: Roles, training: Rows) -> None:
    """A counter is an input, such as a temperature or a cycle count, if it explains a target."""
    evidence = Evidence(roles.inputs, roles.targets.values(), training)
    for name, values in roles.counters.items():
        count = values.to_numpy(np.float64)[evidence.rows]
        if _explains(count, roles, evidence):
            roles.make_input(name, values, frame.columns)
        elif _measure_drift(count, roles, evidence) > _MIN_COUNTER_GAIN:
            option = pasteable(name)
            raise InputError(
                f"Column {name!r} counts the rows, and a target follows it. If it causes that, as "
                "cycles or hours do, name it among --inputs. If it is the order of the runs, give "
                f"--block {option}, or --drop {option} to ignore it."
            )
    levels = (pd.get_dummies(frame[name].iloc[evidence.rows]).to_numpy() for name in roles.blocks)
    block_terms = np.column_stack([np.ones(len(evidence.rows)), *levels])
    for name, values in roles.run_orders.items():
        if _measure_drift(values.to_numpy(np.float64)[evidence.rows], roles, evidence, block_terms):
            del roles.dropped[name]
            roles.blocks.append(name)


def _rank(values: Floats) -> Floats:
    return np.nan_to_num(pd.Series(values).rank(pct=True).to_numpy(np.float64), nan=0.5)


def _measure_drift(
    count: Floats, roles: Roles, evidence: Evidence, given: Floats | None = None
) -> float:
    """Return the largest share of a target's residual that follows `count` along a line.

    It is 0 unless the scatter about that line is independent, unlike a log's or a sorted table's.
    """
    order, line = np.argsort(count, kind="stable"), _rank(count)
    inputs = (values.to_numpy()[evidence.rows] for values in roles.inputs.values())
    if any(likeness(values[order]) > 0.5 for values in inputs if values.dtype.kind == "f"):
        return 0.0
    is_steady = [not wanders(y[evidence.rows], count) for y in roles.targets.values()]
    residuals = evidence.residuals(line)[order]
    is_independent = [likeness(column) < 2 / len(count) ** 0.5 for column in residuals.T]
    return float((evidence.gain(line, given) * is_steady * is_independent).max())


def _explains(count: Floats, roles: Roles, evidence: Evidence) -> bool:
    place = _rank(count)
    order = np.argsort(place, kind="stable")
    sample = {name: values.array[evidence.rows] for name, values in roles.inputs.items()}
    others = pd.DataFrame(sample, index=range(len(place)))
    # In a design or a log the inputs follow the row number, which then picks up their curvature.
    numbers = others.select_dtypes("number").to_numpy(np.float64)[order]
    followed = any(likeness(values) > 0.5 for values in numbers.T)
    if followed and _is_design(others):
        return False
    # The row number of a log, or of a table sorted by its target, explains it and causes nothing.
    steady = [not wanders(y[evidence.rows], count) for y in roles.targets.values()]
    in_file_order = likeness(count) > 0.5
    least = 0.85 if followed or (in_file_order and len(place) < _SHORT_LOG) else 0
    for degree in {1, 3, int(np.clip(len(place) // 8, 3, 6 if in_file_order else 30))}:
        curve = np.polynomial.chebyshev.chebvander(2 * place - 1, degree)[:, 1:].astype(np.float64)
        gain = evidence.gain(curve)
        telling = (gain > least) & steady
        if in_file_order:  # a slow drift under noise looks steady, but no simple curve follows it
            alike = np.array([likeness(left) for left in evidence.residuals(curve)[order].T])
            telling &= (gain > 0.99) | (alike < 2 / len(place) ** 0.5 - degree / len(place))
        if telling.any():
            return True
    return False


def _is_design(inputs: pd.DataFrame) -> bool:
    """Whether a few levels of each input already tell most rows apart."""
    few = inputs.nunique().max() <= max(5, len(inputs) ** 0.5)
    return bool(few and inputs.duplicated().mean() < 0.7)


def _settle_labels(frame: pd.DataFrame, roles: Roles, options: DataOptions) -> None:
    """A label is a group if its rows are replicates of one sample, and else a category."""
    numbers = [name for name, values in roles.inputs.items() if cells.is_numeric(values)]
    witnesses = {name: roles.inputs[name] for name in numbers[:: 1 + len(numbers) // _WITNESSES]}
    for name, labels in roles.labels.items():
        others = [values.to_numpy() for other, values in witnesses.items() if other != name]
        if SAMPLE_NAME.fullmatch(name) or _holds_replicates(labels, others):
            roles.make_group(name, "labels replicates")
            return
    crowded = [
        n for n, labels in roles.labels.items() if n in roles.categorical and _is_crowded(labels)
    ]
    if not crowded or not roles.targets:
        return
    evidence = Evidence(roles.inputs, roles.targets.values(), _training_rows(frame, roles, options))
    for name in crowded:
        codes = pd.factorize(roles.labels[name].iloc[evidence.rows])[0]
        if any(_within(codes, left) < _TELLING for left in evidence.residuals(without=name).T):
            option, count = pasteable(name), roles.labels[name].nunique()
            raise InputError(
                f"Column {name!r} has {count:,} labels with a few rows each. "
                f"Give --group {option} if you will predict for new ones, as with samples or "
                f"subjects, or --categorical {option} if for these same ones."
            )


def _is_crowded(labels: pd.Series) -> bool:
    counts = labels.value_counts()
    return bool(len(counts) >= _MANY_LABELS and counts.median() <= _FEW_ROWS_EACH)


def _holds_replicates(labels: pd.Series, others: list[Floats]) -> bool:
    """Whether most of the other inputs hardly change within a label."""
    codes = pd.factorize(labels[:_MOST_ROWS], sort=True)[0]
    nested = varying = 0
    for values in (values[:_MOST_ROWS] for values in others):
        share = _within(codes, values)
        varying += not np.isnan(share)
        if share < _NESTED:  # unless the label is a number, and this merely a function of it
            means = np.asarray(pd.Series(values).groupby(codes).mean(), np.float64)
            nested += not cells.is_numeric(labels) or likeness(means) < 0.5
    return nested > 2 / 3 * varying


def _within(codes: Rows, values: Floats) -> float:
    """The share of the values' variance that lies within labels; NaN if there is none to share."""
    known = (codes >= 0) & ~np.isnan(values)
    codes, values = codes[known], values[known]
    counts = np.bincount(codes)
    freedom = len(values) - np.count_nonzero(counts)
    if freedom < 5 or np.ptp(values) == 0:
        return np.nan
    means = np.bincount(codes, values)[codes] / counts[codes]
    return float(((values - means) ** 2).sum() / freedom / values.var())


def _settle_series(frame: pd.DataFrame, roles: Roles, options: DataOptions) -> None:
    """Find the column that tells a forecast's series apart, if the table holds several."""
    named = [n for n in frame.columns if ID_NAME.fullmatch(n) or _SERIES_NAME.fullmatch(n)]
    free = [*roles.inputs, *roles.unused_labels]
    names = [n for n in free if (n in named or n in roles.categorical) and n not in roles.known]
    series = {name: history.group_codes(frame[name], options) for name in names}
    when = history.moments(frame[roles.time_column], options) if roles.time_column else None
    as_one = np.zeros(len(frame), np.intp)
    if when is not None and history.repeats_times(when, as_one):
        fitting = [name for name, codes in series.items() if not history.repeats_times(when, codes)]
        if fitting := [name for name in fitting if series[name].max() < len(frame) / 3]:
            roles.make_group(min(fitting, key=lambda name: series[name].max()), "names the series")
        return
    order = np.arange(len(frame)) if when is None else history.time_order(when)
    order = order[: int(len(order) * (1 - options.test_share))]
    regular = when is not None and Clock.of(when, as_one, dated=False).even
    for name, codes in series.items():
        exempt = name in roles.asked or (regular and name not in named)
        if exempt or not _are_series(codes[order], [y[order] for y in roles.targets.values()]):
            continue
        if when is None:
            raise InputError(
                f"The rows look like a series for each {name!r}, whose lags would mix. Give "
                f"--group {pasteable(name)} and a --time-column to line them up, or "
                f"--categorical {pasteable(name)} if they are one series."
            )
        roles.make_group(name, "names the series")
        return


def _are_series(labels: Rows, targets: list[Floats]) -> bool:
    """Whether labels come in one block each or take turns, and a row follows its own label's."""
    changes, count = np.count_nonzero(np.diff(labels)), len(np.unique(labels))
    if not 1 < count < len(labels) / 3 or count <= changes < 0.9 * len(labels):
        return False
    y = pd.DataFrame(np.column_stack(targets))
    return bool(((y.diff() ** 2).mean() > 1.5 * (y.groupby(labels).diff() ** 2).mean()).any())
