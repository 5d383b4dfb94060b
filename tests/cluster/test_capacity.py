import os

import pytest

from orchestrator.cluster.backend import choose_backend
from orchestrator.cluster.capacity import actors_that_fit, refuse_oversized_actors, usable_cpus
from orchestrator.config.cluster import ClusterOptions
from orchestrator.errors import InputError


def setup(**options):
    return choose_backend(ClusterOptions(address="auto", **options)).setup


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 6),
        ({"cpu.max": "max 100000"}, 6),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 6),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 6),
    ],
)
def test_usable_cpus_follow_affinity_and_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert usable_cpus(tmp_path) == expected


def test_an_actor_fits_within_one_node():
    nodes = [{"CPU": 3}, {"CPU": 3}, {"CPU": 16, "GPU": 2}, {}]
    assert actors_that_fit(setup(cpus_per_actor=2), nodes) == 10
    assert actors_that_fit(setup(gpus_per_actor=0.4), nodes) == 4


def test_oversized_actors_are_refused_unless_the_cluster_has_yet_to_grow():
    with pytest.raises(InputError, match="is 4, but the largest node has 3 CPUs"):
        refuse_oversized_actors(setup(cpus_per_actor=4), [{"CPU": 3}, {"CPU": 2}])
    with pytest.raises(InputError, match=r"0\.5, but Ray finds 0 GPUs"):
        refuse_oversized_actors(setup(gpus_per_actor=0.5), [{"CPU": 3}])
    refuse_oversized_actors(setup(cpus_per_actor=4, gpus_per_actor=1), [{"memory": 1e9}])
