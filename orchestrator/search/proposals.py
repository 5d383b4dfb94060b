"""Proposals from Optuna's samplers."""

import heapq
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Self

import optuna
from optuna.distributions import (
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    distribution_to_json,
    json_to_distribution,
)
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from orchestrator.config.sweep import Config
from orchestrator.errors import InputError
from orchestrator.records.jobs import Trial, derive_seed
from orchestrator.search.space import Space
from orchestrator.search.variation import Variation
from trainers.families.base import Family
from trainers.outside import failure, has_parameter
from trainers.ranges import Choices, Dimension, Pick

# TPE is shown a bounded history, so that the 10,000th proposal costs no more than the 100th.
_BEST_SHOWN = 16
_RECENT_SHOWN = 64
_RUNNING_SHOWN = 16
_MOST_OPEN = 64  # of TPE's own proposals, among the trials that may be open at once

TRIAL_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "stopped": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}

_distribution = cache(json_to_distribution)


Proposal = tuple[Family, dict[str, Any]]
"""A trial's settings, and what the sampler was asked and answered, to store with it."""


class Search(ABC):
    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._seed = seed
        self._seen = 0

    @abstractmethod
    def propose(self, trials: Sequence[Trial], known_trials: int) -> Proposal:
        """`trials` is every earlier trial; the first `known_trials` must be decided."""


def search_for(config: Config, space: Space) -> Search:
    if config.sampler == "tpe":
        return TpeSearch(space, config.seed, config.lookahead)
    return SamplerSearch(space, config.seed, sampler_of(config))


def sampler_of(config: Config) -> BaseSampler:
    """A class or function is called, with a seed if it takes one."""
    sampler = config.code.get(config.sampler, optuna.samplers.RandomSampler)
    try:
        if callable(sampler):
            seeded = has_parameter(sampler, "seed")
            with silence_optuna():
                sampler = sampler(
                    **{"seed": derive_seed(config.seed, "proposal")} if seeded else {}
                )
    except Exception as error:
        raise InputError(f"The sampler {config.sampler} gave {failure(error)}.") from error
    if not isinstance(sampler, BaseSampler):
        raise InputError(f"{config.sampler} is not an Optuna sampler, nor does it return one.")
    return sampler


def count_grid_points(config: Config) -> int | None:
    """Return the size of the sampler's grid, or None if it is no GridSampler."""
    sampler = sampler_of(config)
    # Optuna has no public way to ask this before the points have finished.
    return len(sampler._all_grids) if isinstance(sampler, optuna.samplers.GridSampler) else None


class SamplerSearch(Search):
    """Any sampler, in one study that lasts, since many keep their state there.

    After an interruption it is asked for the earlier trials again, which brings that state back.
    """

    def __init__(self, space: Space, seed: int, sampler: BaseSampler) -> None:
        super().__init__(space, seed)
        with silence_optuna():
            self._study = optuna.create_study(sampler=sampler, study_name="proposals")
        self._asked: list[optuna.Trial] = []

    def propose(self, trials: Sequence[Trial], known_trials: int) -> Proposal:
        try:
            with silence_optuna():
                for earlier in trials[len(self._asked) :]:
                    self._next(trials, earlier.known_trials)
                return self._next(trials, known_trials)
        except Exception as error:
            raise InputError(
                f"The sampler gave {failure(error)}. Mend it or use another."
            ) from error

    def _next(self, trials: Sequence[Trial], known_trials: int) -> Proposal:
        for trial in trials[self._seen : known_trials]:
            self._tell(self._asked[trial.number], trial)
        self._seen, number = known_trials, len(self._asked)
        self._asked.append(self._study.ask())
        return _ask(self._asked[-1], self._space, number, self._space.get_start(number) or {})

    def _tell(self, asked: optuna.Trial, trial: Trial) -> None:
        followed = asked.params == trial.proposal["params"]
        with suppress(
            RuntimeError
        ):  # a sampler that has tried all asks to stop, as only optimize can
            if followed and trial.score is not None:  # many samplers ignore pruned trials
                self._study.tell(asked, trial.score)
            else:
                self._study.tell(asked, state=TrialState.FAIL)
        if not followed:
            self._study.add_trial(_frozen(trial, TRIAL_STATES[trial.state]))


