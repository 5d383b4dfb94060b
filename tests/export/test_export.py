import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import openpyxl
import pandas as pd
import pytest

from orchestrator.config.data import DataOptions, ReadOptions
from orchestrator.data.example import TARGETS, example_table
from orchestrator.data.prepare.dataset import prepare
from orchestrator.errors import InputError
from orchestrator.export import export_model
from orchestrator.model.model import Model
from orchestrator.model.predictor import Predictor
from orchestrator.model.schema import Feature, Schema
from trainers.families.catalogue import settings_for
from trainers.fitted.network import ACTIVATIONS, Layer, Network, Piecewise

HOSTILE = [
    "温度 (°C)",
    "*/ #error out /*",
    "slash\\",
    "line\nexit(3)\n%{",
    "\"\"\"'''); exit(3); ('",
    "=1+1",
    "<r><t>rich</t></r>",
    "trigraph??/",
    "{{ 7 * 7 }} %s \u202e",
]


def network(rng, widths, activation, piecewise=None):
    layers = [
        Layer(rng.normal(size=shape) / shape[0] ** 0.5, rng.normal(size=shape[1]), activation)
        for shape in pairwise(widths)
    ]
    return Network((*layers[:-1], Layer(layers[-1].weights, layers[-1].bias, "linear")), piecewise)


def plain_model(members, inputs=3):
    names = [f"x{index}" for index in range(inputs)]
    schema = Schema(names, ["y"], [Feature(name, name, "number") for name in names])
    return Model(
        schema, {"single": Predictor(schema.outputs, tuple((net, np.ones(1)) for net in members))}
    )


def assert_matches(found, expected):
    expected = np.asarray(expected)
    assert found.shape == expected.shape
    assert (np.abs(found - expected) <= 1e-5 * expected.std(axis=0)).all()


@pytest.fixture(scope="module")
def awkward():
    """A blend with every activation, a piecewise, both kinds of category and hostile names."""
    rng = np.random.default_rng(0)
    *numbers, coded, text = HOSTILE
    features = [Feature(name, name, "number", 0.3, -1.5, 2.0) for name in numbers[:3]]
    features += [Feature(name, name, "number", -0.7) for name in numbers[3:]]
    features += [Feature(f"c{n}", coded, "category", level=n) for n in (0.0, 2.0, 7.5)]
    features += [Feature(level, text, "category", level=level) for level in [*HOSTILE, "a", "A"]]
    targets = ["强度", "=cmd|'/c calc'!A1 */\n"]
    schema = Schema(HOSTILE, targets, features, ReadOptions(missing="-999,1"))
    knots = np.sort(rng.normal(size=(5, 6)), axis=1)
    piecewise = Piecewise(np.array([0, 0, 4, 6, 8]), knots, rng.normal(size=(5, 6)))
    members = [network(rng, [len(features), 4, 3, 2], name) for name in ACTIVATIONS]
    members.append(network(rng, [5, 1, 2], "tanh", piecewise))
    blend = Predictor(schema.outputs, tuple((net, rng.random(2) * [1e-6, 1e6]) for net in members))
    model = Model(
        schema, {"single": Predictor.of(schema.outputs, members[0]), "blend": blend}, "blend"
    )

    rows = pd.DataFrame(2 * rng.normal(size=(26, len(numbers))), columns=numbers)
    rows = rows.mask(rng.random(rows.shape) < 0.1)
    rows.iloc[:3, 0], rows.iloc[:3, 4] = (-999, np.inf, 1e30), (-999, -np.inf, 1)
    rows[coded] = np.resize([0, 2, 7.5, 3, np.nan], len(rows))
    rows[text] = np.resize(np.array([*HOSTILE, "a", "A", "unseen", None], object), len(rows))
    return model, rows


def test_blend_matches_predict_on_awkward_rows_and_names(exported, awkward):
    model, rows = awkward
    assert_matches(exported(model, rows), model.predict(rows))


def test_trained_forecast_takes_its_lags_as_inputs(exported):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=120, freq="h")})
    frame["feed"] = 1e6 + rng.normal(size=120)
    frame["level"] = 0.97 + 1e-3 * np.sin(np.arange(120) / 4)
    data = prepare(frame, DataOptions(targets="level", time_column="when", lags="1,2"))
    trained = settings_for(hidden=3, epochs=10, iterations=2).fit(data.x, data.y, 0)
    wrong = Predictor(data.schema.outputs, ((trained, np.zeros(1)),))
    model = Model(
        data.schema, {"single": Predictor.of(data.schema.outputs, trained), "blend": wrong}, "blend"
    )

    turn = 2 * np.pi * frame["when"].dt.hour / 24
    lags = {f"{name}[t-{n}]": frame[name].shift(n) for name in ("level", "feed") for n in (1, 2)}
    rows = pd.DataFrame(lags | {"when day sin": np.sin(turn), "when day cos": np.cos(turn)})
    expected = model.predict(frame, pick="single")
    assert_matches(exported(model, rows[2:30], "single"), expected[2:30])


