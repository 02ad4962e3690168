"""What all tuners share: scikit-learn's search interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.search.shortcuts import FoldData
from softgauge.search.trials import Scoring, Trials


class Search(MetaEstimatorMixin, RegressorMixin, BaseEstimator, ABC):
    """After `fit`: `best_params_`, `best_score_`, `best_estimator_`, `cv_results_`, and `history_`.

    `history_` has a row for each evaluation in order, repeats included. A callable `scoring` can use
    the estimator's `predict` and nothing else, since most settings are never fitted.
    """

    estimator: Any
    cv: Any
    scoring: Scoring
    n_jobs: int | None

    @abstractmethod
    def _tuned_names(self) -> set[str]: ...

    @abstractmethod
    def _explore(self, trials: Trials) -> tuple[int, pd.DataFrame]:
        """Run trials. Give the chosen one's number, and the history with a column `trial`."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        tags, is_pipeline = get_tags(self.estimator), isinstance(self.estimator, Pipeline)
        checked, y = validate_data(
            self,
            X,
            y,
            y_numeric=True,
            multi_output=tags.target_tags.multi_output,
            dtype=None if is_pipeline else "numeric",  # its first steps may see to text and gaps
            ensure_all_finite=not (is_pipeline or tags.input_tags.allow_nan),
        )
        rows = X.iloc if isinstance(X, pd.DataFrame) else checked
        splits = check_cv(self.cv).split(checked, y, groups)
        self.search([FoldData(rows[train], y[train], rows[valid], y[valid]) for train, valid in splits])
        self.best_estimator_ = clone(self.estimator).set_params(**self.best_params_).fit(X, y)
        return self

    def search(self, folds: Sequence[FoldData]) -> Self:
        """Tune on folds that are ready, and fit nothing afterwards."""
        trials = Trials(self.estimator, folds, self._tuned_names(), self.scoring, self.n_jobs)
        self.best_index_, history = self._explore(trials)
        scores, means = np.array(trials.scores), trials.mean_scores()
        self.best_params_, self.best_score_ = trials.params[self.best_index_], means[self.best_index_]
        self.cv_results_ = {
            "params": trials.params,
            **{f"param_{name}": [p.get(name) for p in trials.params] for name in sorted(self._tuned_names())},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": scores.mean(axis=1),
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-means, method="min").astype(int),
        }
        tried = pd.DataFrame(trials.params).assign(score=means)
        self.history_ = history.join(tried, on="trial").assign(chosen=history["trial"] == self.best_index_)
        self.fold_predictions_ = trials.unbiased_predictions()
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags
