"""What stretch of time a table covers, and how evenly."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.tables.zones import Clock


@dataclass(frozen=True)
class Span:
    """Times are as the plant's clock showed them."""

    first: str
    last: str
    usual_step_minutes: float
    longest_gap_minutes: float
    longest_gap_after: str

    @classmethod
    def of(cls, cells: Any, clock: Clock | None) -> Self | None:
        """None for fewer than two times, and for times that are plain numbers."""
        times = np.asarray(cells)
        if times.dtype.kind != "M" or len(times := np.unique(times[~np.isnat(times)])) < 2:
            return None
        steps = np.diff(times) / np.timedelta64(1, "m")
        marks = times[[0, -1, int(steps.argmax())]]
        first, last, before = (str(pd.Timestamp(time)) for time in (clock.shown(marks) if clock else marks))
        return cls(first, last, float(np.quantile(steps, 0.5, method="lower")), float(steps.max()), before)

    def __str__(self) -> str:
        return (
            f"It spans {self.first} to {self.last}. The usual step is {_duration(self.usual_step_minutes)}, "
            f"and the longest gap is {_duration(self.longest_gap_minutes)}, after {self.longest_gap_after}."
        )


def _duration(minutes: float) -> str:
    unit, size = next(
        ((u, s) for u, s in (("day", 1440), ("hour", 60), ("minute", 1)) if minutes >= s), ("second", 1 / 60)
    )
    count = f"{round(minutes / size, 2):g}"
    return f"{count} {unit}{'s' * (count != '1')}"
