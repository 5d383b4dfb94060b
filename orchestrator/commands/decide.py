"""From a finished folder to an explanation, the best settings, or the next experiments."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.commands.study import study_of
from orchestrator.decide import explain as explaining
from orchestrator.decide import optimize as optimizing
from orchestrator.decide.advice import (
    Advice,
    candidates,
    describe_missed_targets,
    measure_spans,
    notes_on,
    sheet_of,
)
from orchestrator.decide.problem import Problem
from orchestrator.decide.request import request_of
from orchestrator.errors import InputError
from orchestrator.files.folder import FIGURES
from orchestrator.report import decisions
from orchestrator.report.figures import write_figures
from trainers.network.threads import job_threads

Folder = str | PathLike[str]

MAX_CANDIDATES, MAX_EXPERIMENTS = 1000, 200
_CANDIDATES = {1: 5, 2: 100}  # by the number of goals
_MANY_CANDIDATES = 200


def explain(folder: Folder, out: Folder | None = None) -> explaining.Explanation:
    """What each input does to each output. The figures go to `out`, or to the folder's figures/.

    >>> explain("runs/first").effects["yield"]["temperature"].share
    0.46
    """
    found = explaining.explain(study_of(Path(folder)))
    panels = decisions.effect_figures(found)
    figures, notes = write_figures(Path(out or Path(folder, FIGURES)), panels)
    if found.shown[decisions.DRAWN_OUTPUTS :]:
        notes.append(f"Only the first {decisions.DRAWN_OUTPUTS} outputs have figures.")
    return replace(found, figures=figures, notes=found.notes + notes)


def optimize(folder: Folder, *, count: int | None = None, seed: int = 0, **request: Any) -> Advice:
    """The best settings that the model knows of: several for one goal, a Pareto front for more.

    The request is `maximize`, `minimize`, `target`, `where`, `fix`, `range` and `anywhere`.

    >>> optimize("runs/first", maximize="yield", where=["impurity <= 2"], fix={"feed": 1.2}).table
    """
    study = study_of(Path(folder))
    problem = Problem(study, request_of(study, **request))
    goals = problem.request.goals
    usual = _CANDIDATES.get(len(goals), _MANY_CANDIDATES)
    with np.errstate(all="ignore"), job_threads(1):
        wanted = usual if count is None else _checked(count, MAX_CANDIDATES)
        settings = optimizing.optimize(problem, wanted, np.random.default_rng(abs(seed)))
        table = candidates(problem, settings, cautious=True)
        panels = decisions.optimum_figure(problem, settings)
    if len(goals) > 1:
        table.insert(table.shape[1] - 1, "compromise", table.index == 0, allow_duplicates=True)
    figures, notes = write_figures(Path(folder, FIGURES), {"optimize": panels})
    notes += describe_missed_targets(problem, settings) + notes_on(problem, len(table), count)
    words = [goal.in_words() for goal in goals]
    return Advice(words, table, notes, None, figures, measure_spans(study, table))


def suggest(folder: Folder, *, count: int, seed: int = 0, **request: Any) -> Advice:
    """The next experiments: for a goal if there is one, else where least is known.

    The request is that of `optimize`.

    >>> suggest("runs/first", count=4, maximize="yield").sheet.to_csv("next.csv", index=False)
    """
    from orchestrator.decide.suggest import suggest as planned

    study, wanted = study_of(Path(folder)), _checked(count, MAX_EXPERIMENTS)
    # Test rows were runs too.
    study = replace(study, sample=replace(study.sample, trained=np.ones(len(study.sample.x), bool)))
    problem = Problem(study, request_of(study, **request), explores=True)
    runs = study.evidence.rows
    with np.errstate(all="ignore"), job_threads(1):
        settings = planned(problem, runs, wanted, np.random.default_rng(abs(seed)))
        table = candidates(problem, settings, cautious=False)
    panels = decisions.batch_figure(problem, runs, settings)
    figures, notes = write_figures(Path(folder, FIGURES), {"suggest": panels})
    goals = [goal.in_words() for goal in problem.request.goals]
    notes += notes_on(problem, len(table), count)
    return Advice(
        goals, table, notes, sheet_of(problem, table), figures, measure_spans(study, table)
    )


def _checked(count: int, most: int) -> int:
    if not 1 <= count <= most:
        raise InputError(f"--count must lie between 1 and {most:,}; got {count}.")
    return count
