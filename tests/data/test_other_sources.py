"""Frames of other libraries, labels that look like numbers, and files with more than one table."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

from orchestrator import fit, optimize
from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.data.read.sources import read_table
from orchestrator.data.write import write_table
from orchestrator.decide.formulas import Vocabulary
from orchestrator.errors import InputError

QUICK = {"hidden": 3, "epochs": 10, "iterations": 2}


@pytest.fixture
def table():
    x = pd.DataFrame(np.random.default_rng(0).random((60, 2)).round(3), columns=["p", "q"])
    return x.assign(y=10 * x.p + x.q)


def test_frames_of_other_libraries_are_read_by_name(table, tmp_path):
    import polars

    model = fit(polars.from_pandas(table), targets="y", out=tmp_path, space=QUICK).model
    for convert in (polars.from_pandas, pa.table):
        pd.testing.assert_frame_equal(
            model.predict(convert(table[["q", "p"]])), model.predict(table)
        )


def test_class_labels_stay_as_typed(table, tmp_path):
    labels = {"ok": ["FALSE", "TRUE"], "version": ["1.1", "1.10", "1.2"], "code": ["01", "02"]}
    table = table.drop(columns="y").assign(**{k: v * (60 // len(v)) for k, v in labels.items()})
    table.to_csv(path := tmp_path / "t.csv", index=False)
    model = fit(path, targets=[*labels], classes=[*labels], out=tmp_path / "out", space=QUICK).model
    assert {output.name: output.spellings for output in model.schema.outputs} == labels
    assert model.schema.measured(model.read(path))[:3, 1].tolist() == [0, 1, 2]
    advice = optimize(tmp_path / "out", maximize="version=1.10", where="code=01 > 0.1", count=1)
    assert "version=1.10" in Vocabulary(["version"], labels).formula("version=1.10", "")[1]
    assert advice.table["code=01"][0] > 0.1
    data = prepare(path, DataOptions(targets="p", categorical="version", inputs="version"))
    assert [feature.level for feature in data.schema.features] == labels["version"]


def test_a_class_of_one_row_is_noted(table):
    table["y"] = ["Accept.", *["Accept", "Reject"] * 29, "Reject"]
    assert any(
        "'Accept.' in just one row" in n for n in prepare(table, DataOptions(targets="y")).notes
    )


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_second_table_below_is_skipped(table, tmp_path, suffix):
    below = [[None] * 3, ["Factor", "Low", "High"], ["p", "0 °C", 1]]
    rows = pd.DataFrame([*table.to_numpy().tolist(), *below], columns=table.columns)
    path = tmp_path / f"t{suffix}"
    rows.to_csv(path, index=False) if suffix == ".csv" else write_table(rows, path)
    found = read_table(path)
    np.testing.assert_allclose(found.frame, table)
    assert "another table" in found.reading.notes[0]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_escaped_formulas_read_back_as_they_were(tmp_path, suffix):
    frame = pd.DataFrame({"=name": ["+", "-", "=1+1", "'+", "'quoted", "@a"], "y": range(6)})
    write_table(frame, path := tmp_path / f"t{suffix}")
    assert not any(line.startswith(("=", "+", "-", "@")) for line in path.read_text().splitlines())
    assert read_table(path).frame.to_dict() == frame.to_dict()


def test_arff_with_mixed_quoting_dates_and_weights(tmp_path):
    head = "% a comment\n@RELATION r\n@attribute a numeric\n@attribute k {u,'v w'}\n"
    head += "@attribute t date\n@attribute d date 'dd/MM/yyyy'\n@attribute y real\n@data\n"
    rows = "1,u,2026-01-02T03:04:05,05/02/2026,2\n2,'v w',?,06/02/2026,4, {2.5} % heavy\n"
    (path := tmp_path / "t.arff").write_text(head + rows)
    first, second = read_table(path).frame.to_numpy().tolist()
    assert first == [1, "u", pd.Timestamp("2026-01-02 03:04:05"), pd.Timestamp("2026-02-05"), 2, 1]
    assert (second[1], second[2], second[5]) == ("v w", pd.NaT, 2.5)
    path.write_text(head + "".join(f"{n % 7 / 3},u,?,?,{n % 5},{{{n + 1}}}\n" for n in range(20)))
    data = prepare(path, DataOptions(targets="y"))
    assert data.schema.inputs == ["a"] and data.weights[-1] / data.weights[0] == pytest.approx(20)


def test_a_corrupt_mat_file_is_an_input_error_and_a_sparse_matrix_is_read(table, tmp_path):
    mask = scipy.sparse.csc_array(table[["p", "q"]].to_numpy() > 0.5)
    scipy.io.savemat(
        file := io.BytesIO(), {"X": mask, "y": table[["y"]].to_numpy()}, do_compression=True
    )
    (path := tmp_path / "t.mat").write_bytes(content := file.getvalue())
    assert read_table(path).frame["X_1"].tolist() == (table.p > 0.5).tolist()
    path.write_bytes(content[:140] + bytes(40) + content[180:])
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)


def test_a_parquet_index_and_directory(table, tmp_path):
    table.set_index("p").to_parquet(tmp_path / "indexed.parquet")
    assert read_table(tmp_path / "indexed.parquet").frame[["p", "q", "y"]].equals(table)
    table.assign(site=["a", "b"] * 30).to_parquet(tmp_path / "parts", partition_cols=["site"])
    frame = read_table(tmp_path / "parts").frame
    assert sorted(frame.y) == sorted(table.y) and {*frame.site} == {"a", "b"}


@pytest.mark.parametrize("layout", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M+08:00"])
def test_future_times_have_one_format(tmp_path, swarmfit, layout):
    *times, midnight = pd.date_range("2026-04-10", periods=73, freq="h").strftime(layout)
    pd.DataFrame({"time": times, "y": np.sin(np.arange(72))}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    fit(path, targets="y", lags=1, out=tmp_path / "out", space=QUICK)
    assert f"\n{midnight}," in swarmfit("predict", tmp_path / "out", path, "--future").out


def test_deep_nesting_in_a_config_is_an_input_error(tmp_path, swarmfit):
    (path := tmp_path / "c.yaml").write_text("targets: " + "[" * 5000 + "]" * 5000)
    result = swarmfit("sweep", "--config", path)
    assert result.code == 2 and "more than 20 levels" in result.err


def test_a_mat_file_that_crashes_scipy_is_an_input_error(tmp_path):
    scipy.io.savemat(file := io.BytesIO(), {"X": np.eye(9, 3)})
    content = bytearray(file.getvalue())
    content[-27 * 8 - 8] = 0  # the type of the matrix's cells
    (path := tmp_path / "t.mat").write_bytes(content)
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)
