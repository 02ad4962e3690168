"""The one way into a file: its headers, how it was read, and its rows in chunks."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError, listed
from softgauge.tables.body import data_rows, under_their_headers
from softgauge.tables.grid import HEAD_ROWS, Grid, batch_rows
from softgauge.tables.header import Header, find_header
from softgauge.tables.historian import find_export
from softgauge.tables.las import is_las, read_las
from softgauge.tables.limits import refuse_large_table, refuse_past
from softgauge.tables.matching import recogniser, refuse_repeats
from softgauge.tables.moments import TIME_WORD, find_moments
from softgauge.tables.numbers import find_decimal, number_text, plain_numbers
from softgauge.tables.readings import wide_table
from softgauge.tables.text import text_grid
from softgauge.tables.workbook import is_workbook, workbook_grids

_SAMPLE_CELLS = 50_000
_LAYOUT_ROWS = 1_000
_LARGE_BYTES = 10_000_000


class Tables(Protocol):
    """Where data comes from: a main table, and by role any other that is joined to it."""

    @property
    def others(self) -> Mapping[str, Any]: ...

    def open(self, options: FileOptions, columns: Mapping[str, Column], role: str | None = None) -> "Source":
        """The table with that role, or else the main one. `columns` are those that the caller hopes for."""


@dataclass(frozen=True)
class Files:
    """The user's DATA, how to read it, and by role the file that `--with` joins to it."""

    data: Path
    options: FileOptions = field(default_factory=FileOptions)
    others: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Path, options: FileOptions | None, joined: str) -> Self:
        role, _, other = (part.strip() for part in joined.partition("="))
        if joined and not (role and other):
            raise InputError(f"Give the other file as ROLE=FILE, such as boreholes=wells.xlsx, not '{joined}'.")
        return cls(data, options or FileOptions(), {role: Path(other).expanduser()} if joined else {})

    @property
    def paths(self) -> list[Path]:
        return [self.data, *self.others.values()]

    def open(self, options: FileOptions, columns: Mapping[str, Column], role: str | None = None) -> "Source":
        """The command's options are for DATA alone, and there they go before the recipe's."""
        if role and role in self.others:
            return open_table(self.others[role], options, columns)
        return open_table(self.data, self.options.over(options), columns)


@dataclass(frozen=True)
class Source:
    """A table as it comes, from a file or a frame, before anything is checked.

    `chunks` can be gone through once. Its cells are as the table has them, under the table's row numbers.
    """

    name: str
    layout: FileOptions
    headers: list[str]
    units: dict[str, str]
    chunks: Iterator[pd.DataFrame]
    path: Path | None = None
    at_once: Callable[[list[str], str], pd.DataFrame | None] | None = None

    def cells(self, numbers: Collection[str] = ()) -> pd.DataFrame:
        """All rows. In a large file, the columns of `numbers` may come as floats."""
        first = next(self.chunks)
        if numbers and self.at_once and self.path and self.path.stat().st_size > _LARGE_BYTES:
            texts = first[list(numbers)].select_dtypes("str")
            plain = [name for name in texts if plain_numbers(texts[name], self.layout.decimal) is not None]
            if plain and (whole := self.at_once(plain, self.layout.decimal or ".")) is not None:
                return whole
        chunks = [first, *self.chunks]
        texts = set().union(*(chunk.columns[chunk.dtypes == "str"] for chunk in chunks))
        return pd.concat([_with_text(chunk, texts) for chunk in chunks])


def open_table(path: Path, options: FileOptions, columns: Mapping[str, Column]) -> Source:
    """`columns` are those that the caller hopes for: they help to find the sheet and the header."""
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'not there'}.")
    refuse_past(path, "bytes", path.stat().st_size)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"%PDF":
        raise InputError(f"{path.name} is a PDF, not a table. Export the table as CSV or Excel.")
    if magic == b"PAR1":
        source = _parquet_source(path, options)
    elif is_las(path):
        source = _las_source(path, options)
    else:
        grids = workbook_grids(path, options) if is_workbook(path) else [text_grid(path, options)]
        source = _grid_source(path, grids, recogniser(columns))
    return arranged(with_decimal_mark(source, options), columns)


def sheet_tables(path: Path, options: FileOptions) -> dict[str, Source]:
    """Every sheet of a workbook that holds a table, by its name. Other files have none."""
    if not (path.is_file() and is_workbook(path)):
        return {}
    tables = {}
    for grid in workbook_grids(path, options.model_copy(update={"sheet": None, "header_row": None})):
        with suppress(InputError):  # notes and charts need not be readable as tables
            source = with_decimal_mark(_grid_source(path, [grid], recogniser({})), options)
            if len(source.headers) > 1 and len(grid.head) > (source.layout.header_row or 0) + 2:
                tables[str(grid.layout.sheet)] = arranged(source, {})
    return tables


