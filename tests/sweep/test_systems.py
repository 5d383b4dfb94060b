"""What network disks and Windows need, as far as it shows on any system."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import fit, load_result
from orchestrator.console.text import pasteable
from orchestrator.store.ledger import Ledger

QUICK = {"targets": "7-9", "space": {"hidden": 2, "epochs": 2, "iterations": 1}}

CUT_SHORT = """
import os, sys
from pathlib import Path
from orchestrator.store.ledger import Ledger
with Ledger(Path(sys.argv[1]), write=True) as ledger, ledger.transaction():
    ledger._query("DELETE FROM trials")
    ledger._query("INSERT INTO networks VALUES ('large', zeroblob(20000000))")  # reaches the disk
    os._exit(1)
"""


def test_the_ledger_needs_no_shared_memory_and_a_reader_undoes_half_a_commit(plant, tmp_path):
    before = fit(plant, out=tmp_path, **QUICK).trials
    with Ledger(tmp_path, write=True) as ledger, ledger.transaction():
        ledger.set_status("finished")
        assert {path.name for path in tmp_path.glob("ledger.sqlite-*")} == {"ledger.sqlite-journal"}
    subprocess.run([sys.executable, "-c", CUT_SHORT, tmp_path])
    assert (tmp_path / "ledger.sqlite").stat().st_size > 10_000_000
    assert load_result(tmp_path).trials == before


def test_tables_that_a_spreadsheet_holds_open_cost_no_model(plant, swarmfit, tmp_path, monkeypatch):
    def replace(draft, path, real=Path.replace):
        if path.suffix == ".csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(draft), None, str(path))
        return real(draft, path)

    plant.to_csv(table := tmp_path / "plant.csv", index=False)
    monkeypatch.setattr(Path, "replace", replace)
    ran = swarmfit("fit", table, "--targets", "7-9", "--out", tmp_path / "run")
    assert ran.code == 0 and (tmp_path / "run/methods.txt").exists()
    assert "leaderboard.csv is in use" in ran.err and "predictions.csv is in use" in ran.err


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\runs\first", r"C:\runs\first"),
        ("C:\\my runs\\", r'"C:\my runs\\"'),
        ('space={"a": 1}', '"space={""a"": 1}"'),
        ("a<b&c,d", '"a<b&c,d"'),
    ],
)
def test_commands_are_quoted_for_windows_there(monkeypatch, word, quoted):
    monkeypatch.setattr(sys, "platform", "win32")
    assert pasteable("swarmfit", word) == f"swarmfit {quoted}"
