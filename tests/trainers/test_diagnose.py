"""Each fault is provoked in real jobs."""

import numpy as np
import pytest

from trainers.families.catalogue import settings_for
from trainers.targets.base import Targets
from trainers.targets.number import Number


def findings(x, y, recipe=None, **changes):
    settings, half = settings_for(recipe, **changes), len(x) // 2
    jobs = [settings.fit(x[:half], y[:half], seed) for seed in range(5)]
    targets = Targets(map(Number, "ABC"[: y.shape[1]]))
    scores = [list(targets.measure(y[half:], job.predict(x[half:])).values()) for job in jobs]
    return {
        d.name: d for d in settings.diagnose([job.record for job in jobs], scores, targets.names)
    }


@pytest.mark.parametrize("recipe", [None, "bpnn"])
def test_a_healthy_run_has_no_diagnosis(make_table, recipe):
    assert findings(*make_table(600, noise=0.1), recipe) == {}


SLOW = {"inertia_start": 0.1, "inertia_end": 0.1, "c1": 0.2, "c2": 0.5}
WILD = {"inertia_start": 1.2, "inertia_end": 1.2}


@pytest.mark.parametrize(
    ("name", "fault", "remedy"),
    [
        ("collapsed swarm", SLOW, {"reset": 0.05}),
        ("stalled swarm", WILD, {"clamp": 0.4}),
        ("seeds disagreeing", {"swarm": "none", "epochs": 1, "refiner": "lm"}, {"epochs": 30}),
        ("overfitting", {"refiner": "lm", "hidden": 20, "epochs": 30}, {"decay": 3}),
    ],
)
def test_faults_are_found_and_their_remedies_work(make_table, name, fault, remedy):
    table = make_table(noise=0.3)
    assert next(iter(remedy)) in findings(*table, "psobp", **fault)[name].remedy
    assert name not in findings(*table, "psobp", **fault | remedy)


def test_an_unbounded_swarm_saturates_its_units(make_table):
    table = make_table(inputs=30)
    assert "bound=1" in findings(*table, "psobp")["saturated units"].remedy
    assert "saturated units" not in findings(*table, "psobp", bound=1)


def test_a_lagging_output_is_named_with_weights_to_try(make_table):
    x, y = make_table(outputs=3)
    y[:, 1] += np.random.default_rng(1).normal(size=len(y))
    lagging = findings(x, y, epochs=30)["one output lagging"]
    assert lagging.finding.startswith("On the validation rows, B has R2")
    assert "loss_weights=1,3,1" in lagging.remedy


def test_constant_outputs_and_no_jobs_give_nothing(make_table):
    x, y = make_table()
    assert findings(x, 0 * y, swarm="none", epochs=2) == {}
    assert settings_for().diagnose([], [], ["A"]) == []
