"""Several small neural networks, trained side by side as one stack of arrays."""

import numpy as np

from softgauge.estimators.formulas import Networks

_MEMBERS = 6
_UNITS = 48
_BATCH = 64
_EPOCHS = 40
_STEPS = (120, 400)
_PEAK_RATE = 0.01
_DECAY = 1.5


def train_networks(X: np.ndarray, y: np.ndarray, seed: int) -> Networks:
    """Two hidden layers of rectifiers, trained by Adam. The stack takes about the time of one `MLPRegressor`."""
    random, (rows, inputs) = np.random.default_rng(seed), X.shape
    shapes = [(inputs, _UNITS), (1, _UNITS), (_UNITS, _UNITS), (1, _UNITS), (_UNITS, 1), (1, 1)]
    spreads = [0.7 / inputs**0.5, 0.3, 1 / _UNITS**0.5, 0, 0.3 / _UNITS**0.5, 0]
    # All weights lie in one vector, so that Adam's step is a few operations.
    sizes = [_MEMBERS * height * width for height, width in shapes]
    flat = (random.normal(size=sum(sizes)) * np.repeat(spreads, sizes)).astype(np.float32)
    parts = np.split(flat, np.cumsum(sizes)[:-1])
    layers = [part.reshape(_MEMBERS, *shape) for part, shape in zip(parts, shapes, strict=True)]
    mean, square = np.zeros_like(flat), np.zeros_like(flat)
    X, y = X.astype(np.float32), y.astype(np.float32)
    steps = int(np.clip(rows * _EPOCHS / _BATCH, _STEPS[0], max(_STEPS[1], min(rows / 10, 4000))))
    for step in range(1, steps + 1):
        batch = random.integers(rows, size=(_MEMBERS, _BATCH))
        gradient = _gradient(_stack(layers), X[batch], y[batch]) + flat * (_DECAY / rows)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        rate = _PEAK_RATE * min(1, step / 20, 2 * (1 - step / (steps + 1))) * (1 - 0.99**step) ** 0.5
        flat -= rate * mean / (np.sqrt(square) + 1e-8)
        if step % 25 == 0:  # unused weights decay into subnormal numbers, which are very slow
            for values in (flat, mean):
                values[np.abs(values) < 1e-12] = 0
    return _stack([layer.astype(np.float64) for layer in layers])


def _stack(layers: list[np.ndarray]) -> Networks:
    return Networks(layers[::2], layers[1::2], "relu")


def _gradient(networks: Networks, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of half the mean squared error: each layer's weights, and then its biases."""
    *fed, predicted = networks.layers(X)
    error = (predicted - y[..., None]) / y.shape[1]
    second = error * networks.weights[2].mT * (fed[2] > 0)
    first = second @ networks.weights[1].mT * (fed[1] > 0)
    pairs = zip(fed, (first, second, error), strict=True)
    return np.concatenate([part.ravel() for given, blame in pairs for part in (given.mT @ blame, blame.sum(axis=1))])
