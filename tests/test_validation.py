import pandas as pd
from helpers import loaded, plant, saved

RANGES = {"a": {"range": [0, 100], "unit": "mm"}}


def test_all_faults_come_at_once_with_the_files_row_numbers(cli, tmp_path):
    frame = plant(30).abs().astype(object)
    frame.loc[2, "b"], frame.loc[5, "a"], frame.loc[9, "y"] = "abc", -1, None
    recipe, data = saved(tmp_path, frame, columns=RANGES)
    data.write_text("Mill 2\n\n" + data.read_text())
    checked = cli("check", recipe, data, "--json")
    assert [(f["row"], f["column"], f["value"], f["problem"]) for f in checked["findings"]] == [
        (6, "b", "abc", "not a number"),
        (9, "a", "-1", "outside 0 to 100 mm"),
        (13, "y", "", "blank"),
    ]
    assert (checked["rows_read"], checked["rows_kept"], checked["rows_rejected"]) == (30, 28, 2)
    rejected = pd.read_csv(cli("check", recipe, data).partition("reasons are in ")[2].splitlines()[0])
    assert list(rejected["row in file"]) == [9, 13]
    assert list(rejected["rejected because"]) == ["a: outside 0 to 100 mm", "y: blank"]
    assert list(rejected["c"]) == list(frame["c"][[5, 9]])


def test_a_check_across_columns_rejects_the_row_but_not_a_gap(cli, tmp_path):
    frame = plant(30).eval("b = a + 1")
    frame.loc[4, "b"], frame.loc[6, "b"] = -50, None
    checked = cli("check", *saved(tmp_path, frame, checks=["b >= a"]), "--json")
    assert [(f["row"], f["problem"]) for f in checked["findings"]] == [(6, "breaks b >= a")]


def test_mostly_bad_rows_stop_the_run(cli, tmp_path):
    message = cli("check", *saved(tmp_path, plant(30).abs().eval("a = 1000 * a + 200"), columns=RANGES), code=2)
    assert "30 of the 30 rows" in message
    assert "a: outside 0 to 100 mm" in message


def test_rare_measurements_are_no_fault(cli, tmp_path):
    frame = plant(100)
    frame.loc[frame.index % 5 > 0, "y"] = None
    assert cli("check", *saved(tmp_path, frame), "--json")["rows_kept"] == 20


def test_the_only_dates_and_the_only_ids_stand_in_for_optional_ones(tmp_path):
    optional = {"when": {"role": "time", "optional": True}, "coil": {"role": "id", "optional": True}}
    recipe, data = saved(tmp_path, plant(30), columns=optional, split={"kind": "time"})
    more = {"生产时间": pd.date_range("2024-01-01", periods=30), "卷号": [f"C{n}" for n in range(30)], "crew": "A"}
    plant(30).assign(**more)[::-1].to_csv(data, index=False)
    table = loaded(recipe, data)
    assert list(table.kept["coil"]) == more["卷号"]
    assert table.accounts[0].summary.endswith(
        "'生产时间' is taken as 'when'. '卷号' is taken as 'coil'. Not used: 'crew'."
    )
    plant(30).assign(**more, exported=more["生产时间"]).to_csv(data, index=False)
    assert "With no time column" in loaded(recipe, data).accounts[0].summary


def test_each_missing_column_gets_its_own_nearest_header(cli, tmp_path):
    recipe, data = saved(tmp_path, plant(20).rename(columns={"a": "pressure", "b": "实际轧制力"}))
    plant(20).rename(columns={"a": "presure", "b": "轧制力(KN)"}).to_csv(data, index=False)
    assert "to pressure is 'presure'. The nearest header to 实际轧制力 is '轧制力(KN)'." in cli(
        "check", recipe, data, code=2
    )
