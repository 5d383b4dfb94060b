"""Tries to read training rows back from all that a sweep hands out, with real Ray and MLflow."""

import re
import shutil

import numpy as np
import onnx
import openpyxl
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import rankdata

from orchestrator import InputError, load_model, sweep
from orchestrator.export import export_model

ROWS, INPUTS = 41, 3
SUFFIXES = {"python": "py", "c": "h", "matlab": "m", "onnx": "onnx", "xlsx": "xlsx"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(ROWS, INPUTS))
    y = np.sin(2 * np.log(x[:, 0])) + (x[:, 1] > 1) + rng.normal(0, 0.1, ROWS)
    x[7, 2] = 9e3 * np.pi  # so wild that the input is clipped at its next value
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y)


def swept(table, folder, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        return sweep(table, targets="y", out=folder, seeds=2, folds=3, workers=1, **options)


@pytest.fixture(scope="module")
def default(table, tmp_path_factory):
    return swept(table, tmp_path_factory.mktemp("default"), trials=7).folder


@pytest.fixture(scope="module")
def blended(table, tmp_path_factory):
    """Of radial networks, the one kind that holds rows and can be exported."""
    folder = tmp_path_factory.mktemp("blended")
    return swept(table, folder, trials=1, families="process", pick="blend").folder


def numbers_in_text(text):
    return np.array(re.findall(r"-?\d+\.\d+(?:e[+-]?\d+)?", text), float)


def numbers_in(path):
    if path.is_dir():
        return np.concatenate([numbers_in(file) for file in path.rglob("*") if file.is_file()])
    if path.suffix == ".xlsx":
        sheets = openpyxl.load_workbook(path)
        return numbers_in_text(str([[*sheet.values] for sheet in sheets]))
    if path.suffix == ".onnx":
        arrays = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    elif path.suffix == ".npz":
        with np.load(path) as stored:
            arrays = [*stored.values(), numbers_in_text(stored["description"].tobytes().decode())]
    else:
        return numbers_in_text(path.read_text(errors="ignore"))
    return np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])


def gives_rows_away(path, table):
    """Whether it holds any cell, or a run of numbers that rises and falls with a whole column."""
    numbers = numbers_in(path)
    numbers = np.append(numbers[np.isfinite(numbers)], np.zeros(ROWS * (INPUTS + 1)))
    if np.isclose(numbers[:, None], table.to_numpy().ravel(), rtol=1e-9, atol=0).any():
        return True
    column = rankdata(table.sort_values("a")["b"]) - (ROWS + 1) / 2
    for stride in range(1, INPUTS + 2):
        runs = rankdata(sliding_window_view(numbers, ROWS * stride)[:, ::stride], axis=1)
        if abs(runs @ column).max() > 0.95 * column @ column:
            return True
    return False


def handed_out(what, folder, tmp_path, pick=None):
    if what == "registered":
        [package] = (folder / "mlflow").rglob("MLmodel")
        return package.parent
    if what == "model.npz":
        return folder / what
    return export_model(load_model(folder), what, tmp_path / f"model.{SUFFIXES[what]}", pick)


@pytest.mark.parametrize("what", ["model.npz", "registered", *SUFFIXES])
def test_rows_leave_only_with_pick_blend(what, table, default, blended, tmp_path):
    for pick in (None, "single"):
        assert not gives_rows_away(handed_out(what, default, tmp_path, pick), table)
    assert gives_rows_away(handed_out(what, blended, tmp_path), table)


def test_the_blend_stays_usable_from_its_folder_and_only_there(table, default, blended, tmp_path):
    assert gives_rows_away(default / "others.npz", table)
    assert load_model(default).predictor("blend").holds_rows
    assert load_model(default).predict(table, pick="blend")["y"].corr(table["y"]) > 0.9
    shutil.copy(default / "model.npz", tmp_path)
    with pytest.raises(InputError, match=r"no 'blend'.*--pick blend"):
        load_model(tmp_path).predict(table, pick="blend")
    shutil.copy(blended / "others.npz", tmp_path)
    with pytest.raises(InputError, match="belongs beside"):
        load_model(tmp_path).predict(table, pick="blend")


def test_the_compact_model_matches_in_every_format(exported, table, default):
    model, rows = load_model(default), table.drop(columns="y")[:9]
    np.testing.assert_allclose(exported(model, rows), model.predict(rows), atol=1e-6)
