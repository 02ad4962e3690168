"""What a folder of exports holds: each file's span of time, and the rows of those that are due next."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from softgauge.links.contract import Wanted
from softgauge.links.export import read_export
from softgauge.schemas.errors import InputError
from softgauge.schemas.links import FolderLink
from softgauge.tables.arrival import PATIENCE_SECONDS, QUIET_SECONDS, seconds_quiet, tables_in

EARLIEST, LATEST = pd.Timestamp("1800-01-01").as_unit("us"), pd.Timestamp("2200-01-01").as_unit("us")
_KEPT_CELLS = 500_000


@dataclass(eq=False)
class File:
    """`tail` has the last values of a file that holds its values. `rows` are dropped when there is no room."""

    path: Path
    state: tuple[int, int]
    busy_since: float | None = None
    problem: Exception | None = None
    first: pd.Timestamp = LATEST
    last: pd.Timestamp = EARLIEST
    digest: int = 0
    is_held: bool = False
    is_second_pass: bool = False
    is_newest_first: bool = False
    rows: pd.DataFrame | None = None
    tail: dict[str, Any] = field(default_factory=dict)

    @property
    def is_arriving(self) -> bool:
        """One that is written to without a pause, as by a logger, is not waited for for ever."""
        return self.busy_since is not None and time.monotonic() - self.busy_since < PATIENCE_SECONDS


class Folder:
    def __init__(self, link: FolderLink, wanted: Wanted) -> None:
        self._link, self._wanted = link, wanted
        self._files: dict[Path, File] = {}
        self.columns: set[str] = set()

    def files(self, after: pd.Timestamp) -> list[File]:
        """From the oldest to the newest. A file that has not changed is the same object."""
        states = {}
        for path in tables_in(self._link.folder):
            with suppress(FileNotFoundError):
                states[path] = _state(path)
        for path in sorted(states, key=lambda path: (states[path][0], path.name)):
            file = old = self._files.get(path)
            if not file or file.state != states[path] or isinstance(file.problem, OSError):  # a lock may pass
                file = self._files[path] = self._surveyed(File(path, states[path]))
                self._make_room(after)
            is_new = file is not old and not (old and old.state == file.state)
            if seconds_quiet(file.state[0] / 1e9) < QUIET_SECONDS or (is_new and _has_changed(file)):
                file.busy_since = (old and old.busy_since) or time.monotonic()
                continue
            if file.problem and (is_new or (old and old.busy_since)):
                logging.getLogger("softgauge.live").warning(f"{path} is passed over: {file.problem}")
            file.busy_since = None
        self._files = {path: self._files[path] for path in states}
        self._make_room(after)
        files = sorted(self._files.values(), key=lambda file: (file.state[0], file.path.name))
        if files and all(file.problem and not file.is_arriving for file in files):
            raise InputError(f"No file in {self._link.folder} can be read. {files[-1].problem}")
        return files

    def rows(self, file: File) -> pd.DataFrame:
        if file.rows is None:
            export = read_export(file.path, self._link.file, self._wanted)
            if _has_changed(file):
                raise InputError(f"{file.path.name} changed while it was being read.")
            file.rows = (export.in_second_pass() if file.is_second_pass else export).rows
        return file.rows

    def _surveyed(self, file: File) -> File:
        try:
            export = read_export(file.path, self._link.file, self._wanted)
        except Exception as error:  # whatever one file holds, the others must be read
            file.problem = error.with_traceback(None)
            return file
        self.columns.update(export.rows)
        # A laboratory's files come in any order, so they say nothing about one another's hour.
        ends = ((other.last, other.digest) for other in self._files.values() if other.last > EARLIEST)
        if not self._wanted.are_results and export.is_second_pass(pd.Timestamp(file.state[0]), ends):
            export, file.is_second_pass = export.in_second_pass(), True
        if len(rows := export.rows):
            file.rows, file.first, (file.last, file.digest) = rows, rows.index[0], export.end
            file.is_held, file.is_newest_first = export.is_held, export.is_newest_first
            file.tail = rows.iloc[-1].dropna().to_dict() if export.is_held else {}
        return file

    def _make_room(self, after: pd.Timestamp) -> None:
        cells = 0
        for file in sorted((file for file in self._files.values() if file.rows is not None), key=lambda f: f.first):
            if file.last <= after or cells > _KEPT_CELLS:
                file.rows = None
            cells += 0 if file.rows is None else max(file.rows.size, 1000)


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _has_changed(file: File) -> bool:
    try:
        return _state(file.path) != file.state
    except FileNotFoundError:
        return True
