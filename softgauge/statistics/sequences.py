"""What the order of rows gives away: values that are held or interpolated, and rows that follow each other."""

import numpy as np
import pandas as pd

_MOST_DECIMALS = 12
_FILLED_SHARE = 0.4
_SORTED_SHARE = 0.85
_TREND_DEGREE = 3


def last_digit(values: np.ndarray) -> np.ndarray:
    """For each column, the worth of the last decimal that it is written to."""
    values = np.nan_to_num(values[:: 1 + len(values) // 5_000])
    fits = [np.isclose(values, values.round(n), rtol=1e-12, atol=0).all(axis=0) for n in range(_MOST_DECIMALS)]
    return 10.0 ** -np.argmax([*fits, np.ones(values.shape[1:], dtype=bool)], axis=0)


def is_held(values: np.ndarray) -> np.ndarray:
    return np.append(False, np.diff(values) == 0)


def are_mostly_held(values: np.ndarray) -> bool:
    """Whether values repeat the one before far more than their few levels or a pile at zero would explain."""
    steps, levels = np.diff(values), pd.Series(values).value_counts(normalize=True)
    if len(levels) < 6 or _is_sorted(values):
        return False
    is_other = values[1:] != levels.index[0]
    return bool(np.mean(steps[is_other] == 0) > _FILLED_SHARE + (levels**2).sum() / 2)


def off_the_line(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How far each value lies from the line between its neighbours, in units of its rounding. The ends lie far."""
    with np.errstate(invalid="ignore", divide="ignore"):
        by_time = np.nan_to_num((times[1:-1] - times[:-2]) / (times[2:] - times[:-2]), nan=0.5)
    off = [np.abs(values[:-2] + share * (values[2:] - values[:-2]) - values[1:-1]) for share in (by_time, 0.5)]
    rounding = 1.01 * last_digit(values) + 2e-7 * np.abs(values[1:-1]) + 1e-12
    return np.concatenate([[np.inf], np.minimum(*off) / rounding, [np.inf]])[: len(values)]


def is_interpolated(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    return off_the_line(values, times) <= 1


def are_mostly_interpolated(values: np.ndarray, times: np.ndarray) -> bool:
    """Whether the values lie on straight lines with sharp corners. A smooth curve, rounded, has only blunt ones."""
    off = off_the_line(values, times)[1:-1][np.diff(values)[1:] != 0]
    corners = off[off > 1]
    is_mostly_straight = len(corners) >= 4 and 1 - len(corners) / len(off) > _FILLED_SHARE
    return bool(is_mostly_straight and np.median(corners) > 2 and not _is_sorted(values))


def memory(values: np.ndarray) -> float:
    """The correlation of each value with the one before, about zero rather than about their mean."""
    now, before = values[1:], values[:-1]
    known = np.isfinite(now + before)
    return float(now[known] @ before[known] / (np.sqrt(np.sum(now[known] ** 2) * np.sum(before[known] ** 2)) or 1))


def follow_each_other(target: pd.Series, inputs: pd.DataFrame) -> bool:
    """Whether the target wanders from row to row, for another reason than that the table is sorted."""
    inputs, target = inputs[target.notna()], target.dropna()
    if len(target) < 15 or _is_sorted(target.to_numpy()) or _memory_left(target, []) < 0.4:
        return False
    keys = [cells for _, cells in inputs.items() if _is_sort_key(cells)]
    numbers = inputs.select_dtypes("number").drop(columns=[key.name for key in keys], errors="ignore")
    memories = [_memory_left(cells, keys) for _, cells in numbers.items() if cells.nunique() > 2 * len(cells) ** 0.5]
    own, most, usual = _memory_left(target, keys), max(memories, default=0), np.median(memories or [0])
    return bool((own > 0.8 and (most > 0.6 or not keys)) or (own > 0.4 and usual > 0.7))


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(max(np.sum(steps > 0), np.sum(steps < 0)) > _SORTED_SHARE * np.count_nonzero(steps))


def _is_sort_key(cells: pd.Series) -> bool:
    levels, runs = cells.nunique(), (cells.dropna() != cells.dropna().shift()).sum()
    is_in_blocks = runs == levels <= len(cells) / 3
    return levels > 1 and (is_in_blocks or (cells.dtype == float and _is_sorted(cells.dropna().to_numpy())))


def _memory_left(cells: pd.Series, keys: list[pd.Series]) -> float:
    """Of the ranks, once what the sort keys explain is taken out."""
    left = cells.rank().fillna(cells.count() / 2)
    left -= left.mean()
    for key in keys:
        if key.nunique() <= len(key) / 3:
            left -= left.groupby(key, dropna=False).transform("mean")
        else:
            place = np.linspace(-1, 1, len(left))
            left -= np.polyval(np.polyfit(place, left, _TREND_DEGREE), place)
    return memory(left.to_numpy())
