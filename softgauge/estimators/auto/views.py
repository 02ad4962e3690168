"""The forms in which learners see the inputs and the target. Each is worked out once for all learners."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import ndtr, ndtri

from softgauge.estimators.reduction import Preparation

View = Literal["plain", "warped", "whitened"]

_KNOT_LEVELS = ndtr(np.linspace(-3, 3, 13))
_COMPONENTS = 20
_SHIFTS = (0.1, 0.2, 0.4, 0.8, 1.6, 3, 6)
_SKEWED = 0.5
_REACH = 0.25
_AT_LIMIT = 0.02
_FEW_LEVELS = 5


@dataclass(frozen=True)
class InputViews:
    """Plain: standardised. Warped: each input bent towards a normal, which tames heavy tails.
    Whitened: the leading principal components at equal size, which suits many collinear inputs.
    """

    preparation: Preparation
    knots: np.ndarray
    heights: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        preparation = Preparation.of(X)
        plain = preparation.transform(X)
        knots, heights = np.array([_normal_knots(column) for column in plain.T]).transpose(1, 0, 2)
        variances, vectors = np.linalg.eigh(plain.T @ plain / len(plain))
        kept = slice(-min(_COMPONENTS, int(max(1, (variances > 1e-12).sum()))), None)
        whitening = vectors[:, kept] / np.sqrt(variances[kept].clip(0) + 1e-7 * variances[-1] + 1e-12)
        return cls(preparation, knots, heights, whitening)

    def views(self, X: np.ndarray, wanted: set[View]) -> dict[View, np.ndarray]:
        plain = self.preparation.transform(X)
        lowest, highest = self.knots[:, 0], self.knots[:, -1]
        reach = _REACH * (highest - lowest)
        plain = _softly_clipped(plain, lowest - reach, highest + reach)  # a sensor's spike must not carry a line off
        views: dict[View, np.ndarray] = {"plain": plain, "whitened": plain @ self.whitening}
        if "warped" in wanted:
            bent = np.array(list(map(np.interp, plain.T, self.knots, self.heights))).T
            views["warped"] = bent + np.arcsinh(plain - plain.clip(lowest, highest)) / 2
        return views


@dataclass(frozen=True)
class TargetViews:
    """Standardised, and for the warped view also logged if it has a long upper tail."""

    mean: float
    spread: float
    low: float
    high: float
    limits: list[float]
    shift: float = 0
    log_mean: float = 0
    log_spread: float = 1

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        mean, spread = y.mean(), y.std() or 1.0
        plain = (y - mean) / spread
        low, high = plain.min(), plain.max()
        # A value that rows pile up at, such as 0 or 100 %, is a limit. Other ends may be passed, within reason.
        # Where all values repeat, as a borehole's does over its traces, an end must repeat more than the others.
        counts = np.unique(y, return_counts=True)[1]
        pile = max(3 + _AT_LIMIT * len(y), 2 * np.median(counts) * (len(counts) > _FEW_LEVELS))
        reach = (high - low) * (counts[[0, -1]] < pile)
        limits = [low - reach[0], high + reach[1]]
        if _skew(plain) <= _SKEWED:
            return cls(mean, spread, low, high, limits)
        shift = min(_SHIFTS, key=lambda shift: abs(_skew(np.log(plain - low + shift))))
        logged = np.log(plain - low + shift)
        return cls(mean, spread, low, high, limits, shift, logged.mean(), logged.std())

    def forward(self, y: np.ndarray, view: View) -> np.ndarray:
        plain = (y - self.mean) / self.spread
        if view == "warped" and self.shift:
            return (np.log(plain - self.low + self.shift) - self.log_mean) / self.log_spread
        return plain

    def back(self, predicted: np.ndarray, view: View) -> np.ndarray:
        if view == "warped" and self.shift:
            highest = np.log(self.high - self.low + self.shift) + self.log_spread / 2
            predicted = np.exp(np.minimum(predicted * self.log_spread + self.log_mean, highest)) + self.low - self.shift
        return np.minimum(np.maximum(predicted, self.limits[0]), self.limits[1]) * self.spread + self.mean


def _softly_clipped(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    clipped = np.minimum(np.maximum(values, low), high)
    return clipped + np.arcsinh(values - clipped)


def _normal_knots(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points of a broken line from a column's values to their standardised normal scores."""
    values, counts = np.unique(column, return_counts=True)
    at = np.searchsorted(counts.cumsum() / len(column), [0, *_KNOT_LEVELS, 1]).clip(max=len(values) - 1)
    knots, heights = values[at], ndtri((counts.cumsum() - counts / 2) / len(column))[at]
    bent = np.interp(column, knots, heights)
    return knots, (heights - bent.mean()) / (bent.std() + 1e-9)


def _skew(values: np.ndarray) -> float:
    return float(np.mean((values - values.mean()) ** 3) / (values.std() ** 3 + 1e-12))
