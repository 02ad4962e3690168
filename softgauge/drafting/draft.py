"""Finding each column's role, and writing the recipe."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit
from jinja2 import Environment, PackageLoader

from softgauge.features.lags import minutes
from softgauge.features.ledger import month_columns
from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import parse_toml
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import convert
from softgauge.tables.dates import counts_steps
from softgauge.tables.inference import infer_column
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, open_table
from softgauge.tables.validation import is_counter

_ID_ENDINGS = r"(?i)(?:.*[\s_])?(?:id|no\.?|serial)|.*(?:编号|序号)|unnamed: \d+"

_ORDERING = {"lead_time": r"(?i)lead.?time.*|提前期", "stock": r"(?i)(stock|on.?hand|stock.on.hand|库存量?)"}

Entries = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Wishes:
    """What the user says about the table."""

    name: str
    targets: Sequence[str]
    time: str | None = None
    group: str | None = None
    series: str | None = None
    ignore: Sequence[str] = ()
    lags: int | None = None
    file: FileOptions = field(default_factory=FileOptions)


def draft_recipe(data: Path, wishes: Wishes) -> tuple[str, Recipe]:
    """A commented recipe that trains as it is. It sets no ranges, since a sample cannot tell the possible."""
    roles = dict.fromkeys(wishes.ignore, "ignore") | dict.fromkeys(wishes.targets, "target")
    roles |= {name: role for role in ("time", "group", "series") if (name := getattr(wishes, role))}
    hoped_for = dict.fromkeys(roles, Column())
    source = open_table(data, wishes.file, hoped_for)
    months = month_columns(source.headers, source.layout.date_order) if wishes.series else {}
    if months:  # the target and the time are then only names to give
        roles = {name: role for name, role in roles.items() if role not in ("target", "time")}
    headers = match_headers(source.headers, hoped_for)
    refuse_missing(roles, hoped_for, headers, source.headers, data.name)
    cells = source.cells().drop(columns=list(months))
    entries = _entries(cells, source, {headers[name]: role for name, role in roles.items()})
    if months:
        entries |= {wishes.time or "month": {"role": "time"}} | {name: {} for name in wishes.targets}
    targets = {name: entries.pop(name) for name in dict.fromkeys(headers.get(t, t) for t in wishes.targets)}
    if wishes.series:
        targets = {name: entry | {"range": [0, math.inf]} for name, entry in targets.items()}
        entries = _for_demand(entries, cells, None if months else cells[next(iter(targets))])
    has_role = {entry.get("role") for entry in entries.values()}
    is_timed = bool(wishes.lags or wishes.series) or ("time" in has_role and "group" not in has_role)
    templates = Environment(loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True)
    templates.filters["toml"] = _toml
    text = templates.get_template("recipe.toml.jinja").render(
        name=wishes.name,
        file=wishes.file.model_dump(exclude_none=True),
        targets=targets,
        columns=entries,
        lags=wishes.lags,
        long_stop=_long_stop(entries, cells, source) if wishes.lags else None,
        demand=bool(wishes.series),
        split="time" if is_timed else "group" if "group" in has_role else "random",
    )
    return text, parse_toml(text, Recipe, "The recipe")


def _entries(cells: pd.DataFrame, source: Source, roles: dict[str, str]) -> Entries:
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in cells}
    dates = [header for header, column in columns.items() if column.type == "date" and header not in roles]
    if dates and "time" not in roles.values():  # a random split would flatter a table in time order
        roles = roles | {dates[0]: "time"}
    entries = {}
    for header, column in columns.items():
        role = roles.get(header) or _likely_role(cells[header], column)
        if role == "target" and column.type != "number":
            raise InputError(
                f"The target '{header}' must hold numbers, not '{cells[header].dropna().iloc[0]}'."
            )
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
        is_key = (
            distinct > 0.98 * filled and cells.dropna().astype("str").str.fullmatch(r"\s*\d+(\.0)?\s*").all()
        )
        is_named_as_id = is_key and re.fullmatch(_ID_ENDINGS, str(cells.name))
        return "id" if is_counter(cells) or is_named_as_id else "input"
    return "id" if column.type == "date" or distinct > max(5, filled / 2) else "input"


def _for_demand(entries: Entries, cells: pd.DataFrame, amounts: pd.Series | None) -> Entries:
    """In a ledger, a value that comes only with an issue, such as its cost, would give the issue away."""
    series, time = (
        next((n for n, e in entries.items() if e.get("role") == role), None) for role in ("series", "time")
    )
    if time is None:
        raise InputError(
            "A demand table needs a column a month, or a column of dates. Name that with --time."
        )
    is_ledger = amounts is not None and not (pd.to_numeric(amounts, errors="coerce") == 0).any()
    drafted = {}
    for name, entry in entries.items():
        role = next((role for role, pattern in _ORDERING.items() if re.fullmatch(pattern, name)), None)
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


def _long_stop(entries: Entries, cells: pd.DataFrame, source: Source) -> float | None:
    """Thirty usual steps without a row."""
    for name, entry in entries.items():
        if entry.get("role") == "time":
            times = convert({name: cells[name]}, {name: Column(**entry)}, source.layout).values[name]
            return float(f"{30 * np.nanmedian(np.diff(np.unique(minutes(times)))):.3g}")
    return None


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return tomlkit.item(value).as_string()
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }" if value else "{}"
