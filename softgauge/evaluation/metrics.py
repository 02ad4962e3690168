"""Measures of error. One that is undefined is NaN."""

from collections.abc import Callable
from functools import partial

import numpy as np

from softgauge.schemas.recipe import Recipe
from softgauge.statistics.rmse import rmse

Scores = dict[str, float]


def relative_rmse(errors: np.ndarray, rival_errors: np.ndarray) -> float:
    """RMSE as a share of a rival's, averaged over the targets, so that their units do not matter."""
    unknown = 0 * (errors + rival_errors)  # NaN wherever either has no error
    ours, theirs = rmse(errors + unknown), rmse(rival_errors + unknown)
    floor = 1e-9 * np.maximum(ours, theirs) + 1e-12  # two perfect predictions are level
    return float(np.nanmean((ours + floor) / (theirs + floor)))


def coverage(measured: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """The share of the measurements that lie in their interval."""
    return _ratio(float(np.sum((low <= measured) & (measured <= high))), np.isfinite(measured).sum())


def _ratio(above: float, below: float) -> float:
    return above / below if below else np.nan


# Each takes the measured values and the errors.
_METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "rmse": lambda y, e: float(rmse(e)),
    "mae": lambda y, e: np.abs(e).mean(),
    "mse": lambda y, e: np.mean(e**2),
    "sse": lambda y, e: np.sum(e**2),
    "mape": lambda y, e: 100 * np.abs(e / y).mean() if y.all() else np.nan,
    "r2": lambda y, e: 1 - _ratio(np.mean(e**2), y.var()),
    "scaled_error": lambda y, e: _ratio(np.abs(e).mean(), np.abs(y).mean()),
    "relative_error": lambda y, e: _ratio(np.sum(e**2), np.sum(y**2)),
    "slope": lambda y, e: _ratio(np.mean((y - y.mean()) * (y - e)), y.var()),
}


def score(measured: np.ndarray, predicted: np.ndarray, recipe: Recipe) -> dict[str, Scores]:
    """The recipe's metrics for each target, and `within_<tolerance>` as a share of the rows."""
    scores = {}
    for (name, target), y, errors in zip(recipe.targets.items(), measured.T, (measured - predicted).T, strict=True):
        measures: dict[str, Callable] = {metric: _METRICS[metric] for metric in ["rmse", *recipe.metrics]}
        measures |= {f"within_{tolerance:g}": partial(_share_within, tolerance) for tolerance in target.tolerance}
        known = np.isfinite(y)
        scores[name] = {m: float(f(y[known], errors[known])) if known.any() else np.nan for m, f in measures.items()}
    return scores


def _share_within(tolerance: float, measured: np.ndarray, errors: np.ndarray) -> float:
    return np.mean(np.abs(errors) <= tolerance * (1 + 1e-9))
