"""How a column of a database spells its times: the instant of a cell, and the bounds that an index can use."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.errors import InputError
from softgauge.tables.dates import parse_dates
from softgauge.tables.zones import is_second_pass

_EPOCH = datetime(1970, 1, 1)
_HOUR = timedelta(hours=1)
_NONE = timedelta(0)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_JITTER = np.timedelta64(1, "m")  # by which the tags of a log may overtake one another


class Spelling:
    """Cells sort by their wall time, which is within `slack` of the clock in `zone`. Instants are in UTC."""

    def __init__(self, header: str, newest_first: Sequence[Any], plant: tzinfo) -> None:
        self._header, self._example = header, newest_first[0]
        self._is_text = isinstance(self._example, str)
        self._separator = max(str(cell)[10:11] for cell in newest_first[:2]) or " "
        self._per_second = 0 if isinstance(self._example, str | date) else self._epoch_unit()
        newest = self._parsed(self._example)
        self._has_offsets = newest.tzinfo is not None
        self.zone, self.slack = plant, _NONE
        if self._has_offsets and not self._is_text:
            self.zone = UTC
        elif self._has_offsets and any(self._deviation(self._parsed(cell)) for cell in newest_first):
            offset = newest.utcoffset() or _NONE
            self.zone, self.slack = timezone(offset), _HOUR if offset else _NONE  # its clocks may change any day

    def read(self, cell: Any) -> tuple[datetime, datetime | None]:
        """The wall time and the instant. That is None where the clocks change and the cell has no offset."""
        moment = self._parsed(cell)
        if self._has_offsets != (moment.tzinfo is not None):
            raise self._unordered(cell)
        wall = moment.replace(tzinfo=None)
        if not self._has_offsets:
            return wall, None if self.step_back(wall) else self.earliest(wall)
        if (deviation := self._deviation(moment)) > self.slack:
            self.slack = deviation + _HOUR
        return wall, wall - (moment.utcoffset() or _NONE)

    def step_back(self, wall: datetime) -> timedelta:
        """An hour for a time that autumn repeats, and minus an hour for one that spring skips."""
        return self._offset(wall) - self._offset(wall.replace(fold=1))

    def earliest(self, wall: datetime) -> datetime:
        """No cell that sorts at or behind this wall time has an earlier instant."""
        return wall - max(self._offset(wall), self._offset(wall.replace(fold=1))) - self.slack

    def lowest(self, after: datetime | None) -> Any:
        """A bound below which no cell is later than the instant."""
        if after is None:
            return self.bound(_EPOCH)
        wall = after.replace(tzinfo=UTC).astimezone(self.zone).replace(tzinfo=None, fold=0)
        return self.bound(wall - self.step_back(wall) - self.slack)

    def bound(self, wall: datetime) -> Any:
        """The whole second, since text with and without fractions sorts rightly only that far."""
        wall = wall.replace(microsecond=0)
        if self._per_second:
            return int((wall - _EPOCH).total_seconds()) * self._per_second
        if self._is_text:
            return wall.isoformat(self._separator).removesuffix(":00")
        return wall.replace(tzinfo=UTC) if self._has_offsets else wall

    def _offset(self, wall: datetime) -> timedelta:
        return self.zone.utcoffset(wall) or _NONE

    def _deviation(self, moment: datetime) -> timedelta:
        return abs(moment.astimezone(self.zone).replace(tzinfo=None) - moment.replace(tzinfo=None))

    def _parsed(self, cell: Any) -> datetime:
        if isinstance(cell, str) != self._is_text:
            raise self._unordered(cell)
        if self._per_second:
            return (_EPOCH + timedelta(microseconds=float(cell) * (1e6 / self._per_second))).replace(tzinfo=UTC)
        if isinstance(cell, datetime):
            return cell.astimezone(UTC) if cell.tzinfo else cell
        if isinstance(cell, date):
            return datetime.combine(cell, time())
        if not _ISO.fullmatch(cell) or cell[10:11] not in self._separator:
            raise self._unordered(cell)
        try:
            return datetime.fromisoformat(cell)
        except ValueError:
            raise self._unordered(cell) from None

    def _epoch_unit(self) -> int:
        seconds = (parse_dates([self._example])[0][0] - np.datetime64(_EPOCH)) / np.timedelta64(1, "s")
        for per_second in (1, 10**3, 10**6, 10**9):
            if seconds > 0 and math.isclose(float(self._example) / per_second, seconds, abs_tol=1):
                return per_second
        raise self._unordered(self._example)

    def _unordered(self, cell: Any) -> InputError:
        examples = " beside ".join(dict.fromkeys([f"'{cell}'", f"'{self._example}'"]))
        return InputError(
            f"Times such as {examples} in '{self._header}' cannot be put in order. Give a `query` that makes them "
            "timestamps, seconds since 1970, or text of one form, such as 2026-01-31 08:00:00."
        )


def second_passes(walls: Sequence[datetime], tags: Sequence[Any], is_as_added: bool) -> np.ndarray:
    """Which rows of the hour that autumn repeats were logged after the clocks went back."""
    times = pd.Series(walls)
    steps_back = times.diff() < -_JITTER
    if steps_back.sum() == 1:
        return steps_back.cummax().to_numpy()
    rows_a_time = math.inf if is_as_added and times.nunique() > 1 else 1  # a row that is merely doubled turns no clock
    return times.groupby(np.array(tags, str)).transform(is_second_pass, rows_a_time).to_numpy(bool)
