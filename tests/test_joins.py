"""Two tables as one: by time, by a key or by position, as a recipe declares it or `init` finds it."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, QUICK, loaded, plant

from softgauge import InputError, fit
from softgauge.drafting.draft import Wishes, draft_recipe
from softgauge.pipeline.learning import learn
from softgauge.pipeline.loading import load, unchecked_rows
from softgauge.pipeline.predicting import predictions
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.loading import load_recipe
from softgauge.schemas.recipe import Recipe
from softgauge.tables.frames import Frames
from softgauge.tables.source import Files

FILES = FAULTS / "files"
JOIN = load_recipe(FILES / "join.toml")
TRUTH = pd.read_csv(FILES / "underscore.csv").drop(columns="Time")
HOURS = pd.date_range("2024-03-13 06:00", periods=40, freq="h")
ZONES = ["Europe/Berlin", "America/Chicago", "Asia/Kolkata", "Australia/Adelaide", "Europe/London", "UTC"]


def quick(tables, target="y", **options):
    """The draft, and what it gives when only a line and the mean compete."""
    draft = draft_recipe(tables, Wishes("m", [target], **options))
    return draft, learn(load(Recipe.model_validate(tomllib.loads(draft.text) | {"candidates": QUICK}), tables))


def written(folder, name, frame):
    frame.to_csv(folder / name, index=False)
    return folder / name


@pytest.mark.parametrize(
    ("recipe", "lab", "process", "hours_east"),
    [
        ("join.toml", "offsets-lab.csv", "offsets-process.csv", 2),
        ("join.toml", "plain-lab.csv", "onchange-process.csv", 0),
        ("join.toml", "plain-lab.csv", "wincc-long.csv", 0),
        ("join-date.toml", "apart-lab.csv", "apart-process.csv", 0),
    ],
)
def test_each_sample_gets_its_own_readings(recipe, lab, process, hours_east):
    declared = loaded(FILES / recipe, FILES / lab, process=FILES / process)
    found = quick(Files(FILES / lab, others={"process": FILES / process}), "Purity")[1].data
    for data in (declared, found):
        np.testing.assert_array_equal(data.kept[list(TRUTH)], TRUTH)
        assert list(data.kept[data.recipe.named("time")]) == list(HOURS + pd.Timedelta(hours=hours_east))


def test_offsets_in_one_file_alone_need_the_zone(cli):
    files = [FILES / "plain-lab.csv", "--with", f"process={FILES / 'offsets-process.csv'}"]
    assert "'process' have an offset from UTC" in cli("check", FILES / "join.toml", *files, code=2)
    checked = cli("check", FILES / "join.toml", *files, "--timezone", "Europe/Berlin", "--json")
    assert checked["joined"][0]["span"]["first"] == "2024-03-13 07:00:00"
    assert [finding["row"] for finding in checked["findings"]] == [2]  # 05:00 in UTC, before the log begins


def test_a_word_or_an_impossible_value_is_a_gap_that_is_not_carried_over():
    log = pd.read_csv(FILES / "onchange-process.csv", dtype=str)
    log.loc[4, "Flow"], log.loc[8, "Flow"], log.loc[12, "Flow"] = "Bad", "-5", None
    recipe = JOIN.with_columns(JOIN.columns | {"Flow": JOIN.columns["Flow"].model_copy(update={"range": (0, 99)})})
    tables = Frames(pd.read_csv(FILES / "plain-lab.csv"), {"process": log})
    data, expected = load(recipe, tables), TRUTH["Flow"].copy()
    expected[[2, 4, 6]] = np.nan, np.nan, expected[5]
    np.testing.assert_array_equal(data.samples["Flow"], expected)
    np.testing.assert_array_equal(unchecked_rows(learn(data).model, tables).rows["Flow"], expected)


def test_an_outage_in_a_dense_log_is_bridged_only_for_the_joins_minutes():
    log = TRUTH.assign(Time=HOURS)
    lab, log.loc[10:19, "Flow"] = log[["Time", "Purity"]], np.nan
    flow = load(JOIN, Frames(lab, {"process": log.drop(columns="Purity")})).samples["Flow"]
    assert flow[10] == TRUTH["Flow"][9] and flow[11:20].isna().all()


def test_a_log_on_change_is_predicted_alone_as_it_is_beside_its_samples():
    lab, log = FILES / "plain-lab.csv", FILES / "onchange-process.csv"
    model = learn(loaded(FILES / "join.toml", lab, process=log)).model
    expected = list(model.predict(TRUTH)["Purity_pred"])
    for files, rows in [
        (Files(log), 2),
        (Files(log, others={"lab": lab}), 2),
        (Files(lab, others={"process": log}), 1),
    ]:
        assert list(pd.concat(predictions(model, files))["Purity_pred"][rows - 1 :: rows]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_one_history_joins_alike_in_every_layout_and_zone(seed, tmp_path):
    """Flow counts the minutes, so each joined value tells when it was read. Temp seldom changes."""
    random = np.random.default_rng(seed)
    home = str(random.choice(ZONES))
    days = pd.date_range("2024-01-01", "2024-12-31", tz="UTC")
    shifts = np.flatnonzero(np.diff([day.utcoffset().total_seconds() for day in days.tz_convert(home)]))
    start, step = days[random.choice(shifts) if len(shifts) else 100], int(random.choice([10, 20, 30]))
    read = np.arange(0, 1800, step)
    temp = 170.5 + np.cumsum(random.random(len(read)) < 0.15)
    log = pd.DataFrame({"Time": start + pd.to_timedelta(read, "min"), "Flow": read + 0.5, "Temp": temp})
    sampled = np.sort(random.choice(1800, 30, replace=False))
    lab = pd.DataFrame({"Time": start + pd.to_timedelta(sampled, "min"), "Purity": random.normal(24, 1, 30).round(2)})

    def spelled(frame, may_be_bare=True):
        times, kind = frame["Time"].dt, random.integers(3 if may_be_bare else 2)
        zoned = times.tz_convert(str(random.choice(ZONES))).dt.strftime("%Y-%m-%dT%H:%M:%S%z")
        epoch = (frame["Time"] - pd.Timestamp(0, tz="UTC")) // pd.Timedelta("1ms")
        return frame.assign(Time=[zoned, epoch, times.tz_convert(home).dt.strftime("%Y-%m-%d %H:%M")][kind])

    changes = log.assign(Temp=log["Temp"].mask(log["Temp"].diff() == 0))
    clocks = (spelled(changes[["Time", tag]].dropna(), False).reset_index(drop=True) for tag in ("Flow", "Temp"))
    layouts = {
        "wide": spelled(log),
        "newest first": spelled(log)[::-1],
        "long": spelled(log).melt("Time", var_name="Tag", value_name="Value"),
        "paired": pd.concat([own.rename(columns={"Time": f"{own.columns[1]} Time"}) for own in clocks], axis=1),
        "on change": spelled(changes),
        "long on change": spelled(changes, False).melt("Time", var_name="Tag", value_name="Value").dropna(),
    }
    for name, layout in layouts.items():
        others = {"process": written(tmp_path, "log.csv", layout)}
        data = load(JOIN, Files(written(tmp_path, "lab.csv", spelled(lab, False)), FileOptions(timezone=home), others))
        assert (data.kept["Flow"] - 0.5 <= sampled).all(), name
        np.testing.assert_array_equal(data.kept[["Flow", "Temp"]], log[["Flow", "Temp"]].iloc[sampled // step], name)
        assert list(data.clock.shown(data.kept["Time"])) == list(lab["Time"].dt.tz_convert(home).dt.tz_localize(None))


def test_a_log_that_spans_daylight_saving_joins_a_laboratory_file_that_does_not(tmp_path):
    times = pd.date_range("2024-10-25", periods=120, freq="h", tz="Europe/Berlin")
    rows = plant(120).assign(Time=times)
    lab, log = written(tmp_path, "lab.csv", rows[["Time", "y"]][:40]), rows.drop(columns="y")
    files = Files(lab, others={"process": written(tmp_path, "log.csv", log)})
    result = quick(files)[1]
    assert list(result.data.kept["a"]) == list(rows["a"][:40]) and len(result.data.inputs) == 120
    assert list(next(predictions(result.model, files))["Time"]) == list(times[:40].strftime("%Y-%m-%d %H:%M:%S"))


@pytest.mark.parametrize("header", ["line", "Unit"])
def test_a_drafted_join_by_time_matches_the_line_and_ignores_the_other_assays(header):
    rows = plant(400).assign(
        stamp=pd.date_range("2024-01-01", periods=200, freq="5min").repeat(2), line=["A", "B"] * 200
    )
    lab = rows[::7].assign(Sampled=rows["stamp"] + pd.Timedelta("2min"), sulphur=rows["c"] ** 2)
    lab, log = lab[["Sampled", "line", "y", "sulphur"]], rows.drop(columns="y").rename(columns={"line": header})
    draft, result = quick(Frames(lab, {"process": log}))
    join = draft.recipe.join
    assert (join.by, join.inputs, join.targets, join.within_minutes) == ("time", "process", "lab", 10)
    assert (draft.recipe.inputs, draft.recipe.split.kind) == (["a", "b", "c"], "time")
    assert list(result.data.kept["a"]) == list(rows["a"][::7]) and "'sulphur'" in " ".join(draft.remarks)


@pytest.fixture
def heats():
    """Each assay comes two heats late, so a join by time would give it the wrong heat."""
    rows = plant(80).assign(Heat=24_100 + np.arange(80), Tapped=pd.date_range("2024-01-01", periods=80, freq="h"))
    lab = rows.assign(Assayed=rows["Tapped"] + pd.Timedelta("150min"), Mn=rows["c"].abs())
    return lab[["Heat", "Assayed", "y", "Mn"]].sample(50, random_state=0), rows.drop(columns="y")


def test_fit_finds_the_key(heats):
    lab, process = heats
    lab = lab.rename(columns={"Heat": "Heat no"}).assign(**{"Heat no": "0" + lab["Heat"].astype(str)})
    result = fit(lab, process=process, target="y")
    assert result.data.recipe.join.by == "key" and list(result.data.kept["a"]) == list(process["a"][sorted(lab.index)])
    assert result.model.predict(process)["y_pred"].notna().all()


def test_a_key_that_is_absent_or_has_two_rows_rejects_its_sample(heats):
    lab, process = heats
    absent, twice = lab.index[:2]
    process = pd.concat([process.drop(absent), process.loc[[twice]].assign(a=9.0)])
    assert list(quick(Frames(lab, {"process": process}))[1].data.accounts[0].rejected_rows) == [0, 1]


@pytest.mark.parametrize("by", ["key", "time"])
def test_an_input_may_stand_on_the_laboratorys_sheet(heats, by):
    lab, process = heats
    tables = Frames(lab, {"process": process if by == "key" else process.drop(columns="Heat")})
    fields = tomllib.loads(quick(tables)[0].text)
    fields["columns"]["Mn"] = {}
    result = learn(load(Recipe.model_validate(fields | {"candidates": QUICK}), tables))
    assert fields["join"]["by"] == by and "Mn" in result.model.features.names
    assert list(result.data.samples["Mn"]) == list(lab["Mn"].sort_index())
    assert list(unchecked_rows(result.model, tables).rows["Mn"]) == list(lab["Mn"])


def test_the_sheets_of_one_workbook_are_named_and_joined(cli, heats, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        for name, sheet in zip(["Assays", "Heats"], heats, strict=True):
            sheet.to_excel(writer, sheet_name=name, index=False)
    init = ["init", book, "--name", "m", "--target", "y", "-o", tmp_path / "m.toml"]
    said = cli(*init)
    assert "The sheet 'Heats' is not used" in said and "by the key 'Heat', add --with process=" in said
    assert "3 inputs" in cli(*init, "--with", f"process={book}")
    assert list(loaded(tmp_path / "m.toml", book, process=book).kept["a"]) == list(
        heats[1]["a"][sorted(heats[0].index)]
    )


def test_a_table_is_never_joined_to_itself(cli, tmp_path):
    files = [FILES / "underscore.csv", "--with", f"process={FILES / 'underscore.csv'}"]
    assert "itself" in cli("check", FILES / "join.toml", *files, code=2)
    assert "itself" in cli("init", *files, "--name", "m", "--target", "Purity", "-o", tmp_path / "m.toml", code=2)


def test_row_numbers_are_no_key():
    rows = plant(40).assign(**{"No.": range(1, 41)})
    with pytest.raises(InputError, match="No key, time or position"):
        fit(rows[["No.", "y"]], process=rows.drop(columns="y"), target="y")


def test_a_dense_log_that_numbers_its_own_rows_is_joined_by_time():
    log = plant(400).assign(Time=pd.date_range("2024-01-01", periods=400, freq="min"), Sample=range(1, 401))
    lab = log[["Time", "y"]][::10].assign(Sample=range(1, 41))
    assert list(quick(Frames(lab, {"process": log.drop(columns="y")}))[1].data.kept["a"]) == list(log["a"][::10])


def test_the_other_elements_of_an_assay_are_not_drafted_without_a_word():
    assay = plant(40).set_axis(["Mn", "S (%)", "Ti", "Si"], axis=1)
    assert "same assay" in " ".join(draft_recipe(Frames(assay), Wishes("m", ["Si"])).remarks)


def test_a_position_is_found():
    east, north = np.mgrid[0:400:20, 0:400:20].reshape(2, -1)
    grid = plant(400).rename(columns={"y": "seam"}).assign(Easting=east, Northing=north)
    holes = grid[::37][["Easting", "Northing", "seam"]].set_axis(["x", "y", "seam"], axis=1)
    tables = Frames(holes.assign(hole=[f"H{n}" for n in range(11)]), {"grid": grid.drop(columns="seam")})
    recipe = quick(tables, "seam")[0].recipe
    assert (recipe.join.by, recipe.join.radius, recipe.split.kind) == ("position", 30, "group")
