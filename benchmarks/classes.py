"""Log loss on tables of classes, with default settings, as a ratio to the best peer's.

    python benchmarks/classes.py DATA [--tables a,b] [--keep DIR]

DATA is that of accuracy.py, for the two wine tables. docs/accuracy.md has the protocol.
"""

import argparse
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from many_sweeps import each, geometric_mean, print_row, sweep_here
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

TABLES = ("iris", "wine", "breast_cancer", "digits", "wine_red", "wine_white")
LARGE_ROWS = 1500  # from which one fold of the five is the only test


def outer_folds(data, name):
    if name.startswith("wine_"):
        frame = pd.read_csv(data / "tables" / f"{name}.csv").rename(columns={"quality": "target"})
    else:
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    frame = frame.drop_duplicates(ignore_index=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(frame, frame.target)
    for train, test in islice(folds, 1 if len(frame) > LARGE_ROWS else 5):
        yield frame.iloc[train].sample(frac=1, random_state=0), frame.iloc[test]


def tuned(model, **grid):
    return GridSearchCV(model, grid, scoring="neg_log_loss", cv=4)


def calibrated_svc(x, y):
    """Its size and width, and then the best of three ways to make its probabilities."""
    widths = np.array([0.1, 0.3, 1, 3]) / x.shape[1]
    search = tuned(SVC(probability=True, random_state=0), C=[1, 10, 100], gamma=widths).fit(x, y)
    ways = [
        CalibratedClassifierCV(SVC(**search.best_params_), method=method, cv=3, ensemble=False)
        for method in ("sigmoid", "temperature")
    ]
    return tuned(Pipeline([("svc", ways[0])]), svc=[search.best_estimator_, *ways])


PEERS = {
    "logistic": lambda *_: tuned(LogisticRegression(max_iter=2000), C=np.logspace(-2, 3, 11)),
    "SVC": calibrated_svc,
    "extra trees": lambda *_: tuned(
        ExtraTreesClassifier(300, random_state=0),
        min_samples_leaf=[1, 3],
        max_features=["sqrt", 0.8],
    ),
    "boosting": lambda *_: tuned(
        GradientBoostingClassifier(max_features="sqrt", subsample=0.8, random_state=0),
        learning_rate=[0.03, 0.1],
    ),
}


def peers(train, test):
    scaler = StandardScaler().fit(train.drop(columns="target"))
    x, asked = (scaler.transform(part.drop(columns="target")) for part in (train, test))
    with warnings.catch_warnings(action="ignore"):
        return {
            name: make(x, train.target).fit(x, train.target).predict_proba(asked)
            for name, make in PEERS.items()
        }


def measure(task):
    train, test, folder = task
    classes = sorted(train.target.unique())
    model = sweep_here(train, targets="target", classes="target", out=folder, test_size=0).model
    if not (kept := folder / "peers.npz").exists():
        np.savez(kept, **peers(train, test))
    answers = dict(np.load(kept))
    for pick in ("blend", "compact"):
        answer = model.predict(test, pick=pick, flags=True)
        answers[pick] = answer[[f"target={label}" for label in classes]].to_numpy()
    losses = {name: log_loss(test.target, p, labels=classes) for name, p in answers.items()}
    return losses | {"accuracy": (answer.target == test.target).mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", default=",".join(TABLES), help="comma-separated names")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="folder for the sweeps, which then resume")
    args = parser.parse_args()
    folds = {name: [*outer_folds(args.data, name)] for name in args.tables.split(",")}
    print_row("table", "log loss", *PEERS, "ratio", "compact / blend", "accuracy", heading=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder, ratios = args.keep or Path(scratch), []
        tasks = [(*f, folder / f"{name}{k}") for name in folds for k, f in enumerate(folds[name])]
        results = each(measure, tasks, args.cores)
        for name, parts in folds.items():
            mean = pd.DataFrame(islice(results, len(parts))).mean()
            ratios.append(mean["compact"] / mean[[*PEERS]].min())
            losses = (f"{loss:.4f}" for loss in mean[["compact", *PEERS]])
            more = mean["compact"] / mean["blend"], f"{mean['accuracy']:.1%}"
            print_row(name, *losses, ratios[-1], *more)
    print(f"\nGeometric mean: {geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
