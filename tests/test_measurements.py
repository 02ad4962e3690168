"""Measurements are kept apart from inputs, and from each other."""

import numpy as np
import pandas as pd
import pytest
from helpers import FOREST, QUICK, fitted, plant

from softgauge import InputError

LAGGED = {"lags": {"targets": 2, "result_delay": 0}, "split": {"kind": "time"}}


def two_targets(every=10):
    frame = plant().eval("z = 3 * c + a / 10")
    return frame.assign(z=frame["z"][::every])


@pytest.mark.parametrize("kind", ["random", "time"])
@pytest.mark.parametrize("joint", [False, True])
def test_a_blank_target_costs_the_other_nothing(kind, joint):
    candidates = {"naive": QUICK["naive"], "linear": {"model": "linear", "joint": joint}, "forest": FOREST}
    result = fitted(two_targets(), targets=["y", "z"], candidates=candidates, split={"kind": kind})
    assert result.data.accounts[0].rows_kept == 200
    assert list(result.held_out[["y", "z"]].count()) == [40, 4]
    assert result.verdict["y"]["rmse"] == pytest.approx(0.3, abs=0.08) and result.verdict["z"]["rmse"] < 0.05
    assert result.model.predict(plant())["z_pred"].notna().all() and result.page().html()


def test_an_impossible_target_costs_the_other_nothing():
    frame = two_targets(every=1)
    frame.loc[7, "z"] = 500
    data = fitted(frame, targets={"y": {}, "z": {"range": [-20, 20]}}).data
    assert list(data.kept.loc[7, ["y", "z"]].notna()) == [True, False]
    assert data.accounts[0].findings[["row", "column", "rejects"]].to_numpy().tolist() == [[7, "z", False]]


def test_a_target_in_the_wrong_unit_is_refused_beside_a_sound_one():
    with pytest.raises(InputError, match="z: outside 50 to 60 in 200 rows"):
        fitted(two_targets(every=1), targets={"y": {}, "z": {"range": [50, 60]}})


def test_a_target_that_began_too_lately_is_named():
    frame = two_targets(every=1)
    with pytest.raises(InputError, match="Nearly all measurements of 'z'"):
        fitted(frame.assign(z=frame["z"][-30:]), targets=["y", "z"], split={"kind": "time"})


def test_a_target_that_is_no_longer_measured_has_no_score():
    frame = two_targets(every=1)
    result = fitted(frame.assign(z=frame["z"][:150]), targets=["y", "z"], split={"kind": "time"})
    assert np.isnan(result.verdict["z"]["rmse"]) and "it has no score" in result.page().html()


def test_a_row_with_an_impossible_input_keeps_its_assay_as_history():
    frame = plant(60)
    frame.loc[30, "a"] = 99
    result = fitted(frame, columns={"a": {"range": [-9, 9]}}, **LAGGED)
    data = result.evaluation.data
    assert 30 not in data.labels.index
    features = dict(zip(data.features.names, data.inputs.X[data.labels.index.get_loc(31)], strict=True))
    assert features["y lag 1"] == frame["y"][30] and np.isnan(features["a change 1"])
    learned = result.model.predictor.predict(data.inputs)[:, 0]
    np.testing.assert_allclose(result.model.predict(frame)["y_pred"][data.labels.index], learned)


def test_each_target_looks_back_over_its_own_measurements():
    frame = two_targets(every=5)
    data = fitted(frame, targets=["y", "z"], **LAGGED).evaluation.data
    features = dict(zip(data.features.names, data.inputs.X[data.labels.index.get_loc(23)], strict=True))
    assert [features[name] for name in ("y lag 1", "z lag 1", "z lag 2")] == [frame["y"][22], *frame["z"][[20, 15]]]


def test_a_derived_feature_leaves_a_column_of_its_name_alone():
    frame = plant().rename(columns={"b": "a drift"})
    result = fitted(frame, **LAGGED)
    assert result.verdict["y"]["rmse"] == pytest.approx(0.3, abs=0.08)
    data = result.evaluation.data
    features = pd.DataFrame(data.inputs.X, data.labels.index, data.features.names)
    assert list(features["a drift"]) == list(frame["a drift"][2:])
    assert features["a drift (derived)"][9] == pytest.approx(frame["a"][9] - frame["a"][7:9].mean())


HOURS = pd.date_range("2024-01-01", periods=300, freq="h")


@pytest.mark.parametrize("decimals", [3, 1])
@pytest.mark.parametrize("time", [None, "date", "number"])
def test_a_re_export_with_fewer_decimals_is_not_new(time, decimals):
    frame = plant(300).assign(**{"t": HOURS if time == "date" else np.arange(300.0)} if time else {})
    model = fitted(frame[:200], columns={"t": {"role": "time", "type": time}} if time else {}).model
    exported = frame.round(dict.fromkeys("abcy", decimals))
    assert list(model.is_new(exported)) == [False] * 200 + [True] * 100


def test_a_counter_that_starts_again_hides_no_new_rows():
    model = fitted(plant().assign(t=np.arange(200.0)), columns={"t": {"role": "time", "type": "number"}}).model
    assert model.is_new(plant(seed=1).assign(t=np.arange(200.0))).all()


@pytest.mark.parametrize(("kind", "new"), [("time", 100), ("group", 0)])
def test_later_rows_of_a_known_group_are_new_unless_groups_were_held_out(kind, new):
    frame = plant(300).assign(time=HOURS, line=list("ABCD") * 75)
    model = fitted(
        frame[:200], columns={"time": {"role": "time"}, "line": {"role": "group"}}, split={"kind": kind}
    ).model
    assert model.is_new(frame).sum() == new
    assert model.is_new(frame[:200].assign(line="E")).all()
