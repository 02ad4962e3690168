"""Live jobs, from the command, against real databases and a real OPC UA server."""

import os
import subprocess
import time
import tomllib
from datetime import UTC, datetime

import httpx
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
import tomlkit
from helpers import SOFTGAUGE, run_apart
from opcua_server import OpcServer
from plants import CUT, DELAY, assert_same, insert, plant, predicted, query
from servers import eventually, started

from softgauge import fit, load_model
from softgauge.flows.monitor import monitor
from softgauge.flows.train import train
from softgauge.live.champions import Champion
from softgauge.live.desk import Desk
from softgauge.live.store import job_stores
from softgauge.processes.process import answers, free_port
from softgauge.schemas.errors import InputError
from softgauge.schemas.jobs import Jobs
from softgauge.schemas.loading import load_toml, parse_toml
from softgauge.tracking.registry import crown
from softgauge.tracking.store import client

HISTORY, LAB, _ = plant()
FIRST = int((HISTORY["time"] < CUT).sum())
EARLY = LAB[LAB["time"] < CUT]
SQLITE = {
    "process": {"sql": "sqlite:///plant.db", "table": "history"},
    "lab": {"sql": "sqlite:///plant.db", "table": "lab"},
    "write": [{"sql": "sqlite:///out.db", "table": "estimates"}],
}


@pytest.fixture(scope="module")
def result():
    return fit(EARLY, process=HISTORY[:FIRST], target="q", result_delay=DELAY, name="quality")


@pytest.fixture(scope="module")
def expected(result):
    result.register()
    return predicted(result.model, HISTORY, LAB)[FIRST:]


@pytest.fixture(scope="module")
def units():
    """The history and the laboratory of two lines, on which the model 'units' has been trained."""
    history, lab = (
        pd.concat([a.assign(unit="A"), b.assign(unit="B")]) for a, b in zip(plant()[:2], plant(1)[:2], strict=True)
    )
    early = [rows[rows["time"] < CUT] for rows in (lab, history)]
    fit(early[0], process=early[1], target="q", group="unit", result_delay=DELAY, name="units").register()
    return history, lab


@pytest.fixture
def jobs(tmp_path, expected):
    """Writes a jobs file. By default it has one job on SQLite."""

    def write(others=(), **keys):
        own = {"do": "live", "recipe": "quality", "timezone": "UTC", "every": 0.05} | SQLITE
        named = {"q": own | keys} | {name: own | changes for name, changes in dict(others).items()}
        (tmp_path / "jobs.toml").write_text(tomlkit.dumps({"jobs": named}))
        return tmp_path / "jobs.toml"

    yield write
    for store in job_stores().values():
        for path in store.parent.glob(f"{store.name}*"):
            path.unlink()


def written(folder, table="estimates"):
    try:
        return query(folder / "out.db", f"SELECT * FROM {table} ORDER BY rowid")
    except pd.errors.DatabaseError:
        return pd.DataFrame()


def running(file, **options):
    return started([*SOFTGAUGE, "live", "--jobs", file], os.environ, **options)


def test_once_writes_predicts_estimates_from_the_end_of_training(jobs, expected, cli, tmp_path):
    file = jobs(write=[*SQLITE["write"], {"folder": "daily"}])
    insert(tmp_path / "plant.db", history=HISTORY[:3_300], lab=LAB)
    assert cli("live", "--jobs", file, "--once") == f"q: {3_300 - FIRST} new estimates.\n"
    assert cli("live", "--jobs", file, "--once") == "q: 0 new estimates.\n"
    insert(tmp_path / "plant.db", history=HISTORY[3_300:])
    cli("live", "--jobs", file, "--once")
    assert_same(written(tmp_path), expected)
    assert list(written(tmp_path)) == [*expected, "version", "utc"]
    assert_same(pd.concat(map(pd.read_csv, sorted((tmp_path / "daily").iterdir()))), expected)


def test_kills_and_outages_lose_and_double_nothing(jobs, expected, tmp_path):
    random, file, source = np.random.default_rng(0), jobs(), tmp_path / "plant.db"
    insert(source, history=HISTORY[:FIRST], lab=LAB)
    for pieces in np.array_split(np.array_split(np.arange(FIRST, len(HISTORY)), 48), 4):
        with running(file) as process:
            count = len(written(tmp_path))
            for number, piece in enumerate(pieces):
                insert(source, history=HISTORY.iloc[piece])
                if not number:
                    eventually(lambda count=count: len(written(tmp_path)) > count)
                    source.rename(tmp_path / "away.db")
                    time.sleep(0.2)
                    (tmp_path / "away.db").rename(source)
                time.sleep(random.uniform(0, 0.06))
            process.kill()
    run_apart(os.environ, "live", "--jobs", file, "--once")
    assert_same(written(tmp_path), expected)


