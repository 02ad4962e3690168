"""Lags and demand features look only backwards."""

import numpy as np
import pandas as pd
import pytest
from helpers import fitted, plant, recipe_for

from softgauge import InputError
from softgauge.decisions.stock import StockPlanner
from softgauge.features.lags import LagFeatures
from softgauge.spares.demand import SIZE, history

TIMED = {"t": {"role": "time", "type": "number"}, "line": {"role": "series"}}
RULES = {"previous": {"model": "previous"}, "linear": {"model": "linear"}}


def lagged(rows=200, **lags):
    frame = plant(rows).assign(t=10.0 * np.arange(rows), line="A")
    frame["y"] = frame["y"].ewm(alpha=0.3).mean()
    return frame, {
        "columns": TIMED,
        "lags": {"targets": 3, "result_delay": 0} | lags,
        "split": {"kind": "time"},
        "candidates": RULES,
    }


@pytest.mark.parametrize("seed", range(8))
def test_lags_equal_a_plain_search(seed):
    random = np.random.default_rng(seed)
    delay = float(random.choice([0, 5, 25]))
    frame, fields = lagged(80, result_delay=delay, long_stop=60)
    frame = frame.assign(
        t=random.choice([5.0, 10, 20, 90], 80, p=[0.4, 0.4, 0.15, 0.05]).cumsum(), line=random.choice(["A", "B"], 80)
    )
    frame.loc[random.random(80) < 0.2, "y"] = np.nan
    frame = frame.sample(frac=1, random_state=seed, ignore_index=True)
    features, has_history = LagFeatures().derive(frame, recipe_for(frame, **fields), len(frame))
    for row in frame.itertuples():
        earlier = frame[(frame["line"] == row.line) & (frame["t"] < row.t)].dropna().sort_values("t", ascending=False)
        found, last = [], row.t
        for assay in earlier.itertuples():
            if last - assay.t > 60:
                break
            last = assay.t
            found += [assay.y] if assay.t + delay <= row.t else []
        expected = (found + found[-1:] * 3 + [np.nan] * 3)[:3]
        np.testing.assert_array_equal([features[f"y lag {k}"][row.Index] for k in (1, 2, 3)], expected)
        assert has_history[row.Index] == ((earlier["t"] + delay <= row.t).sum() >= 3)


def test_a_later_assay_never_changes_an_earlier_prediction():
    frame, fields = lagged()
    model = fitted(frame, **fields).model
    assert model.memory.winner == "linear"
    changed = frame.copy()
    changed.loc[150:, "y"], changed.loc[151:, "a"] = 99.0, -5.0
    before, after = model.predict(frame), model.predict(changed)
    pd.testing.assert_frame_equal(before[:151], after[:151])
    assert before["y_pred"][151] != after["y_pred"][151]


def test_pending_rows_follow_the_history_and_too_little_is_named():
    frame, fields = lagged()
    model, rows = fitted(frame, **fields).model, frame.tail(6).copy()
    rows.iloc[-2:, rows.columns.get_loc("y")] = np.nan
    answer = model.predict(rows)
    assert list(answer["y_pred"].notna()) == [False] * 3 + [True] * 3
    enough = pd.concat([frame[-14:-6], rows])  # the longer mean looks back over four times the lags
    assert model.predict(enough)["y_pred"].iloc[-2] == pytest.approx(model.predict(frame)["y_pred"].iloc[-2])
    with pytest.raises(InputError, match="history is too short: the lags need 3"):
        model.predict(rows.tail(4))


def intermittent(series, months, seed=0):
    random = np.random.default_rng(seed)
    orders = random.random((series, months)) < random.uniform(0.05, 0.6, (series, 1))
    return orders * (1.0 + random.poisson(random.lognormal(1, 1, (series, 1)), (series, months)))


def test_a_later_month_never_changes_an_earlier_feature():
    demand = intermittent(30, 40)
    for name, grid in history(demand[:, :25]).items():
        np.testing.assert_array_equal(grid, history(demand)[name][:, :26])


def test_the_intermittent_rules_give_their_textbook_values():
    past = history(np.array([[0, 4, 0, 0, 10, 0.0]]))
    forecast = {name: (grid * past[SIZE])[0, -1] for name, grid in past.items()}
    size, interval = 4 + 0.1 * (10 - 4), 2 + 0.1 * (3 - 2)
    assert forecast["Croston"] == pytest.approx(size / interval)
    assert forecast["SBA"] == pytest.approx(0.95 * size / interval)
    assert forecast["TSB"] == pytest.approx(size * 2 / 6)
    assert forecast["mean so far"] == pytest.approx(14 / 6)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_stock_levels_reach_the_service_level_on_simulated_parts(level):
    demand, lead_times = intermittent(1500, 54), np.arange(1500) % 6 + 1
    planner = StockPlanner(demand[:, :48], lead_times, level)
    needed = demand[:, 48:].cumsum(axis=1)[np.arange(1500), lead_times - 1]
    assert level - 0.015 < np.mean(needed <= planner.levels()) < level + 0.05
    assert planner.back_test().reached == pytest.approx(level, abs=0.05)
