"""From a demand model and a ledger to a stock level and an order for each series."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from softgauge.decisions.stock import StockPlanner
from softgauge.features.demand import SEASON, Panel, demand_features, month_numbers
from softgauge.features.loading import load_table
from softgauge.model.gauge import Gauge
from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.tables.matching import match_headers
from softgauge.tables.numbers import is_number, to_number
from softgauge.tables.source import Files, open_table
from softgauge.tables.validation import validate

_LONGEST_LEAD_TIME = 120
_USUAL_MONTHS = 12
_PLAN_EFFECT = (0.25, 4)


@dataclass(frozen=True)
class Terms:
    """`lead_time` is a number of months or a column's name."""

    lead_time: str
    service_level: float
    plan: Path | None = None
    fleet: float | None = None


@dataclass(frozen=True)
class Order:
    table: pd.DataFrame
    messages: list[str] = field(default_factory=list)


def plan_order(gauge: Gauge, files: Files, terms: Terms) -> Order:
    """`expected` is the champion's forecast. The stock level follows the history, scaled by the plan."""
    if not gauge.recipe.demand:
        raise InputError(f"'{gauge.recipe.name}' is no demand model. Draft one with `init --series`.")
    table = load_table(_with_lead_time(gauge.recipe, terms.lead_time), files)
    frame, recipe, [target] = table.frame, table.recipe, table.recipe.targets
    panel = Panel.of(frame, recipe)
    latest = frame.groupby(panel.series).last()
    lead_times = _lead_times(terms.lead_time, latest, recipe, panel)
    fleet = recipe.named("fleet")
    aircraft = frame[fleet].groupby(panel.series).ffill().bfill() if fleet else 1
    if terms.fleet and not fleet:
        aircraft = terms.fleet

    usual = _usual_future(frame, recipe, panel, int(lead_times.max()))
    planned = _with_plan(usual, terms.plan, recipe) if terms.plan else usual
    if terms.fleet and fleet:
        planned = planned.assign(**{fleet: terms.fleet})
    as_usual, expected = (
        _expected(gauge, frame, future, lead_times) * (1 if fleet else aircraft)
        for future in (usual, planned)
    )
    effect = np.clip((expected + 1e-9) / (as_usual + 1e-9), *_PLAN_EFFECT)
    planner = StockPlanner(panel.totals(frame[target] * aircraft), lead_times, terms.service_level)

    series, stock = recipe.named("series"), recipe.named("stock")
    columns = ({series: panel.ids} if series else {}) | {"lead_time": lead_times, "expected": expected}
    order = pd.DataFrame(columns | {"stock_level": np.round(planner.levels() * effect).astype(int)})
    if stock:
        order["order"] = np.ceil(order["stock_level"] - latest[stock]).clip(lower=0).astype("Int64")
    messages = [reading.sentences()[0] for reading in table.readings] + [_back_test(planner, terms)]
    if not terms.plan and any(
        frame[name].groupby(panel.series).nunique().max() > 1 for name in recipe.inputs
    ):
        messages.append(
            "No --plan was given, so each driver is taken to be as in the same month a year before."
        )
    return Order(order, messages)


def _with_lead_time(recipe: Recipe, lead_time: str) -> Recipe:
    """Stock and lead time are for ordering, so a file may bring them though the model never saw them."""
    columns = dict(recipe.columns)
    if not recipe.named("stock"):
        columns["stock"] = Column(role="stock", optional=True, aliases=["on hand", "stock on hand", "库存"])
    if not is_number(lead_time):
        known = next(iter(match_headers([lead_time], columns)), lead_time)
        columns = {name: c for name, c in columns.items() if c.role != "lead_time"}
        columns[known] = Column(
            role="lead_time", aliases=[*recipe.columns.get(known, Column()).aliases, lead_time]
        )
    return recipe.changed(columns=columns)


