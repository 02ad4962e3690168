"""The coal, spares and silicon recipes, from files as their users hold them to the decision."""

import numpy as np
import pandas as pd
import pytest
import tomlkit
from helpers import loaded, settled

from softgauge import read_table
from softgauge.flows.train import train
from softgauge.schemas.loading import BUILT_IN, load_recipe
from softgauge.simulators import coal_thickness, hot_metal_silicon, spares_demand
from softgauge.tracking.store import client

pytestmark = pytest.mark.usefixtures("prefect_server")

SURVEY, FURNACE = coal_thickness.survey(4000), hot_metal_silicon.simulate(300)
SPARES, PLAN = spares_demand.simulate(), spares_demand.plan()


def hurried(name, folder):
    """A built-in recipe with all its candidates, on a small budget."""
    recipe = tomlkit.parse(BUILT_IN[name].read_text(encoding="utf-8")).unwrap()
    budgets = {"gapso": {"n_particles": 3, "n_iterations": 2}, "nsga2": {"population": 6, "n_generations": 3}}
    for candidate in recipe["candidates"].values():
        candidate |= {"search": budgets.get(candidate.get("tuner"), {}), "repeats": min(2, candidate.get("repeats", 0))}
    (folder / "recipe.toml").write_text(tomlkit.dumps(recipe), encoding="utf-8")
    return folder / "recipe.toml"


@pytest.fixture
def save(tmp_path):
    return lambda name, frame: settled(tmp_path / name, frame)


@pytest.fixture(scope="module")
def coal_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coal")
    grid, holes = settled(folder / "grid.csv", SURVEY), settled(folder / "holes.csv", coal_thickness.boreholes()[:8])
    return train(str(hurried("coal-thickness", folder)), grid, f"boreholes={holes}").figures["run_id"]


def test_each_borehole_is_held_out_once(coal_run, tmp_path):
    held_out = pd.read_csv(client().download_artifacts(coal_run, "held_out.csv", tmp_path), dtype=str)
    assert set(held_out["borehole"]) == set(coal_thickness.boreholes()["borehole"][:8])
    assert held_out["row in file"].is_unique


def test_a_map_obeys_the_check_masks_the_unknown_and_calls_nothing_safe(coal_run, cli, tmp_path, save):
    survey = SURVEY.copy()
    survey.loc[:99, "attribute_01"] *= 50
    cli("map", "coal-thickness", save("grid.csv", survey), "-o", tmp_path / "maps")
    export = pd.read_csv(tmp_path / "maps/predictions.csv")
    np.testing.assert_array_equal(export[["x", "y"]], survey[["x", "y"]])
    assert export.eval("0 <= tectonic_thickness_pred <= seam_thickness_pred").all()
    assert not export["in_domain"][:100].any() and export["in_domain"][100:].mean() > 0.5
    assert "safe" not in (tmp_path / "maps/maps.html").read_text(encoding="utf-8").partition("<body>")[2].lower()


def test_a_grid_with_x_and_y_swapped_is_not_mapped(coal_run, cli, tmp_path, save):
    swapped = save("swapped.csv", SURVEY.rename(columns={"x": "y", "y": "x"}))
    assert "swapped" in cli("map", "coal-thickness", swapped, "-o", tmp_path / "maps", code=2)


def test_boreholes_out_of_reach_are_named(cli, save):
    grid, holes = save("grid.csv", coal_thickness.survey(4000)), coal_thickness.boreholes()
    far, swapped = (holes.assign(x=holes["x"] + 9000 * (holes.index == 6)), holes.rename(columns={"x": "y", "y": "x"}))
    for table, cause in [(far, "within 50 of '06-2'"), (swapped, "x and y seem swapped")]:
        assert cause in cli("check", "coal-thickness", save("holes.csv", table), "--with", f"grid={grid}", code=2)


