"""Roles, blocks, limits and excluded cells: what preparation may infer, and what it must not."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.errors import InputError

build_clean_table = runpy.run_path(Path(__file__).with_name("clean_tables.py"))["build_clean_table"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def prepare_table(frame, **options):
    return prepare(frame, DataOptions(**{"targets": "y"} | options))


def get_roles(data):
    return {column.name: column.role for column in data.columns}


def build_design(rng, repeats=1):
    """Return a shuffled 3 x 3 x 3 factorial, and its noise-free response."""
    design = pd.DataFrame([*product([-1.0, 0, 1], repeat=3)] * repeats, columns=[*"abc"])
    design = design.sample(frac=1, random_state=rng).reset_index(drop=True)
    return design, 50 + 6 * design.a - 4 * design.b**2 + 3 * design.a * design.c


def test_under_one_percent_of_clean_tables_lose_a_cell_a_column_or_a_part_of_their_range():
    def has_loss(table):
        data = prepare_table(table)
        [output], features = data.schema.outputs, data.schema.features
        is_clipped = any(np.isfinite([each.low, each.high]).any() for each in features)
        is_capped = np.isfinite(output.high) or output.low > table.y.min()
        return bool(data.bad_cells or data.dropped or is_clipped or is_capped)

    assert len([seed for seed in range(1000, 1200) if has_loss(build_clean_table(seed))]) < 2


@pytest.mark.parametrize(
    "names", [("StdOrder", "RunOrder", "PtType"), ("Std", "Run", "Space Type")]
)
def test_the_bookkeeping_columns_of_design_software_are_no_inputs(rng, names):
    design, truth = build_design(rng)
    standard_order = design.sort_values([*"cba"]).index.argsort() + 1
    extra = standard_order, design.index + 1, (design != 0).sum(axis=1)
    table = design.assign(**dict(zip(names, extra, strict=True)), y=truth + rng.normal(size=27))
    assert prepare_table(table).schema.inputs == [*"abc"]


def test_a_run_number_with_drift_is_a_block_and_another_counter_is_a_question(rng):
    x = pd.DataFrame(rng.random((40, 2)), columns=["a", "b"])
    truth, count = 10 + 5 * x.a + 3 * x.b, np.arange(1, 41)
    table = x.assign(y=truth + 0.06 * (count - 20.5) + rng.normal(0, 0.4, 40))
    data = prepare_table(table.assign(run=count))
    assert get_roles(data)["run"] == "block" and data.schema.inputs == ["a", "b"]
    assert (data.y[:, 0] - truth).std() < 0.45 < 0.7 < (table.y - truth).std()
    with pytest.raises(InputError, match=r"--inputs.*--block cycle"):
        prepare_table(table.assign(cycle=count))
    assert "cycle" in prepare_table(table.assign(cycle=count), inputs="a,b,cycle").schema.inputs


@pytest.mark.parametrize(
    ("name", "levels", "options"),
    [
        ("Block", [1, 2], {}),
        ("Date", ["2026-03-02", "2026-03-03"], {}),
        ("lot", [*"PQ"], {"block": "lot"}),
    ],
)
def test_a_blocks_effect_is_averaged_out(rng, name, levels, options):
    design, truth = build_design(rng, repeats=2)
    is_second = design.index >= 27
    table = design.assign(y=truth + 4 * is_second + rng.normal(0, 0.3, 54))
    data = prepare_table(table.assign(**{name: np.take(levels, is_second * 1)}), **options)
    assert get_roles(data)[name] == "block" and data.schema.inputs == [*"abc"]
    assert abs(data.y[:, 0] - truth - 2).max() < 1.1
    np.testing.assert_array_equal(data.measured[:, 0], table.y)


def test_blocks_do_not_take_the_noise_with_them(rng):
    def measure_noise(_):
        table = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"]).assign(lot=np.arange(60) // 3)
        noise = rng.normal(size=60)
        table["y"] = 20 * table.a + rng.normal(0, 2, 20).repeat(3) + noise
        return (prepare_table(table, block="lot").y[:, 0] - 20 * table.a).std() / noise.std()

    assert 1 < np.mean([*map(measure_noise, range(8))]) < 1.4


def test_unlabelled_replicates_stay_on_one_side(rng):
    samples = np.repeat(rng.random((150, 4)), 4, axis=0) + rng.normal(0, 0.004, (600, 4))
    table = pd.DataFrame(samples, columns=[*"abcd"]).assign(y=rng.normal(size=150).repeat(4))
    table = table.sample(frac=1, random_state=0)
    split, sample_of_row = prepare_table(table).split, table.index.to_numpy() // 4
    for train, held_out in [(split.development, split.test), *split.folds]:
        assert len(held_out) and not {*sample_of_row[train]} & {*sample_of_row[held_out]}


def test_a_trend_towards_zero_gets_no_floor_and_a_series_that_rests_there_does(rng):
    steps, dates = np.arange(200), pd.date_range("2026-01-01", periods=200)

    def get_floor(values):
        return (
            prepare_table(pd.DataFrame({"date": dates, "y": values}), lags="1,2")
            .schema.outputs[0]
            .low
        )

    assert get_floor(31 - 0.15 * steps + rng.normal(0, 0.2, 200)) == -np.inf
    assert get_floor(np.sin(steps / 3).clip(0)) == 0


@pytest.mark.parametrize("is_real", [True, False])
def test_a_far_input_is_clipped_only_if_its_target_is_ordinary(rng, is_real):
    dose = rng.random(250)
    y = 3 * dose + rng.normal(0, 0.05, 250)
    dose[:2] = 20, 25
    y[:2] = 3 * dose[:2] if is_real else y[:2]
    data = prepare_table(pd.DataFrame({"dose": dose, "y": y}), test_size=0)
    assert (data.x.max() == 25) == is_real and not data.bad_cells


def test_a_forecast_has_calendar_inputs_and_names_its_steps(rng):
    table = pd.DataFrame(
        {"time": pd.date_range("2026-01-01", periods=600, freq="h"), "y": rng.random(600)}
    )
    inferred, named = (
        prepare_table(table, lags="24,168", horizon=24, time_column=name) for name in (None, "time")
    )
    assert inferred.schema == named.schema and any(f.wave for f in inferred.schema.features)
    assert any("predicts t from t-47, t-191" in note for note in inferred.notes)
    assert not any(f.wave for f in prepare_table(table.assign(a=table.y**2)).schema.features)


@pytest.mark.parametrize("time_column", [None, "Date,Hour"])
@pytest.mark.parametrize("format_hour", [lambda hour: hour + 1, lambda hour: f"{hour:02}:30"])
def test_a_date_and_an_hour_make_one_time(rng, time_column, format_hour):
    times = pd.date_range("2026-01-01", periods=240, freq="h")
    table = pd.DataFrame({"Date": times.strftime("%Y-%m-%d"), "Hour": times.hour.map(format_hour)})
    table["y"] = np.arange(240.0)
    data = prepare_table(table, lags="1,24", time_column=time_column, calendar=False)
    np.testing.assert_array_equal(data.y - data.x, np.tile([1, 24], (216, 1)))
    assert data.schema.encode(data.schema.with_future(table)).x[-1].tolist() == [239, 216]


def test_rows_are_flagged_between_few_levels_and_beyond_a_sparse_outputs_rows(rng):
    design, truth = build_design(rng)
    flags = (
        prepare_table(design.assign(y=truth))
        .schema.encode({"a": [0, 0.5], "b": [1, 1], "c": [1, 1]})
        .flags
    )
    assert flags.tolist() == ["", "a lies between the table's only levels"]
    x = np.linspace(0, 10, 60)
    table = pd.DataFrame({"x": x, "y": x, "z": np.where(x < 4, x, np.nan)}).sample(
        frac=1, random_state=0
    )
    flags = prepare_table(table, targets="y,z").schema.encode({"x": [3, 6, 10]}).flags
    assert flags.tolist() == ["", *["x is outside the range in which z was measured"] * 2]


def test_inspect_names_blocks_and_derived_inputs(rng, tmp_path, swarmfit):
    design, truth = build_design(rng)
    table = design.assign(dose=10**design.a, Block=design.index % 2, y=truth)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    found = swarmfit("inspect", path, "--targets", "y", "--json").json
    assert (found["blocks"], found["derived"]) == (["Block"], ["dose from a"])
    assert "Derived: dose from a" in swarmfit("inspect", path, "--targets", "y").out


def test_a_test_file_needs_no_block_and_may_have_a_date_and_an_hour(rng, tmp_path):
    design, truth = build_design(rng)
    (design + 0.1).assign(y=truth).to_csv(path := tmp_path / "test.csv", index=False)
    data = prepare_table(
        design.assign(y=truth + design.index % 2, Block=design.index % 2), test=path
    )
    np.testing.assert_allclose(data.y[data.split.test, 0], truth, atol=0.2)
    times = pd.date_range("2026-01-01", periods=240, freq="h")
    log = pd.DataFrame(
        {"Date": times.strftime("%Y-%m-%d"), "Hour": times.hour, "y": rng.random(240)}
    )
    log[192:].to_csv(path, index=False)
    assert len(prepare_table(log[:192], lags=1, test=path).split.test) == 48
