"""Error against the seconds of a whole command, beside the first release and two peers.

    python benchmarks/sooner.py DATA defaults    the default sweeps of both
    python benchmarks/sooner.py DATA curves      draws docs/sooner.png; needs flaml[automl]

DATA is as for accuracy.py. The release is taken from git. Each contender trains on the same rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from accuracy import outer_folds, relative_error
from many_sweeps import geometric_mean, named, print_row
from measure import run
from simulators import SIMULATORS

from orchestrator.data.example import TARGETS, example_table

ROOT, RELEASE = Path(__file__).parents[1], "8616793"
SMALL = ("pipe", "exchanger", "column", "curved", "friedman", "slump")
LARGER = ("edm", "atp1d", "enb2012", "wq", "wine_red", "example")
DRAWN, LIMITS = ("exchanger", "slump", "wine_red"), (4, 10, 25)

PEER = """
import sys, numpy as np, pandas as pd
train, asked = pd.read_csv("train.csv"), pd.read_csv("asked.csv")
x, y = train[asked.columns].to_numpy(), train.drop(columns=asked.columns)
{}
pd.DataFrame(answer, columns=y.columns).to_csv("answer.csv", index=False)
"""
FLAML = """
from flaml import AutoML
def one(column):
    automl = AutoML(task="regression", metric="rmse", n_jobs=2, seed=0, verbose=0)
    automl.fit(x, column, time_budget=float(sys.argv[1]) / y.shape[1])
    return automl.predict(asked.to_numpy())
answer = np.column_stack([*map(one, y.to_numpy().T)])
"""
PROCESS = """
from peers import {0}
answer = {0}[{1!r}](x, y.to_numpy(), asked.to_numpy())
"""


class Contest:
    """One table's training rows and test rows, as files in a folder."""

    def __init__(self, data, name, folder):
        self.folder, self.name = folder, name
        self.train, self.test, self.targets = self._rows(data)
        self.train.to_csv(folder / "train.csv", index=False)
        self.test.drop(columns=self.targets).to_csv(folder / "asked.csv", index=False)

    def _rows(self, data):
        if self.name == "example":
            return example_table(3000), example_table(3000, seed=1), list(TARGETS)
        if self.name not in SIMULATORS:
            return next(outer_folds(data, self.name))
        x, y, asked, truth, _ = SIMULATORS[self.name].experiment(seed=7)
        outputs = named(y, "y")
        return named(x).join(outputs), named(asked).join(named(truth, "y")), [*outputs]

    def _python(self, path, *line):
        paths = os.pathsep.join([str(path), *filter(None, [os.environ.get("PYTHONPATH")])])
        return run(sys.executable, *line, cwd=self.folder, env=os.environ | {"PYTHONPATH": paths})

    def _error(self):
        answer = pd.read_csv(self.folder / "answer.csv")[self.targets]
        (self.folder / "answer.csv").unlink()
        return relative_error(answer, self.train, self.test, self.targets)

    def sweep(self, code, *options):
        """The command as it ran, and its model's error."""
        out, command = tempfile.mkdtemp(dir=self.folder), (code, "-m", "orchestrator")
        places = ",".join(str(self.train.columns.get_loc(name) + 1) for name in self.targets)
        line = ["train.csv", "--targets", places, "--test-size=0", "--out", out, *options]
        ran = self._python(*command, "sweep", *line)
        self._python(*command, "predict", out, "asked.csv", "-o", "answer.csv")
        return ran, self._error()

    def peer(self, script, *arguments):
        return self._python(
            ROOT / "benchmarks", "-c", PEER.format(script), *arguments
        ), self._error()


def defaults(contest_of, release):
    headings = ["table", "rows x inputs x outputs", f"{RELEASE}, s", "now, s", "times sooner"]
    print_row(*headings, "answer, s", "times sooner", "error ratio", heading=True)
    for names in (SMALL, LARGER):
        ratios = []
        for contest in map(contest_of, names):
            (before, their_error), (now, error) = contest.sweep(release), contest.sweep(ROOT)
            whole, answer = before.seconds / now.seconds, before.seconds / now.answered
            ratios.append((whole, answer, error / their_error))
            rows, columns, outputs = *contest.train.shape, len(contest.targets)
            times = (
                f"{each:.1f}" for each in (before.seconds, now.seconds, whole, now.answered, answer)
            )
            print_row(
                contest.name, f"{rows:,} x {columns - outputs} x {outputs}", *times, ratios[-1][2]
            )
        whole, answer, error = map(geometric_mean, zip(*ratios, strict=True))
        print_row("geometric mean", "", "", "", f"{whole:.1f}", "", f"{answer:.1f}", error)


def curves(contest_of, release):
    from orchestrator.report.charts import PALETTE, Axis, Chart, Series
    from orchestrator.report.drawing import svg_and_png

    charts = []
    print_row("table", "contender", "seconds: error", heading=True)
    for contest in map(contest_of, DRAWN):
        kind = (
            ("FOR_DESIGNED", "scikit-learn")
            if contest.name in SIMULATORS
            else ("FOR_MEASURED", "gaussian_process")
        )
        found = {
            "swarmfit": [contest.sweep(ROOT, f"--time={limit}") for limit in LIMITS],
            RELEASE: [contest.sweep(release, f"--time={limit}") for limit in LIMITS],
            "FLAML": [contest.peer(FLAML, limit) for limit in LIMITS],
            "Gaussian process": [contest.peer(PROCESS.format(*kind))],
        }
        series = []
        for (name, runs), color in zip(found.items(), PALETTE, strict=True):
            points = [ran.seconds for ran, _ in runs], [error for _, error in runs]
            print_row(
                contest.name, name, ", ".join(map("{:.1f}: {:.3f}".format, *points, strict=True))
            )
            series += [
                Series("line", *points, color=color),
                Series("points", *points, name, color, 3.5),
            ]
        title = f"{contest.name}, {len(contest.train):,} rows"
        charts.append(Chart(title, Axis("Seconds", log=True), Axis("Error", log=True), series))
    (ROOT / "docs" / "sooner.png").write_bytes(svg_and_png(charts)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("table", choices=("defaults", "curves"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:

        def contest_of(name):
            return Contest(args.data.resolve(), name, Path(tempfile.mkdtemp(dir=scratch)))

        release = Path(scratch, "release")
        subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, release], check=True)
        subprocess.run(["git", "-C", release, "checkout", "-q", RELEASE], check=True)
        for code in (release, ROOT):  # compiles the kernels
            contest_of("pipe").sweep(code, "--trials=4")
        (defaults if args.table == "defaults" else curves)(contest_of, release)


if __name__ == "__main__":
    main()