class TpeSearch(Search):
    """Each proposal has a study and a seed of its own, so that nothing need be replayed.

    A large cluster ends trials faster than TPE can propose them. There each of its proposals leads
    a `brood` of trials, the rest of which vary it at random.
    """

    def __init__(self, space: Space, seed: int, lookahead: int = 1) -> None:
        super().__init__(space, seed)
        self._brood = max(1, lookahead // _MOST_OPEN)
        self._best: list[tuple[float, int]] = []
        self._shown: dict[tuple[int, TrialState], FrozenTrial] = {}

    def propose(self, trials: Sequence[Trial], known_trials: int) -> Proposal:
        number = len(trials)
        seed, start = derive_seed(self._seed, "proposal", number), self._space.get_start(number)
        if not start and (behind := number % self._brood):
            leader = trials[number - behind].proposal.get("params", {})
            return draw_proposal(self._space, number, Variation(leader, seed), {})
        with silence_optuna():
            sampler = optuna.samplers.TPESampler(seed=seed, **self._space.tpe_options)
            study = optuna.create_study(sampler=sampler, study_name="proposal")
            study.add_trials(self._history(trials, known_trials))
            start = start or self._space.turn(number // self._brood)
            return _ask(study.ask(), self._space, number, start)

    def _history(self, trials: Sequence[Trial], known_trials: int) -> list[FrozenTrial]:
        scored = [
            (trial.score, trial.number)
            for trial in trials[self._seen : known_trials]
            if trial.state == "complete" and trial.score is not None
        ]
        self._best = heapq.nsmallest(_BEST_SHOWN, self._best + scored)
        self._seen = known_trials
        leaders, known = range(0, len(trials), self._brood), -(-known_trials // self._brood)
        seen = {number for _, number in self._best} | {*leaders[:known][-_RECENT_SHOWN:]}
        running = leaders[known:][-_RUNNING_SHOWN:]
        wanted = [(number, _shown_state(trials[number])) for number in sorted(seen)]
        wanted += [(number, TrialState.RUNNING) for number in running]
        self._shown = {
            key: self._shown.get(key) or _frozen(trials[key[0]], key[1]) for key in wanted
        }
        return list(self._shown.values())


def _ask(asked: optuna.Trial, space: Space, number: int, start: Mapping[str, Any]) -> Proposal:
    def suggest(name: str, dimension: Dimension) -> Any:
        if isinstance(dimension, Choices):
            return asked.suggest_categorical(name, dimension.values)
        if dimension.integer:
            low, high = int(dimension.low), int(dimension.high)
            return asked.suggest_int(name, low, high, log=dimension.log)
        return asked.suggest_float(name, dimension.low, dimension.high, log=dimension.log)

    return draw_proposal(space, number, suggest, start)


def draw_proposal(space: Space, number: int, pick: Pick, start: Mapping[str, Any]) -> Proposal:
    params: dict[str, Any] = {}
    distributions: dict[str, str] = {}

    def choose(name: str, dimension: Dimension) -> Any:
        value, distributions[name] = pick(name, dimension), _as_json(dimension, repr(dimension))
        params[name] = start[name] if name in start and start[name] in dimension else value
        return params[name]

    settings = space.draw(choose, number)
    origin = space.describe_origin(params, number)
    return settings, {"params": params, "distributions": distributions, **origin}


@cache
def _as_json(dimension: Dimension, _spelling: str) -> str:
    """The spelling tells 1 from 1.0, which the cache alone would not."""
    if isinstance(dimension, Choices):
        return distribution_to_json(CategoricalDistribution(dimension.values))
    kind: Any = IntDistribution if dimension.integer else FloatDistribution
    return distribution_to_json(kind(dimension.low, dimension.high, dimension.log))


def _shown_state(trial: Trial) -> TrialState:
    # TPE ignores failed trials, and would propose their settings again; it avoids pruned ones.
    return TrialState.PRUNED if trial.state == "failed" else TRIAL_STATES[trial.state]


class _Unchanging(dict[str, Any]):
    """A study copies each trial that it is given, which would cost as much as the proposal."""

    def __deepcopy__(self, _memo: object) -> Self:
        return self


def _frozen(trial: Trial, state: TrialState) -> FrozenTrial:
    distributions = trial.proposal.get("distributions", {})
    raced = state == TrialState.PRUNED and trial.score is not None
    frozen = optuna.trial.create_trial(
        state=state,
        value=trial.score if state == TrialState.COMPLETE else None,
        intermediate_values={0: trial.score or 0.0} if raced else {},
        params=trial.proposal.get("params", {}),
        distributions={name: _distribution(text) for name, text in distributions.items()},
    )
    frozen.distributions = _Unchanging(frozen.distributions)
    return frozen


@contextmanager
def silence_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(level)
