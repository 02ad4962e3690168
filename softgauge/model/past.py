"""Where rows get their past from. In a table it is in the other rows, and a live course remembers it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.dynamics.replay import Replay
from softgauge.features.dataset import Inputs
from softgauge.features.lines import Places, moments_of
from softgauge.model.intake import Notes
from softgauge.model.replayer import Replayer
from softgauge.model.sensors import Sensors, times_of
from softgauge.schemas.columns import FileOptions

if TYPE_CHECKING:
    from softgauge.model.model import Model


class Past(Protocol):
    """A model asks it these three things, in this order."""

    def sensors(self, values: Mapping[str, Any], rows: int) -> tuple[Sensors, Mapping[str, Any]]:
        """The sensors' state in each row, and the rows' values."""

    def history(self, values: Mapping[str, Any], sensors: Sensors, notes: Notes) -> tuple[dict, np.ndarray]:
        """From sound values: the features from earlier rows, and which rows have enough of them."""

    def replay(self, replayer: Replayer, inputs: Inputs) -> Replay: ...


class TablesPast:
    """`is_sample` marks a laboratory's rows among those of a log. In a replay, they are else those without a reading.

    `offset` is that from UTC of times that were read before.
    """

    def __init__(
        self,
        model: "Model",
        layout: FileOptions,
        is_sample: np.ndarray | None = None,
        offset: np.timedelta64 | None = None,
    ) -> None:
        self._model, self._layout, self._is_sample, self._offset = model, layout, is_sample, offset

    def sensors(self, values: Mapping[str, Any], rows: int) -> tuple[Sensors, Mapping[str, Any]]:
        model, recipe, habits = self._model, self._model.recipe, self._model.memory.habits
        if self._is_sample is None and model.is_replayed:
            self._is_sample = np.all([pd.isna(values[name]) for name in recipe.inputs if name in values], axis=0)
        times = times_of(values, recipe, self._layout) if rows > 1 and habits else None
        series, is_sample = values.get(recipe.timeline or ""), self._is_sample
        if is_sample is not None and is_sample.any():  # they are no steps of the log
            series = 2 * (0 if series is None else pd.factorize(series)[0]) + is_sample
        sensors = Sensors.of(values, rows, habits, times, series)
        if is_sample is None or not (model.is_replayed and is_sample.any()):
            return sensors, values
        labels = {name: values[name] for name in recipe.labels if name in values}
        places = Places.of(model.intake.with_times(labels, self._layout)[0], recipe, rows)
        latest = places.latest(~is_sample, recipe.join.within_minutes if recipe.join else 0)
        return sensors[latest], {**values, **{name: values[name][latest] for name in recipe.inputs if name in values}}

    def history(self, values: Mapping[str, Any], sensors: Sensors, notes: Notes) -> tuple[dict, np.ndarray]:
        if not self._model.features.history:
            return {}, np.ones(len(notes.texts), dtype=bool)
        timed, clock = self._model.intake.with_times(values, self._layout)
        self._placed = self._model.intake.true_values(timed)
        if clock:
            self._offset = clock.offset
        return self._model.intake.history(self._placed, notes)

    def replay(self, replayer: Replayer, inputs: Inputs) -> Replay:
        model, recipe, placed, rows = self._model, self._model.recipe, self._placed, len(inputs.X)
        assert self._is_sample is not None
        if self._offset is not None and model.memory.offset is not None:  # training may have ended in another season
            shift = model.memory.offset - self._offset / np.timedelta64(1, "m")
            placed = placed | {name: minutes(placed[name]) + shift for name in recipe.times if name in placed}
        places = Places.of(placed, recipe, rows, replayer.long_after)
        readings = model.features.readings(inputs, recipe)
        readings[self._is_sample] = np.nan
        results = inputs.learned(np.column_stack([placed[name] for name in recipe.targets]))
        return replayer.replay(inputs, moments_of(places, results, places, readings, recipe))
