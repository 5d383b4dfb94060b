"""How often the 95% interval of the test RMSE holds the true RMSE. Prints Markdown tables.

python benchmarks/intervals.py              everything, in about 3 minutes
python benchmarks/intervals.py simulated    only the named tables
"""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
from measure import print_tables
from scipy.signal import lfilter

from orchestrator import fit
from orchestrator.selection.uncertainty import Dependence, rmse_intervals

REPEATS = 4000
TEST_ROWS = (2, 4, 8, 16, 40, 200, 1000)
FITS = 200


# Each draws rows x REPEATS errors whose true RMSE is 1, and says how the rows hang together.
def normal(random, rows):
    return random.normal(size=(rows, REPEATS)), Dependence(np.arange(rows))


def laplace(random, rows):
    return random.laplace(0, 0.5**0.5, (rows, REPEATS)), Dependence(np.arange(rows))


def student(random, rows):
    return random.standard_t(5, (rows, REPEATS)) * 0.6**0.5, Dependence(np.arange(rows))


def uneven(random, rows):
    spread = 0.05 + 2 * random.random((rows, REPEATS)) ** 3
    errors, dependence = normal(random, rows)
    return errors * spread / (0.05**2 + 0.05 + 4 / 7) ** 0.5, dependence


def grouped(random, rows, size, shared, draw=normal):
    """Interleaved subjects of `size` rows, with a `shared` part of the variance each."""
    units = np.arange(rows) % max(2, rows // size)
    own, common = normal(random, rows)[0], draw(random, units.max() + 1)[0][units]
    return shared**0.5 * common + (1 - shared) ** 0.5 * own, Dependence(units)


def ordered(random, rows, memory, shared=1.0):
    """An autoregression with this correlation of neighbours, under a share of plain noise."""
    shocks = normal(random, rows)[0]
    shocks[1:] *= (1 - memory**2) ** 0.5
    drift = lfilter([1], [1, -memory], shocks, axis=0)
    errors = shared**0.5 * drift + (1 - shared) ** 0.5 * normal(random, rows)[0]
    return errors, Dependence(np.arange(rows), ordered=True)


CASES = {
    "random, normal": normal,
    "random, Laplace": laplace,
    "random, Student's t(5)": student,
    "random, spread varies 40-fold": uneven,
    "groups of 4, 90% shared": partial(grouped, size=4, shared=0.9),
    "groups of 20, 50% shared": partial(grouped, size=20, shared=0.5),
    "groups of 20, 99% shared, Laplace": partial(grouped, size=20, shared=0.99, draw=laplace),
    "ordered, independent": partial(ordered, memory=0),
    "ordered, correlation 0.7": partial(ordered, memory=0.7),
    "ordered, correlation 0.95": partial(ordered, memory=0.95),
    "ordered, half noise and half 0.99": partial(ordered, memory=0.99, shared=0.5),
}


def simulated():
    """Coverage (median high / low) by test rows, over 4,000 sets of simulated errors"""
    yield "split and errors", *(f"{rows:,}" for rows in TEST_ROWS)
    for name, draw in CASES.items():
        cells = []
        for rows in TEST_ROWS:
            low, high = rmse_intervals(*draw(np.random.default_rng(rows), rows)).T
            cells.append(f"{np.mean((low <= 1) & (high >= 1)):.0%} ({np.median(high / low):.1f})")
        yield name, *cells


def table_of(kind, rows, random):
    frame = pd.DataFrame(random.random((rows, 2)), columns=["a", "b"])
    noise = random.normal(size=rows)
    if kind == "groups":
        frame["subject"] = np.arange(rows) % (rows // 4)
        noise = 0.3 * noise + random.normal(size=rows // 4)[frame.subject]
    if kind == "ordered":
        noise = lfilter([0.6], [1, -0.8], random.normal(size=rows + 50))[50:]
    return frame.assign(y=3 * frame.a + np.sin(4 * frame.b) + 0.3 * noise)


def fitted():
    """Coverage by test rows, over 200 whole `fit` calls; the truth is from 20,000 new rows"""
    sizes = (8, 40)
    yield "split", *sizes
    splits = {"random": {}, "groups": {"group": "subject"}, "ordered": {"split": "ordered"}}
    for kind, options in splits.items():
        cells = []
        for rows in sizes:
            hits = 0
            for seed in range(FITS):
                random = np.random.default_rng(seed)
                with tempfile.TemporaryDirectory() as out:
                    result = fit(table_of(kind, 5 * rows, random), targets="y", out=out, **options)
                    truth = result.model.evaluate(table_of(kind, 20_000, random))["metrics"]["y"]
                low, high = result.summary["test_intervals"]["y"]["rmse"]
                hits += low <= truth["rmse"] <= high
            cells.append(f"{hits / FITS:.1%}")
        yield kind, *cells


if __name__ == "__main__":
    print_tables(simulated, fitted)