def test_it_resumes_after_a_full_disk_and_one_copy_alone_writes(jobs, expected, cli, tmp_path):
    resource = pytest.importorskip("resource")
    file = jobs({"broken": {"process": {"folder": "nowhere"}, "write": []}, "unknown": {"recipe": "none", "write": []}})
    insert(tmp_path / "plant.db", history=HISTORY[:3_000], lab=LAB)
    with running(file, stderr=subprocess.PIPE) as process:
        eventually(lambda: len(written(tmp_path)) == 3_000 - FIRST)
        assert "running already" in cli("live", "--jobs", file, "--once", code=2)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        insert(tmp_path / "plant.db", history=HISTORY[3_000:])
        assert any("q: the job: disk I/O error" in line for line in process.stderr)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: len(written(tmp_path)) == len(expected))
    assert process.returncode == 0
    assert_same(written(tmp_path), expected)


def test_a_source_may_correct_and_withdraw_results_and_purge_old_ones(jobs, result, cli, tmp_path):
    file, source, lab = jobs(), tmp_path / "plant.db", LAB.copy()
    insert(source, history=HISTORY[:3_500], lab=LAB)
    cli("live", "--jobs", file, "--once")
    lab.loc[280, "q"] += 0.5
    query(source, f"UPDATE lab SET q = q + 0.5 WHERE time = '{lab['time'][280]}'")
    query(source, f"DELETE FROM lab WHERE time = '{lab['time'][285]}' OR time < '{lab['time'][260]}'")
    insert(source, history=HISTORY[3_500:])
    cli("live", "--jobs", file, "--once")
    assert_same(written(tmp_path)[3_500 - FIRST :], predicted(result.model, HISTORY, lab.drop(index=285))[3_500:])


def test_a_new_champion_with_another_tag_takes_over_warm(jobs, tmp_path):
    fit(EARLY, process=HISTORY[:FIRST].drop(columns="heat"), target="q", result_delay=DELAY, name="rival").register()
    insert(tmp_path / "plant.db", history=HISTORY[:3_500], lab=LAB)
    with running(jobs(recipe="rival"), stderr=subprocess.PIPE) as process:
        eventually(lambda: len(written(tmp_path)) == 3_500 - FIRST)
        fit(EARLY, process=HISTORY[:FIRST], target="q", result_delay=DELAY, name="rival").register()
        crown("rival", 2)
        assert any("version 2 of 'rival' is running" in line for line in process.stderr)
        insert(tmp_path / "plant.db", history=HISTORY[3_500:])
        eventually(lambda: len(written(tmp_path)) == len(HISTORY) - FIRST)
    later = written(tmp_path)[3_500 - FIRST :]
    assert set(later["version"]) == {2}
    assert_same(later, predicted(load_model("rival"), HISTORY, LAB)[3_500:])


@pytest.mark.parametrize("change", ["2024-03-31 01:00", "2024-10-27 01:00"])
def test_the_clocks_change(jobs, cli, tmp_path, change):
    def on_the_wall(rows):
        instants = (rows["time"] - HISTORY["time"][3_300] + pd.Timestamp(change)).dt.tz_localize("UTC")
        return rows.assign(time=instants.dt.tz_convert("Europe/Berlin").dt.tz_localize(None))

    history, lab, name = on_the_wall(HISTORY), on_the_wall(LAB), f"berlin-{change[5:7]}"
    options = {"target": "q", "result_delay": DELAY, "timezone": "Europe/Berlin", "name": name}
    (trained := fit(lab[: len(EARLY)], process=history[:FIRST], **options)).register()
    file = jobs(recipe=name, timezone="Europe/Berlin")
    insert(tmp_path / "plant.db", lab=lab)
    for start, end in [(0, 3_295), (3_295, 3_303), (3_303, len(history))]:
        insert(tmp_path / "plant.db", history=history[start:end])
        cli("live", "--jobs", file, "--once")
    assert_same(written(tmp_path), predicted(trained.model, history, lab)[FIRST:])
    assert (pd.to_datetime(written(tmp_path)["utc"]).diff()[1:] == pd.Timedelta("5min")).all()


