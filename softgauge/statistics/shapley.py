"""Sharing out an estimate's distance from its usual value among groups of columns."""

from collections.abc import Callable

import numpy as np

_PROBES, _MOST_ORDERS = 100, 4
_BLOCK_CELLS = 1_000_000

# Is given for each probe the row that it stems from, and the probes. It gives a row of estimates for each.
Estimate = Callable[[np.ndarray, np.ndarray], np.ndarray]


def shares(estimate: Estimate, rows: np.ndarray, usual: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """By row, group and estimate. After the `count` groups comes the estimate at `usual`, so all add up to the row's.

    The groups are switched from usual to the row one by one, and each gets the change that it makes. That is averaged
    over a few fixed orders and their reverses, which is exact if no more than two groups act together.
    """
    present = np.unique(groups)
    random, size = np.random.default_rng(0), len(present)
    orders = [random.permutation(size) for _ in range(int(np.clip(_PROBES // (2 * size), 1, _MOST_ORDERS)))]
    ranks = np.array([*orders, *(size - 1 - order for order in orders)])
    is_switched = ranks[:, None, present.searchsorted(groups)] < np.arange(size + 1)[:, None]
    found, at_once = [], max(1, _BLOCK_CELLS // is_switched.size)
    for start in range(0, len(rows), at_once):
        own = np.arange(start, min(start + at_once, len(rows)))
        probes = np.where(is_switched, rows[own, None, None], usual)
        values = estimate(own.repeat(len(ranks) * (size + 1)), probes.reshape(-1, rows.shape[1]))
        values = values.reshape(*probes.shape[:3], -1)
        part = np.zeros((len(own), count + 1, values.shape[3]))
        part[:, present] = np.take_along_axis(np.diff(values, axis=2), ranks[None, :, :, None], axis=2).mean(axis=1)
        part[:, count] = values[:, 0, 0]
        found.append(part)
    return np.concatenate(found)
