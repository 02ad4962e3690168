"""Windows' code pages, paths, names and held files. Most of it can be shown on any system."""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path, PureWindowsPath
from threading import Timer

import pandas as pd
import pytest
from helpers import SOFTGAUGE, own_environment, plant, saved
from servers import eventually

from softgauge.cli.terminal import Stop
from softgauge.links.daily_file import DailyFile
from softgauge.processes.process import child
from softgauge.schemas.errors import InputError
from softgauge.schemas.jobs import Jobs
from softgauge.schemas.links import FolderLink
from softgauge.schemas.loading import parse_toml
from softgauge.schemas.windows import file_names, refuse_share, sqlite_uri
from softgauge.tables.writer import write_table

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows does this")
JOB = '[jobs.a]\ndo = "train"\nrecipe = "r"\ncron = "0 2 * * *"\ntimezone = "Europe/Berlin"\n'
SERVER = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit("Ended in good order"))
print("温度 χ²", repr(sys.stdin.read()), flush=True)
while True:
    time.sleep(0.05)
"""


def job(lines):
    return parse_toml(JOB + lines, Jobs, "jobs.toml").jobs["a"]


@contextmanager
def open_in_excel(path):
    import _winapi

    others_may_read = 1
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, others_may_read, 0, _winapi.OPEN_EXISTING, 0, 0)
    yield
    _winapi.CloseHandle(handle)


def test_redirected_output_and_errors_are_utf8_under_any_code_page(tmp_path):
    recipe, data = saved(tmp_path, plant())
    environment = own_environment(tmp_path / "home", PYTHONIOENCODING="cp1252")

    def check(*files):
        return subprocess.run([*SOFTGAUGE, "check", *files], env=environment, capture_output=True, encoding="utf-8")

    said = check(recipe, data.rename(tmp_path / "温度.csv")).stdout
    assert "χ²" in said and "温度.csv: 200 rows" in said
    assert "'配方' is neither" in check("配方", data).stderr


def test_a_child_logs_any_text_has_no_input_and_ends_in_good_order(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (tmp_path / "plant_server.py").write_text(SERVER, encoding="utf-8")
    with child("any-text", ["plant_server"], {"PYTHONPATH": str(tmp_path)}) as server:
        eventually(server.log.read_bytes)
    assert server.log.read_text(encoding="utf-8").splitlines() == ["温度 χ² ''", "Ended in good order"]


def test_a_stop_ends_a_wait_and_a_wait_ends_without_one():
    stop = Stop()
    assert not stop.wait(-1) and not stop.wait(0.01)
    Timer(0.01, stop.set).start()
    assert stop.wait()


@pytest.mark.parametrize(
    "path",
    [r"C:\Users\tom\new.csv", r"C:\temp\new.csv", r"exports\today.csv", r"\\nas\runs\b.csv", "D:\\", r"C:\u2024"],
)
@pytest.mark.parametrize("quotes", ['"', '"""', "'"])
def test_a_path_in_a_jobs_file_means_what_it_shows(path, quotes):
    text = quotes + path + quotes
    read = job(f"data = {text}  # a comment\njoined = {{ lab = {text} }}\n")
    assert read.data == read.joined["lab"] == Path(path)


def test_proper_escapes_keep_their_meaning():
    read = job('data = "C:\\\\new\\\\caf\\u00e9.csv"\nfile = { separator = "\\t", sheet = "T:\\n1" }')
    assert (read.data, read.file.separator, read.file.sheet) == (Path(r"C:\new\café.csv"), "\t", "T:\n1")


def test_a_database_s_path_is_read_so_too_and_other_text_gets_the_cure():
    assert job(r'process = { sql = "sqlite:///C:\temp\new.db", table = "t" }').process.sql.endswith(r"\temp\new.db")
    with pytest.raises(InputError, match="single quotes"):
        job(r'line = "Mill\2"')


@pytest.mark.parametrize("home", [r"\\nas\plant\softgauge", "//nas/plant", r"\\?\UNC\nas\plant\softgauge"])
def test_a_workspace_on_a_share_is_refused_with_the_cure(home):
    with pytest.raises(InputError, match="Set SOFTGAUGE_HOME to a local folder"):
        refuse_share(PureWindowsPath(home))
    for local in (r"C:\softgauge", r"\\?\C:\softgauge"):
        refuse_share(PureWindowsPath(local))


def test_a_database_s_uri_has_no_host(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\nas\lab\a b.db")) == "file:////nas/lab/a%20b.db"
    with closing(sqlite3.connect(sqlite_uri(path := tmp_path / "süd #1 %20.db"), uri=True)) as database:
        database.execute("CREATE TABLE t (a)")
    assert path.exists()


@pytest.mark.parametrize("names", [["aux"], ["Con.2"], ["COM1"], ["nul .x"], ["si."], ["si "], ["Si", "si"]])
def test_names_that_windows_cannot_have_are_refused_there_alone(names):
    with pytest.raises(ValueError, match="Windows"):
        file_names(names, "win32")
    assert file_names(names, "linux") and file_names(["auxiliary", "com10", "si.con"], "win32")


@on_windows
def test_an_output_that_excel_holds_stays_as_it_was(tmp_path):
    write_table(path := tmp_path / "out.csv", plant(3))
    with open_in_excel(path), pytest.raises(InputError, match=r"out\.csv is open in another program"):
        write_table(path, plant(5))
    assert len(pd.read_csv(path)) == 3 and list(tmp_path.iterdir()) == [path]


@on_windows
def test_a_daily_file_goes_on_once_excel_lets_go(tmp_path):
    times = [datetime(2024, 5, 31, hour) for hour in range(3)]
    rows = [{"time": time, "in_domain": True, "version": 1, "utc": time} for time in times]
    output = DailyFile(FolderLink(folder=tmp_path), {name: type(cell) for name, cell in rows[0].items()}, "si")
    output.append(rows[:1])
    with open_in_excel(path := tmp_path / "si-2024-05-31.csv"):
        for _ in range(2):
            with closing(output), pytest.raises(InputError, match="open in another program"):
                output.append(rows[1:])
    output.append(rows[1:])
    assert len(pd.read_csv(path)) == 3
