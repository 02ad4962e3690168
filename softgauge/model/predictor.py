"""Fitted estimators, put together to predict all of a recipe's targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from softgauge.estimators.reduction import Preparation
from softgauge.features.dataset import Inputs
from softgauge.model.errors import ErrorSpread


@dataclass(frozen=True)
class Adapter:
    """Takes X and y to what an estimator sees, and its predictions back."""

    columns: np.ndarray
    preparation: Preparation | None
    centre: np.ndarray
    spread: np.ndarray

    def inputs(self, X: np.ndarray) -> np.ndarray:
        X = X[:, self.columns]
        return self.preparation.transform(X) if self.preparation else X

    def targets(self, y: np.ndarray) -> np.ndarray:
        standard = (y - self.centre) / self.spread
        return standard[:, 0] if y.shape[1] == 1 else standard

    def restore(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.reshape(len(predicted), -1) * self.spread + self.centre


@dataclass(frozen=True)
class Head:
    """One estimator and the targets that it predicts."""

    targets: list[int]
    adapter: Adapter
    estimator: Any

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.adapter.restore(self.estimator.predict(self.adapter.inputs(X)))


@dataclass(frozen=True)
class Bounds:
    """The targets' ranges, and pairs of targets of which the first may not exceed the second."""

    low: np.ndarray
    high: np.ndarray
    ordered: list[tuple[int, int]]

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        predicted = np.minimum(np.maximum(predicted, self.low), self.high)
        for smaller, larger in self.ordered:
            predicted[:, smaller] = np.minimum(predicted[:, smaller], predicted[:, larger])
        return predicted


@dataclass(frozen=True)
class Predictor:
    heads: list[Head]
    bounds: Bounds

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.finish(np.hstack([head.predict(inputs.X) for head in self.heads]), inputs)

    def finish(self, learned: np.ndarray, inputs: Inputs) -> np.ndarray:
        """From the units that models learn to the user's."""
        return self.bounds.apply(inputs.offset + inputs.scale * learned)

    def interval(
        self, predicted: np.ndarray, inputs: Inputs, spreads: list[ErrorSpread]
    ) -> tuple[np.ndarray, np.ndarray]:
        reach = (
            inputs.scale * np.array([s.reach(p) for s, p in zip(spreads, inputs.learned(predicted).T, strict=True)]).T
        )
        return self.bounds.apply(predicted - reach), self.bounds.apply(predicted + reach)
