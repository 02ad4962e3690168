"""Readings of tags, each at its own time, as a table with a row for each moment and a column for each tag."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from softgauge.schemas.columns import Column, DateOrder, FileOptions, Target
from softgauge.tables.dates import read_times
from softgauge.tables.limits import refuse_large_table
from softgauge.tables.matching import column_named, has_roles

BAD = "Bad"
IS_HELD = "is_held"  # among a table's attrs: a blank is a tag that has had no reading yet


@dataclass(frozen=True)
class Readings:
    """`times`, `tags` and `values` have an entry for each reading, in the file's order."""

    time_header: str
    times: pd.Series
    tags: pd.Categorical
    values: pd.Series
    units: dict[str, str] = field(default_factory=dict)


def wide_table(readings: Readings, columns: Mapping[str, Column], layout: FileOptions, origin: str) -> pd.DataFrame:
    """In time order. A tag that is read twice at one moment gets a second row, so that no reading is lost."""
    names, tags = list(readings.tags.categories), readings.tags.codes
    codes, spelled = pd.factorize(readings.times, use_na_sentinel=False)
    rows = _moments(codes, spelled, tags, layout)
    positions = _positions(tags, rows, origin)
    if np.count_nonzero(positions >= 0) < len(rows):
        repeats = pd.Series(rows).groupby([rows, tags]).cumcount().to_numpy()
        positions = _positions(tags, pd.factorize(rows * (repeats.max() + 1) + repeats, sort=True)[0], origin)
    first, height = np.where(positions < 0, len(rows), positions).min(axis=0), positions.shape[1]
    values = _in_one_piece(readings.values).array
    table, held = {readings.time_header: spelled.array.take(codes[first])}, _held(names, columns)
    for name, own in zip(names, positions, strict=True):
        latest = own[np.maximum.accumulate(np.where(own < 0, 0, np.arange(height)))] if name in held else own
        table[name] = values.take(latest, allow_fill=True)
    frame = pd.DataFrame(table, readings.times.index[first], copy=False)
    frame.attrs[IS_HELD] = True
    return frame


def in_utc(cells: Any, zone: str, order: DateOrder | None = None) -> np.ndarray:
    """The instant of each cell, or NaT. `zone` is that of cells without an offset."""
    if not len(cells):
        return np.array([], dtype="datetime64[us]")
    times, _, clock = read_times(pd.Series(cells, dtype=object), order, zone)
    return times - clock.offset if clock else times


def _moments(codes: np.ndarray, spelled: pd.Index, tags: np.ndarray, layout: FileOptions) -> np.ndarray:
    """The rank of each reading's time. Those without one come last, so that no other row takes their values."""
    if layout.timezone:  # an hour that repeats is told by the order of the moments, however many tags each has
        repeats = pd.Series(codes).groupby([codes, tags], sort=False).cumcount().to_numpy()
        begins = np.append(True, (np.diff(codes) != 0) | (np.diff(repeats) != 0))
        codes, spelled = begins.cumsum() - 1, spelled.take(codes[begins])
    times = read_times(spelled, layout.date_order, layout.timezone).values
    return pd.factorize(np.where(np.isnat(times), np.iinfo(np.int64).max, times.view(np.int64)), sort=True)[0][codes]


def _positions(tags: np.ndarray, rows: np.ndarray, origin: str) -> np.ndarray:
    """For each tag and row, the position of its reading, or -1."""
    shape = int(tags.max()) + 1, int(rows.max()) + 1
    refuse_large_table(origin, shape[1], shape[0])
    positions = np.full(shape, -1, dtype=np.int32)
    positions[tags, rows] = np.arange(len(rows))
    return positions


def _in_one_piece(cells: pd.Series) -> pd.Series:
    """Arrow would join the chunks of a text column anew for each tag."""
    return pa.table([pa.array(cells)], ["cells"]).combine_chunks()[0].to_pandas() if cells.dtype == "str" else cells


def _held(names: list[str], columns: Mapping[str, Column]) -> set[str]:
    """The tags that keep their latest value until their next reading. A measurement never does.

    Without a recipe, whatever is asked for by name may be a measurement, and if nothing is, then any tag.
    """
    asked = {name: column for name in names if (column := column_named(name, columns))}
    if has_roles(columns):
        return {name for name in names if not isinstance(asked.get(name), Target)}
    return set(names) - set(asked) if asked else set()
