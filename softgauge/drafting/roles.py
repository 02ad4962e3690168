"""Finding each column's role from its header and its cells."""

import re
from typing import Any

import pandas as pd

from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError
from softgauge.tables.dates import counts_steps
from softgauge.tables.inference import infer_column, is_counter
from softgauge.tables.source import Source

_ID_ENDINGS = r"(?i)(?:.*[\s_])?(?:id|no\.?|serial)|.*(?:编号|序号)|unnamed: \d+"

_LATER_TIMES = r"(?i)report|result|approv|complet|receiv|enter|releas|analy[sz]ed|报告"

Entries = dict[str, dict[str, Any]]


def named(entries: Entries, role: str) -> str | None:
    return next((name for name, entry in entries.items() if entry.get("role") == role), None)


def column_entries(cells: pd.DataFrame, source: Source, roles: dict[str, str]) -> Entries:
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in cells}
    dates = [header for header, column in columns.items() if column.type == "date" and header not in roles]
    if dates and "time" not in roles.values():  # a random split would flatter a table in time order
        roles = roles | {min(dates, key=lambda header: bool(re.search(_LATER_TIMES, header))): "time"}
    entries = {}
    for header, column in columns.items():
        role = roles.get(header) or _likely_role(cells[header], column)
        if role == "target" and column.type != "number":
            raise InputError(f"The target '{header}' must hold numbers, not '{cells[header].dropna().iloc[0]}'.")
        entry = {} if role in ("input", "target") else {"role": role}
        if (role, column.type) == ("input", "text") or (role in ("time", "reported") and counts_steps(cells[header])):
            entry["type"] = column.type
        entries[header] = entry | ({"unit": column.unit} if column.unit and column.type == "number" else {})
    return entries


def _likely_role(cells: pd.Series, column: Column) -> str:
    filled, distinct = cells.count(), cells.nunique()
    if not filled or (cells.name == "origin" and cells.iloc[0] == "simulated"):
        return "ignore"
    if column.type == "number":
        is_key = distinct > 0.98 * filled and cells.dropna().astype("str").str.fullmatch(r"\s*\d+(\.0)?\s*").all()
        is_named_as_id = is_key and re.fullmatch(_ID_ENDINGS, str(cells.name))
        return "id" if is_counter(cells) or is_named_as_id else "input"
    return "id" if column.type == "date" or distinct > max(5, filled / 2) else "input"
