"""DIR/jobs.csv: one row per job."""

from functools import partial
from typing import Any

import pandas as pd

from orchestrator.data.write import write_table
from orchestrator.files.folder import JOBS
from orchestrator.files.outputs import renew
from orchestrator.records.conclusions import Summary
from orchestrator.records.jobs import Outcome
from orchestrator.records.scores import Scorer
from orchestrator.store.job_logs import write_job_log
from orchestrator.store.ledger import Ledger
from trainers.arrays import Shape
from trainers.families.catalogue import get_family_name


def write_jobs_table(ledger: Ledger, scorer: Scorer, shape: Shape) -> list[str]:
    """Write the table, and any log that a kill left unwritten. Return notes for the user."""
    facts, trials, conclusion = ledger.facts(), ledger.trials(), ledger.conclusion()
    outcomes = ledger.list_jobs()
    finals = {final.key: final for final in conclusion.finals} if conclusion else {}
    winner_key = conclusion.best.job if isinstance(conclusion, Summary) else None

    def build_row(outcome: Outcome) -> dict[str, Any]:
        job, final = outcome.job, finals.get(outcome.job.key)
        score, metrics = (final.score, final.validation or final.test) if final else (None, None)
        if outcome.sums is not None:
            score, metrics = scorer.score(outcome.sums), scorer.metrics(outcome.sums)
        is_superseded = job.role == "final" and job.fold >= 0 and not (final or outcome.error)
        return {
            "trial": job.trial,
            "recipe": trials[job.trial].label or trials[job.trial].recipe,
            "hidden": job.settings.units(shape),
            "seed": job.get_seed_number(facts.data["folds"], facts.repeats),
            "fold": job.fold if job.fold >= 0 else None,
            "worker": outcome.worker,
            "seconds": outcome.seconds,
            "score": score,
            "parameter_count": outcome.record.get("parameter_count"),
            "family": get_family_name(job.settings),
            "role": "superseded" if is_superseded else job.role,
            "winner": int(job.key == winner_key),
            "key": job.key,
            "error": outcome.error,
        } | {
            f"{metric} {output}": value
            for output, values in (metrics or {}).items()
            for metric, value in values.items()
        }

    for outcome in outcomes:
        write_job_log(ledger.folder, outcome)
    table = pd.DataFrame(map(build_row, outcomes))
    table = table.astype(dict.fromkeys(("hidden", "fold", "parameter_count"), "Int64"))
    return renew(ledger.folder, {JOBS: partial(write_table, table)})[1]
