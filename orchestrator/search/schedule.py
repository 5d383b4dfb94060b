"""Which job is next. It does no I/O and reads no clock, so it is tested on a virtual one.

What a trial may know is fixed by its number, not by which jobs happen to have finished. That is
why a sweep gives the same result on any number of workers and across any interruption.
"""

import bisect
import heapq
import math
from dataclasses import dataclass, field
from typing import Literal

Slot = tuple[int, int]
"""(trial, index of the job within the trial)"""

Verdict = Literal["complete", "stopped", "failed"]

_RACE_MINIMUM = 10  # fewer first jobs than this give no median worth racing against
_HOPELESS = 2.0  # times the best first score
_EARLY = 20  # first scores: the best of more may be too lucky to race against


@dataclass
class _OpenTrial:
    bar: float | None  # the score that its first job must match; None when it is not raced
    waiting: set[int]
    scores: dict[int, float | None] = field(default_factory=dict)

    @property
    def undecided(self) -> bool:
        return self.bar is not None and 0 not in self.scores


class Schedule:
    """Dispatch order: `next_needed`, else a new trial if `can_open`, else `next_undecided`.

    With `first_job_alone`, a trial's other jobs start only once its first has succeeded.
    """

    def __init__(
        self, jobs_per_trial: int, lookahead: int, racing: bool, first_job_alone: bool = False
    ) -> None:
        self._first_job_alone = first_job_alone
        self._size = jobs_per_trial
        self._lookahead = lookahead
        self._racing = racing and jobs_per_trial > 1
        self._open: dict[int, _OpenTrial] = {}
        self._needed: list[Slot] = []
        self._undecided: list[Slot] = []
        self._first_scores: list[float | None] = []
        self._seen_scores: list[float] = []  # sorted first scores of the first `_seen` trials
        self._seen = 0

    @property
    def opened(self) -> int:
        return len(self._first_scores)

    @property
    def settled(self) -> bool:
        return not self._open

    @property
    def next_known_trials(self) -> int:
        """How many trials the next one knows. It never falls, even if lookahead is raised."""
        number = self.opened
        return max(self._seen, min(number - self._lookahead + 1, 3 * number // 4))

    @property
    def can_open(self) -> bool:
        return next(iter(self._open), self.opened) >= self.next_known_trials

    def open(self, known_trials: int, prunable: bool = True) -> None:
        """Add the next trial, which knows the results of the first `known_trials`."""
        for score in self._first_scores[self._seen : known_trials]:
            if score is not None:
                bisect.insort(self._seen_scores, score)
        self._seen = known_trials
        number = self.opened
        bar = self._bar() if prunable else None
        if bar is None and self._first_job_alone:
            bar = math.inf
        trial = self._open[number] = _OpenTrial(bar, set(range(self._size)))
        self._first_scores.append(None)
        for index in range(self._size):
            queue = self._undecided if index and trial.undecided else self._needed
            heapq.heappush(queue, (number, index))

    def _bar(self) -> float | None:
        scores, count = self._seen_scores, len(self._seen_scores)
        if not self._racing or not count:
            return None
        median = (scores[(count - 1) // 2] + scores[count // 2]) / 2
        hopeless = _HOPELESS * scores[0] if scores[0] > 0 and count <= _EARLY else math.inf
        bar = min(hopeless, median if count >= _RACE_MINIMUM else math.inf)
        return bar if bar < math.inf else None

    def next_needed(self) -> Slot | None:
        """A job whose result will count, lowest trial first."""
        return self._take(self._needed)

    def next_undecided(self) -> Slot | None:
        """A job that is wasted if its trial's first job loses the race."""
        return None if self._first_job_alone else self._take(self._undecided)

    def take_remaining(self, number: int) -> list[int]:
        """Return the indices of the jobs of trial `number` that have not started, as started."""
        waiting, self._open[number].waiting = self._open[number].waiting, set()
        return sorted(waiting)

    def _take(self, queue: list[Slot]) -> Slot | None:
        while queue:
            number, index = heapq.heappop(queue)
            trial = self._open.get(number)
            if trial and index in trial.waiting:
                trial.waiting.remove(index)
                return number, index
        return None

    def finish(self, slot: Slot, score: float | None) -> Verdict | None:
        """Record a job's score (None: it failed). Returns the verdict if this decides it."""
        number, index = slot
        trial = self._open.get(number)
        if trial is None:
            return None
        trial.waiting.discard(index)
        trial.scores[index] = score
        if index == 0:
            self._first_scores[number] = score
        verdict = self._verdict(trial)
        if verdict:
            del self._open[number]
        elif index == 0 and trial.bar is not None:
            for later in trial.waiting:
                heapq.heappush(self._needed, (number, later))
        return verdict

    def close(self, number: int) -> None:
        """Take a trial as decided. Its race may look different now, after a lost job's retry."""
        self._open.pop(number, None)

    def _verdict(self, trial: _OpenTrial) -> Verdict | None:
        if 0 not in trial.scores:
            return None
        first = trial.scores[0]
        if first is None:
            return "failed"
        if trial.bar is not None and first > trial.bar:
            return "stopped"
        if len(trial.scores) < self._size:
            return None
        return "failed" if None in trial.scores.values() else "complete"