def test_a_row_dated_years_ahead_costs_no_other(jobs, expected, cli, tmp_path):
    insert(
        tmp_path / "plant.db",
        history=pd.concat([HISTORY[:3_000], HISTORY[:1].assign(time=datetime(2099, 1, 1))]),
        lab=LAB,
    )
    assert "2099-01-01 00:00:00, which is yet to come" in cli("live", "--jobs", jobs(), "--once", code=2)
    insert(tmp_path / "plant.db", history=HISTORY[3_000:])
    cli("live", "--jobs", jobs(), "--once", code=2)
    assert_same(written(tmp_path), expected)


def test_a_job_follows_its_line_and_goes_on_with_no_other(jobs, units, cli, tmp_path):
    insert(tmp_path / "plant.db", history=units[0], lab=units[1])
    cli("live", "--jobs", jobs(recipe="units", line="typo"), "--once")
    cli("live", "--jobs", jobs(recipe="units", line="B"), "--once")
    assert_same(written(tmp_path), predicted(load_model("units"), *units).query("unit == 'B'")[FIRST:])
    assert "q.db holds the history of another" in cli(
        "live", "--jobs", jobs(recipe="units", line="A"), "--once", code=2
    )


def test_a_job_does_not_pass_off_its_estimates_as_those_of_another_target(jobs, cli, tmp_path):
    fit(EARLY.rename(columns={"q": "r"}), process=HISTORY[:FIRST], target="r", name="other").register()
    insert(tmp_path / "plant.db", history=HISTORY, lab=LAB.assign(r=LAB["q"]))
    cli("live", "--jobs", jobs(write=[]), "--once")
    assert "q.db holds the history of another" in cli("live", "--jobs", jobs(recipe="other"), "--once", code=2)
    assert written(tmp_path).empty


def test_a_job_that_gets_no_rows_says_so(jobs, tmp_path):
    insert(tmp_path / "plant.db", history=HISTORY[:0], lab=LAB)
    done = subprocess.run([*SOFTGAUGE, "live", "--jobs", jobs(), "--once"], capture_output=True, text=True, check=True)
    assert "no reading after 2025-01-10 23:55:00 has come" in done.stderr


def test_on_postgresql_with_a_row_for_each_tag(jobs, expected, postgres, cli, monkeypatch):
    monkeypatch.setenv("PLANT_PASSWORD", "s3cret/@word")
    engine, link = (
        sa.create_engine(postgres),
        {"sql": postgres.replace("+psycopg2", "").replace("@", ":${PLANT_PASSWORD}@")},
    )
    file = jobs(process=link | {"table": "tags"}, lab=link | {"table": "lab"}, write=[link | {"table": "estimates"}])
    said = cli("live", "--jobs", file, "--once", code=2)
    assert '"tags" does not exist' in said
    assert "s3cret" not in said
    LAB.to_sql("lab", engine, index=False)
    for rows in (HISTORY[:3_300], HISTORY[3_300:]):
        rows.melt("time", var_name="tag").to_sql("tags", engine, if_exists="append", index=False)
        cli("live", "--jobs", file, "--once")
    assert_same(pd.read_sql("SELECT * FROM estimates ORDER BY utc", engine), expected)


def test_from_opc_ua_to_opc_ua_through_an_outage(jobs, result, tmp_path):
    shift = pd.Timestamp.now("UTC").tz_localize(None).floor("s") - HISTORY["time"][3_099]
    history, lab = (rows.assign(time=rows["time"] + shift) for rows in (HISTORY[:3_100], LAB[:257]))
    (trained := fit(lab[: len(EARLY)], process=history[:FIRST], recipe=tomllib.loads(result.recipe))).register("now")
    rows = [(row.pop("time").to_pydatetime(), row) for row in history[2_000:].to_dict("records")]
    with OpcServer(tmp_path) as server:
        process, out = server.add("feed", "heat", "idle"), server.add("q_pred", history=False, writable=True)
        [beat] = server.add("beat", kind="UInt16", history=False, writable=True).values()
        server.add("q")
        server.feed(rows[:-100])
        server.feed([(row.pop("time").to_pydatetime(), row) for row in lab.to_dict("records")])
        write = [*SQLITE["write"], server.link(nodes=out, heartbeat=beat)]
        with running(
            jobs(recipe="now", process=server.link(nodes=process), lab=server.link(prefix="ns=2;s="), write=write)
        ):
            eventually(lambda: server.shown("q_pred").code == "UncertainLastUsableValue")
            server.stop()
            server.feed(rows[-100:])
            server.start()
            eventually(lambda: server.shown("q_pred").code == "Good" and len(written(tmp_path)) == 3_100 - FIRST)
            present, count = server.shown("q_pred"), server.shown("beat").value
            eventually(lambda: server.shown("beat").value > count)
        assert server.shown("q_pred").code == "UncertainLastUsableValue"
    expected = predicted(trained.model, history, lab)[FIRST:]
    assert_same(written(tmp_path), expected)
    assert present.value == pytest.approx(expected["q_pred"].iloc[-1], abs=1e-7)
    assert present.time == expected["time"].iloc[-1].to_pydatetime().replace(tzinfo=UTC)


