"""Where rows get their past from. In a table it is in the other rows, and a live course remembers it."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.dynamics.replay import Replay
from softgauge.features.dataset import Inputs
from softgauge.features.lines import Places, moments_of
from softgauge.features.timeline import Moments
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
        self.wants_shares = False

    def sensors(self, values: Mapping[str, Any], rows: int) -> tuple[Sensors, Mapping[str, Any]]:
        model, recipe, habits = self._model, self._model.recipe, self._model.memory.habits
        if self._is_sample is None and model.is_replayed:
            self._is_sample = np.all([pd.isna(values[name]) for name in recipe.inputs if name in values], axis=0)
        times = self._times = times_of(values, recipe, self._layout) if rows > 1 else None
        self._rows = rows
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
        self._values, self._derived, has_history = (
            values,
            dict[str, np.ndarray](),
            np.ones(len(notes.texts), dtype=bool),
        )
        if self._model.features.history:
            timed, clock = self._model.intake.with_times(values, self._layout)
            self._placed, self._offset = self._model.intake.true_values(timed), clock.offset if clock else self._offset
            self._derived, has_history = self._model.intake.history(self._placed, notes)
        return self._derived, has_history

    def replay(self, replayer: Replayer, inputs: Inputs) -> Replay:
        self.inputs, recipe = inputs, self._model.recipe
        shape = len(inputs.X) * self.wants_shares, len(self._model.features.tags(recipe)), len(recipe.targets)
        self.shares = np.zeros(shape)
        return replayer.replay(inputs, self.moments, self.shares if self.wants_shares else None)

    # What follows can be asked once the rows are judged.

    @cached_property
    def inputs(self) -> Inputs:
        return self._model.features.encode(self._values, self._derived, self._model.recipe, self._rows)

    @cached_property
    def moments(self) -> Moments:
        model, recipe, placed, predictor = self._model, self._model.recipe, self._placed, self._model.predictor
        if self._offset is not None and model.memory.offset is not None:  # training may have ended in another season
            shift = model.memory.offset - self._offset / np.timedelta64(1, "m")
            placed = placed | {name: minutes(placed[name]) + shift for name in recipe.times if name in placed}
        places = Places.of(placed, recipe, self._rows, predictor.long_after if isinstance(predictor, Replayer) else 0)
        readings = model.features.readings(self.inputs, recipe)
        if self._is_sample is not None:
            readings[self._is_sample] = np.nan
        results = self.inputs.learned(np.column_stack([placed[name] for name in recipe.targets]))
        return moments_of(places, results, places, readings, recipe)

    @property
    def latest_row(self) -> int:
        """The last in time, or else in the table, that is no laboratory's."""
        times = self._times if self._times is not None else np.zeros(self._rows)
        is_sample = np.zeros(self._rows) if self._is_sample is None else self._is_sample
        return int(np.lexsort([np.nan_to_num(times, nan=-np.inf), is_sample == 0])[-1])
