"""Blending the learners by their out-of-fold errors."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from softgauge.estimators.auto.learners import LEARNERS, Learner
from softgauge.estimators.auto.views import InputViews, TargetViews, View
from softgauge.estimators.formulas import Formula
from softgauge.schemas.errors import SettingError, listed
from softgauge.statistics.folds import Division, even_folds, fold_count, forward_folds, random_folds
from softgauge.statistics.rmse import rmse

_SHRINKAGE = 4
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Blend:
    """Some of the learners, fitted to one set of rows, each with the view that it takes and its weight."""

    inputs: InputViews
    target: TargetViews
    views: list[View]
    members: list[Formula]
    weights: np.ndarray

    @classmethod
    def fit(
        cls, X: np.ndarray, y: np.ndarray, weights: Mapping[str, float], seed: int, threads: int, is_final: bool
    ) -> Self:
        inputs, target, learners = InputViews.of(X), TargetViews.of(y), [LEARNERS[name] for name in weights]
        views = inputs.views(X, {learner.view for learner in learners})

        def fitted(learner: Learner) -> Formula:
            return learner.fit(views[learner.view], target.forward(y, learner.view), seed, is_final)

        with ThreadPoolExecutor(threads) as pool:
            members = list(pool.map(fitted, learners))
        return cls(inputs, target, [learner.view for learner in learners], members, np.array(list(weights.values())))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_each(X) @ self.weights

    def predict_each(self, X: np.ndarray) -> np.ndarray:
        """A column for each learner."""
        views, pairs = self.inputs.views(X, set(self.views)), zip(self.views, self.members, strict=True)
        return np.array([self.target.back(member.predict(views[view]), view) for view, member in pairs]).T


@dataclass(frozen=True)
class Weighing:
    """`fold_predictions` blend each fold by weights from the other folds, so they are honest."""

    weights: dict[str, float]
    rmse: dict[str, float]
    fold_predictions: list[np.ndarray]


class AutoRegressor(RegressorMixin, BaseEstimator):
    """Blends Gaussian processes, extra trees, small networks and a line by their out-of-fold errors.

    It needs no tuning, scaling or imputing. `cv` is a number of folds or any scikit-learn splitter. A number
    gives forward folds if the rows are `ordered` in time, whole groups if `fit` gets groups, and else random
    folds. Given `weights`, as from another fit's `weights_`, it skips cross-validation. `n_jobs` counts threads.
    """

    def __init__(
        self,
        *,
        cv: Any = 5,
        ordered: bool = False,
        weights: Mapping[str, float] | None = None,
        n_jobs: int | None = -1,
        random_state: int | None = 0,
    ) -> None:
        self.cv = cv
        self.ordered = ordered
        self.weights = weights
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(
            self, X, y, y_numeric=True, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=4
        )
        y = y.astype(np.float64)
        if self.weights is None:
            splits = self._folds(X, y, groups)
            self.weights_ = self.weigh([(X[train], y[train], X[test], y[test]) for train, test in splits]).weights
        elif not self.weights or self.weights.keys() - LEARNERS.keys():
            raise SettingError(f"weights must name some of {listed(LEARNERS, len(LEARNERS))}.")
        else:
            self.weights_ = dict(self.weights)
        with threadpool_limits(1, "blas"):
            self.formula_ = Blend.fit(X, y, self.weights_, self._seed(), effective_n_jobs(self.n_jobs), is_final=True)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.formula_.predict(
            validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        )

    def weigh(self, folds: Sequence[tuple[Any, Any, Any, Any]]) -> Weighing:
        """Each fold is X and y to train on, then X and y to validate on."""
        rows = max(len(fold[1]) for fold in folds)
        names = [name for name, learner in LEARNERS.items() if rows >= learner.fewest_rows]
        threads = effective_n_jobs(self.n_jobs)

        def predictions(fold: tuple[Any, Any, Any, Any], threads: int) -> np.ndarray:
            alike = dict.fromkeys(names, 1 / len(names))
            return Blend.fit(fold[0], fold[1], alike, self._seed(), threads, is_final=False).predict_each(fold[2])

        # The folds that do not fill a last round of threads share them out among their learners.
        in_full_rounds = len(folds) - len(folds) % threads
        inner = [1 if at < in_full_rounds else threads for at in range(len(folds))]
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            predicted = list(pool.map(predictions, folds, inner))
        errors = [columns - fold[3][:, None] for columns, fold in zip(predicted, folds, strict=True)]
        usual = np.array([LEARNERS[name].usual_weight for name in names])
        weights = zip(names, blend_weights(errors, usual).tolist(), strict=True)
        return Weighing(
            weights={name: weight for name, weight in weights if weight},
            rmse=dict(zip(names, rmse(np.vstack(errors)), strict=True)),
            fold_predictions=[
                columns @ blend_weights(errors[:k] + errors[k + 1 :] or errors, usual)
                for k, columns in enumerate(predicted)
            ],
        )

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _folds(self, X: np.ndarray, y: np.ndarray, groups: Any) -> Iterable[Division]:
        if not isinstance(self.cv, int):
            return check_cv(self.cv).split(X, y, groups)
        if groups is not None:
            return even_folds(np.unique(groups, return_inverse=True)[1], self.cv)
        count = fold_count(rows := np.arange(len(X)), self.cv)
        return forward_folds(rows, count) if self.ordered else random_folds(rows, count, self._seed())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def blend_weights(errors: Sequence[np.ndarray], usual: np.ndarray) -> np.ndarray:
    """Non-negative weights that sum to 1 and minimise the blend's error, drawn towards `usual` where rows are few.

    Each fold's errors count relative to its best learner's, so that one wild fold does not decide.
    """
    relative = np.vstack([fold / (rmse(fold).min() + 1e-9 * rmse(fold).max() or 1.0) for fold in errors])
    rows, count = relative.shape
    pull, insistence = np.sqrt(_SHRINKAGE / np.sqrt(rows)), 1e3
    scale = np.linalg.norm(relative, axis=0).min() or 1.0
    system = np.vstack([relative / scale, pull * np.eye(count), np.full(count, insistence)])
    weights = nnls(system, np.concatenate([np.zeros(rows), pull * usual / usual.sum(), [insistence]]))[0]
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0  # too little to be worth its time in each prediction
    return weights / weights.sum()
