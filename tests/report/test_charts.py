from xml.etree import ElementTree

import numpy as np
import pytest

from orchestrator.records.jobs import JobSpan, Trial
from orchestrator.report import search
from orchestrator.report.charts import MAIN, Axis, Chart, Series
from orchestrator.report.drawing import figure
from orchestrator.report.influence import influences
from trainers.families.catalogue import settings_for


def test_a_figure_is_valid_xml_whatever_its_names_and_values():
    name = "<&>\x00\x1b温度 $a$"
    series = [Series("points", [0, 1, 2, 3], [0, np.nan, np.inf, 1], name)]
    charts = [Chart(name, Axis(name), Axis(name, log=True), part) for part in (series, [])]
    root = ElementTree.fromstring(figure(charts))
    dots = [use for use in root.findall(".//{*}use") if MAIN in use.get("style", "")]
    assert len(dots) == 3  # two finite points, and the legend's
    assert "<&>  温度 $a$" in [text.text for text in root.findall(".//{*}text")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "axis", [Axis(""), Axis("", log=True), Axis("", whole=True), Axis("", dates=True)]
)
@pytest.mark.parametrize(
    "values",
    [[], [np.nan], [0], [18_000], [1e-200, 1e150], [-1e100, 1], [1e15, 1e15 + 1], [0, 2_932_896]],
)
def test_any_values_can_be_drawn(axis, values):
    chart = Chart("t", axis, axis, [Series("points", values, values)])
    assert ElementTree.fromstring(figure([chart])).find("{*}title").text == "t"


def test_the_setting_that_decides_the_ranking_comes_first_and_noise_gets_nothing():
    rng = np.random.default_rng(0)
    proposals = [
        {
            "decay": rng.random(),
            "noise": rng.random(),
            "kind": str(rng.choice(["a", "b"])),
            "one": 1,
        }
        for _ in range(400)
    ]
    proposals.sort(key=lambda p: abs(p["decay"] - 0.4) + 0.1 * (p["kind"] == "a"))
    decay, kind, noise = influences(proposals)
    assert [item.name for item in (decay, kind, noise)] == ["decay", "kind", "noise"]
    low, high = map(float, decay.best.split(" to "))
    assert low < 0.4 < high
    assert kind.best == "b"
    assert noise.share == 0
    assert influences(proposals[:5]) == []


def test_best_so_far_ignores_stopped_trials():
    results = [("failed", None), ("complete", 3), ("stopped", 1), ("complete", 2), ("complete", 4)]
    trials = [Trial(n, 0, settings_for(), {}, "", *result) for n, result in enumerate(results)]
    line = search.progress(trials, 3).series[0]
    assert list(zip(line.x, line.y, strict=True)) == [(1, 3), (3, 3), (3, 2), (4, 2), (4, 2)]


def test_worker_use_leaves_out_the_pause_before_a_resume():
    spans = [JobSpan("a", 0, 4), JobSpan("b", 0, 4), JobSpan("a", 9000, 4)]
    assert search.worker_use(spans).title == "Worker use: 1.5 busy on average"
