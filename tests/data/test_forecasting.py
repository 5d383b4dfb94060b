import numpy as np
import pandas as pd
import pytest

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.data.read.dates import times
from orchestrator.errors import InputError
from orchestrator.model.reading import read_for


def series(rows=400):
    """Each value tells which row it came from."""
    step = np.arange(rows)
    at = pd.date_range("2024-01-01", periods=rows, freq="h")
    return pd.DataFrame({"at": at, "u": step + 0.25, "y": step + 0.5})


def prepared(frame, **options):
    return prepare(frame, DataOptions(**{"targets": "y", "time_column": "at"} | options))


def names(data):
    return [feature.name for feature in data.schema.features]


def test_lags_count_back_from_the_horizon():
    data = prepared(series().sample(frac=1, random_state=0), lags="1,3", horizon=2, calendar=False)
    assert names(data) == ["y[t-2]", "y[t-4]", "u[t-2]", "u[t-4]"]
    np.testing.assert_array_equal(data.y - data.x, np.tile([2, 4, 2.25, 4.25], (396, 1)))
    np.testing.assert_array_equal(data.persistence, data.y - 2)


def test_inputs_known_in_advance_are_not_lagged():
    data = prepared(series(), horizon=1, known="u", calendar=False)
    assert names(data) == ["y[t-1]", "u"]


def test_a_gap_separates_the_parts():
    split = prepared(series(), lags="1,6", horizon=3).split
    for early, late in [(split.development, split.test), *split.folds]:
        assert late.min() - early.max() == 9


def test_calendar_inputs_cover_only_cycles_seen_twice():
    assert names(prepared(series(100), lags=1))[2:] == ["at day sin", "at day cos"]
    data = prepared(series(600), lags=1)
    assert names(data)[4:] == ["at week sin", "at week cos", "at weekend"]
    at = pd.DatetimeIndex(data.time)
    np.testing.assert_allclose(data.x[:, 2], np.sin(at.hour / 24 * 2 * np.pi), atol=1e-9)
    np.testing.assert_array_equal(data.x[:, -1], at.day_of_week >= 5)


def test_prediction_builds_the_same_lags_and_reaches_the_future():
    data = prepared(series(), lags="1,2", horizon=2)
    history = series()[-10:].copy()
    history.iloc[-3:, 1:] = np.nan
    encoded = data.schema.encode(history[::-1])
    assert encoded.usable[::-1].tolist() == [False] * 3 + [True] * 6 + [False]
    assert encoded.flags[0] == "too little history: nothing measured 2 hours earlier"
    np.testing.assert_array_equal(encoded.x[::-1][3:9], data.x[-7:-1])


def test_each_group_is_its_own_series():
    other = series().assign(y=lambda frame: frame.y + 1000, site="B")
    data = prepared(pd.concat([series().assign(site="A"), other]), lags=1, group="site")
    np.testing.assert_array_equal(data.x[:, :1], data.y - 1)
    assert data.time[data.split.development].max() < data.time[data.split.test].min()


def test_a_missing_target_keeps_its_place_in_time():
    frame = series()
    frame.loc[50, "y"] = np.nan
    data = prepared(frame, lags=1)
    assert len(data.y) == 397
    np.testing.assert_array_equal(data.persistence, data.y - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"lags": 1, "split": "random"}, "own future"), ({"lags": 999}, "too little history")],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        prepared(series(), **options)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d 00:00", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y 12:00 AM", "%d-%b-%y",
     "%B %d, %Y", "%Y年%m月%d日", "%Y-%m-%d,一", "%Y-%m-%dT01:00:00+01:00", "%Y%m%dT000000",
     "%Y%m%dT0100+0100", "%Y%m%d_0000", "%a, %d %b %Y 08:00:00 GMT+08:00", "%d.%m.%Y, 00:00:00,0"],
)  # fmt: skip
def test_spellings_of_dates(spelling):
    days = pd.date_range("2024-01-30", periods=4)
    seconds = times(pd.Series(days.strftime(spelling)), ReadOptions())
    assert list(pd.to_datetime(seconds, unit="s")) == list(days)


