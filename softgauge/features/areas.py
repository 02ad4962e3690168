"""The area under each tag's readings, from which the mean over any window takes two look-ups."""

import numpy as np

_BLOCK_ROWS = 8_192


class Areas:
    """`held` and `area` have a row for each tag, and room for as many moments as `readings` has.

    A reading holds until the next one, and the first also before it. `first` is where each tag has its first.
    """

    def __init__(self, times: np.ndarray, readings: np.ndarray) -> None:
        given = [np.isfinite(values[: len(times)]) for values in readings.T]
        self.first = np.array([own.argmax() if own.any() else len(readings) for own in given])
        self.held, self.area = np.zeros(readings.shape[::-1], np.float32), np.zeros(readings.shape[::-1])
        tags = np.flatnonzero(self.first < len(readings))
        self.held[tags, 0] = readings[self.first[tags], tags]
        self.extend(times, readings, 1)

    def extend(self, times: np.ndarray, readings: np.ndarray, start: int) -> None:
        """Take in the rows from `start` on."""
        for at in range(start, len(times), _BLOCK_ROWS):
            rows = slice(at - 1, end := min(at + _BLOCK_ROWS, len(times)))
            held = readings[rows].T.copy()
            held[:, 0] = self.held[:, at - 1]
            if not (is_given := np.isfinite(held)).all():
                held = np.take_along_axis(held, np.maximum.accumulate(is_given * np.arange(end - at + 1), axis=1), 1)
            self.held[:, rows] = held
            self.area[:, at:end] = self.area[:, at - 1, None] + np.cumsum(held[:, :-1] * np.diff(times[rows]), axis=1)
