"""Naive rules that need more than a mean."""

from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin

_CELLS_ACROSS = 25


class ColumnRule(RegressorMixin, BaseEstimator):
    """The prediction is the one input column, such as the previous assay. A gap gives the mean."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.mean_ = y.mean()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X[:, 0]), self.mean_, X[:, 0])


class SpatialRule(RegressorMixin, BaseEstimator):
    """Inverse-distance weighting on x and y. Rows close together, as at a borehole, are merged for speed."""

    def __init__(self, power: float = 2.0) -> None:
        self.power = power

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.cell_ = np.ptp(X, axis=0).max() / _CELLS_ACROSS or 1.0
        cells = pd.DataFrame(np.column_stack([X, y])).groupby(list(np.floor(X / self.cell_).T))
        self.sites_, self.counts_ = cells.mean().to_numpy(), cells.size().to_numpy()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        weights = self.counts_ / (cdist(X, self.sites_[:, :2]) / self.cell_ + 1e-6) ** self.power
        return weights @ self.sites_[:, 2] / weights.sum(axis=1)
