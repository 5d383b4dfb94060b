"""The choice of backend, what its workers report, and batches of short jobs."""

import pytest
from scripted import act, create_pool, run, until, workload

from orchestrator.cluster import worker_pool
from orchestrator.cluster.backend import choose_backend
from orchestrator.config.cluster import ClusterOptions

ONE = ClusterOptions(workers=1)


@pytest.mark.parametrize(
    ("options", "estimated_seconds", "expected"),
    [
        ({}, 5, "processes"),
        ({}, 600, "ray"),
        ({"local": "ray"}, 1, "ray"),
        ({"local": "processes"}, 600, "processes"),
        ({"gpus_per_actor": 0.5}, 1, "ray"),
        ({"address": "auto"}, 1, "ray"),
    ],
)
def test_auto_is_ray_unless_the_run_is_short(options, estimated_seconds, expected):
    assert choose_backend(ClusterOptions(**options), estimated_seconds).setup.backend == expected


def test_a_missing_ray_is_named(monkeypatch):
    monkeypatch.setattr("orchestrator.cluster.backend.find_spec", lambda _: None)
    choice = choose_backend(ONE, 600)
    assert choice.setup.backend == "processes" and "no build for Python 3.15" in choice.describe()


@pytest.mark.parametrize(
    ("local", "name", "notice"),
    [
        ("ray", "swarmfit-actor-0@", "Running 1 Ray actor on 1 node."),
        ("processes", "swarmfit-process-0@", "Running 1 local worker."),
    ],
)
def test_workers_are_named_and_announced_and_their_output_is_kept(local, name, notice):
    notices = []
    with create_pool(ClusterOptions(workers=1, local=local), notices.append) as pool:
        pool.load(workload())
        printing, silent = run(pool, act("print"), act(seed=1))
    assert printing.worker.startswith(name) and notices == [notice]
    assert sorted(printing.record["log"].splitlines()) == ["from a subprocess", "from print"]
    assert "log" not in silent.record


def test_processes_take_over_before_the_first_job_if_ray_cannot_start(tmp_path, monkeypatch):
    (tmp_path / "ray.py").write_text("raise OSError('no room for its sockets')")
    monkeypatch.syspath_prepend(tmp_path)
    notices = []
    with create_pool(ONE, notices.append, estimated_seconds=600) as pool:
        pool.load(workload())
        assert run(pool, act())[0].error is None
    assert "no room for its sockets" in notices[0] and pool.backend == "processes"


def test_a_lost_batch_is_tried_again_job_by_job(tmp_path, monkeypatch):
    monkeypatch.setattr(worker_pool, "_MOST_CALLS", 1)
    log = tmp_path / "log"
    with create_pool(ClusterOptions(workers=1, local="processes", retries=1), print) as pool:
        pool.load(workload())
        run(pool, act())
        pool.want(1)
        jobs = [act("nap"), act(log=log, seed=1), act("die", seed=2), act(seed=3)]
        pool.submit(jobs[0])
        pool.wait(0.1)  # so that the others wait together
        for job in jobs[1:]:
            pool.submit(job)
        outcomes = until(pool, lambda seen: len(seen) == 4)
    assert {each.job.seed: bool(each.error) for each in outcomes} == {0: 0, 1: 0, 2: 1, 3: 0}
    assert len(jobs[1].tries()) == 2  # once in the batch, and once alone
