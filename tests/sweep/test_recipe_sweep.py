"""The recipe sweep: its grid, its tuning, its winner, and what its files say."""

import shutil

import numpy as np
import optuna
import pandas as pd
import pytest

from orchestrator import InputError, compare_recipes, fit, load_result, sweep
from orchestrator.config.load import load_config
from orchestrator.data.example import TARGETS, designed_table
from orchestrator.store.ledger import Ledger
from trainers.families.catalogue import settings_for
from trainers.recipes import RECIPE_RANGES, RECIPES


@pytest.fixture
def run_sweep(plant, tmp_path, in_process):
    def run(name="a", **options):
        defaults = {"recipes": "psobp,ipso", "hidden": "4-5", "folds": 1, "seeds": 2}
        return sweep(plant, targets="7-9", out=tmp_path / name, **defaults | options)

    return run


def read_jobs(result):
    return pd.read_csv(result.folder / "jobs.csv", float_precision="round_trip")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--recipes", "psobp,ipso"],
        ["--recipe", "psobp,ipso"],
        ["--recipe", "psobp", "--recipe", "ipso"],
        ["--set", "recipes=[psobp,ipso]"],
        ["--set", "recipe=[psobp,ipso]"],
    ],
)
def test_every_spelling_sweeps_both_recipes(swarmfit, plant, tmp_path, in_process, arguments):
    plant.to_csv(table := tmp_path / "plant.csv", index=False)
    common = ["--targets=7-9", "--hidden=3,5", "--folds=1", "--seeds=1", "--out", tmp_path / "a"]
    summary = swarmfit("sweep", table, *common, *arguments, "--json").json
    cells = [(cell["recipe"], cell["hidden"]) for cell in summary["grid"]]
    assert cells == [("psobp", 3), ("psobp", 5), ("ipso", 3), ("ipso", 5)]
    assert summary["picked"] == "single" and summary["best"]["recipe"] == "ipso"
    assert "<- best" in swarmfit("show", tmp_path / "a").out


def test_flags_override_a_files_recipe_and_hidden_sizes(tmp_path):
    (file := tmp_path / "config.yaml").write_text("{recipe: psobp, space: {hidden: 9, c1: 2}}")
    config = load_config(file, recipes="ipso", hidden="4-6,8")
    assert (config.recipe_names, config.space) == (["ipso"], {"hidden": [4, 5, 6, 8], "c1": 2})


@pytest.mark.parametrize(
    ("train", "options"),
    [
        (sweep, {"variants": {"a": {}}}),
        (sweep, {"tolerance": 0.5}),
        (fit, {"trials": 5}),
        (fit, {"folds": 3}),
        (fit, {"workers": 2}),
        (fit, {"repeats": 3}),
        (compare_recipes, {"trials": 5}),
        (compare_recipes, {"refit": True}),
        (compare_recipes, {"model_name": "plant"}),
    ],
)
def test_no_command_accepts_a_key_that_it_ignores(plant, tmp_path, train, options):
    with pytest.raises(InputError, match=f"does not use {next(iter(options))}"):
        train(plant, targets="7-9", recipes="psobp", out=tmp_path / "a", **options)
    assert not (tmp_path / "a").exists()


def test_inspect_previews_any_config_file_but_rejects_an_unused_override(swarmfit, plant, tmp_path):
    plant.to_csv(table := tmp_path / "plant.csv", index=False)
    (file := tmp_path / "config.yaml").write_text("{targets: 7-9, trials: 5, recipes: [de, svr]}")
    assert swarmfit("inspect", table, "--config", file).code == 0
    assert swarmfit("inspect", table, "--targets=7-9", "--set=trials=5").code == 2


def test_the_stored_config_of_a_fit_runs_again(plant, tmp_path):
    first = fit(plant, targets="7-9", recipe="ipso", hidden=3, out=tmp_path / "a")
    second = fit(plant, config=tmp_path / "a/config.yaml", out=tmp_path / "b")
    assert second.summary["model_sha256"] == first.summary["model_sha256"]


