"""Targets that a historian has filled in between the laboratory's results."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.sequences import are_mostly_held, are_mostly_interpolated, is_held, is_interpolated


def filled_in(rows: pd.DataFrame, name: str, recipe: Recipe) -> Literal["held", "interpolated"] | None:
    """How a target is filled in, if it is."""
    order, times = map(np.concatenate, zip(*_series(rows, name, recipe), strict=True))
    values = rows[name].to_numpy()[order]
    if len(values) < 15:
        return None
    if are_mostly_held(values):
        return "held"
    return "interpolated" if are_mostly_interpolated(values, times) else None


def is_filled(values: Mapping[str, Any], name: str, recipe: Recipe) -> np.ndarray:
    """The rows whose value of the target is no result of its own."""
    cells, kind = np.asarray(values[name]), recipe.targets[name].filled
    filled = np.zeros(len(cells), dtype=bool)
    for rows, times in _series(values, name, recipe) if kind in ("held", "interpolated") else ():
        filled[rows] = is_held(cells[rows]) if kind == "held" else is_interpolated(cells[rows], times)
    return filled


def _series(values: Mapping[str, Any], name: str, recipe: Recipe) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each series, the positions of the rows that have the target in time order, and their times."""
    cells, time = np.asarray(values[name]), recipe.named("time")
    times = minutes(values[time]) if time and time in values else np.arange(len(cells), dtype=float)
    series = np.asarray(values[name]) if (name := recipe.timeline or "") in values else np.zeros(len(cells))
    for rows in pd.Series(series).groupby(series).indices.values():
        rows = rows[np.isfinite(cells[rows])]
        rows = rows[np.argsort(times[rows], kind="stable")]
        yield rows, times[rows]
