"""Tables that are turned, in parts, beside their test rows, or in other units."""

import datetime
import io
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.io

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.data.read.sources import read_table
from orchestrator.errors import InputError
from orchestrator.model.reading import read_for

TABLE, TEST = (
    pd.DataFrame(np.random.default_rng(n).random((30, 4)).round(4), columns=[*"abcy"])
    for n in (0, 1)
)
X, Y = TABLE[["a", "b", "c"]], TABLE[["y"]]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepared(source, **options):
    return prepare(source, DataOptions(**{"targets": "y"} | options))


def values(source, **options):
    return read_table(source, DataOptions(**options)).frame.to_numpy()


def sheets(name="t.xlsx", header=True, **frames):
    with pd.ExcelWriter(name) as book:
        for sheet, frame in frames.items():
            frame.to_excel(book, sheet_name=sheet, index=False, header=header)
    return name


def csv(frame, name="t.csv", **options):
    frame.to_csv(name, **{"index": False} | options)
    return name


def mat(name="t.mat", **variables):
    scipy.io.savemat(name, {key: np.asarray(value) for key, value in variables.items()})
    return name


TURNED = {
    "names in front": lambda: csv(TABLE.T, index=True, header=False),
    "and samples named": lambda: csv(TABLE.T.add_prefix("S"), index=True),
    "and a title": lambda: sheets(
        s=pd.concat([pd.DataFrame({"index": ["Trial 3"]}), TABLE.T.reset_index()]), header=False
    ),
    "bare": lambda: csv(TABLE.T, header=False),
    "bare sheet": lambda: sheets(s=TABLE.T, header=False),
    "one matrix": lambda: mat(data=TABLE.T),
}


@pytest.mark.parametrize("form", TURNED)
def test_samples_in_columns_are_asked_about_unless_names_settle_it(form):
    path = TURNED[form]()
    with pytest.raises(InputError, match=r"--transpose .* --no-transpose"):
        values(path, targets="4")
    np.testing.assert_array_equal(values(path, transpose=True)[:, -4:], TABLE)
    if "bare" not in form and "matrix" not in form:
        np.testing.assert_array_equal(values(path, targets="y")[:, -4:], TABLE)


def test_transpose_is_never_ignored():
    with pytest.raises(InputError, match=r"table\.T"):
        values(TABLE.T.to_numpy(), transpose=True)


def test_wide_tables_of_rows_are_left_alone():
    spectra = pd.DataFrame(np.random.default_rng(0).random((20, 90))).add_prefix("w")
    named = spectra.set_axis([f"S{n}" for n in range(20)])
    assert values(csv(named, index=True), targets="91").shape == (20, 91)
    assert values(csv(named[:6], index=True), targets="w3").shape == (6, 91)
    assert values(csv(spectra, header=False), transpose=False).shape == (20, 90)


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 30])
@pytest.mark.parametrize("save", [lambda f: csv(f, header=False), lambda f: mat(data=f)])
def test_new_rows_lie_as_the_training_files_did(save, rows):
    schema = prepared(save(TABLE.T), targets="4", transpose=True).schema
    np.testing.assert_array_equal(
        schema.encode(read_for(schema, save(X[:rows].T)).frame).x, X[:rows]
    )
    np.testing.assert_array_equal(schema.encode(read_for(schema, save(X)).frame).x, X)


PARTS = {
    "two files": lambda: [csv(X, "x.csv"), csv(Y, "y.csv")],
    "without names": lambda: [csv(X, "x.csv", header=False), csv(Y, "y.csv", header=False)],
    "two sheets": lambda: sheets(inputs=X, outputs=Y),
    "and notes": lambda: sheets(notes=pd.DataFrame({"Read me": ["soon"]}), inputs=X, outputs=Y),
    "two bare sheets": lambda: sheets(inputs=X, outputs=Y, header=False),
    "a file per column": lambda: [mat(f"{n}.mat", **{n: TABLE[n]}) for n in TABLE],
    "frames": lambda: [X, Y],
}


