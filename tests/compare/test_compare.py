import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from orchestrator import compare_recipes
from orchestrator.cli.comparison import renderables
from orchestrator.cluster.inline import InlinePool
from orchestrator.commands import workers
from orchestrator.config.load import load_config
from orchestrator.console.terminal import console
from orchestrator.data.example import TARGETS, example_table
from orchestrator.data.prepare.dataset import prepare
from orchestrator.errors import InputError
from orchestrator.records.conclusions import Paired
from orchestrator.report.tables import Table, latex, markdown
from orchestrator.search.variants import variants
from orchestrator.selection.paired import holm, paired
from orchestrator.store.ledger import Ledger

NAME = "=强度_a & <b>50%</b> | [x]"


def planned(**options):
    return {item.label: item for item in variants(load_config(None, "compare", **options))}


def test_each_swarm_gets_a_twin_and_all_share_the_first_shape():
    found = planned(recipes="psobp,ipso,denn")
    twins = {"psobp": "bp", "ipso": "bpnn", "denn": "bpnn", "bp": None, "bpnn": None}
    assert {label: item.twin for label, item in found.items()} == twins
    assert {item.settings.hidden for item in found.values()} == {8}


def test_a_variant_changes_its_recipe_and_the_space_and_gets_its_own_twin():
    mine = {"mine": {"recipe": "psobp", "refiner": "lm", "epochs": 7}}
    found = planned(recipes="psobp", variants=mine, space={"epochs": 5, "hidden": 3})
    assert [item.settings.epochs for item in found.values()] == [5, 7, 5, 7]
    ours, twin = (found[label].settings.model_dump() for label in ("mine", found["mine"].twin))
    assert twin == ours | {"swarm": "none", "hidden": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--recipes"),
        ({"recipes": "bp,psop"}, "should be bp, psobp.*'psop'"),
        ({"variants": {"a": {"hiden": 3}}}, "variants.a.hiden. Did you mean"),
        ({"recipes": "bp", "space": {"hidden": [3, 4]}}, "needs one value"),
        ({"recipes": "bp", "variants": {"bp": {}}}, "Rename"),
    ],
)
def test_a_bad_plan_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        planned(**options)


