"""Fitting a sweep into --time. What is cut down is checked here; the seconds are a benchmark."""

import time

import numpy as np
import pandas as pd
import pytest

from orchestrator import sweep
from orchestrator.records.jobs import Trial
from orchestrator.search.deadline import Deadline
from orchestrator.search.proposals import TpeSearch
from orchestrator.search.recipe_space import RecipeSpace
from orchestrator.search.space import FamilySpace
from trainers.arrays import Shape
from trainers.families.catalogue import FAMILIES

SHAPES = [Shape(640, 4000, 2, 800), Shape(640_000, 20, 2, 800_000), Shape(1280, 20, 300, 1600)]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_first_trial_of_a_large_table_is_cut_down_to_the_limit(shape):
    space, trials = FamilySpace({}, shape, list(FAMILIES)), []
    search, space.most_seconds = TpeSearch(space, 0), 0.1
    for number in range(len(space.starts)):
        trials.append(Trial(number, 0, *search.propose(trials, 0)))
        trials[-1].settings.check(shape)
        assert trials[-1].settings.seconds(shape) <= 0.1, trials[-1].settings
    assert space.was_hurried


def test_a_recipe_gives_up_only_rows_and_a_users_setting_never_changes():
    def drawn(entries, most_seconds=np.inf):
        space = RecipeSpace(["psobp"], entries, SHAPES[1], tune=False)
        space.most_seconds = most_seconds
        return space.draw(None, 0)

    quick = drawn({}, most_seconds=1)
    assert quick.seconds(SHAPES[1]) <= 1
    assert quick.model_copy(update={"rows": 0}) == drawn({})
    assert drawn({"rows": 0}, most_seconds=1) == drawn({})


def test_no_limit_and_a_limit_of_0_cut_nothing_down():
    for seconds in (None, 0):
        deadline = Deadline.of(seconds, time.monotonic(), SHAPES[0], workers=2)
        assert (deadline.part(0.1).room, deadline.count(1e9, 8)) == (np.inf, 8)
    assert deadline.left <= 0


def test_a_hurried_sweep_says_so_and_can_be_finished_properly(tmp_path, in_process, monkeypatch):
    x = np.random.default_rng(0).random((3000, 4))
    table = pd.DataFrame(x).add_prefix("x").assign(y=np.floor(4 * x[:, 0]) + x[:, 1])
    options = {"targets": "y", "out": tmp_path, "families": "trees", "seeds": 2}
    with monkeypatch.context() as patch:
        patch.setattr(Deadline, "room", 0.1)
        patch.setattr("orchestrator.commands.finals._QUICK_REFITS", 0)
        patch.setattr("orchestrator.search.budget.Budget.most_job_seconds", 0.02)
        hurried = sweep(table, time=0.1, **options)
    assert "cut down to fit --time" in hurried.summary["why"]
    assert len(hurried.summary["finals"]) == 2
    assert hurried.test["y"]["r2"] > 0.8
    assert "refit" not in {job.role for job in in_process.trained}
    proper = sweep(table, time=0, **options)
    assert "--time" not in proper.summary["why"]
    assert proper.trials == hurried.trials
    assert proper.test["y"]["rmse"] < hurried.test["y"]["rmse"]
