"""Time and peak memory of reading and preparing a CSV file, beside pandas.read_csv.

    python benchmarks/reading.py [--rows 100000,1000000] [--limits]

Each figure comes from a process of its own. --limits instead tries tables beyond each stated
limit under a memory cap.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.data.read import limits
from orchestrator.data.read.sources import read_table
from orchestrator.errors import InputError

INPUTS = 20
OPTIONS = DataOptions(targets="y")
MEMORY_CAP = 2 * 2**30
STEPS = {
    "pandas.read_csv": pd.read_csv,
    "read": read_table,
    "read and prepare": lambda path: prepare(path, OPTIONS),
}


def write_numbers(path, rows):
    x = np.random.default_rng(0).normal(size=(INPUTS + 1, rows)).round(5)
    names = [*(f"x{index}" for index in range(INPUTS)), "y"]
    pyarrow.csv.write_csv(pa.table(list(x), names=names), path)


def write_text(path, header, line, rows):
    with path.open("w") as file:
        file.write(header + "\n")
        file.writelines([(line + "\n") * 1000] * (rows // 1000 + 1))


def write_codes(path, levels, rows):
    x, y = np.random.default_rng(0).random((2, rows))
    kinds = [f"k{row % levels}" for row in range(rows)]
    pd.DataFrame({"kind": kinds, "x": x, "y": y}).to_csv(path, index=False)


def write_far_cell(path):
    """Two cells, in opposite corners of a sheet."""
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "y")
        sheet.write("XFD1048576", 1)


def write_sparse(path):
    with path.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)


def write_oversized(folder):
    names = ",".join(f"x{index}" for index in range(limits.MAX_COLUMNS))
    write_text(folder / "rows.csv", "x,y", "1,2", limits.MAX_ROWS)
    write_text(folder / "columns.csv", f"{names},y", ",".join("1" * (limits.MAX_COLUMNS + 1)), 1)
    write_text(folder / "cells.csv", ",".join("y" * 20), ",".join("1" * 20), limits.MAX_CELLS // 20)
    write_codes(folder / "categories.csv", limits.MAX_CATEGORIES + 1, 20_000)
    write_codes(folder / "encoded-cells.csv", limits.MAX_CATEGORIES, limits.MAX_CELLS // 900)
    write_far_cell(folder / "far-cell.xlsx")
    write_sparse(folder / "bytes.csv")


def measure(step, path, cap=None):
    """Seconds, CPU seconds, peak megabytes and the refusal, if any."""
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    wall, cpu, refusal = time.perf_counter(), time.process_time(), ""
    try:
        STEPS[step](path)
    except InputError as error:
        refusal = str(error).removeprefix(f"{path}: ")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.perf_counter() - wall, time.process_time() - cpu, peak, refusal


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scaling(folder, sizes):
    print("| rows | file MB | step | seconds | CPU seconds | peak MB |\n|---|---|---|---|---|---|")
    for rows in sizes:
        path = folder / "table.csv"
        alone(write_numbers, path, rows)
        for step in STEPS:
            wall, cpu, peak, _ = alone(measure, step, path)
            size = path.stat().st_size / 1e6
            print(f"| {rows:,} | {size:.0f} | {step} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |")


def refusals(folder):
    alone(write_oversized, folder)
    print("| file | seconds | peak MB | answer |\n|---|---|---|---|")
    for path in sorted(folder.iterdir()):
        wall, _, peak, refusal = alone(measure, "read and prepare", path, MEMORY_CAP)
        print(f"| {path.name} | {wall:.2f} | {peak:.0f} | {refusal or 'NOT REFUSED'} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="100000,300000,1000000")
    parser.add_argument("--limits", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.limits:
            refusals(Path(folder))
        else:
            scaling(Path(folder), [int(rows) for rows in args.rows.split(",")])


if __name__ == "__main__":
    main()
