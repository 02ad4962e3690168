"""Several small neural networks, trained side by side as one stack of arrays."""

from typing import Self

import numpy as np

_MEMBERS = 6
_UNITS = 48
_BATCH = 64
_EPOCHS = 40
_STEPS = (120, 400)
_PEAK_RATE = 0.01
_DECAY = 1.5


class Networks:
    """Two hidden layers of rectifiers, trained by Adam. The stack takes about the time of one `MLPRegressor`."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        random, (rows, inputs) = np.random.default_rng(self.seed), X.shape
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
            gradient = _gradient(layers, X[batch], y[batch]) + flat * (_DECAY / rows)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            rate = _PEAK_RATE * min(1, step / 20, 2 * (1 - step / (steps + 1))) * (1 - 0.99**step) ** 0.5
            flat -= rate * mean / (np.sqrt(square) + 1e-8)
            if step % 25 == 0:  # unused weights decay into subnormal numbers, which are very slow
                for values in (flat, mean):
                    values[np.abs(values) < 1e-12] = 0
        self.layers_ = [layer.astype(np.float64) for layer in layers]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        blocks = (X[start : start + 256] for start in range(0, len(X), 256))
        return np.concatenate([_forward(self.layers_, block)[-1].mean(axis=0)[:, 0] for block in blocks])


def _forward(layers: list[np.ndarray], X: np.ndarray) -> list[np.ndarray]:
    first = np.maximum(X @ layers[0] + layers[1], 0)
    second = np.maximum(first @ layers[2] + layers[3], 0)
    return [X, first, second, second @ layers[4] + layers[5]]


def _gradient(layers: list[np.ndarray], X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of half the mean squared error, in the order of the layers."""
    *fed, predicted = _forward(layers, X)
    error = (predicted - y[..., None]) / y.shape[1]
    second = error * layers[4].mT * (fed[2] > 0)
    first = second @ layers[2].mT * (fed[1] > 0)
    pairs = zip(fed, (first, second, error), strict=True)
    return np.concatenate([part.ravel() for given, blame in pairs for part in (given.mT @ blame, blame.sum(axis=1))])
