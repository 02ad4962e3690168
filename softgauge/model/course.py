"""A model's course on one line: `predict`, with the rows coming a few at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softgauge.data.clock import minutes
from softgauge.data.logs import Entries
from softgauge.dynamics.replay import Progress, Replay
from softgauge.features.dataset import Inputs
from softgauge.features.timeline import Line
from softgauge.model.intake import Notes
from softgauge.model.laboratory import Laboratory
from softgauge.model.model import Model
from softgauge.model.replayer import Replayer
from softgauge.model.sensors import Sensors
from softgauge.model.watch import Watch
from softgauge.schemas.columns import FileOptions
from softgauge.tables.conversion import convert

_PLAIN = FileOptions()
_SPARE_ROWS = 100
_MOST_ROWS = 1_000_000


class Course:
    """It is the rows' `Past`. Times stand on the model's clock, and each row is later than the one before."""

    def __init__(self, model: Model, line: str = "", saved: Mapping[str, Any] | None = None) -> None:
        self.model, self.now, habits, targets = model, -np.inf, model.memory.habits, model.recipe.targets
        self.lab, self._entries = Laboratory(model), Entries(model.recipe)
        self._watch, self._progress = Watch.new(len(habits.names) if habits else 0), [Progress() for _ in targets]
        self._line = Line(line, np.empty(0), np.empty((0, len(model.features.tags(model.recipe))), np.float32), [])
        self._rows_before = 0
        if saved:
            self.now, self._watch, self._entries.latest = saved["now"], Watch(**saved["watch"]), saved["entries"]
            self._line = Line(line, saved["times"], saved["readings"], [])
            self._progress = [Progress(*own) for own in saved["progress"]]
            self.lab.restore(saved["lab"])

    def saved(self) -> dict[str, Any]:
        """All that it remembers, as plain data."""
        progress = [own.saved() for own in self._progress]
        rows = {"now": self.now, "watch": vars(self._watch), "entries": self._entries.latest}
        return rows | {
            "times": self._line.times,
            "readings": self._line.readings,
            "progress": progress,
            "lab": self.lab.saved(),
        }

    def step(self, times: np.ndarray, cells: Mapping[str, Any], is_silent: bool = False) -> dict[str, np.ndarray]:
        """`predict`'s figures and marks for new rows. Those of a silent step mean nothing: it only remembers."""
        converted = convert(cells, self.model.intake.columns, _PLAIN)
        self._times, self._is_silent = minutes(times), is_silent
        values = self._entries.carried(self._times, converted.values, converted.unread)
        answer = self.model.judge(values, [] if self.model.recipe.join else converted.unread, self)
        self.now = self._times[-1]
        return answer

    def sensors(self, values: Mapping[str, Any], rows: int) -> tuple[Sensors, Mapping[str, Any]]:
        times = self._times if self.model.recipe.named("time") else None
        return Sensors.of(values, rows, self.model.memory.habits, times, watch=self._watch), values

    def history(self, values: Mapping[str, Any], sensors: Sensors, notes: Notes) -> tuple[dict, np.ndarray]:
        if not self.model.recipe.lags:
            return {}, np.ones(len(self._times), dtype=bool)
        self.lab.pass_by(self._times, values, sensors.is_stopped)
        return self.lab.lags(self._times, values, notes)

    def replay(self, replayer: Replayer, inputs: Inputs) -> Replay:
        times, readings = self._times, self.model.features.readings(inputs, self.model.recipe)
        has_reading = np.isfinite(readings).any(axis=1)
        self._extend(replayer, times[has_reading], readings[has_reading])
        parts = np.full((len(Replay._fields), len(times), len(replayer.followers)), np.nan)
        if len(self._line.times):
            first = len(times) - 1 if self._is_silent else times.searchsorted(self._line.times[0])
            results = self.lab.due(times[-1])
            for at, (follower, progress) in enumerate(zip(replayer.followers, self._progress, strict=True)):
                parts[:, first:, at] = follower.replay(self._line, results[at], times[first:], progress)
        return replayer.finished(parts, inputs)

    def _extend(self, replayer: Replayer, times: np.ndarray, readings: np.ndarray) -> None:
        """Rows are dropped once no result that may still come looks back to them."""
        line = self._line
        if line.room < len(times) or len(times) < self._rows_before / 2:
            first = 0
            if len(line.times):
                first = min(own.past.first_row(line, self.lab.forget(self.now)) for own in replayer.followers)
            self._line = line = line.since(max(first, len(line.times) - _MOST_ROWS), len(times) + _SPARE_ROWS)
        if len(times):
            line.extend(times, readings)
        self._rows_before = len(times) * (len(times) > _SPARE_ROWS)  # after a long batch, memory is given back
