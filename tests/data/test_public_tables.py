"""Real files, from a folder beside the checkout; skipped without it."""

import json
from pathlib import Path

import pytest

from orchestrator.config.data import DataOptions
from orchestrator.data.prepare.dataset import prepare

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the public tables are not here")


def tidied(name):
    targets = json.loads((DATA / "tables" / "targets.json").read_text())[name]["targets"]
    return prepare(DATA / "tables" / f"{name}.csv", DataOptions(targets=targets))


@pytest.mark.parametrize(
    ("name", "rows", "kind"),
    [
        ("enb2012", 768, "random"),
        ("naval", 11934, "random"),
        ("sf2", 1066, "random"),
        ("scpf", 1137, "random"),
        ("wq", 1060, "blocks"),
        ("atp1d", 337, "blocks"),
        ("gas_turbine", 36733, "blocks"),
        ("parkinsons", 5875, "groups"),
    ],
)
def test_defaults_keep_every_row_and_split_honestly(name, rows, kind):
    data = tidied(name)
    assert (len(data.x), data.split.kind) == (rows, kind)


@pytest.mark.parametrize(
    ("file", "targets", "twin"),
    [
        ("winequality-red.csv", "quality", "wine_red"),
        ("ENB2012_data.xlsx", "Y1,Y2", "enb2012"),
        ("slump_test.data", "9-11", "slump"),
    ],
)
def test_saved_files_equal_their_tidied_twins(file, targets, twin):
    data = prepare(DATA / "as-saved" / file, DataOptions(targets=targets))
    assert data.fingerprint == tidied(twin).fingerprint


@pytest.mark.parametrize(
    ("file", "targets", "shape", "kind"),
    [
        ("data_7I9O.xlsx", "8-16", (1653, 7, 9), "blocks"),
        ("data_4I2O.xlsx", "5-6", (10, 4, 2), "random"),
        ("数据集.xlsx", "青霉素浓度", (900, 7, 1), "blocks"),
        ("成都AQI.csv", "AQI", (150, 6, 1), "blocks"),
        ("minsheng.txt", "收盘", (257, 9, 1), "ordered"),
    ],
)
def test_files_as_their_authors_saved_them(file, targets, shape, kind):
    data = prepare(DATA / "as-saved" / file, DataOptions(targets=targets))
    assert ((*data.x.shape, data.y.shape[1]), data.split.kind) == (shape, kind)
    assert {feature.kind for feature in data.schema.features} == {"number"}
