"""A peer of a whole sweep: a short script of Optuna, two processes and MLflow's client.

python benchmarks/optuna_peer.py TABLE JOBS FOLDER numpy|swarmfit
"""

import sys
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from pathlib import Path

import pandas as pd
from peer_job import keep_local, scores

WORKERS, IN_FLIGHT = 2, 4


def main(path, jobs, folder, trainer):
    keep_local(folder)
    table = pd.read_csv(path).to_numpy()
    with ProcessPoolExecutor(WORKERS) as pool:
        import optuna

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        running = {}

        def submit():
            trial = study.ask()
            config = {name: trial.suggest_float(name, 1.5, 2) for name in ("c1", "c2")}
            running[pool.submit(scores, table, trainer, config | {"seed": trial.number})] = trial

        for _ in range(IN_FLIGHT):
            submit()
        log = tracker(folder)  # MLflow loads while the workers do
        for number in range(jobs):
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            trial = running.pop(done)
            study.tell(trial, done.result()["score"])
            if number + IN_FLIGHT < jobs:
                submit()
            log(trial.params, done.result())


def tracker(folder):
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    experiment = client.create_experiment("peer")

    def log(params, metrics):
        run = client.create_run(experiment).info.run_id
        client.log_batch(
            run,
            [Metric(name, value, 0, 0) for name, value in metrics.items()],
            [Param(name, str(value)) for name, value in params.items()],
        )
        client.set_terminated(run)

    return log


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), Path(sys.argv[3]).resolve(), sys.argv[4])