@pytest.mark.usefixtures("prefect_server")
def test_days_go_to_mlflow_and_alarms_to_prefect(jobs, cli, tmp_path):
    lab = LAB.assign(q=LAB["q"] + np.where(LAB["time"] < CUT, 0, np.random.default_rng(0).normal(0, 0.6, len(LAB))))
    insert(tmp_path / "plant.db", history=HISTORY, lab=lab)
    file = jobs()
    file.write_text(file.read_text().replace("jobs.q", "jobs.noisy"))
    cli("live", "--jobs", file, "--once")
    both = lab.merge(written(tmp_path).astype({"time": "datetime64[us]"}))
    days = both.eval("(q - q_pred) ** 2").groupby(both["time"].dt.date).mean() ** 0.5
    experiment = client().get_experiment_by_name("quality in use").experiment_id
    [run] = client().search_runs([experiment], "attributes.run_name = 'noisy'")
    assert [own.value for own in client().get_metric_history(run.info.run_id, "rmse/q")] == pytest.approx(days[:3])
    wanted = {"filter": {"event": {"name": ["softgauge.model.alarm"]}, "resource": {"id": ["softgauge.model.quality"]}}}
    events = eventually(
        lambda: httpx.post(f"{os.environ['PREFECT_API_URL']}/events/filter", json=wanted).json()["events"]
    )
    assert any(own["payload"]["job"] == "noisy" and "The RMSE of q" in own["payload"]["alarms"][0] for own in events)


@pytest.mark.usefixtures("prefect_server")
def test_results_that_the_readings_have_not_reached_raise_no_alarm(jobs, cli, tmp_path):
    insert(tmp_path / "plant.db", history=HISTORY[:3_600], lab=LAB)
    cli("live", "--jobs", jobs(), "--once")
    assert not monitor("quality", "live:q").alarms


@pytest.mark.usefixtures("prefect_server")
def test_schedules_use_what_was_kept_and_the_same_sources(jobs, result, expected, cli, tmp_path):
    insert(tmp_path / "plant.db", history=HISTORY, lab=LAB)
    cli("live", "--jobs", jobs(), "--once")
    both = LAB.merge(expected)
    [errors] = monitor("quality", "live:q").errors.to_dict("records")
    assert errors["rmse"] == pytest.approx(both.eval("(q - q_pred) ** 2").mean() ** 0.5)
    (tmp_path / "r.toml").write_text(result.recipe.replace('"quality"', '"fetched"'))
    job = {"do": "train", "recipe": "r.toml", "cron": "0 2 * * *", "timezone": "UTC", "days": 20_000}
    job |= {key: SQLITE[key] for key in ("process", "lab")}
    (file := tmp_path / "more.toml").write_text(tomlkit.dumps({"jobs": {"nightly": job}}))
    [parameters] = load_toml(file, Jobs).checked(file)
    assert "sqlite" not in str(parameters)
    assert train(**parameters).figures["winner"] == "tracker"
    assert load_model("fetched").memory.last_time == (HISTORY["time"].max() - datetime(2000, 1, 1)).total_seconds() / 60
    assert train(**parameters) is None


