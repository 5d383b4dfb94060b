"""Run each exported file in its own program."""

import json
import os
import runpy
import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest

from orchestrator.data.read.cells import spell


def program(name):
    found = shutil.which(name)
    if not found and os.environ.get("CI") != "true":
        pytest.skip(f"{name} is not installed")
    assert found, f"{name} is not installed"
    return found


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def is_text(column):
    return not pd.api.types.is_numeric_dtype(column)


class Answer(NamedTuple):
    """`classes` is rows x labels, as text."""

    y: np.ndarray
    low: np.ndarray
    high: np.ndarray
    unlike: np.ndarray
    classes: list

    @classmethod
    def printed(cls, text):
        """From a line per row: y, low, high and the flag, and then each class after a tab."""
        lines = [line.split("\t") for line in text.splitlines()]
        numbers = np.array([line[0].split() for line in lines], float)
        classes = [[bytes.fromhex(cell).decode() for cell in line[1:]] for line in lines]
        return cls(*np.hsplit(numbers[:, :-1], 3), numbers[:, -1] > 0, classes)


def run_python(path, rows):
    module = runpy.run_path(str(path))
    assert module["INPUTS"] == list(rows)
    by_name = module["predict"](rows[rows.columns[::-1]])
    np.testing.assert_array_equal(module["predict"](rows.to_numpy().tolist()), by_name)
    classes = pd.DataFrame(module["classify"](rows), range(len(rows))).map(spell)
    return Answer(
        by_name, *module["interval"](rows), module["unlike"](rows), classes.values.tolist()
    )


def run_javascript(path, rows):
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    path.with_name("main.js").write_text(
        f"""const model = require("./model.js");
        for (const row of {json.dumps(cells)}) {{
          const named = Object.fromEntries(row.map((cell, j) => [model.INPUTS[j], cell]).reverse());
          const numbers = [model.predict(named), ...model.interval(row), +model.unlike(row)].flat();
          const classes = Object.values(model.classify(row)).map(each => Buffer.from(`${{each}}`));
          console.log([numbers.join(" "), ...classes.map(c => c.toString("hex"))].join("\\t"));
        }}"""
    )
    return Answer.printed(run(program("node"), "main.js", cwd=path.parent))


def run_onnx(path, rows):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = session.get_modelmeta().custom_metadata_map
    feed = {
        "x": rows[json.loads(names["x"])].to_numpy(float),
        "text": rows[json.loads(names["text"])].fillna("").to_numpy(object),
    }
    y, low, high, unlike, *classes = session.run(None, {k: v for k, v in feed.items() if v.size})
    return Answer(y, low, high, unlike[:, 0], classes[0].tolist() if classes else [[]] * len(y))


def run_c(path, rows):
    def cell(index, value):
        if isinstance(value, str):
            return f'model_code({index}, "{"".join(f"{chr(92)}{b:03o}" for b in value.encode())}")'
        return "NAN" if pd.isna(value) else repr(float(value)).replace("inf", "INFINITY")

    calls = "".join(
        f"{{ double x[MODEL_INPUTS] = {{{', '.join(cell(*item) for item in enumerate(row))}}};"
        " show(x); }\n"
        for row in rows.itertuples(index=False)
    )
    classes = "".join(
        f'printf("\\t"); for (const char *c = model_class(y, {label}); *c; c++) '
        'printf("%02x", (unsigned char)*c);'
        for label in range(path.read_text("utf-8").count("model_class(outputs, "))
    )
    path.with_name("main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\n'
        "static void show(double *x) { double y[3 * MODEL_OUTPUTS]; model_predict(x, y);\n"
        "model_interval(x, y + MODEL_OUTPUTS, y + 2 * MODEL_OUTPUTS);\n"
        'for (int k = 0; k < 3 * MODEL_OUTPUTS; k++) printf("%.17g ", y[k]);\n'
        f'printf("%d", model_unlike(x)); {classes} puts(""); }}\n'
        f"int main(void) {{ {calls} return 0; }}\n"
    )
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run(program("gcc"), *strict, "main.c", "-lm", "-o", "main", cwd=path.parent)
    return Answer.printed(run("./main", cwd=path.parent))