def test_the_first_pass_is_published_and_later_trials_are_tuned_within_the_ranges(run_sweep):
    trials = run_sweep(trials=20).trials
    cells = [(recipe, hidden) for hidden in (4, 5) for recipe in ("psobp", "ipso")]
    assert [t.settings for t in trials[:4]] == [settings_for(r, hidden=h) for r, h in cells]
    assert len({trial.settings for trial in trials}) == 20
    for trial in trials[4:]:
        ranges, published = RECIPE_RANGES[trial.recipe], settings_for(trial.recipe).flat()
        changed = {k: v for k, v in trial.settings.flat().items() if v != published[k]}
        assert changed.pop("hidden") in (4, 5)
        assert changed and all(value in ranges[name] for name, value in changed.items())


def test_one_recipe_is_tuned_and_space_still_wins(run_sweep):
    trials = run_sweep(recipes="psobp", hidden=None, trials=5, space={"rate": 0.05}).trials
    assert len({trial.settings for trial in trials}) == 5
    assert {(trial.settings.rate, trial.settings.hidden) for trial in trials} == {(0.05, 8)}


def test_no_tune_repeats_the_grid_with_new_seeds(run_sweep):
    trials = run_sweep(trials=10, tune=False).trials
    assert [t.settings for t in trials] == [t.settings for t in (trials[:4] * 3)[:10]]
    assert len({trial.score for trial in trials}) == 10


@pytest.mark.parametrize("recipe", RECIPES)
def test_exactly_the_used_swarm_and_refiner_settings_change_a_network(recipe):
    x = np.random.default_rng(0).normal(size=(40, 2))
    base = settings_for(recipe, iterations=20, epochs=3, early_stop=False)
    changes = {"c1": 0.1, "inertia_start": 0.1, "clamp": 0.01, "F": 0.1, "CR": 1.0}
    changes |= {"particles": 5, "rate": 0.3, "momentum": 0.5, "batch": 3, "velocity_high": 9.0}
    expected = base.fit(x, x**2, 0).predict(x)
    for name, value in changes.items():
        predicted = base.model_copy(update={name: value}).fit(x, x**2, 0).predict(x)
        assert (name in base.get_used_settings()) != np.array_equal(predicted, expected), name


@pytest.mark.parametrize("folds", [1, 3])
def test_the_best_of_all_comparable_seeds_wins(run_sweep, plant, folds):
    winning_roles = set()
    for seed in range(4):
        result = run_sweep(f"{seed}", repeats=3, trials=5, folds=folds, seed=seed)
        jobs = read_jobs(result).query("fold == 0")
        assert len(jobs) == result.summary["seed_count"] == 5 * 3 + 2
        assert not jobs.duplicated(["trial", "seed"]).any()
        winner = jobs.loc[jobs["score"].idxmin()]
        assert (winner["trial"], winner["seed"]) == (result.best["trial"], result.best["seed"])
        assert jobs["winner"].sum() == winner["winner"] == 1
        for target in TARGETS:
            assert result.validation[target]["rmse"] == pytest.approx(winner[f"rmse {target}"])
        winning_roles.add(winner["role"])
    assert "trial" in winning_roles


def test_the_grid_summarizes_the_jobs_table(run_sweep):
    result = run_sweep(repeats=3, trials=6)
    jobs = read_jobs(result)
    scores = jobs.query("fold == 0").groupby(["recipe", "hidden"])["score"]
    expected = scores.agg(job_count="count", mean="mean", std="std", best="min")
    pd.testing.assert_frame_equal(
        result.grid.set_index(["recipe", "hidden"]).sort_index(), expected
    )
    assert (jobs["parameter_count"] == 7 * jobs["hidden"] + 3 * (jobs["hidden"] + 1)).all()
    assert (jobs["seconds"] > 0).all() and jobs["worker"].notna().all()
    assert 'id="grid"' in (result.folder / "report.html").read_text()


def test_an_extended_sweep_on_many_workers_equals_an_unbroken_one(run_sweep, in_process):
    unbroken = run_sweep("unbroken", repeats=2, trials=14, refit=True)
    in_process.workers, in_process.order = 5, 1
    for trials in (3, 7, 14):
        extended = run_sweep(repeats=2, trials=trials, refit=True)
    for key in ("model_sha256", "grid", "best"):
        assert extended.summary[key] == unbroken.summary[key]
    with pytest.raises(InputError, match="recipes was"):
        run_sweep(repeats=2, recipes="psobp,denn")


