import numpy as np
import pandas as pd
import pytest

from orchestrator import load_model


def settings(page):
    fields = page.locator("#profile input[type=number], #profile select").all()
    read = "e => e.selectedOptions ? e.selectedOptions[0].text : e.valueAsNumber"
    return {each.get_attribute("aria-label"): each.evaluate(read) for each in fields}


def shown(page):
    """Each output's prediction, and then its bounds if it has any."""
    cells = page.locator("#profile .output > :first-child > :not(bdi)").all_inner_texts()
    return [float(part.replace(",", "")) for cell in cells if cell for part in cell.split(" to ")]


def test_sliders_give_what_predict_gives(report_of, visit):
    rng = np.random.default_rng(0)
    x = pd.DataFrame((100 * rng.dirichlet([3, 3, 3], 200)).round(2), columns=[*"abc"])
    x["resin"], x["heat"] = rng.choice(["A", "B"], 200), rng.integers(20, 90, 200)
    y = x.a * x.heat / 50 + 9 * (x.resin == "B") + rng.normal(size=200)
    table = x.assign(y=y, verdict=np.where(x.b > 30, "pass", "fail"))
    path = report_of(table, targets=["y", "verdict"])
    page, model, seen = visit(path), load_model(path.parent), []

    def check():
        row = settings(page)
        answer = model.predict(row, interval=0.9, flags=True).iloc[0]
        expected = answer[["y", "y_low", "y_high", "verdict=pass"]].tolist()
        assert shown(page) == pytest.approx(expected, rel=6e-4)
        assert row["a"] + row["b"] + row["c"] == pytest.approx(100)
        assert bool(page.inner_text("#profile .warn")) == ("warning" in answer)
        seen.append((answer["y"], page.locator("#profile .curve").first.get_attribute("points")))

    check()
    page.get_by_role("slider", name="heat").fill("80")
    check()
    page.get_by_role("slider", name="a", exact=True).fill("55")
    check()
    page.get_by_role("combobox", name="resin").select_option("AB"[settings(page)["resin"] == "A"])
    check()
    page.get_by_role("spinbutton", name="heat").fill("300")
    page.keyboard.press("Enter")
    check()
    assert "unlike the training rows" in page.inner_text("#profile .warn")
    assert (len({y for y, _ in seen}), settings(page)["a"]) == (5, 55)
    assert seen[0][1] != seen[1][1]


def test_a_model_that_holds_rows_stays_out_of_the_page(report_of, plant, visit):
    path = report_of(plant, space={"activation": "radial", "hidden": 200}, targets="7-9")
    assert "holds training rows" in visit(path).inner_text("#profiler")
    assert "NETWORKS" not in path.read_text("utf-8")
