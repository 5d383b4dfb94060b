"""Run every command as a user would, on whatever system this is. Exit status 1 if one fails.

    python benchmarks/every_command.py [ray] [processes]

Each sweep is killed and resumed, and must leave no process behind and give the same model. Names
are Chinese, and the folder's has a space.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil

from orchestrator import SwarmfitError, load_result
from orchestrator.data.example import TARGETS, designed_table

SWARMFIT = [sys.executable, "-m", "orchestrator"]
TABLE = ["表.csv", "--targets", "产率,heat_duty_W", "--drop", TARGETS[2]]
PATIENCE = 600


def swarmfit(*words):
    started = time.monotonic()
    ran = subprocess.run([*SWARMFIT, *words], capture_output=True, encoding="utf-8")
    if ran.returncode:
        sys.exit(f"{words} gave status {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    print(f"{words[0]}: {time.monotonic() - started:.0f} s", flush=True)
    return ran.stdout


def kill_once(ready, *words):
    """Start a command, kill it alone once it is ready, and wait for all that it had started."""
    with tempfile.TemporaryFile() as log:
        command = psutil.Popen([*SWARMFIT, *words], stdout=log, stderr=log)
        deadline = time.monotonic() + PATIENCE
        while not ready():
            if command.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                sys.exit(f"{words} was never ready:\n{log.read().decode(errors='replace')}")
            time.sleep(0.2)
        family = command.children(recursive=True)
        command.kill()
        command.wait()
    if left := [each for each in psutil.wait_procs(family, 20)[1] if each.status() != "zombie"]:
        sys.exit(f"{words[0]} left {left} behind.")
    print(f"{words[0]}: killed, and its {len(family)} processes ended", flush=True)


def jobs(folder):
    with suppress(SwarmfitError):
        return load_result(folder).standing.jobs
    return 0


def swept(local):
    sweep = ["sweep", *TABLE, "--trials=6", "--seeds=2", f"--set=local={local}", "--out", local]
    kill_once(lambda: jobs(local) > 5, *sweep)
    summary = json.loads(swarmfit(*sweep, "--json"))
    assert summary["tracking"]["complete"] and not summary["failed_jobs"], summary
    return summary["model_sha256"]


def answers(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/") as page:
        return b"MLflow" in page.read()
    return False


def main(*places):
    designed_table().rename(columns={TARGETS[0]: "产率"}).to_csv(TABLE[0], index=False)
    assert "产率" in swarmfit("inspect", *TABLE)
    assert len({swept(local) for local in places}) == 1, "the models differ"
    run = places[0]
    assert swarmfit("predict", run, TABLE[0], "--interval=0.9").startswith("产率,")
    for words in (
        ["example", "example.csv"],
        ["predict", run, TABLE[0], "-o", "预测.xlsx"],
        ["evaluate", run, TABLE[0]],
        *(["export", run, "--format", kind, "-o", f"model.{kind}"] for kind in ("c", "xlsx")),
        *([command, run] for command in ("show", "sync", "study", "explain")),
        ["optimize", run, "--maximize=产率", "--where=heat_duty_W <= 15000"],
        ["suggest", run, "--maximize=产率", "--count=2", "-o", "next.csv"],
        ["fit", *TABLE, "--out=one"],
        ["compare", *TABLE, "--recipes=psobp,linear", "--set=local=processes", "--out=two"],
    ):
        swarmfit(*words)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    kill_once(lambda: answers(port), "ui", run, f"--port={port}")
    print(f"Every command works on {sys.platform}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="my 实验 ", ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        try:
            main(*sys.argv[1:] or ("processes", "ray"))
        finally:
            os.chdir(Path(folder).parent)
