"""What was known when: each line's readings through time, and its results with the times that they came back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

_JUST_AFTER = 1e-6  # minutes
_PAUSE = 6  # steps


def known_times(sampled: np.ndarray, reported: np.ndarray, delay: float | None) -> np.ndarray:
    """From when each result of one line counts. `sampled` is in order, and `reported` is NaN where it is not given.

    A result never counts at its own sampling time. Without a delay, it counts only after the next sample.
    """
    following = np.append(sampled, np.inf)[np.searchsorted(sampled, sampled, side="right")]
    assumed = following + _JUST_AFTER if delay is None else sampled + delay - _JUST_AFTER
    return np.maximum(np.where(np.isnan(reported), assumed, reported - _JUST_AFTER), sampled + _JUST_AFTER)


@dataclass(frozen=True)
class Results:
    """One target's results on one line, in the order of their sampling. Times are in minutes."""

    sampled: np.ndarray
    known: np.ndarray
    values: np.ndarray

    def __getitem__(self, which: Any) -> "Results":
        return Results(self.sampled[which], self.known[which], self.values[which])

    def __len__(self) -> int:
        return len(self.values)

    def as_they_came(self, line: "Line") -> "Results":
        """In the order that they came back, without those from before the line's first reading."""
        order = np.argsort(self.known, kind="stable")
        return self[order[line.rows_at(self.sampled[order]) >= 0]]

    def age_at(self, times: np.ndarray) -> np.ndarray:
        """How long before each time the latest sample was taken whose result is back. It is infinite if none is."""
        order = np.argsort(self.known, kind="stable")
        latest = np.append(-np.inf, np.maximum.accumulate(self.sampled[order]))
        return times - latest[np.searchsorted(self.known[order], times, side="right")]


@dataclass(frozen=True)
class Line:
    """One line of the plant: a row of `readings` for each of `times`, and the results of each target."""

    name: str
    times: np.ndarray
    readings: np.ndarray
    results: list[Results]

    def rows_at(self, times: np.ndarray) -> np.ndarray:
        """The latest row at or before each time, or -1."""
        return np.searchsorted(self.times, times, side="right") - 1

    def sums(self, rows: np.ndarray, backs: np.ndarray, step: float, tags: np.ndarray) -> np.ndarray:
        """By row, look-back and tag: the sum of the readings over so many `step`s, up to and including the row's own.

        A reading holds until the next one, and the first also before it. So the mean over any window is the
        difference of two sums, on any clock, and no later reading takes part.
        """
        held, area, first = self._held
        starts_of = tags[:, None] * len(self.times)  # in the flat arrays, since picking a tag's row would copy it
        starts = self.times[rows, None] + step * (1 - backs)
        before = np.minimum(self.rows_at(starts).clip(0), rows[:, None])
        here, there = starts_of + rows, starts_of[:, :, None] + before
        now = area.take(here) + held.take(here) * np.float64(step)
        then = area.take(there) + held.take(there) * (starts - self.times[before])
        sums = (now[:, :, None] - then) / step
        sums[first[tags, None] > rows] = np.nan
        return sums.transpose(1, 2, 0)

    def by_flow(self, tag: int) -> "Line":
        """The same rows on a clock that counts how much of a flow has passed."""
        if (line := self._by_flow.get(tag)) is None:
            self._by_flow.clear()  # each is as large as the history
            passed = np.append(0, np.cumsum(self._held[0][tag, :-1].clip(0) * np.diff(self.times)))
            line = self._by_flow[tag] = Line(self.name, passed, self.readings, [])
        return line

    def silence(self, rows: np.ndarray, tag: int) -> np.ndarray:
        """For how long a tag has given no reading at each row."""
        given = self.times[np.isfinite(self.readings[:, tag])]
        return self.times[rows] - np.append(-np.inf, given)[np.searchsorted(given, self.times[rows], side="right")]

    def last_pause(self, rows: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        """How long before each row the log last resumed, as after a stop, and for how long it had paused.

        Its start follows an endless pause.
        """
        lengths = np.diff(self.times, prepend=-np.inf)
        resumed = np.flatnonzero(lengths > _PAUSE * step)
        last = resumed[np.searchsorted(resumed, rows, side="right") - 1]
        return self.times[rows] - self.times[last], lengths[last]

    @cached_property
    def _by_flow(self) -> dict[int, "Line"]:
        return {}

    @cached_property
    def _held(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A row for each tag: its readings without gaps, and the area under them. Then each tag's first row."""
        held, area = np.zeros(self.readings.shape[::-1], np.float32), np.zeros(self.readings.shape[::-1])
        first, rows, lengths = np.full(len(held), len(self.times)), np.arange(len(self.times)), np.diff(self.times)
        for tag, values in enumerate(self.readings.T):
            if (is_given := np.isfinite(values)).any():
                first[tag] = is_given.argmax()
                held[tag] = values[np.maximum.accumulate(np.where(is_given, rows, first[tag]))]
                np.cumsum(held[tag, :-1] * lengths, out=area[tag, 1:])
        return held, area, first


@dataclass(frozen=True)
class Moments:
    """Where some rows stand: each one's line and time."""

    lines: Sequence[Line]
    line: np.ndarray
    time: np.ndarray

    def __getitem__(self, rows: Any) -> "Moments":
        return Moments(self.lines, self.line[rows], self.time[rows])

    def by_line(self) -> list[tuple[Line, np.ndarray]]:
        """Each line that has some of the rows, with their positions in time order."""
        order = np.lexsort([self.time, self.line])
        numbers, starts = np.unique(self.line[order], return_index=True)
        return [(self.lines[n], rows) for n, rows in zip(numbers, np.split(order, starts[1:]), strict=False) if n >= 0]
