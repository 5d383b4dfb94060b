"""From the search's trials to a choice of model: the jobs that it takes, in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.config.sweep import Config
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.model.predictor import Predictor, ranked_errors
from orchestrator.records.conclusions import Final
from orchestrator.records.jobs import ALL_ROWS, WITH_TEST_ROWS, Outcome, Role, Trial
from orchestrator.search.deadline import Deadline
from orchestrator.search.runner import Runner
from orchestrator.selection.choice import Finals, Selection, Validated, answers_of, succeeded
from orchestrator.selection.compact import MOST_NETWORKS, Teaching
from orchestrator.selection.seed_selection import score_seeds, summarize_grid
from orchestrator.selection.shortlist import Shortlist
from trainers.arrays import Array

_WHY = {
    "single": "The model is the seed with the best validation score, trained on the rows alone.",
    "distilled": "The model is the seed with the best validation score: a network that learnt the "
    "plug-in regressor's predictions, and not that regressor itself.",
    "blend": "The model is the blend, as asked. It may hold training rows.",
    "outdone": "No small network could follow the blend, so the model is a blend of a few of the "
    "trials' own networks. It holds no training rows.",
}

_REFITS_SHARE, _LESSON_SHARE = 0.35, 0.25  # of the time that is left, at most
_QUICK_REFITS = 1.0  # estimated seconds: on so few rows, each one counts


def choose(
    runner: Runner,
    leaders: Shortlist,
    trials: Sequence[Trial],
    data: Dataset,
    config: Config,
    deadline: Deadline,
) -> Selection:
    """Run the refits and the finals, and return the models that they give."""
    trial_seeds = []
    if config.recipe_names or config.picked != "compact":
        rivals = (runner.ledger.outcomes(t.number) for t in trials if leaders.is_rival(t))
        outcomes = [each for jobs in rivals for each in jobs if each.job.fold == data.split.final]
        trial_seeds = _score_seeds(outcomes, runner, config)
    selection = _train_models(runner, leaders, trial_seeds, data, config, deadline)
    if not config.recipe_names:
        return selection
    seeds = trial_seeds if config.picked == "compact" else selection.finals.candidates
    return replace(selection, grid=summarize_grid(trials, seeds, data.shape))


def _score_seeds(outcomes: Sequence[Outcome], runner: Runner, config: Config) -> list[Final]:
    work = runner.workload
    return score_seeds(outcomes, work.scorer, len(work.folds), config.repeats)


def _train_models(
    runner: Runner,
    leaders: Shortlist,
    trial_seeds: list[Final],
    data: Dataset,
    config: Config,
    deadline: Deadline,
) -> Selection:
    deadline, compact = deadline.part(0.5 if config.refit else 1), config.picked == "compact"
    leaders = _in_time(leaders, data, deadline)
    refit_jobs, own_jobs = leaders.refit_jobs(), [] if leaders.lends else [leaders.single_job()]
    if not compact:
        each = leaders.network.settings.seconds(data.shape)
        count = deadline.part(1 - _REFITS_SHARE * bool(refit_jobs)).count(each, config.most_seeds)
        own_jobs = leaders.final_jobs(config.seeds or max(count, 1))
    outcomes = runner.run(refit_jobs + own_jobs, "Refits" if compact else "Finals")
    refits, own = outcomes[: len(refit_jobs)], outcomes[len(refit_jobs) :]
    blend = leaders.blend(refits)
    if not compact:
        single, finals = leaders.best_of(_score_seeds(own, runner, config), trial_seeds)
        predictors = {"single": single, "blend": blend}
        cut = leaders.lends or len(own) < config.most_seeds
        if config.picked == "blend":
            return Selection(
                predictors, "blend", finals, _WHY["blend"], leaders.lineage, hurried=cut
            )
        why = _WHY["distilled" if finals.settings.is_distilled else "single"]
        return Selection(predictors, "single", finals, why, [(finals.trial, 1.0)], hurried=cut)
    teaching = _teaching(runner, leaders, blend, refits, data, config, deadline, ALL_ROWS)
    taught, finals, cost = teaching.best_of(_taught_seeds(runner, teaching, config, deadline))
    predictors = {"compact": taught, "blend": blend, "single": leaders.single(*own)}
    few, cut = leaders.without_rows(MOST_NETWORKS), leaders.lends or teaching.was_hurried
    if few and teaching.is_outdone(taught, few.validation):
        few = _in_time(few, data, deadline)
        predictors["compact"] = few.blend(runner.run(few.refit_jobs(), "Refits"))
        cut = cut or few.lends
        return Selection(predictors, "compact", finals, _WHY["outdone"], few.lineage, hurried=cut)
    why = _why_compact(finals, blend.predictor, cost)
    return Selection(predictors, "compact", finals, why, leaders.lineage, taught=True, hurried=cut)


def _in_time(leaders: Shortlist, data: Dataset, deadline: Deadline) -> Shortlist:
    shape = replace(data.shape, rows=data.shape.all_rows)
    costs = [job.settings.seconds(shape) for job in (*leaders.refit_jobs(), leaders.single_job())]
    fits = deadline.span(costs) <= max(_REFITS_SHARE * deadline.room, _QUICK_REFITS)
    # Without test rows the table is tiny, and the model must have all of it.
    return leaders if fits or data.split.cross_validated else leaders.without_refits()


def _taught_seeds(
    runner: Runner, teaching: Teaching, config: Config, deadline: Deadline
) -> list[Outcome]:
    teaching.hurry(deadline.room, deadline.workers, (config.seeds or 1) - 1)
    tried = list[Outcome]()
    while jobs := teaching.next_sizes(tried):
        tried += runner.run(jobs, "Sizing the compact model")
    pupil, paying = teaching.size(tried), min(teaching.paying_seeds(tried), config.most_seeds)
    count = config.seeds or 1 + deadline.count(teaching.seconds(pupil), paying - 1)
    teaching.was_hurried |= count < (config.seeds or paying)
    return runner.run(teaching.final_jobs(pupil, count), "Finals")


def refitted(
    runner: Runner,
    leaders: Shortlist,
    chosen: Selection,
    data: Dataset,
    config: Config,
    deadline: Deadline,
) -> Selection:
    """The picked model's training over again on every row, if that is due and it lacks any."""
    lacks_rows = chosen.picked == "single" or data.shape.all_rows < len(data.x)
    if not (lacks_rows and (config.refit or data.split.cross_validated)):
        return chosen
    tested, finals = chosen.predictors[chosen.picked].predictor, chosen.finals
    if chosen.picked == "single":
        [won] = (each.job for f in finals.kept if (each := runner.ledger.outcome(f.key)))
        role: Role = "final" if won.role == "final" else "retrain"
        job = replace(won, role=role, fold=WITH_TEST_ROWS)
        [outcome] = succeeded(runner.run([job], "Refit"))
        kept = Predictor.of(tested.targets, runner.fitted(outcome.job.key))
    else:
        if chosen.picked == "compact" and not chosen.taught:
            leaders = leaders.without_rows(MOST_NETWORKS) or leaders
        refits = runner.run(leaders.refit_jobs(WITH_TEST_ROWS), "Refits on all rows")
        kept = (blend := leaders.blend(refits)).predictor
        if chosen.taught:
            teaching = _teaching(
                runner, leaders, blend, refits, data, config, deadline, WITH_TEST_ROWS
            )
            jobs = teaching.final_jobs(finals.settings, len(finals.seeds))
            kept = teaching.best_of(runner.run(jobs, "Finals on all rows"))[0].predictor
    why = f"{chosen.why} Once scored, it was trained again on all rows."
    errors = _widen_by_test_errors(tested, data) if data.split.in_order else tested.errors
    return replace(chosen, refitted=replace(tested, members=kept.members, errors=errors), why=why)


