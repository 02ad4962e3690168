"""Blending the learners by their out-of-fold errors."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, check_cv
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from softgauge.estimators.auto.learners import LEARNERS
from softgauge.estimators.auto.views import InputViews, TargetViews
from softgauge.schemas.errors import SettingError, listed
from softgauge.statistics.rmse import rmse

_SHRINKAGE = 4
_LEAST_WEIGHT = 0.03


class Committee:
    """Some of the learners, fitted to one set of rows."""

    def __init__(
        self, X: np.ndarray, y: np.ndarray, names: Sequence[str], seed: int, threads: int, is_final: bool
    ) -> None:
        self.inputs, self.target = InputViews(X), TargetViews(y)
        views = self.inputs.views(X, {LEARNERS[name].view for name in names})

        def fitted(name: str) -> Any:
            view, make, *_ = LEARNERS[name]
            return make(seed, is_final).fit(views[view], self.target.forward(y, view))

        with ThreadPoolExecutor(threads) as pool:
            self.members = list(zip((LEARNERS[n].view for n in names), pool.map(fitted, names), strict=True))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """A column for each learner."""
        views = self.inputs.views(X, {view for view, _ in self.members})
        return np.array([self.target.back(member.predict(views[view]), view) for view, member in self.members]).T


@dataclass(frozen=True)
class Blend:
    committee: Committee
    weights: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.committee.predict(X) @ self.weights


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
            splits = self._splitter(len(X), groups).split(X, y, groups)
            self.weights_ = self.weigh([(X[train], y[train], X[test], y[test]) for train, test in splits]).weights
        elif not self.weights or self.weights.keys() - LEARNERS.keys():
            raise SettingError(f"weights must name some of {listed(LEARNERS, len(LEARNERS))}.")
        else:
            self.weights_ = dict(self.weights)
        with threadpool_limits(1, "blas"):
            committee = Committee(X, y, list(self.weights_), self._seed(), effective_n_jobs(self.n_jobs), is_final=True)
        self.blend_ = Blend(committee, np.array(list(self.weights_.values())))
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.blend_.predict(validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan"))

    def weigh(self, folds: Sequence[tuple[Any, Any, Any, Any]]) -> Weighing:
        """Each fold is X and y to train on, then X and y to validate on."""
        rows = max(len(fold[1]) for fold in folds)
        names = [name for name, learner in LEARNERS.items() if rows >= learner.fewest_rows]
        threads = effective_n_jobs(self.n_jobs)

        def predictions(fold: tuple[Any, Any, Any, Any], threads: int) -> np.ndarray:
            return Committee(fold[0], fold[1], names, self._seed(), threads, is_final=False).predict(fold[2])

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

    def _splitter(self, rows: int, groups: Any) -> Any:
        if not isinstance(self.cv, int):
            return check_cv(self.cv)
        if groups is not None:
            return GroupKFold(min(self.cv, len(np.unique(groups))))
        folds = max(2, min(self.cv, rows // 4))
        if self.ordered:
            return TimeSeriesSplit(folds, test_size=max(1, int(0.6 * rows / folds)))
        return KFold(folds, shuffle=True, random_state=self._seed())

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
