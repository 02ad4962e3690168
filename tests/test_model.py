import numpy as np
import pandas as pd
import pytest
from helpers import FOREST, QUICK, fitted, plant

from softgauge import InputError


@pytest.fixture(scope="module")
def model():
    frame = plant(300).assign(grade=["Q235", "SPHC"] * 150).eval("twin = a + 0.05 * c")
    columns = {"a": {"range": [-50, 50], "unit": "mm", "aliases": ["甲"]}, "coil": {"role": "id", "optional": True}}
    targets = {"y": {"chance": {"name": "low", "below": 10}}}
    candidates = {"naive": QUICK["naive"], "forest": FOREST}
    return fitted(frame.assign(coil="c"), targets=targets, columns=columns, candidates=candidates).model


ROW = {"a": 1, "b": 0, "c": -1, "twin": 1, "grade": "Q235"}


def test_a_row_gives_one_number_however_it_is_passed(model):
    batch = pd.DataFrame([ROW | {"b": b} for b in range(60)])
    forms = [
        ROW,
        [ROW],
        batch,
        batch.head(1),
        batch[batch.columns[::-1]],
        batch.astype({"a": float}),
        batch.astype(str),
    ]
    forms.append(batch.rename(columns={"a": "甲", "b": " B "}))
    answers = [model.predict(form)["y_pred"].iloc[0] for form in forms]
    assert answers == pytest.approx([answers[0]] * len(forms), rel=1e-12)
    assert answers[0] == pytest.approx(12, abs=0.7)


@pytest.mark.parametrize(
    ("change", "note"),
    [({"grade": "DP780"}, "grade 'DP780' was never seen"), ({"b": 30}, "b is unusual"), ({"twin": -1.5}, "is unusual")],
)
def test_a_row_unlike_any_seen_is_predicted_and_flagged(model, change, note):
    usual, odd = model.predict([ROW, ROW | change]).itertuples()
    assert (usual.in_domain, usual.note, odd.in_domain) == (True, "", False)
    assert note in odd.note
    assert np.isfinite(odd.y_pred)


def test_bad_rows_keep_their_place_and_name_the_column(model):
    rows = [ROW | {"a": 99, "coil": "007"}, ROW | {"twin": "Bad"}, {"a": 1}, ROW]
    answer = model.predict(rows)
    assert list(answer["y_pred"].notna()) == [False, True, False, True]
    assert list(answer["in_domain"]) == [False, True, False, True]
    assert answer["coil"][0] == "007"
    assert "a 99 is outside -50 to 50 mm" in answer["note"][0]
    assert "twin 'Bad' is not a number" in answer["note"][1]
    assert "no value for 'b', 'c'" in answer["note"][2]


def test_a_missing_column_is_named(model):
    with pytest.raises(InputError, match=r"no column 'twin'.*nearest header is 'twine'"):
        model.predict(pd.DataFrame([ROW]).rename(columns={"twin": "twine"}))


def test_the_chance_follows_the_prediction(model):
    low, even, high = model.predict([ROW | {"a": a, "twin": a} for a in (-2, 0, 2)])["y_chance_low"]
    assert 1 > low > 0.98 > even > 0.02 > high > 0


def test_a_failed_sensor_is_estimated_from_its_twin():
    frame = plant(200).eval("twin = a + b / 20")
    model = fitted(frame).model
    whole, without = (model.predict(rows) for rows in (frame, frame.assign(a=np.nan)))
    assert (whole["y_pred"] - without["y_pred"]).std() < 0.1 * frame["y"].std()
    assert without["in_domain"].mean() > 0.95
    assert without["note"][0] == "estimates stand in for 'a'"


def test_a_series_is_a_row_and_a_path_is_refused(model):
    rows = plant(3).assign(twin=0.0, grade="A")
    assert model.predict(rows.iloc[1])["y_pred"][0] == pytest.approx(model.predict(rows)["y_pred"][1])
    for wrong in ("rows.csv", np.zeros((2, 4)), 3):
        with pytest.raises(InputError, match="named columns"):
            model.predict(wrong)
