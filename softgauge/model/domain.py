"""Whether a row is like those that the model learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softgauge.statistics.components import count_to_keep, principal_components
from softgauge.statistics.standard import Standardiser

_VARIANCE = 0.95
_FALSE_ALARMS = 0.005
_SAMPLE_ROWS = 20_000
_MOST_ODD = 0.03


@dataclass(frozen=True)
class Domain:
    """Hotelling's T² finds a row far out along the usual patterns; the squared prediction error, off them."""

    columns: np.ndarray
    standardiser: Standardiser
    vectors: np.ndarray
    eigenvalues: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, columns: np.ndarray) -> Self:
        """The limits come from rows that the PCA did not see, since it fits its own rows too well."""
        X = X[:: 1 + len(X) // _SAMPLE_ROWS]
        columns = columns[np.isfinite(X[:, columns]).any(axis=0)]
        X = X[_is_ordinary(X[:, columns])]
        block = np.arange(len(X)) % 5
        unseen = [cls._fit(X[block != k], columns)._distances(X[block == k])[0] for k in range(5)]
        limits = np.quantile(np.vstack(unseen), 1 - _FALSE_ALARMS, axis=0, method="higher")
        return replace(cls._fit(X, columns), limits=np.maximum(1.2 * limits, 0.1))

    def check(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are outside, and for those the position in X of the column most to blame."""
        distances, standard, residual = self._distances(X)
        is_past = distances > self.limits
        outside = np.flatnonzero(is_past.any(axis=1))
        if not len(outside):
            return outside, outside
        # A column that is far out on its own is the plain cause. Else it is the one that fits the rest least.
        is_far = (np.abs(standard[outside]).max(axis=1) > 4) | ~is_past[outside, 1]
        blame = np.where(is_far[:, None], standard[outside], residual[outside])
        return outside, self.columns[np.abs(blame).argmax(axis=1)]

    def remoteness(self, X: np.ndarray) -> np.ndarray:
        """Above 1 for a row that is outside."""
        return (self._distances(X)[0] / self.limits).max(axis=1)

    @classmethod
    def _fit(cls, X: np.ndarray, columns: np.ndarray) -> Self:
        standardiser = Standardiser.of(X[:, columns])
        if not len(columns):
            return cls(columns, standardiser, np.empty((0, 0)), np.empty(0), np.ones(2))
        # Here a column that never moved must count when it does.
        scale = np.where(np.isinf(standardiser.scale), 0.01 * np.abs(standardiser.mean) + 0.01, standardiser.scale)
        components = principal_components(standardiser.apply(X[:, columns]))
        kept = count_to_keep(components.eigenvalues, _VARIANCE, 0)
        vectors, eigenvalues = components.vectors[:, :kept], components.eigenvalues[:kept].clip(1e-9)
        return cls(columns, replace(standardiser, scale=scale), vectors, eigenvalues, np.ones(2))

    def _distances(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        standard = self.standardiser.apply(X[:, self.columns])
        scores = standard @ self.vectors
        residual = standard - scores @ self.vectors.T
        distances = [(scores**2 / self.eigenvalues).sum(axis=1), (residual**2).sum(axis=1)]
        return np.column_stack(distances), standard, residual


def _is_ordinary(X: np.ndarray) -> np.ndarray:
    """False for a few rows with a value far outside its column's bulk, which would widen the domain for all."""
    low, high = np.nanquantile(X, [_MOST_ODD, 1 - _MOST_ODD], axis=0).reshape(2, -1)
    reach = np.where(high > low, 2 * (high - low), np.inf)
    is_odd = ((X < low - reach) | (X > high + reach)).any(axis=1)
    return ~is_odd | (is_odd.mean() > _MOST_ODD)
