"""Error on simulated designed experiments, as a ratio to BoTorch's. Needs `pip install botorch`."""

import argparse
import tempfile
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from many_sweeps import each, geometric_mean, named, predicting_seconds, print_row, sweep_here
from peers import FOR_DESIGNED
from simulators import SIMULATORS


def rms(values):
    return np.sqrt((values**2).mean(axis=0))


def measure(task):
    """Errors against the noise-free truth, and the reported error over that on new measurements."""
    name, seed, folder = task
    x, y, asked, truth, measured = SIMULATORS[name].experiment(seed)
    outputs = named(y, "y")
    result = sweep_here(named(x).join(outputs), targets=[*outputs], out=folder / f"{name}{seed}")
    answers = {peer: predict(x, y, asked) for peer, predict in FOR_DESIGNED.items()}
    for pick in ("compact", "blend"):
        answers[pick] = result.model.predict(named(asked), pick=pick, flags=True)[[*outputs]].values
    errors = {who: (rms(each - truth) / truth.std(axis=0)).mean() for who, each in answers.items()}
    reported = [result.test[output]["rmse"] for output in outputs]
    return errors | {
        "estimate": geometric_mean(reported / rms(answers["compact"] - measured)),
        "faster": predicting_seconds(result.model, asked, "blend")
        / predicting_seconds(result.model, asked, "compact"),
        "weights": result.model.predictor().work,
        "shape": f"{len(x)} x {x.shape[1]}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="experiments per simulator")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="folder for the sweeps, which then resume")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for unseen in (False, True):
            names = [name for name in SIMULATORS if SIMULATORS[name].unseen == unseen]
            tasks = product(names, range(args.seeds), [args.keep or Path(scratch)])
            print(f"\n### {'Unseen' if unseen else 'Seen'} while tuning\n")
            report(names, each(measure, tasks, args.cores), args.seeds)


def report(names, results, seeds):
    ratios = ["compact", "scikit-learn", "quadratic"]
    about = ["simulator", "character", "runs x inputs", "BoTorch's error"]
    print_row(
        *about,
        *ratios,
        "compact / blend",
        "estimate / true",
        "weights",
        "times faster",
        heading=True,
    )
    table = []
    for name in names:
        runs = pd.DataFrame(islice(results, seeds))
        mean = runs.drop(columns="shape").mean()
        row = [*(mean[ratios] / mean["BoTorch"]), mean["compact"] / mean["blend"]]
        table.append([*row, geometric_mean(runs["estimate"])])
        about = [name, SIMULATORS[name].character, runs["shape"][0], mean["BoTorch"]]
        print_row(*about, *table[-1], *(round(runs[key].median()) for key in ("weights", "faster")))
    print_row("geometric mean", "", "", "", *map(geometric_mean, np.transpose(table)), "", "")


if __name__ == "__main__":
    main()
