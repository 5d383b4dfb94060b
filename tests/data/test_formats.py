import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xlwt

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.read.sources import read_table
from orchestrator.data.write import write_table
from orchestrator.errors import InputError

ROWS = [["a", "kind", "y"], [1.234, "p", 3], [2.5, "q", 4], [-1.0, "p", 5]]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(source, **options):
    frame = read_table(source, DataOptions(**options)).frame
    return [list(frame), *frame.to_numpy().tolist()]


def test_workbook_with_notes_title_margin_and_units(tmp_path):
    table = [[None, *row] for row in (ROWS[0], ["mm", None, "kg"], *ROWS[1:])]
    path = workbook(tmp_path / "t.xlsx", notes=[["Ask Li"]], data=[[], ["Trial"], [], *table])
    assert rows_of(path) == ROWS
    reading = read_table(path).reading
    assert (reading.sheet, reading.header_row) == ("data", 4)
    assert rows_of(path, header_row=4) == ROWS


def test_two_tables_need_a_sheet_unless_the_names_tell(tmp_path):
    path = workbook(tmp_path / "t.xlsx", other=[["p", "q"], [1, 2]], data=ROWS)
    with pytest.raises(InputError, match=r"'other', 'data'.*--sheet"):
        read_table(path)
    assert (
        rows_of(path, sheet="Data") == rows_of(path, sheet=3) == rows_of(path, targets="y") == ROWS
    )
    with pytest.raises(InputError, match="no sheet 'absent'"):
        rows_of(path, sheet="absent")


def test_stored_numbers_ignore_the_decimal_mark_of_typed_ones(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "y"], [1.234, 1], ["2,5", 2], ["#N/A", 3]])
    np.testing.assert_array_equal(read_table(path).frame["a"], [1.234, 2.5, np.nan])


def test_stored_numbers_as_names_are_spelt_plainly(tmp_path):
    rows = [[1.125, 1.25, 1.375, "y"], [5, 3, 4, 1], [2, 9, 7, 2]]
    assert rows_of(workbook(tmp_path / "t.xlsx", data=rows))[0] == ["1.125", "1.25", "1.375", "y"]


def test_xls_and_text_that_is_named_xls(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.array(ROWS, object)):
        sheet.write(row, column, cell)
    book.save(tmp_path / "t.xls")
    FRAME.to_csv(tmp_path / "text.xls", sep="\t", index=False)
    assert rows_of(tmp_path / "t.xls") == rows_of(tmp_path / "text.xls") == ROWS


def test_parquet_and_arff(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.arff").write_text(
        "@relation t\n@attribute a numeric\n@attribute kind {p,q}\n@attribute y numeric\n@data\n"
        "1.234,p,3\n2.5,q,4\n-1,p,5\n"
    )
    assert rows_of(tmp_path / "t.parquet") == rows_of(tmp_path / "t.arff") == ROWS


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_matlab_variables_side_by_side(tmp_path, turn):
    x = np.arange(10.0).reshape(5, 2)
    scipy.io.savemat(tmp_path / "t.mat", {"X": turn(x), "y": turn(x[:, 1:]), "n": 5})
    assert rows_of(tmp_path / "t.mat")[:2] == [["X_1", "X_2", "y"], [0, 1, 1]]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.arff", "t.mat"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short"])
def test_damaged_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


def test_several_files_are_matched_by_name(tmp_path):
    paths = [tmp_path / f"{number}.csv" for number in range(3)]
    FRAME[:2].to_csv(paths[0], index=False)
    FRAME[2:][["y", "a", "kind"]].rename(columns=str.upper).to_csv(paths[1], index=False)
    FRAME.assign(more=1).to_csv(paths[2], index=False)
    assert rows_of(paths[:2]) == ROWS
    with pytest.raises(InputError, match="'more'"):
        read_table(paths)


def test_frames_are_tidied_but_not_changed():
    frame = FRAME.set_axis([" a ", "kind", "y"], axis=1).set_axis([9, 9, 2])
    assert rows_of(frame) == ROWS
    assert (frame.columns[0], list(frame.index)) == (" a ", [9, 9, 2])
    assert rows_of(np.eye(2)) == [["column_1", "column_2"], [1, 0], [0, 1]]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.parquet"])
def test_written_tables_read_back(tmp_path, name):
    frame = pd.DataFrame({"编号": ["甲", "乙"], "强度": [-0.1234567890123, np.nan]})
    write_table(frame, tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name, ReadOptions()).frame, frame)


def test_csv_has_a_byte_order_mark_only_where_excel_needs_it(tmp_path):
    for name, start in (("强度", b"\xef\xbb\xbf"), ("y", b"y")):
        write_table(pd.DataFrame({name: [1]}), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes().startswith(start)


def test_formulas_stay_text(tmp_path, capsys):
    frame = pd.DataFrame({"=1+1": ["@SUM(A1)", "{=A1}", "-5"], "y": [-1.5, 2, 3]})
    write_table(frame, None)
    assert capsys.readouterr().out == "'=1+1,y\n'@SUM(A1),-1.5\n{=A1},2\n-5,3\n"
    write_table(frame.assign(day=datetime.datetime(2024, 1, 2)), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [
        (text, "s") for text in ("=1+1", *frame["=1+1"])
    ]
    assert sheet["C2"].value == datetime.datetime(2024, 1, 2)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_written_cells_read_back_as_they_were(tmp_path, name):
    frame = pd.DataFrame(
        {
            'a, "b"': ["x,\ty", 'say "no"', "two\nlines", None],
            "强度": [0.1 + 0.2, None, 1e-300, -1e21],
            "day": pd.to_datetime(["2024-03-31", "2024-04-01", None, "2024-04-03"]),
            "ok": [True, False, True, True],
        }
    )
    write_table(frame, tmp_path / name)
    back = pd.read_csv(tmp_path / name, sep="," if name == "out.csv" else "\t", parse_dates=["day"])
    pd.testing.assert_frame_equal(back, frame, check_dtype=False, rtol=1e-15, atol=0)
