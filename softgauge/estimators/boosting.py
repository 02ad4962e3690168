"""Gradient boosting, by LightGBM."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.schemas.errors import SettingError


@dataclass(frozen=True)
class BoostedTrees:
    """`text` is the trees in LightGBM's own file format."""

    text: str

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.predict(X, num_threads=1))

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)


class Boosting(RegressorMixin, BaseEstimator):
    """Single-threaded, so that results do not depend on the machine."""

    def __init__(
        self,
        loss: str = "l2",
        quantile: float = 0.5,
        n_estimators: int = 150,
        learning_rate: float = 0.05,
        num_leaves: int = 8,
        min_samples_leaf: int = 20,
        max_features: float = 1.0,
        subsample: float = 1.0,
        random_splits: bool = False,
        random_state: int = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.subsample = subsample
        self.random_splits = random_splits
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        import lightgbm  # slow to import, and most stored models do without it

        X, y = validate_data(self, X, y, y_numeric=True)
        settings: dict[str, Any] = {
            "objective": self.loss if y.any() else "l2",  # the Poisson loss refuses a table of zeros
            "alpha": self.quantile,
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": self.min_samples_leaf,
            "feature_fraction": self.max_features,
            "bagging_fraction": self.subsample if len(y) > 10 else 1,
            "bagging_freq": 1,
            "extra_trees": self.random_splits,
            "seed": self.random_state,
            "num_threads": 1,
            "force_col_wise": True,
            "deterministic": True,
            "verbose": -1,
        }
        try:
            booster = lightgbm.train(settings, lightgbm.Dataset(X, y, weight=weights), self.n_estimators)
        except lightgbm.basic.LightGBMError as error:
            raise SettingError(str(error).strip()) from None
        trees, end, _training_settings = booster.model_to_string().partition("end of trees\n")
        self.formula_ = BoostedTrees(trees + end)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.formula_.predict(validate_data(self, X, reset=False))
