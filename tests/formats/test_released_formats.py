"""Folders written by earlier releases. They are never rewritten."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, explain, load_model, load_result, sweep
from orchestrator.store.ledger import Ledger

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/*/expected.json"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def released(request, tmp_path):
    folder = Path(shutil.copytree(request.param, tmp_path / "sweep"))
    expected = json.loads((folder / "expected.json").read_text())
    own = request.param / "table.csv"
    return folder, own if own.exists() else request.param.with_name("table.csv"), expected


def options_of(expected):
    usual = {"targets": "7-9", "seeds": 2, "folds": 2}
    return expected.get("options", usual) | {"space": expected["space"]}


def test_the_model_predicts_as_it_did(released):
    folder, table, expected = released
    rows = pd.read_csv(table, keep_default_na=False)[: expected.get("rows", 8)]
    assert {"single", "blend"} <= expected["predictions"].keys()
    for pick, before in expected["predictions"].items():
        predicted = load_model(folder).predict(rows, pick=pick, interval=0.9)
        numbers = predicted.select_dtypes("number")
        np.testing.assert_allclose(numbers, np.array(before, float), rtol=1e-6, atol=1e-14)


def test_the_ledger_reads_and_the_sweep_extends(released, in_process):
    folder, table, expected = released
    before = load_result(folder)
    assert {key: before.summary[key] for key in expected["summary"]} == expected["summary"]
    after = sweep(table, out=folder, trials=3, **options_of(expected))
    assert after.trials[:2] == before.trials
    assert {job.trial for job in in_process.trained if job.role == "trial"} == {2}
    assert sweep(table, out=folder, trials=3, **options_of(expected)).trials == after.trials
    assert after.summary["split"] == before.summary["split"]
    assert not after.model.predictor().holds_rows
    with pytest.warns(UserWarning, match="trained on"):
        scored = after.model.evaluate(table)
    assert scored["unseen"]["rows"] >= before.summary["split"]["test_rows"]


def test_it_is_explained_from_its_table_while_that_is_unchanged(released, tmp_path):
    folder, table, _ = released
    (folder / "rows.npz").unlink(missing_ok=True)
    with Ledger(folder, write=True) as ledger, ledger.transaction():
        config = ledger.facts().config | {"table": [str(shutil.copy(table, tmp_path))]}
        ledger.put_facts(replace(ledger.facts(), config=config))
    assert all(max(e.share for e in own.values()) > 0 for own in explain(folder).effects.values())
    pd.read_csv(table, keep_default_na=False)[:-1].to_csv(config["table"][0], index=False)
    with pytest.raises(InputError, match="Run the sweep's command again"):
        explain(folder)


def test_it_exports_and_syncs(tmp_path, swarmfit):
    folder = shutil.copytree(Path(__file__).with_name("1") / "radial", tmp_path / "sweep")
    assert swarmfit("export", folder, "--format", "python", "-o", tmp_path / "m.py").code == 0
    rows = pd.read_csv(Path(__file__).with_name("1") / "table.csv")[:8]
    exported = runpy.run_path(str(tmp_path / "m.py"))["predict"](rows)
    np.testing.assert_allclose(exported, load_model(folder).predict(rows), rtol=1e-6)
    assert swarmfit("sync", folder, "--json").json["model_uri"].endswith("@champion")


def test_another_table_or_split_is_still_refused(released, in_process):
    folder, table, expected = released
    options = options_of(expected) | {"out": folder}
    with pytest.raises(InputError, match="different run"):
        sweep(table, test_size=0.3, **options)
    with pytest.raises(InputError, match="different run"):
        sweep(pd.read_csv(table, keep_default_na=False)[:-1], **options)


def test_a_sweep_that_ignored_recipes_extends_without_them(tmp_path, in_process):
    source = Path(__file__).with_name("5") / "recipe"
    directory = shutil.copytree(source, tmp_path / "sweep")
    options = options_of(json.loads((source / "expected.json").read_text())) | {"out": directory}
    with pytest.raises(InputError, match="different run"):
        sweep(source / "table.csv", recipes="psobp,ipso", **options)
    grid = sweep(source / "table.csv", **options).grid
    assert grid[["recipe", "hidden"]].to_numpy().tolist() == [["ipso", 2], ["ipso", 3]]
