"""The scale on which a target is learned."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_SHIFT = 0.5  # spreads, so that a logarithm does not make much of values near zero
_HEADROOM = 0.3


@dataclass(frozen=True)
class Warp:
    """Standardises, after a logarithm if there is a `shift`. That suits a target whose moves grow with its level."""

    centre: float
    spread: float
    shift: float | None = None
    floor: float = 0
    ceiling: float = 0

    @classmethod
    def of(cls, values: np.ndarray, is_logged: bool) -> Self:
        warp = cls(0, 1)
        if not np.ptp(values):
            return cls(values[0], 1e-6 * abs(values[0]) or 1e-6)
        if is_logged:
            low, high = np.quantile(values, [0.1, 0.9])
            margin = _SHIFT * ((high - low) / 2.56 or values.std())
            shift = max(0, -values.min()) + margin
            warp = cls(0, 1, shift, margin / 2, np.log(values.max() + shift) + _HEADROOM)
        return replace(warp, centre=warp.forward(values).mean(), spread=warp.forward(values).std())

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Below the floor, the logarithm goes on as its tangent."""
        if self.shift is not None:
            shifted = values + self.shift
            values = np.log(np.maximum(shifted, self.floor)) + np.minimum(shifted / self.floor - 1, 0)
        return (values - self.centre) / self.spread

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Of `forward`."""
        level = np.ones_like(values) if self.shift is None else np.maximum(values + self.shift, self.floor)
        return 1 / (self.spread * level)

    def back(self, warped: np.ndarray) -> np.ndarray:
        """Above the ceiling, the exponential goes on as its tangent, so that an upset cannot carry it off."""
        values = warped * self.spread + self.centre
        if self.shift is None:
            return values
        within = np.minimum(np.maximum(values, math.log(self.floor)), self.ceiling)
        return np.exp(within) * (1 + values - within) - self.shift

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation, in the target's units, of what is normal on this scale."""
        if self.shift is None:
            return self.back(mean), np.sqrt(variance) * self.spread
        spread = np.sqrt(variance)
        low, high = self.back(np.array([mean - spread, mean + spread]))
        return (low + high) / 2, (high - low) / 2
