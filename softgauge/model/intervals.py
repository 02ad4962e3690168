"""What errors on unseen rows say about the next one: an interval, and the chance of passing a threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from softgauge.features.dataset import Dataset

_LEVELS = np.linspace(0, 1, 201)
_SLOPE_DOUBT = 4  # a slope two standard errors from zero is halved
_LEAST_STRETCH = 0.4


@dataclass(frozen=True)
class ErrorSpread:
    """For one target, in the units that models learn.

    Errors often grow with the prediction. So they are divided by a `stretch`, a straight line between two
    `levels` of the prediction, and the half-width is the finite-sample conformal quantile of what is left.
    """

    levels: np.ndarray
    stretches: np.ndarray
    half_width: float
    quantiles: np.ndarray
    sample_size: float

    @classmethod
    def of(cls, errors: np.ndarray, predicted: np.ndarray, groups: np.ndarray | None, coverage: float) -> Self:
        weights, size = np.ones(len(errors)), float(len(errors))
        if groups is not None:
            codes = pd.factorize(groups)[0]
            weights, size = 1 / np.bincount(codes)[codes], _effective_size(np.abs(errors), codes)
        levels = np.quantile(predicted, [0.01, 0.99])
        stretches = _stretches(np.abs(errors), predicted.clip(*levels), levels, size)
        even = errors / np.interp(predicted, levels, stretches)
        level = min(1, coverage * (size + 1) / size)
        half_width = np.quantile(np.abs(even), level, weights=weights, method="inverted_cdf")
        quantiles = np.quantile(even, _LEVELS, weights=weights, method="inverted_cdf")
        return cls(levels, stretches, float(half_width), quantiles, size)

    def reach(self, predicted: np.ndarray) -> np.ndarray:
        return self.half_width * np.interp(predicted, self.levels, self.stretches)

    def chance_below(self, threshold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A finite sample never gives 0 or 1."""
        margin = (threshold - predicted) / np.interp(predicted, self.levels, self.stretches)
        return (np.interp(margin, self.quantiles, _LEVELS) * self.sample_size + 0.5) / (self.sample_size + 1)


def error_spreads(samples: list[tuple[Dataset, np.ndarray]]) -> list[ErrorSpread]:
    """One spread for each target, from rows and their predictions by models that never saw them."""
    predicted = np.vstack([rows.inputs.learned(predictions) for rows, predictions in samples])
    errors = np.vstack([rows.learned for rows, _ in samples]) - predicted
    groups, coverage = [rows.groups for rows, _ in samples if rows.groups is not None], samples[0][0].recipe.coverage
    return [
        ErrorSpread.of(own[known], p[known], np.concatenate(groups)[known] if groups else None, coverage)
        for own, p, known in zip(errors.T, predicted.T, np.isfinite(errors).T, strict=True)
    ]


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
