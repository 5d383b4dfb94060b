"""Other regressors. Each is a function from (x, y, new rows) to its predictions for those rows."""

import warnings

import numpy as np
from scipy.stats import loguniform
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

LARGE_ROWS = 3000


def standardised(make):
    def predict(x, y, asked):
        pipeline = make_pipeline(StandardScaler(), make(x))
        model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
        with warnings.catch_warnings(action="ignore"):
            return model.fit(x, y).predict(asked).reshape(len(asked), -1)

    return predict


def each_output(predict):
    return lambda x, y, asked: np.hstack([predict(x, one[:, None], asked) for one in y.T])


def tuned_mlp(x):
    ranges = {
        "hidden_layer_sizes": [(4,), (8,), (16,), (32,), (64,), (32, 32)],
        "activation": ["tanh", "relu"],
        "alpha": loguniform(1e-4, 30),
    }
    network = MLPRegressor(solver="lbfgs", max_iter=300, random_state=0)
    draws = 6 if len(x) > LARGE_ROWS else 12
    return RandomizedSearchCV(network, ranges, n_iter=draws, cv=3, random_state=0)


def process(x):
    return GaussianProcessRegressor(
        ConstantKernel() * Matern(x.shape[1] ** 0.5, nu=2.5) + WhiteKernel()
    )


def designed_process(x):
    """With a length for each input and restarts, which a few rows can afford."""
    smooth = ConstantKernel(1, (1e-2, 1e4)) * RBF(np.full(x.shape[1], 3.0), (0.1, 1e3))
    kernel = smooth + WhiteKernel(1e-3, (1e-6, 1))
    return GaussianProcessRegressor(kernel, n_restarts_optimizer=3, random_state=0)


def quadratic(x):
    """Least squares where the rows suffice, and ridge regression where they do not."""
    enough = len(np.unique(x, axis=0)) > (x.shape[1] + 1) * (x.shape[1] + 2) / 2
    line = LinearRegression() if enough else RidgeCV(np.logspace(-4, 3, 15))
    return make_pipeline(PolynomialFeatures(2), line)


def botorch(x, y, asked):
    """SingleTaskGP with its defaults, which standardise outputs, on inputs scaled to 0 to 1."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        model = SingleTaskGP(
            torch.tensor(x), torch.tensor(y), input_transform=Normalize(x.shape[1])
        )
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        with torch.no_grad():
            return model.posterior(torch.tensor(asked)[:, None]).mean[:, 0].numpy()


FOR_MEASURED = {
    "ridge": standardised(lambda _: RidgeCV(np.logspace(-3, 4, 15))),
    "forest": standardised(lambda _: RandomForestRegressor(random_state=0)),
    "extra_trees": standardised(lambda _: ExtraTreesRegressor(random_state=0)),
    "boosting": each_output(standardised(lambda _: GradientBoostingRegressor(random_state=0))),
    "gaussian_process": standardised(process),
    "mlp_tuned": standardised(tuned_mlp),
}
FOR_DESIGNED = {
    "BoTorch": botorch,
    "scikit-learn": each_output(standardised(designed_process)),
    "quadratic": each_output(standardised(quadratic)),
}
