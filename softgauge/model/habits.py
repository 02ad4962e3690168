"""Each tag's own habits, and the sensor faults that show against them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import pandas as pd

from softgauge.model.watch import EARLIER_ROWS, Watch, departures
from softgauge.statistics.outliers import is_continuous, is_stopped, stop_levels

_REACH = 1.0  # ranges beyond the training rows, for a tag without long tails
_NORMAL_TAILS = 2.0  # about the range of a normal sample, in spans of its middle 90 %
_FEW_TAGS = 10
_RESTING_SHARE = 0.2
_FLAT_MARGIN = 3
_STEP_MARGIN = 2
_LONGEST_LOOK_BACK = 2_000
_STOP_ROWS = 40_000
_WATCHED_ROWS = 2_000  # at a time


class Fault(IntEnum):
    NONE = 0
    DEAD = 1
    FROZEN = 2
    SPIKING = 3
    OUT_OF_RANGE = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Habits:
    """An entry for each tag in `names`. A limit that does not apply to a tag is infinite.

    A tag is dead once it has been blank for more than `gap_rows`.
    It is frozen once it has been flat for more than `flat_rows` and `flat_minutes`, unless at one of its `rests`,
    as a valve is when shut. It spikes if it leaves its last few readings by more than `step`, and does so alone.
    """

    names: list[str]
    low: np.ndarray
    high: np.ndarray
    stop_levels: np.ndarray
    gap_rows: np.ndarray
    flat_rows: np.ndarray
    flat_minutes: np.ndarray
    rests: np.ndarray
    step: np.ndarray
    interval: float

    @classmethod
    def of(cls, tags: pd.DataFrame, times: np.ndarray | None, series: np.ndarray | None, is_ordered: bool) -> Self:
        order, starts = _in_order(len(tags), times, series)
        readings, times = np.empty(tags.shape, order="F"), None if times is None else times[order]
        for at, (_, values) in enumerate(tags.items()):  # a year's log is too large to copy at once
            readings[:, at] = values.to_numpy(float)[order]
        steps = np.diff(times)[~starts[1:]] if times is not None else np.empty(0)
        interval = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
        caution = 1 + np.log10(max(1, readings.shape[1] / _FEW_TAGS))  # many tags raise many false alarms
        limits = np.array([_limits(values, starts, is_ordered, caution) for values in readings.T]).reshape(-1, 7).T
        low, high, flat_rows, step, *rests = limits
        gap_rows = _FLAT_MARGIN * np.array([_blank_for(values[:, None]).max() for values in readings.T])
        flat_minutes = (np.nan_to_num(flat_rows, posinf=0) - 0.5) * interval
        levels = stop_levels(readings[:: 1 + len(readings) // _STOP_ROWS])
        return cls(list(tags), low, high, levels, gap_rows, flat_rows, flat_minutes, np.array(rests), step, interval)

    @property
    def look_back(self) -> int:
        """How many earlier rows can bear on a row's faults."""
        return int(
            min(max(EARLIER_ROWS, *self.gap_rows, *self.flat_rows[np.isfinite(self.flat_rows)], 0), _LONGEST_LOOK_BACK)
        )

    def is_stopped(self, readings: np.ndarray) -> np.ndarray:
        return is_stopped(readings, self.stop_levels)

    def faults(
        self, readings: np.ndarray, times: np.ndarray | None, series: np.ndarray | None, watch: Watch | None = None
    ) -> np.ndarray:
        """The `Fault` of each reading, from it and the rows before it alone. A `watch` has seen earlier ones."""
        faults = (np.isnan(readings) & (self.gap_rows == 0)) * np.int8(Fault.DEAD)
        when = np.full(len(readings), np.nan) if times is None else times
        if watch:
            self._mark(faults, readings, when, np.zeros(len(readings), dtype=bool), watch, times is not None)
        elif len(readings) > EARLIER_ROWS:
            (order, starts), watch = _in_order(len(readings), times, series), Watch.new(len(self.names))
            for first in range(0, len(order), _WATCHED_ROWS):
                rows, opens = order[first : first + _WATCHED_ROWS], starts[first : first + _WATCHED_ROWS]
                faults[rows] = self._mark(faults[rows], readings[rows], when[rows], opens, watch, times is not None)
        faults[(readings < self.low) | (readings > self.high)] = Fault.OUT_OF_RANGE
        return faults

    def _mark(
        self,
        faults: np.ndarray,
        readings: np.ndarray,
        times: np.ndarray,
        starts: np.ndarray,
        watch: Watch,
        has_clock: bool,
    ) -> np.ndarray:
        """A jump after a pause, or of several tags at once, is the plant's own.

        Without a clock, rows may be a what-if that holds inputs still. So there most other tags must move.
        """
        blank_rows, flat_rows, flat_minutes, off = watch.take(readings, times, starts, 3 * self.interval)
        faults[blank_rows > self.gap_rows] = Fault.DEAD
        if (jumps := off > self.step).any():
            faults[jumps & (jumps.sum(axis=1) == 1)[:, None]] = Fault.SPIKING
        if (is_frozen := flat_rows >= self.flat_rows).any():
            lively = flat_rows[:, np.isfinite(self.flat_rows)] == 0
            others_move = (lively.sum(axis=1) > max(1, lively.shape[1] / 2))[:, None]
            is_frozen &= flat_minutes > self.flat_minutes if has_clock and self.interval else others_move
            faults[is_frozen & (readings != self.rests[:, None]).all(axis=0)] = Fault.FROZEN
        return faults


