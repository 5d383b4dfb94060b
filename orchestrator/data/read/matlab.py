"""MATLAB files: the numeric variables side by side. A matrix X gives columns X_1, X_2, ..."""

import math
import pickle
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.read.columns import listing
from orchestrator.data.read.limits import check_size
from orchestrator.data.read.orientation import refuse_if_wide
from orchestrator.data.read.table import Expected, Reading, Table
from orchestrator.data.read.workbook import choose
from orchestrator.errors import InputError

Shapes = dict[str, tuple[int, ...]]

_NUMBERS = ("double", "single", "int", "uint", "logical", "sparse")
_LOAD_SCRIPT = """
import pickle, sys, scipy.io
path, names = pickle.load(sys.stdin.buffer)
pickle.dump(scipy.io.loadmat(path, variable_names=names), sys.stdout.buffer)
"""
_TEST_NAME = re.compile(r"(?i).*(test|tst|valid).*|.+_(te|val)")


def read_matlab(path: Path, options: ReadOptions, expected: Expected) -> Table:
    try:
        shapes = _chosen(_matrices(path), options, expected)
        rows, transposed = _samples(shapes, options, expected)
        check_size(rows, sum(math.prod(shape) // rows for shape in shapes.values()))
        variables = _load_variables(path, list(shapes))
    except InputError, MemoryError:
        raise
    except Exception as error:  # SciPy raises errors of a dozen types for a corrupt file
        raise InputError(
            f"This MATLAB file cannot be read ({error}). Save it with save(..., '-v7')."
        ) from error
    columns = {}
    for name, shape in shapes.items():
        in_columns = transposed if shape[0] == shape[1] else shape[0] != rows
        matrix = variables[name]
        matrix = matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
        matrix = matrix if in_columns else matrix.T
        for index, column in enumerate(np.asarray(matrix), 1):
            columns[f"{name}_{index}" if len(matrix) > 1 else name] = column
    reading = Reading("mat", sheet=options.sheet, transposed=transposed or None)
    return Table(pd.DataFrame(columns), reading)


def _load_variables(path: Path, names: list[str]) -> dict[str, Any]:
    """SciPy's reader can crash the process on a corrupt file, so it runs in a child process."""
    command = [sys.executable, "-P", "-W", "ignore", "-c", _LOAD_SCRIPT]
    child = subprocess.run(command, input=pickle.dumps((str(path), names)), capture_output=True)
    if child.returncode:
        errors = child.stderr.decode(errors="replace").splitlines()
        raise ValueError(errors[-1] if errors else "it is corrupt")
    variables: dict[str, Any] = pickle.loads(child.stdout)
    return variables


def _matrices(path: Path) -> Shapes:
    try:
        listed = scipy.io.whosmat(path)
    except TypeError:  # an object, such as a table, has no shape; so each variable is asked apart
        listed = []
        with path.open("rb") as file:
            for _, variable in scipy.io.matlab.varmats_from_mat(file):
                with suppress(TypeError):
                    listed += scipy.io.whosmat(variable)
    return {
        name: shape
        for name, shape, kind in listed
        if kind.startswith(_NUMBERS) and len(shape) == 2 and math.prod(shape) > 1
        if not name.startswith("__")  # where MATLAB keeps the objects' contents
    }


def _chosen(shapes: Shapes, options: ReadOptions, expected: Expected) -> Shapes:
    if not shapes:
        raise InputError(
            "The file holds no numeric matrix. Only MATLAB can read a table object: save it with "
            "writetable(T, 'table.csv')."
        )
    if options.sheet is not None:
        return {name: shapes[name] for name in choose([*shapes], options.sheet, "numeric variable")}
    inputs_named = expected.complete or (isinstance(options, DataOptions) and options.inputs)
    if not inputs_named and _holds_two_tables(shapes):
        raise InputError(
            f"The variables may be more than one table: {_sizes(shapes)}. Choose those to train "
            "on with --sheet X,Y, and any to test on with --test-sheet Xtest,Ytest."
        )
    return shapes


def _holds_two_tables(shapes: Shapes) -> bool:
    """A variable named as test data beside one that is not, or a twin for every matrix."""
    if len({bool(_TEST_NAME.fullmatch(name)) for name in shapes}) > 1:
        return True
    counts = Counter(shapes.values())
    twinned = len(shapes) >= 4 and min(counts.values()) >= 2
    return twinned and any(min(shape) > 1 for shape in counts)


def _samples(shapes: Shapes, options: ReadOptions, expected: Expected) -> tuple[int, bool]:
    """The length that the variables share, and whether it runs along the first one's columns."""
    down, across = next(iter(shapes.values()))
    fewest = 1 if expected.complete and options.transpose is not None else 2
    fits = [n >= fewest and all(n in shape for shape in shapes.values()) for n in (down, across)]
    if not any(fits):
        raise InputError(
            f"The variables differ in length: {_sizes(shapes)}. Choose some with --sheet X,Y."
        )
    if all(fits) and options.transpose is None and not expected.complete:
        refuse_if_wide(down, across)
    if down == across:  # a square matrix lies as its neighbours do
        others = [shape[0] != down for shape in shapes.values() if shape[0] != shape[1]]
        return down, bool(others[0] if options.transpose is None and others else options.transpose)
    transposed = bool(options.transpose) if all(fits) else fits[1]
    return (across if transposed else down), transposed


def _sizes(shapes: Shapes) -> str:
    return listing(f"{name} {rows}x{columns}" for name, (rows, columns) in shapes.items())
