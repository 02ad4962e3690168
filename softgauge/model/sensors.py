"""Holding the rows that are to be predicted against the tags' habits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from softgauge.data.clock import minutes
from softgauge.model.habits import Fault, Habits
from softgauge.model.intake import Notes
from softgauge.model.watch import Watch
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import convert


@dataclass(frozen=True)
class Sensors:
    """`faults` has a column for each tag. A row `is_elsewhere` if too many are out of range for that to be faults."""

    names: list[str]
    faults: np.ndarray
    is_stopped: np.ndarray
    is_elsewhere: np.ndarray

    @classmethod
    def of(
        cls,
        values: Mapping[str, Any],
        rows: int,
        habits: Habits | None,
        times: np.ndarray | None,
        series: np.ndarray | None = None,
        watch: Watch | None = None,
    ) -> Self:
        if habits is None or not habits.names:
            return cls([], np.empty((rows, 0)), np.zeros(rows, bool), np.zeros(rows, bool))
        readings = np.array([values[name] for name in habits.names]).T
        faults = habits.faults(readings, times, series, watch)
        is_stopped = is_elsewhere = np.zeros(rows, dtype=bool)
        if faults.any() or (np.abs(readings) < habits.stop_levels).any():
            is_stopped = habits.is_stopped(readings)
            is_elsewhere = ~is_stopped & ((faults == Fault.OUT_OF_RANGE).mean(axis=1) > 0.5)
            faults[is_stopped] = Fault.NONE
        return cls(habits.names, faults, is_stopped, is_elsewhere)

    def __getitem__(self, rows: np.ndarray) -> "Sensors":
        return Sensors(self.names, self.faults[rows], self.is_stopped[rows], self.is_elsewhere[rows])

    def without_faults(self, values: Mapping[str, Any], recipe: Recipe, notes: Notes) -> Mapping[str, Any]:
        """The values with a gap for each faulty reading. One that is impossible stays, and stops its row later."""
        if not (self.faults.any() or self.is_stopped.any()):
            return values
        notes.add_to(self.is_stopped, f"{notes.refusal()}: the plant stands still")
        sound = dict(values)
        for name, faults in zip(self.names, self.faults.T, strict=True):
            readings = values[name]
            is_faulty = (faults > Fault.DEAD) & ~self.is_elsewhere & ~recipe.columns[name].is_impossible(readings)
            rows = np.flatnonzero(is_faulty)
            notes.add(rows, (_note(name, readings[row], Fault(faults[row])) for row in rows))
            if (is_gap := is_faulty | self.is_stopped).any():
                sound[name] = np.where(is_gap, np.nan, readings)
        return sound | {
            name: np.where(self.is_stopped, np.nan, sound[name]) for name in recipe.targets if name in sound
        }


def times_of(values: Mapping[str, Any], recipe: Recipe, layout: FileOptions) -> np.ndarray | None:
    if (time := recipe.named("time")) and time in values:
        with suppress(InputError):  # a model without history takes its time as a label, however it is spelled
            return minutes(convert({time: values[time]}, recipe.columns, layout).values[time]).astype(float)
    return None


def _note(name: str, reading: float, fault: Fault) -> str:
    if fault == Fault.OUT_OF_RANGE:
        return f"outside the domain: {name} is unusual, {fault} at {reading:g}"
    return f"{name} is {fault} at {reading:g}"
