"""A simulated plant whose true quality is known, and ways to run live jobs on it."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from softgauge.pipeline.predicting import predictions
from softgauge.tables.frames import Frames

START, CUT, DELAY = pd.Timestamp("2025-01-01"), pd.Timestamp("2025-01-11"), 45


def plant(seed=0, days=14):
    """Rows every 5 minutes and samples every hour. `feed` acts after 60 minutes, and an unseen cause drifts."""
    random, rows = np.random.default_rng(seed), 288 * days
    feed, heat, idle = lfilter([0.3], [1, -0.95], random.normal(size=(3, rows)))
    truth = 20 + 2 * np.roll(feed, 12) + heat + 0.02 * random.normal(size=rows).cumsum()
    history = pd.DataFrame(
        {"time": pd.date_range(START, periods=rows, freq="5min"), "feed": feed, "heat": heat, "idle": idle}
    )
    lab = history[["time"]].assign(q=truth + 0.15 * random.normal(size=rows))[24::12]
    return history, lab.reset_index(drop=True), truth


def predicted(model, history, lab):
    """What `predict NAME history --with lab=…` writes."""
    answers = pd.concat(predictions(model, Frames(history, {"lab": lab}))).reset_index(drop=True)
    return answers.assign(time=pd.to_datetime(answers["time"]))


def assert_same(found, expected):
    names = [name for name in expected if name in found]
    assert {"status", "note", "in_domain"} <= set(names)
    found = found[names].fillna({"note": ""}).astype({"in_domain": bool}).reset_index(drop=True)
    found = found.assign(time=pd.to_datetime(found["time"])) if "time" in found else found
    pd.testing.assert_frame_equal(found, expected[names].reset_index(drop=True), check_dtype=False, atol=1e-7, rtol=0)


def insert(path, **tables):
    with closing(sqlite3.connect(path, timeout=60)) as database:
        for name, rows in tables.items():
            rows.to_sql(name, database, if_exists="append", index=False)


def query(path, statement):
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        return pd.read_sql(statement, database) if statement.startswith("SELECT") else database.execute(statement)
