"""What the outputs could be at any settings, given every row that has been measured."""

from collections.abc import Iterable

import numpy as np

from orchestrator.decide.study import Study
from trainers.arrays import Array
from trainers.families.kriging.family import Kriging
from trainers.families.kriging.posterior import Posterior
from trainers.preprocess.scaling import most_telling

_DRAWS = 256
_FEW_ROWS = 100  # up to which kriging alone is believed; beyond, it gives the scatter alone
_DOUBT = 0.65  # the share of that scatter that counts: a few rounds cannot repay exploring it all
_MOST_ROWS, _MOST_FEATURES = 300, 40
_REACH = 1.0  # how far beyond its measured values a draw may go, in their spans


class Belief:
    def __init__(self, study: Study, columns: Iterable[int], rng: np.random.Generator) -> None:
        """Of these output columns."""
        self._study, self._seed = study, int(rng.integers(2**32))
        x, y = study.sample.x, study.sample.y
        kriging = Kriging(kernel="all" if len(x) <= _FEW_ROWS else "matern", epochs=60)
        self._features = np.arange(x.shape[1])
        if x.shape[1] > _MOST_FEATURES:
            self._features = most_telling(x, study.model.predictor().predict(x), _MOST_FEATURES)
        self._processes, self._spans = {}, {}
        for column in columns:
            rows = rng.permutation(np.flatnonzero(~np.isnan(y[:, column])))[:_MOST_ROWS]
            own = y[rows, column]
            self._processes[column] = kriging.weighed(x[np.ix_(rows, self._features)], own[:, None])
            self._spans[column] = own.min() - _REACH * np.ptp(own), own.max() + _REACH * np.ptp(own)
        self._posteriors: dict[int, Posterior] = {}

    def anchor(self, settings: Array) -> None:
        """From now on, each draw is one function at these settings and any one further point."""
        x = self._study.factors.encode(settings)[:, self._features]
        self._posteriors = {
            column: Posterior(processes, x, _DRAWS, self._seed + column)
            for column, processes in self._processes.items()
        }

    def draws(self, settings: Array) -> Array:
        """Draws x points x those output columns."""
        study = self._study
        x = study.factors.encode(settings)[:, self._features]
        found = np.zeros((_DRAWS, len(x), len(self._posteriors)))
        for index, (column, posterior) in enumerate(self._posteriors.items()):
            found[:, :, index] = posterior.at(x).clip(*self._spans[column])
        middle = np.median(found, axis=0)
        few = len(study.sample.x) <= _FEW_ROWS
        centre = middle if few else study.predict(settings)[:, [*self._posteriors]]
        return np.asarray(centre + _DOUBT * (found - middle))
