"""A radial-basis network: one unit per training row, and an output layer solved by least squares.

A unit gives exp(-distance to its row), so only the scale of each input and the ridge of the
least squares are left to find. That is few enough numbers for a swarm to search. Its fitness is
the evidence of the equivalent Gaussian process, which needs no held-out rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from trainers.arrays import Array
from trainers.devices import Tensor, column_dots, fetch, library, send
from trainers.fitted.network import Layer, Network, Piecewise
from trainers.network.cholesky import cholesky, inverse, inverse_factor, solve
from trainers.record import curve
from trainers.refiners._loop import Refined

# A particle holds logarithms: the common scale, the ridge, then each input's own factor.
_COMMON, _RIDGE, _OWN = 0, 1, slice(2, None)
_CENTRE = np.array([-1.0, -3.0, 0.0])
_SPREAD = np.array([1.5, 3.0, 0.3])  # of starting particles, either side of the centre
_LOWEST = np.array([-5.0, -12.0, -6.0])
_HIGHEST = np.array([3.0, 3.0, 6.0])

_AUTO_DECAY = 2.0
_RIDGE_FACTORS = (1.0, 0.05, 5.0)  # by leave-one-out error; the last is for the noisier outputs
_TINY = 1e-12


@dataclass(frozen=True)
class Radial:
    """Distinct rows of features, each with its copies, their weight and their mean outputs.

    `inputs` gives the input that each feature comes from, and `scatter` the variance of the
    outputs among a row's copies. Only the matrices of rows x rows are on `device`.
    """

    x: Array
    y: Array
    copies: Array
    counts: Array
    scatter: Array
    inputs: Array
    loss_weights: Array
    decay: float
    device: str = "cpu"

    @classmethod
    def of(
        cls,
        x: Array,
        y: Array,
        piecewise: Piecewise,
        loss_weights: Array,
        decay: float | str,
        weights: Array | None = None,
    ) -> Radial:
        distinct, row, copies = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        weights = np.ones(len(x)) if weights is None else weights
        counts = np.bincount(row, weights)
        means, scatter = np.zeros((2, len(distinct), y.shape[1]))
        np.add.at(means, row, y * weights[:, None] / counts[row, None])
        np.add.at(scatter, row, (y - means[row]) ** 2 * weights[:, None] / counts[row, None])
        inputs = np.unique(piecewise.source, return_inverse=True)[1]
        decay = _AUTO_DECAY if isinstance(decay, str) else decay
        return cls(distinct, means, copies, counts, scatter, inputs, loss_weights, decay)

    def sample(self, count: int, rng: np.random.Generator) -> Radial:
        if not 0 < count < len(self.x):
            return self
        rows = rng.choice(len(self.x), count, replace=False)
        names = ("x", "y", "copies", "counts", "scatter")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @property
    def edges(self) -> list[int]:
        """Where the parts of a particle start and end, for crossover."""
        return [0, _RIDGE, _OWN.start, _OWN.start + int(self.inputs.max()) + 1]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        offsets = rng.uniform(-1, 1, (count, self.edges[-1]))
        return np.array(self._each(_CENTRE) + self._each(_SPREAD) * offsets, dtype=np.float32)

    def score(self, particles: Array, _limits: Array, errors: Array) -> None:
        errors[:] = [self._as_error(self.loss(self._confined(p), False)[0]) for p in particles]

    def loss(self, particle: Array, slope: bool = True) -> tuple[float, Array]:
        """Minus the log evidence per output, plus the decay of the inputs' own factors."""
        points, ridge = self.x * self._scales(particle), np.exp(particle[_RIDGE]) / self.counts
        squared, similarity = _kernel(send(points, self.device))
        factor, rows = _factor(similarity, ridge), len(points)
        weights = solve(factor, self.y)
        variances = np.einsum("ro,ro->o", weights, self.y) / rows + _TINY
        own = particle[_OWN]
        loss = rows * np.mean(self.loss_weights * np.log(variances)) + self.decay * own @ own
        loss = loss / 2 + np.log(fetch(factor.diagonal())).sum()
        gradient = np.zeros(len(particle))
        if slope:
            # Twice the loss's derivative by each entry of the kernel matrix.
            pulls, shares = inverse(factor), self.loss_weights / variances / len(variances)
            pulls -= send(weights * shares, pulls) @ send(weights, pulls).T
            gradient[_RIDGE] = fetch(pulls.diagonal()) @ ridge / 2
            _clear_diagonal(pulls)
            pulls *= similarity / library(pulls).sqrt(squared.clip(min=_TINY))
            pulled = fetch(pulls @ send(points, pulls))
            by_feature = (points * pulled).sum(0) - fetch(pulls.sum(0)) @ points**2
            gradient[_COMMON] = by_feature.sum()
            gradient[_OWN] = np.bincount(self.inputs, by_feature) + self.decay * own
        return float(loss), gradient

    def refine(self, start: Array, epochs: int) -> Refined:
        """Bounded L-BFGS, for at most about `epochs` evaluations."""
        from scipy.optimize import OptimizeResult, minimize

        start = self._confined(start)
        losses = [self.loss(start, False)[0]]

        def note(intermediate_result: OptimizeResult) -> None:
            losses.append(intermediate_result.fun)

        end = minimize(
            self.loss,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([self._each(_LOWEST), self._each(_HIGHEST)]),
            callback=note,
            options={"maxfun": epochs, "ftol": 1e-5},
        )
        errors = curve(range(len(losses)), [self._as_error(loss) for loss in losses])
        stop = "epochs" if end.nfev > epochs else "no better step"
        return Refined(end.x, {"loss": errors}, end.nit, stop)

    def network(self, particle: Array, piecewise: Piecewise) -> Network:
        """The network from raw inputs to scaled outputs."""
        particle = self._confined(particle)
        scales = self._scales(particle)
        points = self.x * scales
        weights = self._output_weights(points, np.exp(particle[_RIDGE]))
        units = Layer(-2 * points.T, np.einsum("rf,rf->r", points, points), "radial")
        outputs = Layer(weights, weights.sum(axis=0), "linear")
        return Network(
            (units, outputs), replace(piecewise, values=piecewise.values * scales[:, None])
        )

    def _output_weights(self, points: Array, ridge: float) -> Array:
        similarity = _kernel(send(points, self.device))[1]
        counts, copies = self.counts[:, None], self.copies[:, None]
        solutions, errors = [], []
        for multiple in _RIDGE_FACTORS[: 1 + self.y.shape[1]]:
            noise = multiple * ridge / counts
            root = inverse_factor(_factor(similarity, noise[:, 0]))
            solutions.append(fetch(root.T @ (root @ send(self.y, root))))
            # Leaving out one copy of a row leaves its other copies in, as for a new row.
            leverage = (1 - noise * fetch(column_dots(root, root))[:, None]) / copies
            misses = counts * ((noise * solutions[-1]) ** 2 + self.scatter)
            errors.append((misses / (1 - leverage) ** 2).sum(axis=0))
        chosen: Array = np.choose(np.nan_to_num(errors, nan=np.inf).argmin(axis=0), solutions)
        return chosen

    def _scales(self, particle: Array) -> Array:
        own = particle[_OWN]
        scales: Array = np.exp(particle[_COMMON] + own[self.inputs]) / np.sqrt(len(own))
        return scales

    def _each(self, by_part: Array) -> Array:
        return np.repeat(by_part, np.diff(self.edges))

    def _confined(self, particle: Array) -> Array:
        confined: Array = np.clip(particle, self._each(_LOWEST), self._each(_HIGHEST))
        return confined

    def _as_error(self, loss: float) -> float:
        """The variance of the plain noise that would be as likely: 1 when nothing is learnt."""
        return float(np.exp(2 * loss / len(self.x)))


def _kernel(points: Tensor) -> tuple[Tensor, Tensor]:
    """The squared distances, and what a radial unit makes of them."""
    xp = library(points)
    lengths = xp.einsum("rf,rf->r", points, points)
    squared = points @ (-2 * points.T)
    squared += lengths
    squared += lengths[:, None]
    _clear_diagonal(squared)
    return squared, xp.exp(-xp.sqrt(squared.clip(min=0.0)))


def _clear_diagonal(matrix: Tensor) -> None:
    if library(matrix) is np:
        np.fill_diagonal(matrix, 0)
    else:
        matrix.fill_diagonal_(0)


def _factor(similarity: Tensor, ridge: Array) -> Tensor:
    """The Cholesky factor of the kernel matrix. Adding 1 everywhere stands for the bias."""
    factor = cholesky(similarity + 1, ridge)
    return similarity * np.nan if factor is None else factor
