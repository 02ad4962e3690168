"""Choosing, by the recipe, how its tables are loaded and which features look back over them."""

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData, beside, in_time_order
from softgauge.data.joins import latest_earlier, open_halves
from softgauge.data.loading import Review, load_samples, refuse_mostly_bad, reviewed
from softgauge.data.screening import screened
from softgauge.features.history import History
from softgauge.features.lags import LagFeatures
from softgauge.model.model import Model
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.spares.demand import DemandFeatures
from softgauge.spares.ledger import load_ledger, month_columns
from softgauge.tables.conversion import convert
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, Tables


def load(recipe: Recipe, tables: Tables, review: Review = refuse_mostly_bad) -> CheckedData:
    if recipe.demand:
        return load_ledger(recipe, tables, review)
    return reviewed(screened(load_samples(recipe, tables, review), recipe), review)


def history_of(recipe: Recipe) -> History | None:
    return DemandFeatures() if recipe.demand else LagFeatures() if recipe.lags else None


def open_to_predict(recipe: Recipe, tables: Tables) -> Source:
    source = tables.open(recipe.file, recipe.declared)
    if recipe.demand and month_columns(source.headers, source.layout.date_order):
        raise InputError("`predict` takes a row for each series and month. For a column a month, use `order`.")
    return source


def rows_to_monitor(model: Model, tables: Tables, review: Review) -> pd.DataFrame:
    """Faulty rows are kept, since their share is among the things that are watched.

    A ledger must first be summed into months, and sites be given their points, so those load as for training.
    """
    recipe = model.recipe
    if recipe.demand or (tables.others and recipe.position):
        return load(recipe, tables, review).samples
    return in_time_order(unchecked_rows(model, tables)[0], recipe)


def unchecked_rows(model: Model, tables: Tables, with_log: bool = False) -> tuple[pd.DataFrame, np.ndarray]:
    """All rows as values, with none rejected, and which of them are the main table's.

    Of two tables, the measurements come first. The log of inputs follows if it is the main table, or `with_log`.
    """
    recipe, join = model.recipe, model.recipe.join
    if not tables.others:
        rows = _values(recipe, tables.open(recipe.file, recipe.declared), model.intake.needed)
        return rows, np.ones(len(rows), dtype=bool)
    if join and join.by == "position":
        raise InputError(f"A prediction needs '{join.inputs}' alone. Give that as DATA, without --with.")
    measured, logged = (
        _values(half, source, [name for name in model.intake.needed if name in half.declared])
        for half, source in open_halves(recipe, tables)
    )
    assert join
    [time], numbers = recipe.join_keys, [n for n in logged if n in recipe.inputs and logged[n].dtype == float]
    possible = logged[~np.any([recipe.columns[name].is_impossible(logged[name]) for name in numbers], axis=0)]
    samples = beside(measured, possible, latest_earlier(measured[time], possible[time], join))
    if join.inputs in tables.others and not with_log:
        return samples, np.ones(len(samples), dtype=bool)
    both = pd.concat([samples, logged], ignore_index=True)
    return both, np.arange(len(both)) >= len(samples)


def _values(recipe: Recipe, source: Source, needed: list[str]) -> pd.DataFrame:
    headers = match_headers(source.headers, recipe.declared, source.units)
    refuse_missing(needed, recipe.declared, headers, source.headers, source.name)
    cells = source.cells()
    return pd.DataFrame(convert({n: cells[h] for n, h in headers.items()}, recipe.declared, source.layout).values)
