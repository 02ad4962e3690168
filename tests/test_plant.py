"""A historian and a late laboratory, on a simulated plant whose true quality is known."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from plants import CUT, DELAY, plant

from softgauge import fit
from softgauge.report.drivers import drivers_section
from softgauge.schemas.errors import InputError

HISTORY, LAB, TRUTH = plant()
IS_LATER = (HISTORY["time"] >= CUT).to_numpy()


def trained(lab=LAB, history=HISTORY, **options):
    options = options if "recipe" in options else {"target": "q", "result_delay": DELAY} | options
    return fit(lab[lab["time"] < CUT], process=history[history["time"] < CUT], **options)


def replayed(model, lab=LAB, history=HISTORY):
    return model.predict(pd.concat([history, lab], ignore_index=True))[: len(history)]


def error(answer, rows=IS_LATER, truth=TRUTH):
    return np.sqrt(np.mean((answer["q_pred"] - truth)[rows] ** 2))


def delays(result):
    shown = drivers_section(result.model).tables[0].set_index("as this rises")["delay"]
    return pd.to_timedelta(shown) / pd.Timedelta(minutes=1)


def hours(first, last):
    return HISTORY["time"].between(CUT + pd.Timedelta(hours=first), CUT + pd.Timedelta(hours=last)).to_numpy()


@pytest.fixture(scope="module")
def result():
    return trained()


@pytest.fixture(scope="module")
def clean(result):
    return replayed(result.model)


def test_it_follows_the_truth_between_samples(result, clean):
    assert result.winner == "tracker"
    assert "less than PLS with a filtered bias" in str(result.verdict)
    assert error(clean) < 0.15  # the laboratory's own noise
    assert (clean["status"][IS_LATER] == "good").mean() > 0.95
    assert (clean["q_lo"].le(TRUTH) & clean["q_hi"].ge(TRUTH))[IS_LATER].mean() > 0.9


def test_the_report_names_the_delay(result):
    assert delays(result)["feed"] == pytest.approx(60, abs=5)
    assert delays(result)["heat"] == pytest.approx(0, abs=5)
    page = result.page().html()
    assert all(
        title in page for title in ("q after a step", "q through time", "correction", "error by the last result")
    )


def test_a_stated_delay_is_kept(result):
    recipe = tomllib.loads(result.recipe)
    recipe["columns"]["feed"] = {"delay": 65, "window": 30}
    del recipe["candidates"]["pls-bias"]
    assert delays(trained(recipe=recipe))["feed"] == pytest.approx(65 + 30 / 2, abs=5)  # to the window's middle


@pytest.mark.parametrize("candidate", ["tracker", "pls-bias"])
def test_training_scores_the_replay_that_predict_runs(result, candidate):
    tuned = result.evaluation.tuned[0][candidate]
    answer = replace(result.model, predictor=tuned.predictor).predict(pd.concat([LAB, HISTORY], ignore_index=True))
    scored = answer[: len(LAB)][LAB["time"].isin(result.held_out["time"])]
    assert scored["q_pred"].to_numpy() == pytest.approx(tuned.tested[:, 0], abs=1e-9)


@pytest.mark.parametrize("candidate", ["tracker", "pls-bias"])
@pytest.mark.parametrize("seed", range(4))
def test_nothing_later_changes_an_estimate(result, candidate, seed):
    model = replace(result.model, predictor=result.evaluation.tuned[0][candidate].predictor)
    random = np.random.default_rng(seed)
    moment = HISTORY["time"][random.integers(300, len(HISTORY) - 100)]
    history, lab = HISTORY.copy(), LAB.copy()
    history.loc[history["time"] > moment, ["feed", "heat", "idle"]] = random.choice([np.nan, 0, 50])
    is_out = lab["time"] + pd.Timedelta(minutes=DELAY) > moment
    lab.loc[is_out, "q"] = random.normal(25, 3, is_out.sum())
    before, after = (replayed(model, *tables)[HISTORY["time"] <= moment] for tables in ((), (lab, history)))
    pd.testing.assert_frame_equal(before, after, rtol=1e-9)
    assert not np.allclose(replayed(model, lab)["q_pred"], replayed(model)["q_pred"])


def test_slipped_decimal_points_are_held_back(clean):
    lab = LAB.copy()
    lab.loc[7::30, "q"] *= np.resize([10, 0.1], len(lab[7::30]))
    answer = replayed(trained(lab).model, lab)
    assert error(answer) < 1.05 * error(clean)
    held = answer[IS_LATER & answer["note"].str.contains("implausible")]
    assert set(held["status"]) == {"uncertain"}


def test_a_true_step_is_followed(result):
    step = 6 * (HISTORY["time"] >= CUT + pd.Timedelta(hours=10))
    answer = replayed(result.model, LAB.assign(q=LAB["q"] + step[24::12].to_numpy()))
    assert error(answer, hours(13, 30), TRUTH + step) < 0.4


def test_a_silent_laboratory_widens_the_interval_and_ends_in_uncertain(result, clean):
    answer = replayed(result.model, LAB[LAB["time"] < CUT + pd.Timedelta(hours=10)])
    late = answer[hours(40, 44)]
    assert set(late["status"]) == {"uncertain"}
    assert late["note"].str.contains("no result of q for unusually long").all()
    assert (late["q_hi"] - late["q_lo"]).mean() > 1.3 * (clean["q_hi"] - clean["q_lo"])[hours(40, 44)].mean()


def test_it_goes_on_from_its_training_without_the_earlier_results(result, clean):
    answer = replayed(result.model, LAB[LAB["time"] >= CUT - pd.Timedelta(hours=2)])
    assert answer["q_pred"][IS_LATER].to_numpy() == pytest.approx(clean["q_pred"][IS_LATER].to_numpy())


def test_a_history_shorter_than_the_delay_is_not_good(result):
    rows = hours(0, 2)
    status = replayed(result.model, LAB[LAB["time"] < CUT + pd.Timedelta(hours=2)], HISTORY[rows])["status"]
    assert "good" not in set(status[:11])
    assert set(status[16:]) == {"good"}


def test_a_gap_in_the_history_is_bad_and_then_heals(result):
    history = HISTORY.copy()
    history.loc[hours(10, 20), ["feed", "heat", "idle"]] = np.nan
    answer = replayed(result.model, history=history)
    assert set(answer["status"][hours(12, 20)]) == {"bad"}
    assert (answer["q_lo"].le(TRUTH) & answer["q_hi"].ge(TRUTH))[hours(10, 20)].mean() > 0.7
    assert error(answer, hours(24, 60)) < 0.2


def test_stops_are_bad_and_teach_nothing():
    history, is_stopped = HISTORY.copy(), hours(-150, -130) | hours(-30, -20) | hours(30, 45)
    history[["feed", "heat", "idle"]] = (history[["feed", "heat", "idle"]] + 30).mul(~is_stopped, axis=0)
    lab = LAB.assign(q=LAB["q"] * ~is_stopped[24::12])
    answer = replayed(trained(lab, history).model, lab, history)
    assert set(answer["status"][is_stopped]) == {"bad"}
    assert error(answer, IS_LATER & ~hours(30, 47)) < 0.2


def test_a_target_that_never_moves():
    lab = LAB.assign(q=3.3)
    assert replayed(trained(lab).model, lab)["q_pred"][IS_LATER].to_numpy() == pytest.approx(3.3)


def test_reporting_times_decide_when_a_result_counts():
    lab = LAB.assign(back=LAB["time"] + pd.to_timedelta(np.resize([20, 200, 50], len(LAB)), "min"))
    model, row = trained(lab, result_delay=None, reported="back").model, 250
    changed = lab.assign(q=lab["q"] + 0.3 * (lab.index == row))
    differs = ~np.isclose(replayed(model, lab)["q_pred"], replayed(model, changed)["q_pred"], rtol=1e-9)
    assert HISTORY["time"][differs].min() == lab["time"][row] + pd.Timedelta(minutes=200)


def test_two_lines_and_a_target_that_is_sampled_at_other_times():
    other, other_lab, truth = plant(seed=1)
    history = pd.concat([HISTORY.assign(line="A"), other.assign(line="B")], ignore_index=True)
    second = history[30::36][["time", "line"]].assign(r=5 + history["heat"][30::36])
    second["r"] += np.random.default_rng(2).normal(0, 0.1, len(second))
    lab = pd.concat([LAB.assign(line="A"), other_lab.assign(line="B", q=other_lab["q"] + 3), second], ignore_index=True)
    answer = replayed(trained(lab, history, target=["q", "r"], group="line").model, lab, history)
    is_later = np.tile(IS_LATER, 2)
    assert error(answer, is_later, np.append(TRUTH, truth + 3)) < 0.2
    assert np.abs(answer["r_pred"] - 5 - history["heat"])[is_later].mean() < 0.08


def test_one_table_without_a_clock_uses_the_same_engine(result):
    table = HISTORY.merge(LAB, how="left").drop(columns="time")
    recipe = tomllib.loads(result.recipe)
    del recipe["join"], recipe["columns"]["time"]
    model = fit(table[~IS_LATER], recipe=recipe | {"lags": {"targets": 1, "result_delay": 9}}).model
    answer = model.predict(table[IS_LATER])
    assert np.sqrt(np.mean((answer["q_pred"] - TRUTH[IS_LATER])[50:] ** 2)) < 0.2


def test_no_skill_is_claimed_for_a_random_walk():
    walk = LAB.assign(q=50 + np.random.default_rng(0).normal(size=len(LAB)).cumsum())
    assert str(trained(walk).verdict).startswith("No model helps")


def test_a_tracker_takes_no_grid(result):
    recipe = tomllib.loads(result.recipe)
    recipe["candidates"]["tracker"]["grid"] = {"C": [1]}
    with pytest.raises(InputError, match="finds its own settings"):
        trained(recipe=recipe)


@pytest.mark.usefixtures("prefect_server")
def test_the_commands_give_the_same_estimates(cli, clean, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"history": HISTORY, "lab": LAB}.items():
        table.to_csv(f"{name}.csv", index=False)
        table[table["time"] < CUT].to_csv(f"early-{name}.csv", index=False)
    early = "early-lab.csv", "--with", "process=early-history.csv"
    cli("init", *early, "--name", "followed", "--target", "q", "--result-delay", DELAY, "-o", "q.toml")
    cli("train", "q.toml", *early)
    cli("predict", "followed", "history.csv", "--with", "lab=lab.csv", "-o", "rows.csv")
    cli("predict", "followed", "lab.csv", "--with", "process=history.csv", "-o", "samples.csv")
    rows, samples = pd.read_csv("rows.csv"), pd.read_csv("samples.csv")
    assert rows["q_pred"].to_numpy() == pytest.approx(clean["q_pred"].to_numpy(), abs=1e-3)
    assert samples["q_pred"].tolist() == pytest.approx(rows["q_pred"][24::12].tolist())
    [errors] = cli("monitor", "followed", "lab.csv", "--with", "process=history.csv", "--json")["errors"]
    assert errors["rmse"] == pytest.approx(
        np.sqrt(np.mean((samples["q_pred"] - LAB["q"])[LAB["time"] >= CUT] ** 2)), 1e-3
    )
    cli("trend", "followed", "history.csv", "--with", "lab=lab.csv", "-o", "trend.html")
    assert "that neither saw" in " ".join(cli("train", "q.toml", "lab.csv", "--with", "process=history.csv").split())
