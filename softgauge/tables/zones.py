"""Offsets from UTC, as cells spell them or a time zone gives them."""

import re
from dataclasses import dataclass
from datetime import timezone, tzinfo
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softgauge.schemas.errors import InputError, listed

GIVE_ZONE = "Give the plant's zone, as in --timezone Europe/Berlin, or set `timezone` under [file] in the recipe."

_ZONED = (
    r"^(?P<time>.*(?:\d:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?|\dT\d{4,6}))\s*"
    r"(?P<zone>Z|(?:UTC|GMT)? ?[+-]\d\d?(?::?\d\d)?|[A-Z]{3,5})(?P<year> \d{4})?(?: ?\[.*\]| \(.*\)| [A-Z]{3,5})?$"
)
# Hours east of UTC. CST, IST and the like are left out, since each stands for several zones.
_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2,
    "EEST": 3, "SAST": 2, "MSK": 3, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11,
    "NZST": 12, "NZDT": 13, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_NO_OFFSET = np.timedelta64("NaT", "us")


@dataclass(frozen=True)
class Clock:
    """How a table's times stand to UTC, and to the clock on the plant's wall.

    Times inside never jump: all are at the one `offset` that the latest of them has. The wall's clock follows the
    `zone`, or else has each of `offsets` from its instant in `since`.
    """

    since: np.ndarray
    offsets: np.ndarray
    zone: tzinfo | None = None

    @classmethod
    def of(cls, instants: np.ndarray, offsets: np.ndarray, zone: tzinfo | None) -> Self:
        if zone:
            latest = instants.max(keepdims=True)
            return cls(latest, _wall(latest, zone) - latest, zone)
        order = np.argsort(instants, kind="stable")
        changes = order[np.append(True, offsets[order][1:] != offsets[order][:-1])]
        return cls(instants[changes], offsets[changes])

    @property
    def offset(self) -> np.timedelta64:
        return self.offsets[-1]

    @property
    def locality(self) -> tuple[bool, bool, int]:
        """Of two clocks, the plant's own is the greater in this. UTC is rather a server's."""
        is_local = bool(self.offsets.astype(int).any()) or str(self.zone or "UTC") != "UTC"
        return is_local, self.zone is not None, len(self.offsets)

    def zoned(self, times: np.ndarray) -> pd.DatetimeIndex:
        """The times as instants that know their zone, or else their latest offset."""
        zone = self.zone or timezone(pd.Timedelta(self.offset).to_pytimedelta())
        return pd.DatetimeIndex(times - self.offset, tz="UTC").tz_convert(zone)

    def shown(self, times: Any) -> np.ndarray:
        """The times as the plant's clock showed them."""
        instants = np.asarray(times) - self.offset
        if self.zone:
            return _wall(instants, self.zone)
        return instants + self.offsets[np.maximum(np.searchsorted(self.since, instants, side="right") - 1, 0)]


def split_offsets(text: pd.Series, zone: tzinfo | None) -> tuple[pd.Series, np.ndarray]:
    """The text without its offsets or zones' names, and the offset of each cell that tells one."""
    parts = pc.extract_regex(pa.array(text), _ZONED)
    if parts.null_count == len(text):
        return text, np.full(len(text), _NO_OFFSET)
    time, names, year = (pc.struct_field(parts, at).to_pandas().astype("str") for at in range(3))
    codes, distinct = pd.factorize(names)
    known = _HOURS | ({"CST": -6} if "CDT" in distinct else {})
    offsets = np.array([*(_offset(name, known) for name in distinct), _NO_OFFSET])
    if len(distinct) > 1 and np.isnat(offsets[:-1]).any() and not zone:
        raise InputError(f"The times are in {listed(distinct)}, whose offsets from UTC are not known. {GIVE_ZONE}")
    return (time + year).fillna(text), offsets[codes]


def on_one_clock(wall: np.ndarray, offsets: np.ndarray, zone: tzinfo | None) -> tuple[np.ndarray, Clock | None]:
    """Times that never jump, and their clock. Without offsets or a zone, they stay as they are and have none."""
    is_bare = np.isnat(offsets) & ~np.isnat(wall)
    instants = wall - offsets
    if zone and is_bare.any():
        instants[is_bare] = _instants(wall[is_bare], zone)
    if not (is_known := ~np.isnat(instants)).any():
        return instants if zone else wall, None
    if is_bare.any() and not zone:
        bare = pd.Timestamp(wall[is_bare][0])
        raise InputError(f"Some times have an offset from UTC, and others, such as {bare}, have none. {GIVE_ZONE}")
    clock = Clock.of(instants[is_known], offsets[is_known], zone)
    return instants + clock.offset, clock


def _offset(name: str, known: dict[str, float]) -> np.timedelta64:
    hours = known.get(name)
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", name):
        hours = int(f"{found[1]}1") * (int(found[2]) + int(found[3] or 0) / 60)
    return _NO_OFFSET if hours is None else np.timedelta64(round(hours * 3.6e9), "us")


def _wall(instants: np.ndarray, zone: tzinfo) -> np.ndarray:
    return pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()


def _instants(wall: np.ndarray, zone: tzinfo) -> np.ndarray:
    """The hour that autumn repeats is taken in the order of the file. The one that spring skips is no time."""
    first, second = (
        pd.DatetimeIndex(wall).tz_localize(zone, np.full(len(wall), flag), "NaT").tz_convert(None).to_numpy()
        for flag in (True, False)
    )
    instants, later = np.minimum(first, second), np.maximum(first, second)
    if len(twice := np.flatnonzero(instants < later)):
        is_newest_first = (wall[1:] < wall[:-1]).sum() > (wall[1:] > wall[:-1]).sum()
        rows_a_time = np.quantile(np.unique(wall, return_counts=True)[1], 0.5, method="lower")
        is_apart = (np.diff(twice) > 1) | (np.abs(np.diff(wall[twice])) > np.timedelta64(1, "D"))
        for run in np.split(twice, np.flatnonzero(is_apart) + 1):
            rows = run[::-1] if is_newest_first else run
            again = rows[is_second_pass(pd.Series(wall[rows]), rows_a_time)]
            instants[again] = later[again]
    return instants


def is_second_pass(times: pd.Series, rows_a_time: float) -> np.ndarray:
    """From where the clock steps back. An hourly log's does not, but has the hour once more than usual."""
    has_stepped_back = (times < times.shift()).cummax()
    return (has_stepped_back if has_stepped_back.any() else times.groupby(times).cumcount() >= rows_a_time).to_numpy()
