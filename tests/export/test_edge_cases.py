"""Names that need care in the language of an export, and rows that it must flag."""

import runpy

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, fit
from orchestrator.export import export_model
from orchestrator.report.tables import Table, latex


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table = pd.DataFrame({"a": np.random.default_rng(0).random(60), "resin": ["A", "B"] * 30})
    table["y"] = table.a + (table.resin == "B")
    return fit(table, targets="y", out=tmp_path_factory.mktemp("fit"), space={"epochs": 9}).model


def test_javascript_in_a_module_package_can_be_imported(model, tmp_path, run_program):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    export_model(model, "javascript", tmp_path / "plant.js")
    (tmp_path / "main.js").write_text(
        'import plant, {predict} from "./plant.js";'
        'console.log(plant.predict([0.5, "B"])[0], predict([0.5, "B"])[0]);'
    )
    expected = model.predict({"a": 0.5, "resin": "B"}).y[0]
    assert [*map(float, run_program("node", "main.js").split())] == pytest.approx([expected] * 2)


@pytest.mark.parametrize("name", ["end", "max", "exp"])
def test_a_name_that_matlab_needs_is_rejected(model, tmp_path, name):
    with pytest.raises(InputError, match="keyword, or a function"):
        export_model(model, "matlab", tmp_path / f"{name}.m")


def test_c_trims_a_category(model, tmp_path, run_program):
    export_model(model, "c", tmp_path / "m.h")
    codes = 'm_code(1, "B"), m_code(1, " B\\t "), m_code(1, "B x")'
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "m.h"\nint main(void) {{ printf("%g %g %g", {codes}); }}'
    )
    run_program("gcc", "main.c", "-lm", "-o", "main")
    assert run_program(str(tmp_path / "main")) == "2 2 0"


def test_latex_spells_greek_letters_and_signs():
    assert r"$\Delta$ $\eta$ $\geq$" in latex(Table("t", "c", ["Δ η ≥"], [["1"]], 1))


def test_an_unwritable_cache_is_named_as_the_cause(model, tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file, so no directory can be made below it")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    export_model(model, "c", tmp_path / "m.h")
    with pytest.raises(InputError, match=r"cache.*is not writable"):
        export_model(model, "c", tmp_path / "m.h")


def test_an_export_flags_rows_without_evidence_as_predict_does(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"level": rng.choice([0, 5, 10], 90), "b": rng.random(90)})
    table = x.assign(y=x.level + x.b, z=x.b.where(x.b < 0.5))
    model = fit(table, targets="y,z", out=tmp_path, space={"epochs": 9}).model
    rows = pd.DataFrame({"level": [5, 2.5, 5.1, 10], "b": [0.3, 0.3, 0.8, 0.2]})
    exported = runpy.run_path(str(export_model(model, "python", tmp_path / "m.py")))
    is_flagged = model.predict(rows, flags=True).warning != ""
    assert exported["unlike"](rows).tolist() == is_flagged.tolist() == [False, True, True, False]
