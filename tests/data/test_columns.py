import json

import numpy as np
import pandas as pd
import pytest

from orchestrator.config.data import DataOptions
from orchestrator.data.example import TARGETS, example_table
from orchestrator.data.prepare.dataset import prepare
from orchestrator.data.read.columns import resolve
from orchestrator.errors import InputError

ROWS = 300


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    a, b = random.normal(50, 5, (2, ROWS))
    return pd.DataFrame({"a": a, "b": b, "y": a + b + random.normal(size=ROWS)})


def prepared(frame, **options):
    return prepare(frame, DataOptions(**{"targets": "y"} | options))


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("Load (kW),3", ["Load (kW)", "3"]),
        (" load(KW) ", ["Load (kW)"]),
        ("2-4", ["3", "a,b", "a"]),
        ("a,b", ["a,b"]),
        ("b,a,b,1", ["b", "a,b", "Load (kW)"]),
    ],
)
def test_names_positions_and_ranges(wanted, found):
    assert resolve(["Load (kW)", "3", "a,b", "a", "b"], [wanted], "--inputs") == found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "yeild"}, "no column 'yeild'. Did you mean 'yield'"),
        ({"targets": "9"}, "positions 1-5"),
        ({"classes": "y"}, "Target 'y' has 300 different values"),
        ({"classes": "kind"}, "--classes names 'kind', but is for targets"),
        ({"bounds": "a=0:1"}, "--bounds is for targets"),
        ({"bounds": "y=0:1"}, "--bounds leaves out most values of 'y'"),
        ({"inputs": "a,y"}, "'y' cannot be a target and"),
        ({"drop": "a,b,kind,yield"}, "No column is left"),
        ({"group": "a,b"}, "takes one column"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(InputError, match=message):
        prepared(frame.assign(kind=["p", "q"] * 150, **{"yield": frame.b**2}), **options)


def test_useless_columns_are_dropped_with_the_reason(frame):
    frame = frame.assign(
        run=np.arange(ROWS),
        label=[f"S{n}" for n in range(ROWS)],
        same=frame.a,
        fixed=3,
        blank=np.nan,
        whole=np.random.default_rng(0).permutation(10**6)[:ROWS],
    )
    data = prepared(frame)
    assert data.schema.inputs == ["a", "b", "whole"]
    assert {name: reason[:5] for name, reason in data.dropped.items()} == {
        "run": "an ID",
        "label": "an ID",
        "same": "dupli",
        "fixed": "const",
        "blank": "empty",
    }
    assert prepared(frame, inputs="run,a").schema.inputs == ["run", "a"]


def test_categories_get_a_feature_per_level(frame):
    data = prepared(
        frame.assign(kind=[" p", "q", None] * 100, code=[2, 4] * 150), categorical="code"
    )
    assert [f.name for f in data.schema.features[2:]] == ["kind=p", "kind=q", "code=2", "code=4"]
    assert data.x[:3, 2:].tolist() == [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]


def test_too_many_categories():
    frame = pd.DataFrame({"code": np.arange(6000) // 3, "y": np.arange(6000) % 7})
    with pytest.raises(InputError, match="categories; the limit is 1,000"):
        prepared(frame, categorical="code")


def test_a_word_among_numbers_never_makes_categories(frame):
    frame["a"] = frame.a.astype(object).mask(frame.index == 7, "<0.1")
    with pytest.raises(InputError, match=r"'a' looks numeric, but data row 8 holds '<0\.1'"):
        prepared(frame)
    assert prepared(frame, missing="<0.1").x.shape == (ROWS, 2)
    assert prepared(frame, drop="a").x.shape == (ROWS, 1)


def test_missing_inputs_are_filled_and_missing_targets_left_out(frame):
    frame.loc[:9, "y"] = np.nan
    frame.loc[10:19, "a"] = [np.nan, np.inf] * 5
    data = prepared(frame)
    np.testing.assert_array_equal(data.y[:, 0], frame.y[10:])
    assert "Left out 10 rows with a missing 'y'." in data.notes
    training = frame.a.iloc[data.source_rows[data.split.development]]
    np.testing.assert_allclose(data.x[:10, 0], training[np.isfinite(training)].median())
    assert [column.missing for column in data.columns] == [10, 0, 10]


@pytest.mark.parametrize("column", ["a", "y"])
@pytest.mark.parametrize("code", [-200, -9999, 999.9, -99])
def test_a_stand_in_stops_the_run_until_settled(frame, column, code):
    frame.loc[::20, column] = code
    with pytest.raises(InputError, match=f"'{column}' holds {code} .*--missing.*--real"):
        prepared(frame)
    missing, real = prepared(frame, missing=code), prepared(frame, real=code)
    assert code not in np.c_[missing.x, missing.y]
    assert (np.c_[real.x, real.y] == code).sum() == 15


def test_honest_extremes_are_left_alone():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "dose": random.choice([0.1, 1, 10, 100, 1000], 1000),
            "capped": np.minimum(random.exponential(60, 1000), 99),
            "off": random.normal(900, 5, 1000) * (random.random(1000) < 0.8),
            "rare": random.random(1000) < 0.01,
            "y": random.lognormal(0, 2, 1000).round(),
        }
    )
    data = prepared(frame)
    np.testing.assert_array_equal(np.c_[data.x, data.y], frame.astype(float))
    assert data.notes == []


def test_a_wild_input_is_clipped(frame):
    frame.loc[5, "a"] = 5e7
    data = prepared(frame, test_size=0)
    assert data.x[5, 0] == data.schema.features[0].high == frame.a.drop(5).max()
    assert data.schema.features[0].low == -np.inf
    assert "50000000" in data.notes[0]


def test_a_wild_target_leaves_training_but_not_the_test(frame):
    split = prepared(frame).split
    frame.loc[[split.development[0], split.test[0]], "y"] = 1e9
    data = prepared(frame)
    assert np.nanmax(data.y[data.split.development]) < 200
    assert data.y[data.split.test[0], 0] == 1e9
    assert np.isnan(data.y).sum() == 1
    assert "1000000000" in data.notes[0]


def test_a_give_away_input_is_pointed_out(frame):
    assert prepared(frame).notes == []
    assert "'leak' nearly determines 'y'" in prepared(frame.assign(leak=frame.y**3)).notes[0]


def test_nothing_is_fitted_on_test_rows(frame):
    frame["kind"] = ["p", "q"] * 150
    before = prepared(frame)
    test = before.split.test
    frame.loc[test] = frame.loc[test].assign(a=test * 1e6, kind="r", y=-9999.0)
    after = prepared(frame)
    assert after.schema == before.schema
    np.testing.assert_array_equal(after.split.test, test)
    rest = before.split.development
    np.testing.assert_array_equal(np.c_[after.x, after.y][rest], np.c_[before.x, before.y][rest])


def test_the_fingerprint_names_the_changed_column_and_ignores_the_format(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    before = prepared(tmp_path / "t.csv").fingerprint
    frame.loc[3, "b"] += 1
    after = prepared(frame).fingerprint
    assert [part for part in before if before[part] != after[part]] == ["column b"]


def test_the_example_prepares_cleanly():
    data = prepare(example_table(), DataOptions(targets=TARGETS))
    assert (data.x.shape, data.y.shape, data.notes) == ((1000, 6), (1000, 3), [])
    assert data.y.std(axis=0).max() > 1000 * data.y.std(axis=0).min()
    described = json.loads(json.dumps(data.describe(), allow_nan=False))
    assert (described["rows"], described["split"], described["targets"]) == (
        1000,
        "random",
        TARGETS,
    )


def test_inspecting_needs_no_targets():
    assert len(prepare(example_table(50), DataOptions()).describe()["inputs"]) == 9


def test_a_sensor_that_fails_only_in_the_test_rows_is_noticed(frame):
    failed = frame.index >= 290
    with pytest.raises(InputError, match="'a' holds -200 in 10 rows"):
        prepared(frame.assign(a=frame.a.mask(failed, -200)), split="ordered")
    notes = prepared(frame.assign(y=frame.y.mask(failed, -200)), split="ordered").notes
    assert notes[0].startswith("Target 'y' is -200 in a test row")


def test_names_alone_do_not_make_an_id(frame):
    codes = np.random.default_rng(0).integers(0, 4, ROWS)
    data = prepared(frame.assign(NO=(frame.a * 1000).round(), mould_id=codes))
    assert [feature.kind for feature in data.schema.features] == ["number"] * 3 + ["category"] * 4


@pytest.mark.parametrize("column", ["a", "y"])
def test_numbers_too_large_to_square_are_refused(frame, column):
    frame[column] *= 1e120
    with pytest.raises(InputError, match=f"'{column}' holds a number of size"):
        prepared(frame)
