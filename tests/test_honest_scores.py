from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FOREST, QUICK, evaluate, plant, recipe_for, trained

from softgauge import InputError
from softgauge.domains.strip_width import simulate
from softgauge.evaluation.rounds import plan_rounds
from softgauge.features.dataset import Dataset
from softgauge.model.errors import ErrorSpread
from softgauge.schemas.loading import load_recipe
from softgauge.schemas.method import Candidate

SEVERAL = QUICK | {
    "forest": FOREST | {"reduction": "selection"},
    "svr": {"model": "svr", "reduction": "scores", "grid": {"C": [1, 10]}},
    "knn": {"model": "knn", "grid": {"n_neighbors": [2, 8]}},
}


def with_split(frame, kind, groups=40, **fields):
    if kind != "group":
        return frame, recipe_for(frame, split={"kind": kind}, **fields)
    frame = frame.assign(well=[f"w{row % groups}" for row in range(len(frame))])
    return frame, recipe_for(frame, split={"kind": kind}, columns={"well": {"role": "group"}}, **fields)


@pytest.mark.parametrize(("kind", "groups"), [("random", 0), ("time", 0), ("group", 40), ("group", 4)])
def test_held_out_rows_change_no_selection_tuning_or_choice(kind, groups):
    frame = plant(120).assign(grade=list("XYZ") * 40)
    frame.loc[::7, "b"] = np.nan
    frame, recipe = with_split(frame, kind, groups, candidates=SEVERAL)
    before = evaluate(frame, recipe).outcomes[0]
    changed, rows = frame.copy(), before.round.test
    changed.loc[rows, ["a", "b", "c", "y"]] = np.random.default_rng(1).normal(50, 30, (len(rows), 4))
    changed.loc[rows, "grade"] = "A"
    after = evaluate(changed, recipe).outcomes[0]
    assert after.choice == before.choice
    for name, tuned in before.tuned.items():
        assert after.tuned[name].params == tuned.params
        np.testing.assert_array_equal(after.tuned[name].out_of_fold, tuned.out_of_fold)
        refitted = after.tuned[name].predictor.predict(after.round.training.data.inputs)
        np.testing.assert_array_equal(refitted, tuned.predictor.predict(before.round.training.data.inputs))
        assert not np.allclose(after.round.held_out.y, before.round.held_out.y)


AFTER_ROLLING = r"max_width|min_width|mean_thickness|exit_temperature|r2_5_force"
TOO_LATE = {
    "r2_1_exit_width": rf"{AFTER_ROLLING}|r2_1_force|[re]2_[2-5]_",
    "r2_3_exit_width": rf"{AFTER_ROLLING}|r2_3_force|[re]2_[45]_",
    "r2_5_exit_width": AFTER_ROLLING,
    "mean_width": AFTER_ROLLING,
}


def test_no_strip_target_uses_a_value_from_after_its_pass():
    recipe = load_recipe("strip-width")
    recipe = recipe.changed(candidates={name: Candidate(**fields) for name, fields in SEVERAL.items()})
    frame = simulate(120)
    assert len(recipe.inputs) == 52
    results = evaluate(frame, recipe)
    names, inputs = pd.Index(results.data.features.names), results.held_out.inputs
    for at, target in enumerate(recipe.targets):
        is_late = names.str.match(TOO_LATE[target])
        assert list(results.data.features.usable[at]) == list(~is_late)
        spoiled = replace(inputs, X=np.where(is_late, 1e4, inputs.X))
        for name, tuned in results.outcomes[0].tuned.items():
            np.testing.assert_array_equal(tuned.predictor.predict(spoiled)[:, at], results.predictions[name][:, at])


def test_time_folds_look_only_forward_and_groups_stay_whole():
    [round] = plan_rounds(Dataset.of(*with_split(plant(), "time")))
    assert all(part.train.max() < part.test.min() for part in round.training.folds)
    assert round.test.min() == len(round.training.data)
    rounds = plan_rounds(data := Dataset.of(*with_split(plant(), "group", groups=17)))
    assert sorted(np.concatenate([round.test for round in rounds])) == list(range(len(data)))
    for round in rounds:
        assert not set(round.training.data.groups) & set(round.held_out.groups)
        assert not any(
            set(round.training.data.groups[a]) & set(round.training.data.groups[b]) for a, b in round.training.folds
        )


def test_copies_of_a_row_stay_on_one_side():
    frame = pd.concat([plant(50)] * 2, ignore_index=True)
    [round] = plan_rounds(Dataset.of(frame, recipe_for(frame)))
    assert not set(round.training.data.hashes) & set(round.held_out.hashes)


@pytest.mark.parametrize("seed", range(12))
def test_the_naive_rule_wins_on_noise(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 501))).add_prefix("x")
    assert evaluate(frame, recipe_for(frame, targets=["x0"], candidates=SEVERAL)).choice.winner == "naive"


def test_too_few_rows_or_groups_give_fewer_folds_or_the_minimum():
    assert len(evaluate(*with_split(plant(16), "random", candidates=SEVERAL)).outcomes[0].round.training.folds) == 3
    with pytest.raises(InputError, match="at least 15 usable rows"):
        evaluate(*with_split(plant(9), "random"))
    with pytest.raises(InputError, match="at least 3 groups"):
        evaluate(*with_split(plant(), "group", groups=2))


def test_zeros_leave_mape_undefined():
    frame = plant(80).assign(y=[0.0, 0, 3, 0] * 20)
    scores = evaluate(frame, recipe_for(frame, metrics=["mape"])).scores["linear"]["y"]
    assert np.isnan(scores["mape"])
    assert scores["rmse"] == pytest.approx(1.3, abs=0.3)


@pytest.mark.parametrize("joint", [False, True])
def test_one_targets_unit_does_not_touch_the_other(joint):
    frame = plant().eval("z = a * c")
    candidates = {"naive": QUICK["naive"], "forest": FOREST | {"joint": joint}}
    recipe = recipe_for(frame, targets=["y", "z"], candidates=candidates)
    metres, millimetres = (trained(f, recipe).predict(frame) for f in (frame, frame.eval("z = 1024 * z")))
    np.testing.assert_allclose(metres["y_pred"], millimetres["y_pred"])


def test_the_interval_is_the_conformal_quantile_and_groups_weigh_equally():
    assert ErrorSpread.of(-np.arange(1.0, 31), np.zeros(30), None, 0.9).half_width == 28  # the ceiling of 31 × 0.9
    sizes = [1000] + [1] * 99
    errors, groups = np.repeat(np.arange(100.0), sizes), np.repeat(np.arange(100), sizes)
    assert ErrorSpread.of(errors, 0 * errors, groups, 0.9).half_width == 90


def test_intervals_cover_what_they_promise():
    fresh = plant(2000, seed=99)
    answers = [trained(plant(100, seed)).predict(fresh) for seed in range(12)]
    assert 0.89 < np.mean([fresh["y"].between(a["y_lo"], a["y_hi"]).mean() for a in answers]) < 0.94
