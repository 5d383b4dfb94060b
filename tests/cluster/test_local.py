"""One local Ray, and then plain processes, shared by tests that use and abuse their workers."""

import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from scripted import act, create_pool, ready, run, survivors, until, workload

from orchestrator.cluster.capacity import usable_cpus
from orchestrator.cluster.inline import InlinePool
from orchestrator.config.cluster import ClusterOptions
from orchestrator.errors import InputError
from orchestrator.records.jobs import Job
from orchestrator.store.packed import unpacked
from trainers.families.catalogue import settings_for

pytestmark = pytest.mark.skipif(usable_cpus() < 2, reason="needs two CPUs")


@pytest.fixture(scope="module")
def notices():
    return []


@pytest.fixture(scope="module", params=["ray", "processes"])
def shared_pool(request, notices):
    notices.clear()
    options = ClusterOptions(local=request.param, workers=8, retries=1, frozen_after=1)
    with pytest.MonkeyPatch.context() as patch:
        if not hasattr(os, "sched_setaffinity"):
            pytest.skip("needs CPU affinity")
        patch.setenv("OPENBLAS_NUM_THREADS", "2")
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(cpus)[:2])
        pool = create_pool(options, notices.append)
        os.sched_setaffinity(0, cpus)
    with pool:
        pool.load(workload())
        yield pool


@pytest.fixture
def pool(shared_pool):
    ready(shared_pool, 2)
    return shared_pool


def test_eight_workers_on_two_cpus_run_on_two_and_say_so(pool, notices):
    outcomes = run(pool, *(act("nap", seed=seed) for seed in range(3)))
    assert len({outcome.record["pid"] for outcome in outcomes}) == 2
    assert "There is room for 2 of the 8 workers." in notices


def test_more_cpus_per_actor_than_exist_is_refused_before_ray_starts():
    cpus = usable_cpus()
    with pytest.raises(InputError, match=f"is {cpus + 2}, but this machine has {cpus} CPUs"):
        create_pool(ClusterOptions(cpus_per_actor=cpus + 2), print)


def test_actors_share_one_copy_of_the_rows_and_use_one_thread(pool):
    first, second = (o.record for o in run(pool, act("nap", seed=1), act("nap", seed=2)))
    assert first["pid"] != second["pid"]
    assert first["rows_in"] == second["rows_in"]
    assert first["rows_in"][0], "the rows are in private memory"
    assert first["blas"] == {1}
    assert first["resources"] in ({"CPU": 1}, False)


def test_a_job_gives_the_same_network_on_an_actor_as_in_this_process(pool):
    job = Job("trial", 0, 0, settings_for("psobp", iterations=5, epochs=5), 0, 7)
    with InlinePool() as inline:
        inline.load(rows := workload())
        [here], [there] = run(inline, job), run(pool, job)
    assert here.worker != there.worker
    np.testing.assert_array_equal(
        here.fitted.predict(rows.x), unpacked(there.packed.arrays).predict(rows.x)
    )
    np.testing.assert_array_equal(here.sums, there.sums)


def test_quick_jobs_may_queue_and_each_comes_back_once(pool):
    jobs = [act(seed=seed) for seed in range(50)]
    assert [outcome.job for outcome in run(pool, *jobs)] == jobs
    assert pool.idle == 2 < pool.free <= 10
    assert pool.wait(0.01) == []


@pytest.mark.parametrize("deed", ["die", "freeze"])
def test_a_lost_actor_is_replaced_and_its_job_run_again(pool, tmp_path, deed):
    job = act(deed, tmp_path / "log", times=1, seed=5)
    [outcome] = run(pool, job)
    (lost, first_seed), (_, second_seed) = job.tries()
    assert outcome.error is None
    assert first_seed == second_seed == 5
    assert not psutil.pid_exists(lost) or not survivors([psutil.Process(lost)])


def test_a_job_that_always_kills_its_actor_fails_alone(pool, tmp_path):
    killer = act("die", tmp_path / "killer")
    others = [act("nap", tmp_path / str(seed), seed=seed) for seed in range(4)]
    failed, *finished = run(pool, killer, *others)
    assert "gave up after try 2: its worker died" in failed.error
    assert len(killer.tries()) == 2
    assert [(o.error, len(o.job.tries())) for o in finished] == [(None, 1)] * 4


def test_a_job_that_runs_out_of_memory_fails_with_the_reason(pool, tmp_path):
    [outcome] = run(pool, job := act("exhaust", tmp_path / "log"))
    assert "Unable to allocate" in outcome.error and "Traceback" in outcome.record["log"]
    assert len(job.tries()) == 2


def test_a_long_job_is_left_alone_while_a_hung_one_is_not(pool, tmp_path):
    toiling, hung = act("toil", tmp_path / "a"), act("hang", tmp_path / "b", times=1)
    assert [outcome.error for outcome in run(pool, toiling, hung)] == [None, None]
    assert (len(toiling.tries()), len(hung.tries())) == (1, 2)


def test_actors_that_died_idle_do_not_use_up_a_jobs_retries(pool):
    for outcome in run(pool, act("nap", seed=1), act("nap", seed=2)):
        os.kill(outcome.record["pid"], signal.SIGKILL)
    pool.submit(act())
    [outcome] = until(pool, len)
    assert outcome.error is None


def test_a_job_that_waits_on_a_busy_subprocess_is_not_frozen(pool, tmp_path):
    [outcome] = run(pool, job := act("delegate", tmp_path / "log"))
    assert (outcome.error, len(job.tries())) == (None, 1)


def test_workers_have_the_users_home(pool):
    assert run(pool, act())[0].record["home"] == str(Path.home())
