"""What the report's profiler needs: the model as a script, and a slider for each input."""

from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.decide.derived import Derivation, Lookup
from orchestrator.decide.factors import Factor, Factors, round_to_digits
from orchestrator.decide.study import Study
from orchestrator.decide.ties import settable
from orchestrator.errors import InputError
from orchestrator.export.blueprint import describe
from orchestrator.export.source import javascript
from trainers.arrays import Array
from trainers.rounding import rounded
from trainers.targets.relative import Relative

_MOST_WEIGHTS = 200_000  # about 4 MB of the page
_MOST_SLIDERS = 30


def profiler(study: Study, columns: list[str]) -> dict[str, Any] | str:
    """For these of the outputs' columns; or else why there is none."""
    if study.model.predictor().holds_rows:
        return "There is no profiler, since this model holds training rows and a page is handed on."
    try:
        blueprint = describe(study.model, None, "swarmfit_model", study.level or None)
    except InputError as error:
        return f"There is no profiler. {error}"
    if blueprint.weights > _MOST_WEIGHTS:
        return f"There is no profiler, since the model has over {_MOST_WEIGHTS:,} weights."
    factors, evidence = study.factors, study.evidence
    movable = [index for index in study.leading_inputs if factors.each[index].span]
    usual = [*map(_usual, factors.each, evidence.rows.T, strict=True)]
    [start] = settable(np.array([usual]), evidence.ties, factors)
    settings = {
        "inputs": [_slider(each, factors) for each in factors.each],
        "cells": [_describe_cell(each.name, factors) for each in blueprint.inputs],
        "sliders": sorted(movable[:_MOST_SLIDERS]),
        "start": np.where(factors.is_derived, 0, start).tolist(),  # the script derives the rest
        "ties": [{"weights": tie.weights.tolist(), "total": tie.total} for tie in evidence.ties],
        "derivations": [_describe_derivation(each) for each in factors.derivations],
        "outputs": [_scale(study, name) for name in columns],
    }
    return {
        "script": javascript(blueprint).decode(),
        "settings": settings,
        "left_out": max(0, len(movable) - _MOST_SLIDERS),
        "derived": factors.describe_derivations(),
    }


def _describe_derivation(derivation: Derivation) -> dict[str, Any]:
    if isinstance(derivation, Lookup) and not derivation.interpolates:  # its values are cells
        values = rounded(derivation.values, np.array(np.ptp(derivation.values) / 10))
        derivation = replace(derivation, values=values)
    return {key: np.asarray(value).tolist() for key, value in vars(derivation).items()}


def _describe_cell(name: str, factors: Factors) -> dict[str, Any]:
    """Return how the script gets the exported model's input `name` from the factors."""
    place = next(n for n, feature in enumerate(factors.features) if feature.input_name == name)
    index = next(n for n, factor in enumerate(factors.each) if place in factor.places)
    wave = factors.features[place].wave
    return {"factor": index, "presence": factors.optional_numbers.get(index), "wave": wave}


def _usual(factor: Factor, values: Array) -> float:
    if factor.levels:
        return float(np.bincount(values.astype(int)).argmax())
    return float(factor.from_shares(np.array(factor.to_shares(values).mean())))


def _slider(factor: Factor, factors: Factors) -> dict[str, Any]:
    """A page is handed on, so a range has the model's rounded ends, which are no row's cells."""
    low, high = factor.low, factor.high
    if factor.is_log:
        low, high = round_to_digits(np.array([low, high]), 2)
    elif not (factor.whole or factor.cycle):
        feature = factors.features[factor.places[0]]
        if np.isfinite(feature.maximum - feature.minimum):
            low, high = feature.minimum, feature.maximum
    return {
        "name": factor.name,
        "low": float(low),
        "high": float(high),
        "decimals": factor.decimals,
        "logOffset": factor.log_offset if factor.is_log else None,
        "cycle": factor.cycle._asdict() if factor.cycle else None,
        "levels": factor.levels,
        "spellings": factor.spellings,
    }


def _scale(study: Study, name: str) -> dict[str, Any]:
    column = study.targets.columns.index(name)
    target, values = study.targets[study.targets.owners[column]], study.sample.y[:, column]
    ends = np.nanquantile(values, [0.005, 0.995]) if name == target.name else np.array([0, 1])
    is_log = isinstance(target, Relative) and ends[0] > 0
    ends = round_to_digits(ends, 2) if is_log else rounded(ends, np.array(np.ptp(ends)))
    return {"name": name, "column": column, "ends": ends.tolist(), "log": bool(is_log)}
