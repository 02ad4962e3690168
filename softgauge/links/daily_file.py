"""Estimates into a CSV file for each day, each once."""

import codecs
import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from softgauge.links.contract import Estimate
from softgauge.schemas.links import FolderLink
from softgauge.tables.outputs import refuse_overwrite
from softgauge.tables.writer import atomic, plain_text, unless_held

_LAST_HEADERS = ["version", "utc"]


class DailyFile:
    def __init__(self, link: FolderLink, columns: Mapping[str, type], job: str) -> None:
        self._folder, self._job = link.folder, job
        self._time = next(iter(columns))
        self._names = {plain_text(name): name for name in columns}
        self._left: tuple[Path, int] | None = None  # the file and its size, as this left it
        self._headers: list[str] = []
        self._latest = datetime.min

    def append(self, estimates: Sequence[Estimate]) -> None:
        for day, of_day in groupby(estimates, lambda estimate: estimate[self._time].date()):
            path = self._folder / f"{self._job}-{day}.csv"
            if not path.exists() or self._left != (path, path.stat().st_size):
                self._take_up(path)
            if not (new := [estimate for estimate in of_day if estimate["utc"] > self._latest]):
                continue
            names = [self._names.get(header, "") for header in self._headers]
            with unless_held(path), path.open("ab") as file:
                file.write(_lines([_cell(estimate.get(name)) for name in names] for estimate in new))
                file.flush()
                os.fsync(file.fileno())
                self._left, self._latest = (path, file.tell()), new[-1]["utc"]

    def show(self, present: Estimate | None, is_stale: bool) -> None:
        pass

    def close(self) -> None:
        self._left = None

    def _take_up(self, path: Path) -> None:
        """Make the file end in a whole row, and have each of our columns."""
        refuse_overwrite(path, _is_ours)
        whole = _whole_rows(path) if path.exists() else b""
        headers, *rows = _parsed(whole) or [[]]
        self._headers = [h for h in dict.fromkeys([*headers, *self._names]) if h not in _LAST_HEADERS] + _LAST_HEADERS
        if self._headers == headers:
            with unless_held(path):
                os.truncate(path, len(whole))
        else:
            by_header = (dict(zip(headers, row, strict=True)) for row in rows)
            widened = ([row.get(header) for header in self._headers] for row in by_header)
            with atomic(path) as scratch:
                scratch.write_bytes(codecs.BOM_UTF8 + _lines([self._headers]) + _lines(widened))
        self._latest = datetime.fromisoformat(rows[-1][-1]) if rows else datetime.min
        self._left = path, path.stat().st_size


def _is_ours(path: Path) -> bool:
    """One that a spreadsheet has saved in its own way is the user's."""
    try:
        headers, *rows = _parsed(_whole_rows(path))
        is_ours = headers[-2:] == _LAST_HEADERS and "in_domain" in headers
        return is_ours and all(len(row) == len(headers) and datetime.fromisoformat(row[-1]) for row in rows)
    except (ValueError, csv.Error):
        return False


def _whole_rows(path: Path) -> bytes:
    """Up to the last line break that is not within quotes."""
    content = path.read_bytes()
    end = content.rfind(b"\n")
    while content.count(b'"', 0, end + 1) % 2:
        end = content.rfind(b"\n", 0, end)
    return content[: end + 1]


def _parsed(content: bytes) -> list[list[str]]:
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator=os.linesep).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    return plain_text(value) if isinstance(value, str) else value
