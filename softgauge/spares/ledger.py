"""Demand as planners hold it, brought to one row for each series and period."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom, hypergeom

from softgauge.data.checked import CheckedData
from softgauge.data.halves import open_halves
from softgauge.data.joins import joined
from softgauge.data.loading import Review, reviewed
from softgauge.data.validation import validate
from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.method import Split
from softgauge.schemas.recipe import Recipe
from softgauge.spares.demand import Panel
from softgauge.spares.entries import Entries, net_of_returns, without_overlap, without_strays, without_unfinished
from softgauge.spares.layouts import month_columns, open_ledger
from softgauge.spares.periods import MONTH, PERIODS, WEEK, Period, period_shown
from softgauge.tables.source import Source, Tables

_BY_CHANCE = 0.002


@dataclass(frozen=True)
class Ledger:
    """`entries` are the rows as they were booked, with those of an unfinished period."""

    data: CheckedData
    entries: Entries


@dataclass(frozen=True)
class _Ledgers:
    """Tables that are opened as ledgers."""

    tables: Tables

    @property
    def others(self) -> Any:
        return self.tables.others

    def open(self, options: FileOptions, columns: Any, role: str | None = None) -> Source:
        return open_ledger(self.tables, options, columns, role)


def load_ledger(recipe: Recipe, tables: Tables, review: Review) -> CheckedData:
    return _without_leaks(read_ledger(recipe, tables, review).data)


def read_ledger(recipe: Recipe, tables: Tables, review: Review) -> Ledger:
    """Every period of every series gets a row, with the drivers of that period."""
    if not tables.others:
        return _ledger(open_ledger(tables, recipe.file, recipe.declared), recipe, review, may_be_weekly=True)
    (half, source), (drivers, drivers_source) = open_halves(recipe, _Ledgers(tables))
    ledger = _ledger(source, half, review, may_be_weekly=False)
    issued, logged = ledger.data, reviewed(validate(drivers_source, drivers), review)
    [time], known = recipe.join_keys, issued.samples.dropna(subset=list(recipe.targets))
    period = Period.of(issued.recipe)
    by_period = logged.kept.assign(**{time: period.starts(period.numbers(logged.kept[time]))})
    halves = (CheckedData.flat(h.recipe, rows, h.accounts) for h, rows in ((issued, known), (logged, by_period)))
    both = joined(recipe, *halves)
    return replace(ledger, data=CheckedData.flat(both.recipe, _by_period(both.samples, both.recipe), both.accounts))


def _ledger(source: Source, recipe: Recipe, review: Review, may_be_weekly: bool) -> Ledger:
    booked = without_strays(without_overlap(_in_its_period(_entries(source, recipe, review), may_be_weekly)))
    entries = without_unfinished(net_of_returns(booked))
    frame = _by_period(entries.rows, entries.recipe, zeros_are_written=bool((booked.amounts == 0).any()))
    frame, begun_late = _from_first_use(frame, entries.recipe)
    if begun_late:
        entries = entries.saying(f"Taken as new, and counted from their first demand: {listed(begun_late)}.")
    if len(entries.account.rejected):
        review(entries.account, entries.recipe)
    return Ledger(CheckedData.flat(entries.recipe, frame, [entries.account]), booked)


def _entries(source: Source, recipe: Recipe, review: Review) -> Entries:
    """A row for each amount, whether the table is long or has a column a period."""
    [(name, target)], time = recipe.targets.items(), recipe.named("time") or ""
    with_returns = target.model_copy(update={"range": (target.range[0] or -np.inf, target.range[1])})
    periods = month_columns(source.headers, source.layout.date_order)
    if periods:
        amount = Column(unit=target.unit, range=with_returns.range, missing=target.missing)
        columns = {n: column for n, column in recipe.columns.items() if n != time} | dict.fromkeys(periods, amount)
        data = reviewed(validate(source, recipe.with_columns(columns, targets={}, split=Split())), review)
        recipe = recipe.with_columns({n: c for n, c in recipe.columns.items() if n in data.kept or n == time})
        rows = _unpivoted(data.kept, periods, recipe, data.accounts[0].findings)
    else:
        dated = _with_time(recipe, type="date")  # plain numbers are recognised as such
        data = reviewed(validate(source, dated.changed(targets={name: with_returns})), review)
        recipe, rows = data.recipe.changed(targets=recipe.targets), data.samples
        is_totals = (rows[name] == 0).any() and not rows.duplicated(recipe.placing).any()
        rows = rows if is_totals else rows.dropna(subset=name)
    if rows[name].isna().all():
        raise InputError(f"{source.name} holds no amount of '{name}'.")
    recipe = _with_time(recipe, type="date" if rows[time].dtype.kind == "M" else "number")
    entries = Entries(rows.sort_index().sort_values(time, kind="stable"), recipe, data.accounts[0], bool(periods))
    return _without_equal_rows(entries, data.kept[list(periods)], data.kept) if periods else entries


def _unpivoted(frame: pd.DataFrame, periods: dict[str, Any], recipe: Recipe, findings: pd.DataFrame) -> pd.DataFrame:
    """A blank is no demand in a table without zeros, as a pivot table makes it. Else it is unknown, like a word."""
    [target], amounts, when = recipe.targets, frame[list(periods)].to_numpy(), np.array(list(periods.values()))
    rows = frame.drop(columns=list(periods)).iloc[np.repeat(np.arange(len(frame)), len(periods))]
    if not recipe.named("series") and len(frame) > 1:
        raise InputError("The table has a row for each series, but no column that the recipe knows as 'series'.")
    if not (amounts == 0).any() and len(filled := when[np.isfinite(amounts).any(axis=0)]):
        words = findings[findings["value"].str.contains(r"\w")]  # a dash is how accounts write none
        is_word = pd.MultiIndex.from_product([frame.index, list(periods)]).isin(
            words.set_index(["row", "column"]).index
        )
        amounts = np.where(is_word.reshape(amounts.shape) | (when > filled.max()), np.nan, np.nan_to_num(amounts))
    return rows.assign(**{recipe.named("time") or "": np.tile(when, len(frame)), target: amounts.ravel()})


def _without_equal_rows(entries: Entries, amounts: pd.DataFrame, wide: pd.DataFrame) -> Entries:
    """In a wide table, exports that overlap repeat whole rows."""
    copies = wide[wide.duplicated() & amounts.any(axis=1)]
    if not len(copies):
        return entries
    account = entries.account.rejecting(copies, wide.columns[0], "a repeat of an earlier row", is_fault=False)
    entries = replace(entries, rows=entries.rows.drop(copies.index), account=account)
    return entries.saying(f"Left out as repeats of earlier rows: row {listed(copies.index)}.")


def _in_its_period(entries: Entries, may_be_weekly: bool) -> Entries:
    """The recipe's period, or else the step that the dates keep to. Single issues are summed by month."""
    time = entries.recipe.columns[str(entries.times.name)]
    if time.type != "date":
        return entries
    shown, stated = period_shown(entries.times), PERIODS.get(time.unit.removesuffix("s"))
    if shown and stated and shown.months > stated.months:
        raise InputError(
            f"{entries.account.name} has a figure a {shown.name}, but '{entries.recipe.name}' counts {stated.name}s. "
            f"Train on this table, with no unit for '{entries.times.name}' in the recipe."
        )
    period = stated or (shown if shown and (may_be_weekly or shown != WEEK) else MONTH)
    entries = replace(entries, recipe=_with_time(entries.recipe, unit=period.name))
    return entries if period == MONTH else entries.saying(f"Demand is counted in {period.name}s.")


