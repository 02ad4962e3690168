"""What a series' past says about its next month, for all series at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.spares.periods import Period

SIZE, SCATTER = "usual order size", "own scatter"
RULES = {"series-mean": "mean so far", "rate": "rate", "croston": "Croston", "sba": "SBA", "tsb": "TSB"}
_HALF_LIVES = (3, 9, 24, 96)
PATTERN = [
    "log order size",
    "largest order",
    "order size spread",
    "months since an order",
    *(f"{what}, half-life {months}" for months in _HALF_LIVES for what in ("demand", "orders")),
]
SEASON = "month of the year"
MIN_HISTORY = 3
_SIZE_HALF_LIFE = 24
_SMOOTHING = 0.1
_MOST_CELLS = 5_000_000


@dataclass(frozen=True)
class Panel:
    """Places rows in a grid of series by months, or by whichever period the recipe counts."""

    series: np.ndarray
    month: np.ndarray
    ids: np.ndarray
    months: np.ndarray

    @classmethod
    def of(cls, values: Mapping[str, Any], recipe: Recipe) -> Self:
        numbers = Period.of(recipe).numbers(values[recipe.named("time") or ""])
        name = recipe.named("series")
        ids = np.asarray(values[name]) if name else np.zeros(len(numbers))
        series, ids = pd.factorize(ids, use_na_sentinel=False)
        months = np.arange(numbers.min(), numbers.max() + 1)
        if len(ids) * len(months) > _MOST_CELLS:
            raise InputError(
                f"{len(ids):,} series over {len(months):,} months are past the limit of {_MOST_CELLS:,} "
                "series-months. Look for a mistyped date."
            )
        return cls(series, numbers - months[0], ids, months)

    def totals(self, cells: Any, absent: float = 0) -> np.ndarray:
        """The rows summed into the grid. A blank makes its month unknown."""
        shape = len(self.ids), len(self.months)
        place = np.ravel_multi_index((self.series, self.month), shape)
        sums = np.bincount(place, np.asarray(cells, dtype=float), shape[0] * shape[1])
        return np.where(np.bincount(place, minlength=len(sums)), sums, absent).reshape(shape)

    def demand(self, cells: Any) -> np.ndarray:
        """Absent months had no demand. Where zeros are written out, a series begins with its first row."""
        demand = self.totals(cells)
        if (np.asarray(cells) == 0).any():
            demand[np.cumsum(self.totals(np.ones(len(self.series))), axis=1) == 0] = np.nan
        return demand


def history(demand: np.ndarray) -> dict[str, np.ndarray]:
    """Grids with one month more than `demand`, each cell made from earlier months alone.

    Amounts are in units of the series' usual order size, so that one model can serve all series.
    """
    is_known = np.isfinite(demand)
    amount = np.nan_to_num(demand)
    orders = (amount > 0).astype(float)
    size = _ratio(_decayed(amount, _SIZE_HALF_LIFE), _decayed(orders, _SIZE_HALF_LIFE), 1)
    squares = _ratio(_decayed(amount**2, _SIZE_HALF_LIFE), _decayed(orders, _SIZE_HALF_LIFE))
    month = np.arange(demand.shape[1] + 1)
    last_order = np.maximum.accumulate(_shifted(np.where(orders, month[1:], 0)), axis=1)
    largest = np.maximum.accumulate(_shifted(amount), axis=1)
    pattern = [np.log(size), largest / size, np.sqrt(squares) / size, np.minimum(month - last_order, 36)]
    for half_life in _HALF_LIVES:
        weight = _decayed(is_known, half_life)
        pattern += [_ratio(_decayed(amount, half_life), weight) / size, _ratio(_decayed(orders, half_life), weight)]
    known = _decayed(is_known, np.inf)
    rules = {"mean so far": _ratio(_decayed(amount, np.inf), known), **_croston(demand)}
    scaled = {name: own / size for name, own in rules.items()} | {SCATTER: _scatter(amount, is_known, size)}
    return dict(zip(PATTERN, pattern, strict=True)) | scaled | {SIZE: size, "months known": known}


@dataclass(frozen=True)
class DemandFeatures:
    scale, scatter = SIZE, SCATTER

    def learned_from(self, recipe: Recipe) -> dict[str, str | None]:
        return dict.fromkeys([*PATTERN, SEASON] if recipe.demand and recipe.demand.history else [])

    def for_rules(self, recipe: Recipe) -> list[str]:
        return [SIZE, SCATTER, *RULES.values()]

    def rule_feature(self, rule: str, target: str) -> str:
        return RULES[rule]

    def needs(self, recipe: Recipe) -> str:
        return f"a forecast needs {MIN_HISTORY} earlier months"

    def derive(self, values: Mapping[str, Any], recipe: Recipe, rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        assert recipe.demand
        [target] = recipe.targets
        panel = Panel.of(values, recipe)
        demand = panel.demand(values[target])
        features = {name: grid[panel.series, panel.month] for name, grid in history(demand).items()}
        features[SEASON] = (np.floor(panel.months * Period.of(recipe).months) % 12)[panel.month] + 1.0
        features["rate"] = features["mean so far"]
        if (exposure := recipe.demand.exposure) and exposure in values:
            used = panel.totals(values[exposure], np.nan)
            both = np.isfinite(demand + used)
            rate = _ratio(_decayed(np.where(both, demand, 0), np.inf), _decayed(np.where(both, used, 0), np.inf))
            features["rate"] = rate[panel.series, panel.month] * np.asarray(values[exposure]) / features[SIZE]
        return features, features.pop("months known") >= MIN_HISTORY


def _scatter(amount: np.ndarray, is_known: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each series' standard deviation, in its order size. A short history leans on that of a Poisson count."""
    weight, total, squares = (_decayed(grid, _SIZE_HALF_LIFE) for grid in (is_known, amount, amount**2))
    deviations = (squares - total * _ratio(total, weight)).clip(0) / size**2
    return np.sqrt((deviations + 2 / size.clip(1)) / (weight + 1))


def _croston(demand: np.ndarray) -> dict[str, np.ndarray]:
    """Croston smooths order size and interval; SBA removes its bias; TSB smooths the chance of an order."""
    size, interval, chance, waited, seen = np.zeros((5, len(demand)))
    croston, tsb = np.zeros((2, len(demand), demand.shape[1] + 1))
    for month, amount in enumerate(demand.T, start=1):
        is_known, is_order = np.isfinite(amount), amount > 0
        waited, seen = waited + is_known, seen + is_known
        step = np.where(size > 0, _SMOOTHING, 1) * is_order  # the first order sets the start
        size, interval = size + step * (np.nan_to_num(amount) - size), interval + step * (waited - interval)
        chance = chance + is_known * np.maximum(_SMOOTHING, _ratio(1, seen)) * (is_order - chance)
        waited = waited * ~is_order
        croston[:, month], tsb[:, month] = _ratio(size, interval), chance * size
    return {"Croston": croston, "SBA": (1 - _SMOOTHING / 2) * croston, "TSB": tsb}


def _decayed(grid: np.ndarray, half_life: float) -> np.ndarray:
    """For each month, the sum of the earlier ones with older ones counting less."""
    sums = _shifted(grid)
    for month in range(1, sums.shape[1]):
        sums[:, month] += 0.5 ** (1 / half_life) * sums[:, month - 1]
    return sums


def _shifted(grid: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros((len(grid), 1)), grid])


def _ratio(above: Any, below: np.ndarray, otherwise: float = 0) -> np.ndarray:
    return np.divide(above, below, out=np.full(below.shape, float(otherwise)), where=below > 0)
