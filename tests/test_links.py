"""Databases and folders as sources and outputs, on real SQLite and PostgreSQL."""

import os
import random
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from softgauge.links.contract import BATCH_ROWS, Wanted
from softgauge.links.daily_file import DailyFile
from softgauge.links.folder_source import FolderSource
from softgauge.links.secrets import without_secrets
from softgauge.links.sql_output import SqlOutput
from softgauge.links.sql_source import SqlSource
from softgauge.schemas.columns import Column, Target
from softgauge.schemas.errors import InputError
from softgauge.schemas.links import FolderLink, SqlLink

BERLIN = ZoneInfo("Europe/Berlin")
SPRING, AUTUMN, DAY = datetime(2024, 3, 31, 1), datetime(2024, 10, 27, 1), datetime(2024, 6, 1)  # in UTC
MINUTE = timedelta(minutes=1)
READINGS = Wanted({"time": Column(role="time"), "a": Column(), "b": Column()}, "time", ["a", "b"], "Europe/Berlin")
LAB = {"time": Column(role="time"), "y": Target(), "reported": Column(role="reported")}
RESULTS = Wanted(LAB, "time", ["y"], "Europe/Berlin", are_results=True)
COLUMNS = {"time": datetime, "Si (%)": float, "in_domain": bool, "note": str, "version": int, "utc": datetime}
NUMBERS = count()


def local(instant, zone=BERLIN):
    return instant.replace(tzinfo=UTC).astimezone(zone)


def wall(instant):
    return local(instant).replace(tzinfo=None)


SPELLINGS = {
    "sqlite blank": ("text", lambda t: str(wall(t))),
    "sqlite T": ("timestamp", lambda t: wall(t).isoformat(timespec="milliseconds")),
    "sqlite Z": ("text", lambda t: t.isoformat() + "Z"),
    "sqlite offset": ("text", lambda t: local(t).isoformat()),
    "sqlite foreign": ("text", lambda t: str(local(t, ZoneInfo("Europe/London")))),
    "sqlite fixed": ("text", lambda t: str(local(t, timezone(timedelta(hours=1))))),
    "sqlite seconds": ("real", lambda t: local(t).timestamp()),
    "postgres millis": ("bigint", lambda t: round(local(t).timestamp() * 1000)),
    "postgres bare": ("timestamp", wall),
    "postgres zoned": ("timestamptz", local),
}


class Plant:
    """A database with one table of its own."""

    def __init__(self, url):
        self.url, self.table = url.replace("+psycopg2", ""), f"t{next(NUMBERS)}"
        self.engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
        self.connection = self.engine.connect()
        self.run("PRAGMA synchronous = off" if url.startswith("sqlite") else "SET synchronous_commit = off")

    def run(self, statement, rows=None):
        return self.connection.execute(sa.text(statement.format(self.table)), rows)

    def create(self, columns):
        self.run(f"CREATE TABLE {{}} ({columns})")

    def add(self, *rows):
        if rows:
            places = ", ".join(f":v{at}" for at in range(len(rows[0])))
            self.run(f"INSERT INTO {{}} VALUES ({places})", [{f"v{at}": v for at, v in enumerate(r)} for r in rows])

    def link(self, **keys):
        return SqlLink(sql=self.url, **({} if "query" in keys else {"table": self.table}) | keys)

    def read(self, wanted=READINGS, after=None, **keys):
        with closing(SqlSource(self.link(**keys), wanted)) as source:
            return drained(source, after)


@pytest.fixture(params=["sqlite", "postgres"])
def plant(request, tmp_path):
    is_sqlite = request.param.startswith("sqlite")
    plant = Plant(f"sqlite:///{tmp_path}/plant.db" if is_sqlite else request.getfixturevalue("postgres"))
    yield plant
    plant.connection.close()
    plant.engine.dispose()


def drained(source, after=None):
    rows = []
    while True:
        batch = source.read(after and np.datetime64(after, "us"))
        rows += zip(batch.times.tolist(), *map(list, batch.cells.values()), strict=True)
        if not batch.has_more:
            return rows
        after = rows[-1][0]


def across_both_changes(rng):
    """Instants that are regular for one seed and uneven for another."""
    jitter = rng.choice([0, 400])
    grid = [change + 10 * step * MINUTE for change in (SPRING, AUTUMN) for step in range(-8, 9)]
    return [instant + timedelta(seconds=rng.randint(0, jitter) / 2) for instant in grid]