def with_decimal_mark(source: Source, options: FileOptions) -> Source:
    """The source with its decimal mark, as stated or as its first rows show it."""
    first = next(source.chunks, None)
    if first is None:
        raise InputError(f"{source.name} has a header but no rows.")
    sample = first.head(max(50, _SAMPLE_CELLS // first.shape[1]))
    decimal = options.decimal or find_decimal(sample, source.layout.separator)
    layout = source.layout.model_copy(update={"decimal": decimal})
    return replace(source, layout=layout, chunks=chain([first], source.chunks))


def arranged(source: Source, columns: Mapping[str, Column]) -> Source:
    """The source with a row for each moment and a column for each tag, however the export lays them out."""
    if any(column.role == "series" for column in columns.values()):  # a ledger
        return source
    first = next(source.chunks)
    chunks: Iterator[pd.DataFrame] = chain([first], source.chunks)
    sample = pd.concat([first.iloc[:_LAYOUT_ROWS], first.iloc[_LAYOUT_ROWS :: len(first) // _LAYOUT_ROWS + 1]])
    for moment in find_moments(sample, columns):
        sample, chunks = moment.joined(sample), map(moment.joined, chunks)
        source = replace(source, headers=list(sample), at_once=None)
    source = replace(source, chunks=chunks)
    if not (export := find_export(sample, columns)):
        return source
    readings = export.readings(source.cells(), columns, source.units)
    refuse_repeats([readings.time_header, *readings.tags.categories])
    table = wide_table(readings, columns, source.layout, source.name)
    return replace(source, headers=list(table), units=readings.units, chunks=iter([table]), at_once=None)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _grid_source(path: Path, grids: list[Grid], is_wanted: Callable[[str], bool]) -> Source:
    grids = [grid for grid in grids if any(cell.strip() for row in grid.head for cell in row)]
    if not grids:
        raise InputError(f"{path.name} is empty.")
    found = [(grid, find_header(grid.head, is_wanted, grid.layout.header_row)) for grid in grids]
    grid, header = _best_sheet(path, found, is_wanted)
    body = grid.head[header.rows_above_data :]
    # A column without a name counts only if it holds something.
    names = {
        at: name or f"column_{at + 1}"
        for at, name in enumerate(header.names)
        if name or any(at < len(row) and row[at].strip() for row in body)
    }
    if re.search(TIME_WORD, lead := next(iter(names.values()), "")):  # each tag may have a time column of that name
        clocks = [at for at, name in names.items() if name == lead]
        names |= {at: f"{lead} {n}" for n, at in enumerate(clocks[1:], 2) if at - 1 not in clocks and at + 1 in names}
    refuse_repeats(list(names.values()))
    units = {name: header.units[at] for at, name in names.items()}
    skip, width = header.rows_above_data, len(header.names)

    def numbered(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        rows = _numbered(path, (chunk.iloc[:, list(names)] for chunk in chunks), list(units), skip + 1)
        return under_their_headers(rows, units.values(), path.name)

    def at_once(numbers: list[str], decimal: str) -> pd.DataFrame | None:
        positions = [at for at, name in names.items() if name in numbers]
        whole = grid.whole(skip, width, positions, decimal) if grid.whole else None
        return whole if whole is None else pd.concat(numbered([whole]))

    layout = grid.layout.model_copy(update={"header_row": header.row})
    return Source(path.name, layout, list(units), units, numbered(grid.body(skip, width)), path, at_once)


def _best_sheet(path: Path, found: list[tuple[Grid, Header]], is_wanted: Callable[[str], bool]) -> tuple[Grid, Header]:
    """The sheet with the most of the wanted columns, or else the only one that holds a table."""

    def merit(grid: Grid, header: Header) -> tuple[int, bool]:
        is_table = len(header.names) > 1 and len(grid.head) > header.rows_above_data + 2
        return sum(map(is_wanted, header.names)), is_table

    most = max(merit(*pair) for pair in found)
    best = [pair for pair in found if merit(*pair) == most]
    if len(best) > 1:
        sheets = listed(grid.layout.sheet for grid, _ in best)
        raise InputError(f"{path.name} has tables on the sheets {sheets}. Name one with --sheet.")
    return best[0]


def _parquet_source(path: Path, options: FileOptions) -> Source:
    try:
        file = pyarrow.parquet.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} cannot be opened as Parquet: {error}") from None
    stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    refuse_large_table(path, file.metadata.num_rows, len(stored))
    headers = [" ".join(name.split()) for name in stored]
    refuse_repeats(headers)
    to_frame = partial(pa.RecordBatch.to_pandas, ignore_metadata=True, integer_object_nulls=True)
    chunks = map(to_frame, file.iter_batches(batch_rows(len(stored)), columns=stored))
    layout = FileOptions(date_order=options.date_order, timezone=options.timezone)
    return Source(path.name, layout, headers, {}, _numbered(path, chunks, headers, 1), path)


def _las_source(path: Path, options: FileOptions) -> Source:
    curves, units = read_las(path, options.encoding)
    refuse_large_table(path, *curves.shape)
    layout = options.model_copy(update={"sheet": None})
    return Source(path.name, layout, list(curves), units, iter([curves.set_axis(curves.index + 1)]), path)


def _numbered(path: Path, chunks: Iterator[pd.DataFrame], headers: list[str], first_row: int) -> Iterator[pd.DataFrame]:
    """The rows of data, with the columns named and the rows numbered."""
    for chunk in chunks:
        chunk.columns, chunk.index = headers, pd.RangeIndex(first_row, first_row + len(chunk))
        first_row += len(chunk)
        refuse_large_table(path, first_row - HEAD_ROWS, len(headers))
        if len(chunk := data_rows(chunk)):
            yield chunk


def _with_text(chunk: pd.DataFrame, texts: set[str]) -> pd.DataFrame:
    """A column that is text in one chunk becomes text in all."""
    names = texts.intersection(chunk.columns[chunk.dtypes == "float64"])
    return chunk.assign(**{name: chunk[name].map(number_text, na_action="ignore").astype("str") for name in names})
