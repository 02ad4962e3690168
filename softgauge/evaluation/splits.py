"""Which rows train, which validate and which are held out. No split looks at a measured value."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from softgauge.features.dataset import Dataset
from softgauge.schemas.errors import InputError

MIN_ROWS = 15
MIN_GROUPS = 3
MIN_TIMES = 6
FEW_GROUPS = 30
_ROTATIONS = 5
_MIN_FOLD_ROWS = 4
_MAX_VALIDATION_ROWS = 5_000
_FIRST_TRAINING_SHARE = 0.4


class Part(NamedTuple):
    """Positions of rows to fit on, and of rows to score."""

    train: np.ndarray
    test: np.ndarray

    @classmethod
    def whole(cls, rows: int) -> "Part":
        return cls(np.arange(rows), np.arange(0))


def held_out_parts(data: Dataset) -> list[Part]:
    """One split. Where groups are few, several, so that each group is scored once."""
    split, units = data.recipe.split, _units(data)
    _refuse_too_little(data, units)
    if split.kind == "group" and units.max() + 1 < FEW_GROUPS:
        return _group_parts(units, _ROTATIONS)
    if split.kind == "time":
        is_test = units >= _unit_at(units, 1 - split.test)
    else:
        is_test = _shuffled_ranks(units, data.recipe.seed) < max(1, round(split.test * (units.max() + 1)))
    return [Part(np.flatnonzero(~is_test), np.flatnonzero(is_test))]


def cross_validation(data: Dataset) -> list[Part]:
    """Folds of the given rows: fewer where rows are few, and in time order only ever forward."""
    split, units = data.recipe.split, _units(data)
    count = max(2, min(split.folds, len(data) // _MIN_FOLD_ROWS, units.max() + 1))
    if split.kind == "group":
        folds = _group_parts(units, count)
    elif split.kind == "time":
        shares = np.linspace(_FIRST_TRAINING_SHARE, 1, count, endpoint=False)
        starts = sorted({_unit_at(units, share) for share in shares})
        block = np.searchsorted(starts, units, side="right") - 1
        folds = [Part(np.flatnonzero(block < k), np.flatnonzero(block == k)) for k in range(len(starts))]
    else:
        block = _shuffled_ranks(units, data.recipe.seed + 1) % count
        folds = [Part(np.flatnonzero(block != k), np.flatnonzero(block == k)) for k in range(count)]
    return [Part(train, thinned(test, _MAX_VALIDATION_ROWS)) for train, test in folds]


def thinned(rows: np.ndarray, most: int | None, latest: bool = False) -> np.ndarray:
    """At most so many of the rows, in their order: the latest, or else a fixed random sample."""
    if most is None or len(rows) <= most:
        return rows
    return rows[-most:] if latest else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _units(data: Dataset) -> np.ndarray:
    """A number for each set of rows that must stay together: a group, a moment, or a row and its copies."""
    recipe = data.recipe
    if recipe.split.kind == "time":
        time = recipe.named("time")
        return pd.factorize(data.labels[time])[0] if time else np.arange(len(data))
    return pd.factorize(data.groups if recipe.split.kind == "group" else data.hashes)[0]


def _unit_at(units: np.ndarray, share: float) -> int:
    return max(1, units[min(len(units) - 1, round(share * len(units)))])


def _shuffled_ranks(units: np.ndarray, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(units.max() + 1)[units]


def _group_parts(units: np.ndarray, count: int) -> list[Part]:
    return [Part(*rows) for rows in GroupKFold(min(count, units.max() + 1)).split(units, groups=units)]


def _refuse_too_little(data: Dataset, units: np.ndarray) -> None:
    least, what = {
        "group": (MIN_GROUPS, "groups"),
        "time": (MIN_TIMES, "different times"),
        "random": (MIN_ROWS, "different rows"),
    }[data.recipe.split.kind]
    if len(data) < MIN_ROWS:
        raise InputError(f"Training needs at least {MIN_ROWS} usable rows, and there are {len(data)}.")
    if units.max() + 1 < least:
        raise InputError(f"This split needs at least {least} {what}, and there are {units.max() + 1}.")
