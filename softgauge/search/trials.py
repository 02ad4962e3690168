"""Scoring settings on folds, each setting once, through whatever shortcut the estimator has."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from softgauge.search.shortcuts import FoldData, Params, Refit, shortcut_for

Scoring = str | Callable[..., float] | None


class Trials:
    """A trial is a setting with its score and its validation predictions in each fold."""

    def __init__(
        self, estimator: Any, folds: Sequence[FoldData], tuned: set[str], scoring: Scoring, n_jobs: int | None
    ) -> None:
        self._prefix = ""
        if isinstance(estimator, Pipeline) and len(estimator) > 1:
            last = f"{estimator.steps[-1][0]}__"
            if all(name.startswith(last) for name in tuned):  # the earlier steps need one fit a fold
                folds = [_transformed(clone(estimator[:-1]), fold) for fold in folds]
                estimator, self._prefix = estimator[-1], last
        own_names = {name.removeprefix(self._prefix) for name in tuned}
        self._estimator, self.folds, self._n_jobs = estimator, folds, effective_n_jobs(n_jobs)
        self._kinds = [shortcut_for(estimator, fold, own_names) for fold in folds]
        self._shortcuts: dict[tuple[int, str], Refit] = {}
        self._score = _scorer(scoring)
        self._number_of: dict[str, int] = {}
        self.params: list[Params] = []
        self.scores: list[list[float]] = []
        self.predictions: list[list[np.ndarray]] = []

    def run(self, settings: Sequence[Params]) -> list[int]:
        """The trial number of each setting."""
        fresh = {repr(params): params for params in settings if repr(params) not in self._number_of}
        jobs: dict[Refit, list[tuple[int, int, Params]]] = {}
        for key, params in fresh.items():
            number = self._number_of[key] = len(self.params)
            self.params.append(params)
            self.scores.append([np.nan] * len(self.folds))
            self.predictions.append([np.empty(0)] * len(self.folds))
            own = {name.removeprefix(self._prefix): value for name, value in params.items()}
            for fold in range(len(self.folds)):
                jobs.setdefault(self._shortcut(fold, own), []).append((number, fold, own))
        with ThreadPoolExecutor(self._n_jobs) as pool:
            list(pool.map(self._work, jobs, jobs.values()))
        return [self._number_of[repr(params)] for params in settings]

    def mean_scores(self) -> np.ndarray:
        """A setting that could not be scored ranks last."""
        return np.nan_to_num(np.mean(self.scores, axis=1), nan=-np.inf)

    def unbiased_predictions(self) -> list[np.ndarray]:
        """Each fold's predictions by the setting that did best on the other folds."""
        scores = np.nan_to_num(self.scores, nan=-1e300)
        if len(folds := range(len(self.folds))) == 1:
            return self.predictions[scores.argmax()]
        return [self.predictions[np.delete(scores, k, axis=1).sum(axis=1).argmax()][k] for k in folds]

    def _shortcut(self, fold: int, params: Params) -> Refit:
        kind = self._kinds[fold]
        fixed = {name: value for name, value in params.items() if name not in kind.free}
        if (key := (fold, repr(fixed))) not in self._shortcuts:
            self._shortcuts[key] = kind(clone(self._estimator).set_params(**fixed), self.folds[fold])
        return self._shortcuts[key]

    def _work(self, shortcut: Refit, wanted: list[tuple[int, int, Params]]) -> None:
        for number, fold, params in wanted:
            measured = self.folds[fold].y_valid
            self.predictions[number][fold] = shortcut.predict(params).reshape(measured.shape)
            self.scores[number][fold] = self._score(measured, self.predictions[number][fold])


def _transformed(steps: Pipeline, fold: FoldData) -> FoldData:
    X_train = steps.fit_transform(fold.X_train, fold.y_train)
    return fold._replace(X_train=X_train, X_valid=steps.transform(fold.X_valid))


class _Echo(RegressorMixin, BaseEstimator):
    """scikit-learn's scorers ask an estimator. This one answers with the predictions that it is given."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "_Echo":
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _scorer(scoring: Scoring) -> Callable[[np.ndarray, np.ndarray], float]:
    # The usual two are spelled out, since a scorer's checks take longer than a shared trial.
    if scoring == "neg_mean_squared_error":
        return lambda measured, predicted: -float(np.mean((measured - predicted) ** 2))
    if scoring == "neg_root_mean_squared_error":
        return lambda measured, predicted: -float(np.sqrt(np.mean((measured - predicted) ** 2, axis=0)).mean())
    scorer = check_scoring(_Echo(), scoring)
    return lambda measured, predicted: scorer(_Echo(), predicted, measured)
