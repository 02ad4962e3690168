"""Readings of tags, each at its own time, as a table with a row for each moment and a column for each tag."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, FileOptions, Target
from softgauge.tables.dates import read_times
from softgauge.tables.limits import refuse_large_table
from softgauge.tables.matching import column_named

BAD = "Bad"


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
    rows = _rows(_instants(readings, layout), tags)
    refuse_large_table(origin, height := rows.max() + 1, len(names))
    positions = np.full((len(names), height), -1, dtype=np.int32)
    positions[tags, rows] = np.arange(len(rows))
    first = np.where(positions < 0, len(rows), positions).min(axis=0)
    table, held = {readings.time_header: readings.times.array.take(first)}, _held(names, columns)
    for name, own in zip(names, positions, strict=True):
        latest = own[np.maximum.accumulate(np.where(own < 0, 0, np.arange(height)))] if name in held else own
        table[name] = readings.values.array.take(latest, allow_fill=True)
    return pd.DataFrame(table, readings.times.index[first], copy=False)


def _instants(readings: Readings, layout: FileOptions) -> np.ndarray:
    """Readings without a time come last, so that no row with one takes their values."""
    times = read_times(readings.times, layout.date_order, layout.timezone).values
    return np.where(np.isnat(times), np.iinfo(np.int64).max, times.view(np.int64))


def _rows(instants: np.ndarray, tags: np.ndarray) -> np.ndarray:
    moments = pd.factorize(instants, sort=True)[0]
    places = pd.Series(moments * (int(tags.max()) + 1) + tags)
    if places.is_unique:
        return moments
    repeats = places.groupby(places).cumcount().to_numpy()
    return pd.factorize(moments * (repeats.max() + 1) + repeats, sort=True)[0]


def _held(names: list[str], columns: Mapping[str, Column]) -> set[str]:
    """The tags that keep their latest value until their next reading. A measurement never does.

    Without a recipe, whatever is asked for by name may be a measurement, and if nothing is, then any tag.
    """
    asked = {name: column for name in names if (column := column_named(name, columns))}
    if any(isinstance(column, Target) or column.role == "time" for column in columns.values()):
        return {name for name in names if not isinstance(asked.get(name), Target)}
    return set(names) - set(asked) if asked else set()
