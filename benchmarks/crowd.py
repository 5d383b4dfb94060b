"""How busy does a sweep keep 256 workers? All is real but the training, for which they sleep.

The driver, its ledger, Optuna, MLflow, the broker and each call through Ray run as in any sweep.
One actor stands in for the workers, and answers with what a real job of the same kind gave.
"""

import asyncio
import math
import pickle
import random
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from orchestrator.children import Child
from orchestrator.cluster import broker
from orchestrator.cluster.actor import Trainer
from orchestrator.cluster.site import Node, Worker

WORKERS = 256
SPREAD = 100  # of the jobs' costs, which are log-uniform


class Crowd(Trainer):
    def __init__(self, mean_seconds):
        self._mean, self._real = mean_seconds, {}

    async def call(self, method, *arguments):
        if method == "run":
            return [await self._pretend(*pickle.loads(jobs)) for jobs in arguments[0]]
        if method == "load" and not self._real:
            self._train_each_kind(*arguments)
        return self.identify() if method == "identify" else ""

    def _train_each_kind(self, *rows):
        from orchestrator.records.jobs import Job
        from orchestrator.store.packed import packed
        from trainers.families.catalogue import FAMILIES, settings_for

        self.load(*rows)
        wide = settings_for(refiner="adam", hidden=64, hidden2=64)
        for settings in (wide, *(settings_for(family=name) for name in FAMILIES)):
            job = Job("trial", 0, 0, settings, 0, 0)
            self._real[settings.region.name] = packed(self._workload.run(job))

    async def _pretend(self, job):
        draws, real, started = (
            random.Random(job.trial),
            self._real[job.settings.region.name],
            time.time(),
        )
        seconds = self._mean * math.log(SPREAD) / (SPREAD - 1) * SPREAD ** draws.random()
        await asyncio.sleep(seconds)
        sums = self._real["small"].sums.copy()
        sums[1] *= 1 + draws.random()
        return pickle.dumps([replace(real, job=job, sums=sums, started=started, seconds=seconds)])


class Sleeper(Worker):
    def __init__(self, crowd):
        super().__init__(3600, None, "simulated")
        self._crowd = crowd

    def _ask(self, method, *arguments):
        return self._crowd.call.remote(method, *arguments)

    def kill(self):
        pass

    async def _is_frozen(self, identity):
        return False


def serve(scratch, mean_seconds):
    """The broker, on a site of sleepers."""
    start = broker._ray

    def site(setup, scratch):
        real = start(setup, scratch)
        import ray

        crowd = ray.remote(Crowd).options(max_concurrency=2 * WORKERS).remote(mean_seconds)

        async def nodes():
            return [Node("crowd", {"CPU": WORKERS}, {"CPU": WORKERS})]

        real.nodes, real.worker = nodes, lambda *_: Sleeper(crowd)
        return real

    with patch.object(broker, "_ray", site):
        broker.main(scratch)


def busy(mean_seconds, trials):
    """Jobs, and the share of the workers' time that they fill, from the first to the last."""
    from orchestrator import sweep
    from orchestrator.data.example import TARGETS, example_table
    from orchestrator.store.ledger import Ledger

    def pretending(_module, scratch, **options):
        return Child("crowd", scratch, str(mean_seconds), **options)

    options = {"trials": trials, "workers": WORKERS, "lookahead": 8 * WORKERS, "local": "ray"}
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("orchestrator.cluster.worker_pool.Child", pretending),
        patch("orchestrator.commands.sweep.shortlist", side_effect=KeyboardInterrupt),
    ):
        with suppress(KeyboardInterrupt):
            sweep(example_table(100), targets=list(TARGETS), out=folder, **options)
        with Ledger(Path(folder)) as ledger:
            spans = ledger.spans()
    seconds = max(span.started + span.seconds for span in spans) - spans[0].started
    return len(spans), seconds, sum(span.seconds for span in spans) / (WORKERS * seconds)


def crowd():
    """256 simulated workers under the default search, with 5 folds and racing"""
    yield "mean job, s", "trials", "jobs", "seconds", "workers busy"
    for mean, trials in ((0.3, 16_000), (0.1, 10_000)):
        jobs, seconds, share = busy(mean, trials)
        yield mean, f"{trials:,}", f"{jobs:,}", f"{seconds:.0f}", f"{share:.0%}"


if __name__ == "__main__" and len(sys.argv) == 3:
    serve(Path(sys.argv[1]), float(sys.argv[2]))
elif __name__ == "__main__":
    from measure import print_tables

    print_tables(crowd)
