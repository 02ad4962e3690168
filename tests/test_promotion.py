"""Whether a new model replaces the champion."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, drafted, fitted, plant

from softgauge.evaluation.promotion import judge, what_breaks

BY_GROUP = {"columns": {"well": {"role": "group"}}, "split": {"kind": "group"}}


def decide(new, champion):
    return judge(new.model, champion and champion.model, new.evaluation, new.data)


def ratio_by_hand(new, champion, frame):
    rows = new.held_out
    theirs = champion.model.predict(frame.loc[rows["row in file"]])["y_pred"].to_numpy()
    return np.linalg.norm(rows["y"] - rows["y_pred"]) / np.linalg.norm(rows["y"] - theirs)


def test_the_first_version_is_promoted():
    assert decide(fitted(plant()), None).promote


def test_a_better_model_is_promoted():
    frame, champion = plant(seed=1).eval("y = y + 0.3"), fitted(plant())
    decision = decide(new := fitted(frame), champion)
    assert (decision.promote, decision.rows) == (True, 40)
    assert decision.relative_rmse == pytest.approx(ratio_by_hand(new, champion, frame))
    assert decision.reason.startswith(f"Its RMSE is {decision.relative_rmse:.3f} of the champion's on 40 held-out rows")


def test_a_worse_model_is_not():
    frame, champion = plant(seed=1), fitted(plant())
    frame.loc[:159, "y"] += 0.3  # its own training rows were off
    decision = decide(new := fitted(frame, split={"kind": "time"}), champion)
    assert not decision.promote
    assert 1 < decision.relative_rmse == pytest.approx(ratio_by_hand(new, champion, frame))


@pytest.mark.parametrize(("rows", "said"), [(219, "Only 19 held-out rows"), (220, "on 20 held-out rows that neither")])
def test_it_takes_twenty_rows_that_the_champion_never_saw(rows, said):
    decision = decide(fitted(plant(220)[:rows], split={"kind": "time"}), fitted(plant(220)[:200]))
    assert said in decision.reason and decision.rows == rows - 200
    assert decision.promote == (decision.relative_rmse <= 1)


@pytest.mark.parametrize(("new_wells", "said"), [(2, "Only 2 held-out groups"), (3, "on 3 held-out groups that")])
def test_by_group_it_takes_three_groups(new_wells, said):
    champion = fitted(plant().assign(well=np.arange(200) % 5), **BY_GROUP)
    decision = decide(fitted(plant(seed=1).assign(well=np.arange(200) % 5 + new_wells), **BY_GROUP), champion)
    assert said in decision.reason and decision.rows == 40 * new_wells


def test_a_re_export_does_not_judge_the_champion_on_its_own_rows():
    assert decide(fitted(plant().round(3)), fitted(plant())).rows == 0


def test_rows_that_the_champion_cannot_score_do_not_count():
    frame = plant(seed=1)
    new, champion = fitted(frame, split={"kind": "time"}), fitted(plant(), columns={"a": {"range": [-1.5, 9]}})
    assert decide(new, champion).rows == (frame["a"][160:] >= -1.5).sum() < 40


def test_targets_are_compared_by_name():
    champion = fitted(plant().eval("z = 3 * c + a * b / 9"), targets=["y", "z"])
    new = fitted(plant(seed=1).eval("z = 3 * c + a * b / 9"), targets=["z", "y"])
    assert decide(new, champion).relative_rmse == pytest.approx(1, abs=0.05)


def test_real_data_always_replaces_simulated_and_never_the_reverse():
    columns = {"origin": {"role": "ignore"}}
    real, simulated = fitted(plant(noise=3)), fitted(plant(seed=1).assign(origin="simulated"), columns=columns)
    up, down = decide(real, simulated), decide(simulated, real)
    assert (up.promote, down.promote) == (True, False)
    assert up.reason.startswith("The champion learned from simulated") and down.reason.startswith("It learned from sim")


def test_a_champion_that_cannot_read_the_table_stays():
    decision = decide(fitted(plant(seed=1).drop(columns="c")), fitted(plant()))
    assert not decision.promote and "cannot be compared" in decision.reason and "no column 'c'" in decision.reason


def test_what_would_break_a_caller_is_named_and_never_promoted():
    old = fitted(plant().eval("z = a"), targets=["y", "z"], columns={"a": {"unit": "m"}, "b": {"unit": "°C"}})
    new = fitted(plant(seed=1).eval("d = c"), columns={"a": {"unit": "mm"}, "b": {"unit": "degC"}, "c": {"unit": "t"}})
    breaks = "it also needs 'd'; it no longer gives 'z_pred', 'z_lo', 'z_hi'; it has another unit for 'a'"
    assert what_breaks(new.model, old.model) == breaks
    decision = decide(new, old)
    assert not decision.promote and breaks in decision.reason


def test_a_mended_table_replaces_the_model_that_its_faults_spoiled():
    frame = plant().assign(time=pd.date_range("2024-01-01", periods=200, freq="h"))
    fields = {"columns": {"time": {"role": "time"}}, "split": {"kind": "time"}}
    spoiled, mended = fitted(frame.assign(y=frame["y"] + 6 * (frame.index % 9 == 0)), **fields), fitted(frame, **fields)
    assert decide(mended, spoiled).promote and not decide(mended, mended).promote


def test_error_codes_spoil_no_champion_in_the_first_place():
    before, after = (drafted(FAULTS / "scores" / f"{when}-mending.csv") for when in ("before", "after"))
    rows = after.data.kept
    np.testing.assert_allclose(before.model.predict(rows)["y_pred"], after.model.predict(rows)["y_pred"])
    assert before.verdict["y"]["rmse"] == pytest.approx(0.48, abs=0.05)
