"""An OPC UA server as a source of readings or of results."""

from datetime import UTC, datetime

import numpy as np

from softgauge.links.contract import Batch, Wanted
from softgauge.links.opcua.readings import Readings, Rows
from softgauge.links.opcua.results import Results
from softgauge.links.opcua.samples import DAWN
from softgauge.links.opcua.session import Session
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.opcua import OpcLink
from softgauge.tables.matching import match_headers, refuse_missing


def input_nodes(link: OpcLink, wanted: Wanted) -> dict[str, str]:
    """The node that the link gives for each column."""
    columns = {name: column for name, column in wanted.columns.items() if name != wanted.time}
    keys = match_headers(list(link.nodes), columns)
    if not link.prefix:
        refuse_missing([name for name in wanted.needed if name in columns], columns, keys, list(link.nodes), "'nodes'")
    prefixed = {name: link.prefix + name for name in columns} if link.prefix else {}
    return prefixed | {name: link.nodes[key] for name, key in keys.items()}


class OpcSource:
    def __init__(self, link: OpcLink, wanted: Wanted) -> None:
        if link.heartbeat:
            raise InputError("Only an output has a 'heartbeat'. Nothing is written to a source.")
        texts = input_nodes(link, wanted)
        optional = [name for name in texts if name not in wanted.needed and texts[name] not in link.nodes.values()]
        self._link, self._wanted, self._session = link, wanted, Session(link)
        with self._session.closed_on_error():
            self._nodes = self._session.variables(texts, optional)
            if not self._nodes:
                raise InputError(f"{self._session.address} has a node for none of {listed(wanted.columns)}.")
        self._results = Results(self._session, self._nodes)
        self._readings: Readings | None = None
        self._given = DAWN

    def read(self, after: np.datetime64 | None) -> Batch:
        start = DAWN if after is None else max(DAWN, after.astype("datetime64[us]").item().replace(tzinfo=UTC))
        rows, has_more = (
            (self._of_line(self._results.read(start)), False) if self._wanted.are_results else self._next(start)
        )
        times = np.array([at.replace(tzinfo=None) for at in rows], "datetime64[us]")
        return Batch(times, {tag: [row.get(tag) for row in rows.values()] for tag in self._nodes}, has_more)

    def close(self) -> None:
        self._session.close()

    def _next(self, after: datetime) -> tuple[Rows, bool]:
        if self._readings is None or after != self._given:
            self._readings = Readings(self._session, self._nodes, after, self._wanted.every, self._link.settle)
        rows: Rows = {}
        has_more = True
        while has_more and not rows:
            found, has_more = self._readings.read()
            rows = self._of_line(found)
        self._given = max(rows, default=after)
        return rows, has_more

    def _of_line(self, rows: Rows) -> Rows:
        column, line = self._wanted.line or ("", "")
        return {at: row for at, row in rows.items() if column not in self._nodes or str(row.get(column)) == line}
