"""The real scheduler on a virtual clock: how busy does it keep many workers?"""

import heapq
from dataclasses import dataclass

import numpy as np

from orchestrator.search.schedule import Schedule

FOLDS = 5


@dataclass
class Simulation:
    verdicts: dict
    useful: float  # the share of worker time spent on jobs that count, with the start and the tail


def simulate(workers, trials, lookahead, timing_seed=0):
    """Job costs are log-uniform over a 100-fold range."""
    scores = 1 + np.random.default_rng(0).random((trials, FOLDS))
    costs = 100 ** np.random.default_rng(timing_seed).random(trials)
    schedule = Schedule(FOLDS, lookahead, racing=True)
    now, running, verdicts, ran = 0.0, [], {}, []
    while len(verdicts) < trials:
        while len(running) < workers:
            slot = schedule.next_needed()
            if not slot and schedule.opened < trials and schedule.can_open:
                schedule.open(schedule.next_known_trials)
                slot = schedule.next_needed()
            if not (slot := slot or schedule.next_undecided()):
                break
            heapq.heappush(running, (now + costs[slot[0]], slot))
        ended, slot = heapq.heappop(running)
        now = ended
        ran.append(slot)
        if verdict := schedule.finish(slot, scores[slot]):
            verdicts[slot[0]] = verdict
    busy = sum(costs[trial] for trial, _ in ran)
    wasted = sum(costs[trial] for trial, index in ran if index and verdicts[trial] == "stopped")
    return Simulation(verdicts, (busy - wasted) / (now * workers))
