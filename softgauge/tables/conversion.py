"""From cells to typed values, in the same way for a file of a million rows and for one row over HTTP."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, DateOrder, FileOptions
from softgauge.tables.dates import parse_dates
from softgauge.tables.numbers import parse_numbers

# What historians and well logs write in place of a value. So is anything from 1e29 up.
_MARKERS = (-999.25, -999.0, -9999.0, -99999.0)
_HUGE = 1e29


@dataclass(frozen=True)
class Unread:
    """Filled cells of one column that gave no value, by position."""

    column: str
    cells: pd.Series
    problem: str


@dataclass(frozen=True)
class Converted:
    values: dict[str, Any]
    unread: list[Unread]
    date_order: DateOrder | None


def convert(cells: Mapping[str, Any], columns: Mapping[str, Column], layout: FileOptions) -> Converted:
    """Cells that spell no value become gaps, and are listed."""
    values: dict[str, Any] = {}
    unread: list[Unread] = []
    order = layout.date_order
    numeric = [name for name in cells if columns[name].type == "number"]
    block = np.empty((len(numeric), len(next(iter(cells.values()), []))))
    for name, row in zip(numeric, block, strict=True):
        row[:], words = parse_numbers(cells[name], layout.decimal, columns[name].unit)
        values[name] = row
        if words is not None and len(words):
            unread.append(Unread(name, words, "not a number"))
    unread += _blank_markers(block, numeric, columns)
    for name in cells.keys() - values.keys():
        if columns[name].type == "text":
            values[name] = as_text(cells[name], columns[name].missing)
            continue
        values[name], order = parse_dates(cells[name], order)
        text = pd.Series(as_text(cells[name]))[np.isnat(values[name])].dropna()
        unread += [Unread(name, text, "not a date")] if len(text) else []
    return Converted({name: values[name] for name in cells}, unread, order)


def as_text(cells: Any, missing: list[float | str] | None = None) -> np.ndarray:
    """Text without padding, or None. A spreadsheet's 12.0 is the id 12."""
    gaps = {"", *map(_spelled, missing or [])}
    if isinstance(cells, pd.Series):  # each distinct value is spelled once
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        return as_text(distinct.tolist(), missing)[codes]
    return np.array([None if (text := _spelled(cell)) in gaps else text for cell in cells], dtype=object)


def _spelled(cell: Any) -> str:
    if isinstance(cell, str):
        text = cell.strip()
        return text[2:-1] if text.startswith('="') and text.endswith('"') else text  # Excel's guard for ids
    if cell is None or pd.isna(cell) is True:
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _blank_markers(block: np.ndarray, names: list[str], columns: Mapping[str, Column]) -> list[Unread]:
    is_marker = np.abs(block) >= _HUGE
    for marker in _MARKERS:
        is_marker |= block == marker
    for at, name in enumerate(names):
        for own in columns[name].missing:
            is_marker[at] |= block[at] == own if isinstance(own, float) else False
    unread = []
    for at in np.flatnonzero(is_marker.any(axis=1)).tolist():
        positions = np.flatnonzero(is_marker[at])
        found = pd.Series(as_text(pd.Series(block[at, positions])), positions)
        unread.append(Unread(names[at], found, "a marker for a missing value"))
    block[is_marker] = np.nan
    return unread
