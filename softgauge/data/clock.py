"""Times as numbers."""

from typing import Any

import numpy as np


def minutes(times: Any) -> np.ndarray:
    """Dates as minutes. A time column of plain numbers counts in its own unit."""
    times = np.asarray(times)
    return (times - np.datetime64("2000-01-01")) / np.timedelta64(1, "m") if times.dtype.kind == "M" else times