@pytest.mark.parametrize(
    "values",
    [
        {"activation": "radial", "hidden": 60, "ranks": 0.5, "epochs": 10, "iterations": 2},
        {"family": "linear"},
    ],
    ids=["radial", "linear"],
)
def test_other_families_match_even_at_their_training_rows(exported, values):
    """There a radial unit's distance is the root of a rounding error."""
    frame = example_table(60)
    data = prepare(frame, DataOptions(targets=TARGETS))
    settings = settings_for(**values)
    trained = settings.fit(data.x, data.y, 0)
    model = Model(data.schema, {"single": Predictor.of(data.schema.outputs, trained)})
    rows = frame[data.schema.inputs][:20]
    assert_matches(exported(model, rows), model.predict(rows))


def test_spellings_and_telling_gaps_match(exported):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(90), "dose": [np.nan, 5, 10] * 30})
    frame["kind"] = rng.choice(["Évora", "Évora", "ÉVORA", "None", "steel"], 90)
    frame["y"] = frame.a + 9 * frame.dose.isna() + 3 * (frame.kind == "steel")
    data = prepare(frame, DataOptions(targets="y"))
    assert [f.name for f in data.schema.features[2:]] == [
        "dose is absent",
        "kind=steel",
        "kind=Évora",
    ]
    trained = settings_for(hidden=3, epochs=3, iterations=2).fit(data.x, data.y, 0)
    model = Model(data.schema, {"single": Predictor.of(data.schema.outputs, trained)})
    kinds = ["Évora", "ÉVORA", "évora", "E\u0301vora", "Steel", "None", "other"]
    rows = frame[data.schema.inputs][:7].assign(kind=kinds)
    assert_matches(exported(model, rows), model.predict(rows))


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_headers_of_any_name_share_a_program(tmp_path):
    rng, calls, expected = np.random.default_rng(0), [], []
    names = {"2024a": "model_2024a", "2024b": "model_2024b", "温度": "model_u6e29u5ea6"}
    names |= {"压力": "model_u538bu529b", "plant": "plant", "Plant": "Plant", "my-m": "my_m"}
    for name, prefix in names.items():
        model = plain_model([network(rng, [3, 2, 1], "tanh")])
        export_model(model, "c", tmp_path / f"{name}.h")
        calls.append(f'{prefix}_predict(x, y); printf("%.12g ", y[0]);')
        expected.append(model.predict([[1, 2, 3]]).iloc[0, 0])
    includes = "".join(f'#include "{name}.h"\n' for name in [*names, "plant"])
    body = f"int main(void) {{ double x[] = {{1, 2, 3}}, y[1]; {' '.join(calls)} }}"
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\n{includes}{body}", "utf-8")
    subprocess.run(["gcc", "-Werror", "main.c", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out", text=True)
    np.testing.assert_allclose(np.array(printed.split(), float), expected)


def test_python_file_needs_only_numpy(awkward, tmp_path):
    model, rows = awkward
    export_model(model, "python", tmp_path / "model.py")
    script = (
        "import sys; sys.modules.update(pandas=None, orchestrator=None, trainers=None)\n"
        f"import model; print(*model.predict({[None] * 8 + ['a']})[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    expected = model.predict(pd.DataFrame([[np.nan] * 8 + ["a"]], columns=rows.columns))
    np.testing.assert_allclose(np.array(printed.split(), float), expected.iloc[0])


def test_workbook_opens_with_right_values_and_names_as_text(awkward, tmp_path):
    model, rows = awkward
    path = export_model(model, "xlsx", tmp_path / "model.xlsx")
    names = HOSTILE + model.schema.targets
    heading = openpyxl.load_workbook(path)["Predict"][1][: len(names)]
    assert [(cell.value, cell.data_type) for cell in heading] == [(name, "s") for name in names]

    stored = openpyxl.load_workbook(path, data_only=True)["Predict"]
    example, empty = stored.iter_rows(2, 3, 1, len(names), values_only=True)
    expected = model.predict(pd.DataFrame([example[:-2]], columns=rows.columns))
    np.testing.assert_allclose(example[-2:], expected.iloc[0])
    assert not any(empty)


def test_a_model_too_large_for_a_workbook_is_refused_with_the_remedy(tmp_path):
    rng = np.random.default_rng(0)
    wide = plain_model([network(rng, [3, 4000, 1], "relu")] * 5)
    with pytest.raises(InputError, match=r"16,384.*--pick single"):
        export_model(wide, "xlsx", tmp_path / "model.xlsx")
    heavy = plain_model([network(rng, [3, 1100, 1100, 1], "relu")])
    with pytest.raises(InputError, match="Use another --format"):
        export_model(heavy, "xlsx", tmp_path / "model.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("format", "name", "pick", "message"),
    [
        ("java", "model.java", None, "choose from onnx"),
        ("matlab", "my-model.m", None, "my_model.m"),
        ("c", "absent/model.h", None, "folder that exists"),
        ("c", "model.h", "blend", "no 'blend'"),
    ],
)
def test_bad_requests_are_refused(format, name, pick, message, tmp_path):
    model = plain_model([network(np.random.default_rng(0), [3, 2, 1], "tanh")])
    with pytest.raises(InputError, match=message):
        export_model(model, format, tmp_path / name, pick)