def test_midnight_may_end_the_day():
    assert (
        np.diff(times(pd.Series(["31.01.2024 23:00 PM", "31.01.2024 24:00"]), ReadOptions()))
        == 3600
    )


def test_doubtful_dates_need_their_order():
    column = pd.Series(["01/02/2024", "01/03/2024"])
    with pytest.raises(InputError, match="--date-order"):
        times(column, ReadOptions())
    for order, days in (("mdy", 1), ("dmy", 29)):
        assert np.diff(times(column, ReadOptions(date_order=order))) == days * 86400


def test_mixed_series_are_refused_without_their_group():
    with pytest.raises(InputError, match="--group"):
        prepared(pd.concat([series(), series()]), lags=1)


def test_a_test_file_continues_the_history(tmp_path):
    series()[300:].to_csv(tmp_path / "later.csv", index=False)
    data = prepared(series()[:300], lags=1, test=tmp_path / "later.csv")
    assert data.x[data.split.test, 0].tolist() == list(series().y[299:399])


def test_the_calendar_follows_the_wall_clock():
    column = pd.Series(["2024-03-31 1:30 PM -02:30"])
    utc, wall = (times(column, ReadOptions(), local=local)[0] % 86400 for local in (False, True))
    assert (utc / 3600, wall / 3600) == (16, 13.5)


@pytest.mark.parametrize("row", [0, 50])
def test_a_wild_target_is_clipped_where_it_comes_back_as_a_lag(row):
    frame = series()
    frame.loc[row, "y"] = 1e9
    data = prepared(frame, lags=1)
    assert max(data.x.max(), data.y.max()) < 400


def sites(label="site_id", names=range(12), stagger="0s"):
    """Each site's values tell the site and the day."""
    days = pd.date_range("2024-01-01", periods=100)
    return pd.concat(
        pd.DataFrame(
            {"at": days + n * pd.Timedelta(stagger), label: name, "y": np.arange(100)}
        ).assign(y=lambda frame, n=n: frame.y + 1000.5 * n)
        for n, name in enumerate(names)
    ).reset_index(drop=True)


@pytest.mark.parametrize(
    "frame",
    [
        sites(),
        sites().sort_values("at"),
        sites().sample(frac=1, random_state=0),
        sites("region", ["EU", "NA", "AS"]),
        sites("station", range(3)),
        sites("plant", ["north", "south"], stagger="7min"),
    ],
)
def test_the_series_are_found_without_being_named(frame):
    data = prepared(frame, time_column=None, lags="1,2", calendar=False)
    np.testing.assert_array_equal(data.y - data.x, np.tile([1, 2], (len(data.y), 1)))
    assert len(data.y) == len(frame) * 0.98


@pytest.mark.parametrize(
    "frame",
    [
        sites("unit"),
        sites().drop(columns="site_id"),
        sites().drop(columns="at"),
        sites("plant", "abc").sort_values("at", kind="stable").drop(columns="at"),
    ],
)
def test_series_that_cannot_be_lined_up_are_refused(frame):
    with pytest.raises(InputError, match="--group"):
        prepared(frame, time_column=None, lags="1,2")


def test_one_series_with_a_category_is_not():
    frame = series().assign(shift=["early", "late"] * 200)
    frame["y"] += 100 * (frame["shift"] == "late")
    assert prepared(frame, lags=1).schema.group is None


