"""Rows that come a few at a time get what `predict` gives from all that had come in by then."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from plants import CUT, DELAY, assert_same, plant, predicted

from softgauge import fit
from softgauge.links.contract import Batch
from softgauge.live.gauge import Gauge
from softgauge.live.setting import Setting
from softgauge.live.store import Result, Store

HISTORY, LAB, _ = plant(days=20)
HISTORY[["feed", "heat", "idle"]] += 50
FIRST = int((HISTORY["time"] < CUT).sum())


def utc(times):
    return np.asarray(times, "datetime64[us]").astype(np.int64)


@pytest.fixture(scope="module")
def draft():
    return fit(LAB[LAB["time"] < CUT], process=HISTORY[:FIRST], target="q", result_delay=DELAY)


def model_of(draft, kind, **changes):
    recipe = tomllib.loads(draft.recipe) | changes
    recipe["candidates"] = {"naive": {"model": "mean"}, kind: {"model": kind}}
    result = fit(LAB[LAB["time"] < CUT], process=HISTORY[:FIRST], recipe=recipe)
    assert result.winner == kind
    return result.model


def faulty(seed):
    """With a frozen tag, spikes, words, a tag that is dead for days, a stop, blank rows and a pause."""
    random, history = np.random.default_rng(seed), HISTORY.astype({"idle": object})
    frozen, dead, stop, blank, pause = FIRST + random.integers(0, 2_000, 5)
    history.loc[frozen : frozen + 60, "heat"] = history.loc[frozen, "heat"]
    history.loc[random.choice(history.index[FIRST:], 9), "heat"] += 4
    history.loc[random.choice(history.index[FIRST:], 9), "idle"] = "Bad"
    history.loc[dead : dead + 900, "feed"] = np.nan
    history.loc[stop : stop + 40, ["feed", "heat", "idle"]] = 0.1
    history.loc[blank : blank + 8, ["feed", "heat", "idle"]] = np.nan
    return history.drop(index=range(pause, pause + 50)).reset_index(drop=True)


class Rig:
    def __init__(self, model, folder, keep_days=365):
        self.setting, self.store, self.keep_days = Setting(1, "one", model, "UTC"), Store(folder / "x.db"), keep_days
        self.restart()

    def restart(self):
        self.gauge = Gauge(self.store, self.setting, self.setting.training_end, self.keep_days)

    def enter(self, lab):
        results = zip(utc(lab["time"]).tolist(), lab["q"], strict=True)
        self.store.put_results([Result(at, "q", 0, None if np.isnan(q) else q, None) for at, q in results], True)

    def take(self, rows):
        self.gauge.take(Batch(rows["time"].to_numpy("datetime64[us]"), rows.drop(columns="time").to_dict("list")))
        times = utc(rows["time"])
        return pd.DataFrame(self.store.estimates(int(times[0]) - 1, int(times[-1])).values())

    def feed(self, history, seed):
        random, at, parts = np.random.default_rng(seed), FIRST, []
        self.take(history[:FIRST])
        while at < len(history):
            parts.append(self.take(history[at : (at := at + random.choice([1, 1, 1, 2, 7, 60, 300]))]))
            if random.random() < 0.2:
                self.restart()
        return pd.concat(parts).astype(dict.fromkeys(["q_pred", "q_lo", "q_hi"], float))


@pytest.mark.parametrize("seed", range(3))
def test_pieces_and_restarts_give_predicts_estimates_through_faults(draft, seed, tmp_path):
    history, rig = faulty(seed), Rig(draft.model, tmp_path)
    rig.enter(LAB)
    found, expected = rig.feed(history, seed), predicted(draft.model, history, LAB)[FIRST:]
    assert_same(found, expected)
    assert set(found["status"]) == {"good", "uncertain", "bad"}


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("pls-bias", {}),
        ("linear", {"lags": {"targets": 2, "inputs": 1, "result_delay": DELAY}}),
        ("linear", {"lags": {"targets": 2}}),
        ("tracker", {"lags": {"targets": 3}, "targets": {"q": {"trend": ["falling", "rising"], "reference": "heat"}}}),
    ],
    ids=["pls", "lags", "no delay", "trend and reference"],
)
def test_other_models_do_too(draft, kind, changes, tmp_path):
    rig = Rig(model := model_of(draft, kind, **changes), tmp_path)
    rig.enter(LAB)
    assert_same(rig.feed(HISTORY[:4_000], 0), predicted(model, HISTORY[:4_000], LAB)[FIRST:])


def test_late_corrected_and_withdrawn_results_count_as_they_now_stand(draft, tmp_path):
    random, rig, lab = np.random.default_rng(0), Rig(draft.model, tmp_path), LAB.copy()
    lab.loc[lab["time"] >= CUT, "q"] = np.nan
    rig.enter(lab)
    rig.take(HISTORY[:FIRST])
    for end in range(FIRST + 200, len(HISTORY), 200):
        sampled = LAB.index[LAB["time"].between(CUT, HISTORY["time"][end - 200])]
        changed = [*sampled[-16:], *random.choice(sampled, 2)]
        lab.loc[changed, "q"] = LAB["q"][changed] + random.choice([0, 0, 0, 0.5, np.nan], len(changed))
        rig.enter(lab.loc[changed])
        assert_same(rig.take(HISTORY[end - 200 : end]), predicted(draft.model, HISTORY[:end], lab)[end - 200 :])


def test_a_result_that_comes_sooner_than_expected_counts_at_once(draft, tmp_path):
    shift = pd.Timestamp.now("UTC").tz_localize(None).floor("s") - HISTORY["time"][FIRST + 1] - pd.Timedelta("1min")
    history, rig = HISTORY.assign(time=HISTORY["time"] + shift), Rig(draft.model, tmp_path)
    rig.enter(LAB.assign(time=LAB["time"] + shift)[LAB["time"] < CUT])
    rig.take(history[: FIRST + 2])
    expected = predicted(draft.model, history[: FIRST + 3], LAB.assign(time=LAB["time"] + shift)[LAB["time"] < CUT])
    rig.enter(pd.DataFrame({"time": [history["time"][FIRST]], "q": [expected["q_pred"][FIRST] + 0.4]}))
    assert 0.03 < rig.take(history[FIRST + 2 : FIRST + 3])["q_pred"][0] - expected["q_pred"].iloc[-1] < 0.4


def test_what_is_older_than_the_kept_days_is_dropped_and_not_missed(draft, tmp_path):
    rig = Rig(draft.model, tmp_path, keep_days=2)
    rig.enter(LAB)
    for start in range(0, 5_000, 50):
        rig.take(HISTORY[start : start + 50])
    rig.gauge.forget(rig.gauge.last)
    assert len(rig.store.estimates(0)) == 2 * 288 + 1
    rig.restart()
    assert_same(rig.take(HISTORY[5_000:]), predicted(draft.model, HISTORY, LAB)[5_000:])


def test_a_damaged_checkpoint_costs_only_time(draft, tmp_path):
    rig = Rig(draft.model, tmp_path)
    rig.enter(LAB)
    rig.take(HISTORY[:4_000])
    rig.store.put_checkpoint(10**9, rig.gauge.last, "one", b"damaged", 8)
    rig.restart()
    assert_same(rig.take(HISTORY[4_000:]), predicted(draft.model, HISTORY, LAB)[4_000:])


def test_a_row_of_a_log_without_a_reading_is_bad(draft):
    history = HISTORY.astype(dict.fromkeys(["feed", "heat", "idle"], object))
    history.iloc[3_000, 1:] = "Bad"
    assert predicted(draft.model, history, LAB)["status"][2_999:3_001].tolist() == ["good", "bad"]
