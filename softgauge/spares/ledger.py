"""Demand as planners hold it, brought to one row for each series and month."""

import re

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData
from softgauge.data.joins import joined, open_halves
from softgauge.data.loading import Review, reviewed
from softgauge.data.validation import validate
from softgauge.schemas.columns import Column, DateOrder
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.spares.demand import Panel
from softgauge.tables.dates import looks_like_date, parse_dates
from softgauge.tables.source import Source, Tables

_FEWEST_MONTH_COLUMNS = 3


def load_ledger(recipe: Recipe, tables: Tables, review: Review) -> CheckedData:
    """Every month of every series gets a row, with the drivers of that month."""
    if not tables.others:
        return _monthly_data(_issues(tables.open(recipe.file, recipe.declared), recipe, review))
    (ledger, ledger_source), (drivers, drivers_source) = open_halves(recipe, tables)
    issued = _monthly_data(_issues(ledger_source, ledger, review))
    logged = reviewed(validate(drivers_source, drivers), review)
    [time], known = recipe.join_keys, issued.samples.dropna(subset=list(recipe.targets))
    by_month = logged.kept.assign(**{time: logged.kept[time].to_numpy().astype("M8[M]").astype("M8[us]")})
    halves = (CheckedData.flat(h.recipe, rows, h.accounts) for h, rows in ((issued, known), (logged, by_month)))
    return _monthly_data(joined(recipe, *halves))


def _issues(source: Source, recipe: Recipe, review: Review) -> CheckedData:
    """A row for each amount, whether the table is long or has a column a month."""
    months = month_columns(source.headers, source.layout.date_order)
    data = reviewed(validate(source, wide_recipe(recipe, months) if months else recipe), review)
    if not months:
        return CheckedData.flat(data.recipe, data.samples.dropna(subset=list(recipe.targets)), data.accounts)
    recipe = recipe.with_columns({n: c for n, c in recipe.columns.items() if n in data.kept or c.role == "time"})
    return CheckedData.flat(recipe, unpivoted(data.kept, months, recipe), data.accounts)


def _monthly_data(data: CheckedData) -> CheckedData:
    return CheckedData.flat(data.recipe, monthly(data.samples, data.recipe), data.accounts)


def month_columns(headers: list[str], order: DateOrder | None) -> dict[str, np.datetime64]:
    """The headers that are months, if the table has a column a month."""
    dated = [h for h in headers if looks_like_date(h) or re.fullmatch(r"(19|20)\d\d\.?(0[1-9]|1[0-2])", h)]
    if len(dated) < _FEWEST_MONTH_COLUMNS:
        return {}
    return {h: month for h, month in zip(dated, parse_dates(dated, order)[0], strict=True) if not np.isnat(month)}


def wide_recipe(recipe: Recipe, months: dict[str, np.datetime64]) -> Recipe:
    """For validating a table with a column a month: each such column is held to the target's range."""
    [target] = recipe.targets.values()
    month = Column(unit=target.unit, range=target.range, missing=target.missing)
    columns = {name: column for name, column in recipe.columns.items() if column.role != "time"}
    return recipe.with_columns(columns | dict.fromkeys(months, month), targets={})


def unpivoted(frame: pd.DataFrame, months: dict[str, np.datetime64], recipe: Recipe) -> pd.DataFrame:
    """A blank is no demand in a table without zeros, as a pivot table makes it. Else it is unknown."""
    [target] = recipe.targets
    amounts = frame[list(months)].to_numpy()
    rows = frame.drop(columns=list(months)).iloc[np.repeat(np.arange(len(frame)), len(months))]
    if not recipe.named("series") and len(frame) > 1:
        raise InputError("The table has a row for each series, but no column that the recipe knows as 'series'.")
    when = np.tile(list(months.values()), len(frame))
    amounts = amounts if (amounts == 0).any() else np.nan_to_num(amounts)
    return rows.assign(**{recipe.named("time") or "": when, target: amounts.ravel()})


def monthly(frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Issues within a month are summed, and absent months get no demand. Months come in order."""
    [target], time, series = recipe.targets, recipe.named("time") or "", recipe.named("series")
    panel = Panel.of(frame, recipe)
    demand = panel.demand(frame[target])
    month, member = np.indices(demand.T.shape).reshape(2, -1)
    when = panel.months[month]
    is_dated = recipe.columns[time].type == "date"
    columns = {time: when.astype("datetime64[M]").astype("datetime64[us]") if is_dated else when.astype(float)}
    columns |= {target: demand.T.ravel()} | ({series: panel.ids[member]} if series else {})
    for name in frame.columns.difference(list(columns), sort=False):
        cells = frame[name].reset_index(drop=True)
        given = cells.groupby(panel.month * len(panel.ids) + panel.series).last().reindex(range(len(month)))
        if is_shared_by_month(cells, panel):
            given = given.fillna(pd.Series(cells.groupby(panel.month).last().reindex(month).array))
        elif cells.groupby(panel.series).nunique().max() <= 1:
            given = pd.Series(cells.groupby(panel.series).last().reindex(member).array)
        columns[name] = given.array
    return pd.DataFrame(columns)


def is_shared_by_month(cells: pd.Series, panel: Panel) -> bool:
    return cells.groupby(panel.month).nunique().max() <= 1
