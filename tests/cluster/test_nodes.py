"""One real cluster on loopback: a head without CPUs, and nodes that come and go."""

import json
import os
import shutil
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import yaml
from scripted import Lopsided, act, create_pool, ready, run, until, workload

import tasks
from benchmarks.nodes import Cluster
from orchestrator.cluster.worker_pool import WorkerPool
from orchestrator.config.cluster import ClusterOptions
from orchestrator.errors import InputError, SwarmfitError
from orchestrator.store.ledger import Ledger
from orchestrator.store.result import load_result
from trainers.kernels.cpu import cpu_kind

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def cluster():
    with (
        Cluster(dashboard=True, PYTHONPATH=str(HERE)) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in cluster.environment.items():
            patch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="module")
def node(cluster):
    """Tests that need a cluster with no room come before those that use this."""
    node = cluster.add_node(cpus=3, gpus=1)
    return node.started()["id"]


def loaded_pool(notify=print, **options):
    pool = create_pool(ClusterOptions(**options), notify)
    pool.load(workload())
    return pool


def failure(**options):
    with loaded_pool(**options) as pool, pytest.raises(SwarmfitError) as caught:
        until(pool, lambda _: False)
    return caught.value


def test_an_address_where_nothing_listens_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert f"No Ray cluster answers at {address}" in str(failure(address=address))


@pytest.mark.parametrize("address", ["head", "http://127.0.0.1:8265", "127.0.0.1:port"])
def test_an_address_of_the_wrong_form_is_refused(address):
    error = failure(address=address)
    assert isinstance(error, InputError)
    assert "HOST:PORT" in str(error)


def test_a_cluster_with_no_room_is_not_waited_for_for_ever(cluster):
    error = failure(address=cluster.address, cpus_per_actor=64, wait_for_workers=0.5)
    assert "no room for a worker of 64 CPU for 0.5 s" in str(error)


DRAIN = """
import sys, time, ray
from ray.core.generated.autoscaler_pb2 import DrainNodeReason
ray.init(sys.argv[1], log_to_driver=False)
on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(sys.argv[2], soft=False)
holder = ray.remote(num_cpus=1, scheduling_strategy=on_node)(type("Holder", (), {})).remote()
ray.get(holder.__ray_ready__.remote())  # an idle node would leave at once
reason, deadline = DrainNodeReason.DRAIN_NODE_REASON_PREEMPTION, int(1000 * time.time()) + 600_000
client = ray._raylet.GcsClient(sys.argv[1])
print(client.drain_node(sys.argv[2], reason, "test", deadline)[0], flush=True)
sys.stdin.read()
"""


