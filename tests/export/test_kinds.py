"""Every format carries ranges, classes, gaps, a linear path, intervals and the flag."""

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, fit
from orchestrator.data.read.cells import spell
from orchestrator.export import export_model

CLASSES = np.array(['*/ "=1+1', "合格", "None"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rng = np.random.default_rng(0)
    a, b, c, noise = *rng.random((3, 240)).round(3), rng.normal(size=240)
    frame = pd.DataFrame({"a": a, "b": b, "rest": 2 - a - b, "c": c})
    frame["additive"] = rng.choice(["None", "salt", "acid"], 240)
    frame["mould"] = rng.choice([1, 2, 5], 240)
    outputs = {
        "rate": 10 ** (4 * a + b - 3 + 0.04 * noise),
        "verdict": CLASSES[np.digitize(b + 0.1 * noise, [0.3, 0.7])],
        "share": (1.4 * c - 0.2 + 0.05 * noise).clip(0, 1),
        "grade": 3 + 2 * (a + 0.2 * noise > 0.5),
        "sparse": np.where(np.arange(240) % 3, np.nan, a - b + noise * (0.02 + c)),
    }
    space = {"hidden": 4, "epochs": 20, "iterations": 3, "path": "linear"}
    options = {"classes": "grade", "categorical": "mould", "bounds": "sparse=-0.5:", "space": space}
    out = tmp_path_factory.mktemp("kinds")
    model = fit(frame.assign(**outputs), targets=[*outputs], out=out, **options).model
    rows = frame[:16].astype({"mould": float})
    rows.loc[0, "c"], rows.loc[1, "c"], rows.loc[2, "c"] = 3, -2, np.nan
    rows.loc[3, ["a", "b", "rest"]] = 0.5, 0.5, 1.5
    rows.loc[4, "additive"], rows.loc[5, "additive"], rows.loc[6, "mould"] = "sugar", "None", 3
    return model, rows


def test_a_format_gives_what_predict_gives(exported, trained):
    model, rows = trained
    expected, columns = model.predict(rows, interval=0.8, flags=True), model.schema.outputs.columns
    answer = exported(model, rows, whole=True, interval=0.8)

    for found, ending in ((answer.y, ""), (answer.low, "_low"), (answer.high, "_high")):
        ours = expected.reindex(columns=[name + ending for name in columns])
        np.testing.assert_allclose(found, ours, rtol=1e-7, atol=1e-12)
    assert answer.classes == expected[["verdict", "grade"]].map(spell).values.tolist()
    assert answer.unlike.tolist() == (expected["warning"] != "").tolist()
    assert answer.unlike[:8].tolist() == [True] * 5 + [False, True, False]
    assert (expected["share"][:2].tolist(), expected["sparse_low"].min()) == ([1, 0], -0.5)


def test_a_level_that_the_errors_cannot_support_is_refused(trained, tmp_path):
    with pytest.raises(InputError, match="support an interval of at most"):
        export_model(trained[0], "python", tmp_path / "model.py", interval=0.999)
