"""From a demand model and a ledger to a stock level and an order for each series."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from softgauge.data.loading import Review
from softgauge.decisions.future import usual_future, with_plan
from softgauge.decisions.stock import StockPlanner
from softgauge.model.model import Model
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.spares.catalogue import ORDERING
from softgauge.spares.demand import SEASON, DemandFeatures, Panel
from softgauge.spares.ledger import load_ledger
from softgauge.tables.matching import match_headers
from softgauge.tables.numbers import is_number, to_number
from softgauge.tables.source import Files

_LONGEST_LEAD_TIME = 120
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


def plan_order(model: Model, files: Files, terms: Terms, review: Review) -> Order:
    """`expected` is the champion's forecast. The stock level follows the history, scaled by the plan."""
    if not model.recipe.demand:
        raise InputError(f"'{model.recipe.name}' is no demand model. Draft one with `init --series`.")
    data = load_ledger(_for_ordering(model.recipe, terms.lead_time), files, review)
    frame, recipe, [target] = data.samples, data.recipe, data.recipe.targets
    panel = Panel.of(frame, recipe)
    latest = frame.groupby(panel.series).last()
    lead_times = _lead_times(terms.lead_time, latest, recipe, panel)
    fleet = recipe.named("fleet")
    aircraft = frame[fleet].groupby(panel.series).ffill().bfill() if fleet else 1
    if terms.fleet and not fleet:
        aircraft = terms.fleet

    usual = usual_future(frame, recipe, panel, int(lead_times.max()))
    planned = with_plan(usual, terms.plan, recipe) if terms.plan else usual
    if terms.fleet and fleet:
        planned = planned.assign(**{fleet: terms.fleet})
    as_usual, expected = (
        _expected(model, frame, future, lead_times) * (1 if fleet else aircraft) for future in (usual, planned)
    )
    effect = np.clip((expected + 1e-9) / (as_usual + 1e-9), *_PLAN_EFFECT)
    planner = StockPlanner(panel.totals(frame[target] * aircraft), lead_times, terms.service_level)

    series, stock = recipe.named("series"), recipe.named("stock")
    columns = ({series: panel.ids} if series else {}) | {"lead_time": lead_times, "expected": expected}
    order = pd.DataFrame(columns | {"stock_level": np.round(planner.levels() * effect).astype(int)})
    if stock:
        order["stock"] = latest[stock]
        order["order"] = np.ceil(order["stock_level"] - latest[stock]).clip(lower=0).astype("Int64")
    messages = [account.summary for account in data.accounts] + [_back_test(planner, terms)]
    if not terms.plan and any(frame[name].groupby(panel.series).nunique().max() > 1 for name in recipe.inputs):
        messages.append("No --plan was given, so each driver is taken to be as in the same month a year before.")
    if terms.plan and np.allclose(expected, as_usual):
        messages.append(
            f"The plan changes nothing: the champion '{model.memory.winner}' found no effect of its drivers in the "
            "ledger. If the plan is unlike the past, allow for that yourself."
        )
    return Order(order, messages)


def _for_ordering(recipe: Recipe, lead_time: str) -> Recipe:
    """The file must have the drivers that the model saw, and may bring a stock and a lead time that it did not."""
    columns = recipe.columns | {
        name: recipe.columns[name].model_copy(update={"optional": False}) for name in recipe.inputs
    }
    if not recipe.named("stock"):
        columns["stock"] = ORDERING["stock"]
    if not is_number(lead_time):
        known = next(iter(match_headers([lead_time], columns)), lead_time)
        columns = {name: c for name, c in columns.items() if c.role != "lead_time"}
        columns[known] = Column(role="lead_time", aliases=[*recipe.columns.get(known, Column()).aliases, lead_time])
    return recipe.changed(columns=columns)


def _lead_times(lead_time: str, latest: pd.DataFrame, recipe: Recipe, panel: Panel) -> np.ndarray:
    given = to_number(lead_time, None) if is_number(lead_time) else latest[recipe.named("lead_time")]
    months = np.broadcast_to(given, len(latest))
    if (is_wrong := ~((months >= 0) & (months <= _LONGEST_LEAD_TIME))).any():
        where = "" if is_number(lead_time) else f" It is blank or wrong for {listed(panel.ids[is_wrong])}."
        raise InputError(f"A lead time must be 0 to {_LONGEST_LEAD_TIME} months.{where}")
    return np.ceil(months).clip(1).astype(int)


def _expected(model: Model, frame: pd.DataFrame, future: pd.DataFrame, lead_times: np.ndarray) -> np.ndarray:
    """The monthly forecasts summed over each lead time. The history stands still at the ledger's end."""
    recipe, count = model.recipe, len(lead_times)
    both = pd.concat([frame, future], ignore_index=True)
    values = dict(both.items())
    derived = {n: cells[len(frame) :] for n, cells in DemandFeatures().derive(values, recipe, len(both))[0].items()}
    frozen = {name: np.tile(cells[:count], len(future) // count) for name, cells in derived.items()}
    frozen |= {SEASON: derived[SEASON], "rate": derived["rate"]}
    inputs = model.features.encode(dict(future.items()), frozen, recipe, len(future))
    fleet = recipe.named("fleet")
    forecast = model.predictor.predict(inputs)[:, 0] * (future[fleet].to_numpy() if fleet in future else 1)
    return forecast.reshape(-1, count).cumsum(axis=0)[lead_times - 1, np.arange(count)]


def _back_test(planner: StockPlanner, terms: Terms) -> str:
    if (test := planner.back_test()) is None:
        return "The history is too short to back-test the service level."
    return (
        f"Back-test: stock levels set earlier in the same way covered {test.reached:.1%} of {test.cases:,} lead "
        f"times of up to {test.months} months. You asked for {terms.service_level:.1%}."
    )
