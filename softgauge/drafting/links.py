"""Finding what ties a laboratory's table to another: a key, the time, or the position."""

import re
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from softgauge.data.clock import minutes
from softgauge.data.logs import as_keys
from softgauge.drafting.roles import Entries, named
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError
from softgauge.tables.conversion import as_text, convert
from softgauge.tables.matching import match_headers
from softgauge.tables.source import Source

_POSITION = {
    "x": Column(aliases=["easting", "east", "x坐标", "x coordinate"]),
    "y": Column(aliases=["northing", "north", "y坐标", "y coordinate"]),
}
_NAMED_AS_KEY = r"(?i).*(?:heat|batch|coil|lot|charge|cast|slab|sample|order|serial|schmelze|[炉批卷样]).*"
_NUMBERS_ROWS = r"(?i)unnamed.*|column_\d+|index|row.*|n[or]?\.?|#|序号"
_MOST_LINES = 50


@dataclass(frozen=True)
class Sheet:
    """A table with the roles that its columns would have on their own."""

    source: Source
    cells: pd.DataFrame
    entries: Entries

    @property
    def title(self) -> str:
        sheet = self.source.layout.sheet
        return f"the sheet '{sheet}' of {self.source.name}" if sheet else self.source.name

    def values(self, header: str, **entry: Any) -> np.ndarray:
        column = Column(**entry or self.entries[header])
        return convert({header: self.cells[header]}, {header: column}, self.source.layout).values[header]

    def keys(self, header: str) -> pd.Series:
        return as_keys(pd.Series(as_text(self.cells[header]))).dropna()


@dataclass(frozen=True)
class Link:
    """`join` has the recipe's keys, and `shared` the role of each pair of headers, the laboratory's first."""

    join: dict[str, Any]
    shared: dict[tuple[str, str], str]
    words: str
    further: Entries = field(default_factory=dict)
    doubt: str = ""


def find_link(lab: Sheet, other: Sheet) -> Link | None:
    """A key is exact, so it goes first. A dense log has no key with a row each, and so is joined by time."""
    return _by_key(lab, other, is_sure=True) or _by_time(lab, other) or _by_position(lab, other) or _by_key(lab, other)


def same_headers(lab: Sheet, other: Sheet) -> dict[str, str]:
    return match_headers(list(other.entries), dict.fromkeys(lab.entries, Column()))


def _by_key(lab: Sheet, other: Sheet, is_sure: bool = False) -> Link | None:
    """Any two tables that count from 1 share their numbers, so those are a key only by their header."""
    alike, shares = same_headers(lab, other), {}
    theirs = {h: keys for h in _naming(other) if (keys := other.keys(h)).nunique() > 0.9 * len(other.cells)}
    ours = {header: lab.keys(header) for header in _naming(lab)} if theirs else {}
    for (own, wanted), (header, keys) in product(ours.items(), theirs.items()):
        is_alike, is_numbered = alike.get(own) == header, keys.str.isdigit().all()
        is_named = all(re.fullmatch(_NAMED_AS_KEY, name) for name in (own, header))
        is_telling = not is_numbered or (is_alike and keys.str.len().min() > 2)
        is_likely = is_named or is_telling or (not is_sure and (is_alike or keys.str.len().min() > 3))
        if is_likely and wanted.nunique() > 1 and not (is_numbered and _are_far_apart(lab, wanted, other, keys)):
            shares[own, header] = (wanted.isin(keys).mean(), is_alike)
    if not shares or max(shares.values())[0] < 0.5:
        return None
    pair = max(shares, key=shares.__getitem__)
    role = "group" if "group" in (lab.entries[pair[0]].get("role"), other.entries[pair[1]].get("role")) else "id"
    return Link({"by": "key", "key": pair[0]}, {pair: role}, f"the key {_both(pair)}")


def _are_far_apart(lab: Sheet, wanted: pd.Series, other: Sheet, keys: pd.Series) -> bool:
    """Whether rows with equal numbers have quite different times, as where each table numbers its own."""
    own, theirs = named(lab.entries, "time"), named(other.entries, "time")
    if not (own and theirs):
        return False
    sampled, logged = (pd.Series(minutes(sheet.values(time))) for sheet, time in ((lab, own), (other, theirs)))
    delays = sampled - wanted.map(logged.groupby(keys).first())
    spread = (delays - delays.median()).abs().median()
    return bool(spread > 0.1 * (sampled.max() - sampled.min()))