def test_statistics_match_worked_examples():
    ours, theirs = [1.0, 4.0, 6.0], [0.0, 2.0, 3.0]
    found, t = paired(ours, theirs), 2 * 3**0.5  # with 2 degrees of freedom, p has a closed form
    assert found.p == pytest.approx(1 - t / (2 + t**2) ** 0.5)
    assert found.interval == pytest.approx([2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5], abs=1e-4)
    assert paired(ours, ours).p == 1
    assert paired([1.0], [2.0]) == Paired(-1, -50)
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_names_cannot_break_out_of_a_table():
    table = Table("T", "c", ["Model", "R²"], [["[a] \\input{x}_$|\n<b>", "-1.5 ± 2e-05"]], 1)
    row = r"{[}a] \textbackslash{}input\{x\}\_\$\textbar{} \textless{}b\textgreater{}"
    assert rf"{row} & $-$1.5 $\pm$ 2e-05 \\" in latex(table).splitlines()
    assert r"| \[a\] \\input{x}\_\$\| \<b\> | -1.5 ± 2e-05 |" in markdown(table).splitlines()


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Two seeds, extended to three. Jobs run in this process; tracking is real."""
    frame = example_table(150).rename(columns={TARGETS[0]: NAME})
    options = {
        "out": tmp_path_factory.mktemp("compare"),
        "targets": [NAME, TARGETS[2]],
        "recipes": "psobp,ipso,denn",
        "variants": {"<i>wild</i>": {"recipe": "bp", "rate": 10, "epochs": 500}},
        "space": {"iterations": 10, "epochs": 15},
        "tolerance": "0.05",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "WorkerPool", lambda *_: InlinePool())
        first = compare_recipes(frame, **options, seeds=2)
        config = load_config(None, "compare", **options, seeds=3)
        return first, compare_recipes(frame, **options, seeds=config.seeds), prepare(frame, config)


def test_more_seeds_train_only_the_new_ones_and_a_shared_twin_once(compared):
    first, second, _ = compared
    assert (first.summary["jobs"], second.summary["jobs"]) == (6 * 2, 6 * 3)
    assert second.summary["finals"][:10] == first.summary["finals"]
    assert second.summary["tracking"]["complete"]


def test_figures_follow_from_the_stored_networks(compared):
    _, result, data = compared
    summary, test = result.summary, data.split.test
    with Ledger(result.folder) as ledger:

        def errors(label):
            keys = [final["key"] for final in summary["finals"] if final["label"] == label]
            predicted = np.array([ledger.fitted(key).predict(data.x[test]) for key in keys])
            return (predicted - data.y[test])[:, :, 0], [ledger.outcome(k).job.seed for k in keys]

        (ours, seeds), (theirs, twin_seeds) = errors("ipso"), errors("bpnn")
    assert seeds == twin_seeds
    rmse, twin_rmse = (np.sqrt((error**2).mean(axis=1)) for error in (ours, theirs))
    recipe = summary["recipes"]["ipso"]
    assert recipe["test"][NAME]["rmse"] == pytest.approx(rmse.mean())
    assert recipe["test_std"][NAME]["rmse"] == pytest.approx(rmse.std(ddof=1))
    assert recipe["test"][NAME]["within 0.05"] == pytest.approx(100 * np.mean(abs(ours) <= 0.05))
    assert recipe["evaluations"] > summary["recipes"]["bpnn"]["evaluations"] == 0
    pairs = {(item["recipe"], item["against"]): item for item in summary["differences"]}
    assert pairs["ipso", "bpnn"]["rmse"][NAME]["p"] == pytest.approx(
        stats.ttest_rel(rmse, twin_rmse).pvalue
    )
    rows = pd.read_csv(result.folder / "tables/seeds.csv").query("model == 'ipso'")
    np.testing.assert_allclose(rows[f"rmse {NAME}"], rmse)


def test_a_variant_that_always_diverges_is_reported_and_the_rest_go_on(compared):
    _, result, _ = compared
    wild = result.summary["recipes"]["<i>wild</i>"]
    assert (wild["seeds"], wild["test"], result.summary["failed_jobs"]) == (0, None, 3)
    assert "diverged" in (result.folder / "report.html").read_text()


def test_every_file_and_the_terminal_keep_names_as_text(compared, capsys):
    _, result, _ = compared
    figures = {path.stem: ElementTree.parse(path) for path in result.folder.glob("figures/*.svg")}
    assert set(figures) >= {"fitness", "diversity", "inertia", "predicted-1", "predicted-2"}
    assert {"psobp", "ipso", "denn", "Iteration"} <= set(figures["fitness"].getroot().itertext())
    page = (result.folder / "report.html").read_text()
    assert "&lt;i&gt;wild" in page
    assert not re.search("<i>|<b>50", page)
    assert r"强度\_a \&" in (result.folder / "tables/tables.tex").read_text()
    assert r"\| \[x\]" in (result.folder / "tables/tables.md").read_text()
    console().print(*renderables(result.conclusion, "rmse"))
    assert NAME in capsys.readouterr().out


def test_no_test_rows_or_a_folder_in_the_way_is_refused(tmp_path):
    options = {"out": tmp_path, "targets": TARGETS, "recipes": "bp"}
    with pytest.raises(InputError, match="--test-size"):
        compare_recipes(example_table(50), **options, test_size=0)
    (tmp_path / "figures").mkdir()
    with pytest.raises(InputError, match="new folder"):
        compare_recipes(example_table(50), **options)


def test_the_winner_is_named_and_tested_against_all_and_intervals_agree(
    plant, tmp_path, swarmfit, in_process
):
    plant.to_csv(path := tmp_path / "plant.csv", index=False)
    command = "compare", path, "--targets", "7-9", "--recipes", "psobp,ipso,bpnn", "--seeds", 4
    command += "--set", "space.epochs=30", "--set", "space.iterations=10", "--out", tmp_path / "out"
    summary = swarmfit(*command, "--json").json
    winner, *others = ranking = summary["ranking"]
    assert ranking == sorted(summary["recipes"], key=lambda name: summary["recipes"][name]["score"])
    pairs = [{each["recipe"], each["against"]} for each in summary["differences"]]
    assert all(pairs.count({winner, other}) == 1 for other in others)
    for each in summary["differences"]:
        low, high = each["score"]["interval"]
        assert (low < 0 < high) == (each["verdict"] == "no clear difference")
    assert f"{winner} wins" in swarmfit("show", tmp_path / "out").out
