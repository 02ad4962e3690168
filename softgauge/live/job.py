"""One live job's cycle: read the plant, estimate, and write."""

import time
import zlib
from contextlib import nullcontext, suppress
from functools import partial

import numpy as np

from softgauge.links.contract import BATCH_ROWS, Batch, Output, Source
from softgauge.links.opening import open_output, open_source
from softgauge.live.gauge import Gauge, present, shown
from softgauge.live.results import mirror
from softgauge.live.setting import AHEAD, MINUTE, Setting
from softgauge.live.store import EVER, Store, now
from softgauge.live.troubles import Connection, Troubles, Unavailable, described
from softgauge.live.turns import Turns
from softgauge.schemas.errors import InputError
from softgauge.schemas.jobs import Link, LiveJob

_LAB_WAIT = 300  # seconds for which old rows wait for a laboratory that is down
_TIDY_SECONDS = 3600
_CATCHING_UP, _ESTIMATING = Turns(3), Turns(0.2)


class Running:
    """A job with one model. Its sources are opened anew for another, which may read other tags."""

    def __init__(self, name: str, job: LiveJob, store: Store, setting: Setting, troubles: Troubles) -> None:
        self.name, self.setting, self._job, self._store, self._troubles = name, setting, job, store, troubles
        self._stale = job.stale or setting.stale_after
        (readings, results), recipe = setting.wanted, setting.model.recipe
        targets = list(recipe.targets)
        if store.last > EVER and (store.fact("line") != job.line or not {*targets} & {*store.fact("targets", targets)}):
            raise InputError(f"{store.path} holds the history of another line or target. Delete it, or rename the job.")
        sources = [(job.process, readings), *([(job.lab, results)] if job.lab else [])]
        self._process = Connection[Source]("process", partial(open_source, job.process, readings, recipe), troubles)
        self._lab = None
        if job.lab:
            self._lab = Connection[Source]("lab", partial(open_source, job.lab, results, recipe), troubles)
        self._outputs = {
            _cursor_name(link): Connection[Output](
                f"output {at}", partial(open_output, link, setting.columns, name, sources), troubles
            )
            for at, link in enumerate(job.write, 1)
        }
        self._start = store.fact("start", setting.training_end or now() - setting.interval)
        facts = {"model": job.recipe, "zone": setting.zone, "line": job.line, "stale": self._stale}
        store.note(facts | {"start": self._start, "targets": targets})
        self._delivered = {cursor: store.fact(cursor, EVER) for cursor in self._outputs}
        self._gauge: Gauge | None = None
        self._results: Batch | None = None
        self._is_behind, self._tidied, self.count = True, -np.inf, 0

    def cycle(self) -> bool:
        """Whether more rows are waiting. The outputs are served even when nothing could be read or kept."""
        has_more = False
        try:
            with _CATCHING_UP.taken() if self._is_behind else nullcontext():
                self._is_behind = True
                self._is_behind = has_more = self._advance()
            self._troubles.note("the job", None)
        except Unavailable:
            pass
        except Exception as error:
            self._gauge = self._results = None
            self._troubles.note("the job", described(error))
        self._write(has_more)
        return has_more

    def close(self, is_stopping: bool = False) -> None:
        if is_stopping:
            self._write(has_more=False, is_stopping=True)
        for connection in filter(None, [self._process, self._lab, *self._outputs.values()]):
            connection.close()

    def _advance(self) -> bool:
        gauge = self._gauge = self._gauge or self._warmed()
        with self._process.used() as source:
            batch = source.read(np.datetime64(max(gauge.last, gauge.warm_from), "us"))
        batch = self._not_from_the_future(batch, gauge.last)
        # Results are read after the readings, so that none is missed that was there for these rows.
        if not self._read_results(gauge) and len(batch.times):
            is_present = now() - int(batch.times[0].astype(np.int64)) < self._stale * 1e6
            if not is_present and self._troubles.lasted("lab") < _LAB_WAIT:
                return False
        gauge.caught_up()
        if len(batch.times):
            with _ESTIMATING.taken():
                gauge.take(batch)
            self.count += int((batch.times.astype(np.int64) > self._start).sum())
        if time.monotonic() > self._tidied + _TIDY_SECONDS or batch.has_more:
            gauge.forget(min(self._delivered.values(), default=gauge.last))
            self._tidied = time.monotonic()
        return batch.has_more

    def _warmed(self) -> Gauge:
        """A new champion may need tags that were not kept, or older readings. Those are fetched first."""
        gauge, store = Gauge(self._store, self.setting, self._start, self._job.keep_days), self._store
        tags, since = store.fact("kept", (self.setting.inputs, gauge.warm_from))
        after = gauge.warm_from if gauge.warm_from < since or not set(self.setting.inputs) <= set(tags) else gauge.last
        while after < gauge.last and not store.checkpoints(self.setting.identity):
            with self._process.used() as source:
                batch = source.read(np.datetime64(after, "us"))
            utc = batch.times.astype(np.int64)
            store.add(earlier := utc[utc <= gauge.last].tolist(), batch.head(len(earlier)).cells, {})
            after = int(utc[-1]) if batch.has_more else gauge.last
        self._process.close()
        store.note({"kept": (self.setting.inputs, min(since, gauge.warm_from))})
        return gauge

    def _read_results(self, gauge: Gauge) -> bool:
        if self._lab:
            try:
                with self._lab.used() as source:
                    batch = source.read(np.datetime64(gauge.open_since, "us"))
            except Unavailable:
                return False
            if batch is not self._results:
                mirror(self._store, batch, self.setting.model.recipe, gauge.open_since)
                self._results = batch
        return True

    def _not_from_the_future(self, batch: Batch, last: int) -> Batch:
        """A row that leaps far ahead of the clock waits, since all the rows before it would else be passed over."""
        utc, text = batch.times.astype(np.int64), None
        if len(utc) and utc[-1] > now() + AHEAD:
            steps = np.diff(utc, prepend=utc[0] if last == EVER else last)
            is_leap = (steps > max(60 * MINUTE, 10 * self.setting.interval)) & (utc > now() + AHEAD)
            text = f"a row is dated {self.setting.wall(int(utc[-1]))}, which is yet to come. Check the job's timezone."
            batch = batch.head(int(is_leap.argmax())) if is_leap.any() else batch
        self._troubles.note("the clock", text)
        return batch

    def _write(self, has_more: bool, is_stopping: bool = False) -> None:
        store, setting = self._store, self.setting
        estimate, is_stale = present(store, setting, self._stale, is_stopping)
        for cursor, connection in self._outputs.items():
            with suppress(Unavailable), connection.used() as output:
                if not has_more:
                    output.show(estimate, is_stale)
                while waiting := store.estimates(self._delivered[cursor], most=BATCH_ROWS):
                    output.append([shown(utc, cells, setting) for utc, cells in waiting.items()])
                    self._delivered[cursor] = max(waiting)
                    store.note({cursor: max(waiting)})
        if has_more or is_stopping:
            return
        if not estimate:
            text = f"there is none, since no reading after {setting.wall(self._start):%Y-%m-%d %H:%M:%S} has come."
            self._troubles.note("the estimate", text, self._stale)
        else:
            is_grave = is_stale or estimate["status"] == "bad"
            self._troubles.note("the estimate", estimate["note"] if is_grave else None)
            is_doubtful = estimate["status"] == "uncertain" and not is_grave
            self._troubles.note("its status", estimate["note"] if is_doubtful else None, 60 * setting.model.patience)


def _cursor_name(link: Link) -> str:
    """By a checksum, since a link may hold a password."""
    return f"written to {zlib.crc32(link.model_dump_json(exclude_defaults=True).encode()):08x}"
