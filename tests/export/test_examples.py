"""The examples of docs/exports.md, as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from orchestrator import fit
from orchestrator.data.example import TARGETS

PAGE = Path(__file__).parents[2] / "docs/exports.md"
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
PYTHON, ONNX, JAVASCRIPT, MATLAB, C = (code for language, code in BLOCKS if language != "sh")


@pytest.fixture
def expected(plant, swarmfit, tmp_path):
    """Export through the command line, and predict the row that the examples use."""
    model = fit(plant, targets=TARGETS, out=tmp_path / "run", recipe="bp").model
    suffixes = {"python": "py", "onnx": "onnx", "javascript": "js", "matlab": "m", "c": "h"}
    for format, suffix in suffixes.items():
        path = tmp_path / f"reactor.{suffix}"
        assert swarmfit("export", tmp_path / "run", "--format", format, "-o", path).code == 0
    return pytest.approx(model.predict(np.array([[90, 6, 1.5, 4, 500, 20]])).iloc[0].tolist())


def numbers(printed):
    return [float(word) for word in printed.split()]


def test_each_example_gives_the_models_answer(expected, run_program, tmp_path):
    for code in (PYTHON, ONNX):
        assert numbers(run_program(sys.executable, "-c", f"{code}print(*y[0])")) == expected

    assert numbers(run_program("node", "-e", f"{JAVASCRIPT}console.log(...y)")) == expected

    shown = f"{MATLAB}printf('%.17g ', Y(1, :))"
    assert numbers(run_program("octave-cli", "--no-history", "--eval", shown)) == expected

    include, body = C.split("\n", 1)
    show = 'for (int k = 0; k < 3; k++) printf("%.17g ", outputs[k]);'
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\n{include}\nint main() {{{body}{show}}}")
    run_program("gcc", "main.c", "-lm", "-o", "main")
    assert numbers(subprocess.check_output(tmp_path / "main", text=True)) == expected
