"""Writing outputs whole or not at all, in forms that Excel opens."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pandas as pd

from softgauge.schemas.errors import InputError

_EXCEL_ROWS = 1_048_575
_FORMULA = r"[=@+\-\t\r]"
_SIGNED_NUMBER = r"[+-][\d.,]*"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex[:12]}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        with unless_held(path):
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def unless_held(path: Path) -> Iterator[None]:
    """Windows lets nobody change a file that Excel has open."""
    try:
        yield
    except PermissionError:
        raise InputError(
            f"{path} is open in another program, such as Excel, or is read-only, so it stays as it was. "
            "Close it there, and it can be written."
        ) from None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_table(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a frame, or its chunks, as xlsx, Parquet or else CSV, by the name's ending."""
    chunks = [table] if isinstance(table, pd.DataFrame) else table
    with atomic(path) as scratch:
        match path.suffix.lower():
            case ".xls" | ".ods":
                raise InputError(f"{path.suffix} files cannot be written. Use .xlsx, .csv or .parquet.")
            case ".xlsx":
                _write_workbook(scratch, pd.concat(chunks))
            case ".parquet":
                pd.concat(chunks).to_parquet(scratch, index=False)
            case ending:
                _write_csv(scratch, chunks, "\t" if ending == ".tsv" else ",")


def _write_workbook(path: Path, frame: pd.DataFrame) -> None:
    if len(frame) > _EXCEL_ROWS:
        raise InputError(f"Excel holds {_EXCEL_ROWS:,} rows, not {len(frame):,}. Write .csv or .parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with path.open("wb") as file:
        frame.to_excel(file, index=False, engine="xlsxwriter", engine_kwargs={"options": options})


def _write_csv(path: Path, chunks: Iterable[pd.DataFrame], separator: str) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to see UTF-8
        for number, chunk in enumerate(chunks):
            safe = chunk.apply(_as_plain_text).set_axis(_as_plain_text(pd.Series(chunk.columns)), axis=1)
            safe.to_csv(file, sep=separator, index=False, header=number == 0)


def plain_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" + text if re.match(_FORMULA, text) and not re.fullmatch(_SIGNED_NUMBER, text) else text


def _as_plain_text(cells: pd.Series) -> pd.Series:
    if cells.dtype not in ("str", object):
        return cells
    text = cells.astype("str")
    is_suspect = text.str.match(_FORMULA)
    return text.mask(is_suspect, text.where(is_suspect).map(plain_text, na_action="ignore"))
