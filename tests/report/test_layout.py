"""The report in a browser: long names, many inputs, a phone, paper, and what its charts reveal."""

import re

import numpy as np
import pandas as pd
import pytest

from orchestrator import explain, load_model, load_result
from orchestrator.report import drawing
from orchestrator.report.charts import Axis, Chart, Series


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def charts(monkeypatch):
    """Every chart that goes into a page."""
    drawn = []
    monkeypatch.setattr(
        "orchestrator.report.drawing.inline", lambda chart: drawn.append(chart) or ""
    )
    return drawn


def set_field(page, name, value):
    page.get_by_role("spinbutton", name=name, exact=True).fill(str(value))
    page.keyboard.press("Enter")


def get_field(page, name):
    return page.get_by_role("spinbutton", name=name, exact=True).input_value()


def get_prediction(page):
    return float(page.locator("#profile output").first.inner_text().replace(",", ""))


@pytest.mark.drawn
def test_plotted_points_are_rounded_to_half_a_point(rng):
    series = [Series(kind, rng.random(50), rng.random(50)) for kind in ("points", "line")]
    svg = re.sub(
        r"(?s)<defs>.*?</defs>", "", drawing.inline(Chart("t", Axis("x"), Axis("y"), series))
    )
    positions = re.findall(r"[\d.]+", " ".join(re.findall(r' (?:x|y|d)="([^"]*)"', svg)))
    assert len(positions) > 200 and all(2 * float(value) % 1 == 0 for value in positions)


@pytest.mark.drawn
def test_long_names_are_whole_in_the_page_and_in_figures(report_of, visit, rng):
    inputs = [f"Reactor jacket temperature zone {n} setpoint (degC)" for n in (1, 2, 3)]
    classes = [f"Rejected at the inspection of stage {n} for surface defects" for n in (1, 2, 3)]
    table = pd.DataFrame(rng.random((150, 3)), columns=inputs)
    table = table.assign(
        y=table.sum(axis=1), verdict=np.take(classes, (3 * table[inputs[0]]).astype(int))
    )
    path = report_of(table, targets=["y", "verdict"])
    page = visit(path)
    assert "…" not in page.inner_text("main") and all(
        c in page.inner_text(".confusion") for c in classes
    )
    assert page.inner_text(".likeliest").removeprefix("Likeliest verdict: ") in classes
    words = " ".join(re.findall(r">([^<]+)</text>", explain(path.parent).figures[0].read_text()))
    assert all(name in words for name in inputs)


def test_typed_shares_stay_as_typed(report_of, visit, rng):
    x = pd.DataFrame((100 * rng.dirichlet([3, 3, 3], 150)).round(1), columns=[*"abc"])
    page = visit(report_of(x.assign(y=x.a * x.b), targets="y"))
    for name, value in zip("abc", (50, 30, 20), strict=True):
        set_field(page, name, value)
    assert [get_field(page, name) for name in "abc"] == ["50", "30", "20"]


def test_the_profiler_knows_absence_log_scales_and_derived_inputs(report_of, visit, rng):
    x = pd.DataFrame({"dose": 10 ** rng.uniform(-5, 0, 150), "coded": rng.integers(-2, 3, 150)})
    x = x.assign(minutes=60 * 2.0**x.coded, salt=np.where(x.index % 3, rng.random(150), np.nan))
    path = report_of(x.assign(y=x.dose + x.coded + 9 * x.salt.isna()), targets="y")
    page = visit(path)
    page.get_by_role("slider", name="dose").fill("0.5")
    set_field(page, "coded", 1)
    page.get_by_role("combobox", name="salt is absent").select_option("absent")
    row = {"dose": float(get_field(page, "dose")), "coded": 1, "minutes": 120, "salt": None}
    assert 1e-3 < row["dose"] < 1e-2 and not page.get_by_role("slider", name="minutes").count()
    assert get_prediction(page) == pytest.approx(
        load_model(path.parent).predict(row).y[0], rel=1e-3
    )


