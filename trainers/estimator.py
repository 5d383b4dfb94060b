"""One job as a scikit-learn estimator."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from trainers.arrays import Array
from trainers.families.catalogue import settings_for
from trainers.fitted.base import Fitted
from trainers.outside import Code
from trainers.registry import BUILT_IN
from trainers.settings import Settings
from trainers.targets.label import Label

_FOLDS = 3


class _Swarm(BaseEstimator):  # type: ignore[misc]
    """What both estimators share: their parameters, and the training of networks."""

    def __init__(
        self,
        recipe: str | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = -1,
        device: str = "cpu",
        **settings: Any,
    ) -> None:
        if unknown := sorted(settings.keys() - Settings.model_fields.keys()):
            raise TypeError(
                f"Unknown setting {unknown[0]!r}; choose from {', '.join(Settings.model_fields)}."
            )
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        for name in Settings.model_fields:
            setattr(self, name, settings.get(name))

    def _train(self, X: Array, y: Array, folds: Sequence[Array] = ()) -> list[Fitted]:
        """Train `network_` on all rows. Gives one more network for the rows of each fold."""
        given = {name: _plain(getattr(self, name)) for name in Settings.model_fields}
        given, code = {name: v for name, v in given.items() if v is not None}, Code()
        for kind in given.keys() & BUILT_IN.keys():
            given[kind] = code.add(kind, given[kind], BUILT_IN[kind])
        self.settings_ = settings_for(self.recipe, **given)
        if self.settings_.path == "last":
            raise ValueError("path=last needs a sweep's forecast. Use path=linear.")
        means: dict[str, Any] = {"threads": self._threads(), "device": self.device, "code": code}
        self.network_ = self.settings_.fit(X, y, seed := self._seed(), **means)
        self.record_ = self.network_.record
        self._range = X.min(axis=0), X.max(axis=0)
        return self.settings_.fit_many(X, y, [seed] * len(folds), folds, **means) if folds else []

    def _answers(self, X: Any) -> Array:
        check_is_fitted(self, "network_")
        X = validate_data(self, X, reset=False)
        self._warn_if_far(X)
        return self.network_.predict(X)

    def _warn_if_far(self, X: Array) -> None:
        """Held-out rows always stray a little, so the margin is the training range's own width."""
        low, high = self._range
        far = ((2 * low - high > X) | (2 * high - low < X)) & (low < high)
        if far.any():
            row, column = np.argwhere(far)[0]
            name = getattr(self, "feature_names_in_", range(len(low)))[column]
            warnings.warn(
                f"Input {name} is {X[row, column]:g} in row {row}, far outside its training range "
                f"({low[column]:g} to {high[column]:g}). Do not rely on such predictions.",
                stacklevel=4,
            )

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**32))
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _threads(self) -> int:
        if self.n_jobs == 0:
            raise ValueError("n_jobs=0 means nothing; use 1 or more, or -1 for all cores.")
        jobs = self.n_jobs or 1
        return jobs if jobs > 0 else max(1, int(cpu_count()) + 1 + jobs)


class SwarmRegressor(MultiOutputMixin, RegressorMixin, _Swarm):  # type: ignore[misc]
    """A small neural network, started by a swarm and then refined. It scales its own data.

    Parameters
    ----------
    recipe : str or None
        Named settings such as "psobp" or "ipso". None gives defaults meant for any table.
    random_state : int, RandomState or None
        None draws a fresh seed and leaves NumPy's global state alone.
    n_jobs : int or None
        Threads for one fit: -1 is all cores, None is one. The result does not depend on it.
    device : str
        "cpu", or "cuda" with the torch extra.
    **settings
        Any field of `trainers.settings.Settings`, such as hidden, swarm or refiner. None keeps
        the recipe's value. `swarm` and `refiner` also take your own: a module, or its name.

    Attributes
    ----------
    network_ : the trained `Network`, on raw inputs and outputs
    settings_ : the settings that were used
    record_ : curves, counts and the reason for stopping

    Examples
    --------
    >>> model = SwarmRegressor(recipe="psobp", hidden=8, random_state=0)
    >>> model.fit([[0.0], [1.0], [2.0]], [[0, 5], [1, 3], [4, 1]]).predict([[1.5]]).shape
    (1, 2)
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on rows x inputs, and on one output or rows x outputs."""
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self._train(X, y.reshape(len(y), -1))
        self._flat = y.ndim == 1
        return self

    def predict(self, X: Any) -> Array:
        """The outputs, shaped as `y` was. It warns of inputs far outside the training range."""
        predicted = self._answers(X)
        return predicted[:, 0] if self._flat else predicted


class SwarmClassifier(ClassifierMixin, _Swarm):  # type: ignore[misc]
    """The same network, with a score for each class. Its parameters are `SwarmRegressor`'s.

    Three more networks are trained on folds, whose scores calibrate the probabilities.

    Examples
    --------
    >>> x, y = [[0], [1], [2], [3], [7], [8], [9], [10]], ["pass"] * 4 + ["fail"] * 4
    >>> SwarmClassifier(random_state=0).fit(x, y).predict([[1.5], [8.5]]).tolist()
    ['pass', 'fail']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on rows x inputs, and each row's class."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class; a classifier needs rows of at least two.")
        label = Label("y", tuple(map(str, self.classes_)))
        actual, order = label.one_hot(codes), np.argsort(codes, kind="stable")
        scored = [order[fold::_FOLDS] for fold in range(_FOLDS) if len(y) >= 2 * _FOLDS]
        networks = self._train(X, actual, [np.setdiff1d(order, rows) for rows in scored])
        if scored:
            scores = np.vstack(
                [n.predict(X[rows]) for n, rows in zip(networks, scored, strict=True)]
            )
            label = label.calibrated(actual[np.concatenate(scored)], scores)
        self._label = label
        return self

    def predict_proba(self, X: Any) -> Array:
        """Rows x `classes_`. It warns of inputs far outside the training range."""
        scores = self._answers(X)
        return self._label.decode(scores)

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


def _plain(value: Any) -> Any:
    """Grids and distributions hand over NumPy values."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _declare_settings() -> None:
    """scikit-learn and help() read parameters from the signature, so list each setting there."""
    signature = inspect.signature(_Swarm.__init__)
    *own, _ = signature.parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    settings = [inspect.Parameter(name, keyword, default=None) for name in Settings.model_fields]
    vars(_Swarm.__init__)["__signature__"] = signature.replace(parameters=own + settings)


_declare_settings()
