"""Fitting one candidate, with settings that are given, on rows that are given."""

import zlib
from dataclasses import dataclass

import numpy as np

from softgauge.estimators.reduction import Preparation
from softgauge.estimators.trees import Forest, TreeAverage
from softgauge.evaluation.catalogue import make_estimator, row_cap
from softgauge.evaluation.splits import Part, thinned
from softgauge.features.dataset import Dataset
from softgauge.model.predictor import Adapter, Bounds, Head, Predictor
from softgauge.schemas.method import Candidate
from softgauge.schemas.recipe import Recipe
from softgauge.search.shortcuts import Fold, Params


@dataclass(frozen=True)
class Job:
    """One estimator's share of a candidate: the targets that it predicts, and the rows that it may see.

    `all_X` is for `--as-published` alone, where preparation and PCA see held-out rows too.
    """

    data: Dataset
    name: str
    targets: list[int]
    all_X: np.ndarray | None = None
    repeat: int = 0

    @property
    def candidate(self) -> Candidate:
        return self.data.recipe.candidates[self.name]

    @property
    def seed(self) -> int:
        return zlib.crc32(f"{self.data.recipe.seed} {self.name} {self.repeat}".encode()) // 2

    def capped(self, rows: np.ndarray) -> np.ndarray:
        return thinned(rows, row_cap(self.candidate), latest=self.data.recipe.split.kind == "time")

    def fold(self, part: Part) -> tuple[Adapter, Fold]:
        """A fold as the estimator sees it, with every step fitted on its training rows."""
        train = self.capped(part.train)
        X, y = self.data.inputs.X, self.data.learned[:, self.targets]
        adapter = self._adapter(X[train], y[train])
        X_train, X_valid = adapter.inputs(X[train]), adapter.inputs(X[part.test])
        return adapter, Fold(X_train, adapter.targets(y[train]), X_valid, adapter.targets(y[part.test]))

    def fit(self, params: Params) -> Head:
        adapter, fold = self.fold(Part(np.arange(len(self.data)), np.arange(0)))
        estimator = make_estimator(self.candidate, self.seed).set_params(**params)
        estimator.fit(fold.X_train, fold.y_train)
        if isinstance(estimator, Forest):
            estimator = TreeAverage([tree.tree_ for tree in estimator.estimators_])
        return Head(self.targets, adapter, estimator)

    def _adapter(self, X: np.ndarray, y: np.ndarray) -> Adapter:
        candidate, features, recipe = self.candidate, self.data.features, self.data.recipe
        columns = features.columns_for(self.targets)
        if candidate.is_naive:
            return Adapter(columns[:1], None, np.zeros(y.shape[1]), np.ones(y.shape[1]))
        names = [features.names[at] for at in columns]
        preparation = Preparation(
            categorical=tuple(at for at, name in enumerate(names) if name in features.categories),
            keep=tuple(at for at, name in enumerate(names) if recipe.columns[name].keep),
            reduction=candidate.reduction,
            variance=candidate.variance,
            loading=candidate.loading,
        ).fit((X if self.all_X is None else self.all_X)[:, columns])
        spread = y.std(axis=0)
        return Adapter(columns, preparation, y.mean(axis=0), np.where(spread > 0, spread, 1))


def jobs_of(data: Dataset, name: str, all_X: np.ndarray | None = None, repeat: int = 0) -> list[Job]:
    targets = list(range(len(data.recipe.targets)))
    shares = [targets] if data.recipe.candidates[name].joint else [[target] for target in targets]
    return [Job(data, name, share, all_X, repeat) for share in shares]


def fit(data: Dataset, name: str, params: list[Params], repeat: int = 0) -> Predictor:
    """`params` has an entry for each job. `repeat` changes the seed."""
    jobs = jobs_of(data, name, repeat=repeat)
    return Predictor([job.fit(own) for job, own in zip(jobs, params, strict=True)], bounds_of(data.recipe))


def bounds_of(recipe: Recipe) -> Bounds:
    names = list(recipe.targets)
    low, high = np.array([target.range for target in recipe.targets.values()], dtype=float).T
    pairs = [(c.smaller, c.larger) for c in recipe.comparisons if {c.smaller, c.larger} <= set(names)]
    return Bounds(low, high, [(names.index(smaller), names.index(larger)) for smaller, larger in pairs])