def run_matlab(path, rows):
    def cell(value):
        if isinstance(value, str):
            return f"char({list(value.encode())})"
        return "NaN" if pd.isna(value) else repr(float(value))

    table = "; ".join(", ".join(map(cell, row)) for row in rows.itertuples(index=False))
    form = "{%s}" if any(map(is_text, (rows[name] for name in rows))) else "[%s]"
    path.with_name("main.m").write_text(
        f"X = {form % table}; [Y, L, H, U, C] = model(X); assert(isequal(Y, model(X)));\n"
        "for r = 1:rows(Y) printf('%.17g ', [Y(r, :), L(r, :), H(r, :), U(r)]);\n"
        "for c = C(r, :) printf('\\t'); printf('%02x', uint8(c{1})); end; printf('\\n'); end"
    )
    printed = run(
        program("octave-cli"), "--no-init-file", "--no-history", "main.m", cwd=path.parent
    )
    return Answer.printed(printed)


def run_xlsx(path, rows, profile, outputs):
    """Type the rows in, fill the formulas down past the ready rows, and let LibreOffice answer."""
    from openpyxl.formula.translate import Translator

    book = openpyxl.load_workbook(path)
    sheet, inputs = book["Predict"], rows.shape[1]
    sheet.delete_rows(4, sheet.max_row)
    for number, row in enumerate(rows.itertuples(index=False), 2):
        for column, value in enumerate(row, 1):
            typed = sheet.cell(number, column)
            typed.value = None if pd.isna(value) or value in (np.inf, -np.inf) else value
            if isinstance(value, str):
                typed.data_type = "s"
        for top in sheet[2][inputs:] if number > 3 else []:
            filled = sheet.cell(number, top.column)
            filled.value = Translator(top.value, top.coordinate).translate_formula(
                filled.coordinate
            )
    book.save(path.with_name("typed.xlsx"))
    options = [f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", "xlsx"]
    run(program("soffice"), *options, "--outdir", "done", "typed.xlsx", cwd=path.parent)
    done = openpyxl.load_workbook(path.parent / "done/typed.xlsx", data_only=True)["Predict"]
    last = [cell.value for cell in done[1]].index("feature 1")
    titles, *cells = done.iter_rows(1, len(rows) + 1, inputs + 1, last, values_only=True)
    table, count = pd.DataFrame(cells, columns=titles), len(outputs.columns)
    low, high = (
        table.reindex(columns=[f"{name}_{end}" for name in outputs.columns]).to_numpy(float)
        for end in ("low", "high")
    )
    classes = table[[target.name for target in outputs if target.kind == "label"]].map(spell)
    unlike = table["warning"].fillna("").to_numpy() != ""
    return Answer(table.iloc[:, :count].to_numpy(float), low, high, unlike, classes.values.tolist())


@pytest.fixture
def run_program(tmp_path):
    return lambda name, *arguments: run(program(name), *arguments, cwd=tmp_path)


@pytest.fixture(scope="session")
def office_profile(tmp_path_factory):
    return tmp_path_factory.mktemp("office")


@pytest.fixture(params=["python", "javascript", "onnx", "c", "matlab", "xlsx"])
def exported(request, tmp_path, office_profile):
    """A function that exports a model, in each format in turn, and predicts rows with the file."""
    from orchestrator.export import export_model

    def predict(model, rows, pick=None, whole=False, **options):
        """Only the outputs, unless the `whole` Answer is asked for."""
        suffix, runner = {
            "python": ("py", run_python),
            "javascript": ("js", run_javascript),
            "onnx": ("onnx", run_onnx),
            "c": ("h", run_c),
            "matlab": ("m", run_matlab),
            "xlsx": ("xlsx", lambda *file: run_xlsx(*file, office_profile, model.schema.outputs)),
        }[request.param]
        path = export_model(model, request.param, tmp_path / f"model.{suffix}", pick, **options)
        answer = runner(path, rows)
        return answer if whole else answer.y

    return predict
