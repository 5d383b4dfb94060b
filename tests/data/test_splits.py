import itertools

import numpy as np
import pandas as pd
import pytest

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare
from orchestrator.errors import InputError


def independent(rows=400, seed=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return pd.DataFrame({"a": a, "b": b, "y": 3 * a + b + noise})


def log(rows=400):
    return independent(rows).cumsum()


def grid():
    levels = itertools.product(range(8), range(6), range(5))
    frame = pd.DataFrame(levels, columns=["a", "b", "c"]) / 2
    return frame.assign(y=frame.a * 9 + np.sin(frame.b) + frame.c / 7)


def prepared(frame, **options):
    return prepare(frame, DataOptions(**{"targets": "y"} | options))


def parts(split):
    yield split.development, split.test
    yield from split.folds


@pytest.mark.parametrize(
    ("frame", "options", "kind"),
    [
        (independent(), {}, "random"),
        (log(), {}, "blocks"),
        (log().sample(frac=1, random_state=0), {}, "random"),
        (log().round(), {}, "blocks"),
        (log().assign(y=lambda f: f.y.abs().cumsum()), {}, "blocks"),
        (independent().sort_values("y"), {}, "random"),
        (independent().round().sort_values("y", ascending=False), {}, "random"),
        (independent().sort_values("a"), {}, "random"),
        (independent(200).iloc[np.arange(600) // 3], {}, "random"),
        (grid(), {}, "random"),
        (grid().assign(z=lambda f: f.y**2), {"targets": "a,b"}, "random"),
        (log(240).assign(day=np.arange(240) // 24, hour=np.arange(240) % 24), {}, "blocks"),
        (independent().assign(at=pd.date_range("2024", periods=400)), {}, "ordered"),
        (independent().set_index(pd.date_range("2024", periods=400)), {}, "ordered"),
        (independent().assign(Time=np.arange(400) / 2), {}, "ordered"),
        (independent().assign(batch_id=np.arange(400) % 40), {}, "groups"),
        (log(), {"split": "random"}, "random"),
    ],
)
def test_the_kind_that_is_chosen(frame, options, kind):
    assert prepared(frame, **options).split.kind == kind


@pytest.mark.parametrize("kind", ["random", "blocks", "ordered"])
@pytest.mark.parametrize(("rows", "folds"), [(16, None), (16, 100), (7, None), (100, 1), (100, 3)])
def test_parts_are_disjoint_and_complete(kind, rows, folds):
    split = prepared(independent(rows), split=kind, folds=folds, test_size=0.2).split
    assert sorted([*split.development, *split.test]) == list(range(rows))
    assert rows // 5 <= len(split.test) <= -(-rows // 5)
    for train, validation in split.folds:
        assert len(train) >= 3 and len(validation) >= 1
        assert not set(train) & set(validation)
        assert {*train, *validation} <= set(split.development)
    if kind != "ordered" and folds != 1:
        assert sorted(np.concatenate([v for _, v in split.folds])) == list(split.development)
    if rows == 100:
        assert len(split.folds) == folds


def test_blocks_are_contiguous_and_the_test_is_last():
    split = prepared(log()).split
    assert list(split.test) == list(range(320, 400))
    assert all((np.diff(validation) == 1).all() for _, validation in split.folds)


def test_ordered_goes_forward_in_time_whatever_the_files_order():
    frame = independent().assign(at=np.repeat(pd.date_range("2024", periods=100), 4))
    data = prepared(frame.sample(frac=1, random_state=0))
    assert all(data.time[early].max() < data.time[late].min() for early, late in parts(data.split))
    assert data.split.final == len(data.split.folds) - 1 == 4


@pytest.mark.parametrize("kind", ["auto", "blocks", "ordered"])
def test_groups_and_repeated_rows_stay_on_one_side(kind):
    who = np.random.default_rng(0).integers(0, 30, 400)
    grouped = prepared(independent().assign(who=who), group="who", split=kind)
    assert grouped.schema.inputs == ["a", "b"]
    repeated = prepared(independent().iloc[who].assign(id=range(400)), split=kind)
    for data in (grouped, repeated):
        assert all(not set(who[one]) & set(who[other]) for one, other in parts(data.split))


@pytest.mark.parametrize("share", [0.2, 0.375])
@pytest.mark.parametrize("options", [{}, {"group": "who"}])
def test_rows_keep_their_sides_as_the_table_grows(share, options):
    frame = independent(1200).assign(who=np.random.default_rng(0).integers(0, 300, 1200))
    tests = {
        rows: prepared(frame[:rows], test_size=share, drop=[] if options else "who", **options)
        for rows in (53, 600, 1200)
    }
    whole = tests[1200].split.test
    assert len(whole) == pytest.approx(share * 1200, abs=40 if options else 1)
    for rows, data in tests.items():
        assert list(data.split.test) == list(whole[whole < rows])


def test_the_seed_alone_decides_a_random_split():
    tests = [list(prepared(independent(), seed=seed).split.test) for seed in (0, 0, 1)]
    assert tests[0] == tests[1] != tests[2]


@pytest.mark.parametrize("frame", [independent(), independent().round(), log(), grid()])
def test_test_targets_decide_nothing(frame):
    before = prepared(frame)
    changed = frame.copy()
    changed.loc[before.split.test, "y"] = np.random.default_rng(0).normal(
        1e4, 1e3, len(before.split.test)
    )
    after = prepared(changed)
    assert (after.schema, after.fingerprint["split"]) == (
        before.schema,
        before.fingerprint["split"],
    )


def test_no_test_rows_or_a_file_of_them(tmp_path):
    assert len(prepared(independent(), test_size=0).split.test) == 0
    extra = independent(30, seed=1)
    extra[["y", "b", "a"]].to_csv(tmp_path / "test.csv", index=False)
    data = prepared(independent().assign(id=range(400)), test=tmp_path / "test.csv")
    assert list(data.split.development) == list(range(400))
    np.testing.assert_array_equal(np.c_[data.x, data.y][data.split.test], extra)
    assert data.schema.inputs == ["a", "b"]


@pytest.mark.parametrize(
    ("frame", "options"), [(independent(3), {}), (independent().assign(g=1), {"group": "g"})]
)
def test_too_few_rows_or_groups(frame, options):
    with pytest.raises(InputError, match="Too few rows"):
        prepared(frame, **options)