def test_many_inputs_on_a_phone_and_on_paper(report_of, visit, rng):
    x = pd.DataFrame(rng.random((200, 22)) / 100).add_prefix("input ")
    page = visit(report_of(x.assign(y=100 * x.sum(axis=1)), targets="y"))
    page.set_viewport_size({"width": 390, "height": 800})
    field = page.get_by_role("spinbutton", name="input 21")
    before = float(field.input_value())
    field.press("ArrowUp")
    assert 0 < float(field.input_value()) - before < 0.001
    for element in (field, page.locator("#profile output")):
        assert 0 <= element.bounding_box()["x"] < 340
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(page.locator("#profile .ends small").all_inner_texts())
    page.set_viewport_size({"width": 718, "height": 1047})  # A4, within its margins
    page.emulate_media(media="print")
    page.locator(".band-grid").nth(1).wait_for()
    right_edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator("#errors td, #profile input").evaluate_all(right_edges)) <= 718
    assert page.get_by_role("spinbutton").count() == 22


def test_forecasts_are_drawn_per_series_at_the_predicted_local_time(report_of, charts, rng):
    times = pd.date_range("2026-01-01", periods=24 * 12, freq="h", tz="+08:00")
    times = times[(times.day != 11) | (times.hour < 12)]
    table = pd.DataFrame({"time": times.astype(str), "y": 1.0 * (times.hour == 6)})
    table = table.merge(pd.DataFrame({"site": ["north", "south"]}), how="cross")
    table["y"] += rng.normal(0, 0.01, len(table))
    report_of(table, targets="y", group="site", lags=1, horizon="1,3")
    panels = [chart for chart in charts if chart.x.dates and chart.y.label == "Value"]
    assert [chart.title for chart in panels] == [
        f"y+{n}, site {s}" for n in (1, 3) for s in ("north", "south")
    ]
    for chart in panels:
        actual = chart.series[0]
        assert chart.x.label == "time (UTC+08:00)" and np.isnan(actual.x).sum() == 1
        np.testing.assert_allclose(24 * (actual.x[actual.y > 0.5] % 1), 6)


def test_a_forecasts_calendar_is_set_and_explained_in_hours(report_of, visit, rng):
    times = pd.date_range("2026-01-01", periods=24 * 21, freq="h")
    load = 5 * np.cos((times.hour - 15) / 12 * np.pi) + 4 * (times.dayofweek >= 5)
    table = pd.DataFrame({"time": times, "a": rng.random(len(times)), "y": load})
    path = report_of(table, targets="y", time_column="time", space={"refiner": "lm"})
    page = visit(path)
    assert " sin" not in page.inner_text("#profiler") + page.inner_text("#effects")
    for name, value in (
        ("hour of the day", 6),
        ("day of the week (0 is Monday)", 5.25),
        ("a", 0.5),
    ):
        set_field(page, name, value)
    expected = load_model(path.parent).predict({"time": "2026-01-10 06:00", "a": 0.5}).y[0]
    assert get_prediction(page) == pytest.approx(expected, rel=1e-3)
    effect = explain(path.parent).effects["y"]["hour of the day"]
    assert effect.x[np.argmax(effect.y)] == pytest.approx(15, abs=1.5)


def test_each_diagnosis_names_its_rows_and_agrees_with_the_table(tmp_path, swarmfit):
    swarmfit("example", table := tmp_path / "designed.csv", "--designed")
    printed = swarmfit("fit", table, "--targets", "7-9", "--out", tmp_path / "out").out
    result = load_result(tmp_path / "out")
    assert (
        "On the validation rows, yield_fraction has R2" in printed and "mean baseline " in printed
    )
    claimed = re.findall(r"On (.*), the lead over the (\w+) baseline", printed)
    for name, unbeaten in result.conclusion.unbeaten.items():
        assert not any(
            t in named for named, baseline in claimed for t in unbeaten if baseline == name
        )


def test_the_page_lists_no_groups_labels_or_properties(report_of, rng):
    people = pd.DataFrame(rng.uniform(50, 99, (15, 3)).round(4), columns=["age", "mass", "pulse"])
    people["person"] = [f"person-{n}" for n in range(15)]
    table = people.merge(pd.DataFrame({"dose": [1, 2, 4, 8]}), how="cross")
    page = report_of(
        table.assign(y=table.age * table.dose), targets="y", group="person"
    ).read_text()
    assert "person-" not in page and not any(f"{mass}," in page for mass in people.mass)
