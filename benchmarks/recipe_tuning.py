"""Test error of recipe sweeps: published settings, random proposals and TPE; and best-of-N seeds.

    python benchmarks/recipe_tuning.py DATA tuning [--recipes psobp,ipso] [--tables a,b]
    python benchmarks/recipe_tuning.py DATA seeds [--recipes psobp]

DATA has the directories tables/, labs/ and tabarena/; docs/accuracy.md gives their sources. Each
table is cut into five test folds. An error is the RMSE over that of the training mean, averaged
over outputs and folds.
"""

import argparse
import json
import tempfile
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import relative_error
from many_sweeps import each, geometric_mean, print_row, sweep_here

from orchestrator.model.predictor import Predictor
from orchestrator.store.ledger import Ledger

FOLD_COUNT = 5
DEVELOPMENT_TABLES = ("enb2012", "slump", "wine_red", "edm", "airfoil")
HELD_OUT_TABLES = ("insurance", "photo_pce10", "fullerenes", "perovskites", "p3ht", "agnp")
SEARCHES = {"published": {"tune": False}, "random": {"sampler": "random"}, "TPE": {}}
BUDGET = {"hidden": "4-7", "trials": 40, "seeds": 10, "racing": False}  # 210 jobs for each search
SEED_COUNTS, SEED_POOL = (1, 3, 10, 30), 60


def load_table(data, name):
    """Return the table without repeated rows, and its targets."""
    [path] = data.glob(f"*/{name}.csv")
    frame = pd.read_csv(path).filter(regex=r"^(?!split\d*$)").drop_duplicates(ignore_index=True)
    listing = path.with_name("targets.json")
    return frame, json.loads(listing.read_text())[name]["targets"] if listing.exists() else ["y"]


def split_table(data, name, fold):
    frame, targets = load_table(data, name)
    is_test = np.random.RandomState(0).permutation(len(frame)) % FOLD_COUNT == fold
    return frame[~is_test].sample(frac=1, random_state=0), frame[is_test], targets


def measure_network_errors(result, keys, train, test, targets):
    """Return the test error of the network of each job in `keys`."""
    schema = result.model.schema
    x = schema.encode(test).x
    with Ledger(result.folder) as ledger:
        predictors = [Predictor.of(schema.outputs, ledger.fitted(key)) for key in keys]
    return [relative_error(each.predict(x), train, test, targets) for each in predictors]


def compare_searches(task):
    """Return the test error of each search's model, and then the mean over its proposals."""
    data, name, fold, recipes = task
    train, test, targets = split = split_table(data, name, fold)
    model_errors, proposal_errors = [], []
    for options in SEARCHES.values():
        with tempfile.TemporaryDirectory() as directory:
            common = {"targets": targets, "out": directory, "test_size": 0, "seed": fold}
            result = sweep_here(train, recipes=recipes, **common | BUDGET | options)
            predicted = result.model.predict(test, flags=True)[targets]
            jobs = pd.read_csv(result.folder / "jobs.csv").dropna(subset="score")
            proposed = jobs.query(f"role == 'trial' and trial >= {len(result.grid)}")["key"]
            proposal_errors.append(np.mean(measure_network_errors(result, proposed, *split)))
        model_errors.append(relative_error(predicted, *split))
    return model_errors + proposal_errors


def compare_seed_counts(task):
    """Return the expected test error of the best of N seeds, over all subsets of a larger pool."""
    data, name, fold, recipes = task
    train, _, targets = split = split_table(data, name, fold)
    with tempfile.TemporaryDirectory() as directory:
        options = {"targets": targets, "out": directory, "test_size": 0, "seed": fold}
        result = sweep_here(train, recipes=recipes, seeds=SEED_POOL, folds=1, **options)
        finals = sorted(result.conclusion.finals, key=lambda final: final.score)
        errors = measure_network_errors(result, [final.key for final in finals], *split)
    # The seed of rank r wins if the other N - 1 all come from those ranked below it.
    ranks = range(len(errors))
    return [
        np.average(errors, weights=[float(comb(len(errors) - rank - 1, n - 1)) for rank in ranks])
        for n in SEED_COUNTS
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("benchmark", choices=("tuning", "seeds"))
    parser.add_argument("--recipes", default="psobp,ipso")
    parser.add_argument("--tables", default=",".join(HELD_OUT_TABLES + DEVELOPMENT_TABLES))
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    names = args.tables.split(",")
    if args.benchmark == "tuning":
        measure, headings = compare_searches, [*SEARCHES, *(f"{s}, proposals" for s in SEARCHES)]
    else:
        measure, headings = compare_seed_counts, [f"best of {count}" for count in SEED_COUNTS]
    tasks = [(args.data, name, fold, args.recipes) for name in names for fold in range(FOLD_COUNT)]
    results, means = each(measure, tasks, args.cores), []
    print_row("table", *headings, heading=True)
    for name in names:
        means.append(np.mean([next(results) for _ in range(FOLD_COUNT)], axis=0))
        print_row(name, *means[-1])
    print_row("geometric mean", *map(geometric_mean, np.transpose(means)))


if __name__ == "__main__":
    main()