def _widen_by_test_errors(tested: Predictor, data: Dataset) -> Array | None:
    """Return `tested.errors`, raised to those of the test rows, which are the newest."""
    if tested.errors is None or not len(rows := data.split.test):
        return tested.errors
    x, actual = data.x[rows], data.without_bad_test_cells()[rows]
    errors = tested.targets.errors(actual, tested.targets.decode(answers_of(tested, x)))
    scales = np.exp(tested.spread.predict(x)) if tested.spread else 1
    return np.asarray(np.fmax(tested.errors, ranked_errors(errors / scales, len(tested.errors))))


def _teaching(
    runner: Runner,
    leaders: Shortlist,
    blend: Validated,
    refits: Sequence[Outcome],
    data: Dataset,
    config: Config,
    deadline: Deadline,
    fold: int,
) -> Teaching:
    runner.progress.status("Putting made-up inputs to the blend")
    work, teacher = runner.workload, (blend, leaders.blend_members(refits))
    rows, seconds = work.training_rows(fold), _LESSON_SHARE * deadline.room
    return Teaching(*teacher, leaders, data, rows, work.scorer, runner.fitted, config.seed, seconds)


def _why_compact(finals: Finals, blend: Predictor, cost: str) -> str:
    networks, models = len(finals.kept), len(blend.members)
    what = "one network" if networks == 1 else f"the mean of {networks} networks"
    teacher = "one trial's model" if models == 1 else f"a blend of {models} models"
    return f"The model is {what}, taught by {teacher}. {cost} It holds no training rows."
