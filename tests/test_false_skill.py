"""Tables on which a careless split finds skill that is not there. The recipes are drafted, and left unedited."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, drafted, fitted, plant

from softgauge import fit, read_table
from softgauge.simulators import noise

SCORES = FAULTS / "scores"


def said(result):
    return " ".join(result.overview().sections[0].sentences)


@pytest.mark.parametrize(
    ("file", "options", "sentence"),
    [
        ("repeats.csv", {}, "200 rows are repeats of 50 samples"),
        ("walk.csv", {}, "plainly follow each other"),
        ("walk-timed.csv", {}, "the latest level known at training"),
        ("held-value.csv", {}, "only its 20 true results count"),
        ("held-value.csv", {"time": "Time"}, "only its 20 true results count"),
        ("shutdown.csv", {}, "In 24 rows the plant stood still"),
    ],
)
def test_no_model_helps_on_noise(file, options, sentence):
    result = drafted(SCORES / file, every_candidate=True, **options)
    assert str(result.verdict).startswith("No model helps") and result.model.memory.winner == result.baseline
    assert sentence in said(result)


@pytest.mark.parametrize("kind", noise.KINDS)
def test_a_real_signal_is_found_where_noise_is_not(kind):
    alone, signal = (drafted(noise.simulate(kind, strength, seed=1000)) for strength in (0, 3))
    assert (alone.winner, signal.winner) == (alone.baseline, "linear")


def test_repeats_get_an_interval_that_covers_new_samples():
    answer = drafted(SCORES / "repeats.csv").model.predict(plant().assign(d=0.0)).iloc[0]
    assert answer["y_hi"] - answer["y_lo"] == pytest.approx(
        2 * 1.645 * read_table(SCORES / "repeats.csv")["y"].std(), rel=0.3
    )


def test_near_repeats_stay_together_without_their_lot_number():
    frame = noise.simulate("lots", 0, seed=0).reset_index(drop=True)
    [fold] = drafted(frame.drop(columns="ticket")).evaluation.folds
    assert not set(frame["ticket"][fold.train]) & set(frame["ticket"][fold.test])


def test_a_design_of_few_settings_is_no_set_of_repeats():
    frame = plant().assign(a=[0.0, 1] * 100, b=[0.0, 0, 1, 1] * 50).eval("y = 2 * a - b + c / 5").drop(columns="c")
    assert drafted(frame).winner == "linear"


@pytest.mark.parametrize("by", [["y"], ["a"], ["grade"], ["grade", "b"]])
def test_a_table_that_is_merely_sorted_is_split_by_chance(by):
    frame = plant(300).assign(grade=list("PQRSTU") * 50)
    frame["y"] += 4 * frame["grade"].map(ord)
    assert drafted(frame.sort_values(by)).data.recipe.split.kind == "random"


def test_compact_numbers_are_the_time():
    result = drafted(SCORES / "held-value.csv")
    assert result.data.recipe.named("time") == "Time" and result.data.kept["Time"].iloc[1] == pd.Timestamp(
        "2024-01-01 12:00"
    )


@pytest.mark.parametrize("kind", ["held", "interpolated"])
def test_only_the_true_results_are_kept(kind):
    assert list(drafted(noise.simulate(kind, 0, seed=0)).data.kept.index) == list(range(0, 320, 8))


@pytest.mark.parametrize(
    "y",
    [np.sin(np.arange(400) / 9).round(2), np.random.default_rng(0).poisson(0.4, 400) * 1.0, np.arange(400) // 40 * 1.0],
    ids=["a smooth curve", "mostly zeros", "sorted"],
)
def test_results_that_only_look_filled_in_all_count(y):
    assert len(fitted(plant(400).assign(y=y)).data.kept) == 400


def test_a_stop_is_neither_learned_nor_scored_nor_estimated():
    frame, result = read_table(SCORES / "shutdown.csv"), drafted(SCORES / "shutdown.csv")
    assert len(result.data.kept) == 176 and result.held_out["y"].min() > 0
    answer = result.model.predict(frame)[frame["y"] == 0]
    assert answer["y_pred"].isna().all() and set(answer["status"]) == {"bad"}
    assert set(answer["note"]) == {"not scored: the plant stands still"}


def test_one_idle_feed_is_no_stop():
    frame = noise.simulate("white", 3, seed=0)
    frame.loc[::5, "flow"] = 0
    assert len(drafted(frame).data.kept) == 120


def test_a_model_that_clearly_loses_on_held_out_rows_is_not_the_model():
    frame = plant()
    frame.loc[160:, "y"] = 20 - frame["y"]
    result = fitted(frame, split={"kind": "time"})
    assert "'linear' won in cross-validation, but on 40 held-out rows it errs" in str(result.verdict)
    assert result.model.predict(frame)["y_pred"].nunique() == 1
    assert result.verdict["y"]["rmse"] == result.verdict["y"]["naive_rmse"] < result.scores["linear"]["y"]["rmse"]


def test_an_error_code_in_the_target_is_set_aside_and_listed():
    result = drafted(SCORES / "sentinel-target.csv")
    findings = result.data.accounts[0].findings
    assert (list(findings["row"]), set(findings["value"])) == ([12, 72, 132], {"9999"})
    assert result.model.predict(read_table(SCORES / "healthy.csv"))["y_pred"].mean() == pytest.approx(30, abs=1)


@pytest.mark.parametrize("code", [-32768, 999, 1e6, 0])
def test_an_error_code_in_an_input_is_a_gap_and_leaves_the_domain_sharp(code):
    frame, healthy = (read_table(SCORES / name) for name in ("sentinel-input.csv", "healthy.csv"))
    result = drafted(
        frame.replace(-32768, code) if code else healthy.assign(temp=healthy["temp"].drop([3, 50, 99])).fillna(0)
    )
    assert result.data.kept.isna().sum().sum() == 3
    assert not result.model.predict(healthy.eval("temp = 1.8 * temp + 32"))["in_domain"].any()


def test_a_few_odd_rows_do_not_widen_the_domain():
    frame = plant()
    frame.loc[[5, 50, 150], "a"] = [25, 27, 30]
    assert not fitted(frame).model.predict({"a": 12, "b": 0, "c": 0})["in_domain"][0]


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_is_kept(seed):
    frame = plant(seed=seed).assign(y=np.random.default_rng(seed).lognormal(0, 1.2, 200))
    assert len(fitted(frame).data.kept) == 200


def test_results_above_a_limit_are_learned_from():
    result, cells = drafted(SCORES / "censored.csv"), pd.read_csv(SCORES / "censored.csv", dtype=str)
    predicted = result.model.predict(cells.drop(columns="y"))["y_pred"]
    assert len(result.data.kept) == 300 and predicted.max() > 0.04
    ignored = drafted(cells[cells["y"] != ">0.04"]).model.predict(cells.drop(columns="y"))["y_pred"]
    assert predicted.mean() > 1.1 * ignored.mean()


@pytest.mark.parametrize("spelled", ["<9", "ND<9", "ND (< 9)", "≤9"])
def test_results_below_a_limit_leave_the_gains_true(spelled):
    frame = plant(600)
    result = fitted(frame.assign(y=frame["y"].astype(str).mask(frame["y"] < 9, spelled)))
    answer = result.model.predict([{"a": a, "b": 0, "c": 0} for a in (-2, 0, 2)])
    assert list(answer["y_pred"]) == pytest.approx([6, 10, 14], abs=0.12)
    assert result.verdict["y"]["rmse"] < 0.33 and result.verdict["y"]["coverage"] > 0.85


def test_the_interval_of_a_skewed_target_is_positive_and_lopsided():
    frame = read_table(SCORES / "skewed.csv")
    answer = drafted(frame, every_candidate=True).model.predict(frame)
    assert (answer["y_lo"] >= 0).all() and (answer["y_lo"] > 0).mean() > 0.95
    assert frame["y"].between(answer["y_lo"], answer["y_hi"]).mean() > 0.85
    assert (answer.eval("y_hi - y_pred") > answer.eval("y_pred - y_lo")).mean() > 0.9


def test_a_function_of_the_target_is_named_and_left_out_of_the_draft():
    result = drafted(SCORES / "log-leak.csv")
    assert result.data.recipe.inputs == ["a", "b", "c"] and "Left out as a leak: 'log_y'" in said(result)


def test_a_leak_is_left_out_of_the_further_columns_too_but_a_close_sensor_is_not():
    frame = plant().eval("inverse = 1 / y").eval("analyser = y + c / 12").drop(columns="c")
    recipe = {
        "format": 1,
        "name": "m",
        "targets": {"y": {}},
        "other_columns": "input",
        "candidates": {"m": {"model": "mean"}},
    }
    assert fit(frame, recipe=recipe).data.recipe.inputs == ["a", "b", "analyser"]


def test_only_a_coverage_that_the_rows_support_is_claimed():
    result = fit(read_table(SCORES / "few-rows-99.csv").drop(columns="Time"), recipe=SCORES / "few-rows-99.toml")
    assert result.model.recipe.coverage == 0.92  # 13 errors support 13 / 14
    assert "92% interval" in repr(result) and "99% interval" not in result.page().html().partition("<body>")[2]


def test_the_previous_measurement_is_shown_and_named_where_it_does_better():
    frame = plant(300).assign(time=pd.date_range("2024-01-01", periods=300, freq="h"))
    frame["a"] = 3 * np.sin(np.arange(300) / 8)
    frame["y"] = 10 + frame["a"] + np.sin(np.arange(300) / 3) + frame["c"] / 30
    result = drafted(frame.drop(columns="c"))
    assert result.verdict["y"]["previous_rmse"] == pytest.approx(np.sqrt((frame["y"].diff()[240:] ** 2).mean()))
    assert "previous measurement of 'y' does better" in str(result.verdict)


@pytest.mark.parametrize(("delay", "back"), [({}, 2), ({"result_delay": 0}, 1)])
def test_an_unstated_delay_waits_for_the_next_sample(delay, back):
    frame = plant()
    result = fitted(frame, lags={"targets": 1} | delay, split={"kind": "time"}, candidates={"p": {"model": "previous"}})
    assert list(result.held_out["y_pred"]) == list(frame["y"].shift(back)[result.held_out["row in file"]])
    assert ("only after the next sample" in said(result)) == (not delay)


def test_a_long_delay_on_a_fast_clock_can_be_registered():
    frame = plant(900).assign(time=pd.date_range("2024-01-01", periods=900, freq="min"))
    fields = {"columns": {"time": {"role": "time"}}, "split": {"kind": "time"}}
    assert fitted(frame, lags={"targets": 3, "result_delay": 240}, **fields).register("long-delay").promoted


def test_with_few_groups_the_winners_line_is_of_each_rounds_own_choice():
    frame = plant(120).assign(well=np.arange(120) % 5).eval("y = y + 3 * a * b")
    candidates = {"naive": {"model": "mean"}} | {
        f"knn {k}": {"model": "knn", "settings": {"n_neighbors": k}} for k in (2, 3, 4)
    }
    result = fitted(frame, columns={"well": {"role": "group"}}, split={"kind": "group"}, candidates=candidates)
    evaluation = result.evaluation
    assert len({choice.winner for choice in evaluation.choices}) > 1
    own = [
        (frame["y"][f.test] - t[c.winner].tested[:, 0])
        for f, t, c in zip(evaluation.folds, evaluation.tuned, evaluation.choices, strict=True)
    ]
    assert result.scores[result.winner]["y"]["rmse"] == pytest.approx(np.sqrt((pd.concat(own) ** 2).mean()))


def test_a_time_that_spells_no_dates_still_drafts_a_recipe_that_trains():
    frame = plant(60).assign(when=[f"{day}-{hour:02}:00" for day in (31, 1, 2) for hour in range(20)])
    result = drafted(frame, time="when")
    assert list(result.held_out["when"]) == list(frame["when"][48:]) and "order of the file" in said(result)


def test_init_refuses_a_table_that_cannot_train(cli, tmp_path):
    plant(9).to_csv(tmp_path / "few.csv", index=False)
    said = cli("init", tmp_path / "few.csv", "--name", "m", "--target", "y", "-o", tmp_path / "m.toml", code=2)
    assert "at least 15" in said and not (tmp_path / "m.toml").exists()
