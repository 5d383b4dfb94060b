"""What kriging believes of one output: many functions that could each have given the rows."""

import numpy as np

from trainers.arrays import Array
from trainers.families.kriging.candidate import Solved
from trainers.fitted.covariance import NOISE, covariance
from trainers.network.cholesky import cholesky, inverse_factor

_JITTERS = (1e-7, 1e-5, 1e-3, 1e-1)
_BLOCK = 64


class Posterior:
    """Draws of the noise-free output. Each process makes its share of them.

    A draw is one function at the `anchors` and any one further point, so they can be compared.
    """

    def __init__(
        self, processes: list[tuple[float, Solved]], anchors: Array, draws: int, seed: int
    ) -> None:
        shares = np.cumsum([share for share, _ in processes])
        counts = np.diff(np.rint(draws * shares / shares[-1]).astype(int), prepend=0)
        rng = np.random.default_rng(seed)
        self._order = rng.permutation(draws)
        self._parts = [
            _Draws(process, anchors, count, rng)
            for (_, process), count in zip(processes, counts, strict=True)
            if count
        ]

    def at(self, x: Array) -> Array:
        """Draws x points."""
        blocks = np.array_split(x, -(-len(x) // _BLOCK))
        values = np.block([[part.at(block) for block in blocks] for part in self._parts])
        return np.asarray(values[self._order])


class _Draws:
    def __init__(
        self, process: Solved, anchors: Array, count: int, rng: np.random.Generator
    ) -> None:
        self._process, view = process, process.view
        self._known = np.vstack([view.x, view.inputs.apply(anchors)])
        noise = np.r_[np.exp(2 * process.parameters[NOISE]) * view.noise, np.zeros(len(anchors))]
        matrix = self._covariance(self._known, self._known)
        factors = (cholesky(matrix.copy(), noise + jitter) for jitter in _JITTERS)
        self._whitening = np.tril(inverse_factor(next(f for f in factors if f is not None)))
        rows = len(view.x)
        # In the whitened terms, the rows fix their own surprises and the anchors' are free.
        free = rng.normal(size=(-(-count // 2), len(anchors) + 1))
        free = np.vstack([free, -free])[:count]
        fixed = np.tile(self._whitening[:rows, :rows] @ view.y, (count, 1))
        self._surprises, self._own = np.hstack([fixed, free[:, 1:]]), free[:, :1]

    def at(self, x: Array) -> Array:
        view = self._process.view
        x = view.inputs.apply(x)
        matrix = self._covariance(np.vstack([self._known, x]), x)
        explained = self._whitening @ matrix[: len(self._known)]
        left = matrix[len(self._known) :].diagonal() - (explained**2).sum(axis=0)
        return view.outputs.undo(self._surprises @ explained + self._own * np.sqrt(left.clip(0)))

    def _covariance(self, a: Array, b: Array) -> Array:
        return covariance(self._process.kernel, self._process.parameters, a, b)
