"""How often 90% intervals hold the true value, and their interval score. Prints Markdown tables.

    python benchmarks/bounds.py DATA [public designed uneven forward] [--keep DIR]

DATA is that of accuracy.py. Sweeps that accuracy.py or designed.py kept in DIR are used again.
"""

import argparse
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import outer_folds
from many_sweeps import each, named, print_row, sweep_here
from simulators import SIMULATORS

from orchestrator import load_model


def public(data):
    for name in pd.read_csv(data / "baselines.csv")["table"]:
        folds = enumerate(outer_folds(data, name))
        yield name, [(f"{name}{k}", *fold, {"test_size": 0}) for k, fold in folds]


def designed(_data):
    for name, simulator in SIMULATORS.items():
        runs = []
        for seed in range(3):
            x, y, asked, _, measured = simulator.experiment(seed)
            tables = named(x).join(named(y, "y")), named(asked).join(named(measured, "y"))
            runs.append((f"{name}{seed}", *tables, [*named(y, "y")], {}))
        yield name, runs


def uneven(_data):
    """The noise follows an input, the output's level, or a category."""
    outputs = {
        "cubic": lambda x, noise: 5 * x[:, 0] + noise * (0.05 + 2 * x[:, 2] ** 3),
        "level": lambda x, noise: (0.3 + 6 * x[:, 0] * x[:, 1]) * (1 + 0.15 * noise),
        "rig": lambda x, noise: np.sin(4 * x[:, 0]) + noise * np.where(x[:, 3], 0.6, 0.08),
    }
    for name, output in outputs.items():
        random = np.random.default_rng(7)
        x = np.column_stack([random.random((5600, 3)), random.random(5600) < 0.3])
        table = named(x).assign(y=output(x, random.normal(size=5600)))
        yield name, [(name, table[:600], table[600:], ["y"], {"test_size": 0})]


def forward(data):
    """The last fifth of each series is predicted by a model of the rest."""
    turbine = pd.read_csv(data / "tables" / "gas_turbine.csv")
    t, noise = np.arange(600), np.random.default_rng(7).normal(size=600)
    trend = pd.DataFrame({"t": t, "y": 100 + 0.5 * t + 10 * np.sin(2 * np.pi * t / 7) + 2 * noise})
    for name, table, targets, options in (
        ("gas_turbine, in order", turbine, ["CO", "NOX"], {"split": "ordered"}),
        ("trend", trend, ["y"], {"time_column": "t", "lags": "1,2,7"}),
    ):
        train = table[: len(table) * 4 // 5]
        yield name, [(name, train, table, targets, options | {"test_size": 0})]


def measure(folder, task):
    """For each output and test row: the true value, the prediction and the bounds."""
    name, train, test, targets, options = task
    if not (folder / name / "model.npz").exists():
        sweep_here(train, targets=targets, out=folder / name, **options)
    answer = load_model(folder / name).predict(test, interval=0.9, flags=True)
    new = slice(len(train) if "lags" in options or "split" in options else 0, None)
    columns = ([f"{target}{end}" for target in targets] for end in ("", "_low", "_high"))
    return np.array([test[targets][new], *(answer[own][new] for own in columns)])


def interval_score(actual, low, high):
    """Gneiting and Raftery's, per output: the width, plus 20 times any miss."""
    return (high - low + 20 * (np.maximum(low - actual, 0) + np.maximum(actual - high, 0))).mean(0)


def summary(runs):
    """Fifths are by width within each output and run. The one width is the best in hindsight."""
    actual, predicted, low, high = np.concatenate(runs, axis=1)
    ranks = [pd.DataFrame(run[3] - run[2]).rank(method="first") - 1 for run in runs]
    fifths = np.concatenate([5 * own // len(own) for own in ranks])
    held, half = (low <= actual) & (actual <= high), np.quantile(abs(actual - predicted), 0.9, 0)
    by_fifth = " ".join(f"{100 * held[fifths == fifth].mean():.0f}" for fifth in range(5))
    one_width = interval_score(actual, predicted - half, predicted + half)
    return f"{held.mean():.1%}", by_fifth, (interval_score(actual, low, high) / one_width).mean()


def main():
    kinds = {kind.__name__: kind for kind in (public, designed, uneven, forward)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(kinds)}; default: all")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="folder for the sweeps")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in args.kinds or kinds:
            tables = dict(kinds[kind](args.data))
            tasks = [task for runs in tables.values() for task in runs]
            results = each(partial(measure, args.keep or Path(scratch)), tasks, args.cores)
            print(f"\n### {kind}\n")
            print_row("table", "covered", "by fifths of width", "score / one width", heading=True)
            for name, runs in tables.items():
                print_row(name, *summary([*islice(results, len(runs))]))


if __name__ == "__main__":
    main()
