"""What was known when: each line's readings through time, and its results with the times that they came back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from softgauge.features.areas import Areas

_JUST_AFTER = 1e-6  # minutes
_PAUSE, _LONGEST_PAUSE = 6, 20_000  # steps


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

    @classmethod
    def of(cls, sampled: np.ndarray, reported: np.ndarray, values: np.ndarray, delay: float | None) -> "Results":
        """Those of the samples that have a value."""
        measured = np.isfinite(values)
        return cls(sampled[measured], known_times(sampled[measured], reported[measured], delay), values[measured])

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


class Line:
    """One line of the plant: a row of `readings` for each of `times`, and the results of each target.

    Any further rows of the readings are room for those to come.
    """

    def __init__(self, name: str, times: np.ndarray, readings: np.ndarray, results: list[Results]) -> None:
        self.name, self.times, self.results, self._readings = name, times, results, readings
        self._by_flow: dict[int, Line] = {}

    @property
    def readings(self) -> np.ndarray:
        return self._readings[: len(self.times)]

    @property
    def room(self) -> int:
        return len(self._readings) - len(self.times)

    def extend(self, times: np.ndarray, readings: np.ndarray) -> None:
        """Add later rows, for which there is room."""
        start, self.times = len(self.times), np.concatenate([self.times, times])
        self._readings[start : len(self.times)] = readings
        if "areas" in vars(self) and np.isfinite(readings[:, self.areas.first >= start]).any():
            del self.areas  # a tag's first reading also holds before it
            self._by_flow.clear()
        if "areas" in vars(self):
            self.areas.extend(self.times, self._readings, start)
        for tag, line in self._by_flow.items():
            line.extend(line.times[-1] + self._passed(tag, start - 1), readings)

    def since(self, first: int, room: int) -> "Line":
        """Without its earlier rows, and with room for more. A tag that was silent then keeps its last reading."""
        readings = np.concatenate([self.readings[first:], np.empty((room, self._readings.shape[1]), np.float32)])
        if first:
            readings[0] = np.where(self.areas.first <= first, self.areas.held[:, first], np.nan)
        return Line(self.name, self.times[first:], readings, self.results)

    def rows_at(self, times: np.ndarray) -> np.ndarray:
        """The latest row at or before each time, or -1."""
        return self.times.searchsorted(times, side="right") - 1

    def sums(self, rows: np.ndarray, backs: np.ndarray, step: float, tags: np.ndarray) -> np.ndarray:
        """For each row: the sum of a tag's readings over so many `step`s, up to and including the row's own.

        `backs` and `tags` are broadcast together. The mean over any window is the difference of two sums, on any
        clock, and no later reading takes part.
        """
        held, area, first = self.areas.held, self.areas.area, self.areas.first
        starts_of = tags[..., np.newaxis] * len(
            self._readings
        )  # in the flat arrays, since picking a tag's row would copy it
        starts = self.times[rows] + step * (1 - backs[..., None])
        before = np.minimum(np.maximum(self.rows_at(starts), 0), rows)
        here, there = starts_of + rows, starts_of + before
        now = np.where(first[tags, None] > rows, np.nan, area.take(here) + held.take(here) * np.float64(step))
        sums = (now - area.take(there) - held.take(there) * (starts - self.times[before])) / step
        return sums.transpose([-1, *range(sums.ndim - 1)])

    def by_flow(self, tag: int) -> "Line":
        """The same rows on a clock that counts how much of a flow has passed."""
        if (line := self._by_flow.get(tag)) is None:
            self._by_flow.clear()  # each is as large as the history
            line = self._by_flow[tag] = Line(self.name, np.append(0, self._passed(tag, 0)), self._readings, [])
        return line

    def in_steps(self, tags: list[str], wanted: set[str], step: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Some tags' readings at even steps, as a control system scans them, and the step of each row.

        `tags` names the columns. A pause takes no more steps than any filter needs to settle.
        """
        steps = np.append(0, np.cumsum(np.diff(np.round((self.times - self.times[0]) / step)).clip(max=_LONGEST_PAUSE)))
        rows = steps.searchsorted(np.arange(steps[-1] + 1), side="right") - 1
        return {tag: self.readings[rows, tags.index(tag)] for tag in wanted}, steps.astype(int)

    def silence(self, rows: np.ndarray, tag: int) -> np.ndarray:
        """For how long a tag has given no reading at each row."""
        given = self.times[np.isfinite(self.readings[:, tag])]
        return self.times[rows] - np.append(-np.inf, given)[np.searchsorted(given, self.times[rows], side="right")]

    def last_pause(self, rows: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        """How long before each row the log last resumed, as after a stop, and for how long it had paused.

        Its start follows an endless pause.
        """
        lengths = np.concatenate([[np.inf], self.times[1:] - self.times[:-1]])
        resumed = np.flatnonzero(lengths > _PAUSE * step)
        last = resumed[np.searchsorted(resumed, rows, side="right") - 1]
        return self.times[rows] - self.times[last], lengths[last]

    @cached_property
    def areas(self) -> Areas:
        return Areas(self.times, self._readings)

    def _passed(self, tag: int, start: int) -> np.ndarray:
        return np.cumsum(self.areas.held[tag, start : len(self.times) - 1].clip(0) * np.diff(self.times[start:]))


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
