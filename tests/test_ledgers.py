"""Ledgers as stores keep them come to the same demand, or are refused with the cause."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, loaded

from softgauge.drafting.draft import Wishes, draft_recipe
from softgauge.pipeline.loading import load
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import load_recipe
from softgauge.tables.frames import Frames

LEDGERS = FAULTS / "ledgers"
PARTS, ISSUES = (pd.read_csv(LEDGERS / name) for name in ("parts.csv", "issues.csv"))
GRID = PARTS.pivot(index="part", columns="month", values="qty")
MONTHS = pd.to_datetime(PARTS["month"])


def read(table):
    if isinstance(table, pd.DataFrame):
        return load(load_recipe("spares-demand"), Frames(table))
    return loaded("spares-demand", LEDGERS / table)


def grid(table):
    return read(table).samples.pivot(index="part", columns="month", values="consumption")


def said(table):
    return read(table).accounts[0].summary


def by_month(issues):
    return issues.pivot_table("qty", "part", issues["month"].str[:7], "sum", fill_value=0)


def with_rows(table, *rows):
    return pd.concat([table, pd.DataFrame(rows, columns=table.columns)])


@pytest.mark.parametrize("name", ["future-columns.csv", "dotted-months.xlsx", "overlap.csv"])
def test_each_form_gives_the_same_months(name):
    np.testing.assert_array_equal(grid(name), GRID)


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_months_to_come_are_left_out_in_both_layouts(filler):
    wide = GRID.assign(**{f"2023-{month:02}": filler for month in range(1, 13)})
    for table in (wide.reset_index(), wide.reset_index().melt("part", value_name="qty")):
        np.testing.assert_array_equal(grid(table), GRID)


def test_a_word_in_a_table_without_zeros_is_unknown_and_a_blank_is_none():
    wide = GRID.astype(object)
    wide.iloc[0, 4:7] = ["#REF!", None, "-"]
    np.testing.assert_array_equal(grid(wide.reset_index()).iloc[0, 4:7], [np.nan, 0, 0])


def test_a_mistyped_year_is_named_and_left_out():
    np.testing.assert_array_equal(grid("mistyped-year.csv"), by_month(ISSUES))
    assert "row 1959" in said("mistyped-year.csv")


@pytest.mark.parametrize("day", ["2002-05-05", "2023-01-20", "2023-03-01", "2032-01-01"])
def test_a_stray_date_adds_no_months(day):
    np.testing.assert_array_equal(grid(with_rows(ISSUES, ["P0", day, 2])), by_month(ISSUES))


def test_a_slow_part_may_pause():
    months = ["2020-01", "2020-04", "2020-05", "2020-09", "2021-01", "2021-02", "2021-06", "2021-09", "2022-08"]
    assert grid(pd.DataFrame({"part": "P", "month": months, "qty": 2})).shape == (1, 32)


def test_an_overlap_is_named():
    assert "overlap: 72 rows" in said("overlap.csv")


def test_overlapping_issues_count_once_however_they_are_sorted():
    both = pd.concat([ISSUES, ISSUES[ISSUES["month"].between("2022-03-10", "2022-04-20")]])
    np.testing.assert_array_equal(grid(both.sort_values(["part", "month"])), by_month(ISSUES))


def test_the_later_export_corrects_a_monthly_total():
    later = PARTS.tail(18).copy()
    later.iloc[-1, 2] = 45
    assert list(grid(pd.concat([PARTS, later])).loc["P5"]) == [*GRID.loc["P5"][:-1], 45]


def test_a_repeated_row_of_a_wide_table_counts_once():
    np.testing.assert_array_equal(grid(pd.concat([GRID, GRID[-2:]]).reset_index()), GRID)


def test_equal_issues_on_a_day_all_count():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 730, 4000), "D")
    issues = pd.DataFrame({"part": random.choice(["A", "B"], 4000), "month": days.astype(str), "qty": 1})
    assert grid(issues).sum(axis=None) == 4000


def test_a_new_part_begins_with_its_first_demand_in_both_layouts():
    long = pd.read_csv(LEDGERS / "new-part.csv")
    for table in (long, by_month(long).reset_index()):
        assert list(grid(table).loc["NEW"].dropna()) == [30] * 4


def test_a_return_cancels_its_issue():
    assert (grid("ledger-returns.csv") == 2).all(axis=None)


def test_a_return_in_a_later_month_cancels_the_earlier_issue():
    table = with_rows(ISSUES, ["P1", "2022-05-30", 100], ["P1", "2022-06-20", -100])
    np.testing.assert_array_equal(grid(table), by_month(ISSUES))


def test_a_return_beside_a_blank_keeps_all_parts():
    np.testing.assert_array_equal(grid("return-and-blank.csv").iloc[:2, :4], [[0, 0, 0, 4], [2, 2, np.nan, 0]])
    assert len(grid("return-and-blank.csv")) == 6


def test_issues_written_as_negative_are_refused():
    with pytest.raises(InputError, match="too many for returns"):
        read(ISSUES.assign(qty=-ISSUES["qty"]))


def test_fiscal_periods_keep_their_years():
    assert list(grid("fiscal.csv").stack()) == list(pd.read_csv(LEDGERS / "fiscal.csv")["consumption"])


@pytest.mark.parametrize("form", ["0%m.%Y", "%Y/0%m", "%Y0%m", "%Y.%m", "%m.%Y", "%Y %b", "%YM%m", "FY%Y P%m"])
def test_months_are_read_however_they_are_spelled(form):
    long = PARTS.assign(month=MONTHS.dt.strftime(form))
    wide = GRID.set_axis(long["month"].unique(), axis=1).reset_index()
    for table in (long, wide):
        pd.testing.assert_frame_equal(grid(table), grid(PARTS))


def test_a_month_that_may_be_january_or_october_is_refused():
    with pytest.raises(InputError, match="January or October"):
        read(PARTS.assign(month=[float(f"{month.year}.{month.month}") for month in MONTHS]))


def test_quarters_stay_quarters():
    rows = pd.read_csv(LEDGERS / "quarterly.csv")
    named = rows.assign(month=pd.PeriodIndex(rows["month"], freq="Q").strftime("Q%q %Y"))
    for table in (rows, named, named.pivot(index="part", columns="month", values="consumption").reset_index()):
        assert list(grid(table).stack()) == list(rows["consumption"])


@pytest.mark.parametrize(
    ("name", "above", "second"),
    [
        ("year-over-months.csv", 2, pd.Timestamp("2022-02-01")),
        ("year-over-weeks.csv", 2, pd.Timestamp("2022-11-28")),
        ("periods-numbered.csv", 1, 2),
    ],
)
def test_periods_are_found_in_the_header(name, above, second):
    np.testing.assert_array_equal(grid(name), pd.read_csv(LEDGERS / name, skiprows=above, header=None, index_col=0))
    assert grid(name).columns[1] == second


def test_an_unfinished_last_month_is_left_out():
    cut = ISSUES[ISSUES["month"] < "2022-12-14"]
    for table in (cut, by_month(cut).reset_index()):
        np.testing.assert_array_equal(grid(table), by_month(ISSUES).iloc[:, :-1])
        assert "unfinished" in said(table)


def test_a_driver_that_comes_only_with_an_issue_is_not_learned_from():
    random = np.random.default_rng(0)
    issues = PARTS.assign(sorties=random.integers(10, 90, len(PARTS))).sample(frac=0.5, random_state=0)
    assert read(issues).recipe.inputs == [] and "blank just where" in said(issues)


def test_a_driver_that_the_month_shares_is_kept():
    issues = PARTS.assign(sorties=MONTHS.dt.month).sample(frac=0.8, random_state=0)
    assert read(issues).recipe.inputs == ["sorties"]


def test_a_draft_finds_fiscal_periods_and_leaves_out_the_cost_of_issues():
    table = pd.read_csv(LEDGERS / "fiscal.csv", dtype={"month": str}).eval("value = 2.5 * consumption")
    recipe = draft_recipe(Frames(table), Wishes("m", ["consumption"], series="part")).recipe
    assert recipe.inputs == [] and len(load(recipe, Frames(table)).samples) == 72
