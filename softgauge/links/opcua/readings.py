"""Rows of process values: the present one, and from the history those that passed unseen."""

import time
from bisect import bisect_right
from collections.abc import Mapping
from datetime import datetime, timedelta
from statistics import median_low
from typing import Any, TypeAlias

from asyncua import ua

from softgauge.links.contract import BATCH_ROWS
from softgauge.links.opcua.samples import DAWN, Sample, cell_of, read_history, time_of
from softgauge.links.opcua.session import Session

Rows: TypeAlias = dict[datetime, dict[str, Any]]

_SERVER_TIME = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))
_CLOCK_SLACK = timedelta(minutes=1)
_VALUES_A_PAGE = 10_000
_LOOKS = 16


class Readings:
    """Goes forward from a time. Each `read` gives the next rows, and says whether more are waiting."""

    def __init__(
        self, session: Session, nodes: Mapping[str, ua.NodeId], after: datetime, every: float, settle: float
    ) -> None:
        self._session, self._nodes, self._every, self._settle = session, nodes, timedelta(seconds=every), settle
        self._pause = min(settle, every / 4)
        self._most = min(BATCH_ROWS, max(100, _VALUES_A_PAGE // len(nodes)))
        self._span = timedelta.max  # of a page of history
        self._done = self._moment = after  # rows are given up to the first, and `_present` holds at the second
        self._present: dict[str, Sample] = {}
        self._unfinished: dict[int, datetime] = {}
        self._is_behind = self._move_together = True
        bounds = read_history(session, nodes, after, DAWN, 1) if after > DAWN else {}
        self._carried = dict.fromkeys(nodes) | {tag: found[-1].cell for tag, found in bounds.items() if found}

    def read(self) -> tuple[Rows, bool]:
        if self._done >= self._moment:
            self._look()
        if self._done >= self._moment:
            return {}, False
        self._is_behind |= self._window(self._moment) > self._window(self._done) + 1
        rows, self._done = self._page() if self._is_behind else ({}, self._moment)
        self._is_behind = self._done < self._moment
        if not self._is_behind:
            self._carried |= {tag: sample.cell for tag, sample in self._present.items()}
            rows[self._moment] = dict(self._carried)
        return rows, self._is_behind

    def _window(self, moment: datetime) -> int:
        return (moment - DAWN) // self._every

    def _look(self) -> None:
        """Take the present values, once the server has had time to bring every tag to the newest moment."""
        seen = self._poll()
        self._moment = max(sample.time for sample in seen.values())
        if self._moment <= self._done:
            return
        self._present = seen
        # A tag that reports only its changes never follows, so only tags that moved together are waited for long.
        pauses = [self._settle / _LOOKS] * _LOOKS if self._move_together else [self._pause]
        while pauses and not _common_time(seen):
            time.sleep(pauses.pop())
            seen = self._poll()
            self._moment = _common_time(seen) or self._moment
            self._present |= {tag: sample for tag, sample in seen.items() if sample.time <= self._moment}
        self._is_behind |= self._move_together and not _common_time(seen)  # some may have passed the moment unseen
        self._move_together = bool(_common_time(seen))

    def _poll(self) -> dict[str, Sample]:
        """A value without a credible time stands at DAWN: it joins the present row, but makes none."""
        clock, *values = self._session.read([_SERVER_TIME, *self._nodes.values()])
        times = [time_of(value) or DAWN for value in values]
        now = max(clock.to_python() or DAWN, median_low(times) if len(times) > 1 else DAWN)
        return {
            tag: Sample(at if at - now < _CLOCK_SLACK else DAWN, cell_of(value))
            for tag, at, value in zip(self._nodes, times, values, strict=True)
        }

    def _page(self) -> tuple[Rows, datetime]:
        """Rows before the present one, and the time up to which they are complete."""
        start = self._done
        end = start + min(self._span, self._moment - start)
        history = self._history(start, end)
        end = min([end, *(found[-1].time for found in history.values() if len(found) >= self._most)])
        if end <= start:
            raise ConnectionError(f"The history of {self._session.address} does not get past {start}.")
        if end < self._moment:  # so that slow tags are not read far ahead of quick ones, again and again
            self._span = max(2 * (end - start), self._every)
        times = sorted({at for found in history.values() for at, _ in found if start < at <= end})
        latest = self._unfinished | {self._window(at): at for at in times}
        last = latest.pop(self._window(end), None)  # the next page, or the present, may have a later row there
        self._unfinished = {self._window(end): last} if last and end < self._moment else {}
        rows: Rows = {at: {} for at in latest.values()}
        for tag, found in history.items():
            present = self._present[tag]
            if present.time > (found[-1].time if found else DAWN):
                found.append(present)
            stamps, cells = [at for at, _ in found], [self._carried[tag], *(cell for _, cell in found)]
            for at, row in rows.items():
                row[tag] = cells[bisect_right(stamps, at)]
            self._carried[tag] = cells[reached := bisect_right(stamps, end)]
            if reached and DAWN < present.time < stamps[reached - 1]:
                self._present[tag] = found[reached - 1]
        return rows, end

    def _history(self, start: datetime, end: datetime) -> dict[str, list[Sample]]:
        beyond = end + timedelta(milliseconds=1)  # a server leaves out the end itself
        history = read_history(self._session, self._nodes, start, beyond, self._most)
        is_last = end == self._moment and all(len(found) < self._most for found in history.values())
        if is_last and any(found and found[-1].time < self._present[tag].time for tag, found in history.items()):
            time.sleep(self._pause)  # the history is written a little after the values
            return read_history(self._session, self._nodes, start, beyond, self._most)
        return history


def _common_time(seen: Mapping[str, Sample]) -> datetime | None:
    times = {sample.time for sample in seen.values()} - {DAWN}
    return times.pop() if len(times) == 1 else None
