"""Each command from a cold start, on small, wide and long tables. Prints Markdown tables.

python benchmarks/commands.py              everything
python benchmarks/commands.py cold         only the named tables
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from measure import SWARMFIT, print_tables, run

# What a scikit-learn user would run: the same 12-unit network, read and written with pandas.
PEER_FIT = """
import sys, joblib, pandas as pd
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
table = pd.read_csv(sys.argv[1]).sample(frac=0.64)
network = MLPRegressor(hidden_layer_sizes=(12,), activation="tanh", solver="lbfgs")
model = make_pipeline(StandardScaler(), network)
joblib.dump(model.fit(table.filter(like="x"), table.filter(like="y").squeeze()), sys.argv[2])
"""
PEER_PREDICT = """
import sys, joblib, pandas as pd
rows = pd.read_csv(sys.argv[1]).filter(like="x")
pd.DataFrame(joblib.load(sys.argv[2]).predict(rows)).to_csv(sys.argv[3], index=False)
"""


def write_table(path, rows, inputs, outputs):
    """A smooth function with a little noise. Returns the option that names its targets."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, inputs))
    y = np.sin(x @ rng.normal(size=(inputs, outputs)) * 2 / inputs**0.5)
    y += 0.05 * rng.normal(size=y.shape)
    frame = pd.DataFrame(x).add_prefix("x").join(pd.DataFrame(y).add_prefix("y")).round(5)
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path)
    return f"--targets={inputs + 1}-{inputs + outputs}"


def cell(line, repeats):
    """The time comes from runs of its own, since sampling memory slows a command."""
    peak = run(*line(0), memory_every=0.02).total_mb
    return f"{min(run(*line(n + 1)).seconds for n in range(repeats)):.2f} s, {peak:.0f} MB"


def measure_commands(folder, size):
    table, model, answer = folder / "table.csv", folder / "fit0", folder / "answer.csv"
    targets = write_table(table, *size)
    lines = {
        "--help": lambda _: [*SWARMFIT, "--help"],
        "inspect": lambda _: [*SWARMFIT, "inspect", table, targets],
        "fit": lambda n: [*SWARMFIT, "fit", table, targets, "--out", folder / f"fit{n}"],
        "scikit-learn fit": lambda _: [sys.executable, "-c", PEER_FIT, table, folder / "peer"],
        "predict": lambda _: [*SWARMFIT, "predict", model, table, "-o", answer],
        "scikit-learn predict": lambda _: (
            [sys.executable, "-c", PEER_PREDICT, table, folder / "peer", answer]
        ),
        "evaluate": lambda _: [*SWARMFIT, "evaluate", model, table],
        "show": lambda _: [*SWARMFIT, "show", model],
        "export": lambda _: [*SWARMFIT, "export", model, "--format=c", "-o", folder / "model.h"],
    }
    return {name: cell(line, 1 if size[0] > 10_000 else 3) for name, line in lines.items()}


def cold():
    """Each command as a new process, on rows x inputs x outputs"""
    sizes = [(100, 5, 1), (1000, 16, 16), (400, 400, 2), (1_000_000, 20, 2)]
    yield "command", *(f"{rows:,} x {inputs} x {outputs}" for rows, inputs, outputs in sizes)
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure_commands(Path(folder), size))
    for name in columns[0]:
        yield name, *(column[name] for column in columns)


def write_categories(path, rows, levels):
    """Three columns that share the levels, and four numbers."""
    rng = np.random.default_rng(0)
    codes, x = rng.integers(levels // 3, size=(rows, 3)), rng.random((rows, 4))
    y = rng.normal(0, 0.5, levels)[codes[:, 0]] + np.sin(4 * x[:, 0]) + x[:, 1] * x[:, 2]
    frame = (
        pd.DataFrame(codes).add_prefix("c").map("k{}".format).join(pd.DataFrame(x).add_prefix("x"))
    )
    frame.assign(y=rng.normal(y, 0.1)).round(4).to_csv(path, index=False)
    return "--targets=y"


def limited():
    """Default sweeps under --time"""
    yield "rows x inputs x outputs", "--time", "seconds", "off by", "trials", "mean test R2"
    sizes = [(100, 5, 1, 10), (400, 400, 2, 15), (7000, 17, 4, 40), (1000, 4000, 2, 20)]
    sizes += [
        (2000, 20, 300, 20),
        (200_000, 50, 1, 25),
        (1_000_000, 20, 2, 20),
        (1_000_000, 20, 2, 60),
    ]
    tables = [("{:,} x {:,} x {}".format(*size), write_table, size, s) for *size, s in sizes]
    tables.append(("20,000 x 2,700 categories x 1", write_categories, (20_000, 2700), 20))
    for name, write, size, seconds in tables:
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder) / "table.csv"
            options = [write(table, *size), f"--time={seconds}", "--json", f"--out={folder}/out"]
            ran = run(*SWARMFIT, "sweep", table, *options)
        summary = json.loads(ran.out)
        r2 = np.mean([output["r2"] for output in summary["test"].values()])
        times = seconds, f"{ran.seconds:.1f}", f"{ran.seconds / seconds - 1:+.0%}"
        yield name, *times, summary["trials"], f"{r2:.3f}"


if __name__ == "__main__":
    print_tables(cold, limited)