def test_serve_keeps_history_across_a_restart(expected, result):
    result.register("kept")
    port, records = free_port(), lambda rows: rows.assign(time=rows["time"].astype(str)).to_dict("records")
    found = []
    for rows in (HISTORY[:3_300], HISTORY[3_299:]):
        with (
            started([*SOFTGAUGE, "serve", "kept", "--port", port], os.environ),
            httpx.Client(base_url=f"http://127.0.0.1:{port}") as http,
        ):
            eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
            assert http.post("/results", json=records(LAB[::-1])).json() == {"taken": len(LAB)}
            found.append(pd.DataFrame(http.post("/readings", json=records(rows), timeout=60).json()))
            present = http.get("/estimate").json()
            refusals = [
                http.post("/results", json=[{"time": "2025-01-12", "q": "high"}]),
                http.post("/results", json=[{"time": "soon", "q": 1}]),
                http.post("/readings", json=[{"time": "2025-01-02 00:01", "feed": 1, "heat": 1, "idle": 1}]),
                http.post("/results", json=records(LAB[:1]), headers={"Origin": "http://elsewhere.example"}),
            ]
    assert_same(pd.concat([found[0][FIRST:-1], found[1]]), expected)
    assert (present["q_pred"], present["status"], present["stale"]) == (found[1]["q_pred"].iloc[-1], "uncertain", True)
    assert [answer.status_code for answer in refusals] == [422, 422, 422, 403]


def test_results_reach_a_live_job_over_http(jobs, expected, cli, tmp_path):
    file, port = jobs(), free_port()
    file.write_text(file.read_text().replace('table = "lab"', 'query = "SELECT * FROM lab LIMIT 250"'))
    insert(tmp_path / "plant.db", history=HISTORY[:3_000], lab=LAB)
    cli("live", "--jobs", file, "--once")
    with started([*SOFTGAUGE, "serve", "quality", "--port", port], os.environ):
        eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
        later = [{"Time": str(time), "Q": q} for time, q in [*LAB[250:].to_numpy(), ("2025-01-12 00:30", 20)]]
        for rows in (later, [{"time": "2025-01-12 00:30", "q": None}]):
            httpx.post(f"http://127.0.0.1:{port}/results", json=rows).raise_for_status()
        assert httpx.post(f"http://127.0.0.1:{port}/readings", json=[{}]).status_code == 409
        insert(tmp_path / "plant.db", history=HISTORY[3_000:])
        cli("live", "--jobs", file, "--once")
        assert httpx.get(f"http://127.0.0.1:{port}/estimate").json()["q_pred"] == written(tmp_path)["q_pred"].iloc[-1]
    assert_same(written(tmp_path), expected)


@pytest.mark.usefixtures("expected", "units")
@pytest.mark.parametrize(
    ("model", "line", "cells", "said"),
    [
        ("units", "A", {"Unit": "B"}, "A row is of unit 'B'"),
        ("units", "A", {"time": (datetime.now(UTC) + pd.Timedelta("8h")).isoformat()}, "yet to come"),
        ("quality", "A", {}, "has no group"),
    ],
)
def test_serve_keeps_out_rows_of_another_line_or_of_the_future(model, line, cells, said):
    desk = Desk(Champion(model))
    rows = [{"time": "2025-01-12 00:00", "feed": 1, "heat": 1, "idle": 1, "q": 20} | cells]
    with pytest.raises(InputError, match=said):
        desk.take_readings(rows, line)
    with pytest.raises(InputError, match=said):
        desk.take_results(rows, line, None)


def test_serve_sees_that_a_job_has_started_afresh_on_another_line(jobs, units, cli, tmp_path):
    insert(tmp_path / "plant.db", history=units[0], lab=units[1])
    desk = Desk(Champion("units"))
    for line in "AB":
        cli("live", "--jobs", jobs(recipe="units", line=line, write=[]), "--once")
        assert eventually(lambda line=line: desk.estimate(line, None))["unit"] == line
        job_stores()["q"].unlink()


def test_the_demo_shows_good_estimates_from_the_servers_nodes(tmp_path):
    environment = os.environ | {"SOFTGAUGE_HOME": str(tmp_path)}
    with started([*SOFTGAUGE, "demo", "--live"], environment, stdout=subprocess.PIPE) as process:
        assert any(" Good " in line for line in process.stdout)
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('process = { sql = "x", tabel = "t" }', "jobs.a.process: Unknown key 'tabel'. Did you mean 'table'?"),
        ('process = { table = "t" }', "Give one of sql, opcua and folder."),
        ('process = { folder = "x" }\nwrite = [{ folder = "x" }]', "another folder"),
        ('process = { folder = "x" }\nwrite = [{ sql = "d", table = "t" }, { sql = "d", table = "t" }]', "Two outputs"),
    ],
)
def test_a_wrong_job_is_refused(keys, said):
    with pytest.raises(InputError) as refusal:
        parse_toml(f'[jobs.a]\ndo = "live"\nrecipe = "q"\n{keys}', Jobs, "jobs.toml")
    assert said in str(refusal.value)
