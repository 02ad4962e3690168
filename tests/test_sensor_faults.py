"""Failed sensors: the status, the note, the interval and the alarm."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, drafted, fitted, plant, settled

from softgauge import read_table
from softgauge.evaluation.monitoring import assess
from softgauge.pipeline.predicting import predictions
from softgauge.tables import text
from softgauge.tables.source import Files

SCORES = FAULTS / "scores"
DEAD, FROZEN = (pd.read_csv(SCORES / f"{name}-sensor.csv", parse_dates=["time"]) for name in ("dead", "frozen"))


@pytest.fixture(scope="module")
def model():
    return drafted(SCORES / "healthy.csv").model


def covered(answer, y):
    return y.between(answer["y_lo"], answer["y_hi"]).mean()


def test_healthy_rows_are_good(model):
    assert (model.predict(read_table(SCORES / "healthy.csv"))["status"] == "good").mean() > 0.98


def test_a_dead_sensor_widens_the_interval_and_raises_an_alarm_before_any_assay(model):
    answer = model.predict(DEAD)
    assert 0.85 <= covered(answer, DEAD["y"]) <= 0.97 and set(answer["status"]) == {"bad"}
    rows = DEAD.assign(temp=np.nan).drop(columns="y")
    assert assess(model, rows).alarms == ["The sensor 'temp' is dead in 100 of 100 new rows."]


def test_a_frozen_sensor_is_named_and_treated_as_missing(model):
    answer, dead = model.predict(FROZEN)[3:], model.predict(DEAD)[3:]
    assert answer["note"].str.startswith("temp is frozen at 161.234").all()
    pd.testing.assert_frame_equal(answer.drop(columns="note"), dead.drop(columns="note"))
    assert assess(model, FROZEN).alarms == ["The sensor 'temp' is frozen in 97 of 100 new rows."]


def test_a_sensor_stays_frozen_across_the_chunks_of_a_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 1024)
    chunks = list(predictions(model, Files(settled(tmp_path / "frozen.csv", FROZEN))))
    assert len(chunks) > 3 and list(pd.concat(chunks)["status"]) == ["good"] * 3 + ["bad"] * 97


def test_the_interval_widens_by_what_the_missing_inputs_were_worth():
    """y is 2a - b with a noise of 0.3. Its twin stands in for a, until both have gone."""
    model = fitted(plant(3000).eval("twin = a + c / 50")).model
    rows = pd.DataFrame([{"a": 0.0, "b": 0.0, "c": 0.0, "twin": 0.0}] * 3)
    rows.loc[1, "b"], rows.loc[2, ["a", "twin"]] = np.nan, np.nan
    answer = model.predict(rows)
    assert list(answer.eval("y_hi - y_pred")) == pytest.approx(1.645 * np.hypot(0.3, [0, 1.15, 2.3]), rel=0.15)
    alone = model.predict(rows[:1].assign(twin=np.nan)).iloc[0]
    assert alone["y_hi"] - alone["y_pred"] < 0.56 and alone["status"] == "uncertain"


def smooth(rows=400):
    """Tags that move slowly, a set point that hardly ever does, and a valve that is often shut."""
    hours, frame = np.arange(rows), plant(rows)
    tags = {"a": 50 + 10 * np.sin(hours / 30) + frame["a"] / 10, "set": 5.0 + (hours > 90)}
    tags["valve"] = (np.sin(hours / 11) + frame["c"] / 20).clip(lower=0)
    return frame.assign(**tags, time=pd.date_range("2024-01-01", periods=rows, freq="h")).eval("y = a + b + c")


@pytest.fixture(scope="module")
def steady():
    return fitted(smooth(), columns={"time": {"role": "time"}}).model


def test_a_set_point_and_a_shut_valve_are_not_frozen(steady):
    assert not steady.sensor_faults(smooth().assign(valve=0.0, set=6.0)).any(axis=None)


def test_a_spike_within_the_range_is_named_and_passed_over(steady):
    frame = smooth()
    frame.loc[140, "a"] += 15
    answer = steady.predict(frame)
    assert list(answer.index[answer["note"].str.contains("a is spiking")]) == [140]
    assert answer["status"][140] != "good" and answer["y_lo"][140] < frame["y"][140] + 15


def test_a_reading_far_out_of_range_does_not_carry_the_estimate_off(model):
    answer = model.predict(FROZEN[:1].assign(temp=0.0)).iloc[0]
    assert "temp is unusual, out of range at 0" in answer["note"] and not answer["in_domain"]
    assert answer["y_pred"] == pytest.approx(model.predict(DEAD[:1])["y_pred"][0])


def test_a_what_if_holds_inputs_still_without_freezing_them(model):
    rows = FROZEN.loc[[0] * 30].assign(flow=np.linspace(50, 60, 30))
    assert set(model.predict(rows)["status"]) == set(model.predict(rows.drop(columns="time"))["status"]) == {"good"}


def test_a_tag_that_is_often_blank_is_dead_only_once_it_stays_so():
    frame = plant().assign(c=lambda f: f["c"][::2])
    faults = fitted(frame).model.sensor_faults(pd.concat([frame[:11], frame[:6].assign(c=np.nan)]))
    assert list(faults["c"] > 0) == [False] * 14 + [True] * 3


@pytest.mark.parametrize("seed", range(4))
def test_later_rows_never_change_a_status(steady, seed):
    random, frame = np.random.default_rng(seed), smooth()
    frame.loc[random.integers(400, size=20), "a"] += 20
    frame.loc[100:130, "b"], cut = 0.5, random.integers(100, 110)
    pd.testing.assert_frame_equal(steady.predict(frame[:cut]), steady.predict(frame)[:cut])
