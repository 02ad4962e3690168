"""Laboratory results: each value of a node is one, sampled at its source time."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import ua

from softgauge.links.contract import BATCH_ROWS
from softgauge.links.opcua.readings import Rows
from softgauge.links.opcua.samples import cell_of, read_history, time_of
from softgauge.links.opcua.session import Session

_DUSK = datetime(9999, 1, 1, tzinfo=UTC)
_REFRESH = 300  # seconds, for results that enter the history and leave the present value as it is


class Results:
    """Remembers what it has seen, and reads the history again only when there is cause."""

    def __init__(self, session: Session, nodes: Mapping[str, ua.NodeId]) -> None:
        self._session, self._nodes = session, nodes
        self._rows: Rows = {}
        self._present: Mapping[str, tuple[datetime | None, str]] = {}
        self._after, self._due = _DUSK, 0.0

    def read(self, after: datetime) -> Rows:
        values = dict(zip(self._nodes, self._session.read(self._nodes.values()), strict=True))
        present = {tag: (value.SourceTimestamp, repr(cell_of(value))) for tag, value in values.items()}
        changed = [tag for tag in present if present[tag] != self._present.get(tag)]
        if changed or after < self._after or time.monotonic() >= self._due:
            for tag in self._nodes:
                self._recall(tag, after)
            self._due = 0 if changed else time.monotonic() + _REFRESH  # the history may trail the value
        for tag, value in values.items():
            if (tag in changed or value.SourceTimestamp) and (at := time_of(value)):
                self._note(tag, at, cell_of(value))
        self._present, self._after = present, after
        self._rows = {at: self._rows[at] for at in sorted(self._rows) if at > after}
        return self._rows

    def _recall(self, tag: str, start: datetime) -> None:
        while True:
            found = read_history(self._session, {tag: self._nodes[tag]}, start, _DUSK, BATCH_ROWS)[tag]
            for at, cell in found:
                self._note(tag, at, cell)
            if len(found) < BATCH_ROWS or found[-1].time <= start:
                return
            start = found[-1].time

    def _note(self, tag: str, at: datetime, cell: Any) -> None:
        if cell is not None:
            self._rows.setdefault(at, {})[tag] = cell
