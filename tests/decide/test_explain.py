import matplotlib.image
import numpy as np
import pandas as pd
import pytest

from orchestrator import explain
from orchestrator.decide.factors import Factor
from orchestrator.decide.sentences import sentence


def test_shares_are_ishigamis_sobol_indices(fitted):
    x = pd.DataFrame(np.random.default_rng(0).uniform(-np.pi, np.pi, (1200, 3)), columns=[*"abc"])
    y = np.sin(x.a) * (1 + 0.1 * x.c**4) + 7 * np.sin(x.b) ** 2
    found = explain(fitted(x.assign(y=y), "y", {"hidden": 30, "epochs": 150, "decay": 1e-4}))
    effects = [found.effects["y"][name] for name in "abc"]
    assert [each.share for each in effects] == pytest.approx([0.314, 0.442, 0], abs=0.04)
    assert [each.total_share for each in effects] == pytest.approx([0.558, 0.442, 0.244], abs=0.04)
    assert effects[1].y == pytest.approx(7 * np.sin(effects[1].x) ** 2 - 3.5, abs=0.3)
    assert effects[2].sentence == "c changes y only together with a."
    [pair] = found.interactions["y"]
    true = np.outer(np.sin(pair.x), 1 + 0.1 * np.power(pair.y, 4)) + 3.5
    assert pair.inputs == ["a", "c"] and np.abs(pair.z - true).mean() < 0.3


def test_correlated_inputs_each_get_their_own_effect(fitted):
    """Averages over the rows would show y rising with v; the model is never asked far from them."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"u": (u := rng.random(400)), "v": u + rng.normal(0, 0.1, 400)})
    found = explain(fitted(x.assign(y=3 * x.u - x.v + 30 * (x.u - x.v) ** 3), "y"))
    slopes = {
        name: np.polyfit(e.x[2:-2], e.y[2:-2], 1)[0] for name, e in found.effects["y"].items()
    }
    assert slopes == pytest.approx({"u": 3.9, "v": -1.9}, abs=0.4)  # the cube adds 90 x 0.1 squared
    assert "vary together" in found.notes[0]
    assert all(None in pair.z[0] for pair in found.interactions["y"])


def test_levels_peaks_and_idle_inputs_in_words(hill, swarmfit):
    effects = swarmfit("explain", hill, "--json").json["effects"]["gain"]
    assert effects["resin"]["x"] == ["A", "B", "C"]
    assert effects["resin"]["y"] == pytest.approx([-1 / 3, 2 / 3, -1 / 3], abs=0.06)
    assert "highest with resin B" in effects["resin"]["sentence"]
    assert "to a peak near 4, then falls" in effects["passes"]["sentence"]
    assert effects["idle"]["sentence"] == "idle has next to no effect on gain."
    assert sum(each["share"] for each in effects.values()) == pytest.approx(1, abs=0.02)
    assert effects["a"]["sentence"] in swarmfit("explain", hill).out


def test_a_mixtures_curves_follow_its_total(mixture):
    found = explain(mixture)
    sand = found.effects["strength"]["sand"]
    assert sand.x[np.argmax(sand.y)] == pytest.approx(50, abs=6)
    assert "sand + clay + lime = 100" in found.notes[0]


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ([0, 1, 2, 3, 4], "rises by 4."),
        ([4, 1, 0.5, 0.2, 0], "falls by 4, mostly below 20."),
        ([3, 0, 1, 2, 2], "falls by 3 to a low near 10, then rises by 2."),
        ([0, 4, 1, 3, 2], "swings by 4: highest near 10, lowest near 0."),
        ([0, 2, 1.9, 3, 4], "rises by 4."),
    ],
)
def test_a_curves_sentence(y, words):
    said = sentence(
        Factor("heat", [0], 0, 40, False), "yield", [0, 10, 20, 30, 40], np.array(y), 0.5, []
    )
    assert said == f"As heat goes from 0 to 40, yield {words}"


@pytest.mark.drawn
def test_figures_are_written_but_an_edited_one_stays(mixture, tmp_path):
    figures = explain(mixture, tmp_path).figures
    assert {path.name for path in figures} >= {"effects-1.svg", "effects-1.png"}
    assert matplotlib.image.imread(tmp_path / "effects-1.png").shape[1] == pytest.approx(
        3750, abs=2
    )
    (tmp_path / "effects-1.svg").write_text("mine")
    again = explain(mixture, tmp_path)
    assert (tmp_path / "effects-1.svg").read_text() == "mine"
    assert "yours or edited" in again.notes[-1] and tmp_path / "effects-1.png" in again.figures
