"""Looking back in a log: each moment's latest row, and each tag's latest value."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.schemas.recipe import Recipe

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


def carried(log: pd.DataFrame, spoiled: Mapping[str, pd.Index], recipe: Recipe) -> pd.DataFrame:
    """The log with each tag's latest value in its blanks. A `spoiled` cell, such as Bad, is a gap that ends it.

    A tag that is logged on change holds until its next entry. Any other holds for the join's minutes.
    """
    assert recipe.join
    tags = [name for name in log if recipe.columns[name].role == "input" and log[name].hasnans]
    if not tags:
        return log
    when = minutes(log[recipe.named("time")]).astype(float)
    line = pd.factorize(as_keys(log[recipe.timeline]))[0] if recipe.timeline in log else np.zeros(len(log))
    order = np.lexsort((when, line))
    when, line, place = when[order], line[order], np.arange(len(log))
    is_entry = {name: (log[name].notna().to_numpy() | log.index.isin(spoiled.get(name, [])))[order] for name in tags}
    is_sparse, filled = _is_sparse(np.array(list(is_entry.values()))), {}
    for name, entries in is_entry.items():
        on_change = is_sparse or _is_sparse(entries[None]) if recipe.join.on_change is None else recipe.join.on_change
        latest = np.maximum.accumulate(np.where(entries, place, 0))
        is_near = when - when[latest] <= (np.inf if on_change else recipe.join.within_minutes + _ROUNDING)
        source = np.empty_like(order)
        source[order] = order[np.where(is_near & (line == line[latest]), latest, place)]
        filled[name] = log[name].iloc[source].set_axis(log.index)
    return log.assign(**filled)


def as_keys(cells: pd.Series) -> pd.Series:
    """One file's 00123 or h-17 is the other's 123 or H-17."""
    return cells.astype("str").str.upper().str.replace(r"^0+(\d+)$", r"\1", regex=True)


def _is_sparse(is_entry: np.ndarray) -> bool:
    """Whether blanks come between the entries all along, and not in a few outages. It has a row for each tag."""
    return bool((is_entry[:, :-1] & ~is_entry[:, 1:]).sum() > _BLANKS_BETWEEN_CHANGES * is_entry.sum())
