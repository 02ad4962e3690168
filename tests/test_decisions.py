"""The coal, spares and silicon recipes, from files as their users hold them to the decision."""

import numpy as np
import pandas as pd
import pytest
import tomlkit

from softgauge import read_table
from softgauge.domains import coal_thickness, hot_metal_silicon, spares_demand
from softgauge.features.loading import load_table
from softgauge.schemas.loading import BUILT_IN, load_recipe
from softgauge.tables.source import Files
from softgauge.tracking.store import client

pytestmark = pytest.mark.usefixtures("prefect_server")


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
    def write(name, frame):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def test_coal_goes_from_a_grid_and_boreholes_to_maps(cli, tmp_path, save):
    survey = coal_thickness.survey(4000)
    grid, holes = save("grid.csv", survey), save("holes.csv", coal_thickness.boreholes()[:8])
    summary = cli("train", hurried("coal-thickness", tmp_path), grid, "--with", f"boreholes={holes}", "--json")
    held_out = pd.read_csv(client().download_artifacts(summary["run_id"], "held_out.csv", tmp_path), dtype=str)
    assert set(held_out["borehole"]) == set(read_table(holes)["borehole"]) and held_out["row in file"].is_unique

    survey.loc[:99, "attribute_01"] *= 50
    cli("map", "coal-thickness", save("grid.csv", survey), "-o", tmp_path / "maps")
    export = pd.read_csv(tmp_path / "maps/predictions.csv")
    np.testing.assert_array_equal(export[["x", "y"]], survey[["x", "y"]])
    assert export.eval("0 <= tectonic_thickness_pred <= seam_thickness_pred").all()
    assert not export["in_domain"][:100].any() and export["in_domain"][100:].mean() > 0.5
    assert "safe" not in (tmp_path / "maps/maps.html").read_text(encoding="utf-8").partition("<body>")[2].lower()
    swapped = save("swapped.csv", survey.rename(columns={"x": "y", "y": "x"}))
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


def test_silicon_goes_from_two_clocks_to_a_trend(cli, tmp_path, save):
    joined = hot_metal_silicon.simulate(300)
    assays, log = joined[["time", "si"]][:-2], joined.drop(columns="si")
    early, late = (log.assign(time=log["time"] + pd.Timedelta(minutes=shift)) for shift in (-5, 1))
    process = pd.concat([early, late.assign(hot_blast_temperature=900.0)[:-2]]).sort_values("time")
    with pd.ExcelWriter(book := tmp_path / "furnace.xlsx") as writer:
        assays.to_excel(writer, sheet_name="lab", index=False)
        process.to_excel(writer, sheet_name="historian", index=False)
    table = load_table(load_recipe("hot-metal-silicon"), Files(book, others={"process": book}))
    np.testing.assert_array_equal(table.frame["hot_blast_temperature"], joined["hot_blast_temperature"][:-2])

    cli("train", hurried("hot-metal-silicon", tmp_path), book, "--with", f"process={book}")
    live = [save("process.csv", early), "--with", f"assays={save('assays.csv', assays)}"]
    cli("predict", "hot-metal-silicon", *live, "-o", tmp_path / "out.csv")
    answer = pd.read_csv(tmp_path / "out.csv")
    assert len(answer) == 300 and answer["si_pred"][6:].notna().all()
    swapped = [live[2].removeprefix("assays="), "--with", f"process={live[0]}", "-o", tmp_path / "swapped.html"]
    assert f"At {early['time'].max()} the estimate" in cli("trend", "hot-metal-silicon", *swapped)
    moved = (joined["si"].shift() - joined["si"].shift(2).rolling(5).mean()).groupby(answer["si_trend"]).mean()
    assert moved["cooling"] < moved["steady"] < moved["heating"]
    assert "control limits" in cli("trend", "hot-metal-silicon", *live, "-o", tmp_path / "trend.html")

    last_year = save("old.csv", process.assign(time=process["time"] - pd.Timedelta(days=365)))
    assert "clocks do not overlap" in cli("check", "hot-metal-silicon", book, "--with", f"process={last_year}", code=2)


