"""Readings and results that are sent in, and the present estimate that is asked for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from softgauge.data.logs import as_keys
from softgauge.links.contract import Batch, Estimate, Wanted
from softgauge.live.champions import Champion
from softgauge.live.gauge import Gauge, present, shown
from softgauge.live.setting import AHEAD, Setting, plants_zone
from softgauge.live.store import EVER, Result, Store, job_stores, now
from softgauge.model.intake import cells_of
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.tables.conversion import convert
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.readings import in_utc
from softgauge.workspace import Workspace

Rows = Sequence[Mapping[str, Any]]

_MOST_LINES = 100
_TRUSTED_SECONDS = 10  # a job may start afresh with another model or line


class Taken(Exception):
    """Another process writes this history."""


class Desk:
    """One model's. Where a live job runs the model, results go to that job and the estimate is the job's."""

    def __init__(self, champion: Champion) -> None:
        self._champion, self._lock = champion, Lock()
        self._gauges: dict[str | None, Gauge] = {}
        self._locks: dict[Path, FileLock] = {}
        self._about: dict[Path, tuple[str | None, str | None]] = {}
        self._asked = 0.0

    def take_readings(self, rows: Rows, line: str | None) -> list[Estimate]:
        """A row that is sent again gets the estimate that it got before."""
        with self._lock:
            if job := self._jobs(line):
                raise Taken(f"The live job {listed(job)} reads the plant for this model, so it takes no readings here.")
            gauge = self._gauge(line)
            setting, store = gauge.setting, gauge.store
            utc, cells = _columns(rows, setting.wanted[0], setting, gauge.last)
            times, first = np.unique(utc, return_index=True)
            for time in times[times <= gauge.last].tolist():
                if not store.estimates(time - 1, time):
                    late, last = setting.wall(time), setting.wall(gauge.last)
                    raise InputError(f"The readings of {late} are older than those of {last}. Send rows in time order.")
            if len(new := first[times > gauge.last]):
                del self._gauges[line]  # after an error it starts again from the store
                fresh = {name: [own[at] for at in new] for name, own in cells.items()}
                gauge.take(Batch(utc[new].astype("datetime64[us]"), fresh))
                gauge.forget(gauge.last)
                self._gauges[line] = gauge
            estimates = store.estimates(int(times[0]) - 1, int(times[-1]))
            return [shown(time, estimates[time], setting) for time in utc.tolist()]

    def take_results(self, rows: Rows, line: str | None, job: str | None) -> int:
        """A second result of one sampling time corrects the first, and a null withdraws it."""
        with self._kept(line, job) as (store, setting):
            recipe, results = setting.model.recipe, []
            for row in rows:
                [sampled], cells = _columns([row], setting.wanted[1], setting, EVER)
                if not (names := [name for name in recipe.targets if name in cells]):
                    raise InputError(f"A result needs {listed(recipe.targets)}, with null to withdraw it.")
                _refuse_impossible({name: cells[name] for name in names}, setting)
                [back] = cells.get(recipe.named("reported") or "", [None])
                reported = None if back is None else int(_instants([back], setting, EVER)[0])
                results += [Result(int(sampled), name, 0, cells[name][0], reported) for name in names]
            store.put_results(results, is_entered=True)
            return len(results)

    def estimate(self, line: str | None, job: str | None) -> Estimate | None:
        with self._kept(line, job) as (store, setting):
            estimate, is_stale = present(store, setting, store.fact("stale", setting.stale_after))
            return estimate and estimate | {"stale": is_stale}

    @contextmanager
    def _kept(self, line: str | None, job: str | None) -> Iterator[tuple[Store, Setting]]:
        jobs = self._jobs(line)
        if job and job not in jobs:
            raise InputError(f"No live job '{job}' runs this model.{did_you_mean(job, jobs)}")
        if not job and len(jobs) > 1:
            raise InputError(f"The live jobs {listed(jobs)} all run this model. Name one, as in ?job={min(jobs)}")
        if not jobs:
            self._setting(None, line)  # a wrong call makes no file
        with closing(Store(jobs[job or min(jobs)] if jobs else self._own_path(line))) as store:
            yield store, self._setting(store.fact("zone"), store.fact("line", line))

    def _jobs(self, line: str | None) -> dict[str, Path]:
        """The stores of the live jobs that run this model."""
        known = self._about if monotonic() < self._asked + _TRUSTED_SECONDS else {}
        about = {path: known.get(path) or _about(path) for path in job_stores().values()}
        self._about = {path: own for path, own in about.items() if own[0]}  # whole, since other threads read it
        self._asked = self._asked if known else monotonic()
        name = self._champion.name
        return {path.stem: path for path, (model, own) in about.items() if model == name and line in (None, own)}

    def _gauge(self, line: str | None) -> Gauge:
        gauge, reign = self._gauges.get(line), self._champion.reign
        if not (gauge and reign and gauge.setting.identity == reign.identity):
            setting, path = self._setting(None, line), self._own_path(line)
            try:
                self._locks.setdefault(path, FileLock(f"{path}.lock", timeout=0, thread_local=False)).acquire()
            except Timeout:
                raise Taken("Another `softgauge serve` keeps the history of this model.") from None
            gauge = self._gauges[line] = Gauge(gauge.store if gauge else Store(path), setting)
        return gauge

    def _setting(self, zone: str | None, line: str | None) -> Setting:
        reign = self._champion.reign or self._champion.refresh()
        return Setting(*reign, plants_zone(zone, reign.model.recipe), line, every=0)

    def _own_path(self, line: str | None) -> Path:
        folder = Workspace().folder("live", "served", self._champion.name)
        path = folder / f"line {quote(line or '', safe='')[:100]}.db"
        if not path.exists() and len(list(folder.glob("*.db"))) >= _MOST_LINES:
            raise InputError(f"A model keeps the history of {_MOST_LINES} lines at most.")
        return path


def _about(path: Path) -> tuple[str | None, str | None]:
    with closing(Store(path)) as store:
        return store.fact("model"), store.fact("line")


def _columns(rows: Rows, wanted: Wanted, setting: Setting, last: int) -> tuple[np.ndarray, dict[str, list]]:
    given = cells_of(rows)
    headers = match_headers(list(given), wanted.columns)
    refuse_missing([wanted.time], wanted.columns, headers, list(given), "The request")
    if not wanted.are_results:
        refuse_missing(wanted.needed, wanted.columns, headers, list(given), "The request", " Send null for a gap.")
    for group, line in setting.labels.items():
        if header := match_headers(list(given), {group: setting.model.recipe.columns.get(group, Column())}).get(group):
            named = pd.Series(given[header], dtype=object).dropna()
            if len(others := named[as_keys(named) != setting.line_key]):
                raise InputError(f"A row is of {group} '{others.iloc[0]}', not '{line}'. Send each line's rows apart.")
    cells = {name: given[header] for name, header in headers.items()}
    return _instants(cells.pop(wanted.time), setting, last), cells


def _instants(cells: list, setting: Setting, last: int) -> np.ndarray:
    """A time in the hour that autumn repeats is of its second pass once the first has gone by."""
    utc = np.empty(len(cells), np.int64)
    for at, cell in enumerate(cells):
        if not (moment := _moment(cell, setting.zone)):
            raise InputError(f"'{cell}' is no time. Send one such as 2026-01-31T08:00:00+01:00.")
        passes = [moment] if moment.tzinfo else [moment.replace(tzinfo=setting.tz, fold=fold) for fold in (0, 1)]
        first, *_, second = [round(own.timestamp() * 1e6) for own in passes * 2]
        last = utc[at] = second if first < last else first
        if last > now() + AHEAD:  # a reading would else shut out all before it
            raise InputError(f"'{cell}' is yet to come. A time without an offset is taken as one in {setting.zone}.")
    return utc


def _moment(cell: Any, zone: str) -> datetime | None:
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(cell)
    moment = in_utc([cell], zone)[0].item()
    return moment and moment.replace(tzinfo=UTC)


def _refuse_impossible(cells: dict[str, list], setting: Setting) -> None:
    targets = setting.model.recipe.targets
    for name, [value] in convert(cells, targets, setting.model.plants_clock).values.items():
        if cells[name][0] is not None and not np.isfinite(value):
            raise InputError(f"{name} '{cells[name][0]}' is not a number.")
        if targets[name].is_impossible(value):
            raise InputError(f"{name} {value:g} is {targets[name].out_of_range}.")
