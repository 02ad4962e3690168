"""Files as plants save them give the clean file's frame, or a message that names the cause."""

import csv
import io
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from helpers import loaded, plant, saved

from softgauge import InputError, read_table
from softgauge.tables import grid, limits, source, text
from softgauge.tables.dates import parse_dates
from softgauge.tables.writer import write_table

CLEAN = pd.DataFrame(
    {
        "钢卷号": ["00060", "06-4", "2010-11", "L43", "007"],
        "轧制时间": pd.to_datetime(["2021-05-01", "2021-05-13", "2021-06-02", "2021-07-20", "2022-01-03"]).as_unit(
            "us"
        ),
        "板坯宽度": [1250.5, 1300.0, np.nan, 12345.25, 1.234],
        "出口温度": [-3.5, 0.0, 980.0, 1010.75, 1e-3],
    }
)


def read(folder, content, **options):
    (path := folder / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, **options)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def rows_of(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")])
def test_encodings_and_dialects(tmp_path, encoding, separator, decimal):
    content = CLEAN.to_csv(index=False, sep=separator, decimal=decimal, lineterminator="\r\n").encode(encoding)
    pd.testing.assert_frame_equal(read(tmp_path, content), CLEAN)


def test_workbooks_and_parquet_whatever_their_names(tmp_path):
    old = xlwt.Workbook()
    sheet, dated = old.add_sheet("data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for row, cells in enumerate(rows_of(CLEAN)):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *([dated] if isinstance(cell, datetime) else []))
    old.save(tmp_path / "a.xls")
    CLEAN.to_parquet(tmp_path / "b.parquet")
    for path in (tmp_path / "a.xls", tmp_path / "b.parquet", workbook(tmp_path / "c.csv", data=rows_of(CLEAN))):
        pd.testing.assert_frame_equal(read_table(path), CLEAN)


@pytest.mark.parametrize(
    "content",
    [
        "a    b\n 1250.5   2\n-3 4.5\n",
        'a,b\n"1,250.5",2\n-3,4.5\n',
        "a;b\n1.250,5;2\n-3;4,5\n",
        "a;b\n1 250,5;+2\n−3;4,50E+00\n",
        "a,b\r１２５０.５ , 2\r(3),4.5",
        "Mill 2, May\n\na,b\nmm,°C\n\n1250.5,2\n,\n-3,4.5\nTotal,6.5\n",
        "sep=;\n;a;;b;\n;1250,5;;2;\n;-3;;4,5;\n",
        "# exported\n# a\tb\n# - - -\n1250.5\t2\n-3\t4.5\n# end\n",
        "# 1: a\n# 2: b\n# - -\n1250.5 2\n-3 4.5\n",
        "a,b\n1250.5 mm,2\n-3 mm,4.5\n",
        "a,b\n1250.5,2,\n-3,4.5,\n",
        "a b\n1250,5 2\n-3 4,5\n",
        "a b\nm us/ft\n1250.5 2\n-3 4.5\n",
        "a;b\n1250,5;2\n-3;4,5\nSumme;6,5\nMax;4,5\n" + ";\n" * 9,
        "a,b\n1250.5,2\n小计,2\n-3,4.5\n合 计,6.5\n",
        "# Petrel points\nVERSION 1\nBEGIN HEADER\na\nFLOAT,b\nEND HEADER\n1250.5 2\n-3 4.5\n",
    ],
)
def test_layouts_and_spellings_of_numbers(tmp_path, content):
    assert read(tmp_path, content).to_dict("list") == {"a": [1250.5, -3], "b": [2, 4.5]}


def test_no_row_is_lost_without_a_header(tmp_path):
    frame = read(tmp_path, "  2.5e-001  Bad  3\n  1.0e+030  2  3\n" + "  4  5  6\n" * 3)
    assert list(frame) == ["column_1", "column_2", "column_3"]
    np.testing.assert_array_equal(frame[:2], [[0.25, np.nan, 3], [np.nan, 2, 3]])


def test_titles_merged_headers_units_and_sheets(tmp_path):
    body = [[None, f"C{n}", 1200 + n, 230, 1190.5, 7] for n in range(4)]
    upper, lower = ([None, "coil", "Slab", None, "Exit", None], [None, None, "width", "thickness", "width", "speed"])
    rows = [["Report for May"], [], upper, lower, [None, None, "mm", "mm", "mm", "m/s"], *body]
    frame = read_table(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows, empty=[]))
    assert list(frame) == ["coil", "Slab width", "thickness", "Exit width", "speed"]
    assert list(frame["Slab width"]) == [1200, 1201, 1202, 1203]
    two = workbook(tmp_path / "b.xlsx", May=rows_of(plant(9)), June=rows_of(plant(5)))
    with pytest.raises(InputError, match="sheets 'May', 'June'"):
        read_table(two)
    assert len(read_table(two, sheet="June")) == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (b"%PDF-1.7 ...", "is a PDF"),
        (bytes(range(256)) * 9, "not a table"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        ("a,b,a\n1,2,3\n", "Columns 1 and 3 are both named 'a'"),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' may hold a decimal mark or a thousands separator"),
        ('a,b\n"1,234",5\n7,6\n', "'1,234' may hold"),
        ("t,b\n01/02/2021,5\n03/02/2021,6\n", "Day and month cannot be told apart"),
        ("t,b\n21/05/13,5\n21/05/14,6\n21/06/01,7\n", "The year may come first or last"),
        ("t,b\n20/11/01,5\n20/12/01,6\n21/01/01,7\n", "The year may come first or last"),
        ("t,b\nMay 1,5\nMay 13,6\n", "have no year"),
        ("a,b\n1,2\n3,4\n1,250,6\n", "Row 4 of table.csv has 3 cells"),
        ("a b c\n1 2 3\n4 5\n7 8 9\n", "Row 3 of table.csv has 2 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n7,8\n', "quote"),
    ],
    ids=range(15),
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_what_is_ambiguous_can_be_stated(tmp_path):
    frame = read(tmp_path, "t;a\n01/02/2021;1.234\n", decimal=",", date_order="month-first")
    assert frame.iloc[0].tolist() == [pd.Timestamp("2021-01-02"), 1234]
    assert read(tmp_path, "t,a\n21/05/13,1\n", date_order="year-first")["t"][0] == pd.Timestamp("2021-05-13")


@pytest.mark.parametrize(
    "ids",
    [
        ["101A", "102A"],
        ["21E001", "22E310"],
        ["#1", "# 2"],
        ["Marker1", "Separator 1"],
        ["15/9-19", "16/2-11"],
        ["2021-12", "2021-13"],
        ["A", "B"],
        ["Total", "Max", "Max"],
    ],
)
def test_ids_that_resemble_something_else_stay(tmp_path, ids):
    frame = read(tmp_path, "id,x\n" + "".join(f"{name},{at + 1}\n" for at, name in enumerate(ids)))
    assert list(frame["id"]) == ids


def test_a_historians_descriptions_are_no_data_but_a_row_of_its_states_is(tmp_path):
    rows = ",Reactor temperature,Feed flow\n,degC,t/h\n13-May-21 07:00,Pt Created,Bad\n" + "13-May-21 08:00,1,2\n" * 2
    frame = read(tmp_path, f"Time,TI101.PV,FI102.PV\n{rows}")
    np.testing.assert_array_equal(frame["TI101.PV"], [np.nan, 1, 1])


@pytest.mark.parametrize(
    ("spelled", "meant"),
    [
        ("2021年5月", "2021-05-01"),
        ("2021年5月13日 8时30分", "2021-05-13 08:30"),
        ("2021/5/1", "2021-05-01"),
        ("2021/5/1 下午 3:04:05", "2021-05-01 15:04:05"),
        ("JAN96", "1996-01-01"),
        ("May-21", "2021-05-01"),
        ("13/05/2021", "2021-05-13"),
        ("5/13/21 1:05 PM", "2021-05-13 13:05"),
        ("13.05.2021 07:00", "2021-05-13 07:00"),
        ("13-May-21", "2021-05-13"),
        ("May 13, 2021", "2021-05-13"),
        ("2021-05-13T08:00:00+08:00", "2021-05-13 08:00"),
        ("44329.5", "2021-05-13 12:00"),
        ("20210513", "2021-05-13"),
        ("2021-05-13 08:00-09:00", "2021-05-13 08:00"),
        ("2021-05-13 24:00", "2021-05-14"),
        ("2021年5月1日8时", "2021-05-01 08:00"),
        ("2021年5月1日星期六", "2021-05-01"),
        ("13.05.2021 08:00:00:125", "2021-05-13 08:00:00.125"),
        ("13-MAY-21 08.30.00.000000 PM", "2021-05-13 20:30"),
        ("2021-03-28 01:00:00 CET", "2021-03-28 01:00"),
        ("13. Okt 21", "2021-10-13"),
        ("Mrz 21", "2021-03-01"),
    ],
)
def test_dates(spelled, meant):
    assert parse_dates([spelled])[0][0] == pd.Timestamp(meant)


def test_rows_newest_first_come_in_time_order(tmp_path):
    frame = plant(20).assign(t=[f"{day}/05/2021" for day in range(20, 0, -1)])
    recipe, data = saved(tmp_path, frame, columns={"t": {"role": "time"}})
    table = loaded(recipe, data)
    assert list(table.kept["t"].dt.day) == list(range(1, 21)) and table.accounts[0].layout.date_order == "day-first"


WIDTH = {"a": {"unit": "mm", "aliases": ["Slab Width"], "missing": [0]}}


@pytest.mark.parametrize(
    "header", [" SLAB  width ", "slab_width", "Slab Width (mm)", "Slab Width（毫米）", "A [MM]", "a/mm"]
)
def test_headers_are_matched_however_they_are_spelled(cli, tmp_path, header):
    recipe, data = saved(tmp_path, plant(20), columns=WIDTH)
    clean = cli("check", recipe, data, "--json")
    plant(20).rename(columns={"a": header}).assign(extra="x").iloc[:, ::-1].to_csv(data, index=False)
    assert cli("check", recipe, data, "--json") == clean


@pytest.mark.parametrize(
    ("header", "message"),
    [("Slab Width (m)", "is in m, but the recipe has 'a' in mm"), ("Slab Widht", "The nearest header is 'Slab Widht'")],
)
def test_a_wrong_unit_or_a_missing_header_is_named(cli, tmp_path, header, message):
    recipe, data = saved(tmp_path, plant(20), columns=WIDTH)
    plant(20).rename(columns={"a": header}).to_csv(data, index=False)
    assert message in cli("check", recipe, data, code=2)


def test_words_and_markers_become_counted_gaps(tmp_path):
    odd = ["Bad", "Bad", "I/O Timeout", "*****", "#N/A", "-999.25", "-9999", "1e+30", "0"]
    recipe, data = saved(tmp_path, plant(20), columns=WIDTH)
    plant(20).assign(a=odd + ["1.2"] * 11).to_csv(data, index=False)
    table = loaded(recipe, data)
    np.testing.assert_array_equal(table.kept["a"], [np.nan] * 9 + [1.2] * 11)
    assert table.accounts[0].tally().set_index("word")["count"].to_dict() == pd.Series(odd).value_counts().to_dict()


def test_outputs_open_in_excel_and_hold_no_formulas(tmp_path):
    frame = pd.DataFrame({"=1+1": ["=2+2", "@x", "00060", "宽度", "<b>x</b>"], "n": [-1.5, 2, 3, 4, 5]})
    write_table(tmp_path / "a.csv", frame)
    assert (tmp_path / "a.csv").read_bytes().startswith("\ufeff'=1+1,n\n'=2+2,-1.5\n'@x,2.0\n00060,3.0\n宽度,".encode())
    write_table(tmp_path / "a.xlsx", frame)
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.xlsx"), frame)


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    def chunks():
        yield plant(3)
        raise OSError("No space left on device")

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(OSError, match="space"):
        write_table(tmp_path / "a.csv", chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("limit", "ending"),
    [(limit, ending) for limit in ("bytes", "rows", "columns", "cells") for ending in ("csv", "xlsx", "parquet")]
    + [("bytes when unpacked", "xlsx"), ("cells in a sheet", "xlsx")],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, ending):
    write_table(path := tmp_path / f"a.{ending}", plant(20))
    monkeypatch.setitem(limits.LIMITS, limit, 3)
    with pytest.raises(InputError, match=f"limit of 3 {limit}\\."):
        read_table(path)


def test_a_ragged_row_far_down_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 512)
    frame = read(tmp_path, "a,b\n" + "".join(f"{n}.5\n" if n == 700 else f"{n}.5,1\n" for n in range(900)))
    assert list(frame["a"]) == [n + 0.5 for n in range(900)] and frame["b"].count() == 899


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize(
    "late", ["1.5", "", " 2.5", "Bad", "NaN", "inf", "-9999", "1,234.5", "1_0", "0x1", '"1.5\n"', "1.5;1;1;1\n# end"]
)
def test_the_quick_way_through_a_large_file_gives_the_same_table(tmp_path, monkeypatch, decimal, late):
    recipe, data = saved(tmp_path, plant(20).assign(id="007"), columns={"id": {"role": "id"}})
    rows = plant(300).assign(id="007")[["id", "a", "b", "c", "y"]].to_csv(sep=";", index=False)
    last = f"007;{late}" + ("" if ";" in late else ";1;1;1")
    data.write_text(f"Title\n\n{rows}\n{last}\n".translate(str.maketrans(".,", ",." if decimal == "," else ".,")))
    monkeypatch.setattr(text, "_BLOCK_BYTES", 1024)
    usual = loaded(recipe, data)
    monkeypatch.setattr(source, "_LARGE_BYTES", 0)
    quick = loaded(recipe, data)
    assert len(usual.kept) == 301
    pd.testing.assert_frame_equal(quick.kept, usual.kept)
    pd.testing.assert_frame_equal(quick.accounts[0].findings, usual.accounts[0].findings)


def test_true_numbers_stay_so_in_a_sheet_with_decimal_commas_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "_BATCH_CELLS", 10)
    path = workbook(tmp_path / "a.xlsx", data=[["a", "b"], *[[1.234, 1]] * 10, ["2,5", 1]])
    assert list(read_table(path, decimal=",")["a"]) == [1.234] * 10 + [2.5]


