"""The roles of a demand table's columns."""

import pandas as pd

from softgauge.drafting.roles import Entries
from softgauge.schemas.errors import InputError
from softgauge.spares.catalogue import role_of
from softgauge.spares.layouts import dates_of


def for_demand(entries: Entries, cells: pd.DataFrame, amounts: pd.Series | None) -> Entries:
    """In a ledger, a value that comes only with an issue, such as its cost, would give the issue away."""
    series, time = (next((n for n, e in entries.items() if e.get("role") == role), None) for role in ("series", "time"))
    others = (name for name in entries if name != series and entries[name].get("role") != "ignore")
    if not (time := time or next((name for name in others if dates_of(cells[name]) is not None), None)):
        raise InputError("A demand table needs a column a month, or a column of dates. Name that with --time.")
    if time in cells and dates_of(cells[time]) is not None:
        entries = entries | {time: {"role": "time"}}
    drafted: Entries = {}
    for name, entry in entries.items():
        role = role_of(name)
        if entry.get("role") in ("series", "time", "ignore"):
            drafted[name] = entry
        elif role and role not in [own.get("role") for own in drafted.values()]:
            is_spelled = role in ("price", "on_order") and (entry.get("role") or entry.get("type"))  # as '£6.75'
            drafted[name] = {"role": role, "optional": True} | ({"type": "text"} if is_spelled else {})
        elif entry.get("role") or entry.get("type") or not _is_driver(cells, name, series, time, amounts):
            drafted[name] = {"role": "ignore"}
        else:
            drafted[name] = entry
    return drafted


def _is_driver(cells: pd.DataFrame, name: str, series: str | None, time: str, amounts: pd.Series | None) -> bool:
    if amounts is None:
        return True
    values, is_zero = cells[name], pd.to_numeric(amounts, errors="coerce") == 0
    if is_zero.any():
        is_empty = values.isna() | (pd.to_numeric(values, errors="coerce") == 0)
        return bool(is_empty[is_zero].mean() < 0.9 or is_empty[~is_zero].mean() > 0.5)
    is_shared = cells[time].nunique() < len(cells) / 2 and values.groupby(cells[time]).nunique().max() <= 1
    return bool(is_shared or values.groupby(cells[series]).nunique().max() <= 1)
