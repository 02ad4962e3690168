"""The order sheet: what to buy of each part, at what cost, and what first."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from softgauge.decisions.budget import LeadDemand, Market
from softgauge.report.orders import order_page
from softgauge.report.page import Page
from softgauge.schemas.errors import InputError
from softgauge.spares.catalogue import Catalogue, weights


@dataclass(frozen=True)
class Order:
    """There is a `page` where there is a budget."""

    table: pd.DataFrame
    messages: list[str] = field(default_factory=list)
    page: Page | None = None


def order_sheet(levels: pd.DataFrame, demand: LeadDemand, catalogue: Catalogue, budget: float | None) -> Order:
    """`levels` has each series' name, lead time, expected demand and stock level, in the catalogue's order."""
    facts, nothing = catalogue.facts.reset_index(drop=True), pd.Series(0.0, levels.index)
    held = facts.get("stock", nothing) + facts.get("on_order", nothing).fillna(0)
    price = facts.get("price", nothing * np.nan).where(lambda price: price >= 0)
    weight = weights(catalogue.facts["criticality"]).to_numpy() if "criticality" in facts else np.ones(len(facts))
    if budget is not None and (price + held).isna().all():
        raise InputError("--budget needs a 'price' and no blank stock, in the ledger or in the file of --stock.")
    everything = Market(demand, held.fillna(0).to_numpy(), price.to_numpy(), weight)
    is_priced = (price + held).notna().to_numpy()
    market, wanted = everything.only(is_priced), np.ceil(levels["stock_level"] - held).clip(lower=0)
    units, full_cost = wanted.copy(), market.cost(wanted.to_numpy()[is_priced])
    if is_rationed := budget is not None and budget < full_cost:
        units[:] = np.nan
        units[is_priced] = market.spend(budget or 0)

    table = levels.assign(**{role: facts[role] for role in ("stock", "on_order") if role in facts})
    for role in [role for role in ("criticality", "description") if role in facts]:
        table.insert(table.columns.get_loc("lead_time"), role, facts[role])
    if budget is not None:
        table["full_order"] = wanted.astype("Int64")
    table["order"] = units.astype("Int64")
    if "price" in facts:
        table = table.assign(price=price, cost=(units * price).round(6))
    table["priority"] = _priority(everything, units)
    table["note"] = _joined(
        *(notes for _, notes in catalogue.notes.items()),
        np.where(held.isna(), "no stock is given", ""),
        np.where(price.isna() & ("price" in facts), "no price is given", ""),
    )
    messages = [*catalogue.messages, *_summary(table, full_cost, budget if is_rationed else None)]
    if budget is None:
        return Order(table, messages)
    if not is_rationed:
        messages.append(f"The budget of {budget:,.2f} covers the full order.")
    ordered, full = (own.to_numpy()[is_priced] for own in (units, wanted))
    points = {"full order": full} | ({"this order": ordered} if is_rationed else {})
    marks = {name: (market.cost(own), market.service(own)) for name, own in points.items()}
    whose = "the demand" if is_priced.all() else "the demand for the parts that have a price and a stock"
    messages.append(f"Stock is then expected to meet {market.service(ordered):.1%} of {whose}.")
    return Order(table, messages, order_page(table, messages, market.curves(), marks))


def _priority(market: Market, units: pd.Series) -> pd.Series:
    """1 for the line that removes most weighted shortage for its cost. Lines without a price follow the others."""
    relief = pd.Series(market.relief(units.fillna(0).to_numpy()))
    merits = pd.DataFrame({"for its cost": relief / (units * market.price), "in all": relief})[units > 0]
    ranked = merits.sort_values(list(merits), ascending=False).index
    return pd.Series(np.arange(len(ranked)) + 1, ranked, dtype="Int64")


def _joined(*notes: pd.Series | np.ndarray) -> list[str]:
    return ["; ".join(note for note in row if isinstance(note, str) and note) for row in zip(*notes, strict=True)]


def _summary(table: pd.DataFrame, full_cost: float, budget: float | None) -> list[str]:
    said = [] if "stock" in table else ["No stock is given, so the order starts from none. --stock FILE gives it."]
    if "criticality" in table:
        said.append("A larger criticality counts for more; A, B and C, or high, medium and low, count 9, 3 and 1.")
    if noted := (table["note"] != "").sum():
        said.append(f"See the note on {noted:,} of the lines: a stock or a price is old or missing, or a part is new.")
    cost = f" and costs {table['cost'].sum():,.2f}" if "cost" in table else ""
    of_budget = "" if budget is None else f" of a budget of {budget:,.2f}. The full order would cost {full_cost:,.2f}"
    said.append(f"The order is for {(table['order'] > 0).sum():,} of the parts{cost}{of_budget}.")
    if budget is not None and (beyond := (table["order"] > table["full_order"]).sum()):
        said.append(f"It passes the stock level for {beyond:,} of them, where that removes shortage most cheaply.")
    return said
