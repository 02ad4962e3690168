"""Writing a recipe from what the user says and what the table shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tomlkit
from jinja2 import Environment, PackageLoader

from softgauge.data.clock import minutes
from softgauge.data.loading import load_samples, refuse_mostly_bad
from softgauge.data.screening import leak_sentence
from softgauge.drafting.joining import draft_join, other_sheets
from softgauge.drafting.ledger import for_demand
from softgauge.drafting.links import Sheet
from softgauge.drafting.roles import Entries, column_entries, named
from softgauge.drafting.traps import without_traps
from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import parse_toml
from softgauge.schemas.recipe import Recipe
from softgauge.spares.layouts import open_ledger
from softgauge.spares.ledger import month_columns
from softgauge.statistics.leaks import certain_leaks
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Tables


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
    reported: str | None = None


@dataclass(frozen=True)
class Draft:
    """A commented recipe that trains as it is. `remarks` say what was found in the table."""

    text: str
    recipe: Recipe
    remarks: list[str]


def draft_recipe(tables: Tables, wishes: Wishes) -> Draft:
    """It sets no ranges, since a sample cannot tell the possible."""
    roles = dict.fromkeys(wishes.ignore, "ignore") | dict.fromkeys(wishes.targets, "target")
    roles |= {name: role for role in ("time", "group", "series", "reported") if (name := getattr(wishes, role))}
    return _of_two(tables, wishes, roles) if tables.others else _of_one(tables, wishes, roles)


def _of_one(tables: Tables, wishes: Wishes, roles: dict[str, str]) -> Draft:
    hoped_for = dict.fromkeys(roles, Column())
    source = open_ledger(tables, wishes.file, hoped_for) if wishes.series else tables.open(wishes.file, hoped_for)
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
        remarks += other_sheets(Sheet(source, cells, entries), wishes.file)
    time = named(entries, "time")
    long_stop = _long_stop(Sheet(source, cells, entries).values(time)) if wishes.lags and time else None
    return _written(wishes, entries, targets, remarks, long_stop=long_stop)


def _of_two(tables: Tables, wishes: Wishes, roles: dict[str, str]) -> Draft:
    """Leaks, and how often the target is measured, show only once the tables are joined."""
    if wishes.series:
        raise InputError("A demand recipe is drafted from one table. For two, copy the recipe 'spares-demand'.")
    found = draft_join(tables, roles, wishes.file)
    wishes, entries, remarks = replace(wishes, file=found.lab_options), found.columns, found.remarks
    recipe = _written(wishes, entries, found.targets, remarks, found.join).recipe
    rows = load_samples(recipe, tables, refuse_mostly_bad).kept
    leaks = {leak: name for name in recipe.targets for leak in certain_leaks(rows[recipe.number_inputs], rows[name])}
    if leaks and len(leaks) < len(recipe.inputs):
        entries, remarks = entries | {name: {"role": "ignore"} for name in leaks}, [*remarks, leak_sentence(leaks)]
    time = recipe.named("time")
    long_stop = _long_stop(rows[time]) if wishes.lags and time else None
    return _written(wishes, entries, found.targets, remarks, found.join, long_stop)


def _written(
    wishes: Wishes,
    entries: Entries,
    targets: Entries,
    remarks: list[str],
    join: dict[str, Any] | None = None,
    long_stop: float | None = None,
) -> Draft:
    has_group = bool(named(entries, "group"))
    has_log = bool(join and join["by"] == "time")
    lags = wishes.lags or int(has_log or wishes.result_delay is not None or bool(wishes.reported))
    needs_order = lags or wishes.series
    is_timed = needs_order or ((wishes.time or named(entries, "time")) and not has_group)
    templates = Environment(loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True)
    templates.filters["toml"] = _toml
    text = templates.get_template("recipe.toml.jinja").render(
        name=wishes.name,
        file=wishes.file.model_dump(exclude_none=True),
        targets=targets,
        columns=entries,
        join=join,
        lags=lags,
        has_log=has_log,
        result_delay=wishes.result_delay,
        long_stop=long_stop,
        demand=bool(wishes.series),
        split="time" if is_timed else "group" if has_group else "random",
    )
    return Draft(text, parse_toml(text, Recipe, "The recipe"), remarks)


def _long_stop(times: Any) -> float:
    """Thirty usual steps without a row."""
    return float(f"{30 * np.nanmedian(np.diff(np.unique(minutes(times)))):.3g}")


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return tomlkit.item(value.item() if isinstance(value, np.generic) else value).as_string()
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }" if value else "{}"