@pytest.mark.parametrize("options", [{}, {"recipe": "ipso"}, {"recipes": "psobp,ipso"}])
def test_start_from_tries_the_winners_exact_settings_with_its_pick(run_sweep, tmp_path, options):
    earlier = run_sweep(recipes="ipso", hidden="2,8", trials=6)
    assert earlier.best["settings"]["hidden"] == 8
    options = {"recipes": None, "hidden": None, "start_from": tmp_path / "a"} | options
    later = run_sweep("b", trials=1, **options)
    assert later.best["settings"] == earlier.best["settings"]
    assert (later.summary["picked"], later.best["recipe"]) == ("single", "ipso")


def test_start_from_yields_to_space_and_leaves_the_grid_whole(run_sweep, tmp_path):
    run_sweep(recipes="ipso", hidden=8)
    trials = run_sweep("b", start_from=tmp_path / "a").trials
    cells = [(trial.recipe, trial.settings.hidden) for trial in trials]
    assert cells == [("ipso", 4), ("psobp", 4), ("ipso", 4), ("psobp", 5), ("ipso", 5)]


def test_a_compact_model_names_its_real_teachers(tmp_path, in_process, swarmfit):
    result = sweep(designed_table(), targets=list(TARGETS), out=tmp_path, trials=8, seeds=1)
    lineage, members = result.summary["lineage"], result.model.predictor("blend").members
    assert result.best["trial"] == lineage[0]["trial"]
    assert result.best["settings"] == result.trials[lineage[0]["trial"]].settings.flat()
    refitted = {job.trial for job in in_process.trained if job.role == "refit"}
    assert {member["trial"] for member in lineage} <= refitted
    assert lineage[0]["weight"] >= max(share.mean() for _, share in members) - 1e-12
    assert sum(member["weight"] for member in lineage) == pytest.approx(1)
    assert f"Taught by trial {lineage[0]['trial']} (" in swarmfit("show", tmp_path).out


def test_a_plugins_student_and_a_test_file_are_called_what_they_are(
    plant, own_code, in_process, swarmfit
):
    plant[:150].to_csv("train.csv", index=False)
    plant[150:].to_csv("later.csv", index=False)
    arguments = "sweep train.csv --targets 7-9 --test later.csv --pick single --trials 1 --seeds 1"
    ran = swarmfit(*arguments.split(), "--folds=1", "--set=families=my_models:svr", "--out=a")
    report, methods = (
        (load_result("a").folder / n).read_text() for n in ("report.html", "methods.txt")
    )
    for text in (ran.out, report, methods):
        assert "a network distilled from svr" in text and "later.csv" in text
        assert "rows alone" not in text and "random split" not in text


def test_the_study_has_the_values_that_trained_and_real_times(
    plant, tmp_path, in_process, swarmfit
):
    table = plant.assign(**{f"noise{n}": np.sin(plant.index * n) for n in range(1, 40)})
    result = sweep(
        table, targets="7-9", out=tmp_path / "a", trials=2, seeds=1, pick="single", folds=1
    )
    first = result.trials[0]
    assert first.proposal["params"]["epochs"] != first.settings.epochs  # reduced by the cost limit
    moved = shutil.move(tmp_path / "a", tmp_path / "moved")
    path = swarmfit("study", moved, "--json").json["path"]
    frozen = optuna.load_study(study_name="moved", storage=f"sqlite:///{path}").trials[0]
    assert frozen.params["epochs"] == first.settings.epochs
    assert frozen.params["hidden"] == first.settings.hidden
    assert frozen.user_attrs[f"rmse/{TARGETS[1]}"] == first.metrics[TARGETS[1]]["rmse"]
    with Ledger(moved) as ledger:
        [job] = ledger.outcomes(0)
    assert frozen.duration.total_seconds() == pytest.approx(job.seconds, abs=1e-5)
