"""The drivers of the months after a ledger ends: as usual, or as planned."""

from pathlib import Path

import numpy as np
import pandas as pd

from softgauge.data.validation import validate
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.spares.demand import Panel
from softgauge.spares.layouts import with_plain_dates
from softgauge.spares.periods import Period
from softgauge.tables.source import open_table

_USUAL_MONTHS = 12


def usual_future(frame: pd.DataFrame, recipe: Recipe, panel: Panel, months: int) -> pd.DataFrame:
    """The coming months, with each driver as it was a year before. `frame` has each month's series in order."""
    time, count = recipe.named("time") or "", len(panel.ids)
    year = frame.tail(round(_USUAL_MONTHS / Period.of(recipe).months) * count)
    future = year.iloc[np.arange(months * count) % len(year)].reset_index(drop=True)
    numbers = panel.months[-1] + 1 + np.arange(len(future)) // count
    future[time] = Period.of(recipe).starts(numbers) if recipe.columns[time].type == "date" else numbers
    if fleet := recipe.named("fleet"):
        future[fleet] = np.tile(frame[fleet].groupby(panel.series).last(), months)
    return future.assign(**dict.fromkeys(recipe.targets, np.nan))


def with_plan(future: pd.DataFrame, path: Path, recipe: Recipe) -> pd.DataFrame:
    time, series = recipe.named("time") or "", recipe.named("series")
    columns = {
        name: column.model_copy(update={"optional": name != time})
        for name, column in recipe.columns.items()
        if column.role in ("input", "fleet", "time", "series")
    }
    table = validate(
        with_plain_dates(open_table(path, FileOptions(date_order=recipe.file.date_order), columns), columns),
        recipe.with_columns(columns, targets={}),
    )
    plan, findings = table.samples, table.accounts[0].findings
    if len(findings):
        row, column, value, problem, _ = findings.iloc[0]
        raise InputError(f"Row {row} of {path.name}: {column} '{value}' is {problem}.")
    drivers = list(plan.columns.difference([time, series or time]))
    if not drivers:
        raise InputError(f"{path.name} has none of the model's drivers ({listed(recipe.inputs) or 'it has none'}).")

    def keys(rows: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(
            [Period.of(recipe).numbers(rows[time]), *([rows[series]] if series in plan else [])]
        )

    if keys(plan).has_duplicates:
        raise InputError(f"Row {plan.index[keys(plan).duplicated()][0]} of {path.name} repeats a month.")
    planned = plan[drivers].set_axis(keys(plan)).reindex(keys(future)).set_axis(future.index)
    if (lacks := planned.isna().any(axis=1)).any():
        months = future.loc[lacks, time].astype("str").str[:7].unique()
        raise InputError(f"{path.name} lacks values for {listed(months)}, which the lead time covers.")
    return future.assign(**dict(planned.items()))
