"""Fitting one candidate, with settings that are given, on rows that are given."""

import zlib
from dataclasses import dataclass

import numpy as np

from softgauge.estimators.auto.blend import AutoRegressor
from softgauge.estimators.reduction import Preparation
from softgauge.estimators.trees import Forest, TreeAverage
from softgauge.evaluation.catalogue import make_estimator, row_cap
from softgauge.evaluation.splits import Part, thinned
from softgauge.features.dataset import Dataset
from softgauge.features.derived import rule_columns
from softgauge.model.predictor import Adapter, Bounds, Head, Predictor
from softgauge.schemas.method import Candidate
from softgauge.schemas.recipe import Recipe
from softgauge.search.groups import Picked, pick_groups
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
    def title(self) -> str:
        return " + ".join(list(self.data.recipe.targets)[at] for at in self.targets)

    @property
    def seed(self) -> int:
        return zlib.crc32(f"{self.data.recipe.seed} {self.name} {self.repeat}".encode()) // 2

    def capped(self, rows: np.ndarray) -> np.ndarray:
        recipe = self.data.recipe  # with many series, the latest rows would be a month or two
        return thinned(rows, row_cap(self.candidate), latest=recipe.split.kind == "time" and not recipe.demand)

    def pick(self, rows: np.ndarray) -> Picked:
        X, y, groups = self.data.inputs.X[rows], self.data.learned[rows][:, self.targets], self.data.groups
        assert groups is not None
        adapter = self._adapter(X, y)
        return pick_groups(adapter.inputs(X), adapter.targets(y), groups[rows], self.seed)

    def fold(self, part: Part) -> tuple[Adapter, Fold]:
        """A fold as the estimator sees it, with every step fitted on its training rows."""
        train = self.capped(part.train)
        if self.candidate.pick_groups:
            train = train[np.isin(np.asarray(self.data.groups)[train], self.pick(train).groups)]
        X, y = self.data.inputs.X, self.data.learned[:, self.targets]
        adapter = self._adapter(X[train], y[train])
        X_train, X_valid = adapter.inputs(X[train]), adapter.inputs(X[part.test])
        return adapter, Fold(X_train, adapter.targets(y[train]), X_valid, adapter.targets(y[part.test]))

    def fit(self, params: Params) -> Head:
        adapter, fold = self.fold(Part.whole(len(self.data)))
        estimator = make_estimator(self.candidate, self.seed).set_params(**params)
        if isinstance(estimator, Forest):
            return Head(self.targets, adapter, TreeAverage.grown(estimator, fold.X_train, fold.y_train))
        estimator.fit(fold.X_train, fold.y_train)
        return Head(self.targets, adapter, estimator.blend_ if isinstance(estimator, AutoRegressor) else estimator)

    def _adapter(self, X: np.ndarray, y: np.ndarray) -> Adapter:
        candidate, features, recipe = self.candidate, self.data.features, self.data.recipe
        columns = features.columns_for(self.targets)
        if candidate.is_naive:
            read = [features.names.index(name) for name in rule_columns(candidate.model, self.title, recipe)]
            return Adapter(np.array(read, dtype=int), None, np.zeros(1), np.ones(1))
        if not candidate.levels:
            columns = columns[[features.names[at] not in recipe.inputs for at in columns]]
        names = [features.names[at] for at in columns]
        kept = {name for name, column in recipe.columns.items() if column.keep}
        preparation = Preparation(
            categorical=tuple(at for at, name in enumerate(names) if name in features.categories),
            keep=tuple(at for at, name in enumerate(names) if name in kept),
            reduction=candidate.reduction,
            variance=candidate.variance,
            loading=candidate.loading,
        ).fit((X if self.all_X is None else self.all_X)[:, columns])
        is_count = candidate.settings.get("loss") == "poisson"  # which must stay above zero
        centre, spread = np.zeros(y.shape[1]) if is_count else y.mean(axis=0), y.std(axis=0)
        return Adapter(columns, preparation, centre, np.where(spread > 0, spread, 1))


def jobs_of(data: Dataset, name: str, all_X: np.ndarray | None = None, repeat: int = 0) -> list[Job]:
    targets = list(range(len(data.recipe.targets)))
    shares = [targets] if data.recipe.candidates[name].joint else [[target] for target in targets]
    return [Job(data, name, share, all_X, repeat) for share in shares]


def fit(data: Dataset, name: str, params: list[Params], all_X: np.ndarray | None = None, repeat: int = 0) -> Predictor:
    """`params` has an entry for each job. `repeat` changes the seed."""
    jobs = jobs_of(data, name, all_X, repeat)
    return Predictor([job.fit(own) for job, own in zip(jobs, params, strict=True)], bounds_of(data.recipe))


def bounds_of(recipe: Recipe) -> Bounds:
    names = list(recipe.targets)
    low, high = np.array([target.range for target in recipe.targets.values()], dtype=float).T
    pairs = [(c.smaller, c.larger) for c in recipe.comparisons if {c.smaller, c.larger} <= set(names)]
    return Bounds(low, high, [(names.index(smaller), names.index(larger)) for smaller, larger in pairs])
