"""Reading a table for which there is no recipe."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, FileOptions
from softgauge.tables.conversion import as_text, convert
from softgauge.tables.dates import spells_times
from softgauge.tables.numbers import holds_numbers, is_number, means_no_value, split_suffix, tidy
from softgauge.tables.source import open_table
from softgauge.tables.units import is_unit, split_unit

_SAMPLE_ROWS = 500
# Leading zeros, more digits than a float keeps, or an E as in 21E001 make an id.
_CODE = re.compile(r"0\d+|\d{16,}|\d+E\d{3,}")
_SMALL_NUMBER = r"-?(?:0|[1-9]\d{0,3})(?:[.,]\d+)?"  # as most cells are, and no time or code is
_LETTERED = re.compile(r"\d+[A-Z]")  # 101A is a pump, not amperes


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    """A CSV, text, Excel or Parquet file as a frame of numbers, dates and text, in the file's order.

    The options are those of a recipe's [file] section: sheet, header_row, encoding, separator, decimal, date_order
    and timezone. Times keep their zone or offset, if they have one.
    """
    source = open_table(Path(path), FileOptions(**options), {})
    cells = source.cells()
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in source.headers}
    converted = convert(dict(cells.items()), columns, source.layout)
    zoned = {name: clock.zoned(converted.values[name]) for name, clock in converted.clocks.items() if clock}
    return pd.DataFrame(converted.values | zoned)


def infer_column(cells: pd.Series, unit: str | None) -> Column:
    """A column's type and unit, from its header and a sample spread over its cells."""
    unit = unit or next(filter(is_unit, split_unit(str(cells.name))[1:]), "")
    filled = cells.dropna()
    some = filled.iloc[np.unique(np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE_ROWS), dtype=int))]
    if some.astype("str").str.fullmatch(_SMALL_NUMBER).all():
        return Column(unit=unit)
    if spells_times(cells):
        return Column(role="time")
    if pd.api.types.is_numeric_dtype(cells):
        is_long_code = cells.dtype.kind in "iu" and cells.abs().max() >= 1e15
        return Column(type="text" if is_long_code else "number", unit=unit)
    sample = [tidy(text) for text in as_text(some) if text and not means_no_value(text)]
    if any(map(_CODE.fullmatch, sample)) or (sample and all(map(_LETTERED.fullmatch, sample))):
        return Column(type="text", unit=unit)
    parts = [split_suffix(text) for text in sample]
    if len(units := {suffix for number, suffix in parts if is_unit(suffix) and is_number(number)}) == 1:
        [own], bare = units, [text for text, (_, suffix) in zip(sample, parts, strict=True) if not suffix]
        if len(own) > 1 or own == "%" or not any(map(is_number, bare)):  # beside 316, 316L is no volume
            unit, sample = own, [text.removesuffix(own) for text in sample]
    return Column(type="number" if holds_numbers(sample) else "text", unit=unit)


def is_counter(cells: pd.Series) -> bool:
    """Whether a column only numbers the rows."""
    steps = pd.to_numeric(cells.head(1000), errors="coerce").diff().iloc[1:]
    return len(steps) > 3 and bool(max((steps == step).mean() for step in (1, -1)) > 0.95)
