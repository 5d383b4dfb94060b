import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.read import limits
from orchestrator.data.read.sources import read_table
from orchestrator.errors import InputError

CLEAN = "a,b,y\n1.5,20,0.25\n-2.5,30,0.5\n3.25,4000,0.75\n"
VALUES = [[1.5, 20, 0.25], [-2.5, 30, 0.5], [3.25, 4000, 0.75]]
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, DataOptions(**options))

    return read


SAME_AS_CLEAN = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "   a     b     y\n 1.5    20  0.25\n-2.5    30   0.5\n3.25  4000  0.75\n",
    "runs of tabs": "a\t\tb\ty\t\n1.5\t20\t\t0.25\n-2.5\t\t30\t0.5\n3.25\t4000\t0.75\t\t\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'a,b,y\n"1,5",20,"0,25"\n"-2,5",30,"0,5"\n"3,25",4000,"0,75"\n',
    "thousands commas": CLEAN.replace("4000", '"4,000"'),
    "thousands points": "a;b;y\n1,5;20;0,25\n-2,5;30;0,5\n3,25;4.000;0,75\n",
    "thousands spaces": CLEAN.replace("4000", "4\u00a0000"),
    "percent": "a,b,y\n1.5,20,25%\n-2.5,30,+50%\n3.25,4000,75 %\n",
    "currency and brackets": "a,b,y\n$1.5,20,0.25\n($2.5),30,0.5\n$3.25,4000,0.75\n",
    "unit in every cell": "a,b,y\n1.5,20 kg,0.25\n-2.5,30 kg,0.5\n3.25,4000 kg,0.75\n",
    "typeset minus": CLEAN.replace("-", "−"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "cr cr lf and units": ("a,b,y\nmm,kg,-\n" + BODY).replace("\n", "\r\r\n"),
    "end-of-file mark": CLEAN + "\x1a",
    "padded with zeros": CLEAN + "\0" * 40,
    "spaces round cells": CLEAN.replace(",", " , "),
    "title": "Trial of 3 May\n\n" + CLEAN,
    "padded title": "Trial,,\n,,\n" + CLEAN,
    "metadata": "Operator,Li\nRuns,3\n\n" + CLEAN,
    "group labels": "inputs,,output\n" + CLEAN,
    "units": "a,b,y\nmm,kg,-\n" + BODY,
    "second language": "a,b,y\n长度,重量,产率\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("0.5\n", "0.5\n\n,,\n") + "\n\n",
    "empty columns": CLEAN.replace(",", ",,").replace("\n", ",\n"),
    "trailing separators in data": "a,b,y\n" + BODY.replace("\n", ",\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by logger\n" + CLEAN.replace("0.5\n", "0.5\n# paused\n"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "repeated header": CLEAN.replace("0.5\n", "0.5\na,b,y\n"),
    "total": CLEAN + "Total,4050,1.5\n",
    "footnote": CLEAN + "\nSource: the plant's log\n",
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_reads_as_the_clean_file(read, form):
    frame = read(SAME_AS_CLEAN[form]).frame
    assert list(frame) == ["a", "b", "y"]
    assert frame.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(
            (code, ["温度", "压力", "产率"])
            for code in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk")
        ),
        ("utf-8", ["T (°C)", "ρ", "Δp"]),
        ("cp1252", ["T (°C)", "d (µm)", "y"]),
        ("utf-8", ["Größe (µm)", "T °C", "coût"]),
    ],
)
def test_encodings(read, encoding, names):
    frame = read((",".join(names) + "\n" + BODY * 10).encode(encoding)).frame
    assert list(frame) == names


@pytest.mark.parametrize("above", ["", "Trial of 3 May\n", "inputs,,\n"])
def test_no_header_loses_no_row(read, above):
    table = read(above + BODY)
    assert table.frame.to_numpy().tolist() == VALUES
    assert table.reading.header_row == 0


@pytest.mark.parametrize("first", ["n/a,?,0.1", ",,0.1", "1,,"])
@pytest.mark.parametrize("header", ["a,b,y\n", ""])
def test_a_first_row_with_gaps_is_data(read, header, first):
    assert len(read(f"{header}{first}\n{BODY}").frame) == 4


@pytest.mark.parametrize("names", ["400,450,500,fat", "0,1,2,3"])
def test_numbers_as_names(read, names):
    frame = read(f"{names}\n" + "0.1,0.7,0.2,9\n" * 3).frame
    assert (list(frame), len(frame)) == (names.split(","), 3)


def test_empty_cells_between_tabs_stay_in_place(read):
    frame = read("a\tb\ty\n1\t\t3\n4\t5\t6\n\t8\t9\n").frame
    np.testing.assert_array_equal(frame, [[1, np.nan, 3], [4, 5, 6], [np.nan, 8, 9]])


def test_row_names_without_a_header_cell_shift_nothing(read):
    frame = read('"a" "y"\n"1" 0.5 7\n"2" 0.25 8\n').frame
    assert frame[["a", "y"]].to_numpy().tolist() == [[0.5, 7], [0.25, 8]]


def test_codes_and_quoted_text_come_back_as_typed(read):
    frame = read('id,note,y\n007,"a, b\nc",1\n012,"say ""no""",2\n').frame
    assert frame.to_numpy().tolist() == [["007", "a, b\nc", 1], ["012", 'say "no"', 2]]


def test_the_header_row_that_holds_the_named_columns_wins(read):
    assert list(read("长度,重量,产率\n" + CLEAN, targets="y").frame) == ["a", "b", "y"]


def test_options_overrule_what_would_be_found(read):
    assert list(read("p,q,r\n" + CLEAN, header_row=2).frame) == ["a", "b", "y"]
    assert len(read(CLEAN, header_row=0, skip_rows=2).frame) == 2
    assert read(CLEAN.replace(",", ":"), sep=":").frame.shape == (3, 3)
    assert read("a;y\n1,234;1\n2,345;2\n", decimal=",").frame["a"][0] == 1.234
    assert read("a;y\n1,234;1\n2,345;2\n", decimal=".").frame["a"][0] == 1234
    assert read(CLEAN, missing="20.0").frame["b"].isna().tolist() == [True, False, False]
    assert list(read("вес,y\n1,2\n".encode("cp1251"), encoding="cp1251").frame) == ["вес", "y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b,y\n", "no rows"),
        ("a;y\n1,234;1\n2,345;2\n", "'1,234'.*--decimal"),
        (CLEAN + "1,2,3,4\n", "Row 5 has 4 cells"),
        ("a,y\n1,5,2,5\n3,5,4,5\n", "Row 2 has 4 cells"),
        ("a b y\n1 2 3\n4 6\n7 8 9\n1 2 3\n", "Row 3 has 2 cells"),
        ("wall area y\n1 2\n3 4\n5 6\n", "cells where 3"),
        ('a,b,y\n1,2,3\n4,"5,6\n7,8,9\n', "quote"),
        ("1.5,oops,0.2\n" + BODY, "--header-row"),
        (bytes(range(256)) * 4, "not"),
    ],
)
def test_doubt_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: there is no such file"):
        read_table(tmp_path / "nothing.csv", ReadOptions())


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_ROWS", 2), ("MAX_COLUMNS", 2), ("MAX_CELLS", 8), ("MAX_BYTES", 9)]
)
def test_limits(read, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"the limit is {value}"):
        read(CLEAN)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1, max_size=6
    ),
    sep=st.sampled_from(",;\t "),
)
def test_every_float_survives_exactly(tmp_path_factory, rows, sep):
    path = tmp_path_factory.mktemp("floats") / "table.txt"
    pd.DataFrame(rows, columns=["a", "b", "y"]).to_csv(path, sep=sep, index=False)
    np.testing.assert_array_equal(read_table(path).frame.astype(float), rows)


