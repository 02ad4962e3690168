"""Whether a row is like those that the model learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softgauge.statistics.components import count_to_keep, is_constant, principal_components

_VARIANCE = 0.95
_FALSE_ALARMS = 0.005
_SAMPLE_ROWS = 20_000
_FILL_ROUNDS = 15


@dataclass(frozen=True)
class Domain:
    """Hotelling's T² finds a row far out along the usual patterns; the squared prediction error, off them."""

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    vectors: np.ndarray
    eigenvalues: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, columns: np.ndarray) -> Self:
        """The limits come from rows that the PCA did not see, since it fits its own rows too well."""
        X = X[:: 1 + len(X) // _SAMPLE_ROWS]
        columns = columns[np.isfinite(X[:, columns]).any(axis=0)]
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

    @classmethod
    def _fit(cls, X: np.ndarray, columns: np.ndarray) -> Self:
        if not len(columns):
            return cls(columns, np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0), np.ones(2))
        numbers = np.ma.masked_invalid(X[:, columns])
        mean = numbers.mean(axis=0).filled(0)
        filled = np.where(np.ma.getmaskarray(numbers), mean, numbers.data)
        scale = np.where(is_constant(filled), 0.01 * np.abs(mean) + 0.01, filled.std(axis=0))
        components = principal_components(filled)
        kept = count_to_keep(components.eigenvalues, _VARIANCE, 0)
        eigenvalues = components.eigenvalues[:kept].clip(1e-9)
        return cls(columns, mean, scale, components.vectors[:, :kept], eigenvalues, np.ones(2))

    def _distances(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        standard = (X[:, self.columns] - self.mean) / self.scale
        if (gaps := np.isnan(standard)).any():
            rows = gaps.any(axis=1)
            standard[rows] = self._filled(np.nan_to_num(standard[rows]), gaps[rows])
        scores = standard @ self.vectors
        residual = standard - scores @ self.vectors.T
        distances = [(scores**2 / self.eigenvalues).sum(axis=1), (residual**2).sum(axis=1)]
        return np.column_stack(distances), standard, residual

    def _filled(self, standard: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Gaps take the values that suit the rest of the row, so that a gap alone raises no alarm."""
        shrunk = self.vectors * (self.eigenvalues / (self.eigenvalues + 0.1))
        for _ in range(_FILL_ROUNDS):
            standard = np.where(gaps, standard @ self.vectors @ shrunk.T, standard)
        return standard
