"""Test error of default sweeps on real laboratory campaigns of 40 runs, beside BoTorch's.

    python benchmarks/laboratory.py DATA

DATA/labs holds NAME.csv, targets.json and baselines.csv; docs/accuracy.md gives their source.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import relative_error
from many_sweeps import each, geometric_mean, print_row, sweep_here

SPLIT_COLUMNS = ["split0", "split1", "split2"]


def measure_error(task):
    directory, name, split_column = task
    targets = json.loads((directory / "targets.json").read_text())[name]["targets"]
    frame = pd.read_csv(directory / f"{name}.csv").sample(frac=1, random_state=0)
    roles, frame = frame[split_column], frame.drop(columns=SPLIT_COLUMNS)
    train, test = frame[roles == "train"], frame[roles == "test"]
    with tempfile.TemporaryDirectory() as out:
        model = sweep_here(train, targets=targets, out=out, test_size=0).model
    return relative_error(model.predict(test, flags=True)[targets], train, test, targets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    directory = args.data / "labs"
    botorch = pd.read_csv(directory / "baselines.csv", index_col="table")["botorch"]
    tasks = [(directory, name, column) for name in botorch.index for column in SPLIT_COLUMNS]
    errors, ratios = each(measure_error, tasks, args.cores), []
    print_row("campaign", "swarmfit", "BoTorch", "ratio", heading=True)
    for name, baseline in botorch.items():
        error = np.mean([next(errors) for _ in SPLIT_COLUMNS])
        ratios.append(error / baseline)
        print_row(name, error, baseline, ratios[-1])
    print_row("geometric mean", "", "", geometric_mean(ratios))


if __name__ == "__main__":
    main()
