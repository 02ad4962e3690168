"""From the user's files to one validated table, in time order."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from softgauge.features.joins import latest_earlier, nearest_site, open_halves
from softgauge.features.ledger import month_columns, monthly, unpivoted, wide_recipe
from softgauge.schemas.recipe import Recipe
from softgauge.tables.source import Files, Source
from softgauge.tables.table import Reading, Table
from softgauge.tables.validation import refuse_mostly_bad, validate
from softgauge.tables.writer import write_table
from softgauge.workspace import Workspace


def load_table(recipe: Recipe, files: Files) -> Table:
    table = _joined(recipe, files) if files.others else _read(recipe, files.open(recipe))
    frame = in_time_order(table.frame, table.recipe)
    if recipe.demand:
        frame = monthly(frame, table.recipe)
    return replace(table, frame=frame)


def in_time_order(frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    time = recipe.named("time")
    if not time or frame[time].is_monotonic_increasing:
        return frame
    return frame[::-1] if frame[time].is_monotonic_decreasing else frame.sort_values(time, kind="stable")


def rejected_path(recipe: Recipe, reading: Reading) -> Path:
    name = "-".join(filter(None, [reading.path.stem, reading.layout.sheet]))
    return Workspace().folder("rejected", recipe.name) / f"{name}.rejected.csv"


def _read(recipe: Recipe, source: Source) -> Table:
    months = month_columns(source.headers, source.layout.date_order) if recipe.demand and recipe.targets else {}
    table = validate(source, wide_recipe(recipe, months) if months else recipe)
    [reading] = table.readings
    _refuse_or_keep(reading, recipe)
    if not months:
        return table
    kept = {name: c for name, c in recipe.columns.items() if name in table.frame or c.role == "time"}
    recipe = recipe.with_columns(kept)
    return Table(recipe, unpivoted(table.frame, months, recipe), [reading])


def _refuse_or_keep(reading: Reading, recipe: Recipe) -> None:
    if len(reading.rejected):
        write_table(rejected_path(recipe, reading), reading.rejected)
        refuse_mostly_bad(reading, recipe, rejected_path(recipe, reading))


def _joined(recipe: Recipe, files: Files) -> Table:
    measured, logged = (_read(half, source) for half, source in open_halves(recipe, files))
    assert recipe.join
    left, right, readings = measured.frame, logged.frame, measured.readings + logged.readings
    columns = logged.recipe.columns | measured.recipe.columns
    if shared := logged.recipe.named("time"):  # each file may have its own name for it
        columns[shared] = columns[shared].also_called(logged.readings[0].headers[shared])
    whole = recipe.with_columns(columns)
    right_only = right.columns.difference(left.columns, sort=False)
    if recipe.join.by == "position":
        names = left[name] if (name := whole.named("group")) else [f"row {row}" for row in left.index]
        site = nearest_site(right[whole.position].to_numpy(), left[whole.position].to_numpy(), names, recipe.join)
        found = left.drop(columns=whole.position).iloc[site[site >= 0]].set_axis(right.index[site >= 0])
        return Table(whole, found.join(right.loc[found.index, [*whole.position, *right_only]]), readings)
    time = whole.named("time") or ""
    if recipe.demand:  # the months without an issue need their drivers too
        left = monthly(left, measured.recipe).dropna(subset=list(recipe.targets))
        right = right.assign(**{time: right[time].to_numpy().astype("datetime64[M]").astype("datetime64[us]")})
    row = latest_earlier(left[time], right[time], recipe.join)
    inputs = right[right_only].reset_index(drop=True).reindex(row).set_axis(left.index)
    if recipe.demand or (row >= 0).all():
        return Table(whole, left.join(inputs), readings)
    problem = f"no row of '{recipe.join.inputs}' in the {recipe.join.within_minutes:g} minutes before"
    readings[0] = readings[0].rejecting(left[row < 0], time, problem)
    _refuse_or_keep(readings[0], recipe)
    return Table(whole, left.join(inputs)[row >= 0], readings)
