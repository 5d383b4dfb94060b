"""Kill the driver, an actor or a node at random moments, and check that nothing is lost.

    python benchmarks/kills.py [--kills 100] [--trials 20] [--seed 0]

One sweep runs unbroken on a local Ray. The same sweep then runs on a cluster of two nodes under
SIGKILL, as often as it takes to use up the kills. Exit status 1 if a finished job is lost or
recorded anew, a job is given up, or a trial or prediction differs from the unbroken sweep's.
"""

import argparse
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
from loopback import SWARMFIT, write_table
from nodes import Cluster, Node

from orchestrator.files.folder import LEDGER
from orchestrator.store.ledger import Ledger

SHARES = {"driver": 0.35, "actor": 0.45, "node": 0.2}
LONGEST_PAUSE = {"driver": 6.0, "actor": 1.0, "node": 2.0}
STALL_SECONDS = 600


class Sweep:
    """One output folder, the driver now working on it, and every job seen finished in it."""

    def __init__(self, table: Path, name: str, trials: int, cluster: Cluster | None) -> None:
        self.table, self.folder = table, table.with_name(name)
        self.environment = os.environ | (cluster.environment if cluster else {})
        self.options = [
            *("--targets", "y,z", "--trials", str(trials), "--out", str(self.folder)),
            *("--address", cluster.address if cluster else "local"),
        ]
        self.jobs: dict[str, tuple[str, float, str | None]] = {}
        self.given_up: set[str] = set()
        self.lost = self.redone = 0
        self.start()

    def start(self) -> None:
        with self.folder.with_suffix(".log").open("w") as log:
            command = [SWARMFIT, "sweep", str(self.table), *self.options]
            self.driver = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

    def ended(self, within: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            if self.driver.wait(within):
                sys.exit("The driver failed:\n" + self.folder.with_suffix(".log").read_text())
        return self.driver.returncode is not None

    def audit(self) -> None:
        """A job trained again would show another worker and start time."""
        now = {}
        ledger = f"{(self.folder / LEDGER).as_uri()}?mode=rw"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(ledger, uri=True)) as db:
            rows = db.execute("SELECT key, worker, started, error FROM jobs")
            now = {key: tuple(facts) for key, *facts in rows}
        # A job that was given up is tried again on resume, so it never counted as finished.
        self.given_up |= {key for key, facts in now.items() if "gave up" in str(facts[2])}
        now = {key: facts for key, facts in now.items() if "gave up" not in str(facts[2])}
        self.lost += len(self.jobs.keys() - now.keys())
        self.redone += sum(now.get(key, facts) != facts for key, facts in self.jobs.items())
        self.jobs = now

    def predictions(self) -> bytes:
        if not self.ended(STALL_SECONDS):
            sys.exit("The sweep stalled:\n" + self.folder.with_suffix(".log").read_text())
        self.audit()
        command = [SWARMFIT, "predict", str(self.folder), str(self.table)]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def verdicts(self) -> list[tuple[object, ...]]:
        with Ledger(self.folder) as ledger:
            return [(trial.settings, trial.state, trial.score) for trial in ledger.trials()]


class Killer:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self.random = cluster, random.Random(seed)
        self.nodes = [cluster.add_node(), cluster.add_node()]

    def strike(self, victim: str, sweep: Sweep) -> bool:
        """False if the sweep ended first. Actors and nodes are hit only while they have work."""
        pause = self.random.uniform(0, LONGEST_PAUSE[victim])
        while not sweep.ended(pause):
            if victim == "driver":
                sweep.audit()
                sweep.driver.kill()
                sweep.driver.wait()
                sweep.audit()
                sweep.start()
                return True
            if busy := [(node, actor) for node in self.nodes for actor in _actors(node)]:
                self._kill(victim, *self.random.choice(busy))
                return True
            pause = self.random.uniform(0.1, 1)
        return False

    def _kill(self, victim: str, node: Node, actor: psutil.Process) -> None:
        if victim == "actor":
            with suppress(psutil.NoSuchProcess):
                actor.kill()
        else:
            node.kill()
            self.nodes[self.nodes.index(node)] = self.cluster.add_node()


def _actors(node: Node) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        processes = psutil.Process(node.process.pid).children(recursive=True)
        return [p for p in processes if p.cmdline()[:1] == ["ray::RayTrainer.run"]]
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"--kills": 100, "--trials": 20, "--seed": 0}.items():
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    victims = random.Random(options.seed).choices([*SHARES], [*SHARES.values()], k=options.kills)
    tally, began = Counter(f"kills: {victim}" for victim in victims), time.monotonic()
    faults: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        write_table(table := Path(folder, "table.csv"))
        unbroken = Sweep(table, "unbroken", options.trials, None)
        expected = unbroken.predictions()
        killer = Killer(cluster, options.seed)
        while victims:
            tally["sweeps"] += 1
            sweep = Sweep(table, f"broken-{tally['sweeps']}", options.trials, cluster)
            try:
                while victims and killer.strike(victims[-1], sweep):
                    print(f"{victims.pop()} killed; {len(victims)} to go", file=sys.stderr)
                faults["sweeps with other predictions"] += sweep.predictions() != expected
                faults["sweeps with other trials"] += sweep.verdicts() != unbroken.verdicts()
            finally:
                sweep.driver.kill()
            tally["jobs finished"] += len(sweep.jobs)
            faults["finished jobs lost"] += sweep.lost
            faults["finished jobs trained again"] += sweep.redone
            faults["jobs given up"] += len(sweep.given_up)
    for name, count in [*sorted(tally.items()), *faults.items()]:
        print(f"{name:32}{count:6}")
    print(f"{'seconds':32}{time.monotonic() - began:6.0f}")
    return 1 if faults.total() else 0


if __name__ == "__main__":
    sys.exit(main())