CLOCKS = {
    "hours": pd.date_range("2024-01-01", periods=200, freq="h"),
    "months": pd.date_range("2001-01-01", periods=200, freq="MS"),
    "month ends": pd.date_range("2001-01-31", periods=200, freq="ME"),
    "working days": pd.bdate_range("2024-01-01", periods=200),
    "office hours": pd.date_range("2024-01-01 09:00", periods=200, freq="bh"),
    "local days": pd.date_range("2024-01-01", periods=200, tz="Europe/Berlin"),
    "text with a zone": pd.date_range("2024-01-01", periods=200, freq="h").strftime("%FT%T+08:00"),
    "day first": pd.date_range("2024-01-01", periods=200).strftime("%d/%m/%Y"),
    "digits": pd.date_range("2024-01-01", periods=200).strftime("%Y%m%d").astype(int),
    "numbers": np.arange(200) / 10,
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_lags_follow_the_clock(clock):
    frame = pd.DataFrame({"at": CLOCKS[clock], "y": np.arange(200) + 0.5})
    data = prepared(frame.drop(range(60, 72)), lags="1,24", calendar=False)
    np.testing.assert_array_equal(data.y - data.x, np.tile([1, 24], (200 - 12 - 24 - 13, 1)))
    sparse = data.schema.encode(frame[::6])
    assert not sparse.usable.any()
    assert "nothing measured" in sparse.flags[-1]


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_future_gets_its_time(clock):
    frame = pd.DataFrame({"at": CLOCKS[clock], "y": np.arange(200) + 0.5})
    schema = prepared(frame, lags="1,2", horizon=3).schema
    future = schema.dated(schema.with_future(frame[:-3]))
    np.testing.assert_allclose(*(times(each["at"], ReadOptions()) for each in (future, frame)))
    np.testing.assert_allclose(schema.encode(future).x, schema.encode(frame).x, atol=1e-9)


def test_dates_saved_as_numbers_are_the_same_dates():
    frame = series(600).rename(columns={"at": "date"})
    clean = prepared(frame, time_column="date", lags=1)
    serials = (frame.date - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
    for numbers in (serials, frame.date.dt.strftime("%Y%m%d%H").astype(int)):
        data = prepared(frame.assign(date=numbers), time_column="date", lags=1)
        np.testing.assert_allclose(data.x, clean.x, atol=1e-6)
    with pytest.raises(InputError, match="held dates in training"):
        clean.schema.encode(frame.assign(date=np.arange(600)))


def test_finer_rows_and_jitter_still_find_their_lags():
    schema = prepared(series(), lags=1, calendar=False).schema
    at = pd.date_range("2024-06-01", periods=40, freq="15min")
    encoded = schema.encode(pd.DataFrame({"at": at, "u": 0.0, "y": np.arange(40.0)}))
    assert list(encoded.x[encoded.usable, 0]) == list(range(36))
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-200, 200, 400), unit="s")
    assert schema.encode(series().assign(at=series()["at"] + jitter)).usable.sum() == 399


def test_uneven_times_count_rows_but_not_across_a_long_break():
    hours = np.random.default_rng(0).uniform(1, 9, 400)
    hours[200] = 5000
    frame = series().assign(at=pd.Timestamp("2024") + pd.to_timedelta(hours.cumsum(), unit="h"))
    assert len(prepared(frame, lags="1,2").y) == 396
    assert len(prepared(frame, lags="1,2", clock=False).y) == 398


def test_several_series_are_not_mixed_by_a_model_of_one():
    schema = prepared(series(), lags=1).schema
    assert not schema.encode(pd.concat([series(), series().assign(y=0)])).usable.any()


@pytest.mark.parametrize(
    ("columns", "sep", "appended"),
    [
        (["u", "y"], ",", ",\n"),
        (["u", "y"], ";", ";\r\n;\r\n;\r\n"),
        (["y"], ",", "\n"),
        (["at", "u", "y"], ",", ",,\n"),
        (["at", "u", "y"], ",", "2024-01-17 16:00\n"),
        (["at", "u", "y"], "\t\t", "2024-01-17 16:00\t\t\n"),
    ],
)
def test_an_appended_row_is_a_forecast(tmp_path, columns, sep, appended):
    text = series()[columns].to_csv(index=False).replace(",", sep)
    (tmp_path / "past.csv").write_text(text)
    (tmp_path / "next.csv").write_text(text + appended, newline="")
    schema = prepared(tmp_path / "past.csv", time_column=None, lags=1).schema
    assert len(read_for(schema, tmp_path / "past.csv").frame) == 400
    encoded = schema.encode(read_for(schema, tmp_path / "next.csv").frame)
    assert (len(encoded.x), encoded.usable[-1], encoded.x[-1, 0]) == (401, True, 399.5)