def test_a_drained_node_is_skipped_until_a_replacement_joins(cluster):
    drained, notices = cluster.add_node(cpus=2), []
    command = [sys.executable, "-c", DRAIN, cluster.address, drained.started()["id"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as drainer:
        assert drainer.stdout.readline().strip() == b"True"
        with loaded_pool(notices.append, address=cluster.address) as pool:
            until(pool, lambda _: notices)
            assert notices[0].startswith("Waiting")
            replacement = cluster.add_node()
            assert run(pool, act())[0].record["node"] == replacement.started()["id"]
    drained.kill()
    replacement.kill()


def test_the_kuberay_job_has_a_token_and_the_locked_ray_version():
    root = HERE.parents[1]
    job = yaml.safe_load((root / "configs/cluster/rayjob.yaml").read_text())["spec"][
        "rayClusterSpec"
    ]
    assert job["authOptions"] == {"mode": "token"}
    assert f"\nray=={job['rayVersion']} " in (root / "requirements.lock").read_text()


def test_actors_follow_nodes_as_they_join_and_die(cluster, request, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    notices = []
    with loaded_pool(notices.append) as pool:
        doomed = cluster.add_node()
        ready(pool, 1)
        pool.submit(job := act("hang", tmp_path / "log", times=1))
        lasting_id = request.getfixturevalue("node")
        until(pool, lambda _: pool.workers > 1)
        doomed.kill()
        [outcome] = until(pool, lambda seen: seen and any("died" in text for text in notices))
    assert (outcome.error, outcome.record["node"]) == (None, lasting_id)
    assert len(job.tries()) == 2
    for shipped in outcome.record["code"]:
        assert not Path(shipped).is_relative_to(HERE.parents[1])


def test_an_actor_gets_its_cpus_and_its_share_of_a_gpu(cluster, node):
    with loaded_pool(address=cluster.address, cpus_per_actor=2, gpus_per_actor=0.25) as pool:
        [outcome] = run(pool, act())
    assert outcome.record["resources"] == {"CPU": 2, "GPU": 0.25}
    assert (outcome.record["threads"], outcome.record["blas"]) == (2, {1})


def test_more_cpus_per_actor_than_any_node_has_fails_with_both_numbers(cluster, node):
    error = failure(address=cluster.address, cpus_per_actor=4)
    assert isinstance(error, InputError)
    assert "is 4, but the largest node has 3 CPUs" in str(error)


NEIGHBOUR = """
import sys, time, ray
from ray.autoscaler.v2.sdk import get_cluster_status
ray.init(sys.argv[1], log_to_driver=False)
holder = ray.remote(num_cpus=1)(type("Holder", (), {})).remote()
ray.get(holder.__ray_ready__.remote())
for _ in sys.stdin:
    time.sleep(1.5)  # demand reaches the head once a second
    demand = get_cluster_status(sys.argv[1]).resource_demands.ray_task_actor_demand
    print(sum(bundle.count for each in demand for bundle in each.bundles_by_count), flush=True)
"""


def test_only_free_and_useful_cpus_are_taken_and_an_autoscaler_sees_no_more(cluster, node):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR, cluster.address], **pipes) as other:

        def demand():
            print(file=other.stdin)
            return int(other.stdout.readline())

        assert demand() == 0
        with loaded_pool(address=cluster.address) as pool:
            pool.want(100)
            ready(pool, 2)
            assert demand() == 0
        with loaded_pool(address=cluster.address, workers=5) as pool:
            ready(pool, 2)
            assert demand() == 3
            pool.want(1)
            ready(pool, 1)
            assert demand() == 0


INSIDE_RAY = """
import json, sys, ray
from scripted import *
from orchestrator.config.cluster import ClusterOptions
ray.init(sys.argv[1], log_to_driver=False, runtime_env={"py_modules": sys.argv[2:]})
with create_pool(ClusterOptions(workers=1), print) as pool:
    pool.load(workload())
    [outcome] = run(pool, act())
record = outcome.record
print(json.dumps([record["node"], record["lent_module"], ray.get(ray.put("still running"))]))
"""


def test_a_program_that_started_ray_lends_it_and_keeps_it(cluster, node, tmp_path):
    (module := tmp_path / "lent_module").mkdir()
    (module / "__init__.py").write_text("VALUE = 1")
    printed = subprocess.check_output(
        [sys.executable, "-c", INSIDE_RAY, cluster.address, module],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert json.loads(printed.splitlines()[-1]) == [node, True, "still running"]


def test_another_python_than_the_clusters_is_named(cluster, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, ray._private.utils as u\n"
        "u.compute_version_info = lambda real=u.compute_version_info: (real()[0], '3.99.0')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "Python: 3.99.0" in str(failure(address=cluster.address))


SWEEP = "sweep plant.csv --targets 7,8,9 --trials 12 --seeds 2 --set recipe=psobp --set folds=2"
SWEEP += " --set space.hidden=[3,4,5] --set space.iterations=5 --set space.epochs=20 --json"


def history(folder):
    with Ledger(folder) as ledger:
        trials = [(trial.settings, trial.state, trial.score) for trial in ledger.trials()]
        return trials, ledger.job_counts(), ledger.conclusion().model_sha256


def test_processes_and_a_cluster_with_a_slow_actor_give_the_same_model(
    cluster, node, plant, swarmfit, in_process, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    plant.to_csv("plant.csv", index=False)
    assert swarmfit(*SWEEP.split(), "--out", "here").code == 0
    monkeypatch.setattr("orchestrator.commands.workers.WorkerPool", WorkerPool)
    assert swarmfit(*SWEEP.split(), "--out", "plain", "--set", "local=processes").code == 0
    assert history(tmp_path / "plain") == history(tmp_path / "here")
    (order := tmp_path / "order").mkdir()
    monkeypatch.setattr("orchestrator.commands.steps.Workload", partial(Lopsided, folder=order))
    assert swarmfit(*SWEEP.split(), "--out", "there", "--address", cluster.address).code == 0
    assert history(tmp_path / "there") == history(tmp_path / "here")


@pytest.mark.slow
def test_the_readmes_sweep_gives_one_model_on_a_local_ray_and_on_two_nodes(
    cluster, node, swarmfit, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    create_table, command = (line.split()[1:] for line in tasks.EXAMPLE)
    swarmfit(*create_table)
    local = swarmfit(*command, "--json").json
    assert (local["backend"], local["tracking"]["complete"]) == ("ray", True)
    second_node = cluster.add_node()
    second_node.started()
    ran = swarmfit(*command, "--address", cluster.address, "--workers=2", "--out=two", "--json")
    second_node.kill()
    assert "Running 2 Ray actors on 2 nodes." in ran.err
    assert ran.json["model_sha256"] == local["model_sha256"]
    jobs = pd.read_csv("two/jobs.csv")
    assert set(jobs["recipe"]) == {"psobp", "ipso"}
    assert {name.split("@")[0] for name in jobs["worker"]} == {
        "swarmfit-actor-0",
        "swarmfit-actor-1",
    }


@pytest.mark.slow
def test_own_code_reaches_nodes_that_lack_it(
    cluster, node, plant, swarmfit, in_process, own_code, monkeypatch
):
    plant.to_csv("plant.csv", index=False)
    sweep = [
        "sweep",
        "plant.csv",
        "--targets=7-9",
        "--trials=4",
        "--seeds=1",
        "--folds=1",
        "--pick=blend",
        "--json",
    ]
    for setting in (
        "families=[dense, my_models:svr]",
        "space.swarm=[drift, jitter]",
        "space.refiner=sign_descent",
        "space.epochs=20",
        "metric=my_metrics:worst_tenth",
    ):
        sweep += ["--set", setting]
    here = swarmfit(*sweep, "--out", "here").json
    monkeypatch.setattr("orchestrator.commands.workers.WorkerPool", WorkerPool)
    there = swarmfit(*sweep, "--out", "there", "--address", cluster.address).json
    assert (there["failed_jobs"], there["model_sha256"]) == (0, here["model_sha256"])
    used = {trial.settings.flat().get("swarm") for trial in load_result("there").trials}
    assert used == {"drift", "jitter", None}


@pytest.mark.slow
def test_a_sweep_runs_under_ray_job_submit(cluster, node, plant, tmp_path):
    for package in ("orchestrator", "trainers"):
        shutil.copytree(HERE.parents[1] / package, tmp_path / "job" / package)
    plant.to_csv(tmp_path / "job" / "plant.csv", index=False)
    submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--working-dir", "job"]
    sweep = [sys.executable, "-m", "orchestrator", *SWEEP.split(), "--workers", "1"]
    printed = subprocess.run(
        [*submit, "--address", cluster.dashboard, "--", *sweep, "--out", tmp_path / "run"],
        cwd=tmp_path,
        env=os.environ | {"RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": "*.pyc"},  # keep the kernels
        text=True,
        stdout=subprocess.PIPE,
    ).stdout
    assert '"status": "finished"' in printed, printed
    assert "Not yet logged" not in printed
    assert len(history(tmp_path / "run")[0]) == 12


def test_actors_spread_over_nodes_and_another_numba_on_one_is_named(cluster, node, tmp_path):
    (record := tmp_path / "numba-0.1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: numba\nVersion: 0.1.0\n")
    odd = cluster.add_node(PYTHONPATH=f"{tmp_path}{os.pathsep}{HERE}")
    odd.started()
    # Both actors would fit on the other node.
    error = failure(address=cluster.address, workers=2)
    odd.kill()
    assert "numba is 0.1.0 there" in str(error)


@pytest.mark.skipif("numba" not in cpu_kind(), reason="needs a CPU with AVX-512")
@pytest.mark.slow
def test_a_node_without_avx512_among_others_is_named(cluster, node):
    odd = cluster.add_node(NUMBA_CPU_FEATURES="+avx2")
    odd.started()
    error = failure(address=cluster.address, workers=2)
    odd.kill()
    assert "CPUs differ" in str(error) and "mixed_cpus=true" in str(error)
