"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from functools import partial
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.tables.grid import HEAD_ROWS, Grid, batches
from softgauge.tables.limits import refuse_large_table, refuse_past
from softgauge.tables.numbers import number_text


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
    grids = []
    for sheet in sheets:
        refuse_large_table(path, sheet.height, sheet.width)
        if rows := sheet.to_python(skip_empty_area=False):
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
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                refuse_past(path, "cells in a sheet", width * int(corner[2]))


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
