"""A round: a training part with its folds, and the rows held out from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from softgauge.estimators.reduction import Preparation
from softgauge.evaluation.splits import Part, cross_validation, held_out_parts
from softgauge.features.dataset import Dataset
from softgauge.schemas.errors import InputError
from softgauge.search.groups import pick_test_group


@dataclass(frozen=True)
class Training:
    """All that tuning may see. `fitted` is the rows that the tuned model learns from.

    Only `--as-published` sets `all_X`, for preparation and PCA, or has rows that steer without being fitted.
    """

    data: Dataset
    folds: list[Part]
    fitted: Dataset
    all_X: np.ndarray | None = None

    @classmethod
    def of(cls, data: Dataset, all_X: np.ndarray | None = None) -> Self:
        return cls(data, cross_validation(data), data, all_X)

    @cached_property
    def validated(self) -> Dataset:
        """The folds' validation rows, end to end."""
        return self.data[np.concatenate([fold.test for fold in self.folds])]


@dataclass(frozen=True)
class Round:
    training: Training
    test: np.ndarray
    held_out: Dataset


def plan_rounds(data: Dataset) -> list[Round]:
    recipe, parts = data.recipe, held_out_parts(data)
    if recipe.is_as_published and recipe.published and recipe.published.steering:
        return [_searched_round(data, recipe.published.steering)]
    all_X = data.inputs.X if recipe.is_as_published else None
    return [Round(Training.of(data[part.train], all_X), part.test, data[part.test]) for part in parts]


def _searched_round(data: Dataset, steering: float) -> Round:
    """A genetic search picks the test group, and a share of that group's rows steers the tuning."""
    groups, seed = np.asarray(data.groups), data.recipe.seed
    X = data.inputs.X[:, data.features.columns_for(range(data.y.shape[1]))]
    scores = Preparation(reduction="scores", variance=0.95).fit_transform(X)
    trained_on, tested = pick_test_group(scores, data.y / (data.y.std(axis=0) + 1e-12), groups, seed)
    train = np.flatnonzero(np.isin(groups, trained_on))
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(groups == tested))
    steer, test = map(np.sort, np.split(rows, [max(1, int(steering * len(rows)))]))
    if not len(test):
        raise InputError("As published, each group needs several rows: some steer the tuning, and the rest test.")
    fold = Part(np.arange(len(train)), len(train) + np.arange(len(steer)))
    return Round(Training(data[np.concatenate([train, steer])], [fold], data[train], data.inputs.X), test, data[test])
