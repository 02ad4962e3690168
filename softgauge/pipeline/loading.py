"""Choosing, by the recipe, how its tables are loaded and which features look back over them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData, beside, in_time_order, with_log
from softgauge.data.faults import without_impossible
from softgauge.data.halves import open_halves
from softgauge.data.joins import Half, paired
from softgauge.data.loading import Review, load_samples, refuse_mostly_bad, reviewed
from softgauge.data.logs import as_keys, carried
from softgauge.data.screening import screened
from softgauge.features.history import History
from softgauge.features.lags import LagFeatures
from softgauge.model.model import Model
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.spares.demand import DemandFeatures
from softgauge.spares.layouts import open_ledger
from softgauge.spares.ledger import load_ledger, month_columns
from softgauge.tables.conversion import convert
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, Tables
from softgauge.tables.zones import Clock


class Unchecked(NamedTuple):
    """All rows as values, with none rejected; which of them are the main table's; and the clock of their times.

    Where a log follows the measurements, `is_sample` marks those.
    """

    rows: pd.DataFrame
    is_wanted: np.ndarray
    clock: Clock | None
    is_sample: np.ndarray | None = None


def load(recipe: Recipe, tables: Tables, review: Review = refuse_mostly_bad) -> CheckedData:
    if recipe.demand:
        return load_ledger(recipe, tables, review)
    return reviewed(screened(load_samples(recipe, tables, review), recipe), review)


def history_of(recipe: Recipe) -> History | None:
    return DemandFeatures() if recipe.demand else LagFeatures() if recipe.lags else None


def open_to_predict(recipe: Recipe, tables: Tables) -> Source:
    if not recipe.demand:
        return _carried_if_log(tables.open(recipe.file, recipe.declared), recipe)
    source = open_ledger(tables, recipe.file, recipe.declared)
    if month_columns(source.headers, source.layout.date_order):
        raise InputError("`predict` takes a row for each series and month. For a column a month, use `order`.")
    return source


def rows_to_monitor(model: Model, tables: Tables, review: Review) -> pd.DataFrame:
    """Faulty rows are kept, since their share is among the things that are watched.

    A ledger must first be summed into months, and sites be given their points, so those load as for training.
    """
    recipe = model.recipe
    if recipe.demand or (tables.others and recipe.position):
        return load(recipe, tables, review).samples
    return in_time_order(unchecked_rows(model, tables).rows, recipe)


def _carried_if_log(source: Source, recipe: Recipe) -> Source:
    """The log of a join by time, given without its measurements, has each tag's latest cell as it had in training."""
    if recipe.demand or not (recipe.join and recipe.join.by == "time"):
        return source
    [time], headers = recipe.join_keys, match_headers(source.headers, recipe.declared)
    if time not in headers or headers.keys() & recipe.targets.keys():
        return source
    cells = source.cells()
    log = pd.DataFrame({name: cells[header] for name, header in headers.items()})
    log[time] = convert({time: log[time]}, recipe.columns, source.layout).values[time]
    filled = carried(log, {}, recipe)[0].drop(columns=time).rename(columns=headers)
    return replace(source, chunks=iter([cells.assign(**filled)]), at_once=None)


def unchecked_rows(model: Model, tables: Tables, needs_log: bool = False) -> Unchecked:
    """Of two tables, the measurements come first. The log of inputs follows if it is the main table, or `needs_log`."""
    recipe, join = model.recipe, model.recipe.join
    if not tables.others:
        source = _carried_if_log(tables.open(recipe.file, recipe.declared), recipe)
        rows, half = _values(recipe, source, model.intake.needed)
        return Unchecked(rows, np.ones(len(rows), dtype=bool), half.clock)
    if join and join.by == "position":
        raise InputError(f"A prediction needs '{join.inputs}' alone. Give that as DATA, without --with.")
    (measured, lab), (logged, log) = (
        _values(half, source, [name for name in (*model.intake.needed, *recipe.join_keys) if name in half.declared])
        for half, source in open_halves(recipe, tables)
    )
    assert join
    pairing = paired(recipe, lab, log)
    if model.is_replayed and join.by == "time":
        both = with_log(pairing.measurements, _with_impossible(pairing.log, logged, log), recipe)
        is_sample = np.arange(len(both)) < len(measured)
        return Unchecked(both, is_sample if join.inputs in tables.others else ~is_sample, pairing.clock, is_sample)
    samples = pairing.samples.fillna(measured.select_dtypes("number"))
    if join.inputs in tables.others and not needs_log:
        return Unchecked(samples, np.ones(len(samples), dtype=bool), pairing.clock)
    own = pairing.log if join.by == "time" else _with_labs_inputs(pairing.log, samples, recipe)
    both = pd.concat([samples, _with_impossible(own, logged, log)], ignore_index=True)
    is_sample = np.arange(len(both)) < len(samples)
    return Unchecked(both, ~is_sample, pairing.clock, is_sample)


def _with_impossible(rows: pd.DataFrame, given: pd.DataFrame, half: Half) -> pd.DataFrame:
    """An impossible value is carried nowhere, but stays in its own row, for that row's note."""
    return rows.fillna(given[[name for name, spoiled in half.spoiled.items() if len(spoiled)]].select_dtypes("number"))


def _with_labs_inputs(rows: pd.DataFrame, samples: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """The rows of a join by key, with what else the laboratory's sheet says of each, but for its results."""
    [key], sheet = recipe.join_keys, samples.drop(columns=list(recipe.targets), errors="ignore")
    sheet = sheet[~as_keys(sheet[key]).duplicated()]
    return beside(rows, sheet, pd.Index(as_keys(sheet[key])).get_indexer(as_keys(rows[key])))


def _values(recipe: Recipe, source: Source, needed: list[str]) -> tuple[pd.DataFrame, Half]:
    """A table's values as they are, and as training would join them."""
    headers = match_headers(source.headers, recipe.declared, source.units)
    refuse_missing(needed, recipe.declared, headers, source.headers, source.name)
    cells = source.cells()
    converted = convert({n: cells[h] for n, h in headers.items()}, recipe.declared, source.layout)
    rows = pd.DataFrame(converted.values, copy=False)
    possible = pd.DataFrame(without_impossible(converted.values, recipe), copy=False)
    is_spoiled = rows.notna() & possible.isna()
    inputs = [name for name in recipe.inputs if name in rows]
    is_rejected = is_spoiled[inputs].any(axis=1)
    for check in recipe.comparisons:
        if {check.smaller, check.larger} <= set(inputs):
            is_rejected |= check.is_broken(rows[check.smaller], rows[check.larger])
    for unread in converted.unread:
        is_spoiled.loc[unread.cells.index, unread.column] = True
    spoiled = {name: rows.index[is_spoiled[name]] for name in inputs}
    return rows, Half(possible, converted.clocks.get(recipe.named("time") or ""), spoiled, rows.index[is_rejected])