def in_pieces(rng, entries, add, opened):
    """What a job reads that is started anew now and then, while the entries arrive."""
    rows, source = [], opened()
    while entries:
        size = rng.randint(1, 4)
        add(entries[:size])
        entries = entries[size:]
        if rng.random() < 0.2:
            source.close()
            source = opened()
        rows += drained(source, rows[-1][0] if rows else None)
    source.close()
    return rows


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(("plant", "spelling"), SPELLINGS.items(), indirect=["plant"], ids=list(SPELLINGS))
def test_pieces_equal_the_whole_across_both_clock_changes(plant, spelling, is_long, seed):
    rng, (kind, spelled) = random.Random(seed), spelling
    instants = across_both_changes(rng)
    if is_long:  # b is logged only now and then
        plant.create(f"stamp {kind}, tag text, value float")
        expected = [(t, n, n - n % 5) for n, t in enumerate(instants)]
        entries = [
            [(spelled(t), "A", a), (spelled(t), "other", 0), *[(spelled(t), "b", b)] * (a == b)] for t, a, b in expected
        ]
    else:
        plant.create(f"stamp {kind}, a float, b float")
        expected = [(t, n, None if n % 5 else -n) for n, t in enumerate(instants)]
        entries = [[(spelled(t), a, b)] for t, a, b in expected]
    plant.run("CREATE INDEX {0}_time ON {0} (stamp)")

    def add(moments):
        plant.add(*(row for moment in moments for row in moment))

    assert plant.read() == []
    assert in_pieces(rng, entries, add, lambda: SqlSource(plant.link(), READINGS)) == expected == plant.read()
    for at in (22, 26, 30):
        assert plant.read(after=instants[at]) == expected[at + 1 :]


@pytest.mark.parametrize("is_long", [False, True])
def test_batches_end_between_moments_even_in_the_repeated_hour(plant, is_long):
    start = AUTUMN - timedelta(seconds=BATCH_ROWS - 1000)
    expected = [(start + timedelta(seconds=n), n, -n) for n in range(2 * BATCH_ROWS)]
    rows = [(str(wall(t)), a, b) for t, a, b in expected]
    if is_long:
        rows = [entry for t, a, b in rows for entry in ((t, "a", a), (t, "b", b))]
    plant.create("time timestamp, tag text, value float" if is_long else "time timestamp, a float, b float")
    plant.run("INSERT INTO {} VALUES " + ", ".join(map(str, rows)))
    assert plant.read() == expected


def test_a_query_keeps_its_colons_and_percent_signs(plant):
    plant.create('time timestamp, "a %" float, "b:c" float, line text')
    instants = [AUTUMN + 20 * step * MINUTE for step in range(-4, 5)]
    plant.add(*((str(wall(t)), n, 1, line) for n, t in enumerate(instants) for line in ("x :y", "z")))
    plant.run("CREATE INDEX {0}_time ON {0} (time)")
    query = f"""SELECT time, "a %", "b:c" AS b, line FROM {plant.table} WHERE line LIKE '% :y' OR line = 'z' -- all"""
    columns = READINGS.columns | {"a": Column(aliases=["a %"])}
    wanted = replace(READINGS, columns=columns, line=("line", "x :y"))
    assert plant.read(wanted, query=query) == [(t, n, 1) for n, t in enumerate(instants)]


def test_a_time_that_spring_skips_is_passed_over(plant):
    plant.create("time timestamp, a float, b text")
    plant.add(("2024-03-31 01:59:00", 1, "Bad"), ("2024-03-31 02:30:00", 2, ""), ("2024-03-31 03:00:00", None, "1,5"))
    plant.add((None, 4, ""))
    assert plant.read() == [(SPRING - MINUTE, 1, "Bad"), (SPRING, None, "1,5")]


def test_decimals_and_flags_are_numbers_in_a_schema(postgres):
    plant = Plant(postgres)
    plant.run("CREATE SCHEMA works; CREATE TABLE works.{} (time date, a numeric, b bool)")
    plant.run("INSERT INTO works.{} VALUES ('2024-06-01', :a, true)", {"a": Decimal("1.5")})
    ((instant, a, b),) = plant.read(table=f"works.{plant.table}")
    assert (wall(instant), a, b, type(a), type(b)) == (DAY, 1.5, 1, float, float)
    assert not plant.run("SELECT * FROM pg_stat_activity WHERE state LIKE 'idle in%'").all()
    plant.connection.close()


