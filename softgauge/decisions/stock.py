"""Stock levels that cover demand over a lead time. Monthly quantiles do not add up, so it is learned whole."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from softgauge.decisions.budget import LeadDemand
from softgauge.estimators.boosting import Boosting
from softgauge.schemas.errors import InputError
from softgauge.spares.demand import MIN_HISTORY, PATTERN, SIZE, history

_RECENCY_HALF_LIFE = 12
_SIZE_WEIGHT = 0.75  # large parts dominate the cost, but alone they are too few to learn from
_MOST_EXAMPLES = 150_000
_FEWEST_TO_CALIBRATE = 100
_SURETY = 0.95
_OWN_SHARE = 0.3


@dataclass(frozen=True)
class BackTest:
    months: int
    cases: int
    reached: float


class StockPlanner:
    """One quantile model for all series, on demand in units of each series' usual order size.

    `demand` has a row for each series and a column for each month, and `lead_times` an entry for each series.
    """

    def __init__(self, demand: np.ndarray, lead_times: np.ndarray, service_level: float) -> None:
        self._demand, self._lead_times, self._service_level = demand, lead_times, service_level
        self._history = history(demand)
        zeros = np.zeros((len(demand), 1))
        self._total = np.hstack([zeros, np.nan_to_num(demand).cumsum(axis=1)])

    def levels(self) -> np.ndarray:
        return self._calibrated(self._demand.shape[1], self._lead_times)

    def lead_demand(self) -> LeadDemand:
        return self._from_own_moments(self._demand.shape[1], self._lead_times)

    def back_test(self) -> BackTest | None:
        """The same procedure at earlier dates, against the demand that followed. Few series get more dates."""
        end = self._demand.shape[1]
        lead_times = self._shortened(self._lead_times, end // 3)
        step, covered = int(lead_times.max()), []
        for origin in range(end - step, max(2 * MIN_HISTORY, end // 2), -step)[:12]:
            covered += list(self._covered(origin, lead_times, self._calibrated(origin, lead_times)))
            if len(covered) >= _FEWEST_TO_CALIBRATE:
                break
        return BackTest(step, len(covered), float(np.mean(covered))) if covered else None

    def _calibrated(self, origin: int, lead_times: np.ndarray) -> np.ndarray:
        """Whole numbers and drift make a quantile miss its level. The latest lead time shows by how much."""
        level = self._service_level
        shorter = self._shortened(lead_times, origin // 3)
        earlier = origin - int(shorter.max())
        if len(lead_times) >= _FEWEST_TO_CALIBRATE and earlier > 2 * MIN_HISTORY:
            covered = self._covered(earlier, shorter, self._quantile(earlier, shorter, level))
            reached = (covered.sum() + level) / (len(covered) + 1)
            margin = ndtri(_SURETY) / np.sqrt((len(covered) + 1) * level * (1 - level))
            level = expit(logit(level) + np.clip(logit(level) + margin - logit(reached), -0.7, 1))
        return self._quantile(origin, lead_times, level)

    def _quantile(self, origin: int, lead_times: np.ndarray, level: float) -> np.ndarray:
        """A lead time longer than half the history is learned shorter and scaled up, which errs on the safe side."""
        window = self._shortened(lead_times, origin // 2)
        month, series = np.indices((origin, len(window))).reshape(2, -1)
        is_example = (month + window[series] <= origin) & (month >= (origin - window[series]) // 4)
        is_example &= self._is_known(series, month, window[series])
        everyone = np.arange(len(window))
        rows = np.flatnonzero(is_example)
        if not len(rows):
            raise InputError("The history is too short to learn a stock level from. It needs 6 months or more.")
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_EXAMPLES]
        series, month = series[rows], month[rows]
        X, unit = self._features(series, month, window[series])
        weights = unit**_SIZE_WEIGHT * 0.5 ** ((origin - month - window[series]) / _RECENCY_HALF_LIFE)
        model = Boosting(
            loss="quantile",
            quantile=level,
            n_estimators=80,
            learning_rate=0.1,
            num_leaves=6,
            min_samples_leaf=int(np.clip(len(rows) / 100, 3 / (1 - level), max(500, 3 / (1 - level)))),
            random_splits=True,
        ).fit(X, self._following(series, month, window[series]) / unit, weights / weights.mean())
        X, unit = self._features(everyone, np.full(len(window), origin), window)
        learned = model.predict(X).clip(0) * unit * lead_times / window
        own = self._from_own_moments(origin, lead_times).level_passed(1 - level)
        return np.round((1 - _OWN_SHARE) * learned + _OWN_SHARE * own)

    def _from_own_moments(self, origin: int, lead_times: np.ndarray) -> LeadDemand:
        """From each series' own mean and variance: a second opinion, that errs differently."""
        past = {name: grid[:, origin] for name, grid in self._history.items()}
        mean = (past["demand, half-life 24"] + past["demand, half-life 96"]) / 2 + 1e-9
        variance = past["order size spread"] ** 2 * past["orders, half-life 96"] - past["demand, half-life 96"] ** 2
        doubt = 1 + lead_times / past["months known"].clip(1)  # the mean is itself an estimate
        scale = np.maximum(variance / mean, 1 / past[SIZE]) * doubt
        return LeadDemand(mean * lead_times, scale).times(past[SIZE])

    def _features(self, series: np.ndarray, month: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The history at each date, and the unit in which the demand after it is learned."""
        X = np.column_stack([window, *(self._history[name][series, month] for name in PATTERN)])
        return X, self._history[SIZE][series, month] * window**0.7

    def _covered(self, origin: int, lead_times: np.ndarray, levels: np.ndarray) -> np.ndarray:
        series, month = np.arange(len(levels)), np.full(len(levels), origin)
        return (self._following(series, month, lead_times) <= levels)[self._is_known(series, month, lead_times)]

    def _following(self, series: np.ndarray, month: np.ndarray, window: np.ndarray) -> np.ndarray:
        return self._total[series, month + window] - self._total[series, month]

    def _is_known(self, series: np.ndarray, month: np.ndarray, window: np.ndarray) -> np.ndarray:
        known = self._history["months known"]
        ahead = known[series, np.minimum(month + window, known.shape[1] - 1)] - known[series, month]
        return (known[series, month] >= MIN_HISTORY) & (ahead == window)

    @staticmethod
    def _shortened(lead_times: np.ndarray, most: int) -> np.ndarray:
        return np.minimum(lead_times, max(1, most))
