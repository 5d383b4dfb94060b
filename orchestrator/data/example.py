"""A table to try swarmfit on: a simulated stirred reactor in which A -> B -> waste."""

import numpy as np
import pandas as pd

TARGETS = ["yield_fraction", "heat_duty_W", "pressure_drop_kPa"]

_RANGES = {
    "temperature_C": (60.0, 120.0),
    "flow_L_min": (2.0, 12.0),
    "feed_mol_L": (0.5, 3.0),
    "catalyst_g_L": (1.0, 8.0),
    "stirring_rpm": (150.0, 900.0),
    "coolant_C": (10.0, 35.0),
}
_RUNS = 41
_VOLUME_L = 40.0
_NOISE = 0.02  # of each output's spread


def example_table(rows: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Six operating settings drawn at random, and three slightly noisy measurements."""
    random = np.random.default_rng(seed)
    inputs = {name: random.uniform(*limits, rows).round(2) for name, limits in _RANGES.items()}
    return measured(pd.DataFrame(inputs), random)


def designed_table(seed: int = 0) -> pd.DataFrame:
    """The same for a Latin hypercube, in which each setting takes evenly spaced values."""
    random = np.random.default_rng(seed)
    levels = {name: np.linspace(*limits, _RUNS).round(2) for name, limits in _RANGES.items()}
    return measured(pd.DataFrame({n: random.permutation(v) for n, v in levels.items()}), random)


def measured(runs: pd.DataFrame, seed: int | np.random.Generator = 0) -> pd.DataFrame:
    """The runs, with their measurements filled in."""
    random = np.random.default_rng(seed)
    temperature, flow, feed, catalyst, stirring, coolant = runs[[*_RANGES]].to_numpy().T

    minutes = _VOLUME_L / flow
    warmth = 1 / 363.15 - 1 / (temperature + 273.15)
    mixing = stirring / (stirring + 250)
    wanted = 0.25 * catalyst**0.7 * mixing * np.exp(5200 * warmth) * minutes
    unwanted = 0.02 * feed * np.exp(8000 * warmth) * minutes
    conversion = wanted / (1 + wanted)
    viscosity = (1 + 0.25 * feed) * np.exp(-1500 * warmth)
    outputs = (
        conversion / (1 + unwanted),
        900 * flow * feed * conversion + 220 * mixing * (temperature - coolant),
        5 + 2.2 * viscosity * flow * (1 + 0.08 * catalyst) + 0.35 * flow**2,
    )
    noisy = {
        name: random.normal(values, _NOISE * values.std()).round(decimals)
        for name, values, decimals in zip(TARGETS, outputs, (4, 0, 2), strict=True)
    }
    return runs.assign(**noisy)
