"""Dividing rows into folds. Rows with the same number in `units` stay together."""

from typing import TypeAlias

import numpy as np
from sklearn.model_selection import GroupKFold

Division: TypeAlias = tuple[np.ndarray, np.ndarray]  # the positions that train, and those that test

_FEWEST_FOLD_ROWS = 4
_FIRST_TRAINING_SHARE = 0.4


def fold_count(units: np.ndarray, wanted: int) -> int:
    """Fewer where rows are few."""
    return max(2, min(wanted, len(units) // _FEWEST_FOLD_ROWS, units.max() + 1))


def forward_folds(units: np.ndarray, count: int) -> list[Division]:
    """Blocks of the last 60 % of the rows, each with all rows before it to train on."""
    starts = sorted({unit_at(units, share) for share in np.linspace(_FIRST_TRAINING_SHARE, 1, count, endpoint=False)})
    block = np.searchsorted(starts, units, side="right") - 1
    return [(np.flatnonzero(block < k), np.flatnonzero(block == k)) for k in range(len(starts))]


def random_folds(units: np.ndarray, count: int, seed: int) -> list[Division]:
    block = shuffled(units, seed) % count
    return [(np.flatnonzero(block != k), np.flatnonzero(block == k)) for k in range(count)]


def even_folds(units: np.ndarray, count: int) -> list[Division]:
    """For units of unlike size: folds with about as many rows each."""
    return list(GroupKFold(min(count, units.max() + 1)).split(units, groups=units))


def unit_at(units: np.ndarray, share: float) -> int:
    """The unit that is reached after a share of the rows. It is never the first, so that some rows come before."""
    return max(1, units[min(len(units) - 1, round(share * len(units)))])


def shuffled(units: np.ndarray, seed: int) -> np.ndarray:
    """The units, numbered anew in a random order."""
    return np.random.default_rng(seed).permutation(units.max() + 1)[units]


def thinned(rows: np.ndarray, most: int | None, latest: bool = False) -> np.ndarray:
    """At most so many of the rows, in their order: the latest, or else a fixed random sample."""
    if most is None or len(rows) <= most:
        return rows
    return rows[-most:] if latest else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
