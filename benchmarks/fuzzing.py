"""Give random input to the --where parser or the table reader. Only InputError may be raised.

python benchmarks/fuzzing.py where|reader [--seconds 600] [--seed 0]
"""

import argparse
import io
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.io

from orchestrator.config.data import DataOptions
from orchestrator.data.example import example_table
from orchestrator.data.read.sources import read_table
from orchestrator.data.write import write_table
from orchestrator.decide.formulas import Vocabulary
from orchestrator.errors import InputError

LEVELS = {"resin": ["A", "+", "b c"], "grade": ["3", "4"]}
VOCABULARY = Vocabulary(["a", "b (mm)", "温度", "2", "or", *LEVELS], LEVELS)
OPERANDS = [*VOCABULARY.names, "A", "'b c'", "`2`", "0", "3", "1e400", ".5", "grade=3", "nope"]
OPERATORS = [*"+-*/^<>=≤≠,", "**", "<=", "==", "!=", " and ", " or "]
CELL_FRAGMENTS = [
    *",;\t|\"'\n\r #%-.:/{}\0",
    "\n\n",
    "NA",
    "1e999",
    "é",
    "温",
    "TRUE",
    "12 kg",
    "3/4/26",
]


def draw_expression(rng, depth):
    if depth <= 0 or rng.random() < 0.2:
        return rng.choice(OPERANDS)
    left, right = (draw_expression(rng, depth - rng.randint(1, 3)) for _ in range(2))
    template = rng.choice(["{}", "{}", "{}", "({})", "-{}", "abs({})", "max({})", "a({})"])
    return template.format(left + rng.choice(OPERATORS) + right)


def parse_random_condition(rng, _directory):
    text = draw_expression(rng, rng.randint(1, 7))
    if rng.random() < 0.3:
        index = rng.randrange(len(text) + 1)
        fragment = rng.choice([*OPERATORS, *"()`'\"", "a+", "(a<1 or a>2) and "])
        text = text[:index] + fragment * rng.choice([1, 1, 1, 20, 240, 900]) + text[index:]
    yield text
    for condition in VOCABULARY.conditions(text, "--where"):
        columns = dict.fromkeys(condition.names, np.arange(3.0))
        for choice in condition.choices:
            for comparison in choice:
                comparison.excess(columns)


def write_clean_files(directory):
    table = example_table(12).round(2).assign(resin=[*"AB"] * 6, date="2026-01-31")
    for suffix in (".csv", ".tsv", ".xlsx", ".parquet"):
        write_table(table, directory / f"clean{suffix}")
    text = table.to_csv(index=False, sep=";", decimal=",")
    (directory / "clean.txt").write_bytes(f"Title\n\n{text}".encode("utf-16"))
    scipy.io.savemat(file := io.BytesIO(), {"X": np.eye(9, 3)}, do_compression=True)
    (directory / "clean.mat").write_bytes(file.getvalue())
    header = "@attribute a real\n@attribute k {u,'v w'}\n@attribute t date 'yyyy-MM-dd'\n@data\n"
    (directory / "clean.arff").write_text(header + "1,'v w',2026-01-31,{2}\n?,u,?\n" * 4)


def read_damaged_file(rng, directory):
    source = rng.choice([*sorted(directory.glob("clean.*")), *[directory / "clean.csv"] * 4])
    content = bytearray(source.read_bytes())
    for _ in range(rng.choice([1, 1, 2, 5, 30])):
        index = rng.randrange(len(content) + 1)
        inserted = rng.choice([b"", rng.randbytes(1), rng.choice(CELL_FRAGMENTS).encode()])
        content[index : index + rng.choice([0, 1, len(inserted), 10, 300])] = inserted
    (path := directory / f"damaged{source.suffix}").write_bytes(content)
    yield path.name, bytes(content)
    read_table(path, DataOptions(classes=rng.choice([[], ["2"]])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=("where", "reader"))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    run_case = parse_random_condition if args.subject == "where" else read_damaged_file
    rng, outcomes, deadline = random.Random(args.seed), Counter(), time.monotonic() + args.seconds
    with tempfile.TemporaryDirectory() as directory:
        write_clean_files(Path(directory))
        while time.monotonic() < deadline:
            case = run_case(rng, Path(directory))  # which yields its input, and then runs on it
            given = next(case)
            try:
                next(case, None)
                outcomes["result"] += 1
            except InputError:
                outcomes["clear error"] += 1
            except BaseException as error:  # a panic in a Rust library is no Exception
                if isinstance(error, KeyboardInterrupt):
                    raise
                frame = traceback.extract_tb(error.__traceback__)[-1]
                failure = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
                outcomes[failure] += 1
                if outcomes[failure] == 1:
                    print(f"{given!r:.300}\n{traceback.format_exc(limit=-4)}", flush=True)
    print(dict(outcomes))
    sys.exit(bool(outcomes.keys() - {"result", "clear error"}))


if __name__ == "__main__":
    main()
