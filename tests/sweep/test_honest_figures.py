"""Figures, flags and remedies that people act on."""

import io
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from orchestrator import fit, load_model, sweep
from orchestrator.config.data import DataOptions
from orchestrator.data.example import TARGETS, example_table
from orchestrator.data.prepare.dataset import prepare
from orchestrator.selection.uncertainty import Dependence, rmse_intervals
from orchestrator.selection.verdict import dependence_of
from trainers import SwarmRegressor


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_evaluate_gives_seen_and_unseen_rows_apart(swarmfit, plant):
    result = fit(plant, targets=TARGETS, out="run")
    plant.sample(frac=1, random_state=0).to_excel("plant.xlsx", index=False)
    with pytest.warns(UserWarning, match="trained on 160 rows"):
        scored = result.model.evaluate("plant.xlsx")
    assert [part["rows"] for part in (scored, scored["seen"], scored["unseen"])] == [200, 160, 40]
    for target in TARGETS:
        assert scored["unseen"]["metrics"][target] == pytest.approx(result.test[target])
    shown = swarmfit("evaluate", "run/model.npz", "plant.xlsx").out
    assert "40 rows that the model has not seen" in shown
    assert "160 rows that it trained on" in shown
    shutil.copy("run/model.npz", "alone.npz")
    assert load_model("alone.npz").evaluate(plant)["seen"] is None
    assert "flatter" in swarmfit("evaluate", "alone.npz", "plant.xlsx").out


