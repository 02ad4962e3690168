"""The extreme learning machine."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import ridge_regression
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.estimators.formulas import Networks


class ELMRegressor(RegressorMixin, BaseEstimator):
    """A layer of random sigmoid units, with output weights by ridge regression. Standardise X first."""

    def __init__(self, n_hidden: int = 50, alpha: float = 1e-3, random_state: int | None = None) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        random = check_random_state(self.random_state)
        weights = random.normal(0, 1 / np.sqrt(X.shape[1]), (X.shape[1], self.n_hidden))
        biases = random.normal(size=self.n_hidden)
        hidden = expit(X @ weights + biases)
        slopes = ridge_regression(hidden - hidden.mean(axis=0), y - y.mean(), self.alpha)
        intercept = np.full((1, 1, 1), y.mean() - hidden.mean(axis=0) @ slopes)
        self.formula_ = Networks([weights[None], slopes[None, :, None]], [biases[None, None], intercept], "logistic")
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.formula_.predict(validate_data(self, X, reset=False, dtype=np.float64))
