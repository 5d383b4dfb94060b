"""Folders of quick fits to functions whose optimum is known."""

import numpy as np
import pandas as pd
import pytest

from orchestrator import fit

CLOSE = {"hidden": 10, "refiner": "lm", "epochs": 80, "iterations": 3}


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    def folder(table, targets, space=None, **options):
        out, options = tmp_path_factory.mktemp("fitted"), {"split": "random"} | options
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("orchestrator.commands.steps.write_report", lambda _: None)
            fit(table, targets=targets, out=out, space=CLOSE | (space or {}), **options)
        return out

    return folder


@pytest.fixture(scope="session")
def hill(fitted):
    """`gain` peaks at a = 0.3, b = 6, with resin B and 4 passes. `cost` rises with a and b."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.random(300), "b (mm)": rng.uniform(0, 10, 300)}).round(3)
    x["resin"], x["passes"] = rng.choice(["A", "B", "C"], 300), rng.integers(1, 7, 300)
    x["idle"] = rng.random(300).round(3)
    a, b, noise = x["a"], x["b (mm)"] / 10, rng.normal(0, 0.01, (2, 300))
    gain = 5 - 4 * (a - 0.3) ** 2 - 4 * (b - 0.6) ** 2 + (x.resin == "B") - (x.passes - 4) ** 2 / 9
    return fitted(x.assign(gain=gain + noise[0], cost=1 + a + 2 * b + noise[1]), ["gain", "cost"])


@pytest.fixture(scope="session")
def mixture(fitted):
    """Three shares that add up to 100. `strength` peaks at 50, 30 and 20."""
    shares = 100 * np.random.default_rng(0).dirichlet([2, 2, 2], 150)
    x = pd.DataFrame(shares.round(1), columns=["sand", "clay", "lime"])
    strength = 40 - ((x - [50, 30, 20]) ** 2).sum(axis=1) / 200
    return fitted(x.assign(strength=strength), "strength")
