"""Joining measurements to inputs that come in another table, by time or by position."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from softgauge.data.checked import CheckedData
from softgauge.data.clock import minutes
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.method import Join
from softgauge.schemas.recipe import Recipe
from softgauge.tables.source import Source, Tables


def joined(recipe: Recipe, measured: CheckedData, logged: CheckedData) -> CheckedData:
    """The two halves of a recipe as one. By position, a site's measurement is repeated for each point near it."""
    assert recipe.join
    columns = logged.recipe.columns | measured.recipe.columns
    if time := logged.recipe.named("time"):  # each table may have its own name for it
        columns[time] = columns[time].also_called(logged.accounts[0].headers[time])
    whole, inputs, accounts = recipe.with_columns(columns), logged.kept, measured.accounts + logged.accounts
    if recipe.join.by == "time":
        rows = latest_earlier(measured.samples[time], inputs[time], recipe.join)
        return CheckedData(whole, inputs, measured.samples, rows, measured.rejected, accounts, measured.sides)
    sites = measured.kept
    names = sites[group] if (group := whole.named("group")) else [f"row {row}" for row in sites.index]
    site = nearest_site(inputs[whole.position].to_numpy(), sites[whole.position].to_numpy(), names, recipe.join)
    rows = np.flatnonzero(site >= 0)
    repeated = sites.drop(columns=whole.position).iloc[site[rows]].set_axis(inputs.index[rows])
    sides = measured.sides.reindex(sites.index[site[rows]]).set_axis(repeated.index)
    return CheckedData(whole, inputs, repeated, rows, (), accounts, sides)


def latest_earlier(sampled: Any, logged: Any, join: Join) -> np.ndarray:
    """For each sampling time, the position of the latest logged row at or before it, or -1 if none is near."""
    sampled, logged = np.asarray(sampled), np.asarray(logged)
    if sampled.dtype.kind != logged.dtype.kind:
        raise InputError(f"One of '{join.targets}' and '{join.inputs}' has dates as its time, the other numbers.")
    order = np.argsort(logged, kind="stable")
    found = order[np.searchsorted(logged[order], sampled, side="right") - 1]
    age = minutes(sampled) - minutes(logged[found])
    is_near = (age >= 0) & (age <= join.within_minutes)
    if not is_near.any():
        first, second = (f"{pd.Series(t).min()} to {pd.Series(t).max()}" for t in (sampled, logged))
        raise InputError(
            f"The clocks do not overlap: no row of '{join.targets}' ({first}) has a row of '{join.inputs}' "
            f"({second}) in the {join.within_minutes:g} minutes before it. Check time zones and date order."
        )
    return np.where(is_near, found, -1)


def nearest_site(points: np.ndarray, sites: np.ndarray, names: Any, join: Join) -> np.ndarray:
    """For each point, the position of the nearest site within the radius, or -1. Each site must get a point."""
    tree = KDTree(points)
    distances = tree.query(sites)[0]
    if (is_alone := distances > join.radius).any():
        if (tree.query(sites[:, ::-1])[0] > join.radius).sum() < is_alone.sum() / 2:
            raise InputError(f"x and y seem swapped between '{join.targets}' and '{join.inputs}'. Swap one pair.")
        raise InputError(
            f"No row of '{join.inputs}' lies within {join.radius:g} of {listed(np.asarray(names)[is_alone])}; "
            f"the nearest is {distances[is_alone].min():,.0f} away. Check the coordinates, leave these out, "
            "or raise the recipe's radius."
        )
    distance, site = KDTree(sites).query(points)
    return np.where(distance <= join.radius, site, -1)


def open_halves(recipe: Recipe, tables: Tables) -> list[tuple[Recipe, Source]]:
    """The table of measurements and the table of inputs, each with its part of the recipe."""
    join, [role] = recipe.join, tables.others
    if not join:
        raise InputError(
            f"The recipe '{recipe.name}' declares no join, so it takes no --with. A built-in one shows how."
        )
    if role not in (join.inputs, join.targets):
        raise InputError(f"--with takes one of {join.inputs}=FILE and {join.targets}=FILE.")
    shared = {name: recipe.columns[name].model_copy(update={"optional": False}) for name in recipe.join_keys}
    inputs = {name: c for name, c in recipe.columns.items() if c.role in ("input", "ignore", "fleet")}
    labels = {name: c for name, c in recipe.columns.items() if name not in inputs}
    # An id or a group may stand in either file. It must not be taken for an input.
    passed_over = {name: c.model_copy(update={"role": "ignore"}) for name, c in labels.items()}
    halves = {
        join.targets: recipe.with_columns(labels | shared, other_columns="ignore", join=None),
        join.inputs: recipe.with_columns(passed_over | inputs | shared, targets={}, file=join.file, join=None),
    }
    return [(half, tables.open(half.file, half.declared, name)) for name, half in halves.items()]
