"""Naive rules that need more than a mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin

from softgauge.estimators.formulas import Formula, Linear

_CELLS_ACROSS = 25
_FORGETTING = (0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1)


@dataclass(frozen=True)
class FirstColumn:
    for_gaps: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X[:, 0]), self.for_gaps, X[:, 0])


@dataclass(frozen=True)
class InverseDistance:
    """`sites` holds x, y and the value there, and `counts` how many rows each site stands for."""

    sites: np.ndarray
    counts: np.ndarray
    cell: float
    power: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        weights = self.counts / (cdist(X, self.sites[:, :2]) / self.cell + 1e-6) ** self.power
        return weights @ self.sites[:, 2] / weights.sum(axis=1)


class _Rule(RegressorMixin, BaseEstimator):
    formula_: Formula

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.formula_.predict(X)


class ColumnRule(_Rule):
    """The prediction is the one input column, such as the previous assay. A gap gives the mean."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.formula_ = FirstColumn(y.mean())
        return self


class LatestLevel(_Rule):
    """Where the rows, in their order, had got to: a mean that forgets as fast as best predicts each next row."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        levels = [pd.Series(y).ewm(alpha=alpha).mean().to_numpy() for alpha in _FORGETTING]
        level = min(levels, key=lambda level: np.sum((y[1:] - level[:-1]) ** 2))[-1]
        self.formula_ = Linear(np.zeros(X.shape[1]), level)
        return self


class SpatialRule(_Rule):
    """Inverse-distance weighting on x and y. Rows close together, as at a borehole, are merged for speed."""

    def __init__(self, power: float = 2.0) -> None:
        self.power = power

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        cell = np.ptp(X, axis=0).max() / _CELLS_ACROSS or 1.0
        cells = pd.DataFrame(np.column_stack([X, y])).groupby(list(np.floor(X / cell).T))
        self.formula_ = InverseDistance(cells.mean().to_numpy(), cells.size().to_numpy(), cell, self.power)
        return self
