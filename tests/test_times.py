"""Times as files spell them, their zones, and what `check` says of them."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, QUICK, drafted, loaded, plant, saved

from softgauge import InputError, fit, read_table
from softgauge.tables.dates import read_times, spells_times

FILES = FAULTS / "files"
HOURS = pd.date_range("2024-03-13 06:00", periods=40, freq="h")
SECONDS = 1_710_309_600 + 3600 * np.arange(40)
AUTUMN = pd.date_range("2024-10-26 22:00", periods=12, freq="30min", tz="UTC").tz_convert("Europe/Berlin")


def steps(times):
    return set(np.diff(times) / np.timedelta64(1, "m"))


def test_a_blank_and_an_impossible_value_in_one_column(cli):
    checked = cli("check", FILES / "range-and-blank.toml", FILES / "range-and-blank.csv", "--json")
    kept = loaded(FILES / "range-and-blank.toml", FILES / "range-and-blank.csv").kept
    assert checked["rows_kept"] == 39 and [f["row"] for f in checked["findings"] if f["rejects"]] == [11]
    assert list(kept.index[kept.isna().any(axis=1)]) == [6]


@pytest.mark.parametrize("file", ["ignition-epoch-ms.csv", "underscore.csv"])
def test_the_time_of_an_export_is_found_and_read(file):
    assert list(read_table(FILES / file).iloc[:, 0].dt.tz_localize(None)) == list(HOURS)
    recipe = drafted(FILES / file, target="Purity").data.recipe
    assert (recipe.inputs, recipe.split.kind) == (["Flow", "Temp"], "time")


@pytest.mark.parametrize(
    "cells",
    [SECONDS, SECONDS * 1000, SECONDS * 10**9, 45364.25 + np.arange(40) / 24, HOURS.strftime("%Y%m%d%H%M").astype(int)],
)
def test_numbers_that_tick_like_a_clock_are_times(cells):
    assert spells_times(pd.Series(cells, name="k")) and list(read_times(cells).values) == list(HOURS)


@pytest.mark.parametrize(
    ("header", "cells", "is_time"),
    [
        ("Date", 45364 + np.arange(40), True),
        ("Heat", 45364 + np.arange(40), False),
        ("Order", 1_710_309_600 + np.arange(40), False),
        ("Total", 45364 + np.random.default_rng(0).uniform(1, 9, 40).cumsum(), False),
        ("Run time", 45364 + np.random.default_rng(0).integers(1, 9, 40).cumsum(), False),
        ("Time", np.arange(40), False),
    ],
)
def test_other_numbers_are_times_only_under_a_times_header(header, cells, is_time):
    assert spells_times(pd.Series(cells, name=header)) == is_time


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M %Z", "%d.%m.%Y %H:%M:%S UTC%z", "%a %b %d %H:%M:%S %Z %Y"]
)
def test_offsets_keep_the_autumn_hour_apart(form):
    times, _, clock = read_times(AUTUMN.strftime(form))
    assert steps(times) == {30} and list(clock.shown(times)) == list(AUTUMN.tz_localize(None))


def test_a_western_offset_is_no_span_of_hours():
    times, _, clock = read_times(HOURS.strftime("%Y-%m-%d %H:%M-05:00"))
    assert list(times) == list(HOURS) and clock.offset == np.timedelta64(-5, "h")


@pytest.mark.parametrize(("rows", "step"), [(AUTUMN, 30), (AUTUMN[::-1], -30), (AUTUMN[::2], 60), (AUTUMN[::-2], -60)])
def test_a_zone_puts_the_autumn_hour_in_the_files_order(rows, step):
    assert steps(read_times(rows.tz_localize(None), timezone="Europe/Berlin").values) == {step}


def test_summer_times_abbreviation_keeps_the_files_order_and_the_plants_clock():
    result, cells = drafted(FILES / "dst-abbr.csv", target="Purity"), pd.read_csv(FILES / "dst-abbr.csv")
    assert list(result.data.kept["Purity"]) == list(cells["Purity"]) and steps(result.data.kept["Time"]) == {30}
    assert list(result.evaluation.data.labels["Time"]) == list(pd.to_datetime(cells["Time"].str[:16]))


@pytest.mark.parametrize(
    "cells", [["2024-03-13 06:00Z", "2024-03-13 07:00"], ["2024-03-13 06:00 AZOT", "2024-07-13 06:00 AZOST"]]
)
def test_times_whose_offsets_cannot_be_told_ask_for_the_zone(cells):
    with pytest.raises(InputError, match="--timezone"):
        read_times(cells)


def test_a_zone_that_does_not_exist_is_refused(cli):
    said = cli("check", FILES / "join.toml", FILES / "dst-abbr.csv", "--timezone", "Europe/Berlim", code=2)
    assert "Europe/Berlin" in said


def test_check_gives_the_span_the_step_and_the_longest_gap(cli, tmp_path):
    frame = plant(40).assign(t=HOURS).drop(index=[10, 11])
    files = saved(tmp_path, frame, columns={"t": {"role": "time"}})
    assert cli("check", *files, "--json")["span"] == {
        "first": "2024-03-13 06:00:00",
        "last": "2024-03-14 21:00:00",
        "usual_step_minutes": 60,
        "longest_gap_minutes": 180,
        "longest_gap_after": "2024-03-13 15:00:00",
    }
    assert "The usual step is 1 hour, and the longest gap is 3 hours" in cli("check", *files)


def test_a_row_is_known_again_in_a_file_that_ends_in_another_season():
    times = pd.date_range("2024-10-01 06:00", periods=120, freq="8h")
    frame = plant(120).assign(t=times)
    columns = {"t": {"role": "time"}, "a": {}, "b": {}}
    recipe = {"format": 1, "name": "m", "targets": {"y": {}}, "columns": columns, "candidates": QUICK}
    summer, both = (fit(rows, recipe=recipe | {"file": {"timezone": "CET"}}) for rows in (frame[:60], frame))
    assert list(summer.model.is_new(both.data.samples)) == [False] * 60 + [True] * 60


def test_read_table_keeps_the_instants_of_times_with_offsets(tmp_path):
    (path := tmp_path / "log.csv").write_text("time,a\n2024-03-31T01:30+01:00,1.5\n2024-03-31T03:30+02:00,2.5\n")
    assert list(read_table(path)["time"]) == list(pd.to_datetime(["2024-03-31 00:30Z", "2024-03-31 01:30Z"]))
