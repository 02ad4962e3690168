"""PCA in two uses: to select original columns, and to replace them with scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.statistics.components import count_to_keep, principal_components
from softgauge.statistics.standard import Standardiser

Reduction: TypeAlias = Callable[[np.ndarray], np.ndarray]  # from standardised columns to the matrix that reduces them

_MOST_LEVELS = 30


class PCALoadingSelector(SelectorMixin, BaseEstimator):
    """Keeps the columns whose absolute loading on a kept component is at least `loading`.

    Kept are the fewest components that reach `variance`, none with an eigenvalue below 1. If no column
    loads so highly, each kept component gives its strongest column.
    """

    def __init__(self, variance: float = 0.85, loading: float = 0.7) -> None:
        self.variance = variance
        self.loading = loading

    def fit(self, X: Any, y: Any = None) -> Self:
        components = principal_components(validate_data(self, X, dtype=np.float64))
        self.n_components_ = count_to_keep(components.eigenvalues, self.variance)
        self.loadings_ = components.loadings[:, : self.n_components_]
        strength = np.abs(self.loadings_).round(9)  # rounding makes ties independent of units
        self.support_ = strength.max(axis=1) >= self.loading
        if not self.support_.any():
            self.support_[strength.argmax(axis=0)] = True
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


@dataclass(frozen=True)
class Preparation:
    """Fills gaps, standardises, reduces, and spreads categories over 0/1 columns.

    This is the first step of every prediction, so `transform` is a handful of array operations and checks nothing.
    """

    numeric: np.ndarray
    standardiser: Standardiser
    projection: np.ndarray | None
    level_columns: np.ndarray
    level_codes: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, categorical: Sequence[int] = (), keep: Sequence[int] = (), reduce: Reduction | None = None
    ) -> Self:
        """`categorical` and `keep` are positions in X. Neither kind takes part in the reduction."""
        numeric = np.setdiff1d(np.arange(X.shape[1]), categorical)
        # Gaps in training mostly come with upsets, where estimates mislead. The model learns those as they are.
        standardiser = Standardiser.of(X[:, numeric], complete_only=True)
        levels = np.array([(at, code) for at in categorical for code in _common_codes(X[:, at])], dtype=int)
        reducible, projection = ~np.isin(numeric, keep), None
        if reduce and reducible.any():
            numbers, identity = standardiser.apply(X[:, numeric]), np.eye(len(reducible))
            projection = np.hstack([identity[:, reducible] @ reduce(numbers[:, reducible]), identity[:, ~reducible]])
        return cls(numeric, standardiser, projection, *levels.reshape(-1, 2).T)

    def transform(self, X: np.ndarray) -> np.ndarray:
        numbers = self.standardiser.apply(X[:, self.numeric])
        if self.projection is not None:
            numbers = numbers @ self.projection
        return np.hstack([numbers, X[:, self.level_columns] == self.level_codes])

    @property
    def sources(self) -> np.ndarray:
        """Without a reduction, the position in X that each output comes from."""
        return np.concatenate([self.numeric, self.level_columns])

    @property
    def dropped(self) -> np.ndarray:
        """The positions in X that the reduction leaves out altogether."""
        return self.numeric[[] if self.projection is None else ~self.projection.any(axis=1)]


def selection(numbers: np.ndarray, variance: float, loading: float) -> np.ndarray:
    return np.eye(numbers.shape[1])[:, PCALoadingSelector(variance, loading).fit(numbers).support_]


def scores(numbers: np.ndarray, variance: float) -> np.ndarray:
    components = principal_components(numbers)
    return components.vectors[:, : count_to_keep(components.eigenvalues, variance, 0)]


def _common_codes(codes: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]) if len(counts) else np.zeros(1)
