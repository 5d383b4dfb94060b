"""Columns whose role the training rows settle."""

import itertools

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, fit
from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare

SEEDS = range(5)


def plain(rows=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 2)), columns=["a", "b"])
    return frame.assign(y=5 * frame.a + np.sin(3 * frame.b) + random.normal(0, 0.1, rows)), random


def prepared(frame, **options):
    return prepare(frame, DataOptions(**{"targets": "y"} | options))


def fitted(frame, folder, **options):
    """Through a file, where "None" and "NA" are text."""
    frame.to_csv(folder / "table.csv", index=False)
    return fit(folder / "table.csv", targets="y", out=folder / "out", **options)


@pytest.mark.parametrize(
    "levels",
    [
        ("None", "Pt"),
        ("-", "+"),
        ("NA", "EU"),
        ("", "yes"),
        ("Na", "K"),
        ("", "1"),
        ("None", "5", "10"),
        ("None", "", "zinc"),
        ("NA", "none", "EU"),
        ("Aa", "AA", "aa"),
    ],
)
def test_a_level_that_looks_like_a_gap_is_learnt(tmp_path, levels):
    frame, random = plain()
    frame["kind"] = random.choice(levels, len(frame))
    frame["y"] += 50 * (frame.kind == levels[0])
    result = fitted(frame, tmp_path)
    assert result.test["y"]["r2"] > 0.99
    answer = result.model.predict(tmp_path / "table.csv", flags=True)
    assert (answer.y - frame.y).abs().max() < 5
    assert "kind" not in answer[frame.kind == levels[0]].to_string()


def test_none_predicts_the_same_once_pandas_has_emptied_it(tmp_path):
    frame, random = plain()
    frame["kind"] = random.choice(["None", "Pt"], len(frame))
    model = fitted(frame.assign(y=frame.y + 50 * (frame.kind == "None")), tmp_path).model
    emptied = pd.read_csv(tmp_path / "table.csv")
    assert emptied.kind.hasnans
    np.testing.assert_allclose(*(model.predict(each, flags=True).y for each in (frame, emptied)))


@pytest.mark.parametrize("seed", SEEDS)
def test_gaps_that_say_nothing_add_no_input(seed):
    frame, random = plain(seed=seed)
    gaps = random.random(len(frame)) < 0.2
    frame = frame.assign(b=frame.b.mask(gaps), fixed=np.where(gaps[::-1], np.nan, 3), kind="None")
    data = prepared(frame.assign(remark=["-"] * 110 + [f"note {n}" for n in range(10)]))
    assert [feature.name for feature in data.schema.features] == ["a", "b"]


def test_spellings_of_a_level_are_one_level():
    frame, random = plain()
    spellings = {"Évora": ["E\u0301vora", "ÉVORA", " évora "], "Porto": ["ＰＯＲＴＯ", "porto"]}
    clean = frame.assign(site=random.choice(list(spellings), len(frame)))
    clean["y"] += 3 * (clean.site == "Porto")
    messy = clean.assign(site=[random.choice([s, *spellings[s]]) for s in clean.site])
    np.testing.assert_array_equal(prepared(messy).x, prepared(clean).x)
    encoded = prepared(clean).schema.encode(messy)
    np.testing.assert_array_equal(encoded.x, prepared(clean).x)
    assert not any("site" in flag for flag in encoded.flags)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("rows", "shuffled", "effect"),
    [
        (30, True, lambda t: 20 * t),
        (60, True, lambda t: 20 * (t - 0.5) ** 2),
        (400, True, lambda t: np.sin(25 * t)),
        (20, False, lambda t: 20 * t),
        (200, False, lambda t: 30 * np.exp(-3 * t)),
        (500, False, lambda t: 500 * t),
    ],
)
def test_a_counter_that_explains_the_target_is_an_input(seed, rows, shuffled, effect):
    frame, random = plain(rows, seed)
    count = random.permutation(rows) if shuffled else np.arange(rows)
    frame.insert(0, "cycle", 40 + count)
    data = prepared(frame.assign(y=frame.y + effect(count / rows)))
    assert (data.schema.inputs, data.split.kind) == (["cycle", "a", "b"], "random")


def test_such_a_counter_is_learnt_and_reaches_a_test_file(tmp_path):
    frame, _ = plain(200)
    frame = frame.assign(cycle=np.arange(200), y=frame.y + 100 * np.exp(-np.arange(200) / 80))
    assert fitted(frame, tmp_path).test["y"]["r2"] > 0.999
    frame.assign(a=1 - frame.a)[::9].to_csv(tmp_path / "test.csv", index=False)
    assert "cycle" in prepared(frame, test=tmp_path / "test.csv").schema.inputs


def factorial(seed):
    frame = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=["a", "b", "c"])
    noise = np.random.default_rng(seed).normal(0, 0.05, 27)
    return frame.assign(y=3 * frame.a + frame.a**2 + 2 * frame.a * frame.b + frame.c + noise)


def log(seed):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(400, 3)).cumsum(0), columns=[*"aby"]
    )