@pytest.mark.parametrize("form", PARTS)
def test_parts_go_side_by_side(form):
    data = prepared(PARTS[form](), targets="4")
    np.testing.assert_array_equal(np.c_[data.x, data.y], TABLE)


def test_parts_that_may_not_belong_together_are_refused():
    with pytest.raises(InputError, match=r"x\.csv has 30, y\.csv has 29"):
        prepared([csv(X, "x.csv"), csv(Y[1:], "y.csv")])
    with pytest.raises(InputError, match="--sheet"):
        prepared(sheets(raw=TABLE, scaled=TABLE.add_suffix("_scaled")))
    assert prepared("t.xlsx", sheet="raw").schema.inputs == [*"abc"]


def test_a_sheet_of_outputs_is_not_taken_for_the_whole_table():
    path = sheets(inputs=X, outputs=Y.assign(z=TEST.y))
    schema = prepared(path).schema
    assert schema.inputs == [*"abcz"]
    assert len(read_for(schema, path).frame) == len(read_for(schema, csv(TEST.assign(z=1))).frame)


def test_a_test_sheet():
    path = sheets(train=TABLE, test=TEST[:10])
    for options in ({}, {"test": path}):
        data = prepared(path, sheet="train", test_sheet="test", **options)
        np.testing.assert_array_equal(np.c_[data.x, data.y][data.split.test], TEST[:10])
    with pytest.raises(InputError, match=r"Every test row is in the training.*--test-sheet"):
        prepared(path, sheet="train", test=path)
    with pytest.raises(InputError, match="Choose one with --test-sheet"):
        prepared(TABLE, test=path)


def test_test_rows_that_were_trained_on_are_not_scored():
    data = prepared(TABLE, test=sheets(s=pd.concat([TABLE[:7] * (1 + 1e-15), TEST[:5]])))
    np.testing.assert_array_equal(data.y[data.split.test, 0], TEST.y[:5])
    assert "Left out 7 rows of the test" in data.notes[0]