@pytest.mark.parametrize("plant", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "times", [["31.01.2024 08:00"], [2460341.5], ["2024-01-31 08:00", "2024-01-31T09:00"], ["2024-01-31 08:00Z", 17e8]]
)
def test_times_that_do_not_sort_are_refused(plant, times):
    plant.create("time, a, b")
    plant.add(*((cell, 1, 2) for cell in times))
    with pytest.raises(InputError, match="cannot be put in order"):
        plant.read()


def test_bad_readings_end_a_value_and_a_moment_waits_for_its_tags(plant):
    plant.create("at float, tagname text, reading float, quality int")
    t = [DAY + n * MINUTE for n in range(4)]
    s = [local(instant).timestamp() for instant in t]
    plant.add((s[0], "a", 1, 192), (s[0], "b", 2, 192), (s[1], "a", None, 192), (s[1], "b", 3, 0), (s[2], "a", 4, 192))
    keys = {"time": "at", "tag": "tagname", "value": "reading", "quality": "quality"}
    assert plant.read(**keys) == [(t[0], 1, 2), (t[1], "Bad", "Bad")]
    assert plant.read(after=t[1], **keys) == []
    plant.add((s[3], "a", 5, 192))
    assert plant.read(after=t[1], **keys) == [(t[2], 4, "Bad"), (t[3], 5, "Bad")]
    assert plant.read(good=[0], **keys)[1] == (t[1], "Bad", 3)
    plant.add((time.time() - 1, "b", 6, 192))
    assert plant.read(after=t[3], wait=600, **keys) == []
    assert plant.read(after=t[3], wait=0, **keys)[0][1:] == (5, 6)


@pytest.mark.parametrize("is_long", [False, True])
def test_results_come_whole_and_unchanged_ones_as_the_same_batch(plant, is_long):
    plant.create(
        f"sampled timestamp, reported timestamp, {'analyte text, result' if is_long else 'other text, y'} float"
    )
    plant.add(("2024-06-01 02:00:00", "2024-06-01 04:00:00", "y", 1), ("2024-06-01 02:00:00", None, "y", 2))
    with closing(SqlSource(plant.link(), RESULTS)) as source:
        batch = source.read(np.datetime64("2024-01-01"))
        assert batch.is_whole and batch is source.read(np.datetime64("2024-01-01"))
        assert (batch.times.tolist(), batch.cells["y"]) == ([DAY, DAY], [1, 2])
        assert batch.cells["reported"].tolist() == [DAY + 120 * MINUTE, None]
        plant.run("DELETE FROM {} WHERE reported IS NULL")
        assert source.read(np.datetime64("2024-01-01")).cells["y"] == [1]


def test_a_source_makes_nothing_and_says_what_is_wrong(plant, tmp_path):
    plant.create("time timestamp, a float, bb float")
    with pytest.raises(InputError, match=r"no column 'b'.*'bb'"):
        plant.read()
    with pytest.raises(InputError, match="nowhere"):
        plant.read(table="nowhere")
    with pytest.raises(InputError, match=r"typo\.db"):
        SqlSource(SqlLink(sql="sqlite:///typo.db", table="t").located(tmp_path), READINGS).read(None)
    assert not (tmp_path / "typo.db").exists()
    with pytest.raises(InputError, match="pip install 'pg8000'"):
        SqlSource(SqlLink(sql="postgresql+pg8000:///plant", table="t"), READINGS)


def test_a_source_of_postgresql_cannot_write_or_run_for_ever(postgres):
    query = (
        "SELECT '2024-06-01'::date, current_setting('transaction_read_only') a, current_setting('statement_timeout') b"
    )
    with closing(SqlSource(SqlLink(sql=postgres, query=query), READINGS)) as source:
        assert source.read(None).cells == {"a": ["on"], "b": ["1min"]}


@pytest.mark.parametrize("plant", ["sqlite"], indirect=True)
def test_a_file_that_is_taken_away_is_missed_until_it_is_back(plant, tmp_path):
    plant.create("time, a, b")
    plant.add((str(wall(DAY)), 1, 2))
    with closing(SqlSource(plant.link(), READINGS)) as source:
        before = drained(source)
        (tmp_path / "plant.db").rename(tmp_path / "away.db")
        with pytest.raises(InputError, match="unable to open"):
            drained(source)
        (tmp_path / "away.db").rename(tmp_path / "plant.db")
        assert drained(source) == before


