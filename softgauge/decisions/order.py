"""From a demand model and a ledger to a stock level and an order for each series."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from softgauge.data.loading import Review
from softgauge.decisions.future import usual_future, with_plan
from softgauge.decisions.sheet import Order, order_sheet
from softgauge.decisions.stock import StockPlanner
from softgauge.model.model import Model
from softgauge.model.predictor import Predictor
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.spares.catalogue import Catalogue, from_ledger, with_facts, with_stock_list
from softgauge.spares.demand import MIN_HISTORY, SEASON, DemandFeatures, Panel
from softgauge.spares.ledger import read_ledger
from softgauge.spares.periods import Period
from softgauge.tables.matching import match_headers
from softgauge.tables.numbers import is_number, to_number
from softgauge.tables.outputs import is_order, is_order_page, refuse_overwrite
from softgauge.tables.source import Files
from softgauge.tables.writer import write_table, write_text

_LONGEST_LEAD_TIME = 120
_PLAN_EFFECT = (0.25, 4)


@dataclass(frozen=True)
class Terms:
    """`lead_time` is a number of months or a column's name."""

    lead_time: str
    service_level: float
    plan: Path | None = None
    fleet: float | None = None
    stock: Path | None = None
    budget: float | None = None


def plan_order(model: Model, files: Files, terms: Terms, review: Review) -> Order:
    """`expected` is the champion's forecast. The stock level follows the history, scaled by the plan."""
    if not model.recipe.demand:
        raise InputError(f"'{model.recipe.name}' is no demand model. Draft one with `init --series`.")
    ledger = read_ledger(_for_ordering(model.recipe, terms), files, review)
    frame, recipe, [target] = ledger.data.samples, ledger.data.recipe, ledger.data.recipe.targets
    panel, period = Panel.of(frame, recipe), Period.of(recipe)
    catalogue = from_ledger(ledger.entries, panel.ids)
    if terms.stock:
        catalogue = with_stock_list(catalogue, terms.stock, _with_lead_time(model.recipe, terms))
    lead_times = period.covering(_lead_months(terms.lead_time, catalogue))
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

    series, months = recipe.named("series"), lead_times * period.months
    columns = {series: panel.ids} if series else {}
    columns |= {"lead_time": months if period.months >= 1 else months.round(1), "expected": expected}
    levels = pd.DataFrame(columns | {"stock_level": np.round(planner.levels() * effect).astype(int)})
    known = frame[target].groupby(panel.series).count().to_numpy()
    short = pd.Series([f"a history of only {count} {period.name}s" for count in known], panel.ids)
    catalogue = replace(catalogue, notes=catalogue.notes.assign(short=short.where(known < 2 * MIN_HISTORY)))
    order = order_sheet(levels, planner.lead_demand().times(effect), catalogue, terms.budget)
    messages = [account.summary for account in ledger.data.accounts] + [_back_test(planner, terms, period)]
    if series and (unplanned := set(ledger.entries.rows[series]) - set(panel.ids)):
        messages.append(
            f"With demand only in the unfinished {period.name}, these get no line: {listed(sorted(unplanned))}."
        )
    if not terms.plan and any(frame[name].groupby(panel.series).nunique().max() > 1 for name in recipe.inputs):
        messages.append("No --plan was given, so each driver is taken to be as in the same month a year before.")
    if terms.plan and np.allclose(expected, as_usual):
        messages.append(
            f"The plan changes nothing: the champion '{model.memory.winner}' found no effect of its drivers in the "
            "ledger. If the plan is unlike the past, allow for that yourself."
        )
    return replace(order, messages=messages + order.messages)


def _for_ordering(recipe: Recipe, terms: Terms) -> Recipe:
    """The file must have the drivers that the model saw, and count the same periods. It may bring more columns."""
    columns = recipe.columns | {
        name: recipe.columns[name].model_copy(update={"optional": False}) for name in recipe.inputs
    }
    time = recipe.named("time") or ""
    columns[time] = columns[time].model_copy(update={"unit": Period.of(recipe).name})
    return with_facts(_with_lead_time(recipe.changed(columns=columns), terms))


def _with_lead_time(recipe: Recipe, terms: Terms) -> Recipe:
    """With the column that the terms name as the lead time. It may stand in the stock list instead."""
    if is_number(terms.lead_time):
        return recipe
    known = next(iter(match_headers([terms.lead_time], recipe.columns)), terms.lead_time)
    columns = {name: c for name, c in recipe.columns.items() if c.role != "lead_time"}
    aliases = [*recipe.columns.get(known, Column()).aliases, terms.lead_time]
    columns[known] = Column(role="lead_time", aliases=aliases, optional=bool(terms.stock))
    return recipe.changed(columns=columns)


def _lead_months(lead_time: str, catalogue: Catalogue) -> np.ndarray:
    facts = catalogue.facts
    if not is_number(lead_time) and "lead_time" not in facts:
        raise InputError(f"Neither the ledger nor the stock list has a column '{lead_time}'.")
    months = np.broadcast_to(to_number(lead_time, None) if is_number(lead_time) else facts["lead_time"], len(facts))
    if (is_wrong := ~((months >= 0) & (months <= _LONGEST_LEAD_TIME))).any():
        where = "" if is_number(lead_time) else f" It is blank or wrong for {listed(facts.index[is_wrong])}."
        raise InputError(f"A lead time must be 0 to {_LONGEST_LEAD_TIME} months.{where}")
    return months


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
    forecast = cast(Predictor, model.predictor).predict(inputs)[:, 0] * (
        future[fleet].to_numpy() if fleet in future else 1
    )
    return forecast.reshape(-1, count).cumsum(axis=0)[lead_times - 1, np.arange(count)]


def _back_test(planner: StockPlanner, terms: Terms, period: Period) -> str:
    if (test := planner.back_test()) is None:
        return "The history is too short to back-test the service level."
    return (
        f"Back-test: stock levels set earlier in the same way covered {test.reached:.1%} of {test.cases:,} lead "
        f"times of up to {test.months} {period.name}s. You asked for {terms.service_level:.1%}."
    )


def write_order(model: Model, files: Files, terms: Terms, output: Path, review: Review) -> list[str]:
    """With a budget, a page of the same name goes beside it. Gives what there is to say."""
    inputs, page = [*files.paths, *filter(None, [terms.plan, terms.stock])], output.with_name(f"{output.stem}.html")
    refuse_overwrite(output, is_order, inputs)
    if terms.budget is not None:
        if page == output:
            raise InputError("The order is a table, so name it .csv, .xlsx or .parquet. Its page goes beside it.")
        refuse_overwrite(page, is_order_page, inputs)
    planned = plan_order(model, files, terms, review)
    write_table(output, planned.table)
    if planned.page:
        write_text(page, planned.page.html())
    drawn = f" {page} shows service against cost." if planned.page else ""
    return [*planned.messages, f"Wrote {output}: {len(planned.table):,} series.{drawn}"]


def service_share(text: str) -> float:
    number = to_number(text, ".", "%")
    if not 0.5 <= (share := number / 100 if number > 1 else number) <= 0.999:
        raise InputError(f"The service level must lie between 50% and 99.9%, not '{text}'.")
    return share
