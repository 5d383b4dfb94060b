import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.errors import InputError
from orchestrator.model.reading import read_for
from orchestrator.model.schema import Schema

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "强度": RANDOM.normal(size=60).round(3),
        "a": RANDOM.uniform(0, 10, 60).round(2),
        "材料": RANDOM.choice(["钢", "铝"], 60),
        "b": RANDOM.integers(0, 9, 60),
    }
)


def stored(source=TABLE, **options):
    schema = prepare(source, DataOptions(targets="1", test_size=0, **options)).schema
    again = Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))
    assert again == schema
    return again


def test_columns_are_matched_by_name():
    schema = stored()
    odd = (
        TABLE[["b", "材料", "a"]].rename(columns={"a": " A "}).assign(extra="x").set_axis([7] * 60)
    )
    np.testing.assert_array_equal(
        schema.encode(odd.astype({"b": "Int8"})).x, schema.encode(TABLE).x
    )
    np.testing.assert_array_equal(schema.actual(TABLE)[:, 0], TABLE["强度"])
    with pytest.raises(InputError, match="lacks 'b'"):
        schema.encode(TABLE.drop(columns="b"))
    with pytest.raises(InputError, match="lacks the target columns '强度'"):
        schema.actual(odd)


def test_arrays_go_by_position():
    schema = stored()
    for array in (TABLE.to_numpy(), TABLE.to_numpy()[:, 1:].tolist()):
        np.testing.assert_array_equal(schema.encode(array).x, schema.encode(TABLE).x)
    with pytest.raises(InputError, match="2 columns and no names"):
        schema.encode(np.zeros((4, 2)))


def test_flags_and_fills():
    rows = pd.DataFrame(
        {"a": [5, 99, None, -1], "材料": ["钢", "铜", "钢", None], "b": [1, 1, 1, 2]}
    )
    encoded = stored(missing=-1).encode(rows)
    assert list(encoded.flags) == [
        "",
        "a is outside the training range; 材料 has an unseen category",
        "a is missing",
        "a is missing; 材料 is missing",
    ]
    assert encoded.x[:, 0].tolist() == [5, 99, *[pytest.approx(TABLE.a.median())] * 2]
    assert encoded.x[:, 1:3].sum(axis=1).tolist() == [1, 0, 1, 0]
    assert encoded.usable.all()


def test_no_rows_and_bad_cells():
    assert stored().encode(TABLE[:0]).x.shape == (0, 4)
    with pytest.raises(InputError, match=r"'a' must hold numbers.*row 2 holds 'high'"):
        stored().encode(TABLE[:2].assign(a=["1", "high"]))


def test_category_codes_match_however_they_are_typed():
    schema = stored(categorical="b")
    spellings = [schema.encode(TABLE.astype({"b": kind})).x for kind in (int, float, str)]
    assert all((x == spellings[0]).all() for x in spellings)


def gbk_export(path):
    text = TABLE.to_csv(sep=";", decimal=",", index=False)
    path.with_suffix(".csv").write_bytes(("导出;1\n" + text).encode("gbk"))
    return path.with_suffix(".csv"), {"encoding": "gbk", "sep": ";", "decimal": ",", "skip_rows": 1}


def named_sheet(path):
    with pd.ExcelWriter(path.with_suffix(".xlsx")) as book:
        TABLE[::-1].to_excel(book, sheet_name="old", index=False)
        TABLE.to_excel(book, sheet_name="new", index=False)
    return path.with_suffix(".xlsx"), {"sheet": "new"}


def odd_separator(path):
    TABLE.to_csv(path, sep="~", index=False)
    return path, {"sep": "~"}


@pytest.mark.parametrize("save", [gbk_export, named_sheet, odd_separator])
def test_stored_options_serve_only_where_they_apply(tmp_path, save):
    path, options = save(tmp_path / "train")
    schema = stored(path, **options)
    expected = schema.encode(TABLE).x
    np.testing.assert_array_equal(schema.encode(read_for(schema, path).frame).x, expected)
    one_row = TABLE[:1].drop(columns="强度")
    one_row.to_csv(tmp_path / "clean.csv", index=False)
    one_row.to_excel(tmp_path / "clean.xlsx", index=False)
    for name in ("clean.csv", "clean.xlsx"):
        encoded = schema.encode(read_for(schema, tmp_path / name).frame)
        np.testing.assert_array_equal(encoded.x, expected[:1])


def test_a_file_without_names_and_without_the_first_column_target(tmp_path):
    TABLE.to_csv(tmp_path / "train.csv", header=False, index=False)
    TABLE.iloc[:3, 1:].to_csv(tmp_path / "new.csv", header=False, index=False)
    schema = stored(tmp_path / "train.csv")
    assert read_for(schema, tmp_path / "new.csv").frame["column_2"].tolist() == list(TABLE.a[:3])


def test_a_header_of_numbers_is_not_predicted_as_a_row(tmp_path):
    table = TABLE.drop(columns="材料").set_axis(["y", "400", "450"], axis=1)
    table[["400", "450"]][:3].to_csv(tmp_path / "new.csv", index=False)
    assert len(read_for(stored(table), tmp_path / "new.csv").frame) == 3


@pytest.mark.parametrize("rows", [["S1,,,"], ["S1,1,钢,2", "S2,,,"], ["S1,,钢,", "S2,1,钢,2"]])
def test_sparse_rows_each_get_an_answer(tmp_path, rows):
    (tmp_path / "new.csv").write_text("\n".join(["id,a,材料,b", *rows]), encoding="utf-8")
    assert len(read_for(stored(), tmp_path / "new.csv").frame) == len(rows)


def test_a_missing_column_in_a_file_is_named(tmp_path):
    TABLE.drop(columns="a").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="lacks 'a'"):
        read_for(stored(), tmp_path / "new.csv")


def test_reading_loads_no_other_heavy_library(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    script = (
        "import sys, orchestrator.data.write, orchestrator.model.file;"
        "orchestrator.data.read.sources.read_table(sys.argv[1]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "t.csv"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "pandas" in loaded
    assert not loaded & {"scipy", "sklearn", "numba", "ray", "mlflow", "optuna", "xlsxwriter"}


def test_a_name_in_another_case_is_not_taken_from_a_different_column():
    schema = stored(TABLE.assign(A=1))
    with pytest.raises(InputError, match="lacks 'a'"):
        schema.encode(TABLE.drop(columns="a").assign(A=1))


def test_options_given_at_prediction_apply_to_frames_too():
    frame = read_for(stored(), TABLE[:2].assign(a=[-5, 1]), ReadOptions(missing=-5)).frame
    assert frame.a.isna().tolist() == [True, False]
