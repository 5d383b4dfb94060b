"""Does a swarm start cut the error of plain back-propagation by a third, as the write-up claims?

    python benchmarks/claim.py DATA [--tables a,b] [--seeds 20]

DATA holds `tables/NAME.csv` and `tables/targets.json`; docs/compare.md explains the result.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.selection.paired import paired
from trainers.families.catalogue import settings_for

TABLES = "enb2012,slump,edm,wq,wine_red,wine_white,sf2,scpf,naval"
MAX_ROWS = 2000  # to train on
REFINERS = {
    "Gradient descent": settings_for("psobp"),
    "Levenberg-Marquardt": settings_for("psobp", refiner="lm", early_stop=True),
}


def timed(settings, rows, seed):
    started = time.process_time()
    trained = settings.fit(*rows, seed)
    return trained, time.process_time() - started


def longer(twin, rows, seed, seconds):
    """Gradient descent spends the swarm's time on more epochs, counted from two timed runs."""
    short, long = (
        timed(twin.model_copy(update={"epochs": times * twin.epochs}), rows, seed)[1]
        for times in (1, 3)
    )
    more = max(seconds - short, 0) * 2 * twin.epochs / max(long - short, short)
    return timed(twin.model_copy(update={"epochs": twin.epochs + round(more)}), rows, seed)


def restarted(twin, rows, seed, seconds):
    """Levenberg-Marquardt stops by itself, so it spends the time on new starts.

    The start with the least error on the training rows is kept; one mostly in overtime is not.
    """
    best, spent = timed(twin, rows, seed)
    for again in np.random.SeedSequence(seed).generate_state(1000):
        trained, cost = timed(twin, rows, int(again))
        if spent + cost / 2 > seconds:
            break
        best = min(best, trained, key=lambda job: np.mean(job.record["train_rmse"] / spread(rows)))
        spent += cost
    return best, spent


def spread(rows):
    return rows[1].std(axis=0)


def one_seed(swarm, data, seed):
    """(score, MAPE, CPU seconds) of the swarm, its twin, and its twin given the same time."""
    training = np.random.default_rng(seed).permutation(data.split.development)[:MAX_ROWS]
    rows, test = (data.x[training], data.y[training]), data.split.test
    twin = swarm.model_copy(update={"swarm": "none"})
    jobs = [timed(swarm, rows, seed), timed(twin, rows, seed)]
    jobs.append((longer if swarm.refiner == "gd" else restarted)(twin, rows, seed, jobs[0][1]))
    results = []
    for trained, seconds in jobs:
        outputs = data.schema.outputs.measure(data.y[test], trained.predict(data.x[test])).values()
        rmse, mape = (np.array([o[name] for o in outputs], float) for name in ("rmse", "mape"))
        results.append((np.mean(rmse / spread(rows)), mape.mean(), seconds))
    return results


def change(ours, theirs):
    """In percent of theirs, with the 95% interval."""
    found = paired(ours, theirs)
    low, high = 100 * np.array(found["interval"]) / np.mean(theirs)
    return f"{found['percent']:+.0f}% ({low:+.0f} to {high:+.0f})"


def line(name, results):
    score, mape, seconds = np.transpose(results)
    mapes = "–" if np.isnan(mape).any() else ", ".join(f"{m:.3g}" for m in mape.mean(axis=1))
    cells = [f"{score[0].mean():.3f}"]
    for twin in score[1:]:
        cells += [f"{twin.mean():.3f}", change(score[0], twin)]
    return f"| {name} | {' | '.join(cells)} | {seconds[2].sum() / seconds[0].sum():.2f} | {mapes} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", default=TABLES)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    folder = arguments.data / "tables"
    described = json.loads((folder / "targets.json").read_text())
    lines = {refiner: [] for refiner in REFINERS}
    for name in arguments.tables.split(","):
        options = {"targets": described[name]["targets"], "split": "random"}
        splits = [
            prepare(folder / f"{name}.csv", DataOptions(**options, seed=seed))
            for seed in range(arguments.seeds)
        ]
        for refiner, swarm in REFINERS.items():
            swarm.fit(splits[0].x[:99], splits[0].y[:99], 0)  # loading kernels is not timed
            results = [one_seed(swarm, data, seed) for seed, data in enumerate(splits)]
            lines[refiner].append(line(name, results))
    for refiner, rows in lines.items():
        print(f"\n{refiner}\n")
        print(
            "| Table | Swarm | Equal epochs | Change | Equal time | Change | Time used | MAPE % |"
        )
        print("|---|--:|--:|--:|--:|--:|--:|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
