"""Readings and results from a table or a query, with a column or a row for each tag."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from softgauge.links.contract import BATCH_ROWS, Batch, Wanted
from softgauge.links.database import Database
from softgauge.links.sql_layout import Layout, find_layout
from softgauge.links.sql_rows import Rows, Timed
from softgauge.schemas.links import SqlLink
from softgauge.tables.historian import is_bad_quality
from softgauge.tables.readings import BAD, in_utc

_MOST_ENTRIES = 10 * BATCH_ROWS  # of a table with a row for each tag, in one fetch
_PLAIN = {float, int, str, type(None)}

Cells: TypeAlias = dict[str, Any]


class SqlSource:
    def __init__(self, link: SqlLink, wanted: Wanted) -> None:
        self._link, self._wanted = link, wanted
        self._database = Database(link.sql, writes=False)
        self._table: _Table | None = None

    def read(self, after: np.datetime64 | None) -> Batch:
        link, wanted = self._link, self._wanted
        if not self._table:
            if not (layout := find_layout(self._database, link, wanted)):
                names = [name for name in wanted.needed if name != wanted.time]
                return _batch([], {name: [] for name in names}, wanted)
            self._table = _Table(Rows(self._database, layout, wanted.zone), layout, link, wanted)
        since = None if after is None else after.astype("datetime64[us]").item()
        if wanted.are_results:
            return self._table.results(since)
        return self._table.held_readings(since) if self._table.layout.long else self._table.readings(since)

    def close(self) -> None:
        self._database.close()


class _Table:
    def __init__(self, rows: Rows, layout: Layout, link: SqlLink, wanted: Wanted) -> None:
        self._rows, self.layout, self._link, self._wanted = rows, layout, link, wanted
        self._names = [name for name in wanted.columns if name in (*layout.headers, *layout.tags.values())]
        self._tag_at = 1 + len(layout.headers)
        self._qualities_at = self._tag_at + 1 + len(layout.long.values if layout.long else [])
        self._verdicts: dict[tuple, bool] = {}
        self._results: tuple[Any, Batch] | None = None
        # As of `_held_at`: each tag's value, and the last two moments.
        self._held_at: datetime | None = None
        self._held: Cells = {}
        self._recent: dict[datetime, Cells] = {}

    def readings(self, after: datetime | None) -> Batch:
        timed, has_more = self._rows.later(after, BATCH_ROWS)
        first: dict[datetime, Any] = {}
        for instant, row in _after(timed, after):
            first.setdefault(instant, row[1:])
        columns = zip(*first.values(), strict=True) if first else [()] * len(self._names)
        return _batch(list(first), dict(zip(self.layout.headers, columns, strict=True)), self._wanted, has_more)

    def held_readings(self, after: datetime | None) -> Batch:
        if after is None or after != self._held_at:
            self._held, self._recent = {}, self._moments(self._rows.earlier(after)) if after else {}
        timed, has_more = self._rows.later(after, min(BATCH_ROWS * len(self._names), _MOST_ENTRIES))
        moments = sorted((self._recent | self._moments(timed)).items())
        known = sum(instant <= after for instant, _ in moments) if after else 0
        if len(moments) > known + BATCH_ROWS:
            moments, has_more = moments[: known + BATCH_ROWS], True
        if not has_more and len(moments) > known and self._is_arriving(moments):
            moments.pop()
        held = []
        for _, cells in moments:
            self._held = self._held | cells
            held.append(self._held)
        times = [instant for instant, _ in moments[known:]]
        self._held_at, self._recent = times[-1] if times else after, dict(moments[-2:])
        return self._gathered(times, held[known:], has_more)

    def results(self, after: datetime | None) -> Batch:
        fetched = self._rows.fetched(after)
        if not self._results or self._results[0] != (after, fetched):
            samples: dict[tuple, Cells] = {}
            repeats: Counter[tuple] = Counter()
            for instant, row in _after(self._rows.timed(fetched), after):
                labels, entry = row[1 : self._tag_at], self._entry(row, None) if self.layout.long else {}
                repeats[own := (instant, labels, *entry)] += 1
                cells = dict(zip(self.layout.headers, labels, strict=True))
                samples.setdefault((instant, labels, repeats[own]), cells).update(entry)
            self._results = (after, fetched), self._gathered([key[0] for key in samples], list(samples.values()))
        return self._results[1]

    def _is_arriving(self, moments: list[tuple[datetime, Cells]]) -> bool:
        *before, (instant, newest) = moments[-3:]
        if before and all(len(newest) < len(cells) for _, cells in before):
            return True
        age = datetime.now(UTC) - instant.replace(tzinfo=UTC)
        logged = self._held.keys() | {name for _, cells in moments for name in cells}
        return age.total_seconds() < self._link.wait and len(newest) < len(logged)

    def _moments(self, timed: Timed) -> dict[datetime, Cells]:
        moments: dict[datetime, Cells] = {}
        for instant, row in timed:
            if instant not in moments:
                moments[instant] = dict(zip(self.layout.headers, row[1:], strict=False))
            moments[instant].update(self._entry(row, BAD))
        return moments

    def _entry(self, row: Any, blank: str | None) -> Cells:
        if not (name := self.layout.tags.get(row[self._tag_at])):  # the database may ignore letter case
            return {}
        if self._is_bad(row[self._qualities_at :]):
            return {name: BAD}
        for value in row[self._tag_at + 1 : self._qualities_at]:
            if value is not None:
                return {name: value}
        return {name: blank}

    def _is_bad(self, codes: tuple) -> bool:
        """A new code may change what the others mean, so all are judged again."""
        if codes not in self._verdicts:
            seen, good = [*self._verdicts, codes], [str(code).casefold() for code in self._link.good]
            is_bad = np.zeros(len(seen), dtype=bool)
            for at, header in enumerate(self.layout.long.qualities if self.layout.long else []):
                own = pd.Series([each[at] for each in seen], dtype=object, name=header).astype("str")
                usual = is_bad_quality(pd.concat([own, self.layout.qualities[header]]))[: len(seen)]
                is_bad |= ~own.str.strip().str.casefold().isin(good).to_numpy() if good else usual
            self._verdicts = dict(zip(seen, is_bad.tolist(), strict=True))
        return self._verdicts[codes]

    def _gathered(self, times: list[datetime], rows: list[Cells], has_more: bool = False) -> Batch:
        return _batch(times, {name: [row.get(name) for row in rows] for name in self._names}, self._wanted, has_more)


def _after(timed: Timed, after: datetime | None) -> Timed:
    return [entry for entry in timed if entry[0] > after] if after else timed


def _batch(times: list[datetime], columns: dict[str, Sequence[Any]], wanted: Wanted, has_more: bool = False) -> Batch:
    cells: dict[str, Any] = {
        name: in_utc(own, wanted.zone)
        if wanted.columns[name].type == "date"
        else [cell if type(cell) in _PLAIN else _plain(cell) for cell in own]
        for name, own in columns.items()
    }
    return Batch(np.array(times, dtype="datetime64[us]"), cells, has_more, wanted.are_results)


def _plain(cell: Any) -> float | str:
    return float(cell) if isinstance(cell, Decimal | bool) else str(cell)
