"""Fitting one candidate, with settings that are given, on rows that are given."""

import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from softgauge.estimators.censoring import beyond_limits
from softgauge.estimators.extraction import fit_formula
from softgauge.estimators.reduction import Preparation, Reduction, scores, selection
from softgauge.evaluation.catalogue import make_estimator, row_cap
from softgauge.evaluation.signs import fit_ramps
from softgauge.evaluation.splits import Fold
from softgauge.features.dataset import Dataset
from softgauge.model.predictor import Adapter, Head, Predictor, TargetLimits
from softgauge.schemas.method import Candidate
from softgauge.search.groups import Picked, pick_groups
from softgauge.search.shortcuts import FoldData, Params
from softgauge.statistics.folds import thinned


@dataclass(frozen=True)
class Trainer:
    """Fits one of a candidate's estimators: that for one target, or for all if the candidate is joint.

    `repeat` changes the seed.
    """

    data: Dataset
    name: str
    targets: list[int]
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

    def training_rows(self, fold: Fold) -> np.ndarray:
        """Those with a measurement, up to the candidate's row cap."""
        recipe = self.data.recipe  # with many series, the latest rows would span next to no time
        is_latest_best = recipe.split.kind == "time" and not recipe.named("series")
        return thinned(self.data.measured(fold.train, self.targets), row_cap(self.candidate), is_latest_best)

    def pick_groups(self, fold: Fold) -> Picked:
        adapter = self._adapter(rows := self.training_rows(fold), fold)
        return pick_groups(*self._adapted(adapter, rows), np.asarray(self.data.groups)[rows], self.seed)

    def prepare(self, fold: Fold) -> tuple[Adapter, FoldData]:
        """A fold as the estimator sees it."""
        adapter, train = self.prepare_training(fold)
        X, y = self._adapted(adapter, rows := self.data.measured(fold.test, self.targets))
        return adapter, FoldData(*train, X, self._beyond_limits(X, y, rows))

    def prepare_training(self, fold: Fold) -> tuple[Adapter, tuple[np.ndarray, np.ndarray]]:
        rows = self.training_rows(fold)
        if self.candidate.pick_groups:
            rows = rows[np.isin(np.asarray(self.data.groups)[rows], self.pick_groups(fold).groups)]
        adapter = self._adapter(rows, fold)
        X, y = self._adapted(adapter, rows)
        return adapter, (X, self._beyond_limits(X, y, rows))

    def fit(self, fold: Fold, params: Params) -> Head:
        adapter, (X, y) = self.prepare_training(fold)
        estimator = make_estimator(self.candidate, self.seed).set_params(**params)
        return Head(self.targets, adapter, fit_formula(estimator, X, y))

    def _adapted(self, adapter: Adapter, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = self.data.inputs.X[rows]
        return adapter.inputs(X), adapter.targets(self.data.learned[rows][:, self.targets], X)

    def _beyond_limits(self, X: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
        sides = self.data.sides[rows][:, self.targets]
        if not sides.any():
            return y
        columns = zip(y.reshape(sides.shape).T, sides.T, strict=True)
        return np.column_stack([beyond_limits(X, own, side) for own, side in columns]).reshape(y.shape)

    def _adapter(self, rows: np.ndarray, fold: Fold) -> Adapter:
        candidate, features, recipe = self.candidate, self.data.features, self.data.recipe
        if candidate.is_naive:
            return Adapter(np.array(self._rule_columns(), dtype=int), None, np.zeros(1), np.ones(1))
        columns = features.columns_for(self.targets)
        if not candidate.levels:
            columns = columns[[features.names[at] not in recipe.inputs for at in columns]]
        names, ramps = [features.names[at] for at in columns], fit_ramps(self.data, rows, self.targets)
        X = self.data.inputs.X[rows if fold.prepared_on is None else fold.prepared_on]
        preparation = Preparation.of(
            (ramps.without(X) if ramps else X)[:, columns],
            categorical=[at for at, name in enumerate(names) if name in features.categories],
            keep=[at for at, name in enumerate(names) if name in recipe.columns and recipe.columns[name].keep],
            reduce=_reduction(candidate),
        )
        y = self.data.learned[rows][:, self.targets] - (ramps.at(self.data.inputs.X[rows]) if ramps else 0)
        is_count = candidate.settings.get("loss") == "poisson"  # which must stay above zero
        centre, spread = np.zeros(y.shape[1]) if is_count else y.mean(axis=0), y.std(axis=0)
        return Adapter(columns, preparation, centre, np.where(spread > 0, spread, 1), ramps)

    def _rule_columns(self) -> list[int]:
        rule, features = self.candidate.model, self.data.features
        if rule == "spatial":
            return [features.names.index(name) for name in self.data.recipe.position]
        if rule in ("mean", "latest") or not features.history:
            return []
        return [features.derived_column(features.history.rule_feature(rule, self.title))]


def trainers(data: Dataset, name: str, repeat: int = 0) -> list[Trainer]:
    """A joint model needs all targets in a row. Where most rows lack one, each target gets a model of its own."""
    targets = list(range(len(data.recipe.targets)))
    is_joint = data.recipe.candidates[name].joint and np.isfinite(data.y).all(axis=1).mean() > 0.5
    return [Trainer(data, name, share, repeat) for share in ([targets] if is_joint else [[at] for at in targets])]


def fit_candidate(data: Dataset, fold: Fold, name: str, params: list[Params], repeat: int = 0) -> Predictor:
    """`params` has an entry for each of its trainers."""
    heads = [trainer.fit(fold, own) for trainer, own in zip(trainers(data, name, repeat), params, strict=True)]
    return Predictor(heads, TargetLimits.of(data.recipe, data.y[fold.train]))


def _reduction(candidate: Candidate) -> Reduction | None:
    if candidate.reduction == "selection":
        return partial(selection, variance=candidate.variance, loading=candidate.loading)
    return partial(scores, variance=candidate.variance) if candidate.reduction else None
