import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

from orchestrator import InputError, suggest
from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from trainers.families.kriging.family import Kriging
from trainers.families.kriging.posterior import Posterior
from trainers.fitted.covariance import NOISE, covariance


def bump(x):
    return x.assign(y=10 * np.exp(-((x.u - 0.7) ** 2 + (x.v - 0.25) ** 2) / 0.1))


def square(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((rows, 2)), columns=["u", "v"])


def test_two_rounds_find_a_peak_that_the_first_runs_missed(fitted):
    runs = bump(square(10, 1))
    assert runs.y.max() < 8.5
    for _ in range(2):
        batch = suggest(fitted(runs, "y", test_size=0), count=3, maximize="y").table[["u", "v"]]
        assert pdist(batch / np.ptp(runs[["u", "v"]], axis=0)).min() > 0.099
        runs = pd.concat([runs, bump(batch)], ignore_index=True)
    assert runs.y.max() > 9.8


def test_without_a_goal_it_goes_into_the_hole(fitted):
    runs = square(120)
    runs = runs[np.hypot(runs.u - 0.6, runs.v - 0.4) > 0.3]
    batch = suggest(fitted(bump(runs), "y"), count=4).table[["u", "v"]]
    assert np.hypot(batch.u[0] - 0.6, batch.v[0] - 0.4) < 0.12
    assert min(pdist(batch).min(), cdist(batch, runs).min()) > 0.09


def test_a_batch_obeys_limits_levels_and_totals(hill, mixture):
    limits = {"where": ["a + `b (mm)` / 10 <= 0.7", "cost <= 2.2"], "fix": "resin=C"}
    table = suggest(hill, count=4, maximize="gain", **limits).table
    assert (table["a"] + table["b (mm)"] / 10).max() <= 0.7 + 1e-9 and table["cost"].max() < 2.25
    assert {*table["resin"]} == {"C"} and table["passes"].dtype == np.int64 and len(table) == 4
    assert suggest(mixture, count=3).table.iloc[:, :3].sum(axis=1).tolist() == pytest.approx(
        [100] * 3
    )
    assert suggest(hill, count=3, maximize="gain", minimize="cost").table["cost"].std() > 0.1
    with pytest.raises(InputError, match="No experiment is feasible"):
        suggest(hill, count=2, where="a > 2")


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_filled_sheet_joins_its_table_and_brings_no_predictions(
    fitted, swarmfit, tmp_path, ending
):
    first, path = tmp_path / "first.csv", tmp_path / f"next.{ending}"
    bump(square(20)).to_csv(first, index=False)
    folder = fitted(first, "y")
    assert swarmfit("suggest", folder, "--maximize", "y", "--count", 5, "-o", path).code == 0
    sheet = pd.read_csv(path) if ending == "csv" else pd.read_excel(path, engine="openpyxl")
    assert [*sheet][:6] == ["u", "v", "y", "y_predicted", "y_low", "y_high"]
    assert sheet.y.isna().all() and (sheet.y_low <= sheet.y_predicted).all()
    assert len(prepare([first, path], DataOptions(targets="y")).x) == 20

    bump(sheet).to_csv(tmp_path / "done.csv", index=False)
    for source in ([first, tmp_path / "done.csv"], pd.concat([pd.read_csv(first), bump(sheet)])):
        data = prepare(source, DataOptions(targets="y"))
        assert (len(data.x), data.schema.inputs, data.split.kind) == (25, ["u", "v"], "random")


def test_draws_have_the_mean_and_covariance_of_the_textbook_posterior():
    table, asked = bump(square(12)), square(3, 1).to_numpy()
    [(_, process)] = Kriging(kernel="smooth", logs=False).weighed(
        table[["u", "v"]].to_numpy(), table[["y"]].to_numpy()
    )
    draws = Posterior([(1.0, process)], asked[:2], 40_000, 0).at(asked)

    view, x = process.view, np.vstack([process.view.x, process.view.inputs.apply(asked)])
    full = covariance("smooth", process.parameters, x, x)
    noisy = full[:12, :12] + np.diag(np.exp(2 * process.parameters[NOISE]) * view.noise)
    gains = np.linalg.solve(noisy, full[:12, 12:]).T
    expected = (full[12:, 12:] - gains @ full[:12, 12:]) * view.outputs.spread**2
    np.testing.assert_allclose(draws.mean(axis=0), view.outputs.undo(gains @ view.y), atol=1e-3)
    np.testing.assert_allclose(np.cov(draws.T), expected, atol=0.03 * expected.max())
