"""The roles of a demand table's columns."""

import pandas as pd

from softgauge.drafting.roles import Entries
from softgauge.schemas.errors import InputError
from softgauge.spares.catalogue import ORDERING
from softgauge.tables.matching import recogniser


def for_demand(entries: Entries, cells: pd.DataFrame, amounts: pd.Series | None) -> Entries:
    """In a ledger, a value that comes only with an issue, such as its cost, would give the issue away."""
    series, time = (next((n for n, e in entries.items() if e.get("role") == role), None) for role in ("series", "time"))
    if time is None:
        raise InputError("A demand table needs a column a month, or a column of dates. Name that with --time.")
    is_ledger = amounts is not None and not (pd.to_numeric(amounts, errors="coerce") == 0).any()
    drafted = {}
    for name, entry in entries.items():
        role = next((column.role for key, column in ORDERING.items() if recogniser({key: column})(name)), None)
        if entry.get("role") in ("series", "time", "ignore"):
            drafted[name] = entry
        elif role:
            drafted[name] = {"role": role, "optional": True}
        elif (
            entry.get("role")
            or entry.get("type")
            or (is_ledger and not _is_driver(cells[name], cells[series], cells[time]))
        ):
            drafted[name] = {"role": "ignore"}
        else:
            drafted[name] = entry
    return drafted


def _is_driver(cells: pd.Series, series: pd.Series, time: pd.Series) -> bool:
    is_shared = time.nunique() < len(time) / 2 and cells.groupby(time).nunique().max() <= 1
    return bool(is_shared or cells.groupby(series).nunique().max() <= 1)
