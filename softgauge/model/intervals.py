"""What errors on unseen rows say about the next one: an interval, and the chance of passing a threshold."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd

from softgauge.features.dataset import Dataset

_LEVELS = np.linspace(0, 1, 201)
_SLOPE_DOUBT = 4  # a slope two standard errors from zero is halved
_LEAST_STRETCH = 0.4
_FEWEST_FOR_A_SHAPE = 40


@dataclass(frozen=True)
class ErrorSpread:
    """For one target, in the units that models learn.

    Errors often grow with the prediction. So they are divided by a `stretch`, a straight line between two `levels`
    of the prediction, and the two `ends` are finite-sample conformal quantiles of what is left. If the errors of a
    positive target are rather ratios, all this is of logarithms, with no prediction taken as less than `log_floor`.
    """

    levels: np.ndarray
    stretches: np.ndarray
    ends: list[float]
    quantiles: np.ndarray
    sample_size: float
    log_floor: float = 0

    @classmethod
    def of(cls, measured: np.ndarray, predicted: np.ndarray, groups: np.ndarray | None, coverage: float) -> Self:
        """The plain, even interval, unless another shape fits the errors clearly better."""
        even = cls._fit(measured, predicted, groups, coverage)
        if even.sample_size < _FEWEST_FOR_A_SHAPE:
            return even
        luck = 0.02 + 0.6 / np.sqrt(even.sample_size)  # about what a freer shape gains on errors that are even
        shapes = [(even, 1 - luck), (cls._fit(measured, predicted, groups, coverage, is_even=False), 1.0)]
        if measured.min() > 0:  # ratios are favoured where the even interval would reach below zero
            ratios = cls._fit(measured, predicted, groups, coverage, log_floor=np.quantile(measured, 0.05))
            shapes.append((ratios, 1 - 2 * luck if np.mean(even.interval(predicted)[0] < 0) > 0.05 else 1.0))
        return min(shapes, key=lambda pair: pair[1] * pair[0]._loss(measured, predicted, coverage))[0]

    @property
    def most_coverage(self) -> float:
        """The next error is the largest of n + 1 once in n + 1 times, so n errors can promise no more than this."""
        return self.sample_size / (self.sample_size + 1)

    def interval(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = _scaled(predicted, self.log_floor)
        low, high = (centre + end * np.interp(centre, self.levels, self.stretches) for end in self.ends)
        return (np.minimum(np.exp(low), predicted), np.exp(high)) if self.log_floor else (low, high)

    def chance_below(self, threshold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A finite sample never gives 0 or 1."""
        centre = _scaled(predicted, self.log_floor)
        margin = (_scaled(threshold, 1e-9 * self.log_floor) - centre) / np.interp(centre, self.levels, self.stretches)
        return (np.interp(margin, self.quantiles, _LEVELS) * self.sample_size + 0.5) / (self.sample_size + 1)

    @classmethod
    def _fit(
        cls,
        measured: np.ndarray,
        predicted: np.ndarray,
        groups: np.ndarray | None,
        coverage: float,
        is_even: bool = True,
        log_floor: float = 0,
    ) -> Self:
        predicted = _scaled(predicted, log_floor)
        errors = (np.log(measured) if log_floor else measured) - predicted
        weights, size = np.ones(len(errors)), float(len(errors))
        if groups is not None:
            codes = pd.factorize(groups)[0]
            weights, size = 1 / np.bincount(codes)[codes], _effective_size(np.abs(errors), codes)
        levels = np.quantile(predicted, [0.01, 0.99])
        stretches = _stretches(np.abs(errors), predicted.clip(*levels), levels, size)
        left = errors / np.interp(predicted, levels, stretches)

        def reach(values: np.ndarray, share: float) -> float:
            level = min(1, share * (size + 1) / size)
            return max(0, float(np.quantile(values, level, weights=weights, method="inverted_cdf")))

        each_side = (1 + coverage) / 2
        below, above = (
            [reach(np.abs(left), coverage)] * 2 if is_even else (reach(-left, each_side), reach(left, each_side))
        )
        quantiles = np.quantile(left, _LEVELS, weights=weights, method="inverted_cdf")
        return cls(levels, stretches, [-below, above], quantiles, size, log_floor)

    def _loss(self, measured: np.ndarray, predicted: np.ndarray, coverage: float) -> float:
        """Winkler's interval score: the width, and a penalty for each miss by its size."""
        low, high = self.interval(predicted)
        return float(np.mean(high - low + 2 / (1 - coverage) * np.abs(measured - measured.clip(low, high))))


def error_spreads(samples: list[tuple[Dataset, np.ndarray]], coverage: float) -> list[ErrorSpread]:
    """One spread for each target, from rows and their predictions by models that never saw them.

    A prediction that lies beyond the same limit as its result has an error that nobody knows, and is left out.
    """
    predicted = np.vstack([rows.inputs.learned(predictions) for rows, predictions in samples])
    measured = np.vstack([rows.learned for rows, _ in samples])
    sides = np.vstack([rows.sides for rows, _ in samples])
    scatter = np.vstack([rows.inputs.scatter for rows, _ in samples])
    measured = measured + (measured - predicted) * (1 / scatter - 1)
    is_known = np.isfinite(measured - predicted)
    is_known &= (sides * (predicted - measured) <= 0) | ~(is_known & (sides == 0)).any(axis=0)
    groups = [rows.clusters for rows, _ in samples]
    joined = None if any(own is None for own in groups) else np.concatenate(cast(list[np.ndarray], groups))
    return [
        ErrorSpread.of(y[known], p[known], None if joined is None else joined[known], coverage)
        for y, p, known in zip(measured.T, predicted.T, is_known.T, strict=True)
    ]


def _scaled(values: np.ndarray, log_floor: float) -> np.ndarray:
    return np.log(np.maximum(values, log_floor)) if log_floor else values


def _stretches(sizes: np.ndarray, predicted: np.ndarray, levels: np.ndarray, sample_size: float) -> np.ndarray:
    """The regression of the errors' size on the prediction, at both levels, flattened as far as it is in doubt."""
    if min(sizes.std(), predicted.std()) < 1e-9 * (1 + np.abs(levels).max()):
        return np.ones(2)
    r = np.corrcoef(sizes, predicted)[0, 1]
    evidence = r**2 * sample_size
    slope = r * sizes.std() / predicted.std() * evidence / (evidence + _SLOPE_DOUBT)
    return (1 + slope * (levels - predicted.mean()) / sizes.mean()).clip(_LEAST_STRETCH)


def _effective_size(values: np.ndarray, codes: np.ndarray) -> float:
    """How many independent rows the groups are worth: one each if their rows err alike, else more."""
    counts = np.bincount(codes)
    means = np.bincount(codes, values) / counts
    within = np.mean(np.bincount(codes, (values - means[codes]) ** 2) / counts)
    between = means.var(ddof=1) if len(counts) > 1 else 0
    if not between:
        return float(len(counts))
    return float(np.clip(len(counts) * (within + means.var()) / between, len(counts), len(values)))