def _naming(sheet: Sheet) -> list[str]:
    """The columns of text or of whole numbers."""
    return [
        header
        for header, entry in sheet.entries.items()
        if entry.get("role") not in ("target", "ignore")
        and (entry.get("role") != "time" or entry.get("type"))
        and not re.fullmatch(_NUMBERS_ROWS, header)
        and not sheet.cells[header]
        .head(200)
        .astype("str")
        .str.contains(r"^\s*-?\d+[.,]\d*[1-9]|\d:\d\d|^\d{4}-\d\d-\d\d$")
        .any()
    ]


def _by_time(lab: Sheet, log: Sheet) -> Link | None:
    own, theirs = named(lab.entries, "time"), named(log.entries, "time")
    if not (own and theirs):
        return None
    times, shared, words = minutes(log.values(theirs)), {(own, theirs): "time"}, f"the time {_both((own, theirs))}"
    lines = np.zeros(len(times))
    worded = [header for header in _naming(log) if not log.keys(header).head(200).str.fullmatch(r"[-\d.,]+").any()]
    for pair in [*same_headers(lab, log).items(), *product(_naming(lab), worded)]:
        if _names_lines(lab, log, pair, times):
            shared[pair], words = "group", f"{words} and by {_both(pair)}"
            lines = pd.factorize(log.cells[pair[1]])[0]
            break
    moments = pd.DataFrame({"line": lines, "time": times}).dropna().drop_duplicates().sort_values("time")
    if not len(steps := moments.groupby("line")["time"].diff().dropna()):
        return None
    is_even = np.isclose(steps, steps.median(), rtol=0.2).mean() > 0.8  # a log that is written on change is not
    within = float(f"{2 * steps.quantile(0.5 if is_even else 0.95, interpolation='lower'):.3g}")
    doubt = " Its rows share their times, and the last of each counts. If it holds several lines, give --group."
    is_doubled = len(moments) < 0.7 * len(times) and log.cells.notna().mean(axis=None) > 0.9
    return Link({"by": "time", "within_minutes": within}, shared, words, doubt=doubt * bool(is_doubled))


def _names_lines(lab: Sheet, log: Sheet, pair: tuple[str, str], times: np.ndarray) -> bool:
    """Whether the user says so, or the log goes back and forth between a few values that the laboratory has too."""
    roles = lab.entries[pair[0]].get("role"), log.entries[pair[1]].get("role")
    if {"time", "target", "ignore"} & set(roles) or roles == ("group", "group"):
        return roles == ("group", "group")
    lines = log.keys(pair[1])
    in_order = lines.iloc[np.argsort(times[lines.index], kind="stable")]
    is_few = 1 < lines.nunique() <= min(_MOST_LINES, len(lines) / 5) and pair[1] in _naming(log)
    is_side_by_side = (in_order != in_order.shift()).mean() > 0.25
    return bool(is_few and is_side_by_side and lab.keys(pair[0]).isin(lines).mean() > 0.5)


def _by_position(lab: Sheet, grid: Sheet) -> Link | None:
    own, theirs = (
        match_headers([h for h, entry in sheet.entries.items() if entry.get("role") != "target"], _POSITION)
        for sheet in (lab, grid)
    )
    if len(own) < 2 or len(theirs) < 2:
        return None
    names = [h for h, entry in lab.entries.items() if entry.get("role") == "id" and h not in own.values()]
    if not (site := named(lab.entries, "group") or next(iter(names), None)):
        raise InputError(f"A join by position needs a column that names each site of {lab.title}. Give it as --group.")
    points = pd.DataFrame({h: grid.values(h, type="number") for h in theirs.values()}).dropna().drop_duplicates()
    spacing = np.median(KDTree(points).query(points, k=2)[0][:, 1])
    shared = {(own[axis], theirs[axis]): axis for axis in _POSITION}
    join = {"by": "position", "radius": float(f"{1.5 * spacing:.3g}")}
    return Link(join, shared, f"the position {' and '.join(map(_both, shared))}", {site: {"role": "group"}})


def _both(pair: tuple[str, str]) -> str:
    return " = ".join(f"'{header}'" for header in dict.fromkeys(pair))
