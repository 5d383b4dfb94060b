"""The psobp job in plain NumPy, one forward pass per particle: the peer for speed figures."""

import numpy as np


def train_numpy(
    x, y, seed, hidden=8, particles=40, iterations=250, epochs=800, c1=1.5, c2=1.5, rate=0.01
):
    """Swarm, then gradient descent. Returns a function from raw inputs to raw outputs."""
    rng = np.random.default_rng(seed)
    x_centre, x_half = _range(x)
    y_centre, y_half = _range(y)
    x, y = (x - x_centre) / x_half, (y - y_centre) / y_half
    inputs, outputs = x.shape[1], y.shape[1]
    a = inputs * hidden
    b = a + hidden
    c = b + hidden * outputs

    def unpack(p):
        return p[:a].reshape(inputs, hidden), p[a:b], p[b:c].reshape(hidden, outputs), p[c:]

    def fitness(p):
        w1, b1, w2, b2 = unpack(p)
        return np.mean((np.tanh(x @ w1 + b1) @ w2 + b2 - y) ** 2)

    start = _swarm(fitness, (particles, c + outputs), iterations, c1, c2, rng)
    w1, b1, w2, b2 = unpack(start)
    for _ in range(epochs):
        h = np.tanh(x @ w1 + b1)
        error = (h @ w2 + b2 - y) / len(x)
        delta = error @ w2.T * (1 - h * h)
        w2 -= rate * (h.T @ error)
        b2 -= rate * error.sum(0)
        w1 -= rate * (x.T @ delta)
        b1 -= rate * delta.sum(0)
    return lambda new: (np.tanh((new - x_centre) / x_half @ w1 + b1) @ w2 + b2) * y_half + y_centre


def _range(values):
    low, high = values.min(0), values.max(0)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)


def _swarm(fitness, shape, iterations, c1, c2, rng):
    position, velocity = rng.uniform(-1, 1, shape), rng.uniform(-0.1, 0.1, shape)
    best, best_score = position.copy(), np.array([fitness(p) for p in position])
    for inertia in np.linspace(0.9, 0.4, iterations):
        own = c1 * rng.random(shape) * (best - position)
        social = c2 * rng.random(shape) * (best[best_score.argmin()] - position)
        velocity = inertia * velocity + own + social
        position += velocity
        score = np.array([fitness(p) for p in position])
        better = score < best_score
        best[better], best_score[better] = position[better], score[better]
    return best[best_score.argmin()].copy()
