"""Live jobs: exactness through kills, a hundred sensors on one core, and memory over a year."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import tomlkit
from scipy.signal import lfilter

import softgauge
from benchmarks.measure import SOFTGAUGE, Setting, environment, markdown, timed, tree_megabytes
from softgauge.links.contract import Batch
from softgauge.live.gauge import Gauge
from softgauge.live.setting import Setting as InPlant
from softgauge.live.store import Result, Store
from softgauge.tracking.registry import crown, find_version
from softgauge.tracking.store import client

PLANT, KILLS, OUTAGES = "pipeline", 20, 5
SENSORS, TAGS, SECONDS, GAP = 100, 50, 150, 60
TRAINED, YEAR = 500 * GAP, 525_600
METHOD = f"""## Live

The plant `{PLANT}` is trained before its cut and then fed into SQLite in pieces, while `softgauge live` is killed
{KILLS} times at random and its source is taken away {OUTAGES} times. The output table is compared with `predict`.

The rest is simulated. Each sensor has {TAGS} tags, a result every {GAP} rows and a full memory of results. {SENSORS} of
them, each with its own copy of the model, run in one `softgauge live` that is held to one core. For {SECONDS} seconds
they read a row a second from SQLite and write to SQLite, and all get their results in the same second. The delay runs
from a row's time until its estimate is kept, and includes the wait for the next cycle. The year has a row a minute.
"""


def run(setting: Setting) -> str:
    os.environ["SOFTGAUGE_HOME"] = str(setting.scratch / "home")
    figures = kills(setting) | hundred_sensors(setting) | steps_and_year(setting)
    return f"{METHOD}\n{markdown([{'measure': name, 'value': value} for name, value in figures.items()])}"


def kills(setting: Setting) -> dict[str, object]:
    folder, scratch, random = setting.data / "plants" / PLANT, setting.scratch, np.random.default_rng(0)
    peers = pd.read_csv(folder.parent / "peers.csv").query("plant == @PLANT")
    history, lab = (pd.read_csv(folder / f"{name}.csv") for name in ("history", "lab"))
    (cut, delay), source = peers[["cut", "result_delay"]].iloc[0], scratch / "kills.db"
    known, later = history[history["time"] < cut], history[history["time"] >= cut]
    softgauge.fit(lab[lab["time"] < cut], process=known, target=peers["target"], result_delay=delay).register(PLANT)
    both = folder / "history.csv", "--with", f"lab={folder / 'lab.csv'}"
    setting.run("predict", PLANT, *both, "-o", scratch / "predicted.parquet")
    jobs = _jobs_file(scratch / "kills.toml", {PLANT: 0.02}, source)
    _insert(source, history=known, lab=lab[lab["time"] < cut])
    for kill, life in enumerate(np.array_split(np.arange(len(later)), KILLS)):
        with _live(setting, jobs) as process:
            next(line for line in process.stderr if "is running" in line)
            for number, piece in enumerate(later.iloc[rows] for rows in np.array_split(life, 10)):
                _insert(source, lab=lab[lab["time"].between(*piece["time"].iloc[[0, -1]])], history=piece)
                if number == 4 and kill % (KILLS // OUTAGES) == 0:
                    source.rename(away := scratch / "away.db")
                    time.sleep(0.5)
                    away.rename(source)
                time.sleep(random.uniform(0, 0.1))
            process.kill()
    setting.run("live", "--jobs", jobs, "--once")
    with closing(sqlite3.connect(scratch / "out.db")) as database:
        found = pd.read_sql(f"SELECT * FROM {PLANT} ORDER BY rowid", database)
    expected = pd.read_parquet(scratch / "predicted.parquet")[len(known) :].reset_index(drop=True)
    numbers, marks = expected.select_dtypes("float").columns, ["status", "note"]
    return {
        "Estimates written, of those due": f"{len(found):,} of {len(expected):,}",
        "With another time, status or note than `predict`'s": int(
            ((found[marks] != expected[marks]).any(axis=1) | (found["time"].str[:19] != expected["time"])).sum()
        ),
        "Largest difference from `predict`": f"{(found[numbers] - expected[numbers]).abs().max().max():.0e}",
    }


def hundred_sensors(setting: Setting) -> dict[str, object]:
    start = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
    history, lab = simulated(TRAINED + 3_600, start - pd.Timedelta(seconds=TRAINED), "s")
    _fitted(history, lab, 0.5).register("sensor")
    for name in (names := [f"sensor{number}" for number in range(SENSORS)]):
        client().create_registered_model(name)
        crown(name, int(client().create_model_version(name, find_version("sensor").source).version))
    source = setting.scratch / "sensors.db"
    jobs, fed, peak = _jobs_file(setting.scratch / "sensors.toml", dict.fromkeys(names, 1), source), start, 0.0
    _insert(source, history=history[history["time"] <= fed].tail(6_000), lab=lab[lab["time"] <= fed])
    stores, measured_from = [setting.scratch / "home" / "live" / f"{name}.db" for name in names], None
    with _live(setting, jobs, stderr=subprocess.DEVNULL) as process:
        (live := psutil.Process(process.pid)).cpu_affinity([0])
        while not measured_from or fed < measured_from + pd.Timedelta(seconds=SECONDS):
            time.sleep(1 - time.time() % 1)
            before, fed = fed, pd.Timestamp.now("UTC").tz_localize(None).floor("s")
            _insert(
                source,
                **{n: t[t["time"].between(before, fed, "right")] for n, t in [("lab", lab), ("history", history)]},
            )
            peak = max(peak, tree_megabytes(process.pid))
            if not measured_from and all(len(_delays(store, fed - pd.Timedelta("3s"))) for store in stores):
                measured_from, busy = fed, sum(live.cpu_times()[:2])
        busy, megabytes = sum(live.cpu_times()[:2]) - busy, tree_megabytes(process.pid)
        time.sleep(2)
        process.terminate()
    delays = np.concatenate([_delays(store, measured_from) for store in stores])
    return {
        f"{SENSORS} sensors: estimates, of those due": f"{len(delays):,} of {SENSORS * SECONDS:,}",
        f"{SENSORS} sensors: share of the core": f"{busy / SECONDS:.0%}",
        f"{SENSORS} sensors: delay, median, 99th percentile and most, s": ", ".join(
            f"{value:.2f}" for value in np.quantile(delays, [0.5, 0.99, 1])
        ),
        f"{SENSORS} sensors: MB at the end, and at most": f"{megabytes:,.0f}, {peak:,.0f}",
    }


def steps_and_year(setting: Setting) -> dict[str, object]:
    history, lab = simulated(TRAINED + YEAR, pd.Timestamp("2020-01-01"), "min")
    plant = InPlant(1, "year", model := _fitted(history, lab, 30).model, "UTC")
    gauge, times = Gauge(Store(setting.scratch / "year.db"), plant, plant.training_end, 30), history["time"].to_numpy()
    cells, results, seconds, memory = (
        {name: history[name].to_numpy() for name in plant.inputs},
        lab["q"].to_numpy(),
        [],
        [],
    )

    def batch(start: int, end: int) -> Batch:
        return Batch(times[start:end], {name: own[start:end].tolist() for name, own in cells.items()})

    for start in range(0, len(times), GAP):
        gauge.store.put_results([Result(int(times[start].astype(int)), "q", 0, results[start // GAP], None)], False)
        if TRAINED <= start < TRAINED + 20 * GAP:
            course = gauge.caught_up()
            rows = [batch(at, at + 1) for at in range(start, start + GAP)]
            seconds += [timed(course.step, row.times, row.cells)[0] for row in rows]
            gauge.store.add(times[start : start + GAP].astype(int).tolist(), batch(start, start + GAP).cells, {})
        else:
            gauge.take(batch(start, start + GAP))
        if start % (YEAR // 12) == 0 and start > TRAINED:
            gauge.forget(gauge.last)
            memory.append(tree_megabytes(os.getpid()))
    resent = pd.concat([history[TRAINED - 1_300 : TRAINED + 1], lab[:501].tail(20)])
    stateless = np.median([timed(model.predict, resent)[0] for _ in range(5)])
    return {
        "One step, median and mean, ms": f"{1000 * np.median(seconds):.2f}, {1000 * np.mean(seconds):.2f}",
        "`predict` on the history that it needs, as a multiple of that": f"{stateless / np.median(seconds):.0f}",
        "Growth of memory from the first month of a year to the last, MB": f"{memory[-1] - memory[0]:.1f}",
    }


def simulated(rows: int, start: pd.Timestamp, step: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    random, times = np.random.default_rng(0), pd.date_range(start, periods=rows, freq=step, unit="us")
    tags = 50 + lfilter([0.1], [1, -0.995], random.normal(size=(TAGS, rows)))
    quality = np.roll(tags[3], 90) + np.roll(tags[40], 20) ** 2 / 200 + random.normal(0, 0.1, rows)
    history = pd.DataFrame(tags.T.round(3)).add_prefix("tag").assign(time=times)
    return history, pd.DataFrame({"time": times, "q": quality})[::GAP]


def _fitted(history: pd.DataFrame, lab: pd.DataFrame, delay: float) -> "softgauge.FitResult":
    return softgauge.fit(lab[lab.index < TRAINED], process=history[:TRAINED], target="q", result_delay=delay)


def _jobs_file(path: Path, cycles: dict[str, float], source: Path) -> Path:
    def job(name: str, every: float) -> dict:
        links = {
            key: {"sql": f"sqlite:///{source}", "table": table}
            for key, table in [("process", "history"), ("lab", "lab")]
        }
        write = [{"sql": "sqlite:///out.db", "table": name}]
        return {"do": "live", "recipe": name, "timezone": "UTC", "every": every, "write": write} | links

    path.write_text(tomlkit.dumps({"jobs": {name: job(name, every) for name, every in cycles.items()}}))
    return path


def _live(setting: Setting, jobs: Path, stderr: int = subprocess.PIPE) -> subprocess.Popen:
    command = [*SOFTGAUGE, "live", "--jobs", jobs]
    return subprocess.Popen(command, env=environment(setting.scratch / "home"), stderr=stderr, text=True)


def _insert(path: Path, **tables: pd.DataFrame) -> None:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        for name, rows in tables.items():
            rows.to_sql(name, database, if_exists="append", index=False)
            database.execute(f"CREATE INDEX IF NOT EXISTS {name}_time ON {name} (time)")


def _delays(store: Path, after: pd.Timestamp) -> list[float]:
    if not store.exists():
        return []
    with closing(Store(store)) as kept:
        return [(kept.latest(utc)[1] - utc) / 1e6 for utc in kept.estimates(after.value // 1000)]
