"""What is kept of a fitted estimator: the numbers that it needs to predict, and nothing of how it was trained."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

_BLOCK_ROWS = 256  # at a time, so that the working arrays stay in the cache
_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda values: values,
    "relu": lambda values: np.maximum(values, 0, out=values),
    "logistic": expit,
    "tanh": np.tanh,
    "exp": np.exp,
}


class Formula(Protocol):
    def predict(self, X: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Linear:
    slopes: np.ndarray
    intercept: np.ndarray | float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.slopes + self.intercept


@dataclass(frozen=True)
class Sum:
    terms: list[Formula]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.sum([term.predict(X) for term in self.terms], axis=0)


@dataclass(frozen=True)
class KernelSum:
    """A weighted sum of kernels around the rows of `basis`. The kernels and their parameters are libsvm's."""

    basis: np.ndarray
    weights: np.ndarray
    intercept: float
    gamma: float
    kernel: str = "rbf"
    offset: float = 0
    degree: int = 3

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([self._kernel(block) @ self.weights for block in _blocks(X)]) + self.intercept

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "rbf":
            return np.exp(-self.gamma * cdist(X, self.basis, "sqeuclidean"))
        if self.kernel == "linear":
            return X @ self.basis.T
        products = self.gamma * X @ self.basis.T + self.offset
        return products**self.degree if self.kernel == "poly" else np.tanh(products)


@dataclass(frozen=True)
class Networks:
    """The mean of some neural networks of one shape. The first axis of each layer's arrays counts the networks."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str
    output: str = "identity"

    def predict(self, X: np.ndarray) -> np.ndarray:
        predicted = np.concatenate([self.layers(block)[-1].mean(axis=0) for block in _blocks(X)])
        return predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def layers(self, X: np.ndarray) -> list[np.ndarray]:
        """X, and then what each layer gives."""
        values = [X]
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True), start=1):
            activation = _ACTIVATIONS[self.output if layer == len(self.weights) else self.activation]
            sums = values[-1] @ weights
            sums += biases
            values.append(activation(sums))
        return values


@dataclass(frozen=True)
class Neighbours:
    """The mean value of the nearest rows."""

    rows: np.ndarray
    values: np.ndarray
    count: int
    weighting: str
    metric: str
    metric_settings: dict[str, Any]
    search: str

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._index.predict(X)

    @cached_property
    def _index(self) -> Any:
        from sklearn.neighbors import KNeighborsRegressor  # slow to import, and most models do without it

        settings = dict(self.metric_settings)
        how = {"metric": self.metric, "p": settings.pop("p", 2), "metric_params": settings, "algorithm": self.search}
        return KNeighborsRegressor(self.count, weights=self.weighting, **how).fit(self.rows, self.values)


def _blocks(X: np.ndarray) -> list[np.ndarray]:
    return [X[start : start + _BLOCK_ROWS] for start in range(0, len(X), _BLOCK_ROWS)]
