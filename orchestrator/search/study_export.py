"""The trials of a sweep as an Optuna study, with the values that trained."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial
from sqlalchemy.exc import OperationalError

from orchestrator.config.uri import sqlite_uri
from orchestrator.records.jobs import Trial
from orchestrator.search.proposals import TRIAL_STATES, silence_optuna
from orchestrator.store.ledger import Ledger
from trainers.families.base import brief
from trainers.families.catalogue import get_family_name
from trainers.ranges import Values

_LOG_SCALE_RATIO = 20  # of a parameter's largest value to its smallest


def write_study(ledger: Ledger, path: Path) -> None:
    """Write the trials of `ledger` as a new SQLite study at `path`, for optuna-dashboard."""
    trials = ledger.trials()
    params = [_get_trained_values(trial) for trial in trials]
    values_by_name = defaultdict(list)
    for trial_params in params:
        for name, value in trial_params.items():
            values_by_name[name].append(value)
    distributions = {name: _build_distribution(values) for name, values in values_by_name.items()}
    try:
        with silence_optuna():
            storage = optuna.storages.RDBStorage(sqlite_uri(path))
            study = optuna.create_study(storage=storage, study_name=ledger.folder.name)
            for trial, trial_params in zip(trials, params, strict=True):
                study.add_trial(_freeze_trial(ledger, trial, trial_params, distributions))
            storage.engine.dispose()
    except (OperationalError, optuna.exceptions.StorageInternalError) as error:
        raise OSError(str(error.__cause__).splitlines()[0]) from error


def _get_trained_values(trial: Trial) -> Values:
    """The sampler's own values would mislead, since a cost limit may have reduced them."""
    values = trial.settings.get_used_settings()
    values |= (
        {"recipe": trial.recipe} if trial.recipe else {"family": get_family_name(trial.settings)}
    )
    return {name: brief(v) if isinstance(v, list) else v for name, v in values.items()}


def _build_distribution(values: Sequence[Any]) -> BaseDistribution:
    types = {type(value) for value in values}
    if not types <= {int, float}:
        return CategoricalDistribution([*dict.fromkeys(values)])
    low, high = min(values), max(values)
    distribution = IntDistribution if types == {int} else FloatDistribution
    return distribution(low, high, log=0 < _LOG_SCALE_RATIO * low < high)


def _freeze_trial(
    ledger: Ledger, trial: Trial, params: Values, distributions: dict[str, BaseDistribution]
) -> FrozenTrial:
    is_pruned = trial.state == "stopped" and trial.score is not None
    frozen = optuna.trial.create_trial(
        state=TRIAL_STATES[trial.state],
        value=trial.score if trial.state == "complete" else None,
        intermediate_values={0: trial.score or 0.0} if is_pruned else {},
        params=params,
        distributions={name: distributions[name] for name in params},
        user_attrs={
            f"{metric}/{output}": value
            for output, metrics in (trial.metrics or {}).items()
            for metric, value in metrics.items()
        },
    )
    jobs = [outcome for outcome in ledger.outcomes(trial.number) if outcome.started]
    if jobs and trial.state != "running":
        frozen.datetime_start = datetime.fromtimestamp(min(job.started for job in jobs))
        ended = max(job.started + job.seconds for job in jobs)
        frozen.datetime_complete = datetime.fromtimestamp(ended)
    return frozen
