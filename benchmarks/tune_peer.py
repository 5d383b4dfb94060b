"""A peer of a whole sweep: Ray Tune, OptunaSearch and MLflowLoggerCallback.

    python benchmarks/tune_peer.py TABLE JOBS FOLDER numpy|swarmfit

Tune gets its best: actors are reused, a second trial may be pending, and its own loggers are off.
"""

import os
import sys
from pathlib import Path

import pandas as pd
from peer_job import keep_local, scores


def job(config, table, trainer):
    from ray import tune

    tune.report(scores(table, trainer, config))


def main(path, jobs, folder, trainer):
    os.environ.update(
        TUNE_MAX_PENDING_TRIALS_PG="2",
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        PYTHONPATH=str(Path(__file__).resolve().parent),
    )
    keep_local(folder)
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    ray.init("local", num_cpus=2, num_gpus=0, resources={"TPU": 0}, include_dashboard=False)
    tracking = MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="peer")
    results = tune.Tuner(
        tune.with_parameters(job, table=pd.read_csv(path).to_numpy(), trainer=trainer),
        param_space={"c1": tune.uniform(1.5, 2), "c2": tune.uniform(1.5, 2)}
        | {"seed": tune.randint(0, 2**30)},
        tune_config=tune.TuneConfig(
            metric="score",
            mode="min",
            search_alg=OptunaSearch(seed=0),
            num_samples=jobs,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(folder), callbacks=[tracking], verbose=0),
    ).fit()
    if results.num_errors or len(results) != jobs:
        sys.exit("Tune did not finish every job.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), Path(sys.argv[3]).resolve(), sys.argv[4])
