"""A model's course, kept in a store. Each estimate is what `predict` gives from all that had come in by then."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from zipfile import BadZipFile

import numpy as np

from softgauge.data.clock import minutes
from softgauge.features.timeline import known_times
from softgauge.links.contract import Batch, Estimate
from softgauge.live.results import sheet_of
from softgauge.live.setting import DAY, MINUTE, Setting, moment
from softgauge.live.store import EVER, Store, now
from softgauge.model.course import Course
from softgauge.storage.archive import packed, unpacked

_CHECKPOINTS = 8
_PERIOD = 12  # patiences from one checkpoint to the next, which is about 50 samples
_MOST_UNSAVED_ROWS = 10_000
_EARLIER_RESULTS = 500


class Gauge:
    """Rows up to `start` only warm it up. After an error, make a new one: the store has all that it knew."""

    def __init__(self, store: Store, setting: Setting, start: int = EVER, keep_days: float = 365) -> None:
        self.store, self.setting, self.last, self._start = store, setting, store.last, start
        self._keep = round(keep_days * DAY)
        self._period = min(round(_PERIOD * setting.model.patience * MINUTE), self._keep // _CHECKPOINTS)
        self._saved, self._unsaved_rows = store.checkpoints(setting.identity), 0
        self.warm_from = setting.warm_from(max(start, self.last)) if start > EVER else EVER
        self._course: Course | None = None
        self._revision: Any = None

    @property
    def open_since(self) -> int:
        """Results that were sampled after this may still change."""
        return self._saved[-1] if len(self._saved) == _CHECKPOINTS else self.warm_from

    def take(self, batch: Batch) -> None:
        """Estimate and keep rows that are later than all before."""
        utc, course = batch.times.astype(np.int64), self.caught_up()
        warm = int(utc.searchsorted(self._start, side="right"))
        estimates = {}
        if warm:
            self._step(course, utc, batch.cells, slice(warm), is_silent=True)
        if warm < len(utc):
            answer = self._step(course, utc, batch.cells, slice(warm, None))
            rows = zip(utc[warm:].tolist(), *(cells.tolist() for cells in answer.values()), strict=True)
            own = self.setting.labels | {"version": self.setting.version}
            estimates = {time: own | dict(zip(answer, row, strict=True)) for time, *row in rows}
        self.store.add(utc.tolist(), batch.cells, estimates)
        self.last = int(utc[-1])
        self._save(course, self.last, len(utc))

    def caught_up(self) -> Course:
        """Its course, with the results as they now stand. Where they undo what it has learned, it goes back."""
        if (revision := self.store.revision) != self._revision:
            results, self._revision = self._results(), revision
            if not (self._course and self._course.lab.tell(*results)):
                self._course = None  # so that two are never in memory
                self._course = self._resumed(results)
        assert self._course
        return self._course

    def forget(self, delivered: int) -> None:
        """Drop what is older than it keeps, but nothing that a checkpoint or an output still needs."""
        before = min([self.last - self._keep, *self._saved])
        self.store.forget(before, min(before, delivered))

    def _resumed(self, results: tuple) -> Course:
        course, after = self._restored(results)
        self.store.drop_checkpoints(after)
        self._saved = [utc for utc in self._saved if utc <= after]
        for batch in self.store.readings(after, self.setting.inputs):
            self._step(course, utc := batch.times.astype(np.int64), batch.cells, slice(None), is_silent=True)
            self._save(course, int(utc[-1]), len(utc))
        return course

    def _restored(self, results: tuple) -> tuple[Course, int]:
        model, line = self.setting.model, self.setting.line_key
        for utc in self._saved:
            with suppress(BadZipFile, LookupError, TypeError, ValueError):  # another release may have written it
                if (course := Course(model, line, unpacked(self.store.checkpoint(utc)))).lab.tell(*results):
                    return course, utc
        (course := Course(model, line)).lab.tell(*results)
        return course, self.warm_from

    def _results(self) -> tuple:
        """A result that has come sooner than the recipe expects counts from then."""
        recipe, since = self.setting.model.recipe, self.open_since
        sheet = sheet_of(self.store.results(since, _EARLIER_RESULTS), recipe)
        sampled, reported, arrived = (minutes(self.setting.on_clock(times)) for times in sheet[:3])
        expected = known_times(sampled, reported, recipe.result_delay)
        is_early = np.isnan(reported) & (sampled <= arrived) & (arrived < expected)
        since_minutes = minutes(self.setting.on_clock(np.array(since)))
        return sampled, np.where(is_early, arrived, reported), sheet.values, since_minutes

    def _step(
        self, course: Course, utc: np.ndarray, cells: Mapping[str, Sequence], rows: slice, is_silent: bool = False
    ) -> dict[str, np.ndarray]:
        own = {name: cells[name][rows] for name in self.setting.inputs}
        return course.step(self.setting.on_clock(utc[rows]), own, is_silent)

    def _save(self, course: Course, utc: int, rows: int) -> None:
        self._unsaved_rows += rows
        period, identity = utc // self._period, self.setting.identity
        if not self._saved or period > self._saved[0] // self._period or self._unsaved_rows > _MOST_UNSAVED_ROWS:
            self.store.put_checkpoint(period, utc, identity, packed(course.saved()), _CHECKPOINTS)
            self._saved, self._unsaved_rows = self.store.checkpoints(identity), 0


def shown(utc: int, cells: Mapping[str, Any], setting: Setting) -> Estimate:
    """A stored estimate, in the columns of today's model."""
    times: dict[str, datetime] = {setting.time: setting.wall(utc), "utc": moment(utc).replace(tzinfo=None)}
    return {name: times.get(name, cells.get(name)) for name in setting.columns}


def present(
    store: Store, setting: Setting, stale_after: float, is_stopping: bool = False
) -> tuple[Estimate | None, bool]:
    """The newest estimate, and whether it is stale. A stale one is never good."""
    if not (latest := store.latest()):
        return None, True
    utc, made, cells = latest
    estimate, is_stale = shown(utc, cells, setting), is_stopping or now() - min(utc, made) > stale_after * 1e6
    if is_stale:
        notes = [f"stale: no estimate since {estimate[setting.time]:%Y-%m-%d %H:%M:%S}", estimate["note"]]
        estimate |= {
            "note": "; ".join(filter(None, notes)),
            "status": "bad" if cells["status"] == "bad" else "uncertain",
        }
    return estimate, is_stale
