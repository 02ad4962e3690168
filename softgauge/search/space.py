"""Bounds on parameters, as a unit cube for a tuner to move in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softgauge.schemas.errors import SettingError
from softgauge.search.shortcuts import Params

ParameterBounds = Mapping[str, tuple[float, float]]

_STEPS_PER_DECADE = 10


class Space:
    """A parameter is a whole number if its bounds are, unless the estimator holds a float for it.

    Others that span a decade or more lie on a logarithmic lattice, so that decompositions get reused.
    """

    def __init__(self, bounds: ParameterBounds, estimator: Any) -> None:
        if not bounds or any(low >= high for low, high in bounds.values()):
            raise SettingError(f"Each parameter needs bounds (low, high), not {dict(bounds)}.")
        self._bounds, self._current = bounds, estimator.get_params()

    def __len__(self) -> int:
        return len(self._bounds)

    def params(self, position: np.ndarray) -> Params:
        return {name: self._value(name, float(at)) for name, at in zip(self._bounds, position, strict=True)}

    def _value(self, name: str, at: float) -> float:
        low, high = self._bounds[name]
        if isinstance(low + high, int | np.integer) and not isinstance(self._current.get(name), float):
            return round(low + at * (high - low))
        if low <= 0 or high < 10 * low:
            return low + at * (high - low)
        steps = round(_STEPS_PER_DECADE * np.log10(high / low))
        return float(f"{low * (high / low) ** (round(at * steps) / steps):.4g}")
