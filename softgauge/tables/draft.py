"""Drafting a recipe from a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit
from jinja2 import Environment, PackageLoader

from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import parse_toml
from softgauge.schemas.recipe import Recipe
from softgauge.tables.inference import infer_column
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, open_table
from softgauge.tables.validation import is_counter

_ID_ENDINGS = r"(?i)(?:.*[\s_])?(?:id|no\.?|serial)|.*(?:编号|序号)|unnamed: \d+"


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
    headers = match_headers(source.headers, hoped_for)
    refuse_missing(roles, headers, source.headers, data.name)
    entries = _entries(source, {headers[name]: role for name, role in roles.items()})
    targets = {name: entries.pop(name) for name in [headers[target] for target in wishes.targets]}
    has_role = {entry.get("role") for entry in entries.values()}
    is_timed = bool(wishes.lags) or ("time" in has_role and "group" not in has_role)
    templates = Environment(loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True)
    templates.filters["toml"] = _toml
    text = templates.get_template("recipe.toml.jinja").render(
        name=wishes.name,
        file=wishes.file.model_dump(exclude_none=True),
        targets=targets,
        columns=entries,
        lags=wishes.lags,
        split="time" if is_timed else "group" if "group" in has_role else "random",
    )
    return text, parse_toml(text, Recipe, "The recipe")


def _entries(source: Source, roles: dict[str, str]) -> dict[str, dict[str, Any]]:
    cells = source.cells()
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in source.headers}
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
        if (role, column.type) in (("input", "text"), ("time", "number")):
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


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return tomlkit.item(value).as_string()
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }" if value else "{}"