def test_long_wide_and_ledger_forms_give_one_table(save):
    long = spares_demand.simulate(720)[["part", "month", "consumption"]]
    issues = long[long["consumption"] > 0]
    halves = pd.concat(
        [issues.assign(month=issues["month"] + day, consumption=issues["consumption"] / 2) for day in ("-03", "-28")]
    )
    wide = long.pivot(index="part", columns="month", values="consumption").reset_index()
    frames = [
        load_table(load_recipe("spares-demand"), Files(save("form.csv", form))).frame
        for form in (long, issues, halves, wide, wide.replace(0, np.nan), long[::-1])
    ]
    tidy = [frame[list(long)].sort_values(["part", "month"], ignore_index=True) for frame in frames]
    assert list(tidy[0]["consumption"]) == list(long["consumption"])
    for frame in tidy[1:]:
        pd.testing.assert_frame_equal(frame, tidy[0])


def test_spares_go_from_a_ledger_and_a_plan_to_an_order(cli, tmp_path, save):
    sample, plan = spares_demand.simulate(), spares_demand.plan()
    ledger = save(
        "ledger.csv", sample.loc[sample["consumption"] > 0, ["part", "month", "consumption", "lead_time", "stock"]]
    )
    data = [ledger, "--with", f"flying={save('flying.csv', sample[list(plan)].drop_duplicates())}"]
    cli("train", "spares-demand", *data)

    def order(*options, code=0):
        said = cli("order", "spares-demand", *data, *options, "-o", tmp_path / "order.csv", code=code)
        return said if code else read_table(tmp_path / "order.csv").set_index("part")

    alone = [ledger, "--lead-time", 3, "-o", tmp_path / "order.csv"]
    assert "add --with flying=FILE" in cli("order", "spares-demand", *alone, code=2)
    usual = order("--lead-time", "lead_time", "--service-level", "95%", "--plan", save("plan.csv", plan))
    parts = sample.groupby("part").last().loc[usual.index]
    assert list(usual["lead_time"]) == list(parts["lead_time"])
    assert list(usual["order"]) == list((usual["stock_level"] - parts["stock"]).clip(0))
    busy = order(
        "--lead-time",
        "lead_time",
        "--plan",
        save("plan.csv", plan.eval("flight_hours = 1.6 * flight_hours\nsorties = 1.6 * sorties")),
    )
    assert (busy.sum() > 1.1 * usual.sum())[["expected", "stock_level"]].all()
    one, ten = order("--lead-time", 0), order("--lead-time", 1, "--fleet", 10)
    np.testing.assert_allclose(ten["expected"], 10 * one["expected"])
    assert "lacks values for '2024-03'" in order(
        "--lead-time", 6, "--plan", save("plan.csv", plan.drop(plan.index[2])), code=2
    )


def test_init_drafts_demand_and_lag_recipes_that_train(cli, tmp_path, save):
    issues = spares_demand.simulate(1440).query("consumption > 0").eval("cost = 12.5 * consumption")
    ledger = save("ledger.csv", issues[["part", "month", "consumption", "cost", "stock"]])
    cli("init", ledger, "--name", "parts", "--target", "consumption", "--series", "part", "-o", tmp_path / "parts.toml")
    assert load_recipe(tmp_path / "parts.toml").inputs == []
    cli("train", tmp_path / "parts.toml", ledger)
    assert "Back-test" in cli("order", "parts", ledger, "--lead-time", 3, "-o", tmp_path / "order.xlsx")

    furnace = save("furnace.csv", hot_metal_silicon.simulate(200))
    cli("init", furnace, "--name", "lagged", "--target", "si", "--lags", 2, "-o", tmp_path / "lagged.toml")
    assert cli("train", tmp_path / "lagged.toml", furnace, "--json")["baseline"] == "previous"
