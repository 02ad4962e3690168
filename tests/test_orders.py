"""From a ledger and a stock list to an order that a storekeeper can act on."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, fitted
from scipy.stats import gamma

from softgauge.data.loading import refuse_mostly_bad
from softgauge.decisions.budget import LeadDemand, Market
from softgauge.decisions.order import Terms, plan_order
from softgauge.schemas.errors import InputError
from softgauge.tables.source import Files

LEDGERS = FAULTS / "ledgers"
PARTS = pd.read_csv(LEDGERS / "parts.csv")
NAMES = [f"P{number}" for number in range(6)]


def demand_model(frame):
    columns = {"part": {"role": "series"}, "month": {"role": "time"}}
    rule, target = {"mean": {"model": "series-mean"}}, {frame.columns[-1]: {"range": [0, np.inf]}}
    return fitted(frame, targets=target, columns=columns, demand={}, split={"kind": "time"}, candidates=rule).model


@pytest.fixture(scope="module")
def model():
    return demand_model(PARTS)


@pytest.fixture
def plan(model, tmp_path):
    def saved(name, table):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    def run(ledger="parts.csv", stock=None, lead_time="3", model=model, **terms):
        data = LEDGERS / ledger if isinstance(ledger, str) else saved("ledger.csv", ledger)
        listed = stock and saved("stock.csv", pd.DataFrame(stock))
        return plan_order(model, Files(data), Terms(lead_time, 0.95, stock=listed, **terms), refuse_mostly_bad)

    return run


@pytest.fixture
def sheet(plan):
    return lambda *given, **terms: plan(*given, **terms).table.set_index("part").sort_index()


@pytest.mark.parametrize(
    ("name", "part", "level"),
    [("future-columns.csv", "P5", 155), ("overlap.csv", "P5", 155), ("mistyped-year.csv", "P0", 103)],
)
def test_a_fault_in_the_ledger_moves_no_stock_level(sheet, name, part, level):
    assert sheet(name).loc[part, "stock_level"] == level


def test_a_new_part_is_expected_at_its_own_rate(sheet):
    line = sheet("new-part.csv").loc["NEW"]
    assert line["expected"] == pytest.approx(90) and line["stock_level"] >= 90 and "only 4 months" in line["note"]


def test_a_stale_stock_is_dated_in_its_row(sheet):
    assert set(sheet("stale-stock.csv")["note"]) == {"stock as of 2022-11-01"}


def test_the_stock_of_an_unfinished_month_counts(sheet):
    latest = pd.DataFrame({"part": NAMES, "month": "2023-01", "qty": 2, "stock": 7})
    assert set(sheet(pd.concat([PARTS.assign(stock=500), latest]))["stock"]) == {7}


def test_a_lead_time_in_months_covers_whole_quarters(sheet):
    rows = pd.read_csv(LEDGERS / "quarterly.csv")
    lines = sheet(rows, lead_time="4", model=demand_model(rows))
    assert set(lines["lead_time"]) == {6}
    np.testing.assert_allclose(lines["expected"], 2 * rows.groupby("part")["consumption"].mean())


def test_a_monthly_model_refuses_quarters(plan):
    with pytest.raises(InputError, match="a figure a quarter"):
        plan(pd.read_csv(LEDGERS / "quarterly.csv").rename(columns={"consumption": "qty"}))


def test_a_stock_list_gives_the_order_and_its_cost(sheet):
    stock = {"Part No": NAMES, "Description": "=seal", "On hand": 20, "On order": [5, None] * 3, "Price (£)": "£2.50"}
    lines = sheet("stale-stock.csv", stock)
    assert list(lines["order"]) == list(lines["stock_level"] - [25, 20] * 3)
    assert list(lines["cost"]) == list(2.5 * lines["order"])
    assert set(lines["description"]) == {"=seal"} and set(lines["note"]) == {""}
    assert sorted(lines["priority"]) == [1, 2, 3, 4, 5, 6]


def test_the_ledger_may_hold_descriptions_and_prices(sheet):
    lines = sheet(PARTS.assign(DESCRIPTION=PARTS["part"] + " seal", **{"Unit price": 4, "Price": "see list"}))
    assert lines.loc["P3", "description"] == "P3 seal" and list(lines["cost"]) == list(4 * lines["stock_level"])


def test_bins_are_summed_and_a_part_that_is_not_listed_is_noted(sheet):
    lines = sheet(stock={"part": ["P0", "p0", "P1", "P9"], "qty": [3, 4, None, 1]})
    assert lines.loc["P0", "stock"] == 7 and pd.isna(lines.loc["P1", "order"])
    assert lines.loc["P2", "stock"] == 0 and "not in stock.csv" in lines.loc["P2", "note"]


def test_the_lead_time_may_stand_in_the_stock_list(sheet):
    lines = sheet(stock={"part": NAMES, "stock": 0, "wait": range(1, 7)}, lead_time="wait")
    assert list(lines["lead_time"]) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("stock", "cause"),
    [
        ({"part": ["X", "Y"], "stock": 1}, "none of the ledger's parts"),
        ({"part": NAMES, "on order": [1, 2, "some", 0, 0, 0]}, "Row 4 of stock.csv"),
        ({"part": NAMES, "shelf": 1}, "needs the column"),
        ({"part": "P0", "date": ["2022-11-30", "2022-12-31"], "stock": 1}, "several dates"),
        ({"part": NAMES, "stock": 1}, "needs a 'price'"),
        ({"part": NAMES, "price": 1, "criticality": "rather"}, "criticality 'rather'"),
    ],
)
def test_a_stock_list_that_cannot_serve_is_refused(plan, stock, cause):
    with pytest.raises(InputError, match=cause):
        plan(stock=stock, budget=100)


def test_a_budget_goes_to_the_cheap_parts_and_is_kept(sheet):
    lines = sheet(stock={"part": NAMES, "price": [1, 1, 1, 50, 50, None]}, budget=1000)
    assert 950 < lines["cost"].sum() <= 1000
    assert (lines["order"] >= lines["full_order"])[:3].all() and lines["order"][3:5].sum() < 20
    assert lines.loc["P5", "note"] == "no price is given"


def test_a_critical_part_comes_first(sheet):
    lines = sheet(stock={"part": NAMES, "price": 1, "criticality": list("ACCCCC")}, budget=60)
    assert lines.loc["P0", "priority"] == 1 and lines.loc["P0", "order"] == 60


def test_a_budget_that_suffices_buys_the_full_order(sheet):
    lines = sheet(stock={"part": NAMES, "price": 1}, budget=1e6)
    assert list(lines["order"]) == list(lines["stock_level"])


def test_no_other_order_within_the_budget_is_clearly_better():
    mean, scale, price, weight = np.array([[4, 6, 3], [2, 1, 3], [1, 3, 2], [1, 3, 1.0]])
    market = Market(LeadDemand(mean, scale), np.array([0, 2, 1.0]), price, weight)
    draws = gamma.ppf(np.linspace(0.0005, 0.9995, 1000)[:, None], mean / scale, scale=scale)

    def shortage(units):
        return (draws - market.held - units).clip(0).mean(axis=0) @ weight

    best = min(shortage(units) for units in product(range(12), repeat=3) if price @ units <= 24)
    assert price @ market.spend(24) <= 24 and shortage(market.spend(24)) < 1.03 * best


def test_the_page_draws_service_against_cost_and_keeps_text_as_text(plan):
    page = plan(stock={"part": NAMES, "price": 1, "description": "<b>seal"}, budget=300).page.html()
    assert "Service against cost" in page and "&lt;b&gt;seal" in page


def test_each_part_has_an_interval_of_its_own():
    random, months = np.random.default_rng(0), pd.period_range("2018-01", periods=60, freq="M").astype(str)
    deviations = np.repeat([5, 30], 10)
    rows = pd.DataFrame(product(range(20), months), columns=["part", "month"]).astype(str)
    rows["qty"] = random.normal(100, deviations.repeat(60)).round().clip(1)
    answer = demand_model(rows).predict(rows)[rows["month"] == months[-1]]
    half_widths = (answer["qty_hi"] - answer["qty_lo"]).groupby(deviations).mean() / 2
    np.testing.assert_allclose(half_widths, [1.645 * 5, 1.645 * 30], rtol=0.25)
