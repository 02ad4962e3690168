"""One export of a folder as plain cells under the recipe's names, by instants in UTC."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.links.contract import Wanted
from softgauge.schemas.columns import Column, FileOptions, zone_named
from softgauge.schemas.errors import InputError
from softgauge.tables.conversion import as_text
from softgauge.tables.dates import read_times
from softgauge.tables.historian import only_time
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.numbers import parse_numbers
from softgauge.tables.readings import IS_HELD, in_utc
from softgauge.tables.source import open_table

_HOUR = pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Export:
    """`is_held` is true of one with a row for each reading. `is_bare` is true if its times have no offsets."""

    rows: pd.DataFrame
    is_held: bool
    is_bare: bool
    is_newest_first: bool
    zone: str

    def in_second_pass(self) -> Self:
        """With its rows of the hour that autumn repeats an hour later."""
        times = self.rows.index
        return replace(self, rows=self.rows.set_axis(times.where(~self._recurs(_HOUR), times + _HOUR)))

    def is_second_pass(self, written: pd.Timestamp, earlier_ends: Iterable[tuple[pd.Timestamp, int]]) -> bool:
        """Whether it begins in the repeated hour after the clocks went back, which its own rows may not show."""
        if not (self.is_bare and len(self.rows) and (is_first := self._recurs(_HOUR))[0]) or self._recurs(-_HOUR).any():
            return False
        if not is_first[-1]:
            return True
        end, digest = self.end
        if end - _HOUR < written < end + _HOUR:  # it was written before its second pass came
            return False
        if near := [(other, its) for other, its in earlier_ends if abs(other - end) <= _HOUR]:
            return any(other >= end and (other, its) != (end, digest) for other, its in near)
        return end < written < end + 2 * _HOUR

    @property
    def end(self) -> tuple[pd.Timestamp, int]:
        """Its last instant, and a digest of that row."""
        return self.rows.index[-1], hash(str(self.rows.iloc[-1].tolist()))

    def _recurs(self, step: pd.Timedelta) -> np.ndarray:
        instants, zone = pd.DatetimeIndex(self.rows.index, tz="UTC"), zone_named(self.zone)
        return instants.tz_convert(zone).tz_localize(None) == (instants + step).tz_convert(zone).tz_localize(None)


def read_export(path: Path, options: FileOptions, wanted: Wanted) -> Export:
    zone = options.timezone or wanted.zone
    options = options.model_copy(update={"timezone": zone})
    source = open_table(path, options, wanted.columns)
    cells, layout = source.cells(), source.layout.over(options)
    is_held = IS_HELD in cells.attrs
    headers = match_headers(source.headers, wanted.columns, source.units)
    cure = f"Call the one to go by '{wanted.time}'."
    time = headers.pop(wanted.time, None) or only_time(cells, headers.values(), path.name, cure)
    if not (is_held and headers):  # the other tags may have files of their own
        needed = [name for name in wanted.needed if name != wanted.time]
        refuse_missing(needed, wanted.columns, headers, source.headers, path.name)
    if wanted.line:
        name, value = wanted.line
        if line := match_headers(source.headers, {name: wanted.columns.get(name, Column())}).get(name):
            cells = cells[as_text(cells[line]) == value]
    times = pd.DatetimeIndex(in_utc(cells[time], zone, options.date_order))
    if len(times) and times.isna().all():
        raise InputError(f"{path.name} has no time in '{time}' that can be read in {zone}.")
    plain = {name: _plain(cells[header], wanted.columns[name], layout, is_held) for name, header in headers.items()}
    rows = pd.DataFrame(plain, times)[times.notna()]
    is_bare = rows.empty or read_times(cells[time][times.notna()].head(1), "day-first").clock is None
    is_newest_first = len(rows) > 1 and rows.index[0] > rows.index[-1]
    return Export(rows.sort_index(kind="stable"), is_held, is_bare, is_newest_first, zone)


def _plain(cells: pd.Series, column: Column, layout: FileOptions, is_held: bool) -> Any:
    if column.type == "date":
        return in_utc(cells, str(layout.timezone), layout.date_order)
    if column.type == "text":
        return as_text(cells)
    numbers, words = parse_numbers(cells, layout.decimal, column.unit)
    if is_held:  # a reading of NaN ends the value before it, so it may not pass for none
        words = cells.reset_index(drop=True)[np.isnan(numbers)].dropna().astype("str")
    if words is None or words.empty:
        return numbers
    mixed = numbers.astype(object)
    mixed[words.index] = words.str.replace(r"(\d),(\d)", r"\1.\2", regex=True) if layout.decimal == "," else words
    return mixed
