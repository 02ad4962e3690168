"""Exports of historians, loggers and laboratories give each value at its own time and under its own name."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from helpers import FAULTS, drafted, loaded

from softgauge import InputError, read_table
from softgauge.schemas.columns import Column, FileOptions, Target
from softgauge.tables import text
from softgauge.tables.source import open_table, sheet_tables

FILES = FAULTS / "files"
HOURS = pd.date_range("2024-03-13 06:00", periods=40, freq="h", unit="us")
TRUTH = pd.read_csv(FILES / "date-time-apart.csv")[["Flow", "Temp", "Purity"]]
RECIPE = {"Time": Column(role="time"), "Flow": Column(), "Purity": Target()}
T6, T7, T8 = (f"2024-03-13 0{hour}:00" for hour in (6, 7, 8))


def written(folder, *lines):
    (path := folder / "table.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def cells(path, columns=RECIPE, **options):
    return open_table(path, FileOptions(**options), columns).cells().fillna("").to_dict("list")


@pytest.mark.parametrize("name", ["date-time-apart", "wincc-long", "repeated-header-swapped", "ignition-epoch-ms"])
def test_each_value_stands_at_its_time_under_its_name(name):
    frame = read_table(FILES / f"{name}.csv")
    assert list(frame.iloc[:, 0].dt.tz_localize(None)) == list(HOURS)
    pd.testing.assert_frame_equal(frame.iloc[:, 1:], TRUTH)


@pytest.mark.parametrize(("name", "rows"), [("date-time-apart", 40), ("wincc-long", 40), ("wincc-pairs", 20)])
def test_a_draft_trains_on_each_assay_with_its_own_flow(name, rows):
    samples = drafted(FILES / f"{name}.csv", target="Purity").data.samples.dropna(subset="Purity")
    np.testing.assert_array_equal(samples[["Flow", "Purity"]], TRUTH[["Flow", "Purity"]][:: 40 // rows])


def test_files_with_date_and_time_apart_are_joined_by_the_moment():
    data = loaded(FILES / "join-date.toml", FILES / "apart-lab.csv", process=FILES / "apart-process.csv")
    np.testing.assert_array_equal(data.samples[list(TRUTH)], TRUTH)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Datum;Uhrzeit;x", "13.03.2024;18:05;1"),
        ("Time,Date,x", "6:05:00 PM,3/13/2024,1"),
        ("Day,x,Sample time", "20240313,1,18:05"),
        ("Date,Time,x", "2024-03-13 00:00:00,1899-12-30 18:05:00,1"),
        ("Date,Time,x", "45364,0.753472222,1"),
        ("Date;Time;x", "13/03/2024;18.05.00;1"),
        ("Date,Time,x", "2024-03-13,1805,1"),
        ("Date Time x", "2024-03-13 18:05 1"),
        ("Time x", "2024-03-13 18:05:00 1"),
        ("Time x", "13.03.2024 18:05 1,0"),
    ],
)
def test_a_date_and_a_time_of_day_are_one_moment(tmp_path, header, row):
    frame = read_table(written(tmp_path, header, row, row))
    assert frame.iloc[0].tolist() == [pd.Timestamp("2024-03-13 18:05"), 1]


def test_the_moment_takes_the_name_that_the_recipe_asks_for(tmp_path):
    path = written(tmp_path, "Date,Time,x", "2024-03-13,06:00,1")
    assert cells(path) == {"Time": [T6], "x": ["1"]}
    assert cells(path, RECIPE | {"Date": Column(role="group")}) == {"Date": ["2024-03-13"], "Time": [T6], "x": ["1"]}


def test_a_duration_is_no_time_of_day(tmp_path):
    assert cells(written(tmp_path, "Date,Run time,x", "2024-03-13,06:00,1"))["Date"] == ["2024-03-13"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Tag,Time,Value", "{tag},{time},{value}"),
        ("tagpath,intvalue,floatvalue,dataintegrity,t_stamp", "{tag},,{value},192,{time}"),
        ("DateTime,TagName,Value,vValue,Quality", "{time},{tag},{value},{value},0"),
        ("a,b,c", "{value},{tag},{time}"),
        ("Id,Point,Descr,Timestamp,Reading,Units", "7,{tag},of {tag},{time},{value},%"),
    ],
)
def test_an_input_holds_its_latest_value_and_a_target_does_not(tmp_path, header, row):
    readings = [("Purity", T7, 24), ("Flow", T8, 52), ("Flow", T6, 51)]
    path = written(tmp_path, header, *(row.format(tag=tag, time=time, value=value) for tag, time, value in readings))
    assert cells(path) == {"Time": [T6, T7, T8], "Purity": ["", "24", ""], "Flow": ["51", "51", "52"]}


def test_without_a_recipe_no_value_is_held(tmp_path):
    path = written(tmp_path, "Tag,Time,Value", f"Flow,{T6},51", f"Purity,{T7},24", f"Flow,{T8},52")
    np.testing.assert_array_equal(read_table(path)["Flow"], [51, np.nan, 52])


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Quality", "Good", "Comm Failure"),
        ("Quality", 192, 0),
        ("StatusCode", 0, 2147483648),
        ("Validity", 1, 0),
        ("Questionable", False, True),
    ],
)
def test_a_bad_reading_is_a_gap_until_the_next(tmp_path, header, good, bad):
    rows = [f"Flow,{T6},51,{good}", f"Flow,{T7},0,{bad}", f"Purity,{T8},24,{good}"]
    assert cells(written(tmp_path, f"Tag,Time,Value,{header}", *rows))["Flow"] == ["51", "Bad", "Bad"]


def test_two_lines_in_one_long_export_are_refused(tmp_path):
    with pytest.raises(InputError, match="differ in 'Line'"):
        cells(written(tmp_path, "Line,Tag,Time,Value", f"A,Flow,{T6},51", f"B,Flow,{T6},80", f"A,Purity,{T7},24"))


def test_an_hour_that_is_an_input_stays_one(tmp_path):
    found = cells(written(tmp_path, "Date,Hour,x", "2024-03-13,6,1"), RECIPE | {"Hour": Column()})
    assert (found["Date"], found["Hour"]) == (["2024-03-13 6:00"], ["6"])


def test_two_readings_at_one_moment_are_both_kept(tmp_path):
    path = written(tmp_path, "Tag,Time,Value", f"Flow,{T6},51", f"Purity,{T6},24", f"Purity,{T6},25")
    assert cells(path) == {"Time": [T6, T6], "Flow": ["51", "51"], "Purity": ["24", "25"]}


def test_no_value_is_held_backwards_in_the_hour_that_autumn_repeats(tmp_path):
    readings = ["Flow,@02:10,1", "Purity,@02:40,24", "Flow,@02:20,2", "Purity,@02:50,25"]
    path = written(tmp_path, "Tag,Time,Value", *(row.replace("@", "2024-10-27 ") for row in readings))
    assert cells(path, timezone="Europe/Berlin")["Flow"] == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("Part,Month,Value", "P{odd},2024-0{half}-01,{n}", {}),
        ("Tag,Time,Value", "T{odd},2024-03-13 0{half}:00,{n}", {"Value": Target()}),
        ("Sensor,Time,Value,Temp", "T{odd},2024-03-13 0{half}:00,{n},{half}.5", {}),
        ("Operator,Time,Result", "T{odd},2024-03-13 0{n}:00,{n}", {}),
        ("Sampled time,Flow,Reported time,Purity", "2024-03-13 0{n}:00,{n},2024-03-14 0{n}:00,{n}", {}),
        ("Date,Flow,Timestamp,Purity", "2024-03-13,{n},2024-03-14 0{n}:00,{n}", {}),
    ],
)
def test_ledgers_and_plain_tables_keep_their_shape(tmp_path, header, row, columns):
    path = written(tmp_path, header, *(row.format(n=n, odd=n % 2, half=n // 2) for n in range(2, 10)))
    assert list(cells(path, columns)) == header.split(",")


@pytest.mark.parametrize(
    "header",
    [
        "Flow Time,Flow ValueY,Purity Time,Purity ValueY",
        "Time,Flow,Time,Purity",
        "FlowTime,Flow,LabTime,Purity",
        "Flow,,Purity,",
        "Time_1,Flow,Time_2,Purity",
        "Flow_timestamp,Flow,Purity_timestamp,Purity",
        "Flow,,Purity,\nTime,Value,Time,Value",
    ],
)
def test_each_tag_keeps_its_own_clock(tmp_path, header):
    path = written(tmp_path, header, f"{T6},51,{T7},24", f"{T8},52,,")
    assert cells(path) == {"Time": [T6, T7, T8], "Flow": ["51", "51", "52"], "Purity": ["", "24", ""]}


@pytest.mark.parametrize(("name", "column"), [("pi-no-good-data", "Flow"), ("pi-no-good-data-target", "Purity")])
def test_a_historians_words_are_gaps(name, column):
    rows = TRUTH.index + 2
    np.testing.assert_array_equal(
        read_table(FILES / f"{name}.csv")[column], TRUTH[column].mask(rows.isin([7, 8, 9, 22]))
    )


@pytest.mark.parametrize("word", ["Err-12", "Störung 4711", "Unit down"])
@pytest.mark.parametrize("numbers", [[n + 0.5 for n in range(5)], list(range(20, 50, 2))])
def test_numbers_among_any_text_are_numbers(tmp_path, word, numbers):
    frame = read_table(written(tmp_path, "n,x", *(f"1,{cell}" for cell in numbers + [word] * 30)))
    assert list(frame["x"].dropna()) == numbers


def test_results_below_a_limit_are_bounds():
    data = drafted(FILES / "nd-less-than.csv", target="Purity").data
    assert list(data.sides["Purity"].dropna()) == [-1] * 4


def test_a_second_header_holds_for_the_chunks_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 256)
    frame = read_table(written(tmp_path, "a,b", "mm,kg", *["1,2"] * 200, "B,A", "kg,mm", *["2,1"] * 200))
    assert frame.to_dict("list") == {"a": [1] * 400, "b": [2] * 400}


def test_a_second_header_with_other_columns_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Row 4 of .* is a second header"):
        read_table(written(tmp_path, "a,b,c", "1,2,4", "1,2,4", "a,d,b", "1,2,4"))


def test_a_loggers_file():
    frame = read_table(FILES / "toa5.dat")
    assert list(frame) == ["TIMESTAMP", "RECORD", "Flow_Avg", "Temp_Avg", "Purity"]
    assert list(frame["Purity"]) == list(TRUTH["Purity"])


@pytest.mark.parametrize("title", ["Report,Mill two,May,rev B", "Logger,Kiln,CR10,Std,CPU,Hourly,Site,North,Line"])
def test_a_wide_title_is_no_header(tmp_path, title):
    assert list(read_table(written(tmp_path, title, "C,Si,Mn,S", *["0.1,0.2,1.5,0.01"] * 3))) == ["C", "Si", "Mn", "S"]


def test_a_header_of_numbers_is_no_data():
    frame = read_table(FILES / "numbered-header.txt")
    assert frame.shape == (40, 3) and frame["1.0"][0] == 0.517
    assert len(cells(FILES / "numbered-header.txt", {"column_3": Target()})["column_3"]) == 40


def test_names_that_start_like_a_remark_stay():
    assert list(read_table(FILES / "hash-first-cell.csv")["tank"]) == ["# 1 tank", "# 2 tank", "#3", "A"]


def test_remarks_and_struck_out_rows_go(tmp_path):
    assert list(read_table(written(tmp_path, "a,b", "1,2", "# stopped, cleaned", "# 2.5,3", "4,5"))["b"]) == [2, 5]


def test_a_well_log():
    frame = read_table(FILES / "well.las")
    assert list(frame) == ["DEPT", "GR", "RHOB", "DT"] and len(frame) == 40
    np.testing.assert_array_equal(frame.iloc[3], [1201.5, np.nan, 2.299, 64.29])


def test_a_well_log_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match="LAS"):
        read_table(written(tmp_path, (FILES / "well.las").read_text().rstrip().rpartition(" ")[0]))


def test_a_single_column_of_decimal_commas(tmp_path):
    assert read_table(written(tmp_path, "Purity", "24,18", "25", "3,5")).to_dict("list") == {"Purity": [24.18, 25, 3.5]}


def test_a_percentage_is_read_as_shown(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["share", "signed", "plain"])
        for at, form in enumerate(["0.0%", '0.000"%"', "0.000"], 1):
            sheet.write(2, at, 0.273, book.add_format({"num_format": form}))
    assert read_table(path).iloc[0].tolist() == [27.3, 0.273, 0.273]
    assert read_table(written(tmp_path, "share,x", "27.3%,1"))["share"][0] == 27.3


def test_borders_far_outside_a_table_do_not_count(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write_row(1, 0, [1, 2])
        sheet.write_blank(1_000_000, 16_000, None, book.add_format({"border": 1}))
    assert read_table(path).to_dict("list") == {"a": [1], "b": [2]}


def test_only_sheets_with_tables_are_listed(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx", engine="xlsxwriter") as book:
        TRUTH.to_excel(book, sheet_name="lab", index=False)
        pd.DataFrame({"Read me": ["Soon"]}).to_excel(book, sheet_name="notes", index=False)
    assert {name: table.headers for name, table in sheet_tables(path, FileOptions()).items()} == {"lab": list(TRUTH)}
