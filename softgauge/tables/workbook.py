"""Excel and OpenDocument workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from functools import partial
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.tables.grid import HEAD_ROWS, Grid, batches
from softgauge.tables.limits import LIMITS, refuse_large_table, refuse_past
from softgauge.tables.numbers import number_text

_FILLED_CELL = re.compile(rb'<c [^>]*?r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format, where a % scales nothing


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def workbook_grids(path: Path, options: FileOptions) -> list[Grid]:
    """The named sheet, or else every sheet that holds something."""
    try:
        if zipfile.is_zipfile(path):
            _refuse_large_archive(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            if options.sheet and options.sheet not in names:
                hint = did_you_mean(options.sheet, names) or f" It has {listed(names)}."
                raise InputError(f"{path.name} has no sheet '{options.sheet}'.{hint}")
            wanted = [options.sheet] if options.sheet else names
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}") from None
    grids, has_percentages = [], _has_percent_format(path)
    for sheet in sheets:
        refuse_large_table(path, sheet.height, sheet.width)
        if rows := sheet.to_python(skip_empty_area=False):
            if has_percentages:
                _show_percentages(path, sheet.name, rows)
            head = [[_cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
            grids.append(Grid(head, partial(_body, rows), options.model_copy(update={"sheet": sheet.name})))
    return grids


def _refuse_large_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        refuse_past(path, "bytes when unpacked", sum(member.file_size for member in archive.infolist()))
        # A sheet is loaded as one dense block, so a stray far-off cell would exhaust the memory.
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"', member.read(4096))
            if corner and _area([corner]) > LIMITS["cells in a sheet"]:  # borders alone can stretch it that far
                refuse_past(path, "cells in a sheet", _area(_FILLED_CELL.finditer(archive.read(name))))


def _area(cells: Iterable[re.Match[bytes]]) -> int:
    width = height = 0
    for cell in cells:
        width = max(width, sum((letter - 64) * 26**place for place, letter in enumerate(cell[1][::-1])))
        height = max(height, int(cell[2]))
    return width * height


def _show_percentages(path: Path, sheet: str, rows: list[list]) -> None:
    """A cell that shows 27.3 % holds 0.273. It is read as shown, as it would be from the same sheet saved as CSV."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()
        for row, styled in zip(rows, cells.iter_rows(), strict=False):
            for at, (value, cell) in enumerate(zip(row, styled, strict=False)):
                if type(value) in (float, int) and "%" in _LITERAL.sub("", cell.number_format or ""):
                    row[at] = float(f"{100 * value:.15g}")


def _has_percent_format(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        styles = archive.read("xl/styles.xml") if {"xl/styles.xml", "xl/workbook.xml"} <= {*archive.namelist()} else b""
    formats = [b"9", b"10", *re.findall(rb'numFmtId="(\d+)" formatCode="[^"]*%', styles)]
    return any(b'numFmtId="%s"' % number in styles.partition(b"<cellXfs")[2] for number in formats)


def _body(rows: list[list], skip: int, width: int) -> Iterator[pd.DataFrame]:
    for batch in batches(rows[skip:], width):
        columns = list(zip(*batch, strict=True))[:width]
        yield pd.DataFrame({position: _column(cells) for position, cells in enumerate(columns)})


def _column(cells: tuple) -> pd.Series:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pd.Series([None if cell == "" else cell for cell in cells], dtype="float64")
    return pd.Series([_cell_text(cell) or None for cell in cells], dtype="str")


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