def _with_time(recipe: Recipe, **changes: str) -> Recipe:
    time = recipe.named("time") or ""
    return recipe.changed(columns=recipe.columns | {time: recipe.columns[time].model_copy(update=changes)})


def _by_period(frame: pd.DataFrame, recipe: Recipe, zeros_are_written: bool = True) -> pd.DataFrame:
    """Issues within a period are summed, and absent periods get no demand. Periods come in order."""
    [target], time, series = recipe.targets, recipe.named("time") or "", recipe.named("series")
    panel = Panel.of(frame, recipe)
    demand = panel.demand(frame[target]) if zeros_are_written else panel.totals(frame[target])
    month, member = np.indices(demand.T.shape).reshape(2, -1)
    when = panel.months[month]
    columns = {time: Period.of(recipe).starts(when) if recipe.columns[time].type == "date" else when.astype(float)}
    columns |= {target: demand.T.ravel()} | ({series: panel.ids[member]} if series else {})
    for name in frame.columns.difference(list(columns), sort=False):
        cells = frame[name].reset_index(drop=True)
        given = cells.groupby(panel.month * len(panel.ids) + panel.series).last().reindex(range(len(month)))
        is_own = cells.groupby(panel.series).nunique().max() <= 1
        if is_own:
            given = pd.Series(cells.groupby(panel.series).last().reindex(member).array)
        if cells.groupby(panel.month).nunique().max() <= 1:
            given = given.fillna(pd.Series(cells.groupby(panel.month).last().reindex(month).array))
        columns[name] = given.array
    return pd.DataFrame(columns)


def _from_first_use(frame: pd.DataFrame, recipe: Recipe) -> tuple[pd.DataFrame, list[str]]:
    """A series is new if chance can hardly have put all its demand so late. Its earlier periods are unknown."""
    [target], panel = recipe.targets, Panel.of(frame, recipe)
    demand = panel.totals(frame[target])
    is_known, is_before = np.isfinite(demand), (demand > 0).cumsum(axis=1) == 0
    known, waited, orders = is_known.sum(axis=1), (is_known & is_before).sum(axis=1), (demand > 0).sum(axis=1)
    is_new = (hypergeom.pmf(0, known, orders, waited) < _BY_CHANCE) & (waited >= 6)
    amounts = frame[target].mask((is_before & is_new[:, None])[panel.series, panel.month])
    return frame.assign(**{target: amounts}), list(panel.ids[is_new]) if recipe.named("series") else []


def _without_leaks(data: CheckedData) -> CheckedData:
    """A driver that is written down only with an issue would tell a model which periods had one."""
    [target] = data.recipe.targets
    rows = data.samples.dropna(subset=target)
    has_demand = rows[target] > 0

    def leaks(name: str) -> bool:
        blanks, usual = has_demand[rows[name].isna()], has_demand.mean()
        is_lopsided = len(blanks) > 0.02 * (~has_demand).sum() and blanks.mean() < usual / 4
        return is_lopsided and binom.cdf(blanks.sum(), len(blanks), usual) < 0.05

    if not (leaking := list(filter(leaks, data.recipe.inputs))):
        return data
    recipe = data.recipe.with_columns({n: c for n, c in data.recipe.columns.items() if n not in leaking})
    account, *others = data.accounts
    remark = (
        f"Not used, since they are blank just where there was no demand: {listed(leaking)}. "
        "Give drivers for every month, in this table or with --with."
    )
    accounts = [replace(account, remarks=[*account.remarks, remark]), *others]
    return CheckedData.flat(recipe, data.samples.drop(columns=leaking), accounts)
