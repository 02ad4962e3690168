"""Joining measurements to inputs that come in another table: by time, by a key or by position."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from softgauge.data.checked import CheckedData, beside
from softgauge.data.logs import as_keys, carried, latest_earlier
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.method import Join
from softgauge.schemas.recipe import Recipe
from softgauge.tables.zones import GIVE_ZONE, Clock


@dataclass(frozen=True)
class Half:
    """One table's values. `spoiled` has for each column the rows whose cell is filled, but with no possible value."""

    rows: pd.DataFrame
    clock: Clock | None
    spoiled: Mapping[str, pd.Index]
    rejected: Collection[int]

    @classmethod
    def of(cls, data: CheckedData) -> Self:
        findings = data.accounts[0].findings.query("problem != 'blank'")
        return cls(data.samples, data.clock, findings.set_index("row").groupby("column").groups, data.rejected)


class Pairing(NamedTuple):
    """Both tables on one clock. `rows` has for each measurement the position of its inputs in `usable`, or -1."""

    measurements: pd.DataFrame
    log: pd.DataFrame
    usable: pd.DataFrame
    rows: np.ndarray
    clock: Clock | None
    on_change: Sequence[str] = ()

    @property
    def samples(self) -> pd.DataFrame:
        return beside(self.measurements, self.usable, self.rows)


def paired(recipe: Recipe, lab: Half, log: Half) -> Pairing:
    """The one join by time or by a key, for training and prediction alike."""
    join, [key] = recipe.join, recipe.join_keys
    assert join
    if join.by == "key":
        usable = log.rows.drop(index=log.rejected, errors="ignore")
        return Pairing(lab.rows, log.rows, usable, same_key(lab.rows, usable, join), log.clock or lab.clock)
    clock = _plants_clock(lab, log, key, join)
    measurements, logged = (_on_clock(half, recipe.times, clock) for half in (lab, log))
    logged, on_change = (logged, []) if recipe.demand else carried(logged, log.spoiled, recipe)
    if own := [name for name in recipe.inputs if name in measurements and name not in logged]:
        latest = latest_earlier(logged, measurements, recipe, np.inf)
        logged = beside(logged, measurements[own], latest)
    usable = logged.drop(index=log.rejected, errors="ignore")
    rows = latest_earlier(measurements, usable, recipe, join.within_minutes)
    if (rows < 0).all():
        first, second = (f"{table[key].min()} to {table[key].max()}" for table in (measurements, logged))
        line = f" and the same '{recipe.timeline}'" if recipe.timeline in logged else ""
        raise InputError(
            f"The clocks do not overlap: no row of '{join.targets}' ({first}) has a row of '{join.inputs}' "
            f"({second}) in the {join.within_minutes:g} minutes before it{line}. Check time zones and date order."
        )
    return Pairing(measurements, logged, usable, rows, clock, on_change)


def joined(recipe: Recipe, measured: CheckedData, logged: CheckedData) -> CheckedData:
    """The two halves of a recipe as one. By position, a site's measurement is repeated for each point near it."""
    assert recipe.join
    columns = {n: c for n, c in logged.recipe.columns.items() if n not in recipe.targets} | measured.recipe.columns
    if time := logged.recipe.named("time"):  # each table may have its own name for it
        columns[time] = columns[time].also_called(logged.accounts[0].headers[time])
    whole, accounts = recipe.with_columns(columns, file=measured.recipe.file), measured.accounts + logged.accounts
    if recipe.join.by == "position":
        inputs, sites = logged.kept, measured.kept
        names = sites[group] if (group := whole.named("group")) else [f"row {row}" for row in sites.index]
        site = nearest_site(inputs[whole.position].to_numpy(), sites[whole.position].to_numpy(), names, recipe.join)
        rows = np.flatnonzero(site >= 0)
        repeated = sites.drop(columns=whole.position).iloc[site[rows]].set_axis(inputs.index[rows])
        sides = measured.sides.reindex(sites.index[site[rows]]).set_axis(repeated.index)
        return CheckedData(whole, inputs, repeated, rows, (), accounts, sides)
    pairing = paired(whole, Half.of(measured), Half.of(logged))
    accounts[0] = replace(accounts[0], clock=pairing.clock)
    if pairing.on_change and recipe.join.on_change is None:  # a live job cannot look ahead to find them
        whole = whole.changed(join=recipe.join.model_copy(update={"on_change": list(pairing.on_change)}))
    if not recipe.demand and len(alone := pairing.measurements[pairing.rows < 0]):
        accounts[0] = accounts[0].rejecting(alone, whole.join_keys[0], _why_alone(recipe.join))
    rejected = measured.rejected if recipe.demand else accounts[0].rejected_rows
    if recipe.join.by == "key":
        samples = pairing.samples.dropna(subset=whole.placing)
        return replace(CheckedData.flat(whole, samples, accounts, rejected), sides=measured.sides)
    return CheckedData(whole, pairing.usable, pairing.measurements, pairing.rows, rejected, accounts, measured.sides)


def same_key(measurements: pd.DataFrame, inputs: pd.DataFrame, join: Join) -> np.ndarray:
    """For each measurement, the position of the row with its key. -1 if there is none, or several that differ."""
    wanted, keys = as_keys(measurements[join.key]), as_keys(inputs[join.key])
    places = pd.Series(np.arange(len(keys)), keys.array)[(~inputs.duplicated() & keys.notna()).to_numpy()]
    rows = places[~places.index.duplicated(keep=False)].reindex(wanted).fillna(-1).to_numpy(int)
    if (rows < 0).all():
        raise InputError(
            f"No '{join.key}' of '{join.targets}' ({listed(wanted.dropna().unique(), 3)}) has exactly one row in "
            f"'{join.inputs}' ({listed(keys.dropna().unique(), 3)}). A log with many rows for each is joined by time."
        )
    return rows


def _why_alone(join: Join) -> str:
    if join.by == "key":
        return f"no usable row of '{join.inputs}' has it, or several do"
    return f"no row of '{join.inputs}' in the {join.within_minutes:g} minutes before"


def _plants_clock(lab: Half, log: Half, time: str, join: Join) -> Clock | None:
    if lab.rows[time].dtype.kind != log.rows[time].dtype.kind:
        raise InputError(f"One of '{join.targets}' and '{join.inputs}' has dates as its time, the other numbers.")
    if lab.clock and log.clock:
        return max(lab.clock, log.clock, key=lambda clock: clock.locality)
    if lab.clock or log.clock:
        zoned, bare = (join.targets, join.inputs) if lab.clock else (join.inputs, join.targets)
        raise InputError(
            f"The times of '{zoned}' have an offset from UTC, and those of '{bare}' have none. {GIVE_ZONE}"
        )
    return None


def _on_clock(half: Half, times: list[str], clock: Clock | None) -> pd.DataFrame:
    if not (clock and half.clock):
        return half.rows
    shift = clock.offset - half.clock.offset
    return half.rows.assign(**{time: half.rows[time] + shift for time in times if time in half.rows})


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