def _lead_times(lead_time: str, latest: pd.DataFrame, recipe: Recipe, panel: Panel) -> np.ndarray:
    given = to_number(lead_time, None) if is_number(lead_time) else latest[recipe.named("lead_time")]
    months = np.broadcast_to(given, len(latest))
    if (is_wrong := ~((months >= 0) & (months <= _LONGEST_LEAD_TIME))).any():
        where = "" if is_number(lead_time) else f" It is blank or wrong for {listed(panel.ids[is_wrong])}."
        raise InputError(f"A lead time must be 0 to {_LONGEST_LEAD_TIME} months.{where}")
    return np.ceil(months).clip(1).astype(int)


def _usual_future(frame: pd.DataFrame, recipe: Recipe, panel: Panel, months: int) -> pd.DataFrame:
    """The coming months, with each driver as it was a year before. `frame` has each month's series in order."""
    time, count = recipe.named("time") or "", len(panel.ids)
    year = frame.tail(_USUAL_MONTHS * count)
    future = year.iloc[np.arange(months * count) % len(year)].reset_index(drop=True)
    numbers = panel.months[-1] + 1 + np.arange(len(future)) // count
    future[time] = numbers.astype("datetime64[M]") if recipe.columns[time].type == "date" else numbers
    if fleet := recipe.named("fleet"):
        future[fleet] = np.tile(frame[fleet].groupby(panel.series).last(), months)
    return future.assign(**dict.fromkeys(recipe.targets, np.nan))


def _with_plan(future: pd.DataFrame, path: Path, recipe: Recipe) -> pd.DataFrame:
    time, series = recipe.named("time") or "", recipe.named("series")
    columns = {
        name: column.model_copy(update={"optional": name != time})
        for name, column in recipe.columns.items()
        if column.role in ("input", "fleet", "time", "series")
    }
    table = validate(
        open_table(path, FileOptions(date_order=recipe.file.date_order), columns),
        recipe.with_columns(columns, targets={}),
    )
    plan, findings = table.frame, table.readings[0].findings
    if len(findings):
        row, column, value, problem, _ = findings.iloc[0]
        raise InputError(f"Row {row} of {path.name}: {column} '{value}' is {problem}.")
    drivers = list(plan.columns.difference([time, series or time]))
    if not drivers:
        raise InputError(
            f"{path.name} has none of the model's drivers ({listed(recipe.inputs) or 'it has none'})."
        )

    def keys(rows: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(
            [month_numbers(rows[time]), *([rows[series]] if series in plan else [])]
        )

    if keys(plan).has_duplicates:
        raise InputError(f"Row {plan.index[keys(plan).duplicated()][0]} of {path.name} repeats a month.")
    planned = plan[drivers].set_axis(keys(plan)).reindex(keys(future)).set_axis(future.index)
    if (lacks := planned.isna().any(axis=1)).any():
        months = future.loc[lacks, time].astype("str").str[:7].unique()
        raise InputError(f"{path.name} lacks values for {listed(months)}, which the lead time covers.")
    return future.assign(**dict(planned.items()))


def _expected(gauge: Gauge, frame: pd.DataFrame, future: pd.DataFrame, lead_times: np.ndarray) -> np.ndarray:
    """The monthly forecasts summed over each lead time. The history stands still at the ledger's end."""
    recipe, count = gauge.recipe, len(lead_times)
    both = pd.concat([frame, future], ignore_index=True)
    values = dict(both.items())
    derived = {
        name: cells[len(frame) :] for name, cells in demand_features(values, recipe, len(both))[0].items()
    }
    frozen = {name: np.tile(cells[:count], len(future) // count) for name, cells in derived.items()}
    frozen |= {SEASON: derived[SEASON], "rate": derived["rate"]}
    inputs = gauge.features.encode(dict(future.items()) | frozen, recipe, len(future))
    fleet = recipe.named("fleet")
    forecast = gauge.predictor.predict(inputs)[:, 0] * (future[fleet].to_numpy() if fleet in future else 1)
    return forecast.reshape(-1, count).cumsum(axis=0)[lead_times - 1, np.arange(count)]


def _back_test(planner: StockPlanner, terms: Terms) -> str:
    if (test := planner.back_test()) is None:
        return "The history is too short to back-test the service level."
    return (
        f"Back-test: stock levels set earlier in the same way covered {test.reached:.1%} of {test.cases:,} lead "
        f"times of up to {test.months} months. You asked for {terms.service_level:.1%}."
    )