@pytest.mark.parametrize("seed", range(80))
def test_random_tables_in_random_forms(tmp_path, seed):
    random = np.random.default_rng(seed)

    def one_of(*options):
        return options[random.integers(len(options))]

    rows, columns = random.integers(12, 200), random.integers(2, 9)
    numbers = (random.normal(size=(rows, columns)) * 10.0 ** random.integers(0, 6, columns)).round(2)
    frame = pd.DataFrame(np.where(random.random(numbers.shape) < 0.05, np.nan, numbers))
    frame = frame.add_prefix(one_of("flow ", "热风温度", "T-"))
    frame.insert(0, "when", (pd.Timestamp("2021-03-09") + pd.to_timedelta(np.arange(rows) * 1013, "min")).as_unit("us"))
    frame.insert(random.integers(columns), "id", [f"{n:05}" for n in range(rows)])

    separator, decimal = one_of((",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (",", ","))
    marks = str.maketrans(".,", decimal + one_of(" ", "'", "," if decimal == "." else "."))
    number, pad, gap = (one_of(".2f", ",.2f", ".12e"), one_of("", " "), one_of("", "NaN", "#N/A", "Bad", "-9999"))
    date = one_of("%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M")

    def spelled(cell):
        if isinstance(cell, float):
            return gap if np.isnan(cell) else format(cell, number).translate(marks)
        return cell if isinstance(cell, str) else cell.strftime(date)

    lines = [list(frame), *([pad + spelled(cell) + pad for cell in row] for row in frame.to_numpy().tolist())]
    for _ in range(random.integers(3)):
        lines.insert(random.integers(1, len(lines)), one_of([], [""] * frame.shape[1]))
    lines = one_of([], [["Plant report 2021"], []], [["Unit:", "Mill 2"]]) + lines
    if random.random() < 0.2:
        found = read_table(workbook(tmp_path / "a.xlsx", data=lines))
    else:
        content, quoting = io.StringIO(), one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        csv.writer(content, delimiter=separator, quoting=quoting, lineterminator=one_of("\n", "\r\n", "\r")).writerows(
            lines
        )
        found = read(tmp_path, content.getvalue().encode(one_of("utf-8", "utf-8-sig", "utf-16", "gbk")))
    pd.testing.assert_frame_equal(found, frame)


@pytest.mark.parametrize(
    ("header", "names"), [("# X Y Z", ["X", "Y", "Z"]), ("#X Y Z", ["X", "Y", "Z"]), ("# Y Z", ["#", "Y", "Z"])]
)
def test_a_header_may_be_a_remark(tmp_path, header, names):
    frame = read(tmp_path, f"# Exported\n{header}\n" + "".join(f"{n} {n}.5 7\n" for n in range(9)))
    assert list(frame) == names and len(frame) == 9


def test_a_total_above_a_footer_is_no_data(tmp_path):
    frame = read(tmp_path, "id,a,b,c\n" + "S,1,2,3\n" * 9 + "Total,9,18,27\nChecked by,QA,,\n")
    assert frame["b"].sum() == 18
