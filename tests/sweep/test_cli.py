import io
import json
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from orchestrator import fit, load_result
from orchestrator.data.example import TARGETS, example_table

NAMES = ",".join(TARGETS)
METRICS = {"rmse", "mse", "mae", "mape", "r2"}


@pytest.fixture
def table(plant, tmp_path):
    plant.to_csv(tmp_path / "plant.csv", index=False)
    return tmp_path / "plant.csv"


@pytest.fixture
def fitted(tmp_path):
    return fit(example_table(rows=300), targets=list(TARGETS), out=tmp_path / "fit").folder


def test_sweep_prints_the_documented_object_and_show_repeats_it(
    swarmfit, table, tmp_path, in_process
):
    out = tmp_path / "out"
    space = ["--set", "space.hidden=8", "--set", "space.c1={low: 1.5, high: 2}"]
    fixed = ["--set", "recipe=psobp", "--set", "folds=1", "--trials", 3, "--seeds", 2]
    ran = swarmfit("sweep", table, "--targets", "7-9", "--out", out, *space, *fixed, "--json")
    summary = ran.json
    assert "Inputs (6): temperature_C" in ran.err
    assert (summary["trials"], summary["failed_jobs"]) == (3, 0)
    assert summary["best"]["settings"]["hidden"] == 8
    assert summary["best"]["settings"]["c1"] >= 1.5
    assert all(set(summary[part][t]) == METRICS for part in ("test", "validation") for t in TARGETS)
    assert {"model.npz", "report.html", "leaderboard.csv"} <= {path.name for path in out.iterdir()}
    del summary["tracking"]
    assert swarmfit("show", out, "--json").json == summary

    again = swarmfit("sweep", "--config", out / "config.yaml", "--out", tmp_path / "2", "--json")
    assert again.json["model_sha256"] == summary["model_sha256"]
    shown = swarmfit("show", out).out
    assert all(text in shown for text in ("Best-of-5", "linear", "over 2 final seeds", *TARGETS))
    assert f"test RMSE {TARGETS[0]}" in swarmfit("show", out, tmp_path / "2").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--targets", "yeild_fraction"], "Did you mean 'yield_fraction'"),
        (["--targets", NAMES, "--set", "space.partcles=3"], "Did you mean space.particles"),
        (["--targets", NAMES, "--set", "space.loss_weights=1,2"], "2 values for 3 outputs"),
        (["--targets", NAMES, "--set", "space.hidden=999", "--set", "space.refiner=lm"], "at most"),
        (["--targets", NAMES, "--set", "trials"], "KEY=VALUE"),
        (["--targets", NAMES, "--trials", "many"], "trials should be a valid integer"),
        (["--targets", NAMES, "--config", "none.yaml"], "no config file"),
        (["none.csv", "--targets", NAMES], "none.csv"),
        ([], "--targets"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(swarmfit, table, tmp_path, arguments, message):
    ran = swarmfit("sweep", table, *arguments, "--out", tmp_path / "out")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert not (tmp_path / "out").exists()


def test_a_users_own_files_are_never_overwritten(swarmfit, table, fitted, tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 3  # mine")
    assert swarmfit("fit", table, "--targets", NAMES, "--out", tmp_path).code == 2
    assert swarmfit("predict", fitted, table, "-o", table).code == 2
    assert swarmfit("example", table).code == 2
    assert (tmp_path / "config.yaml").read_text().endswith("mine")
    assert pd.read_csv(table).shape == (200, 9)


def test_predict_keeps_ids_flags_rows_and_gives_intervals(swarmfit, fitted, plant, tmp_path):
    rows = plant.iloc[:5, ::-1].assign(batch=["a", "b", "=c", "d", "e"])
    rows.loc[4, "flow_L_min"] = 500
    rows.to_csv(tmp_path / "new.csv", index=False)
    ran = swarmfit("predict", fitted, tmp_path / "new.csv", "--keep", "batch", "--interval", 0.9)
    answer = pd.read_csv(io.StringIO(ran.out))
    assert list(answer["batch"]) == ["a", "b", "'=c", "d", "e"]
    assert list(answer["warning"].notna()) == [False] * 4 + [True]
    target = TARGETS[1]
    assert np.allclose(answer[target][:4], rows[target][:4], atol=0.2 * plant[target].std())
    assert answer[target].between(answer[f"{target}_low"], answer[f"{target}_high"]).all()


def test_evaluate_and_inspect(swarmfit, fitted, table):
    scored = swarmfit("evaluate", fitted / "model.npz", table, "--json").json
    assert scored["rows"] == 200
    assert scored["metrics"][TARGETS[1]]["r2"] > 0.95
    found = swarmfit("inspect", table, "--targets", NAMES, "--missing", "-200", "--json").json
    assert (found["rows"], len(found["inputs"]), found["split"]) == (200, 6, "random")
    assert "flow_L_min" in swarmfit("inspect", table).out
    assert "MAPE" in swarmfit("evaluate", fitted, table).out


def test_names_cannot_style_or_control_the_terminal(swarmfit, plant, tmp_path):
    plant.rename(columns={TARGETS[0]: "Load [red]\x1b[2J"}).to_csv(tmp_path / "t.csv", index=False)
    ran = swarmfit("fit", tmp_path / "t.csv", "--targets", 7, "--out", tmp_path / "out")
    assert "Load [red]" in ran.out
    assert "\x1b" not in ran.out + ran.err


@pytest.mark.parametrize(("name", "command"), [("model.npz", "predict"), ("ledger.sqlite", "show")])
def test_a_damaged_file_is_named(swarmfit, fitted, table, name, command):
    whole = (fitted / name).read_bytes()
    for damaged in (whole[: len(whole) // 2], b"not this" * 100):
        (fitted / name).write_bytes(damaged)
        ran = swarmfit(command, fitted, *[table] * (command == "predict"))
        assert (ran.code, "is damaged" in ran.err) == (2, True)


def test_a_newer_format_asks_for_an_upgrade(swarmfit, fitted, table):
    sqlite3.connect(fitted / "ledger.sqlite").execute("PRAGMA user_version = 99").connection.close()
    description = np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8)
    np.savez(fitted / "model.npz", description=description)
    assert "Upgrade swarmfit" in swarmfit("show", fitted).err
    assert "Upgrade swarmfit" in swarmfit("predict", fitted, table).err


def test_loading_a_model_runs_no_code_from_it(swarmfit, table, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "bad.npz", description=np.array([Payload()], dtype=object))
    assert swarmfit("predict", tmp_path / "bad.npz", table).code == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("command", ["--help", "predict", "show"])
def test_quick_commands_load_no_heavy_library(fitted, table, command):
    arguments = {"--help": [], "predict": [fitted, table], "show": [fitted]}[command]
    line = [sys.executable, "-X", "importtime", "-m", "orchestrator", command, *arguments]
    ran = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {entry.split("|")[-1].strip() for entry in ran.stderr.splitlines()}
    heavy = {"ray", "mlflow", "optuna", "numba", "sklearn", "scipy"}
    assert "pydantic" in loaded
    assert not loaded & (heavy | {"numpy"} if command == "--help" else heavy)


def test_a_model_that_loses_to_a_baseline_says_so(swarmfit, table, tmp_path):
    untrained = ["--recipe", "bp", "--set", "space.epochs=0"]
    ran = swarmfit("fit", table, "--targets", 8, *untrained, "--out", tmp_path / "a")
    assert f"does not beat the linear baseline on {TARGETS[1]}" in ran.out
    assert "not beat" not in swarmfit("fit", table, "--targets", 8, "--out", tmp_path / "b").out


def test_the_answer_is_printed_before_the_report_is_written(
    swarmfit, plant, tmp_path, in_process, monkeypatch
):
    def interrupted(_):
        raise KeyboardInterrupt

    plant.to_csv(table := tmp_path / "plant.csv", index=False)
    monkeypatch.setattr("orchestrator.commands.steps.write_report", interrupted)
    line = ["--targets=7-9", "--out", tmp_path / "out", "--recipe=bp", "--seeds=1"]
    ran = swarmfit("sweep", table, *line)
    assert (ran.code, "Test error on" in ran.out, "Report:" in ran.out) == (130, True, False)
    assert swarmfit("predict", tmp_path / "out", table).code == 0


def test_a_reader_that_leaves_does_not_cost_the_report(plant, tmp_path):
    plant.to_csv(table := tmp_path / "plant.csv", index=False)
    line = ["fit", table, "--targets=7", "--out", tmp_path / "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "orchestrator", *line], **pipes) as command:
        command.stdout.close()
    assert load_result(tmp_path / "out").summary["status"] == "finished"
    assert (tmp_path / "out" / "report.html").exists()
