from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FOREST, QUICK, fitted, plant

from softgauge import InputError, fit
from softgauge.schemas.loading import load_recipe
from softgauge.simulators.strip_width import simulate

SEVERAL = QUICK | {
    "forest": FOREST | {"reduction": "selection"},
    "svr": {"model": "svr", "reduction": "scores", "grid": {"C": [1, 10]}},
    "knn": {"model": "knn", "grid": {"n_neighbors": [2, 8]}},
}


def with_split(frame, kind, groups=40, **fields):
    if kind == "group":
        frame, fields["columns"] = frame.assign(well=np.arange(len(frame)) % groups), {"well": {"role": "group"}}
    return fitted(frame, split={"kind": kind}, **fields).evaluation


@pytest.mark.parametrize(("kind", "groups"), [("random", 0), ("time", 0), ("group", 40), ("group", 4)])
def test_held_out_rows_change_no_selection_tuning_or_choice(kind, groups):
    frame = plant(120).assign(grade=list("XYZ") * 40)
    frame.loc[::7, "b"] = np.nan
    before = with_split(frame, kind, groups, candidates=SEVERAL)
    changed, train, test = frame.copy(), before.folds[0].train, before.folds[0].test
    changed.loc[test, ["a", "b", "c", "y"]] = np.random.default_rng(1).normal([1, 1, 1, 6], 3, (len(test), 4))
    changed.loc[test, "grade"] = "A"
    after = with_split(changed, kind, groups, candidates=SEVERAL)
    assert not np.allclose(after.data.y[test], before.data.y[test])
    assert after.choices[0] == before.choices[0]
    for name, tuned in before.tuned[0].items():
        assert after.tuned[0][name].params == tuned.params
        np.testing.assert_array_equal(after.tuned[0][name].validated, tuned.validated)
        refitted = after.tuned[0][name].predictor.predict(after.data.inputs[train])
        np.testing.assert_array_equal(refitted, tuned.predictor.predict(before.data.inputs[train]))


AFTER_ROLLING = r"max_width|min_width|mean_thickness|exit_temperature|r2_5_force"
TOO_LATE = {
    "r2_1_exit_width": rf"{AFTER_ROLLING}|r2_1_force|[re]2_[2-5]_",
    "r2_3_exit_width": rf"{AFTER_ROLLING}|r2_3_force|[re]2_[45]_",
    "r2_5_exit_width": AFTER_ROLLING,
    "mean_width": AFTER_ROLLING,
}


def test_no_strip_target_uses_a_value_from_after_its_pass():
    recipe = load_recipe("strip-width")
    assert len(recipe.inputs) == 52
    evaluation = fit(simulate(120), recipe=recipe.model_dump(exclude_none=True) | {"candidates": SEVERAL}).evaluation
    names, inputs = pd.Index(evaluation.data.features.names), evaluation.held_out.inputs
    for at, target in enumerate(recipe.targets):
        is_late = names.str.match(TOO_LATE[target])
        assert list(evaluation.data.features.usable[at]) == list(~is_late)
        spoiled = replace(inputs, X=np.where(is_late, 1e4, inputs.X))
        for name, tuned in evaluation.tuned[0].items():
            np.testing.assert_array_equal(tuned.predictor.predict(spoiled)[:, at], evaluation.predictions[name][:, at])


def test_time_folds_look_only_forward():
    [fold] = with_split(plant(), "time").folds
    assert (list(fold.train), list(fold.test)) == (list(range(160)), list(range(160, 200)))
    assert [(len(inner.train), inner.test[0]) for inner in fold.inner] == [(n, n) for n in (64, 83, 102, 122, 141)]


def test_few_groups_stay_whole_and_each_is_held_out_once():
    evaluation = with_split(plant(), "group", groups=17)
    groups = evaluation.data.groups
    assert sorted(np.concatenate([fold.test for fold in evaluation.folds])) == list(range(200))
    for fold in evaluation.folds:
        assert not any(set(groups[one.train]) & set(groups[one.test]) for one in (fold, *fold.inner))
        assert not set(fold.validated) & set(fold.test)


def test_copies_of_a_row_stay_on_one_side():
    [fold] = fitted(pd.concat([plant(50)] * 2, ignore_index=True)).evaluation.folds
    assert not any(set(one.train % 50) & set(one.test % 50) for one in (fold, *fold.inner))


@pytest.mark.parametrize("seed", range(12))
def test_the_naive_rule_wins_on_noise(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 501))).add_prefix("x")
    assert fitted(frame, targets=["x0"], candidates=SEVERAL).winner == "naive"


def test_few_rows_give_fewer_folds():
    assert len(with_split(plant(16), "random", candidates=SEVERAL).folds[0].inner) == 3


@pytest.mark.parametrize(("rows", "kind", "least"), [(9, "random", "15 usable rows"), (200, "group", "3 groups")])
def test_too_little_is_refused_with_the_minimum(rows, kind, least):
    with pytest.raises(InputError, match=f"at least {least}"):
        with_split(plant(rows), kind, groups=2)


def test_zeros_leave_mape_undefined():
    frame = plant(80).assign(y=[0.0, 0, 3, 0] * 20)
    scores = fitted(frame, metrics=["mape"]).scores["linear"]["y"]
    assert np.isnan(scores["mape"])
    assert scores["rmse"] == pytest.approx(1.3, abs=0.3)


@pytest.mark.parametrize("joint", [False, True])
def test_one_targets_unit_does_not_touch_the_other(joint):
    frame = plant().eval("z = a * c")
    candidates = {"naive": QUICK["naive"], "forest": FOREST | {"joint": joint}}
    metres, millimetres = (
        fitted(f, targets=["y", "z"], candidates=candidates).model.predict(frame)
        for f in (frame, frame.eval("z = 1024 * z"))
    )
    np.testing.assert_allclose(metres["y_pred"], millimetres["y_pred"])
