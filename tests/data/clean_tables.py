"""Generated tables in which every cell is a true measurement."""

import numpy as np
import pandas as pd


def draw_inputs(rng, row_count, input_count):
    shape = row_count, input_count
    match rng.integers(5):
        case 0:
            return rng.normal(0.5, 0.25, shape)
        case 1:
            return rng.lognormal(-1, 0.6, shape)
        case 2:
            return rng.integers(0, rng.integers(3, 6), shape) / 4
    return rng.random(shape)


def compute_response(rng, x):
    a, b, line = x[:, 0], x[:, -1], x @ rng.normal(size=x.shape[1])
    responses = (
        line,
        line + 3 * a * b,
        np.sin(rng.uniform(2, 9) * a) + 0.1 * line,
        np.sin(3 * line),
        np.exp(2 * np.tanh(line)),
        np.exp(3 * a.clip(max=1.5)) * (1 + b),
        1 / (0.3 + a**2 + b**2),
        np.exp(-12 * ((a - 0.5) ** 2 + (b - 0.4) ** 2)),
        (a > 0.5) + 0.3 * b,
        np.maximum(a - 0.6, 0) + 0.1 * b,
        abs(a) / (0.1 + abs(a)) + b,
    )
    return responses[rng.integers(len(responses))]


def build_clean_table(seed):
    """Return a table with the target y, of random size, response, noise and repetition."""
    rng = np.random.default_rng(seed)
    row_count = int(np.exp(rng.uniform(np.log(15), np.log(1500))))
    x = draw_inputs(rng, row_count, rng.integers(2, 9))
    y = compute_response(rng, x)
    y = y + rng.choice([0, 0.01, 0.05, 0.3]) * y.std() * rng.normal(size=row_count)
    y = 10 ** rng.uniform(-2, 3) * (y + rng.choice([0, 3]) * y.std())
    table = pd.DataFrame(x.round(3)).add_prefix("x").assign(y=y)
    return pd.concat([table, table], ignore_index=True) if rng.random() < 0.1 else table
