"""Nothing that a command writes may cost the user a file."""

import resource
import subprocess
import sys

import pytest

from orchestrator import fit
from orchestrator.data.example import TARGETS


@pytest.fixture(autouse=True)
def trained(plant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    plant.to_excel("plant.xlsx", index=False)
    plant.to_csv("new.csv", index=False)
    plant[TARGETS].to_csv("outputs.csv", index=False)  # just like predictions
    fit("plant.xlsx", targets=TARGETS, out="run")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "cache" not in path.parts)
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "command", [["predict", "run", "new.csv"], ["export", "run", "--format=xlsx"]]
)
def test_no_file_of_the_users_is_replaced(swarmfit, tmp_path, command):
    (tmp_path / "soft.xlsx").symlink_to("plant.xlsx")
    (tmp_path / "hard.xlsx").hardlink_to("plant.xlsx")
    before = contents(tmp_path)
    tables = ["plant.xlsx", "run/../plant.xlsx", "soft.xlsx", "hard.xlsx", "new.csv", "outputs.csv"]
    for output in [*tables, "run/ledger.sqlite", "run/model.npz", "run/leaderboard.csv", "run"]:
        assert swarmfit(*command, "-o", output).code == 2, output
    assert contents(tmp_path) == before


def test_our_own_output_is_replaced_until_it_is_edited(swarmfit, tmp_path):
    output, command = tmp_path / "predicted.csv", ["predict", "run", "new.csv", "-o", "link.csv"]
    output.touch(0o600)
    (tmp_path / "link.csv").symlink_to(output)
    assert swarmfit(*command).code == swarmfit(*command, "--interval", 0.9).code == 0
    assert ("_low" in output.read_text(), output.stat().st_mode & 0o777) == (True, 0o600)
    output.write_text(output.read_text() + "my note\n")
    assert "edited since" in swarmfit(*command).err
    assert output.read_text().endswith("my note\n")


@pytest.mark.parametrize(
    "command",
    [
        *(["predict", "run", "new.csv", "-o", f"p.{kind}"] for kind in ("csv", "xlsx", "parquet")),
        *(["export", "run", "-o", "m", "--format", kind] for kind in ("xlsx", "c")),
        ["study", "run"],
    ],
)
@pytest.mark.slow
def test_a_full_disk_leaves_the_earlier_output_whole(swarmfit, tmp_path, command):
    def fill_disk():  # a limit on file size makes the same writes fail
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    assert swarmfit(*command).code == 0
    before = contents(tmp_path)
    line = [sys.executable, "-B", "-m", "orchestrator", *command]
    ran = subprocess.run(line, preexec_fn=fill_disk, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1), ran.stderr
    assert "Check free space" in ran.stderr
    assert contents(tmp_path) == before
    assert swarmfit(*command).code == 0


def test_a_pipe_is_written_as_it_is():
    line = [sys.executable, "-m", "orchestrator", "predict", "run", "new.csv", "-o", "/dev/stdout"]
    assert subprocess.check_output(line, text=True).count("\n") == 201
