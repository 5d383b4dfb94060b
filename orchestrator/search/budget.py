"""When a sweep stops proposing trials."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean

from orchestrator.config.sweep import Config
from orchestrator.records.jobs import Outcome, Trial
from orchestrator.search.deadline import Deadline
from orchestrator.search.space import Space
from orchestrator.search.variation import Variation
from trainers.families.pupil.sizes import teaching_seconds

# With no budget given, the estimated cost decides, not the clock: the same command then gives the
# same model on any machine and after any interruption.
_DEFAULT_CORE_SECONDS = 80.0
_DEFAULT_TRIALS = range(12, 301)
_PAYING = 0.01  # the fall in the best score for which that budget goes on
_PAYING_FOR_CLASSES = 0.05  # where one row more or less in the wrong class moves it by that much
_PATIENCE = 8  # trials without one, or as many as it took to get there

_HOPELESS = 30  # if this many first trials all fail, the rest of the budget would go the same way
_REFIT_JOBS = 10  # making the blend costs about one job of each of this many trials
_FINALS_SHARE = 0.5  # of a time limit at most
_CAUTION = 1.7  # finals that are cut down lose more than a few further trials gain
_ESTIMATED_TRIALS = 32  # whose mean cost stands for that of all
_FEWEST_TRIALS = 6  # that a time limit should leave room for


@dataclass
class Budget:
    """The limits of one call. `estimates` holds each trial's estimated seconds per job."""

    config: Config
    space: Space
    jobs_per_trial: int
    trials: Sequence[Trial]
    deadline: Deadline
    _estimates: list[float] = field(default_factory=list)
    _best: tuple[float, int] = (float("inf"), -1)
    # Both start at a second, so that the first few jobs cannot swing the ratio far.
    _estimated_seconds: float = 1.0
    _measured_seconds: float = 1.0

    def __post_init__(self) -> None:
        self._measured_seconds *= self.deadline.slowness
        self._room = self.deadline.room
        self._open: dict[int, int] = {}  # how many jobs each trial still lacks
        self.open_jobs, self._open_work = 0, 0.0
        self._pupils: list[float] = []
        self._pupils_for: tuple[float, int] | None = None

    @property
    def trial_limit(self) -> int | None:
        """A grid with no budget given is tried once through."""
        if self.config.trials is None and self.config.time is None:
            return self.space.size
        if self.space.size and self.space.is_exhaustible:
            return min(self.space.size, self.config.trials or self.space.size)
        return self.config.trials

    @property
    def most_job_seconds(self) -> float:
        """The estimate of the dearest job that the time limit allows for."""
        jobs = _FEWEST_TRIALS * self.jobs_per_trial
        jobs += (self.config.seeds or 0) if self.config.picked != "compact" else 0
        share = (1 - _FINALS_SHARE) * min(self.deadline.workers / jobs, 1 / 3)
        return share * self._room / max(1, self._pace / self.deadline.slowness)

    @property
    def _pace(self) -> float:
        return self._measured_seconds / self._estimated_seconds

    def opened(self, trial: Trial) -> None:
        self._count(trial.number, self.jobs_per_trial)

    def observe(self, outcome: Outcome) -> None:
        self._estimated_seconds += self._estimate(number := outcome.job.trial)
        self._measured_seconds += outcome.seconds
        if number in self._open:
            self._count(number, -1)

    def decided(self, trial: Trial) -> None:
        self._count(trial.number, -self._open.get(trial.number, 0))
        if trial.state == "complete" and trial.score is not None:
            self._best = min(self._best, (trial.score, trial.number))

    def _count(self, number: int, jobs: int) -> None:
        self.open_jobs += jobs
        self._open_work += jobs * self._estimate(number)
        if left := self._open.pop(number, 0) + jobs:
            self._open[number] = left

    def _estimate(self, number: int) -> float:
        for trial in self.trials[len(self._estimates) : number + 1]:
            self._estimates.append(trial.settings.seconds(self.space.shape))
        return self._estimates[number]

    def allows(self, known_trials: int) -> bool:
        """Whether to propose one more trial, which would see the first `known_trials`."""
        count = len(self.trials)
        if self.trial_limit is not None and count >= self.trial_limit:
            return False
        if known_trials >= _HOPELESS and all(t.state == "failed" for t in self.trials[:_HOPELESS]):
            return False
        if self.config.time is not None:
            return not count or self._to_finish() < self.deadline.left
        if self.trial_limit is not None:
            return True
        return self._default_share(known_trials) < 1 and self._still_pays(known_trials)

    def _still_pays(self, known_trials: int) -> bool:
        bar, last = float("inf"), 0
        paying = _PAYING_FOR_CLASSES if self.space.shape.classes else _PAYING
        for trial in self.trials[:known_trials]:
            if trial.state == "complete" and trial.score is not None and trial.score < bar:
                bar, last = trial.score * (1 - paying), trial.number
        starting = len(self.trials) < len(self.space.starts)
        return starting or known_trials <= last + max(_PATIENCE, last)

    def estimate_core_seconds(self) -> float:
        """Return the estimated cost of the jobs still to run, without a time limit."""
        space, config = copy(self.space), self.config
        trial_count = self.trial_limit or len(space.starts) + _PATIENCE
        new_trials = range(len(self.trials), trial_count)
        costs = []
        for number in new_trials[:_ESTIMATED_TRIALS]:
            pick = Variation(space.get_start(number) or space.turn(number), number)
            costs.append(space.draw(pick, number).seconds(space.shape))
        mean_cost = fmean(costs or self._estimates or [0.0])
        # The median rule stops about half of the trials after their first job.
        job_count = (self.jobs_per_trial + 1) / 2 if config.racing else self.jobs_per_trial
        search = self._open_work + len(new_trials) * job_count * mean_cost
        if config.picked == "compact":
            return search + sum(self._teaching)
        return search + config.most_seeds * mean_cost

    def get_used_fraction(self, known_trials: int) -> float:
        """Return how much of the search is done, for the progress display."""
        fractions = [0.0]
        if self.config.time:
            fractions.append(1 - self.deadline.left / self.config.time)
        if self.trial_limit:
            fractions.append(
                (len(self.trials) - self.open_jobs / self.jobs_per_trial) / self.trial_limit
            )
        elif self.config.time is None:
            fractions.append(self._default_share(known_trials))
        return min(max(fractions), 1.0)

    def _to_finish(self) -> float:
        """Wall seconds that the open trials, half of one more and the finals should take here."""
        deadline, recent = self.deadline, self._estimates[-_REFIT_JOBS:] or [0.0]
        longest = max(map(self._estimate, islice(reversed(self._open), _REFIT_JOBS)), default=0.0)
        work = self._open_work + self.jobs_per_trial * sum(recent) / len(recent) / 2
        seeds = [self._estimate(self._best[1]) if self._best[1] >= 0 else longest]
        seeds = (
            self._teaching if self.config.picked == "compact" else seeds * self.config.most_seeds
        )
        finals = deadline.span(seeds) + deadline.span(recent) * self._pace / deadline.slowness
        finals = min(
            _CAUTION * finals * (2 if self.config.refit else 1), _FINALS_SHARE * self._room
        )
        return self._pace * max(longest, work / deadline.workers) + deadline.slowness * finals

    @property
    def _teaching(self) -> list[float]:
        """The blend's best output may have half the error of the best trial."""
        if self._pupils_for != self._best:
            error = min(self._best[0] / 2, 1)
            self._pupils = teaching_seconds(self.space.shape, error, self.config.seeds)
            self._pupils_for = self._best
        return self._pupils

    def _default_share(self, known_trials: int) -> float:
        """How much of the default budget is used. Only the trials seen count as stopped."""
        count = len(self.trials)
        work = sum(
            self._estimate(trial.number)
            * (
                1
                if trial.number < known_trials and trial.state == "stopped"
                else self.jobs_per_trial
            )
            for trial in self.trials
        )
        share = max(work / _DEFAULT_CORE_SECONDS, count / _DEFAULT_TRIALS[-1])
        return min(share, count / _DEFAULT_TRIALS[0])
