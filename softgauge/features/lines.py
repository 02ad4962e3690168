"""From a recipe's rows to their places in time, and to each line's readings and results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.data.logs import as_keys
from softgauge.features.timeline import Line, Moments, Results, known_times
from softgauge.schemas.recipe import Recipe


@dataclass(frozen=True)
class Places:
    """Each row's time in minutes, its line's place in `names` or -1, and when its results were reported, or NaN."""

    time: np.ndarray
    line: np.ndarray
    names: list[str]
    reported: np.ndarray

    @classmethod
    def of(cls, values: Mapping[str, Any], recipe: Recipe, rows: int, start: float = 0) -> Self:
        """Without a time column, rows count from `start`. Without a line column, all are on the line ''."""
        columns = recipe.named("time"), recipe.named("reported"), recipe.timeline
        time, reported, line = (values.get(name) if name else None for name in columns)
        codes, names = np.zeros(rows, dtype=int), pd.Index([""])
        if line is not None:
            codes, spellings = pd.factorize(np.asarray(line))
            same, names = pd.factorize(as_keys(pd.Series(spellings)))
            codes = np.append(same, -1)[codes]
        return cls(
            start + np.arange(rows, dtype=float) if time is None else minutes(time).astype(float),
            codes,
            names.tolist(),
            np.full(rows, np.nan) if reported is None else minutes(reported).astype(float),
        )

    def by_line(self) -> list[np.ndarray]:
        """Each line's rows in time order."""
        order = np.lexsort([self.time, self.line])
        order = order[np.isfinite(self.time[order])]
        return np.split(order, np.searchsorted(self.line[order], np.arange(len(self.names))))[1:]

    def latest(self, is_meant: np.ndarray) -> np.ndarray:
        """For each row, the latest meant row of its line at or before its time, or else itself."""
        found = np.arange(len(self.time))
        for rows in self.by_line():
            meant, others = rows[is_meant[rows]], rows[~is_meant[rows]]
            before = np.searchsorted(self.time[meant], self.time[others], side="right") - 1
            found[others[before >= 0]] = meant[before[before >= 0]]
        return found


def moments_of(samples: Places, y: np.ndarray, log: Places, readings: np.ndarray, recipe: Recipe) -> Moments:
    """Where the samples stand. A log that names no lines is shared by all, and its rows without a reading are none."""
    assert recipe.lags
    lines, has_reading, logged = [], np.isfinite(readings).any(axis=1), dict(zip(log.names, log.by_line(), strict=True))
    for name, own in zip(samples.names, samples.by_line(), strict=True):
        rows, results = logged.get(name, logged.get("", own[:0])), []
        for values in y.T:
            measured = own[np.isfinite(values[own])]
            known = known_times(samples.time[measured], samples.reported[measured], recipe.lags.result_delay)
            results.append(Results(samples.time[measured], known, values[measured]))
        rows = rows[has_reading[rows]]
        is_run = len(rows) and (np.diff(rows) == 1).all()  # which needs no copy
        lines.append(
            Line(name, log.time[rows], readings[rows[0] : rows[-1] + 1] if is_run else readings[rows], results)
        )
    is_empty = np.array([not len(line.times) for line in lines] + [True])[samples.line]
    return Moments(lines, np.where(is_empty | np.isnan(samples.time), -1, samples.line), samples.time)
