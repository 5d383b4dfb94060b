"""What is settled about the targets before training: kinds, classes, strata and bad cells."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from orchestrator import InputError
from orchestrator.config.data import DataOptions
from orchestrator.config.load import load_config
from orchestrator.data.prepare.dataset import prepare


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x(rng):
    return pd.DataFrame(rng.random((300, 3)), columns=["a", "b", "c"])


def prepared(frame, **options):
    return prepare(frame, DataOptions(**{"targets": frame.columns[-1], "test_size": 0} | options))


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("y", lambda x: x.a - 0.5, "any number"),
        ("y", lambda x: 0.2 + 0.4 * x.a, "positive"),
        ("y", lambda x: 20 + 60 * x.a, "positive"),
        ("y", lambda x: (130 * x.a).clip(5, 100), "positive and at most 100"),
        ("yield %", lambda x: 50 + 45 * x.a, "positive"),
        ("功率", lambda x: 90 * x.a * x.b, "positive"),
        ("y", lambda x: (x.a > 0.5) * 1, "at least 0 and at most 1"),
        (
            "y",
            lambda x: 10 ** (3 * x.a + x.b),
            "positive, in relative terms since it spans decades",
        ),
        ("y", lambda x: 1e-3 + 500 * x.a**2, "positive"),
    ],
)
def test_the_kind_follows_the_training_values(x, name, values, words):
    assert prepared(x.assign(**{name: values(x)})).describe()["outputs"] == {name: words}


def test_bounds_replace_the_range_and_a_test_row_can_refute_it(x):
    frame = x.assign(y=0.1 + x.a)
    assert prepared(frame, bounds="y=:").describe()["outputs"] == {"y": "any number"}
    frame.loc[prepared(frame, test_size=0.2).split.test[0], "y"] = -0.1
    assert prepared(frame, test_size=0.2).describe()["outputs"] == {"y": "any number"}
    assert prepared(frame.replace(-0.1, -50), test_size=0.2).describe()["outputs"] == {
        "y": "positive"
    }


@pytest.mark.parametrize("entry", ["y", "y=1", "y=2:1", "y=a:b", "=0:1", "y=nan:1"])
def test_malformed_bounds_are_refused(entry):
    with pytest.raises(InputError, match="COLUMN=LOW:HIGH"):
        load_config(None, bounds=entry)


def test_a_table_sorted_by_class_is_shared_out_evenly():
    iris = load_iris(as_frame=True)
    frame = iris.data.assign(species=iris.target_names[::-1][iris.target])
    frame.insert(0, "Id", range(1, 151))
    data = prepared(frame, test_size=0.2)
    assert (data.split.kind, list(data.dropped)) == ("random", ["Id"])
    for rows, each in ((data.split.test, 10), *((fold[1], 8) for fold in data.split.folds)):
        assert np.abs(data.y[rows].sum(axis=0) - each).max() <= 1


def test_spellings_are_one_class_and_a_class_of_one_row_is_trained_on(x):
    labels = ["Crack", "crack ", "Crack", "None", "NA"] * 60
    data = prepared(x.assign(defect=[*labels[:-1], "dent"]), test_size=0.5)
    assert data.schema.outputs.columns == ["defect=Crack", "defect=dent", "defect=None"]
    assert data.y.sum(axis=0).tolist() == [180, 1, 60]
    assert data.y[data.split.test, 1].sum() == 0


def test_classes_may_differ_in_letter_case_alone(x):
    assert prepared(x.assign(y=["AA", "Aa", "aa"] * 100)).y.sum(axis=0).tolist() == [100] * 3


def test_numbers_with_some_text_are_not_taken_for_classes(x):
    with pytest.raises(InputError, match="data row 300 holds '<1'"):
        prepared(x.assign(y=[*["1", "2"] * 149, "3", "<1"]))


def test_an_output_needs_a_few_rows(x):
    with pytest.raises(InputError, match="'z' has a value in 2 training rows"):
        prepared(x.assign(y=x.a, z=x.b[:2]), targets="y,z")


def bad_rows(frame, **options):
    return [cell.row - 1 for cell in prepared(frame, **options).bad_cells]


@pytest.mark.parametrize("rows", [30, 300, 6000])
def test_typos_are_found_by_their_residuals(rng, rows):
    frame = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    frame["y"] = 100 + 60 * frame.a + 40 * np.sin(3 * frame.b) + rng.normal(size=rows)
    assert bad_rows(frame) == []
    lowest, other = sorted([frame.y.idxmin(), frame.y.idxmax()], key=frame.y.get)
    frame.loc[[lowest, other], "y"] = frame.y.quantile(0.9), -999
    assert bad_rows(frame) == sorted([lowest, other])
    assert bad_rows(frame, real="-999") == [lowest]


@pytest.mark.parametrize(
    "values",
    [
        lambda x, rng: np.exp(2 * x.a + 1.2 * rng.normal(size=300)),
        lambda x, rng: rng.poisson(np.exp(4 * x.a - 6)),
        lambda x, rng: x.a + 0.1 * rng.normal(size=300) + 80 * (x.c > 0.98),
    ],
    ids=["heavy tail", "mostly zero", "rare spike"],
)
def test_what_is_real_is_kept(x, rng, values):
    assert bad_rows(x.assign(y=values(x, rng))) == []


def test_hundreds_of_typos_in_a_long_table_are_all_found(rng):
    frame = pd.DataFrame(rng.random((30_000, 3)), columns=["a", "b", "c"])
    frame["y"] = 100 + 60 * frame.a + 40 * np.sin(3 * frame.b) + rng.normal(size=len(frame))
    frame.loc[::100, "y"] *= 1000
    assert bad_rows(frame) == list(range(0, len(frame), 100))


def test_a_row_that_lacks_an_input_is_not_blamed(x):
    frame = x.assign(y=100 * x.a + x.b)
    frame.loc[frame.a.nlargest(2).index[1], "a"] = np.nan
    assert bad_rows(frame) == []


def test_a_spike_in_a_series_goes_with_its_lags_and_a_step_stays(rng):
    level = rng.normal(size=300).cumsum() + 60 * (np.arange(300) > 200)
    frame = pd.DataFrame({"t": np.arange(300), "y": level})
    frame.loc[100, "y"] += 70
    data = prepared(frame, time_column="t", lags="1,3")
    assert [cell.row for cell in data.bad_cells] == [101]
    assert data.source_rows[np.isnan(data.y[:, 0])].tolist() == [100, 101, 103]


def test_no_horizon_of_a_training_row_reaches_the_test(tmp_path):
    frame = pd.DataFrame({"t": np.arange(200), "y": np.arange(200) + np.sin(np.arange(200))})
    frame[150:].to_csv(tmp_path / "test.csv", index=False)
    for table, test in (
        (frame, {"test_size": 0.25}),
        (frame[:150], {"test": tmp_path / "test.csv"}),
    ):
        data = prepared(table, time_column="t", horizon="1,5", **test)
        assert np.nanmax(data.y[data.split.development]) < data.x[data.split.test].min() + 0.1
