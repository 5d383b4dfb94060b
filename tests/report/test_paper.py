"""The files that a sweep leaves for a paper."""

import os

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import root_mean_squared_error as rmse

from orchestrator import fit, sweep
from orchestrator.data.example import TARGETS
from orchestrator.report.artist import Artist
from orchestrator.report.charts import Axis, Chart, Series
from orchestrator.report.figures import figure_files

pytestmark = pytest.mark.usefixtures("in_process")

QUICK = {"recipe": "ipso", "trials": 1, "seeds": 2, "space": {"iterations": 7, "epochs": 20}}
Y = TARGETS[0]


@pytest.mark.drawn
def test_a_sweeps_files_agree_with_its_model_and_its_summary(plant, tmp_path):
    plant.loc[4, TARGETS] = np.nan
    result = sweep(plant, targets=TARGETS, out=tmp_path, **QUICK)
    rows, metrics = (pd.read_csv(tmp_path / n) for n in ("predictions.csv", "tables/metrics.csv"))
    assert [*rows][:5] == ["row", "split", f"{Y}_actual", Y, f"{Y}_fitted"]
    assert rows.row.tolist() == [n for n in range(1, 201) if n != 5]
    source = plant.iloc[rows.row - 1]
    assert rows[f"{Y}_actual"].tolist() == source[Y].tolist()
    np.testing.assert_allclose(rows[f"{Y}_fitted"], result.model.predict(source)[Y])

    train, test = (rows[rows.split == side] for side in ("train", "test"))
    errors = rmse(train[f"{Y}_actual"], train[f"{Y}_fitted"]), rmse(test[f"{Y}_actual"], test[Y])
    assert errors == pytest.approx([result.summary[k][Y]["rmse"] for k in ("training", "test")])
    assert metrics[["training rmse", "test rmse"]].iloc[0].tolist() == pytest.approx(errors)
    folds = result.trials[0].metrics[Y]["rmse"]
    assert rmse(train[f"{Y}_actual"], train[Y]) == pytest.approx(folds)

    methods = (tmp_path / "methods.txt").read_text("utf-8")
    for fact in ("199 rows", f"held out {len(test)}", "6 sigmoid", "(IPSO)", "7 iterations"):
        assert fact in methods
    for name in ("predicted", "residuals", "training", "effects"):
        assert "<svg" in (tmp_path / f"figures/{name}.svg").read_text("utf-8")
        with Image.open(tmp_path / f"figures/{name}.png") as picture:
            assert round(picture.info["dpi"][0]) == 300


def test_every_row_of_a_small_table_is_predicted_without_itself(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((30, 3)), columns=["u", "v", "row"])
    options = {"families": "trees", "trials": 1, "pick": "blend", "seeds": 1}
    sweep(table.assign(kind=[*"ab"] * 15), targets="row,kind", out=tmp_path, **options)
    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert rmse(rows.row_actual, rows.row_fitted) < 0.01 < 0.2 < rmse(rows.row_actual, rows.row)
    assert rows.row_.tolist() == [*range(1, 31)] and {*rows.split} == {"train"}
    assert (rows.kind == np.where(rows["kind=a"] >= 0.5, "a", "b")).all()
    assert rows.kind_actual.tolist() == [*"ab"] * 15


def test_a_users_own_file_stays_and_ours_may_be_written_over(plant, swarmfit, tmp_path):
    plant.to_csv(table := tmp_path / "plant.csv", index=False)
    (tmp_path / "methods.txt").write_text("mine")
    ran = swarmfit("fit", table, "--targets", "7-9", "--out", tmp_path)
    assert (tmp_path / "methods.txt").read_text() == "mine" and "yours or edited" in ran.err
    assert swarmfit("predict", tmp_path, table, "-o", tmp_path / "predictions.csv").code == 0
    fit(table, targets="7-9", out=tmp_path)
    assert [*pd.read_csv(tmp_path / "predictions.csv")][:3] == TARGETS


@pytest.mark.drawn
def test_chinese_labels_are_drawn_or_else_reported():
    def drawn(title):
        chart = Chart(title, Axis("x"), Axis("y"), [Series("line", [0, 1], [0, 1])])
        files, notes = figure_files({"a": [chart]})
        return files["a.png"], notes

    (strength, notes), (heat, _) = drawn("强度"), drawn("温度")
    if notes and os.environ.get("CI") != "true":
        pytest.skip("no Chinese font is installed")
    assert strength != heat and not notes
    assert "No installed font" in drawn("\U00013000")[1][0]


@pytest.mark.drawn
def test_the_artist_draws_what_this_process_would_and_is_not_missed_if_it_dies():
    figures = {"line": [Chart("y", Axis("x"), Axis("y"), [Series("line", [0, 1], [2, 3])])]}
    here = figure_files(figures)
    with Artist() as artist, Artist() as dead:
        artist.start()
        artist.order(figures)
        assert artist._child.receive() == here
        dead.start()
        dead._child.process.kill()
        assert dead.order(figures)() == here