def _limits(values: np.ndarray, starts: np.ndarray, is_ordered: bool, caution: float) -> list[float]:
    """One tag's low, high, flat rows and step, and then its three rests: its two ends, and its usual value."""
    known = values[np.isfinite(values)]
    if not is_continuous(known):  # a set point or a flag may stay put, or take a new value
        reach = 100 * np.abs(known).max(initial=1)
        return [-reach, reach, np.inf, np.inf, np.nan, np.nan, np.nan]
    least, lower, upper, most = np.quantile(known, [0, 0.05, 0.95, 1])
    tails = np.clip((most - least) / ((upper - lower) or 1e-12) / _NORMAL_TAILS, 1, 10)
    earlier = known[: len(known) // 2]
    drift = (most - least) / (np.ptp(earlier) or np.inf)  # a range that has kept growing will go on
    reach = caution * _REACH * (most - least) * max(tails, min(drift, 10), 60 / len(known))
    low = least - reach if least < (most - least) / 2 else max(least - reach, 0.02 * least)  # a dead one often reads 0
    usual = pd.Series(known).mode()[0]
    needed = [(least, 2), (most, 2), (usual, _RESTING_SHARE * len(known))]
    rests = [value if np.sum(known == value) > count else np.nan for value, count in needed]
    firsts = np.flatnonzero(_moves(values, starts))
    is_mostly_still = np.isin(known, rests).mean() > 0.5  # then lying still is its habit, at whatever value
    runs = np.sort(np.diff(firsts, append=len(values))[is_mostly_still | ~np.isin(values[firsts], rests)])
    usual_longest = runs[-3 if len(runs) > 100 else -1]  # a sensor may have frozen once or twice in training too
    steps = departures(values, starts)
    step = (
        caution * _STEP_MARGIN * np.nanquantile(steps, 0.999)
        if is_ordered and np.isfinite(steps).sum() > 50
        else np.inf
    )
    return [low, most + reach, np.ceil(caution * _FLAT_MARGIN * usual_longest), step or np.inf, *rests]


def _in_order(count: int, times: np.ndarray | None, series: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The order of the rows by series and time, and in that order where each series starts."""
    codes = np.zeros(count, dtype=int) if series is None else pd.factorize(series)[0]
    order = np.lexsort([np.arange(count) if times is None else times, codes])
    return order, np.diff(codes[order], prepend=-2) != 0


def _blank_for(readings: np.ndarray) -> np.ndarray:
    """For how many rows each reading's tag has been blank."""
    rows = np.arange(1, len(readings) + 1)[:, None]
    return rows - np.maximum.accumulate(np.where(np.isnan(readings), 0, rows), axis=0)


def _moves(readings: np.ndarray, starts: np.ndarray) -> np.ndarray:
    moves = readings != np.roll(readings, 1, axis=0)
    moves[starts] = True
    return moves
