"""Looking back in a log: each moment's latest row, and each tag's latest value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import Unread

_ROUNDING = 1e-6  # minutes
_BLANKS_BETWEEN_CHANGES = 0.1


def latest_earlier(moments: pd.DataFrame, log: pd.DataFrame, recipe: Recipe, within: float) -> np.ndarray:
    """For each moment, the position of the latest row of the log at or before it, or -1 if none is near.

    Where both tables name a line or a unit, only its own rows count.
    """
    line = recipe.timeline if recipe.timeline in moments and recipe.timeline in log else None

    def placed(rows: pd.DataFrame, title: str) -> pd.DataFrame:
        columns = {"time": minutes(rows[recipe.named("time")]).astype(float), title: np.arange(len(rows))}
        columns |= {"line": as_keys(rows[line]).array} if line else {}
        return pd.DataFrame(columns).dropna().sort_values("time", kind="stable")

    by, tolerance = "line" if line else None, within + _ROUNDING
    pairs = pd.merge_asof(placed(moments, "moment"), placed(log, "row"), on="time", by=by, tolerance=tolerance)
    return pairs.set_index("moment")["row"].reindex(range(len(moments))).fillna(-1).to_numpy(int)


def latest_within(logged: np.ndarray, moments: np.ndarray, within: float) -> np.ndarray:
    """`latest_earlier` for one line's times, of which those of the log are in order."""
    latest = logged.searchsorted(moments, side="right") - 1
    return np.where(moments - np.append(logged, np.nan)[latest] <= within + _ROUNDING, latest, -1)


def carried(log: pd.DataFrame, spoiled: Mapping[str, pd.Index], recipe: Recipe) -> tuple[pd.DataFrame, list[str]]:
    """The log with each tag's latest value in its blanks, and the tags that are logged on change.

    A `spoiled` cell, such as Bad, is a gap that ends a value.
    """
    assert recipe.join
    tags = [name for name in log if recipe.columns[name].role == "input" and log[name].hasnans]
    if not tags:
        return log, []
    when = minutes(log[recipe.named("time")]).astype(float)
    line = pd.factorize(as_keys(log[recipe.timeline]))[0] if recipe.timeline in log else np.zeros(len(log))
    order = np.lexsort((when, line))
    when, line = when[order], line[order]
    is_entry = {name: (log[name].notna().to_numpy() | log.index.isin(spoiled.get(name, [])))[order] for name in tags}
    is_sparse, filled = _is_sparse(np.array(list(is_entry.values()))), {}
    found = [name for name, entries in is_entry.items() if is_sparse or _is_sparse(entries[None])]
    for name, entries in is_entry.items():
        latest, source = _latest_entries(when, entries, recipe.join.holds(name, name in found)), np.empty_like(order)
        source[order] = np.where(line == line[latest], order[latest], order)
        filled[name] = log[name].iloc[source].set_axis(log.index)
    return log.assign(**filled), found


class Entries:
    """`carried` for rows that come a few at a time. `latest` has the time and the value of each tag's last entry."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self.latest = recipe, dict[str, Any]()

    def carried(self, when: np.ndarray, values: dict[str, Any], unread: Sequence[Unread]) -> dict[str, Any]:
        recipe, join, now = self._recipe, self._recipe.join, when[-1]
        for name in recipe.inputs if join and join.by == "time" else ():
            if (cells := values.get(name)) is None:
                continue
            if len(cells) == 1 and (last := cells[0]) == last and last is not None:
                self.latest[name] = now, last
                continue
            assert join
            since, last = self.latest.get(name, (-np.inf, np.nan))
            times, cells = np.append(since, when), np.append(np.array([last], dtype=cells.dtype), cells)
            is_entry = pd.notna(cells)
            is_entry[[0, *(1 + row for own in unread if own.column == name for row in own.cells.index)]] = True
            column, filled = recipe.columns[name], cells[_latest_entries(times, is_entry, join.holds(name))]
            if column.type == "number":  # an impossible value is carried nowhere
                filled[~is_entry & column.is_impossible(filled)] = np.nan
            values[name], self.latest[name] = filled[1:], (times[is_entry][-1], cells[is_entry][-1])
        return values


def _latest_entries(when: np.ndarray, is_entry: np.ndarray, holds: float) -> np.ndarray:
    """For each row of a tag, that of its latest entry if this still holds, or else itself."""
    place = np.arange(len(when))
    latest = np.maximum.accumulate(np.where(is_entry, place, 0))
    with np.errstate(invalid="ignore"):
        return np.where(when - when[latest] <= holds + _ROUNDING, latest, place)


def as_keys(cells: pd.Series) -> pd.Series:
    """One file's 00123 or h-17 is the other's 123 or H-17."""
    return cells.astype("str").str.upper().str.replace(r"^0+(\d+)$", r"\1", regex=True)


def _is_sparse(is_entry: np.ndarray) -> bool:
    """Whether blanks come between the entries all along, and not in a few outages. It has a row for each tag."""
    return bool((is_entry[:, :-1] & ~is_entry[:, 1:]).sum() > _BLANKS_BETWEEN_CHANGES * is_entry.sum())
