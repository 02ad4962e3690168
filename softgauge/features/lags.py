"""Earlier measurements as inputs: only those that had come back, in the same series, since the last stop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.method import Lags
from softgauge.schemas.recipe import Recipe

SINCE_LAST = "time since the last measurement"


def lag_name(target: str, lag: int) -> str:
    return f"{target} lag {lag}"


def lag_sources(recipe: Recipe) -> dict[str, str | None]:
    """Each lag feature, and the input whose present value it needs."""
    assert recipe.lags
    targets = [lag_name(name, lag + 1) for name in recipe.targets for lag in range(recipe.lags.targets)]
    targets += [_mean_name(name, span) for name in recipe.targets for span in _spans(recipe.lags)]
    numbers = [name for name in recipe.inputs if recipe.columns[name].type == "number"]
    changes = {_change_name(name, lag + 1): name for name in numbers for lag in range(recipe.lags.inputs)}
    changes |= {_drift_name(name): name for name in numbers if recipe.lags.inputs}
    return dict.fromkeys([*targets, *([SINCE_LAST] if recipe.named("time") else [])]) | changes


def lag_features(values: Mapping[str, Any], recipe: Recipe, rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The features of rows in any order, and which rows have enough history before them."""
    assert recipe.lags
    lags, time_name = recipe.lags, recipe.named("time")
    time = minutes(values[time_name]) if time_name else np.arange(rows, dtype=float)
    column = {name: np.asarray(values.get(name, np.full(rows, np.nan))) for name in recipe.declared}
    is_measured = np.isfinite(np.sum([column[name] for name in recipe.targets], axis=0))
    series = pd.factorize(column[recipe.timeline])[0] if recipe.timeline else np.zeros(rows, dtype=int)

    earlier, count = np.full((rows, max(lags.depth, *_spans(lags))), -1), np.zeros(rows, dtype=int)
    for members in pd.Series(series).groupby(series).indices.values():
        members = members[np.isfinite(time[members])]
        measured = members[is_measured[members]]
        measured = measured[np.argsort(time[measured], kind="stable")]
        if len(measured):
            places, count[members] = _earlier(time[members], time[measured], lags, earlier.shape[1])
            earlier[members] = np.where(places < 0, -1, measured[places])

    def before(cells: np.ndarray, lag: int) -> np.ndarray:
        return np.where(earlier[:, lag] < 0, np.nan, cells[earlier[:, lag]])

    features = {lag_name(t, lag + 1): before(column[t], lag) for t in recipe.targets for lag in range(lags.targets)}
    features[SINCE_LAST] = np.log1p(time - before(time, 0))
    for span in _spans(lags):  # assays come in bursts, so they are weighted by age and not by rank
        ages = np.array([time - before(time, lag) for lag in range(span)])
        weights = 1 / (ages + 0.1 * ages.mean(axis=0))
        for name in recipe.targets:
            earlier_values = [before(column[name], lag) for lag in range(span)]
            features[_mean_name(name, span)] = (weights * earlier_values).sum(axis=0) / weights.sum(axis=0)
    for name in filter(None, dict.fromkeys(lag_sources(recipe).values())):
        features |= {_change_name(name, k + 1): column[name] - before(column[name], k) for k in range(lags.inputs)}
        features[_drift_name(name)] = column[name] - np.mean(
            [before(column[name], k) for k in range(lags.targets)], axis=0
        )
    return features, count >= lags.depth


def minutes(times: Any) -> np.ndarray:
    """Dates as minutes. A time column of plain numbers counts in its own unit."""
    times = np.asarray(times)
    return (times - np.datetime64("2000-01-01")) / np.timedelta64(1, "m") if times.dtype.kind == "M" else times


def _earlier(now: np.ndarray, measured: np.ndarray, lags: Lags, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """For each moment, the places in `measured` of its lags (-1 for none), and how many had come back.

    Soon after a stop, the oldest measurement since the stop stands in for those before it.
    """
    count = np.minimum(np.searchsorted(measured, now), np.searchsorted(measured, now - lags.result_delay + 1e-6))
    long_stop = lags.long_stop or np.inf
    follows_stop = np.diff(measured, prepend=measured[0]) > long_stop
    run_start = np.maximum.accumulate(np.where(follows_stop, np.arange(len(measured)), 0))
    latest = count - 1
    places = np.maximum(latest[:, None] - np.arange(depth), run_start[latest, None])
    # A sample that is still in the laboratory shows that the plant was running.
    last_sampled = np.searchsorted(measured, now) - 1
    has_stopped = (now - measured[last_sampled] > long_stop) | (run_start[last_sampled] > latest)
    places[(latest < 0) | has_stopped] = -1
    return places, count


def _change_name(name: str, lag: int) -> str:
    return f"{name} change {lag}"


def _drift_name(name: str) -> str:
    return f"{name} drift"


def _mean_name(target: str, span: int) -> str:
    return f"{target} mean of {span}"


def _spans(lags: Lags) -> tuple[int, int]:
    return lags.targets, 4 * lags.targets