TRUE_IDS = {
    "no effect": lambda seed: plain(60, seed)[0],
    "sorted by the target": lambda seed: plain(100, seed)[0].sort_values("y"),
    "sorted by an input": lambda seed: plain(100, seed)[0].sort_values("a"),
    "a design in standard order": factorial,
    "a log": log,
    "a drifting target": lambda seed: plain(400, seed)[0].assign(y=log(seed).y),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("kind", TRUE_IDS)
def test_a_true_id_is_still_dropped(kind, shuffled, seed):
    frame = TRUE_IDS[kind](seed)
    frame = frame.assign(run=np.arange(len(frame)))
    if shuffled and len(frame) >= 30:
        frame = frame.sample(frac=1, random_state=seed)
    assert "an ID" in prepared(frame).dropped["run"]


def test_a_counter_may_be_the_only_input():
    frame = pd.DataFrame({"id": range(50), "cycle": range(10, 60), "y": np.arange(50) ** 0.5})
    assert prepared(frame).schema.inputs == ["cycle"]


def test_a_typo_in_the_target_does_not_hide_a_counters_effect():
    frame, random = plain(200)
    frame = frame.assign(degrees=random.permutation(200))
    frame["y"] += frame.degrees / 20
    frame.loc[prepared(frame).split.development[0], "y"] = 1e7
    assert "degrees" in prepared(frame).schema.inputs


def test_test_rows_have_no_say_in_a_counters_role():
    frame = plain(100)[0].assign(cycle=np.arange(100))
    frame["y"] += frame.cycle
    before = prepared(frame)
    frame.loc[before.split.test, "y"] = np.random.default_rng(0).normal(0, 1e3, 20)
    assert prepared(frame).schema == before.schema


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("noise", [0, 0.01, 0.3])
@pytest.mark.parametrize("shape", [np.exp, np.floor, lambda x: x * np.sin(4 * x)])
def test_a_function_on_a_ramp_is_split_at_random(shape, noise, seed):
    x, random = np.linspace(0, 6, 150).round(3), np.random.default_rng(seed)
    frame = pd.DataFrame({"x": x, "y": shape(x) + random.normal(0, noise, 150)})
    assert prepared(frame).split.kind == "random"
    assert prepared(frame[::-1].assign(z=random.random(150))).split.kind == "random"
    assert prepared(frame.rename(columns={"x": "elapsed (s)"})).split.kind == "blocks"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_log_beside_a_ramp_is_not(seed):
    frame = log(seed).assign(x=np.arange(400) / 8)
    assert prepared(frame).split.kind == prepared(frame[["x", "y"]]).split.kind == "blocks"


def replicates(samples, each, jitter, label="S{:03}".format):
    """The target is noise per sample, so that only a leak can predict it."""
    random = np.random.default_rng(0)
    who = random.permutation(np.arange(samples * each) % samples)
    inputs = random.random((samples, 3))[who] + random.normal(0, jitter, (len(who), 3))
    y = random.normal(size=samples)[who] + random.normal(0, 0.05, len(who))
    return pd.DataFrame(inputs, columns=[*"abc"]).assign(y=y, who=[*map(label, who)]), who


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("sample", (100, 4, 0.01), {}),
        ("Specimen No", (15, 20, 5), {}),
        ("sample", (100, 2, 5, int), {}),
        ("tube", (100, 2, 0.01), {}),
        ("tube", (12, 5, 0.01), {}),
        ("tube", (60, 4, 0.01, int), {}),
        ("tube", (60, 4, 0.01), {"inputs": "a,b"}),
        ("sample", (60, 4, 0.01), {"drop": "sample"}),
    ],
)
def test_replicates_stay_on_one_side(name, shape, options):
    frame, who = replicates(*shape)
    data = prepared(frame.rename(columns={"who": name}), **options)
    assert (data.split.kind, name in data.schema.inputs) == ("groups", False)
    assert not set(who[data.split.test]) & set(who[data.split.development])


def test_many_small_labels_are_asked_about_only_if_they_matter():
    frame, _ = replicates(50, 4, jitter=5)
    with pytest.raises(InputError, match=r"--group who .* --categorical who"):
        prepared(frame)
    assert prepared(frame, group="who").split.kind == "groups"
    assert "who" in prepared(frame, categorical="who").schema.inputs
    assert "who" in prepared(frame.assign(y=frame.a)).schema.inputs


def test_a_category_that_crosses_the_other_inputs_stays_an_input():
    data = prepared(replicates(12, 30, jitter=5)[0])
    assert (data.split.kind, "who" in data.schema.inputs) == ("random", True)
    dose = np.arange(120) % 12
    frame = pd.DataFrame({"dose": dose, "conc": dose**1.5, "y": np.sin(dose / 4)})
    assert "dose" in prepared(frame).schema.inputs


def test_a_copy_of_the_target_is_reported_despite_its_gaps():
    frame, random = plain(400)
    leak = frame.y.mask(random.random(400) < 0.1)
    assert "'leak' nearly determines 'y'" in prepared(frame.assign(leak=leak)).notes[0]
