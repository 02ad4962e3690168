import pandas as pd
from helpers import plant, saved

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
