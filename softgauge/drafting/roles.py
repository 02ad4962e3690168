"""Finding each column's role from its header and its cells."""

import re
from typing import Any

import pandas as pd

from softgauge.schemas.columns import ORDERING, Column
from softgauge.schemas.errors import InputError
from softgauge.tables.dates import counts_steps
from softgauge.tables.inference import infer_column, is_counter
from softgauge.tables.matching import recogniser
from softgauge.tables.source import Source

_ID_ENDINGS = r"(?i)(?:.*[\s_])?(?:id|no\.?|serial)|.*(?:编号|序号)|unnamed: \d+"


Entries = dict[str, dict[str, Any]]


def column_entries(cells: pd.DataFrame, source: Source, roles: dict[str, str]) -> Entries:
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in cells}
    dates = [header for header, column in columns.items() if column.type == "date" and header not in roles]
    if dates and "time" not in roles.values():  # a random split would flatter a table in time order
        roles = roles | {dates[0]: "time"}
    entries = {}
    for header, column in columns.items():
        role = roles.get(header) or _likely_role(cells[header], column)
        if role == "target" and column.type != "number":
            raise InputError(f"The target '{header}' must hold numbers, not '{cells[header].dropna().iloc[0]}'.")
        entry = {} if role in ("input", "target") else {"role": role}
        if (role, column.type) == ("input", "text") or (role == "time" and counts_steps(cells[header])):
            entry["type"] = column.type
        entries[header] = entry | ({"unit": column.unit} if column.unit and column.type == "number" else {})
    return entries


def _likely_role(cells: pd.Series, column: Column) -> str:
    filled, distinct = cells.count(), cells.nunique()
    if not filled:
        return "ignore"
    if column.type == "number":
        is_key = distinct > 0.98 * filled and cells.dropna().astype("str").str.fullmatch(r"\s*\d+(\.0)?\s*").all()
        is_named_as_id = is_key and re.fullmatch(_ID_ENDINGS, str(cells.name))
        return "id" if is_counter(cells) or is_named_as_id else "input"
    return "id" if column.type == "date" or distinct > max(5, filled / 2) else "input"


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
