"""PCA in two uses: to select original columns, and to replace them with scores."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.statistics.components import count_to_keep, principal_components
from softgauge.statistics.standard import Standardiser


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


class Preparation(TransformerMixin, BaseEstimator):
    """Fills gaps, standardises, reduces, and spreads categories over 0/1 columns.

    `categorical` and `keep` are positions in X. Neither kind takes part in the reduction. This is the
    first step of every prediction, so `transform` is a handful of array operations and checks nothing.
    """

    MAX_LEVELS = 30

    def __init__(
        self,
        categorical: tuple[int, ...] = (),
        keep: tuple[int, ...] = (),
        reduction: str | None = None,
        variance: float = 0.85,
        loading: float = 0.7,
    ) -> None:
        self.categorical = categorical
        self.keep = keep
        self.reduction = reduction
        self.variance = variance
        self.loading = loading

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.numeric_ = np.setdiff1d(np.arange(X.shape[1]), self.categorical)
        # Gaps in training mostly come with upsets, where estimates mislead. The model learns those as they are.
        self.standardiser_ = Standardiser.of(X[:, self.numeric_], complete_only=True)
        levels = [(at, code) for at in self.categorical for code in self._common_codes(X[:, at])]
        self.level_columns_, self.level_codes_ = np.array(levels, dtype=int).reshape(-1, 2).T
        reducible = ~np.isin(self.numeric_, self.keep)
        self.projection_ = None
        if self.reduction and reducible.any():
            numbers, identity = self.standardiser_.apply(X[:, self.numeric_]), np.eye(len(reducible))
            reduced = identity[:, reducible] @ self._reduce(numbers[:, reducible])
            self.projection_ = np.hstack([reduced, identity[:, ~reducible]])
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        numbers = self.standardiser_.apply(X[:, self.numeric_])
        if self.projection_ is not None:
            numbers = numbers @ self.projection_
        return np.hstack([numbers, X[:, self.level_columns_] == self.level_codes_])

    @property
    def sources(self) -> np.ndarray:
        """Without a reduction, the position in X that each output comes from."""
        return np.concatenate([self.numeric_, self.level_columns_])

    @property
    def dropped(self) -> np.ndarray:
        """The positions in X that the reduction leaves out altogether."""
        return self.numeric_[[] if self.projection_ is None else ~self.projection_.any(axis=1)]

    def _reduce(self, numbers: np.ndarray) -> np.ndarray:
        if self.reduction == "selection":
            selector = PCALoadingSelector(self.variance, self.loading).fit(numbers)
            return np.eye(numbers.shape[1])[:, selector.support_]
        components = principal_components(numbers)
        return components.vectors[:, : count_to_keep(components.eigenvalues, self.variance, 0)]

    def _common_codes(self, codes: np.ndarray) -> np.ndarray:
        distinct, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
        return np.sort(distinct[np.argsort(-counts, kind="stable")[: self.MAX_LEVELS]]) if len(counts) else np.zeros(1)
