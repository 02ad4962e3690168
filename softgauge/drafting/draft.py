"""Writing a recipe from what the user says and what the table shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import tomlkit
from jinja2 import Environment, PackageLoader

from softgauge.data.clock import minutes
from softgauge.drafting.ledger import for_demand
from softgauge.drafting.roles import Entries, column_entries
from softgauge.drafting.traps import without_traps
from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.loading import parse_toml
from softgauge.schemas.recipe import Recipe
from softgauge.spares.ledger import month_columns
from softgauge.tables.conversion import convert
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, Tables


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
    result_delay: float | None = None
    file: FileOptions = field(default_factory=FileOptions)


@dataclass(frozen=True)
class Draft:
    """A commented recipe that trains as it is. `remarks` say what was found in the table."""

    text: str
    recipe: Recipe
    remarks: list[str]


def draft_recipe(tables: Tables, wishes: Wishes) -> Draft:
    """It sets no ranges, since a sample cannot tell the possible."""
    roles = dict.fromkeys(wishes.ignore, "ignore") | dict.fromkeys(wishes.targets, "target")
    roles |= {name: role for role in ("time", "group", "series") if (name := getattr(wishes, role))}
    hoped_for = dict.fromkeys(roles, Column())
    source = tables.open(wishes.file, hoped_for)
    months = month_columns(source.headers, source.layout.date_order) if wishes.series else {}
    if months:  # the target and the time are then only names to give
        roles = {name: role for name, role in roles.items() if role not in ("target", "time")}
    headers = match_headers(source.headers, hoped_for)
    refuse_missing(roles, hoped_for, headers, source.headers, source.name)
    cells = source.cells().drop(columns=list(months))
    entries = column_entries(cells, source, {headers[name]: role for name, role in roles.items()})
    if months:
        entries |= {wishes.time or "month": {"role": "time"}} | {name: {} for name in wishes.targets}
    targets = {name: entries.pop(name) for name in dict.fromkeys(headers.get(t, t) for t in wishes.targets)}
    remarks: list[str] = []
    if wishes.series:
        targets = {name: entry | {"range": [0, math.inf]} for name, entry in targets.items()}
        entries = for_demand(entries, cells, None if months else cells[next(iter(targets))])
    else:
        entries, remarks = without_traps(entries, targets, cells, source, is_ordered=bool(wishes.time or wishes.lags))
    has_role = {entry.get("role") for entry in entries.values()}
    is_timed = bool(wishes.lags or wishes.series) or ((wishes.time or "time" in has_role) and "group" not in has_role)
    templates = Environment(loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True)
    templates.filters["toml"] = _toml
    text = templates.get_template("recipe.toml.jinja").render(
        name=wishes.name,
        file=wishes.file.model_dump(exclude_none=True),
        targets=targets,
        columns=entries,
        lags=wishes.lags,
        result_delay=wishes.result_delay,
        long_stop=_long_stop(entries, cells, source) if wishes.lags else None,
        demand=bool(wishes.series),
        split="time" if is_timed else "group" if "group" in has_role else "random",
    )
    return Draft(text, parse_toml(text, Recipe, "The recipe"), remarks)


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
