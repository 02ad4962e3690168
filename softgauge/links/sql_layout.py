"""Finding out once what the columns of a table or a query are, and which tags it holds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from softgauge.links.contract import Wanted
from softgauge.links.database import Database, schema_and_name
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError, did_you_mean
from softgauge.schemas.links import SqlLink
from softgauge.tables.historian import Long, find_export, only_time
from softgauge.tables.matching import match_headers, refuse_missing

_SAMPLE_ROWS = 500
_AS_ADDED = {"sqlite": "_rowid_", "postgresql": "age(xmin) DESC, ctid"}


@dataclass(frozen=True)
class Layout:
    """`headers` has the table's name for each of the recipe's columns, and `tags` the recipe's name for each tag."""

    rows: sa.Select
    time: str
    newest_times: list[Any]
    order: list[Any]
    headers: dict[str, str]
    long: Long | None
    tags: dict[Any, str]
    qualities: pd.DataFrame  # of some rows, to tell the usual codes by


def find_layout(database: Database, link: SqlLink, wanted: Wanted) -> Layout | None:
    """None while there is no row to tell it by."""
    origin = f"The table '{link.table}'" if link.table else "The query"
    rows: sa.Select = sa.select(sa.text("*")).select_from(_relation(link))
    with database.connected() as connection:
        result = connection.execute(rows.limit(1))
        headers, first = list(result.keys()), result.all()
    if wanted.line and first:
        rows = _of_line(rows, dict(zip(headers, first[0], strict=True)), wanted, *wanted.line)
    sample = _frame(database.rows(rows.limit(_SAMPLE_ROWS)), headers)
    time, tag, value, quality, order = (
        name and _stated(name, headers, origin) for name in (link.time, link.tag, link.value, link.quality, link.order)
    )
    matched = match_headers([header for header in headers if header not in (time, tag, value)], wanted.columns)
    named_time = matched.pop(wanted.time, None)
    others = {name: column for name, column in wanted.columns.items() if name not in (*matched, wanted.time)}
    needed = [name for name in wanted.needed if name != wanted.time]
    is_wide = not tag and any(wanted.columns[name].type == "number" for name in matched)
    if is_wide:
        refuse_missing(needed, wanted.columns, matched, headers, origin)
    if sample.empty:
        return None
    time = time or named_time or only_time(sample, matched.values(), origin, "Name the one to go by with `time`.")
    column: Any = sa.column(time)
    newest = database.rows(rows.where(column.is_not(None)).order_by(column.desc()).limit(_SAMPLE_ROWS))
    if not (times := [cell for row in newest if has_digits(cell := row[headers.index(time)])]):
        return None
    sample = pd.concat([sample, _frame(newest, headers)], ignore_index=True)
    long, tags = None, {}
    if not is_wide:
        unexplained = sample[[time, *(header for header in headers if header not in (time, *matched.values()))]]
        found = Long(time, tag, [value], [], None) if tag and value else find_export(unexplained, others)
        if not isinstance(found, Long):
            cure = " If it has a row for each tag, name the columns with `tag` and `value`."
            refuse_missing(needed or others, wanted.columns, matched, headers, origin, cure)
        else:
            long = Long(time, found.tag, found.values, [quality] if quality else found.qualities, None)
            held = _spelled(row[headers.index(long.tag)] for row in newest)
            if len(match_headers(list(held), others)) < len(others):
                distinct: sa.Select = rows.with_only_columns(sa.column(long.tag)).distinct()
                held = _spelled(row[0] for row in database.rows(distinct))
            named = match_headers(list(held), others)
            refuse_missing(needed, wanted.columns, matched | named, list(held), origin)
            tags = {cell: name for name, spelled in named.items() for cell in held[spelled]}
            if all(isinstance(cell, str) for cell in tags):  # a tag may be logged for the first time later
                tags = {s: name for name in others if name not in named for s in (name, *others[name].aliases)} | tags
    as_added = [sa.column(order)] if order else _as_added(database, link, rows, sample)
    return Layout(rows, time, times, as_added, matched, long, tags, sample[long.qualities if long else []].copy())


def has_digits(cell: Any) -> bool:
    """A blank or a word in the place of a time is no time."""
    return not isinstance(cell, str) or bool(re.search(r"\d", cell))


def _relation(link: SqlLink) -> sa.FromClause:
    if link.query:
        query = link.query.strip().rstrip(";").replace(":", r"\:") + "\n"  # it may end in a comment
        return sa.text(query).columns().subquery("source")
    schema, name = schema_and_name(link.table or "")
    return sa.table(name, schema=schema)


def _of_line(rows: sa.Select, first: dict[str, Any], wanted: Wanted, name: str, value: str) -> sa.Select:
    if not (header := match_headers(list(first), {name: wanted.columns.get(name, Column())}).get(name)):
        return rows
    is_number = isinstance(first[header], int | float) and value.isdecimal()
    return rows.where(sa.column(header) == (int(value) if is_number else value))


def _frame(rows: list[Any], headers: list[str]) -> pd.DataFrame:
    return pd.DataFrame(map(tuple, rows), columns=headers, dtype=object).astype("str")


def _stated(name: str, headers: list[str], origin: str) -> str:
    if not (header := match_headers(headers, {name: Column()}).get(name)):
        raise InputError(f"{origin} has no column '{name}'.{did_you_mean(name, headers)}")
    return header


def _spelled(tags: Iterable[Any]) -> dict[str, set[Any]]:
    """The tags as they are stored, under their names without padding."""
    stored: dict[str, set[Any]] = {}
    for tag in set(tags) - {None}:
        stored.setdefault(" ".join(str(tag).split()), set()).add(tag)
    return stored


def _as_added(database: Database, link: SqlLink, rows: sa.Select, sample: pd.DataFrame) -> list[Any]:
    """What sorts the rows as they were added, if anything does."""
    for header in sample:
        if (
            header.lower() == "id"
            and sample[header].str.isdecimal().all()
            and sample.drop_duplicates()[header].is_unique
        ):
            return [sa.column(header)]
    if link.table and (hidden := _AS_ADDED.get(database.engine.name)):
        with suppress(InputError):  # a view has none
            if database.rows(rows.with_only_columns(sa.text(hidden.split()[0])).limit(1))[0][0] is not None:
                return [sa.text(hidden)]
    return []
