"""Readings and results from a folder of exports, which may overlap, grow, be rewritten or be deleted."""

import time
from itertools import dropwhile, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from softgauge.links.contract import BATCH_ROWS, Batch, Wanted
from softgauge.links.folder import EARLIEST, LATEST, File, Folder
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.links import FolderLink
from softgauge.tables.arrival import QUIET_SECONDS


class FolderSource:
    def __init__(self, link: FolderLink, wanted: Wanted) -> None:
        self._link, self._wanted = link, wanted
        self._forget()

    def _forget(self) -> None:
        self._folder, self._after = Folder(self._link, self._wanted), EARLIEST
        self._files: list[File] = []
        self._held: dict[str, tuple[pd.Timestamp, Any]] = {}
        self._samples: dict[pd.Timestamp, list[dict[str, Any]]] = {}
        self._merged: set[File] = set()
        self._batch_of_results: Batch | None = None

    def read(self, after: np.datetime64 | None) -> Batch:
        since = EARLIEST if after is None else pd.Timestamp(after)
        if since < self._after:  # what lay before has been forgotten
            self._forget()
        self._after, before = since, self._files
        self._files = self._folder.files(since)
        if any(file.is_arriving for file in self._files) and not any(file.busy_since for file in before):
            time.sleep(QUIET_SECONDS)  # as a rule it is complete, and a job that only catches up would miss it
            self._files = self._folder.files(since)
        if any(file.is_held and not file.is_arriving for file in self._files):
            self._refuse_missing_tags()
        return self._results(since) if self._wanted.are_results else self._readings(since, before)

    def close(self) -> None:
        self._forget()

    def _readings(self, after: pd.Timestamp, before: list[File]) -> Batch:
        for file in (*before, *self._files):
            if file.tail and file.last <= after and file.busy_since is None:
                self._hold(file.last, file.tail)
                file.tail = {}
        end = min((_settled_until(file) for file in self._files), default=LATEST)
        due = [file for file in self._files if file.last > after and file.first < end and not file.is_arriving]
        pieces, times, has_more = {}, pd.DatetimeIndex([]), False
        for file in sorted(due, key=lambda file: file.first):
            if file.first >= end:
                break
            rows = self._folder.rows(file)
            start = rows.index.searchsorted(after, side="right")
            if file.is_held and start:
                self._hold(rows.index[start - 1], rows.iloc[start - 1].dropna().to_dict())
            pieces[file] = rows.iloc[start : rows.index.searchsorted(end)]
            if len(times := times.union(pieces[file].index.unique())) > BATCH_ROWS:
                end, has_more = times[BATCH_ROWS], True
        if times.empty:
            return self._batch(None)
        rows = pd.concat(pieces[file][pieces[file].index < end] for file in due if file in pieces)
        rows = rows.groupby(level=0).last().reindex(columns=self._names)  # the newest file that has a value
        if any(file.is_held for file in pieces):
            held = {name: value for name, (_, value) in self._held.items()}
            rows = rows.ffill().astype(object).fillna(held)
        return self._batch(rows, has_more)

    def _hold(self, instant: pd.Timestamp, cells: dict[str, Any]) -> None:
        for name, value in cells.items():
            if name not in self._held or self._held[name][0] <= instant:
                self._held[name] = instant, value

    def _results(self, after: pd.Timestamp) -> Batch:
        """Never whole, since a deleted file withdraws nothing. A withdrawn result comes as a blank."""
        files = [file for file in self._files if file.last > after and file.busy_since is None]
        fresh = list(dropwhile(self._merged.__contains__, files))
        for file in fresh:
            self._merge(self._folder.rows(file), after)
        self._merged = set(files)
        if fresh or not self._batch_of_results or min(self._samples, default=LATEST) <= after:
            self._samples = {at: self._samples[at] for at in sorted(self._samples) if at > after}
            times = pd.DatetimeIndex([at for at, repeats in self._samples.items() for _ in repeats])
            rows = [row for repeats in self._samples.values() for row in repeats]
            self._batch_of_results = self._batch(pd.DataFrame(rows, times, self._names))
        return self._batch_of_results

    def _merge(self, rows: pd.DataFrame, after: pd.Timestamp) -> None:
        """A file has the last word on its own columns, from its first time to its last."""
        blank = {name: None for name in rows if self._wanted.columns[name].type == "number"}
        first, last, later = rows.index[0], rows.index[-1], rows[rows.index > after]
        given: dict[pd.Timestamp, list[Any]] = {at: [] for at in self._samples if first <= at <= last}
        for at, row in zip(later.index, later.to_dict("records"), strict=True):
            given.setdefault(at, []).append(row)
        for at, repeats in given.items():
            pairs = zip_longest(self._samples.get(at, []), repeats)
            self._samples[at] = [(old or {}) | (new or blank) for old, new in pairs]

    def _refuse_missing_tags(self) -> None:
        if missing := [name for name in self._wanted.needed if name not in (self._wanted.time, *self._folder.columns)]:
            raise InputError(f"No file in {self._link.folder} has the tag {listed(missing)}.")

    @property
    def _names(self) -> list[str]:
        wanted = self._wanted
        return [
            name for name in wanted.columns if name != wanted.time and name in (*self._folder.columns, *wanted.needed)
        ]

    def _batch(self, rows: pd.DataFrame | None, has_more: bool = False) -> Batch:
        if rows is None:
            return Batch(np.array([], dtype="datetime64[us]"), {name: [] for name in self._names})
        cells: dict[str, Any] = {
            name: pd.to_datetime(own).to_numpy("datetime64[us]")
            if self._wanted.columns[name].type == "date"
            else own.astype(object).where(own.notna(), None).tolist()
            for name, own in rows.items()
        }
        return Batch(rows.index.to_numpy("datetime64[us]"), cells, has_more)


def _settled_until(file: File) -> pd.Timestamp:
    """The time from which a file that is still being written may yet add rows."""
    if file.busy_since is None:
        return LATEST
    is_told = file.last > EARLIEST and not file.is_newest_first
    if file.is_arriving:
        return file.first if is_told else EARLIEST
    return file.last if is_told else LATEST
