"""What errors on unseen rows say about the next one: an interval, and the chance of passing a threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

_LEVELS = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class ErrorSpread:
    """For one target, in the units that models learn."""

    half_width: float
    quantiles: np.ndarray
    sample_size: float

    @classmethod
    def of(cls, errors: np.ndarray, groups: np.ndarray | None, coverage: float) -> Self:
        """The half-width is the finite-sample conformal quantile of the absolute errors."""
        weights, size = np.ones(len(errors)), float(len(errors))
        if groups is not None:
            codes = pd.factorize(groups)[0]
            weights, size = 1 / np.bincount(codes)[codes], _effective_size(np.abs(errors), codes)
        level = min(1, coverage * (size + 1) / size)
        half_width = np.quantile(np.abs(errors), level, weights=weights, method="inverted_cdf")
        return cls(
            float(half_width), np.quantile(errors, _LEVELS, weights=weights, method="inverted_cdf"), size
        )

    def chance_below(self, margin: np.ndarray) -> np.ndarray:
        """The chance that the error is under `margin`. A finite sample never gives 0 or 1."""
        share = np.interp(margin, self.quantiles, _LEVELS)
        return (share * self.sample_size + 0.5) / (self.sample_size + 1)


def _effective_size(values: np.ndarray, codes: np.ndarray) -> float:
    """How many independent rows the groups are worth: one each if their rows err alike, else more."""
    counts = np.bincount(codes)
    means = np.bincount(codes, values) / counts
    within = np.mean(np.bincount(codes, (values - means[codes]) ** 2) / counts)
    between = means.var(ddof=1) if len(counts) > 1 else 0
    if not between:
        return float(len(counts))
    return float(np.clip(len(counts) * (within + means.var()) / between, len(counts), len(values)))