def test_nor_are_new_rows_of_a_group_that_was():
    test = csv(TEST.assign(who=np.arange(30) // 3 + 8))
    data = prepared(TABLE.assign(who=np.arange(30) // 3), group="who", test=test)
    np.testing.assert_array_equal(data.y[data.split.test, 0], TEST.y[6:])


@pytest.mark.parametrize("names", [("Ptest", "Ttest"), ("P2", "T2")])
def test_a_workspace_with_its_test_matrices(names):
    path = mat(P=X.T, T=Y.T, **dict(zip(names, (TEST[[*"abc"]].T, TEST[["y"]].T), strict=True)))
    with pytest.raises(InputError, match=r"--sheet.*--test-sheet"):
        prepared(path, targets="T")
    data = prepared(path, targets="T", sheet="P,T", test_sheet=",".join(names))
    np.testing.assert_array_equal(np.c_[data.x, data.y], pd.concat([TABLE, TEST]))
    assert prepared(path, targets="T", inputs="P").schema.inputs == ["P_1", "P_2", "P_3"]


def table_object():
    """The bytes of a variable as MATLAB saves a table: an opaque object."""

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + b"\0" * (-len(data) % 8)

    inner = io.BytesIO()
    scipy.io.savemat(inner, {"m": np.arange(6, dtype=np.uint32)})
    names = b"".join(element(1, text) for text in (b"raw", b"MCOS", b"table"))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + inner.getvalue()[128:])


def test_a_table_object_hides_no_matrix(tmp_path):
    whole = (tmp_path / mat(X=X, Y=Y)).read_bytes()
    (tmp_path / "t.mat").write_bytes(whole[:128] + table_object() + whole[128:])
    np.testing.assert_array_equal(values("t.mat"), TABLE)
    (tmp_path / "t.mat").write_bytes(whole[:128] + table_object())
    with pytest.raises(InputError, match="writetable"):
        values("t.mat")


def test_arff_names_in_either_quotes(tmp_path):
    names = ['"inlet temp"', "'b'", '"it\'s"', "y"]
    head = "".join(f"@attribute {name} numeric\n" for name in names)
    (tmp_path / "t.arff").write_text(f"@relation r\n{head}@data\n1,2,3,4\n")
    assert list(read_table("t.arff").frame) == ["inlet temp", "b", "it's", "y"]


@pytest.mark.parametrize(
    "first", ["TOA5,Pond,CR300,Hourly", "Logger 7,Pond,1041,Hourly", "Site,Pond,2024-05-01,Li"]
)
def test_a_loggers_first_line_is_not_the_names(tmp_path, first):
    body = TABLE.to_csv(index=False, header=False)
    (tmp_path / "t.dat").write_text(f"{first}\na,b,c,y\nV,m,,L/s\n{body}")
    pd.testing.assert_frame_equal(read_table("t.dat").frame, TABLE)


@pytest.mark.parametrize(
    "names",
    [[datetime.time(n) for n in (9, 10, 11)], [datetime.date(2024, n, 1) for n in (1, 2, 3)]],
)
def test_times_as_names(names):
    table = read_table(sheets(s=TABLE.set_axis([*names, "y"], axis=1)))
    assert (table.reading.header_row, len(table.frame)) == (1, 30)


def in_units(frame, spelling):
    return frame.assign(a=frame.a.map(spelling.format))


@pytest.mark.parametrize(
    ("trained", "given", "units"),
    [("{} kg", "{} g", "'g'.*'kg'"), ("{}°C", "{}°F", "°F.*°C"), ("${}", "€{}", r"€.*\$")],
)
@pytest.mark.parametrize("save", [csv, lambda frame, _: frame])
def test_another_unit_is_refused(save, trained, given, units):
    same, other = save(in_units(TABLE, trained), "t.csv"), save(in_units(TEST, given), "u.csv")
    schema = prepared(same).schema
    for source in (same, TABLE):
        np.testing.assert_array_equal(schema.encode(read_for(schema, source).frame).x, X)
    with pytest.raises(InputError, match=units):
        schema.encode(read_for(schema, other).frame)
    with pytest.raises(InputError, match=units):
        prepared(same, test=csv(in_units(TEST, given), "test.csv"))
    for mixed in ([same, other], pd.concat([in_units(TABLE, trained), in_units(TEST, given)])):
        with pytest.raises(InputError, match=r"is in|mixes the units"):
            prepared(mixed)


def test_a_unit_in_or_under_the_name_counts_too(tmp_path):
    schema = prepared(TABLE.rename(columns={"a": "a (kg)"})).schema
    with pytest.raises(InputError, match=r"'g'.*'kg'"):
        schema.encode(in_units(TABLE, "{} g").rename(columns={"a": "a (kg)"}))
    micro = in_units(TABLE, "{} µm").rename(columns={"a": "a (µm)"})
    schema = prepared(micro.assign(**{"a (µm)": TABLE.a})).schema
    np.testing.assert_array_equal(schema.encode(micro).x, X)
    for unit in ("kg", "g"):
        body = TABLE.to_csv(index=False, header=False)
        (tmp_path / f"{unit}.csv").write_text(f"a,b,c,y\n[{unit}],m,s,-\n{body}")
    with pytest.raises(InputError, match=r"'g'.*'kg'"):
        read_for(prepared("kg.csv").schema, "g.csv")


def test_a_models_code_page_serves_its_new_files():
    frame = TABLE.assign(kind=["сталь", "медь"] * 15)
    schema = prepared(csv(frame, encoding="cp1251"), encoding="cp1251").schema
    for encoding in ("cp1251", "utf-8"):
        rows = read_for(schema, csv(frame, encoding=encoding), ReadOptions()).frame
        assert list(rows.kind) == list(frame.kind)
