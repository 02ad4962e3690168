"""The extreme learning machine."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import ridge_regression
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data


class ELMRegressor(RegressorMixin, BaseEstimator):
    """A layer of random sigmoid units, with output weights by ridge regression. Standardise X first."""

    def __init__(self, n_hidden: int = 50, alpha: float = 1e-3, random_state: int | None = None) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        random = check_random_state(self.random_state)
        self.input_weights_ = random.normal(0, 1 / np.sqrt(X.shape[1]), (X.shape[1], self.n_hidden))
        self.biases_ = random.normal(size=self.n_hidden)
        hidden = self._hidden(X)
        self.coef_ = ridge_regression(hidden - hidden.mean(axis=0), y - y.mean(), self.alpha)
        self.intercept_ = y.mean() - hidden.mean(axis=0) @ self.coef_
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._hidden(validate_data(self, X, reset=False, dtype=np.float64)) @ self.coef_ + self.intercept_

    def _hidden(self, X: np.ndarray) -> np.ndarray:
        return expit(X @ self.input_weights_ + self.biases_)
