"""Fitted estimators, put together to predict all of a recipe's targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softgauge.estimators.formulas import Formula
from softgauge.estimators.reduction import Preparation
from softgauge.features.dataset import Inputs
from softgauge.features.ramps import Ramps
from softgauge.model.intervals import ErrorSpread
from softgauge.schemas.recipe import Recipe


@dataclass(frozen=True)
class Adapter:
    """Takes X and y to what an estimator sees, and its predictions back."""

    columns: np.ndarray
    preparation: Preparation | None
    centre: np.ndarray
    spread: np.ndarray
    ramps: Ramps | None = None

    def inputs(self, X: np.ndarray) -> np.ndarray:
        X = (self.ramps.without(X) if self.ramps else X)[:, self.columns]
        return self.preparation.transform(X) if self.preparation else X

    def targets(self, y: np.ndarray, X: np.ndarray) -> np.ndarray:
        standard = (y - self._signed(X) - self.centre) / self.spread
        return standard[:, 0] if y.shape[1] == 1 else standard

    def restore(self, predicted: np.ndarray, X: np.ndarray) -> np.ndarray:
        return predicted.reshape(len(predicted), len(self.spread)) * self.spread + self.centre + self._signed(X)

    def _signed(self, X: np.ndarray) -> np.ndarray | float:
        return self.ramps.at(X) if self.ramps else 0


@dataclass(frozen=True)
class Head:
    """One formula and the targets that it predicts."""

    targets: list[int]
    adapter: Adapter
    formula: Formula

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.adapter.restore(self.formula.predict(self.adapter.inputs(X)), X)


@dataclass(frozen=True)
class TargetLimits:
    """The targets' ranges, and pairs of targets of which the first may not exceed the second."""

    low: np.ndarray
    high: np.ndarray
    ordered: list[tuple[int, int]]

    @classmethod
    def of(cls, recipe: Recipe, measured: np.ndarray) -> Self:
        """Without a stated lower limit, a target that has never been negative is taken to be an amount."""
        names = list(recipe.targets)
        low, high = np.array([target.range for target in recipe.targets.values()], dtype=float).T
        low = np.where(np.isinf(low) & ~(measured < 0).any(axis=0), 0, low)
        pairs = [(c.smaller, c.larger) for c in recipe.comparisons if {c.smaller, c.larger} <= set(names)]
        return cls(low, high, [(names.index(smaller), names.index(larger)) for smaller, larger in pairs])

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        predicted = np.minimum(np.maximum(predicted, self.low), self.high)
        for smaller, larger in self.ordered:
            exceeds = predicted[:, smaller] > predicted[:, larger]
            predicted[exceeds, smaller] = predicted[exceeds, larger]
        return predicted


@dataclass(frozen=True)
class Predictor:
    heads: list[Head]
    limits: TargetLimits

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.finish(self.learned(inputs.X), inputs)

    def learned(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([head.predict(X) for head in self.heads])

    def finish(self, learned: np.ndarray, inputs: Inputs) -> np.ndarray:
        """From the units that models learn to the user's."""
        return self.limits.apply(inputs.offset + inputs.scale * learned)

    def interval(
        self, predicted: np.ndarray, inputs: Inputs, spreads: list[ErrorSpread]
    ) -> tuple[np.ndarray, np.ndarray]:
        learned = inputs.learned(predicted).T
        ends = np.array([spread.interval(own) for spread, own in zip(spreads, learned, strict=True)])
        ends += (ends - learned[:, None]) * (inputs.scatter.T - 1)
        return self.finish(ends[:, 0].T, inputs), self.finish(ends[:, 1].T, inputs)
