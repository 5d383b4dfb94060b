"""How a model was made, in a paragraph to adapt for a paper."""

from collections.abc import Iterator

from orchestrator.console.text import counted, number, printable, share
from orchestrator.data.prepare.dataset import Dataset
from orchestrator.records.conclusions import Summary
from orchestrator.records.facts import Facts
from orchestrator.records.jobs import Trial
from orchestrator.report.paper.metrics import sides
from orchestrator.store.ledger import Ledger
from trainers.families.base import Family, brief
from trainers.families.dense.family import Dense
from trainers.families.process.family import Process
from trainers.record import Record

_MOST_NAMES = 12
_SPLITS = {
    "random": "at random",
    "groups": "by whole groups",
    "blocks": "in blocks of consecutive rows",
    "ordered": "in order, so that later rows judge a model of earlier ones",
}
_KINDS = {
    "small": "dense networks",
    "wide": "dense networks",
    "radial": "radial networks",
    "local": "radial networks",
    "kriging": "Gaussian processes",
    "linear": "linear models",
    "trees": "extremely randomised trees",
    "boosting": "gradient boosting",
}
_METHODS = {
    "pso": "particle swarm optimisation",
    "ipso": "improved particle swarm optimisation (IPSO)",
    "apso": "adaptive particle swarm optimisation",
    "acpso": "adaptive chaotic particle swarm optimisation",
    "de": "differential evolution",
    "ga": "a genetic algorithm",
    "gwo": "the grey wolf optimiser",
    "gd": "gradient descent",
    "lm": "Levenberg-Marquardt",
    "lbfgs": "L-BFGS",
    "adam": "Adam",
    "tpe": "the tree-structured Parzen estimator",
    "random": "random search",
}


def methods(ledger: Ledger, summary: Summary, data: Dataset, finalist: Family, won: Record) -> str:
    """`finalist` holds the finals' settings, and `won` is the record of the best of them."""
    sentences = (
        *_rows(facts := ledger.facts(), summary, data),
        *_search(facts, summary, ledger.trials()),
        *_choice(summary),
        *_network(finalist, won, data, "The best single" if summary.picked == "blend" else "The"),
        *_errors(summary),
    )
    settings = ", ".join(f"{name} {brief(v)}" for name, v in finalist.flat().items() if v != [])
    return printable(f"{' '.join(sentences)}\n\nAll settings of the finals: {settings}.\n", "\n")


def _rows(facts: Facts, summary: Summary, data: Dataset) -> Iterator[str]:
    split, inputs = summary.split, facts.data["inputs"]
    version = f"swarmfit {facts.versions.get('swarmfit', '')}".strip()
    yield (
        f"We modelled {_joined(facts.targets)} from {counted(len(inputs), 'input')} "
        f"({_joined(inputs)}) and {split.rows:,} rows, with {version} and seed "
        f"{facts.config['seed']}."
    )
    if data.bad_cells:
        cells = counted(len(data.bad_cells), "target cell")
        yield f"We set aside {cells} that the inputs came nowhere near explaining."
    if blocks := facts.data.get("blocks"):
        yield f"Additive block effects of {_joined(blocks)} were estimated and subtracted."
    if split.test_source:
        yield (
            f"The test set was given apart, as {split.test_rows:,} rows from {split.test_source}, "
            f"and played no part in any choice. The other rows were divided {_SPLITS[split.kind]}."
        )
        return
    yield f"Rows were divided {_SPLITS[split.kind]}."
    if split.test_rows:
        yield f"We held out {split.test_rows:,} as a test set, which played no part in any choice."
    if split.cross_validated:
        yield (
            f"There was no test set. The error was estimated by {split.folds}-fold "
            "cross-validation, with the choice among the trials made anew without each fold, and "
            "adjusted for the differences between the folds' models and the final one."
        )


def _search(facts: Facts, summary: Summary, trials: list[Trial]) -> Iterator[str]:
    if len(trials) < 2:
        return
    regions = (trial.recipe or trial.settings.region.name for trial in trials)
    kinds = [*dict.fromkeys(_KINDS.get(name, name) for name in regions)]
    sampler, folds = facts.config["sampler"], summary.split.folds
    yield (
        f"We ran {len(trials):,} trials of {_joined(kinds)}, each scored on "
        f"{f'up to {folds} validation folds' if folds > 1 else 'one validation set'}."
    )
    if any(trial.grid_pass is None for trial in trials):
        yield f"After any fixed first trials, Optuna proposed their settings by {_named(sampler)}."
    role = "winning trial" if summary.picked == "single" else "trial of most weight"
    yield f"The {role} was: {trials[summary.best.trial].describe()}."


def _named(method: str) -> str:
    return _METHODS.get(method, method)


def _choice(summary: Summary) -> Iterator[str]:
    seeds, networks = summary.seed_count, summary.predictors[summary.picked].networks
    if summary.compact:
        models = summary.predictors["blend"].networks
        blend = f"A blend of {models} models, weighted for each output by validation errors,"
        kept = "the most faithful" if networks == 1 else f"the mean of {networks}"
        yield (
            f"{blend if models > 1 else 'One of the best'} then labelled artificial inputs, and a "
            f"neural network was trained on those labels (distillation). "
            f"Of {counted(seeds, 'seed')}, {kept} was kept."
        )
    elif summary.picked != "single":
        yield f"The model blends {counted(networks, 'model')}, weighted by validation errors."
    elif seeds > 1:
        yield f"Of {seeds} seeds, the one with the least validation error was kept."
    if summary.refitted:
        yield "Once scored, the model was trained again on all rows."


def _network(settings: Family, record: Record, data: Dataset, which: str) -> Iterator[str]:
    if not isinstance(settings, Dense | Process):
        yield f"{which} model was: {settings.describe()}."
        return
    flat = settings.flat()
    sizes = [str(size) for size in (settings.units(data.shape), flat["hidden2"]) if size]
    layers = "hidden layers" if sizes[1:] else "one hidden layer"
    yield f"{which} network had {layers} of {_joined(sizes)} {flat['activation']} units."
    if settings.swarm == "none":
        yield "Its starting weights were random."
    else:
        pulls = (
            f", c1 = {brief(settings.c1)}, c2 = {brief(settings.c2)}, {settings.inertia} inertia "
            f"from {brief(settings.inertia_start)} to {brief(settings.inertia_end)}"
        )
        yield (
            f"Its starting weights were found by {_named(settings.swarm)} "
            f"(population {settings.particles}, {counted(settings.iterations, 'iteration')}"
            f"{pulls * (settings.swarm in ('pso', 'ipso'))})."
        )
    if (refiner := record.get("refiner", settings.refiner)) != "none":
        rate = f" at a learning rate of {brief(flat['rate'])}" * (refiner in ("gd", "adam"))
        epochs = counted(record.get("epochs", settings.epochs), "epoch")
        yield f"They were refined by {_named(refiner)}{rate}, for {epochs}."


def _errors(summary: Summary) -> Iterator[str]:
    _, (side, metrics) = sides(summary).items()
    figures = [
        f"{number(own['rmse'])} (R² {share(own['r2'])}) for {output}"
        for output, own in metrics.items()
        if "rmse" in own
    ]
    if figures:
        yield f"The {side} RMSE was {_joined(figures)}."
    figures = [f"{number(m['accuracy'], 3)} for {o}" for o, m in metrics.items() if "accuracy" in m]
    if figures:
        yield f"The {side} accuracy was {_joined(figures)}."


def _joined(names: list[str]) -> str:
    if names[_MOST_NAMES:]:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
