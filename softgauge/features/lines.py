"""From a recipe's rows to their places in time, and to each line's readings and results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.data.logs import as_keys, latest_within
from softgauge.features.timeline import Line, Moments, Results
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
            codes, names = pd.factorize(pd.Series(np.asarray(line), dtype="str"))
            if recipe.is_replayed:  # a log and the laboratory may spell a line differently
                same, names = pd.factorize(as_keys(pd.Series(names)))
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

    def latest(self, is_meant: np.ndarray, within: float) -> np.ndarray:
        """For each row, the latest meant row of its line in the minutes up to its time, or else itself."""
        found = np.arange(len(self.time))
        for rows in self.by_line():
            meant, others = rows[is_meant[rows]], rows[~is_meant[rows]]
            before = latest_within(self.time[meant], self.time[others], within)
            found[others[before >= 0]] = meant[before[before >= 0]]
        return found


def moments_of(samples: Places, y: np.ndarray, log: Places, readings: np.ndarray, recipe: Recipe) -> Moments:
    """Where the samples stand. A log that names no lines is shared by all, and its rows without a reading are none."""
    lines, has_reading, logged = [], np.isfinite(readings).any(axis=1), dict(zip(log.names, log.by_line(), strict=True))
    for name, own in zip(samples.names, samples.by_line(), strict=True):
        rows, delay = logged.get(name, logged.get("", own[:0])), recipe.result_delay
        results = [Results.of(samples.time[own], samples.reported[own], values[own], delay) for values in y.T]
        rows = rows[has_reading[rows]]
        is_run = len(rows) and (np.diff(rows) == 1).all()  # which needs no copy
        lines.append(
            Line(name, log.time[rows], readings[rows[0] : rows[-1] + 1] if is_run else readings[rows], results)
        )
    is_empty = np.array([not len(line.times) for line in lines] + [True])[samples.line]
    return Moments(lines, np.where(is_empty | np.isnan(samples.time), -1, samples.line), samples.time)
