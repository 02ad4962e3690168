"""Holding each reading against the rows before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

EARLIER_ROWS = 3  # whose median a reading is compared with


@dataclass
class Watch:
    """All that earlier rows leave for later ones: the last few, and how long each tag has been blank or flat by then.

    A row that `starts` a series has nothing before it. Without a clock, times are NaN.
    """

    readings: np.ndarray
    times: np.ndarray
    starts: np.ndarray
    blank_rows: np.ndarray
    flat_rows: np.ndarray
    flat_since: np.ndarray

    @classmethod
    def new(cls, tags: int) -> Self:
        nothing = np.full((EARLIER_ROWS, tags), np.nan)
        return cls(nothing, np.full(EARLIER_ROWS, np.nan), np.ones(EARLIER_ROWS, bool), *np.zeros((3, tags)))

    def take(self, readings: np.ndarray, times: np.ndarray, starts: np.ndarray, pause: float) -> tuple[np.ndarray, ...]:
        """For each reading: the rows that it has been blank, the rows and minutes that it has been flat, and how far
        it lies from those before it. That is unknown just after a start or a longer `pause`.
        """
        both, when = np.concatenate([self.readings, readings]), np.concatenate([self.times, times])
        pauses = times - when[EARLIER_ROWS - 1 : -1]
        breaks = np.concatenate([self.starts, starts | ~((pauses > 0) & (pauses <= pause))])
        rows, has_moved = np.arange(len(readings))[:, None], (readings != both[EARLIER_ROWS - 1 : -1]) | starts[:, None]
        blank = rows - np.maximum.accumulate(np.where(np.isnan(readings), -1 - self.blank_rows, rows), axis=0)
        moved = np.maximum.accumulate(np.where(has_moved, rows, -1 - self.flat_rows), axis=0)
        since = np.where(moved < 0, self.flat_since, times[np.maximum(moved, 0).astype(int)])
        self.readings, self.times, self.starts = (own[-EARLIER_ROWS:].copy() for own in (both, when, breaks))
        self.blank_rows, self.flat_rows, self.flat_since = blank[-1].copy(), rows[-1] - moved[-1], since[-1].copy()
        return blank, rows - moved, times[:, None] - since, departures(both, breaks)


def departures(readings: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """From the fourth reading on: how far each lies from the median of the three before it, if no start is between."""
    a, b, c = readings[:-3], readings[1:-2], readings[2:-1]
    found = np.abs(readings[3:] - np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))
    found[starts[3:] | starts[2:-1] | starts[1:-2]] = np.nan
    return found
