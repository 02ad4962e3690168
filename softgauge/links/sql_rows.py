"""Fetching a table's rows by time, each with its instant in UTC."""

import logging
from datetime import datetime
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import sqlalchemy as sa

from softgauge.links.database import Database
from softgauge.links.sql_layout import Layout, has_digits
from softgauge.links.sql_times import Spelling, second_passes
from softgauge.schemas.columns import zone_named

Timed: TypeAlias = list[tuple[datetime, Any]]


class Rows:
    """A row has the time, then the layout's headers, then any tag with its values and its qualities."""

    def __init__(self, database: Database, layout: Layout, zone: str) -> None:
        self._database, self._layout = database, layout
        self._spelling = Spelling(layout.time, layout.newest_times, zone_named(zone))
        self._tag_at = 1 + len(layout.headers)
        long = layout.long
        own = [long.tag, *long.values, *long.qualities] if long else []
        columns: list[Any] = [sa.column(header) for header in (layout.time, *layout.headers.values(), *own)]
        time, rows = columns[0], layout.rows.with_only_columns(*columns)
        before, since = time < sa.bindparam("high"), time >= sa.bindparam("low")
        if long:
            tag = columns[self._tag_at]
            self._of_tag = rows.where(tag == sa.bindparam("wanted"), before).order_by(time.desc()).limit(1)
            rows = rows.where(tag.in_(list(layout.tags)))
            self._last = rows.where(before).order_by(time.desc()).limit(3 * len(layout.tags))
        self._between = rows.where(since, before).order_by(*layout.order)
        self._since = cache(rows.where(since).order_by(time, *layout.order).limit)

    def fetched(self, after: datetime | None, limit: int | None = None) -> list[Any]:
        return self._database.rows(self._since(limit), low=self._spelling.lowest(after))

    def later(self, after: datetime | None, limit: int) -> tuple[Timed, bool]:
        """Whole moments from `after` or a little before, and whether more are waiting."""
        spelling = self._spelling
        while True:
            slack, rows = spelling.slack, self.fetched(after, limit)
            timed = self.timed(rows)
            if spelling.slack > slack:  # an offset that the bound did not allow for
                continue
            if len(rows) < limit or not has_digits(rows[-1][0]):
                return timed, False
            end = spelling.earliest(spelling.read(rows[-1][0])[0].replace(microsecond=0))
            timed = [entry for entry in timed if entry[0] < end]
            if timed and (after is None or timed[-1][0] > after):
                return timed, True
            limit *= 2

    def earlier(self, after: datetime) -> Timed:
        """The last few moments before those that `later` gives, and each tag's last entry before them."""
        high = self._spelling.lowest(after)
        rows = self._database.rows(self._last, high=high)
        for tag in self._layout.tags.keys() - {row[self._tag_at] for row in rows}:
            rows += self._database.rows(self._of_tag, wanted=tag, high=high)
        return self.timed(rows[::-1])

    def timed(self, rows: list[Any]) -> Timed:
        """In time order. An hour that autumn repeats is fetched whole, since only all its rows tell the passes."""
        timed: Timed = []
        repeated = {}
        for cell, same in groupby(rows, itemgetter(0)):
            if has_digits(cell):
                wall, instant = self._spelling.read(cell)
                if self._spelling.step_back(wall).total_seconds() > 0:
                    repeated[wall.date()] = wall
                elif instant:
                    timed += [(instant, row) for row in same]
        for wall in repeated.values():
            timed += self._repeated_hour(wall)
        return sorted(timed, key=itemgetter(0))

    def _repeated_hour(self, within: datetime) -> Timed:
        spelling, layout = self._spelling, self._layout
        step = spelling.step_back(within)
        rows = self._database.rows(self._between, low=spelling.bound(within - step), high=spelling.bound(within + step))
        hour = [(*times, row) for row in rows if spelling.step_back((times := spelling.read(row[0]))[0])]
        if not hour or hour[0][1]:
            return [(instant or wall, row) for wall, instant, row in hour]
        if not layout.order:
            _warn_of_no_order(layout.time, within.year)
        tags = [row[self._tag_at] if layout.long else "" for *_, row in hour]
        passes = second_passes([wall for wall, *_ in hour], tags, bool(layout.order)).tolist()
        return [(spelling.earliest(wall) + step * n, row) for (wall, _, row), n in zip(hour, passes, strict=True)]


@cache
def _warn_of_no_order(header: str, year: int) -> None:
    logging.getLogger("softgauge.live").warning(
        f"The clocks went back in {year}, and a time in '{header}' counts as the second only if it is there twice. "
        "Name a column that rises as rows are added with `order`."
    )
