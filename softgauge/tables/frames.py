"""DataFrames as sources, so that they meet the same checks as files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.tables.matching import refuse_repeats
from softgauge.tables.source import Source, arranged, with_decimal_mark


@dataclass(frozen=True)
class Frames:
    """A frame, and by role another that is joined to it. Rows are numbered by position, from 0."""

    data: pd.DataFrame
    others: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    options: FileOptions = field(default_factory=FileOptions)

    def open(self, options: FileOptions, columns: Mapping[str, Column], role: str | None = None) -> Source:
        # Like a file's, the name must read well at the start of a sentence and within one.
        name, frame = "DataFrame", self.data
        if role and role in self.others:
            name, frame = f"DataFrame '{role}'", self.others[role]
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"A table must be a DataFrame, not a {type(frame).__name__}. `read_table` reads a file.")
        frame = with_index_as_columns(frame)
        headers = [" ".join(str(header).split()) for header in frame.columns]
        refuse_repeats(headers)
        cells = pd.DataFrame(dict(zip(headers, (_as_saved(c) for _, c in frame.items()), strict=True)), copy=False)
        chunks = [cells.reset_index(drop=True)] if cells.size else []
        options = self.options.over(options)
        layout = FileOptions(date_order=options.date_order, timezone=options.timezone)
        return arranged(with_decimal_mark(Source(name, layout, headers, {}, iter(chunks)), options), columns)


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name, or holds times, is data."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def _as_saved(cells: pd.Series) -> pd.Series:
    """Numbers as they are, and all else as the text that a file would hold."""
    if cells.dtype.kind not in "iuf":
        return cells.astype("str")
    return cells.astype("float64") if cells.hasnans else cells