def errors_of(kind, rows, random):
    """A table of this kind, and 2,000 sets of errors for its rows, with a true RMSE of 1."""
    frame = pd.DataFrame(random.random((rows, 2)), columns=["a", "y"])
    own = random.normal(size=(rows, 2000))
    if kind == "random":
        return frame, {}, random.laplace(0, 0.5**0.5, own.shape)
    if kind == "ordered":
        own[1:] *= (1 - 0.9**2) ** 0.5
        return frame, {"split": "ordered"}, lfilter([1], [1, -0.9], own, axis=0)
    who = np.arange(rows) % (rows // 4)
    shared = 0.3 * own + 0.91**0.5 * random.normal(size=own.shape)[who]
    if kind == "replicates":
        return frame.assign(a=frame.a.to_numpy()[who]), {}, shared
    return frame.assign(who=who), {"group": "who"}, shared


@pytest.mark.parametrize("rows", [40, 80, 1000])
@pytest.mark.parametrize("kind", ["random", "groups", "replicates", "ordered"])
def test_the_interval_of_the_test_rmse_covers(kind, rows):
    frame, options, errors = errors_of(kind, rows, np.random.default_rng(0))
    data = prepare(frame, DataOptions(targets="y", test_size=0.2, **options))
    test = data.split.test
    low, high = rmse_intervals(errors[test], dependence_of(data, test)).T
    assert np.mean((low < 1) & (high > 1)) > 0.92
    assert rows < 1000 or np.median(high / low) < (5 if kind == "ordered" else 1.7)


def test_a_tiny_test_gives_a_wide_interval_or_none(swarmfit, plant):
    low, high = rmse_intervals(np.array([[0.478], [-0.492]]), Dependence(np.arange(2)))[0]
    assert low < 0.3 < 2 < high
    plant.assign(who=np.arange(200) % 5).to_csv("t.csv", index=False)
    line = ["fit", "t.csv", "--targets", 7, "--group", "who", "--out", "run"]
    assert swarmfit(*line, "--json").json["test_intervals"] is None
    assert "interval" not in swarmfit(*line).out


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("walk", [False, True])
def test_a_forecast_of_noise_is_said_to_be_useless(swarmfit, tmp_path, walk, seed):
    noise = np.random.default_rng(seed).normal(size=300)
    pd.DataFrame({"y": noise.cumsum() if walk else noise}).to_csv("t.csv", index=False)
    ran = swarmfit("fit", "t.csv", "--targets", "y", "--lags", "1,2", "--out", "run")
    report = (tmp_path / "run" / "report.html").read_text()
    assert "Nothing useful was learnt about 'y'" in ran.out
    assert ("Nothing useful" in report, "beats every baseline" in report) == (True, False)


def test_a_good_model_is_not(plant):
    names = [item["name"] for item in fit(plant, targets=TARGETS, out="run").summary["diagnoses"]]
    assert not {"nothing learnt", "no clear gain"} & set(names)


@pytest.mark.parametrize("pick", ["single", "blend"])
def test_without_test_rows_baselines_are_scored_on_the_models_rows(plant, in_process, pick):
    options = {"recipe": "bp", "trials": 1, "seeds": 1, "test_size": 0, "pick": pick}
    summary = sweep(plant, targets=TARGETS, out="run", **options).summary
    for target in TARGETS:
        scored = summary["validation"], *summary["baselines"].values()
        variances = [each[target]["mse"] / (1 - each[target]["r2"]) for each in scored]
        assert variances == pytest.approx([variances[0]] * 3)


def test_a_slip_of_the_decimal_point_is_flagged_in_python(plant):
    model = fit(plant, targets=TARGETS, out="run").model
    row = plant.median().to_dict()
    for form in (row, pd.Series(row), [row], {name: [value] for name, value in row.items()}):
        assert model.predict(form).equals(model.predict(pd.DataFrame([row])))
    with pytest.warns(UserWarning, match="feed_mol_L is outside the training range"):
        assert list(model.predict(row | {"feed_mol_L": 98})) == TARGETS
    x = plant.iloc[:, :6]
    with pytest.warns(UserWarning, match="feed_mol_L is 98"):
        SwarmRegressor(epochs=1).fit(x, plant[TARGETS]).predict(x.assign(feed_mol_L=98))


@pytest.mark.parametrize(("rows", "parts", "slack"), [(100, 7, 0.02), (20, 4, 0), (2000, 12, 0.01)])
def test_a_row_that_breaks_the_mixtures_total_is_flagged(rows, parts, slack):
    random = np.random.default_rng(0)
    mixes = random.dirichlet([8] * parts, 2 * rows) * random.normal(
        2300, 2300 * slack, (2 * rows, 1)
    )
    frame = pd.DataFrame(mixes.round()).add_prefix("x").assign(y=random.random(2 * rows))
    schema = prepare(frame[:rows], DataOptions(targets="y")).schema
    short = frame.median().to_frame().T * 0.8
    assert list(schema.encode(short).flags) == [
        "the inputs are in a combination unlike the training rows"
    ]
    assert np.mean(["unlike" in flag for flag in schema.encode(frame[rows:]).flags]) < 0.02


def test_inputs_that_vary_freely_have_no_such_tie():
    assert prepare(example_table(), DataOptions(targets=TARGETS)).schema.relations is None


def commands_in(text):
    return [shlex.split(line)[1:] for line in re.findall(r"^swarmfit .*", text, re.MULTILINE)]


@pytest.mark.parametrize(
    "first",
    [
        ["fit", "--recipe=psobp", "--set=space.hidden=30", "--set=space.refiner=lm"],
        ["sweep", "--trials=1", "--seeds=3", "--pick=single", "--folds=3"],
        ["sweep", "--trials=1", "--seeds=2", "--pick=single", "--set=space.activation=radial"],
    ],
)
@pytest.mark.slow
def test_a_diagnosis_ends_in_a_command_that_works(swarmfit, in_process, first):
    frame = example_table(80)
    frame[TARGETS[1]] = np.random.default_rng(0).normal(size=80)
    frame.to_csv("my table.csv", index=False)
    swarmfit(*first, "my table.csv", "--targets=7-9", "--out", "my run")
    shutil.move("my run", "moved")
    commands = commands_in(swarmfit("show", "moved").out)
    assert commands
    for command in commands:
        key, value = command[-3].removeprefix("space.").split("=")
        setting = swarmfit(*command, "--json").json["best"]["settings"][key]
        assert np.ravel(setting).tolist() == [float(n) for n in value.strip('"').split(",")]


def test_a_grown_table_is_refused_with_a_command_that_works(swarmfit, plant, in_process):
    line = ["sweep", "t.csv", "--targets=7,8", "--drop=9", "--trials=1", "--seeds=1", "--out=run"]
    line += ["--recipe=bp", "--set=space.hidden=[3, 4]", "--no-calendar", "--missing=-999"]
    plant[:100].to_csv("t.csv", index=False)
    swarmfit(*line)
    plant.to_csv("t.csv", index=False)
    [command] = commands_in(swarmfit(*line).err)
    summary = swarmfit(*command, "--json").json
    assert (summary["split"]["rows"], list(summary["test"])) == (200, TARGETS[:2])
    assert (summary["trials"], summary["best"]["settings"]["hidden"]) == (1, 3)


def test_the_bare_command_prints_help(swarmfit):
    ran = swarmfit()
    assert (ran.code, "swarmfit example" in ran.out) == (0, True)


def test_a_forecast_comes_with_its_date_and_series(swarmfit):
    days = pd.bdate_range(end="2024-05-31", periods=150)
    wave = np.sin(np.arange(151) / 3)
    sites = {"A": wave, "B": 3 + wave}
    frames = [pd.DataFrame({"day": days, "site": n, "y": y[:-1]}) for n, y in sites.items()]
    pd.concat(frames).to_csv("t.csv", index=False)
    swarmfit("fit", "t.csv", "--targets=y", "--lags=1,2", "--out=run")
    assert "add --future" in swarmfit("predict", "run", "t.csv").err
    last = pd.read_csv(io.StringIO(swarmfit("predict", "run", "t.csv", "--future").out))[-2:]
    assert last[["day", "site"]].to_numpy().tolist() == [["2024-06-03", "A"], ["2024-06-03", "B"]]
    np.testing.assert_allclose(last.y, [y[-1] for y in sites.values()], atol=0.05)
