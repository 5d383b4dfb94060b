"""What the peers of a whole sweep share: one psobp job, scored as swarmfit scores it."""

import os

import numpy as np
from numpy_job import train_numpy

INPUTS, TRAINING_ROWS = 6, 800


def keep_local(folder):
    """The settings that keep Ray and MLflow on this machine, as in swarmfit."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        HOME=str(folder),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        MLFLOW_DISABLE_TELEMETRY="true",
        OMP_NUM_THREADS="1",
    )
    os.chdir(folder)


def train_swarmfit(x, y, seed, **settings):
    from trainers.families.catalogue import settings_for

    return settings_for("psobp", **settings).fit(x, y, seed).predict


def scores(table, trainer, config):
    x, y = table[:, :INPUTS], table[:, INPUTS:]
    train = {"numpy": train_numpy, "swarmfit": train_swarmfit}[trainer]
    predict = train(x[:TRAINING_ROWS], y[:TRAINING_ROWS], **config)
    rmse = np.sqrt(((predict(x[TRAINING_ROWS:]) - y[TRAINING_ROWS:]) ** 2).mean(axis=0))
    per_output = {f"rmse_{index}": float(value) for index, value in enumerate(rmse)}
    return {"score": float(np.mean(rmse / y.std(axis=0))), **per_output}