def test_a_first_row_with_words_and_numbers_is_not_taken_for_units(read):
    assert len(read("a,b,y\nerror,error,0.1\n" + BODY).frame) == 4


def test_a_first_row_in_even_steps_may_be_names(read):
    content = "400,410,420,430\n0.1,0.7,0.2,9\n0.3,0.2,0.2,8\n"
    with pytest.raises(InputError, match="--header-row 1"):
        read(content)
    assert len(read(content, targets="430").frame) == 2


@pytest.mark.parametrize(
    "late",
    [
        "",
        ",,",
        "NA,3,x",
        "nan,3,x",
        "-inf,3,x",
        " 7 ,007,x",
        "5%,3,x",
        '"1,5",3,x',
        "a,b,c",
        "# note,,",
    ],
)
@pytest.mark.parametrize("options", [{}, {"missing": ["1.25"]}])
def test_columns_read_straight_as_numbers_equal_those_read_as_text(
    read, monkeypatch, late, options
):
    lines = [f"{row / 4},{row},k{row % 3}" for row in range(300)]
    content = "\n".join(["a,b,c", *lines[:250], late, *lines[250:], "9.5,,Total"])
    quick = read(content, **options)
    monkeypatch.setattr("orchestrator.data.read.text._fractional", lambda *_: [])
    plain = read(content, **options)
    pd.testing.assert_frame_equal(quick.frame, plain.frame)
    assert (quick.reading, quick.units) == (plain.reading, plain.units)
