import numpy as np
import pandas as pd
import pytest

from orchestrator import load_result
from orchestrator.data.example import TARGETS, example_table

pytestmark = pytest.mark.drawn

HOSTILE = ["强度 (MPa)", "<img src=x onerror=alert(1)>", "</svg></script>\"'&amp;{{7*7}}"]


def in_first_screen(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] + box["height"] <= page.viewport_size["height"]


def chart_titles(page):
    return set(page.locator("svg > title").all_text_contents())


def test_a_sweep_shows_its_verdict_first_and_every_chart_after(report_of, visit):
    path = report_of(example_table(300), trials=60, targets=TARGETS)
    page, summary = visit(path), load_result(path.parent).summary
    for part in ("#errors table", "#model", "#split", "#diagnoses"):
        assert in_first_screen(page, part)
    for row, target in zip(page.locator("#errors tbody tr").all(), TARGETS, strict=True):
        name, _, rmse, interval, *baselines = row.locator("th, td").all_inner_texts()
        shown = [float(t.replace(",", "")) for t in (rmse, *interval.split(" to "), *baselines[:2])]
        expected = [summary["test"][target]["rmse"], *summary["test_intervals"][target]["rmse"]]
        expected += [summary["baselines"][line][target]["rmse"] for line in ("mean", "linear")]
        assert (name, shown) == (target, pytest.approx(expected, rel=0.01))
    assert chart_titles(page) >= {
        *TARGETS,
        *("Spread over seeds", "Error against hidden size", "Search progress"),
        *("Swarm fitness", "Swarm diversity", "Refiner", "Worker use: 2.0 busy on average"),
    }
    assert page.locator("#predictions svg").first.locator("use[style*=fill-opacity]").count() == 60
    assert "it <b>diverged</b>" in page.inner_text("#failures")
    assert not page.is_visible("#importance")
    page.click("#tuning > summary")
    assert "temperature_C" in page.inner_text("#importance")
    assert "fit(table, config=" in page.inner_text("#repeat")
    assert "numpy" in page.inner_text("#repeat")


def test_the_leaderboard_sorts_as_numbers_with_empty_cells_last(report_of, visit):
    page = visit(report_of(example_table(100), trials=40, targets=TARGETS))
    page.click("#tuning > summary")

    def column(heading, position):
        page.get_by_role("button", name=heading).click()
        return page.locator(f"#leaderboard td:nth-child({position})").all_inner_texts()

    assert column("Trial", 1) == [str(number) for number in range(40)]
    column("Score", 3)
    falling = column("Score", 3)
    scores = [float(cell) for cell in falling[: falling.index("–")]]
    assert scores == sorted(scores, reverse=True)
    assert len(scores) + falling.count("–") == 40


def test_names_stay_text(report_of, visit):
    names = dict(zip([*TARGETS, "flow_L_min"], [*HOSTILE, "<b>流量</b>" + "x" * 300], strict=True))
    page = visit(report_of(example_table(100).rename(columns=names), trials=12, targets=HOSTILE))
    assert set(HOSTILE) <= chart_titles(page)
    assert page.locator("#errors tbody th").first.inner_text() == HOSTILE[0]
    page.click("#tuning > summary")
    for part in ("#importance", "#effects", "#profiler", "#methods"):
        assert "<b>流量</b>" in page.inner_text(part)
    assert page.locator("#profile .output bdi").all_text_contents() == HOSTILE
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert page.evaluate("document.documentElement.scrollWidth") == 1280


def test_one_job_with_no_swarm_and_no_test_rows_claims_nothing_it_lacks(report_of, visit):
    space = {"swarm": "none", "epochs": 0}
    page = visit(report_of(example_table(100), space=space, targets=TARGETS, test_size=0))
    assert "optimistic" in page.inner_text("#errors h2")
    assert "No better than the linear baseline" in page.inner_text("#diagnoses")
    assert not page.locator("#leaderboard, #influence, #search").count()
    assert "Swarm fitness" not in chart_titles(page)


def test_ordered_rows_are_drawn_over_time(report_of, visit):
    frame = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=300)})
    frame["level"] = np.sin(np.arange(300) / 9)
    page = visit(report_of(frame, targets="level", time_column="day", lags="1,2"))
    assert "Persistence" in page.inner_text("#errors thead")
    assert "Oct" in page.locator("#predictions svg").first.text_content()


@pytest.mark.slow
def test_sixteen_outputs_many_rows_and_many_trials_stay_small(report_of, visit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3))
    frame = pd.DataFrame(np.c_[x, np.tanh(x @ rng.normal(size=(3, 16)))]).add_prefix("c")
    path = report_of(frame, trials=1500, targets="4-19", split="ordered")
    assert path.stat().st_size < 3_000_000
    page = visit(path)
    assert in_first_screen(page, "#errors table")
    assert "drawn at random, of the 4,000" in page.inner_text("#predictions")
