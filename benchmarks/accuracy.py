"""Test error with default settings, as a ratio to the best peer's.

    python benchmarks/accuracy.py DATA [--tables a,b] [--model swarmfit|peers|flaml]

DATA holds `tables/NAME.csv`, `tables/targets.json` and `baselines.csv`. `--model peers` prints the
last as scikit-learn gives it. docs/accuracy.md has the tables' sources and the protocol.
"""

import argparse
import json
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from many_sweeps import each, geometric_mean, predicting_seconds, print_row, sweep_here
from peers import FOR_MEASURED, LARGE_ROWS

FOLDS = 5
REPEATING = ("wine_red", "wine_white")  # memorising their repeated rows must earn nothing
SIMULATED = ("enb2012", "naval")  # smooth and nearly free of noise: their ratios would swamp a mean


def outer_folds(data, name):
    """Yield (shuffled training rows, test rows, targets); a large table gives one fold only."""
    frame = pd.read_csv(data / "tables" / f"{name}.csv")
    frame = frame.drop_duplicates(ignore_index=True) if name in REPEATING else frame
    targets = json.loads((data / "tables" / "targets.json").read_text())[name]["targets"]
    fold_of_row = np.random.RandomState(0).permutation(len(frame)) % FOLDS
    for fold in range(1 if len(frame) > LARGE_ROWS else FOLDS):
        train = frame[fold_of_row != fold].sample(frac=1, random_state=0)
        yield train, frame[fold_of_row == fold], targets


def relative_error(predicted, train, test, targets):
    """aRRMSE: RMSE over the RMSE of answering the training mean, averaged over outputs."""
    actual, mean = test[targets].to_numpy(), train[targets].to_numpy().mean(axis=0)
    error = ((np.asarray(predicted) - actual) ** 2).mean(axis=0)
    return float(np.sqrt(error / ((mean - actual) ** 2).mean(axis=0)).mean())


def swarmfit(task):
    train, test, targets, folder = task
    result = sweep_here(train, targets=targets, out=folder, test_size=0)
    found, many = {"trials": len(result.trials)}, test.sample(2000, replace=True, random_state=0)
    model_inputs = result.model.schema.encode(many).x
    for pick in ("blend", "compact"):
        answer = result.model.predict(test, interval=0.9, pick=pick, flags=True)
        found[pick] = relative_error(answer[targets], train, test, targets)
        found[f"{pick} seconds"] = predicting_seconds(result.model, model_inputs, pick)
    covered = [test[t].between(answer[f"{t}_low"], answer[f"{t}_high"]) for t in targets]
    return found | {"covered": np.mean(covered), "weights": result.model.predictor().work}


def peers(task):
    train, test, targets, _ = task
    x, asked = (part.drop(columns=targets).to_numpy() for part in (train, test))
    return {
        name: relative_error(predict(x, train[targets].to_numpy(), asked), train, test, targets)
        for name, predict in FOR_MEASURED.items()
        if name != "gaussian_process" or len(x) <= LARGE_ROWS
    }


def flaml(task):
    """FLAML fits one output at a time, on 2 cores, so the outputs share the time equally."""
    from flaml import AutoML

    train, test, targets, _ = task
    x, asked = (part.drop(columns=targets).to_numpy() for part in (train, test))
    seconds, columns = (120 if len(train) + len(test) > LARGE_ROWS else 30) / len(targets), []
    for target in targets:
        automl = AutoML(task="regression", metric="rmse", n_jobs=2, seed=0, verbose=0)
        automl.fit(x, train[target].to_numpy(), time_budget=seconds)
        columns.append(automl.predict(asked))
    return {"flaml": relative_error(np.column_stack(columns), train, test, targets)}


def means(model, data, names, folder, cores):
    """Yield each table's name, and the mean over its folds of what `model` found."""
    folds = {name: [*outer_folds(data, name)] for name in names}
    tasks = [(*fold, folder / f"{n}{k}") for n in names for k, fold in enumerate(folds[n])]
    results = each(model, tasks, cores) if model is not flaml else map(model, tasks)
    for name in names:
        yield name, pd.DataFrame(islice(results, len(folds[name]))).mean()


def report(found, baselines):
    more = ["compact / blend", "times faster", "weights", "90% intervals cover", "trials"]
    print_row("table", "aRRMSE", "best peer", "ratio", *more, heading=True)
    ratios = {}
    for name, mean in found:
        peer, error = baselines.loc[name], mean["compact"]
        ratios[name], faster = error / peer.min(), mean["blend seconds"] / mean["compact seconds"]
        best, more = f"{peer.min():.4f} {peer.idxmin()}", [error / mean["blend"], f"{faster:.0f}"]
        more += [f"{mean['weights']:,.0f}", f"{mean['covered']:.1%}", f"{mean['trials']:.0f}"]
        print_row(name, f"{error:.4f}", best, ratios[name], *more)
    if measured := [ratio for name, ratio in ratios.items() if name not in SIMULATED]:
        print(f"\nGeometric mean of the measured tables: {geometric_mean(measured):.3f}")


def main():
    models = {model.__name__: model for model in (swarmfit, peers, flaml)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", help="comma-separated names; default: all in baselines.csv")
    parser.add_argument("--model", choices=models, default="swarmfit")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="folder for the sweeps, which then resume")
    args = parser.parse_args()
    if args.model == "swarmfit" or not args.tables:
        baselines = pd.read_csv(args.data / "baselines.csv", index_col="table")
    names = args.tables.split(",") if args.tables else [*baselines.index]
    with tempfile.TemporaryDirectory() as scratch:
        found = means(models[args.model], args.data, names, args.keep or Path(scratch), args.cores)
        if args.model == "swarmfit":
            report(found, baselines)
        else:
            print(pd.DataFrame(dict(found)).T.round(4).to_csv(index_label="table"), end="")


if __name__ == "__main__":
    main()