@pytest.mark.parametrize(
    ("name", "rows"), [("coal-thickness", 170), ("spares-demand", 288), ("hot-metal-silicon", 276), ("strip-width", 60)]
)
def test_each_paper_runs_as_published(cli, tmp_path, name, rows):
    cli("sample", name, "--rows", rows, "-o", tmp_path / "sample.csv")
    summary = cli("train", hurried(name, tmp_path), tmp_path / "sample.csv", "--as-published", "--json")
    held_out = pd.read_csv(client().download_artifacts(summary["run_id"], "held_out.csv", tmp_path))
    assert len(held_out) == {"coal-thickness": 6, "spares-demand": 56, "hot-metal-silicon": 70, "strip-width": 18}[name]
    assert summary["version"] is None


@pytest.fixture(scope="module")
def furnace(tmp_path_factory):
    """A workbook with assays on one sheet, and on another the process five minutes before and one after each."""
    assays, log = FURNACE[["time", "si"]][:-2], FURNACE.drop(columns="si")
    early, late = (log.assign(time=log["time"] + pd.Timedelta(minutes=shift)) for shift in (-5, 1))
    folder = tmp_path_factory.mktemp("furnace")
    with pd.ExcelWriter(book := folder / "furnace.xlsx") as writer:
        assays.to_excel(writer, sheet_name="lab", index=False)
        process = pd.concat([early, late.assign(hot_blast_temperature=900.0)[:-2]]).sort_values("time")
        process.to_excel(writer, sheet_name="historian", index=False)
    train(str(hurried("hot-metal-silicon", folder)), book, f"process={book}")
    return book, settled(folder / "process.csv", early), settled(folder / "assays.csv", assays)


def test_each_assay_takes_the_latest_earlier_process_row(furnace):
    table = loaded("hot-metal-silicon", furnace[0], process=furnace[0])
    np.testing.assert_array_equal(table.kept["hot_blast_temperature"], FURNACE["hot_blast_temperature"][:-2])


def test_each_process_row_gets_an_estimate_and_a_direction(furnace, cli, tmp_path):
    cli("predict", "hot-metal-silicon", furnace[1], "--with", f"assays={furnace[2]}", "-o", tmp_path / "out.csv")
    answer = pd.read_csv(tmp_path / "out.csv")
    assert len(answer) == 300 and answer["si_pred"][6:].notna().all()
    moved = (FURNACE["si"].shift() - FURNACE["si"].shift(2).rolling(5).mean()).groupby(answer["si_trend"]).mean()
    assert moved["cooling"] < moved["steady"] < moved["heating"]


def test_a_trend_ends_at_the_latest_process_row_whichever_file_comes_first(furnace, cli, tmp_path):
    _, process, assays = furnace
    for files in ([process, "--with", f"assays={assays}"], [assays, "--with", f"process={process}"]):
        said = cli("trend", "hot-metal-silicon", *files, "-o", tmp_path / "trend.html")
        assert f"At {FURNACE['time'].max() - pd.Timedelta(minutes=5)} the estimate" in said and "control limits" in said


def test_clocks_that_do_not_overlap_are_named(furnace, cli, save):
    last_year = save("old.csv", FURNACE.drop(columns="si").assign(time=FURNACE["time"] - pd.Timedelta(days=365)))
    said = cli("check", "hot-metal-silicon", furnace[2], "--with", f"process={last_year}", code=2)
    assert "clocks do not overlap" in said


def test_long_wide_and_ledger_forms_give_one_table(save):
    long = spares_demand.simulate(720)[["part", "month", "consumption"]]
    issues = long[long["consumption"] > 0]
    halves = pd.concat(
        [issues.assign(month=issues["month"] + day, consumption=issues["consumption"] / 2) for day in ("-03", "-28")]
    )
    wide = long.pivot(index="part", columns="month", values="consumption").reset_index()
    frames = [
        loaded("spares-demand", save("form.csv", form)).kept
        for form in (long, issues, halves, wide, wide.replace(0, np.nan), long[::-1])
    ]
    tidy = [frame[list(long)].sort_values(["part", "month"], ignore_index=True) for frame in frames]
    assert list(tidy[0]["consumption"]) == list(long["consumption"])
    for frame in tidy[1:]:
        pd.testing.assert_frame_equal(frame, tidy[0])


