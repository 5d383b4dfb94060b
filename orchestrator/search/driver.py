"""The search loop: propose trials, feed their jobs to the workers, and record each verdict."""

import time
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.cluster.pool import Pool
from orchestrator.config.sweep import Config
from orchestrator.console.progress import LeaderboardRow
from orchestrator.records.jobs import Job, Outcome, Trial, derive_seed, ranked, trial_job_key
from orchestrator.search.budget import Budget
from orchestrator.search.deadline import Deadline
from orchestrator.search.runner import Runner
from orchestrator.search.schedule import Schedule, Slot, Verdict
from orchestrator.search.space import Space
from orchestrator.search.warm_start import WarmStart

if TYPE_CHECKING:
    from orchestrator.search.proposals import Search

_STATUS_EVERY = 0.25
_LEADER_COUNT = 5


class Driver:
    """Continues from whatever the ledger holds."""

    def __init__(
        self,
        runner: Runner,
        space: Space,
        config: Config,
        deadline: Deadline,
        warm_start: WarmStart | None = None,
    ) -> None:
        self._warm_start = warm_start
        self._runner = runner
        self._ledger, self._scorer = runner.ledger, runner.workload.scorer
        self._config = config
        self._deadline = deadline
        self._space = space
        self._folds = len(runner.workload.folds)
        self._jobs_per_trial = self._folds * config.repeats
        self._trials = self._ledger.trials()
        # A plug-in's error is likely to recur, so its settings get one job until that succeeds.
        self._has_plugins = bool(runner.workload.code)
        self._schedule = Schedule(
            self._jobs_per_trial, config.lookahead, bool(config.racing), self._has_plugins
        )
        self._first_with_settings: dict[str, int] = {}
        self._deferred: Trial | None = None  # proposed, but an equal trial is still running
        self._leaders: list[Trial] = []
        self._budget = Budget(config, space, self._jobs_per_trial, self._trials, deadline)
        self._ended: dict[int, list[Outcome]] = {}  # the jobs of each open trial
        self._jobs_done = 0
        self._status_at = 0.0
        self._first_progress: tuple[float, float] | None = None  # (time, fraction done)
        self._idle_told = False

    def run(self) -> list[Trial]:
        """Search until the budget is used, and return every trial, all decided."""
        for trial in list(self._trials):
            self._open(trial)
            for outcome in self._ledger.outcomes(trial.number):
                self._finish(outcome)
            if trial.state != "running":
                self._close(trial)
        self._runner.core_seconds = self._budget.estimate_core_seconds()
        while not self._schedule.settled or self._deferred or self._may_propose():
            pool = self._runner.pool(self._most_jobs())
            self._deadline.workers = pool.workers or self._deadline.workers
            _ = self._search  # imports Optuna while the workers are still starting
            while pool.free and (slot := self._next_slot(pool)):
                pool.submit(*self._build_batch(*slot))
            self._report(pool)
            if self._schedule.settled and pool.free:  # the last trials were skipped
                continue
            for outcome in self._runner.collect(pool):
                self._finish(outcome)
        return self._trials

    @cached_property
    def _search(self) -> Search:
        from orchestrator.search.proposals import search_for

        return search_for(self._config, self._space)

    def _most_jobs(self) -> int:
        """That could be in flight at once from now on."""
        config, limit = self._config, self._budget.trial_limit
        to_come = config.lookahead if limit is None else max(0, limit - len(self._trials))
        unopened = to_come * self._jobs_per_trial
        return min(config.lookahead * self._jobs_per_trial, self._budget.open_jobs + unopened)

    def _next_slot(self, pool: Pool) -> Slot | None:
        if slot := self._schedule.next_needed():
            return slot
        if not self._deferred and self._schedule.can_open and self._may_propose():
            self._deferred = self._propose()
        if self._deferred and self._admit_trial(self._deferred):
            self._deferred = None
            return self._schedule.next_needed()
        return self._schedule.next_undecided() if pool.idle else None

    def _may_propose(self) -> bool:
        return self._budget.allows(self._schedule.next_known_trials)

    def _propose(self) -> Trial:
        number, known_trials = len(self._trials), self._schedule.next_known_trials
        self._space.most_seconds = self._budget.most_job_seconds
        settings, proposal = self._search.propose(self._trials, known_trials)
        if self._warm_start and number == 0:
            settings, proposal = self._warm_start.override_proposal(proposal, self._space)
        return Trial(number, known_trials, settings, proposal)

    def _admit_trial(self, trial: Trial) -> bool:
        """Record and open `trial`, or skip it if a plug-in failed with the same settings.

        Return False, and do neither, while the first trial with those settings is running.
        """
        number = self._first_with_settings.get(repr(trial.settings)) if self._has_plugins else None
        if number is not None and self._trials[number].state == "running":
            return False
        if number is not None and self._has_plugin_error(self._trials[number]):
            proposal = trial.proposal | {"duplicate_of": number}
            trial = replace(trial, proposal=proposal, state="failed")
        with self._ledger.transaction(flush=False):
            self._ledger.put_trial(trial)
        self._trials.append(trial)
        self._open(trial)
        if trial.state != "running":
            self._close(trial)
        return True

    def _has_plugin_error(self, trial: Trial) -> bool:
        if trial.state != "failed":
            return False
        first_job = self._ledger.outcome(trial_job_key(trial.number, 0))
        return bool(first_job and first_job.record.get("is_plugin_error"))

    def _open(self, trial: Trial) -> None:
        # Every cell of a grid gets all its jobs, so that the cells can be compared.
        self._schedule.open(trial.known_trials, prunable=trial.grid_pass is None)
        self._budget.opened(trial)
        self._ended[trial.number] = []
        if self._has_plugins:
            self._first_with_settings.setdefault(repr(trial.settings), trial.number)

    def _close(self, trial: Trial) -> None:
        self._schedule.close(trial.number)
        self._budget.decided(trial)
        self._ended.pop(trial.number, None)
        self._leaders = ranked([*self._leaders, trial])[:_LEADER_COUNT]

    def _build_batch(self, number: int, index: int) -> list[Job]:
        """On a GPU, all of a trial's seeds and folds take hardly longer than one."""
        indices = [index]
        if self._runner.workload.can_batch(self._trials[number].settings):
            indices += self._schedule.take_remaining(number)
        return [self._job(number, job_index) for job_index in indices]

    def _job(self, number: int, index: int) -> Job:
        seed = derive_seed(self._config.seed, "trial", number, index)
        return Job("trial", number, index, self._trials[number].settings, index % self._folds, seed)

    def _finish(self, outcome: Outcome) -> None:
        job = outcome.job
        self._jobs_done += 1
        self._budget.observe(outcome)
        if job.trial in self._ended:
            self._ended[job.trial].append(replace(outcome, fitted=None, packed=None))
        score = None if outcome.sums is None else self._scorer.score(outcome.sums)
        verdict = self._schedule.finish((job.trial, job.index), score)
        if verdict and self._trials[job.trial].state == "running":
            self._decide(self._trials[job.trial], verdict)

    def _decide(self, trial: Trial, verdict: Verdict) -> None:
        outcomes = sorted(self._ended.pop(trial.number), key=lambda outcome: outcome.job.index)
        trial = replace(trial, state=verdict, seconds=sum(outcome.seconds for outcome in outcomes))
        if verdict == "failed":
            failed = next(outcome for outcome in outcomes if outcome.error)
            self._runner.report_failure(f"Trial {trial.number}", failed)
        else:
            counted = outcomes if verdict == "complete" else outcomes[:1]
            sums = np.sum([outcome.sums for outcome in counted if outcome.sums is not None], axis=0)
            trial = replace(
                trial, score=self._scorer.score(sums), metrics=self._scorer.metrics(sums)
            )
        with self._ledger.transaction(flush=False):
            self._ledger.put_trial(trial)
        self._trials[trial.number] = trial
        self._close(trial)

    def _report(self, pool: Pool) -> None:
        if time.monotonic() - self._status_at < _STATUS_EVERY:
            return
        self._status_at = time.monotonic()
        self._deadline.gauge()
        progress = self._runner.progress
        if not pool.workers:
            progress.status("Starting workers")
            return
        lookahead = self._config.lookahead
        if not self._idle_told and pool.idle and 2 * pool.workers > lookahead:
            self._idle_told = not self._schedule.can_open
            if self._idle_told:
                progress.say(
                    f"lookahead {lookahead} leaves some of the {pool.workers} workers idle. "
                    f"Use --set lookahead={8 * pool.workers}; it may be raised on resume."
                )
        rows = (LeaderboardRow(t.number, t.score, t.describe(), t.seconds) for t in self._leaders)
        progress.set_leaderboard([*rows])
        limit = self._budget.trial_limit
        fraction = self._budget.get_used_fraction(self._schedule.next_known_trials)
        parts = [f"Trial {len(self._trials)}" + (f" of {limit}" if limit else "")]
        parts.append(f"{self._jobs_done} jobs done")
        parts += [f"best score {trial.score:.4g}" for trial in self._leaders[:1]]
        if (left := self._estimate_seconds_left(fraction)) is not None:
            parts.append(f"about {left:.0f} s left" if left < 120 else f"{left / 60:.0f} min left")
        progress.status(", ".join(parts), fraction)

    def _estimate_seconds_left(self, fraction: float) -> float | None:
        """Of the search, at the rate at which its done `fraction` has grown in this call."""
        now = time.monotonic()
        self._first_progress = self._first_progress or (now, fraction)
        started, first_fraction = self._first_progress
        if fraction <= first_fraction:
            return None
        return (1 - fraction) * (now - started) / (fraction - first_fraction)
