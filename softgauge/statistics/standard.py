"""Standardising columns that have gaps."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from softgauge.statistics.components import is_constant

_MOST_COLUMNS = 300


@dataclass(frozen=True)
class Standardiser:
    """A gap takes the value that the rest of its row makes likeliest, within the range that was seen.

    Plant inputs move together, so a column's median in their midst would make a row that never occurs. It stands
    in only where there is too little to go by: in a row that is mostly gaps, or past 300 columns.
    """

    mean: np.ndarray
    scale: np.ndarray  # infinite for a constant column, which thus gives zeros
    median: np.ndarray
    ends: np.ndarray
    is_estimated: np.ndarray
    precision: np.ndarray | None

    @classmethod
    def of(cls, X: np.ndarray, complete_only: bool = False) -> Self:
        """With `complete_only`, a column that has gaps in X gets no estimates either."""
        (rows, columns), gaps = X.shape, np.isnan(X)
        median = np.nanmedian(np.where(gaps.all(axis=0), 0, X), axis=0)
        filled = np.where(gaps, median, X)
        mean, scale = filled.mean(axis=0), np.where(is_constant(filled), np.inf, filled.std(axis=0))
        standard, precision = (filled - mean) / scale, None
        if columns <= _MOST_COLUMNS:
            ridge = 0.01 + columns / rows / 3
            precision = np.linalg.inv(standard.T @ standard / rows + ridge * np.eye(columns))
        ends = np.array([standard.min(axis=0), standard.max(axis=0)])
        return cls(mean, scale, median, ends, ~(gaps.any(axis=0) & complete_only), precision)

    def apply(self, X: np.ndarray) -> np.ndarray:
        if not (gaps := np.isnan(X)).any():
            return (X - self.mean) / self.scale
        standard = (np.where(gaps, self.median, X) - self.mean) / self.scale
        wanted = gaps & self.is_estimated
        rows = wanted.any(axis=1) & (gaps.mean(axis=1) <= 0.5)
        if self.precision is not None:
            likeliest = conditional_mean(standard[rows].clip(*self.ends), gaps[rows], self.precision)
            standard[rows] = np.where(wanted[rows], likeliest.clip(*self.ends), standard[rows])
        return standard


def conditional_mean(X: np.ndarray, gaps: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Of each row's gaps g given its known values k, under a centred normal: P[g, g] x[g] = −P[g, k] x[k]."""
    pulls, filled = np.where(gaps, 0, -X) @ precision, X.copy()
    alike = defaultdict(list)
    for row, pattern in enumerate(gaps):
        alike[pattern.tobytes()].append(row)
    for rows in map(np.array, alike.values()):
        at = np.flatnonzero(gaps[rows[0]])
        filled[rows[:, None], at] = np.linalg.solve(precision[at[:, None], at], pulls[rows[:, None], at].T).T
    return filled