def test_passwords_come_from_the_environment_and_are_hidden(postgres, monkeypatch):
    plant, password = Plant(postgres), "p@ss/w%rd"
    plant.create("time timestamp, a float, b float")
    plant.run(f"CREATE ROLE reader LOGIN PASSWORD '{password}'; GRANT SELECT ON {{}} TO reader")
    rules = Path(plant.run("SHOW hba_file").scalar())
    rules.write_text("host all reader 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    plant.run("SELECT pg_reload_conf(), pg_sleep(0.2)")
    plant.connection.close()
    url = plant.url.replace("mlflow@", "reader:{}@")
    monkeypatch.setenv("PASSWORD", password)
    monkeypatch.setenv("PLANT", url.format(password))
    for plant.url in (url.format("${PASSWORD}"), "${PLANT}", url.format("p%40ss%2Fw%25rd")):
        assert plant.read() == []
    plant.url = url.format("mistyped")
    with pytest.raises(InputError, match="authentication failed"):
        plant.read()
    assert without_secrets(f"{password} mistyped") == "*** ***"


def estimates(start, number, **more):
    instants = [start + 20 * n * MINUTE for n in range(number)]
    cells = {"in_domain": True, "note": "=1+1\nx", **more, "version": 1}
    return [{"time": wall(t), "Si (%)": t.minute + 0.1234567890123, **cells, "utc": t} for t in instants]


def written(output, *batches):
    with closing(output):
        for batch in batches:
            output.append(batch)


def test_estimates_are_kept_once_and_a_new_champion_adds_columns(plant):
    rows = estimates(AUTUMN - 80 * MINUTE, 9)
    written(SqlOutput(plant.link(), COLUMNS), rows[:5], rows[3:6])
    written(SqlOutput(plant.link(), COLUMNS), rows)
    for _ in range(2):
        written(SqlOutput(plant.link(), COLUMNS | {"low: 5%": float}), estimates(DAY, 1, **{"low: 5%": 2}))
    kept = plant.run("SELECT * FROM {} ORDER BY utc").all()
    assert [(row[1], row[-1]) for row in kept[1:]] == [(row["Si (%)"], None) for row in rows]
    assert kept[0][-1] == 2


@pytest.mark.parametrize(("kind", "kept"), [("timestamp", 9), ("timestamp PRIMARY KEY", 6), ("timestamptz", 9)])
def test_an_administrators_table_is_used_as_it_is(plant, kind, kept):
    plant.create(f'"TIME" {kind}, "si (%)" float, in_domain smallint, note text, remark text')
    rows = estimates(AUTUMN - 80 * MINUTE, 9)
    written(SqlOutput(plant.link(), COLUMNS), *([row] for row in rows), rows)
    written(SqlOutput(plant.link(), COLUMNS), rows)
    assert plant.run("SELECT count(*) FROM {}").scalar() == kept
    with pytest.raises(InputError, match="no column 'low'"):
        SqlOutput(plant.link(), COLUMNS | {"low": float})


def test_estimates_never_go_into_a_sources_table(plant):
    plant.create("time timestamp, utc timestamp, version int, a float")
    with pytest.raises(InputError, match="not one for these estimates"):
        SqlOutput(plant.link(), COLUMNS)


def exported(path, header, rows, is_quiet=True):
    """Each file is a little newer than the one before."""
    path.write_text("\n".join([header, *(";".join(map(str, row)) for row in rows)]) + "\n")
    if is_quiet:
        os.utime(path, (1.75e9, 1.75e9 + next(NUMBERS)))


def from_folder(folder, wanted=READINGS):
    return FolderSource(FolderLink(folder=folder), wanted)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", ["apart", "overlapping", "growing", "long"])
def test_exports_in_pieces_equal_the_whole_across_both_clock_changes(tmp_path, form, seed):
    rng, so_far = random.Random(seed), []
    expected = [(t, n, n - n % 5) for n, t in enumerate(across_both_changes(rng))]

    def add(piece):
        so_far.extend(piece)
        rows = {"overlapping": so_far[-len(piece) - 3 :], "growing": so_far}.get(form, piece)
        rows, header = [(wall(t), a, b) for t, a, b in rows], "Stamp;A;b"
        if form == "long":
            rows = [entry for t, a, b in rows for entry in [(t, "a", a), *[(t, "b", b)] * (a == b)]]
            header = "Stamp;Tag;Value"
        exported(tmp_path / f"{form == 'growing' or len(so_far)}.csv", header, rows)

    assert in_pieces(rng, expected, add, lambda: from_folder(tmp_path)) == expected == drained(from_folder(tmp_path))


def test_a_reading_of_nan_ends_the_value_of_the_file_before(tmp_path):
    t = [DAY, DAY + MINUTE]
    exported(tmp_path / "0.csv", "time;tag;value", [(wall(t[0]), "a", 1), (wall(t[0]), "b", 2)])
    exported(tmp_path / "1.csv", "time;tag;value", [(wall(t[1]), "a", "NaN")])
    assert drained(from_folder(tmp_path)) == [(t[0], 1, 2), (t[1], "NaN", 2)]


def test_a_large_folder_comes_in_batches(tmp_path):
    expected = [(DAY + n * MINUTE, n, -n) for n in range(3 * BATCH_ROWS)]
    for start in range(0, len(expected), 4000):
        exported(tmp_path / f"{start}.csv", "time;a;b", [(wall(t), a, b) for t, a, b in expected[start : start + 7000]])
    assert len(from_folder(tmp_path).read(None).times) == BATCH_ROWS
    assert drained(from_folder(tmp_path)) == expected


def test_rows_wait_for_a_file_that_is_being_written_but_not_for_a_broken_one(tmp_path, caplog):
    t, source = [DAY + n * MINUTE for n in range(3)], from_folder(tmp_path)
    assert drained(source) == []
    exported(tmp_path / "broken.csv", "this;that", [(1, 2)])
    with pytest.raises(InputError, match="No file in"):
        drained(source)
    exported(tmp_path / "0.csv", "time;a;b", [(wall(t[0]), "1,5", "Bad")])
    exported(tmp_path / "2.csv", "time;a;b", [(wall(t[2]), "3,5", "")])
    exported(tmp_path / "1.csv", "time;a;b", [(wall(t[1]), "2,", "")], is_quiet=False)
    threading.Timer(2, (tmp_path / "1.csv").touch).start()  # its writer goes on
    assert drained(source) == [(t[0], 1.5, "Bad")]
    exported(tmp_path / "1.csv", "time;a;b", [(wall(t[1]), "2,5", "<0,01")])
    assert drained(source, t[0]) == [(t[1], 2.5, "<0.01"), (t[2], 3.5, None)]
    assert ["broken.csv" in record.message for record in caplog.records] == [True]


def test_only_a_newer_file_that_spans_a_result_withdraws_it(tmp_path):
    t, source = [DAY + n * 60 * MINUTE for n in range(4)], from_folder(tmp_path, RESULTS)

    def after_export(name, *results):
        exported(tmp_path / name, "time;y;reported", [(wall(t[n]), y, wall(t[3])) for n, y in results])
        batch = source.read(None)
        assert batch is source.read(None) and not batch.is_whole and set(batch.cells["reported"].tolist()) == {t[3]}
        return batch.cells["y"]

    assert after_export("c.csv", (2, 12)) == [12]
    assert after_export("a.csv", (0, 10)) == [10, 12]
    assert after_export("b.csv", (1, 11)) == [10, 11, 12]
    (tmp_path / "a.csv").unlink()
    assert after_export("c.csv", (2, 22), (2, 23)) == [10, 11, 22, 23]
    assert after_export("all.csv", (0, ""), (2, 32), (3, 13)) == [None, None, 32, None, 13]


def test_a_daily_file_survives_a_cut_at_any_byte(tmp_path):
    rows, link = estimates(AUTUMN - 20 * MINUTE, 4), FolderLink(folder=Path("out")).located(tmp_path)
    path = tmp_path / "out" / "c4-2024-10-27.csv"
    written(DailyFile(link, COLUMNS, "c4"), rows[:1], rows)
    whole = path.read_bytes()
    assert whole.startswith("time,".encode("utf-8-sig")) and pd.read_csv(path)["note"].tolist() == ["'=1+1\nx"] * 4
    for size in range(whole.index(b"\n") + 1, len(whole), 3):
        path.write_bytes(whole[:size])
        written(DailyFile(link, COLUMNS, "c4"), rows)
        assert path.read_bytes() == whole


def test_a_daily_file_takes_new_columns_and_spares_the_users_files(tmp_path):
    link, start = FolderLink(folder=tmp_path), DAY - 160 * MINUTE
    written(DailyFile(link, COLUMNS, "c4"), estimates(start, 3))
    written(DailyFile(link, COLUMNS | {"low": float}, "c4"), estimates(start, 4, low=2))
    assert len(pd.read_csv(tmp_path / "c4-2024-05-31.csv")) == 2
    assert pd.read_csv(tmp_path / "c4-2024-06-01.csv")["low"].fillna(0).tolist() == [0, 2]
    (tmp_path / "mine-2024-06-01.csv").write_text("my notes")
    with pytest.raises(InputError, match="no earlier output"):
        written(DailyFile(link, COLUMNS, "mine"), estimates(DAY, 1))
