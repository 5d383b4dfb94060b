"""A campaign on a simulator: ten runs, and then three rounds of three that a planner chooses."""

import tempfile
import warnings

import numpy as np
from many_sweeps import named
from optima import HIGH, LOW, Question
from scipy.stats import qmc
from simulators import NOISE

FIRST_RUNS, ROUNDS, BATCH = 10, 3, 3

QUESTIONS = [
    Question("branin", {0: LOW}),
    Question("hartmann", {0: LOW}),
    Question("enzyme", {0: HIGH}),
    Question("fermenter", {0: HIGH}),
    Question("extraction", {0: HIGH}),
    Question("additive", {0: LOW}),
    Question("currin", {0: HIGH}),
    Question("adsorption", {0: HIGH}),
    Question("laser", {0: LOW}),
    Question("mixed_sum", {0: HIGH}),
]


def swarmfit(x, y, sign, box, rng):
    """On so few rows the plan rests on the rows alone, so `fit` stands in for a slower sweep."""
    import orchestrator

    inputs = named(x)
    request = {"minimize" if sign > 0 else "maximize": "y"}
    request["range"] = {
        name: tuple(map(float, ends)) for name, ends in zip(inputs, box.T, strict=True)
    }
    with tempfile.TemporaryDirectory() as out:
        orchestrator.fit(inputs.assign(y=y), targets="y", out=out, split="random", test_size=0)
        advice = orchestrator.suggest(out, count=BATCH, seed=int(rng.integers(1000)), **request)
    return advice.table[[*inputs]].to_numpy()


def qlognei(x, y, sign, box, rng):
    """BoTorch's default model, and its noisy expected improvement with ample restarts."""
    import torch
    from botorch.acquisition import qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(rng.integers(1000))
    x, y, box = (torch.tensor(each, dtype=torch.float64) for each in (x, -sign * y[:, None], box))
    model = SingleTaskGP(x, y, input_transform=Normalize(x.shape[1], bounds=box))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    merit = qLogNoisyExpectedImprovement(model, x)
    return optimize_acqf(merit, box, BATCH, num_restarts=10, raw_samples=512)[0].numpy()


def random(x, y, sign, box, rng):
    return rng.uniform(*box, (BATCH, x.shape[1]))


PLANNERS = {"swarmfit": swarmfit, "qLogNEI": qlognei, "random": random}


def final_regret(question, planner, seed):
    """That of the truly best run. A seed gives every planner the same start and the same noise."""
    rng, box, [(output, sign)] = np.random.default_rng(seed), question.box, question.goals.items()
    x = qmc.scale(qmc.LatinHypercube(box.shape[1], rng=rng).random(FIRST_RUNS), *box)
    deviation = question.truth(rng.uniform(*box, (2000, box.shape[1])))[:, output].std()
    noise = rng.normal(0, NOISE * deviation, FIRST_RUNS + ROUNDS * BATCH)
    with warnings.catch_warnings(action="ignore"):
        for _ in range(ROUNDS):
            y = question.truth(x)[:, output] + noise[: len(x)]
            x = np.vstack([x, PLANNERS[planner](x, y, sign, box, rng)])
        return abs(question.regret(x)).min()
