"""The README's commands and the docs' examples, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import tasks
from docs import config_reference
from orchestrator import compare_recipes, load_result, sweep
from orchestrator.data.example import TARGETS, measured

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert found, f"{page} has no {language} block"
    return found


def run_lines(swarmfit, text):
    for program, *words in (shlex.split(line, comments=True) for line in text.splitlines()):
        assert Path(program).name == "swarmfit"
        unlimited = words[0] == "sweep" and "--trials" not in words
        words += ["--seeds=2"] * (words[0] == "sweep" and "--seeds" not in words)
        ran = swarmfit(*words, *["--trials=2"] * unlimited)
        assert ran.code == 0, ran.err


def test_the_readme_from_the_example_to_an_export(swarmfit, in_process):
    first, recipe_sweep, own_table = blocks("README.md", "sh")
    assert shlex.split(first, comments=True)[:3] == ["python", "tasks.py", "example"]
    assert recipe_sweep.replace("\\\n", "").split() == " ".join(tasks.EXAMPLE).split()
    run_lines(swarmfit, "\n".join(tasks.EXAMPLE))
    assert all(output["r2"] > 0.9 for output in load_result("runs/example").test.values())
    shutil.rmtree("runs")  # the rest must work after a plain install
    run_lines(swarmfit, own_table)
    assert list(pd.read_excel("predicted.xlsx", engine="openpyxl"))[:3] == list(TARGETS)
    assert "reactor_predict" in Path("reactor.h").read_text()
    assert len(pd.read_csv("next.csv")) == 4


def test_the_tutorial_beats_every_run_of_its_design(swarmfit, in_process):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.M | re.S):
        run_lines(swarmfit, code) if language == "sh" else exec(code, {})
    best = measured(pd.read_csv("best.csv")).iloc[0]
    assert best["yield_fraction"] > pd.read_csv("reactor.csv")["yield_fraction"].max() + 0.05
    assert best["pressure_drop_kPa"] <= 50 and best["flow_L_min"] == 5
    assert load_result("runs/second").summary["split"]["rows"] == 45


@pytest.mark.slow
def test_the_first_sweep(swarmfit, in_process):
    run_lines(swarmfit, "".join(blocks("docs/sweeps.md", "sh")))
    assert len(load_result("runs/first").summary["finals"]) == 4


@pytest.mark.slow
def test_the_python_examples_with_ray_and_mlflow():
    pages = ["docs/python.md", "docs/mlflow.md", "docs/methods.md"]
    code = "\nrows = frame.head()\n".join("\n".join(blocks(page, "python")) for page in pages)
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert float(ran.stdout.split()[0]) > 0.9


def test_the_config_and_comparison_examples(swarmfit, plant, in_process):
    plant.to_csv("example.csv", index=False)
    run_lines(swarmfit, blocks("docs/compare.md", "sh")[0])
    [variants], [space] = blocks("docs/compare.md", "yaml"), blocks("docs/config.md", "yaml")
    compared = compare_recipes(plant, targets="7-9", out="a", seeds=2, **yaml.safe_load(variants))
    assert "linear inertia" in compared.summary["recipes"]
    swept = sweep(plant, targets="7-9", out="b", **yaml.safe_load(space))
    assert swept.best["settings"]["hidden"] in (6, 8, 12)


def test_the_example_swarm_works_once_its_file_is_added(own_code):
    shutil.copytree(ROOT / "trainers", "trainers")
    shutil.move("drift.py", "trainers/swarms/drift.py")
    code = (
        "from trainers import SwarmRegressor;"
        "import numpy as np; x = np.random.default_rng(0).normal(size=(50, 2));"
        "model = SwarmRegressor(swarm='drift', refiner='none', random_state=0).fit(x, x**2);"
        "print(*model.record_['curves']['fitness']['values'])"
    )
    environment = os.environ | {"PYTHONPATH": "."}
    fitness = subprocess.check_output([sys.executable, "-c", code], env=environment).split()
    assert float(fitness[-1]) < 0.9 * float(fitness[0])


@pytest.mark.slow
def test_the_examples_of_own_code(swarmfit, in_process, own_code):
    run_lines(swarmfit, "".join(blocks("docs/own-code.md", "sh")).replace("\\\n", ""))
    recipes = load_result("runs/swarms").summary["recipes"]
    assert recipes["jitter"]["settings"]["swarm"] == "jitter"
    assert len({recipes[name]["score"] for name in ("psonn", "jitter", "drift")}) == 3
    tried = load_result("runs/svr").leaderboard.dropna(subset="regressor__svr__C")
    assert tried["regressor__svr__C"].between(0.1, 100).all() and tried["score"].min() < 0.5
    names = {}
    exec(blocks("docs/own-code.md", "python")[-1], names)
    assert names["result"].summary["metric"] == "<median_absolute_error>"
    assert "<ExtraTreesRegressor>" in set(names["result"].leaderboard["family"])


def test_the_config_reference_is_current():
    assert config_reference.PAGE.read_text("utf-8") == config_reference.page(), (
        "run `python tasks.py docs`"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
