"""From cells to typed values, in the same way for a file of a million rows and for one row over HTTP."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, DateOrder, FileOptions, Target
from softgauge.tables.dates import read_times
from softgauge.tables.numbers import parse_numbers, split_bound, to_number
from softgauge.tables.zones import Clock

# What historians and well logs write in place of a value. So is anything from 1e29 up.
_MARKERS = (-999, -999.25, -999.9, -999.99, -9999, -9999.25, -9999.9, -9999.99, -99999, -999999)
_HIGHEST_MARKER, _HUGE = max(_MARKERS), 1e29
SIDES = {"below a limit": -1, "above a limit": 1}


@dataclass(frozen=True)
class Unread:
    """Filled cells of one column that gave no plain value, by position."""

    column: str
    cells: pd.Series
    problem: str


@dataclass(frozen=True)
class Converted:
    values: dict[str, Any]
    unread: list[Unread]
    date_order: DateOrder | None
    clocks: dict[str, Clock | None]


def convert(cells: Mapping[str, Any], columns: Mapping[str, Column], layout: FileOptions) -> Converted:
    """Cells that spell no value become gaps, and are listed. So are a target's bounds, which give their limit."""
    values: dict[str, Any] = {}
    unread: list[Unread] = []
    clocks: dict[str, Clock | None] = {}
    order = layout.date_order
    for name, given in cells.items():
        column = columns[name]
        if column.type == "text":
            values[name] = as_text(given, column.missing)
        elif column.type == "date":
            values[name], order, clocks[name] = read_times(given, order, layout.timezone)
            if len(unreadable := np.flatnonzero(np.isnat(values[name]))):
                text = pd.Series(as_text(pd.Series(given).iloc[unreadable]), unreadable).dropna()
                problem = f"not a date in {layout.timezone}" if layout.timezone else "not a date"
                unread += [Unread(name, text, problem)] if len(text) else []
        else:
            values[name], words = parse_numbers(given, layout.decimal, column.unit)
            if isinstance(column, Target) and words is not None and len(words):
                for problem, side in SIDES.items():
                    if len(limits := _limits(words, side, values[name], layout, column)):
                        values[name][limits.index] = limits
                        unread.append(Unread(name, words[limits.index], problem))
                        words = words.drop(limits.index)
            unread += [Unread(name, words, "not a number")] if words is not None and len(words) else []
            if len(marked := _markers(values[name], column)):
                spelled = pd.Series(as_text(pd.Series(values[name][marked])), marked)
                unread.append(Unread(name, spelled, "a marker for a missing value"))
                values[name] = values[name].copy()
                values[name][marked] = np.nan
    _onto_one_clock(values, clocks, columns)
    return Converted(values, unread, order, clocks)


def _onto_one_clock(values: dict[str, Any], clocks: dict[str, Clock | None], columns: Mapping[str, Column]) -> None:
    """Each column is read at its own latest offset, and the last result may be reported after the clocks change."""
    by_role = {columns[name].role: (name, clock) for name, clock in clocks.items() if clock}
    if {"time", "reported"} <= by_role.keys():
        (_, clock), (reported, own) = by_role["time"], by_role["reported"]
        values[reported] = values[reported] + (clock.offset - own.offset)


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


def _limits(words: pd.Series, side: int, numbers: np.ndarray, layout: FileOptions, column: Column) -> pd.Series:
    """The limit in each word that is a bound on that side. One without a number, as '<LOD', lies beyond all numbers."""

    def limit(word: str) -> float:
        found, text = split_bound(word)
        if found == side and text.isalpha() and np.isfinite(numbers).any():
            return side * np.nanmax(side * numbers)
        return to_number(text, layout.decimal, column.unit) if found == side else np.nan

    return words.map({word: limit(word) for word in words.unique()}).dropna()


def _markers(numbers: np.ndarray, column: Column) -> np.ndarray:
    """The positions of numbers that stand for a missing value."""
    is_plain = _HIGHEST_MARKER < numbers[0] < _HUGE if len(numbers) == 1 else False  # a single row is in a hurry
    if not column.missing and (is_plain or not ((numbers <= _HIGHEST_MARKER) | (numbers >= _HUGE)).any()):
        return np.arange(0)
    own = [marker for marker in column.missing if isinstance(marker, float)]
    return np.flatnonzero(np.isin(numbers, [*_MARKERS, *own]) | (np.abs(numbers) >= _HUGE))
