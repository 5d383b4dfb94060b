"""What the swarm adds to a radial network, where it searches input scales instead of weights.

    python benchmarks/swarm_start.py DATA

Each variant is paired with its twin on the same folds and seeds. DATA is as for accuracy.py.
"""

import sys
import time
from pathlib import Path

import numpy as np
from accuracy import outer_folds, relative_error
from scipy import stats

from trainers import SwarmRegressor

TABLES = ["enb2012", "slump", "edm", "wq", "wine_red", "atp1d"]
RADIAL = {"activation": "radial", "hidden": 4096, "ranks": 0.5, "fitness_rows": 300, "n_jobs": 1}
TWIN = {"swarm": "none", "epochs": 24}  # the swarm's time goes to the refiner
VARIANTS = {
    "swarm, then L-BFGS": {"particles": 6, "iterations": 2, "epochs": 15},
    "swarm alone": {"particles": 10, "iterations": 4, "refiner": "none"},
    "random start alone": {"swarm": "none", "refiner": "none"},
}


def measure(settings, folds):
    started, errors = time.process_time(), []
    for seed, (train, test, targets) in enumerate(folds):
        model = SwarmRegressor(random_state=seed, **RADIAL, **settings)
        model.fit(train.drop(columns=targets), train[targets])
        predicted = model.predict(test.drop(columns=targets))
        errors.append(relative_error(predicted, train, test, targets))
    return np.array(errors), time.process_time() - started


def main():
    folds = [fold for name in TABLES for fold in outer_folds(Path(sys.argv[1]), name)]
    measure(VARIANTS["swarm, then L-BFGS"], folds[:1])  # loads the kernels
    twin, twin_seconds = measure(TWIN, folds)
    print("| against L-BFGS from a random start | error ratio | 95% interval | CPU time ratio |")
    print("|---|---|---|---|")
    for label, settings in VARIANTS.items():
        errors, seconds = measure(settings, folds)
        logs = np.log(errors / twin)
        low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
        print(
            f"| {label} | {np.exp(logs.mean()):.3f} | {low:.3f} to {high:.3f} "
            f"| {seconds / twin_seconds:.2f} |"
        )


if __name__ == "__main__":
    main()
