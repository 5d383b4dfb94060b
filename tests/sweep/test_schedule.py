import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.search.schedule import Schedule
from tests.sweep.virtual_clock import simulate


def run_in_order(schedule, first_scores):
    verdicts = []
    for score in first_scores:
        schedule.open(schedule.next_known_trials)
        while slot := schedule.next_needed():
            verdict = schedule.finish(slot, score)
        verdicts.append(verdict)
    return verdicts


@settings(max_examples=25, deadline=None, derandomize=True)
@given(workers=st.integers(2, 40), timing=st.integers(1, 1000), lookahead=st.integers(1, 30))
def test_verdicts_depend_on_neither_workers_nor_timing(workers, timing, lookahead):
    alone = simulate(1, trials=60, lookahead=lookahead)
    crowd = simulate(workers, trials=60, lookahead=lookahead, timing_seed=timing)
    assert crowd.verdicts == alone.verdicts
    assert {"complete", "stopped"} <= set(alone.verdicts.values())


def test_a_trial_sees_only_the_trials_outside_its_window():
    schedule, seen = Schedule(1, lookahead=8, racing=False), []
    for _ in range(41):
        seen.append(schedule.next_known_trials)
        run_in_order(schedule, [1.0])
    assert (seen[7], seen[8], seen[20], seen[40]) == (0, 1, 13, 30)


def test_no_trial_opens_before_those_it_sees_are_decided():
    schedule = Schedule(1, lookahead=2, racing=False)
    schedule.open(0)
    schedule.open(0)
    schedule.finish((1, 0), 1.0)
    assert not schedule.can_open
    schedule.finish((0, 0), 1.0)
    assert schedule.can_open


@pytest.mark.parametrize(
    ("score", "verdict"), [(1.1, "stopped"), (1.0, "complete"), (None, "failed")]
)
def test_racing_compares_the_first_job_with_the_median(score, verdict):
    verdicts = run_in_order(Schedule(3, lookahead=1, racing=True), [1.0] * 14 + [score])
    assert verdicts[-1] == verdict


@pytest.mark.parametrize(("score", "verdict"), [(1.9, "complete"), (2.1, "stopped")])
def test_until_ten_trials_are_seen_only_a_hopeless_one_stops(score, verdict):
    verdicts = run_in_order(Schedule(3, lookahead=1, racing=True), [1.0] * 13 + [score])
    assert verdicts[-1] == verdict


def test_a_lucky_first_job_does_not_stop_a_long_search():
    verdicts = run_in_order(Schedule(3, lookahead=1, racing=True), [0.01] + [1.0] * 40)
    assert (verdicts[10], verdicts[-1]) == ("stopped", "complete")


def test_a_failure_in_an_undecided_job_is_ignored_if_the_trial_stops():
    schedule = Schedule(3, lookahead=1, racing=True)
    run_in_order(schedule, [1.0] * 14)
    schedule.open(schedule.next_known_trials)
    first, early = schedule.next_needed(), schedule.next_undecided()
    assert schedule.finish(early, None) is None
    assert schedule.finish(first, 2.0) == "stopped"
    assert schedule.next_undecided() is None


def test_a_wide_window_keeps_many_workers_busy_and_a_narrow_one_does_not():
    assert simulate(64, trials=1000, lookahead=256).useful > 0.9
    assert simulate(64, trials=300, lookahead=8).useful < 0.5
