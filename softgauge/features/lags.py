"""Earlier measurements as inputs: only those that had come back, in the same series, since the last stop."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from softgauge.features.lines import Places
from softgauge.features.timeline import known_times
from softgauge.schemas.method import Lags
from softgauge.schemas.recipe import Recipe

SINCE_LAST = "time since the last measurement"


def lag_name(target: str, lag: int) -> str:
    return f"{target} lag {lag}"


@dataclass(frozen=True)
class LagFeatures:
    scale = scatter = None

    def learned_from(self, recipe: Recipe) -> dict[str, str | None]:
        assert recipe.lags
        targets = [lag_name(name, lag + 1) for name in recipe.targets for lag in range(recipe.lags.targets)]
        targets += [_mean_name(name, span) for name in recipe.targets for span in _spans(recipe.lags)]
        numbers = _lagged_inputs(recipe)
        changes = {_change_name(name, lag + 1): name for name in numbers for lag in range(recipe.lags.inputs)}
        changes |= {_drift_name(name): name for name in numbers}
        return dict.fromkeys([*targets, *([SINCE_LAST] if recipe.named("time") else [])]) | changes

    def for_rules(self, recipe: Recipe) -> list[str]:
        return []

    def rule_feature(self, rule: str, target: str) -> str:
        return lag_name(target, 1)

    def needs(self, recipe: Recipe) -> str:
        assert recipe.lags
        return f"the lags need {recipe.lags.depth} earlier rows with {' or '.join(recipe.targets)} measured"

    def derive(self, values: Mapping[str, Any], recipe: Recipe, rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each target looks back over its own measurements, and the inputs over the rows that have any."""
        assert recipe.lags
        lags, places, gaps = recipe.lags, Places.of(values, recipe, rows), np.full(rows, np.nan)
        time, column = places.time, {name: np.asarray(values.get(name, gaps)) for name in recipe.declared}
        is_sampled = np.isfinite(np.array([column[name] for name in recipe.targets])).any(axis=0)
        sampled, count = _earlier_rows(places, is_sampled, lags)
        features = {SINCE_LAST: np.log1p(time - _at(time, sampled[0]))}
        for name in recipe.targets:
            is_measured = np.isfinite(column[name])
            own = sampled if np.array_equal(is_measured, is_sampled) else _earlier_rows(places, is_measured, lags)[0]
            earlier, ages = _at(column[name], own), time - _at(time, own)
            features |= {lag_name(name, lag + 1): earlier[lag] for lag in range(lags.targets)}
            for span in _spans(lags):  # assays come in bursts, so they are weighted by age and not by rank
                weights = 1 / (ages[:span] + 0.1 * ages[:span].mean(axis=0))
                features[_mean_name(name, span)] = (weights * earlier[:span]).sum(axis=0) / weights.sum(axis=0)
        for name in _lagged_inputs(recipe):
            earlier = _at(column[name], sampled[: lags.depth])
            features |= {_change_name(name, lag + 1): column[name] - earlier[lag] for lag in range(lags.inputs)}
            features[_drift_name(name)] = column[name] - earlier[: lags.targets].mean(axis=0)
        return features, count >= lags.depth


def _lagged_inputs(recipe: Recipe) -> list[str]:
    return recipe.number_inputs if recipe.lags and recipe.lags.inputs else []


def _at(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where(rows < 0, np.nan, cells[rows])


def _earlier_rows(places: Places, is_measured: np.ndarray, lags: Lags) -> tuple[np.ndarray, np.ndarray]:
    """For each lag and row, the earlier row of its series that was measured (-1 for none); and how many there are."""
    time = places.time
    earlier, count = np.full((len(time), max(lags.depth, *_spans(lags))), -1), np.zeros(len(time), dtype=int)
    for members in places.by_line():
        if len(measured := members[is_measured[members]]):
            known = known_times(time[measured], places.reported[measured], lags.result_delay)
            found, count[members] = _earlier(time[members], time[measured], known, lags, earlier.shape[1])
            earlier[members] = np.where(found < 0, -1, measured[found])
    return earlier.T, count


def _earlier(
    now: np.ndarray, measured: np.ndarray, known: np.ndarray, lags: Lags, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each moment, the places in `measured` of its lags (-1 for none), and how many had come back.

    Lags leave no result out, so one that overtakes another waits for it. Soon after a stop, the oldest measurement
    since the stop stands in for those before it.
    """
    sampled, count = np.searchsorted(measured, now), np.searchsorted(np.maximum.accumulate(known), now, side="right")
    long_stop = lags.long_stop or np.inf
    follows_stop = np.diff(measured, prepend=measured[0]) > long_stop
    run_start = np.maximum.accumulate(np.where(follows_stop, np.arange(len(measured)), 0))
    latest = count - 1
    places = np.maximum(latest[:, None] - np.arange(depth), run_start[latest, None])
    # A sample that is still in the laboratory shows that the plant was running.
    last_sampled = sampled - 1
    has_stopped = (now - measured[last_sampled] > long_stop) | (run_start[last_sampled] > latest)
    places[(latest < 0) | has_stopped] = -1
    return places, count if lags.result_delay is not None else sampled * (count > 0)


def _change_name(name: str, lag: int) -> str:
    return f"{name} change {lag}"


def _drift_name(name: str) -> str:
    return f"{name} drift"


def _mean_name(target: str, span: int) -> str:
    return f"{target} mean of {span}"


def _spans(lags: Lags) -> tuple[int, int]:
    return lags.targets, 4 * lags.targets
