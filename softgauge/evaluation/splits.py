"""Which rows train, which validate and which are held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from softgauge.features.dataset import Dataset
from softgauge.schemas.errors import InputError
from softgauge.statistics.folds import (
    Division,
    even_folds,
    fold_count,
    forward_folds,
    random_folds,
    shuffled,
    thinned,
    unit_at,
)

MIN_ROWS = 15
MIN_GROUPS = 3
MIN_TIMES = 6
FEW_GROUPS = 30
_ROTATIONS = 5
_MAX_VALIDATION_ROWS = 5_000


@dataclass(frozen=True)
class Fold:
    """Positions of the rows that a model learns from, and of those that test it.

    Its settings are tuned on the `inner` folds. Scaling and PCA are fitted on `train`, unless `prepared_on` is given.
    """

    train: np.ndarray
    test: np.ndarray
    inner: Sequence["Fold"] = ()
    prepared_on: np.ndarray | None = None

    @property
    def validated(self) -> np.ndarray:
        """The inner folds' test rows, end to end."""
        return np.concatenate([fold.test for fold in self.inner])


@dataclass(frozen=True)
class Procedure:
    """A way to score. One that flatters says why in its `warning`, and gives no model."""

    name: str
    folds: Callable[[Dataset], list[Fold]]
    warning: str = ""


def outer_folds(data: Dataset) -> list[Fold]:
    """One fold. Where groups are few, several, so that each group is held out once."""
    return [cross_validated(data, train, test) for train, test in _held_out(data)]


HELD_OUT = Procedure("held-out", outer_folds)


def cross_validated(data: Dataset, train: np.ndarray, test: np.ndarray) -> Fold:
    """The fold with inner folds of its training rows. In time order they only ever look forward."""
    split, units = data.recipe.split, _units(data[train])
    count = fold_count(units, split.folds)
    if split.kind == "random":
        divisions = random_folds(units, count, data.recipe.seed + 1)
    else:
        divisions = (even_folds if split.kind == "group" else forward_folds)(units, count)
    return Fold(train, test, [Fold(train[a], train[thinned(b, _MAX_VALIDATION_ROWS)]) for a, b in divisions])


def _held_out(data: Dataset) -> list[Division]:
    split, units = data.recipe.split, _units(data)
    _refuse_too_little(data, units)
    if split.kind == "group" and units.max() + 1 < FEW_GROUPS:
        return even_folds(units, _ROTATIONS)
    if split.kind == "time":
        is_test = units >= unit_at(units, 1 - split.test)
    else:
        is_test = _drawn_order(units, data) < max(1, round(split.test * (units.max() + 1)))
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]


def _drawn_order(units: np.ndarray, data: Dataset) -> np.ndarray:
    """A random rank for each unit, in which the rows of a rarely measured target are spread evenly."""
    ranks, is_measured = shuffled(units, data.recipe.seed), np.isfinite(data.y)
    has_rarest = pd.Series(is_measured[:, is_measured.sum(axis=0).argmin()]).groupby(ranks).any()
    kinds = has_rarest.groupby(has_rarest)
    return ((kinds.cumcount() + 0.5) / kinds.transform("size")).rank(method="first").to_numpy()[ranks] - 1


def _units(data: Dataset) -> np.ndarray:
    """A number for each set of rows that must stay together: a group, a moment, or one sample's repeats."""
    recipe = data.recipe
    if recipe.split.kind == "group":
        return pd.factorize(data.groups)[0]
    if recipe.split.kind == "time":
        moments = pd.factorize(data.labels[time])[0] if (time := recipe.named("time")) else np.arange(len(data))
        return np.append(0, np.cumsum((np.diff(moments) != 0) & (np.diff(data.samples) != 0)))
    return pd.factorize(data.samples)[0]


def _refuse_too_little(data: Dataset, units: np.ndarray) -> None:
    least, what = {
        "group": (MIN_GROUPS, "groups"),
        "time": (MIN_TIMES, "different times"),
        "random": (MIN_ROWS, "different rows"),
    }[data.recipe.split.kind]
    for name, count in zip(data.recipe.targets, np.isfinite(data.y).sum(axis=0), strict=True):
        if count < MIN_ROWS:
            raise InputError(f"Training needs at least {MIN_ROWS} usable rows, and '{name}' has {count}.")
    if units.max() + 1 < least:
        raise InputError(f"This split needs at least {least} {what}, and there are {units.max() + 1}.")
