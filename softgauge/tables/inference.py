"""Reading a table for which there is no recipe."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, FileOptions
from softgauge.tables.conversion import as_text, convert
from softgauge.tables.dates import looks_like_date
from softgauge.tables.numbers import is_number, means_no_value, split_suffix, tidy
from softgauge.tables.source import open_table
from softgauge.tables.units import is_unit, split_unit

_SAMPLE_ROWS = 500
# Leading zeros, more digits than a float keeps, or an E as in 21E001 make an id.
_CODE = re.compile(r"0\d+|\d{16,}|\d+E\d{3,}")
_COMPACT_TIME = r"\s*(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?(?:\.0)?\s*"
_LETTERED = re.compile(r"\d+[A-Z]")  # 101A is a pump, not amperes


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    """A CSV, text, Excel or Parquet file as a frame of numbers, dates and text, in the file's order.

    The options are those of a recipe's [file] section: sheet, header_row, encoding, separator, decimal
    and date_order.
    """
    source = open_table(Path(path), FileOptions(**options), {})
    cells = source.cells()
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in source.headers}
    return pd.DataFrame(convert(dict(cells.items()), columns, source.layout).values)


def infer_column(cells: pd.Series, unit: str | None) -> Column:
    """A column's type and unit, from its header and a sample spread over its cells."""
    unit = unit or next(filter(is_unit, split_unit(str(cells.name))[1:]), "")
    if cells.count() and cells.dropna().head(_SAMPLE_ROWS).astype("str").str.fullmatch(_COMPACT_TIME).all():
        return Column(role="time")
    if pd.api.types.is_numeric_dtype(cells):
        is_long_code = cells.dtype.kind in "iu" and cells.abs().max() >= 1e15
        return Column(type="text" if is_long_code else "number", unit=unit)
    filled = cells.dropna()
    spread = np.unique(np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE_ROWS), dtype=int))
    sample = [tidy(text) for text in as_text(filled.iloc[spread]) if text and not means_no_value(text)]
    if sample and sum(map(looks_like_date, sample)) >= 0.9 * len(sample):
        return Column(role="time")
    if any(map(_CODE.fullmatch, sample)) or (sample and all(map(_LETTERED.fullmatch, sample))):
        return Column(type="text", unit=unit)
    suffixes = {split_suffix(text)[1] for text in sample} - {""}
    if len(suffixes) == 1 and is_unit(*suffixes) and not any(map(is_number, sample)):
        unit, sample = suffixes.pop(), [split_suffix(text)[0] for text in sample]
    others = [text for text in sample if not is_number(text)]
    # Words are gaps in a number column. Many cells like '316L' or '06-4' make it a column of codes.
    codes = sum(bool(re.search(r"\d", text)) for text in others)
    is_text = len(others) >= len(sample) / 2 > 0 or codes > 0.05 * len(sample)
    return Column(type="text" if is_text else "number", unit=unit)


def is_counter(cells: pd.Series) -> bool:
    """Whether a column only numbers the rows."""
    steps = pd.to_numeric(cells.head(1000), errors="coerce").diff().iloc[1:]
    return len(steps) > 3 and bool(max((steps == step).mean() for step in (1, -1)) > 0.95)