@pytest.fixture(scope="module")
def spares(tmp_path_factory):
    """The arguments for a ledger of issues with each month's flying in another file."""
    folder, issues = tmp_path_factory.mktemp("spares"), SPARES[SPARES["consumption"] > 0]
    ledger = settled(folder / "ledger.csv", issues[["part", "month", "consumption", "lead_time", "stock"]])
    flying = f"flying={settled(folder / 'flying.csv', SPARES[list(PLAN)].drop_duplicates())}"
    train("spares-demand", ledger, flying)
    return [ledger, "--with", flying]


@pytest.fixture
def order(spares, cli, tmp_path):
    def run(*options, code=0):
        said = cli("order", "spares-demand", *spares, *options, "-o", tmp_path / "order.csv", code=code)
        return said if code else read_table(tmp_path / "order.csv").set_index("part")

    return run


def test_an_order_without_the_drivers_file_asks_for_it(spares, cli, tmp_path):
    said = cli("order", "spares-demand", spares[0], "--lead-time", 3, "-o", tmp_path / "order.csv", code=2)
    assert "add --with flying=FILE" in said


def test_an_order_is_the_stock_level_less_the_stock(order):
    sheet = order("--lead-time", "lead_time", "--service-level", "95%")
    parts = SPARES.groupby("part").last().loc[sheet.index]
    assert list(sheet["lead_time"]) == list(parts["lead_time"])
    assert list(sheet["order"]) == list((sheet["stock_level"] - parts["stock"]).clip(0))


def test_a_budget_draws_a_page_that_replaces_no_other(order, save, tmp_path):
    prices = ["--stock", save("prices.csv", pd.DataFrame({"part": SPARES["part"].unique(), "price": 2.0}))]
    for budget in (50, 20):
        assert order("--lead-time", 6, *prices, "--budget", budget)["cost"].sum() == budget
    (tmp_path / "order.html").write_text("mine", encoding="utf-8")
    assert "is there already" in order("--lead-time", 6, *prices, "--budget", 20, code=2)


def test_a_busier_plan_needs_more_stock(order, save):
    plans = PLAN, PLAN.eval("flight_hours = 1.6 * flight_hours\nsorties = 1.6 * sorties")
    usual, busy = (order("--lead-time", "lead_time", "--plan", save("plan.csv", plan)) for plan in plans)
    assert all(busy[name].sum() > 1.1 * usual[name].sum() for name in ("expected", "stock_level"))


def test_a_fleet_multiplies_demand_and_no_lead_time_counts_as_a_month(order):
    one, ten = order("--lead-time", 0), order("--lead-time", 1, "--fleet", 10)
    np.testing.assert_allclose(ten["expected"], 10 * one["expected"])


def test_a_plan_must_cover_the_lead_time(order, save):
    plan = save("plan.csv", PLAN.drop(PLAN.index[2]))
    assert "lacks values for '2024-03'" in order("--lead-time", 6, "--plan", plan, code=2)


def test_init_drafts_a_demand_recipe_that_trains(cli, tmp_path, save):
    issues = spares_demand.simulate(1440).query("consumption > 0").eval("cost = 12.5 * consumption")
    ledger = save("ledger.csv", issues[["part", "month", "consumption", "cost", "stock"]])
    cli("init", ledger, "--name", "parts", "--target", "consumption", "--series", "part", "-o", tmp_path / "parts.toml")
    assert load_recipe(tmp_path / "parts.toml").inputs == []
    cli("train", tmp_path / "parts.toml", ledger)
    assert "Back-test" in cli("order", "parts", ledger, "--lead-time", 3, "-o", tmp_path / "order.xlsx")


def test_init_drafts_a_lag_recipe_that_trains(cli, tmp_path, save):
    furnace = save("furnace.csv", hot_metal_silicon.simulate(200))
    cli("init", furnace, "--name", "lagged", "--target", "si", "--lags", 2, "-o", tmp_path / "lagged.toml")
    assert cli("train", tmp_path / "lagged.toml", furnace, "--json")["baseline"] == "previous"
