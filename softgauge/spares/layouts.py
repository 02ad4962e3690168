"""Opening a ledger whose periods stand in a column, in the header, or in two rows of the header."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, DateOrder, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.spares.periods import as_dates
from softgauge.tables.conversion import as_text
from softgauge.tables.dates import looks_like_date, parse_dates
from softgauge.tables.matching import match_headers, refuse_repeats
from softgauge.tables.source import Source, Tables

_FEWEST_DATED_COLUMNS, _FEWEST_NUMBERED_COLUMNS = 3, 6
_HEADER_ROWS = 10
_YEAR = r"(?i)(?:FY ?)?(?:19|20)\d\d年?"


def open_ledger(tables: Tables, options: FileOptions, columns: Mapping[str, Column], role: str | None = None) -> Source:
    """Periods look like data, so where the usual search finds too little, the header is sought by its periods."""
    try:
        source = tables.open(options, columns, role)
    except InputError:
        if found := _under_periods(tables, options, columns, role):
            return found
        raise
    named = match_headers(source.headers, columns)
    is_long = all(name in named for name, column in columns.items() if not column.optional) and len(named) > 1
    if is_long or month_columns(source.headers, source.layout.date_order, years=False):
        return with_plain_dates(source, columns)
    return _under_periods(tables, options, columns, role) or with_plain_dates(source, columns)


def with_plain_dates(source: Source, columns: Mapping[str, Column]) -> Source:
    """With dates in place of the periods that the time column spells."""
    times = [header for name, header in match_headers(source.headers, columns).items() if columns[name].role == "time"]
    if not times:
        return source
    cells = source.cells()
    if (dates := dates_of(cells[times[0]])) is not None:
        cells[times[0]] = dates
    return replace(source, chunks=iter([cells]), at_once=None)


def dates_of(cells: pd.Series) -> pd.Series | None:
    """The cells as plain dates, if most of them spell periods. A count that runs through 2000 is no year."""
    labels = pd.Series(as_text(cells), cells.index, dtype="str")
    dates = as_dates(distinct := labels.dropna().unique())
    is_count = len(distinct) > 40 and all(label.isdigit() and len(label) <= 4 for label in distinct)
    return labels.map(dates).fillna(labels).astype("str") if len(dates) > len(distinct) / 2 and not is_count else None


def month_columns(headers: list[str], order: DateOrder | None, years: bool = True) -> dict[str, Any]:
    """The date or the number of each header that is a period, if the table has a column a period."""
    plain = {h: h for h in headers if looks_like_date(h) or re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])", h)}
    spelled = plain | as_dates(headers)
    finer = {header: text for header, text in spelled.items() if not re.fullmatch(_YEAR, header)}
    dated = finer if finer or not years else spelled  # beside months, a year is their total
    if len(dated) >= _FEWEST_DATED_COLUMNS:
        dates = zip(dated, parse_dates(list(dated.values()), order)[0], strict=True)
        return {header: start for header, start in dates if not np.isnat(start)}
    found = (re.fullmatch(r"(?i)(?:[pmt]|period|month)?[ _]?(\d{1,3})(?:\.0)?", header) for header in headers)
    numbered = {match[0]: float(match[1]) for match in found if match}
    steps = np.diff(list(numbered.values()))
    return numbered if len(numbered) >= _FEWEST_NUMBERED_COLUMNS and set(steps) in ({1}, {-1}) else {}


def _under_periods(
    tables: Tables, options: FileOptions, columns: Mapping[str, Column], role: str | None
) -> Source | None:
    with suppress(InputError):
        source = tables.open(options.model_copy(update={"header_row": 0}), columns, role)
        cells = source.cells()
        head = [[cell or "" for cell in as_text(row)] for row in cells.head(_HEADER_ROWS).to_numpy()]
        for at, row in enumerate(head[:-1]):
            for height, names in ((2, _under_years(row, head[at + 1])), (1, row)):
                periods = pd.Index(month_columns(names, source.layout.date_order).values())
                if len(periods) and (periods.is_monotonic_increasing or periods.is_monotonic_decreasing):
                    headers = [name or str(unnamed) for name, unnamed in zip(names, cells, strict=True)]
                    refuse_repeats(headers)
                    body = cells.iloc[at + height :].set_axis(headers, axis=1)
                    layout = source.layout.model_copy(update={"header_row": int(cells.index[at])})
                    return replace(source, layout=layout, headers=headers, units={}, chunks=iter([body]), at_once=None)
    return None


def _under_years(upper: list[str], lower: list[str]) -> list[str]:
    """Each period with the year above it, which a merged cell gives only once."""
    years = pd.Series(upper, dtype="str").replace("", None).ffill().fillna("")
    is_year = years.str.fullmatch(_YEAR)
    if years[is_year].is_unique:  # a column a year, so the next row is data
        return []
    return [
        f"{year} {name}" if is_dated and name else name or own
        for own, year, is_dated, name in zip(upper, years, is_year, lower, strict=True)
    ]
