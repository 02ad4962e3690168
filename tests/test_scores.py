"""Every reported figure against a value worked out by hand, or by another library."""

import numpy as np
import pytest
from helpers import fitted, plant, recipe_for
from sklearn import metrics

from softgauge.evaluation.metrics import coverage, relative_rmse, score

ALL = ["mae", "mse", "sse", "mape", "r2", "scaled_error", "relative_error", "slope"]
RECIPE = recipe_for(plant(), targets={"y": {"tolerance": [0.1, 1, 2.5]}}, metrics=ALL)
MEASURED, PREDICTED = np.array([[2.0, 4, -5, 11]]).T, np.array([[3.0, 4, -7, 8]]).T  # errors of -1, 0, 2 and 3


def test_each_metric_by_hand():
    assert score(MEASURED, PREDICTED, RECIPE)["y"] == pytest.approx(
        {
            "rmse": 3.5**0.5,
            "mae": 1.5,
            "mse": 3.5,
            "sse": 14,
            "mape": 100 * (1 / 2 + 2 / 5 + 3 / 11) / 4,
            "r2": 1 - 14 / 130,
            "scaled_error": 6 / 22,
            "relative_error": 14 / 166,
            "slope": 121 / 130,
            "within_0.1": 0.25,
            "within_1": 0.5,
            "within_2.5": 0.75,
        }
    )


def test_an_error_of_exactly_the_tolerance_is_a_hit_despite_rounding():
    assert score(np.array([[0.4], [0.401]]), np.full((2, 1), 0.3), RECIPE)["y"]["within_0.1"] == 0.5


def test_rows_without_a_measurement_do_not_count():
    padded = np.vstack([MEASURED, [[np.nan]]]), np.vstack([PREDICTED, [[50]]])
    assert score(*padded, RECIPE) == score(MEASURED, PREDICTED, RECIPE)
    assert np.isnan(list(score(padded[0][4:], padded[1][4:], RECIPE)["y"].values())).all()


def test_what_would_divide_by_zero_is_undefined():
    scores = score(np.zeros((3, 1)), np.ones((3, 1)), RECIPE)["y"]
    undefined = {metric for metric, value in scores.items() if np.isnan(value)}
    assert undefined == {"mape", "r2", "scaled_error", "relative_error", "slope"}


def test_relative_rmse_is_the_mean_of_each_targets_share_on_the_rows_that_both_have():
    ours, theirs = np.array([[1, 300], [-1, np.nan], [9, 300]]), np.array([[2, 100], [2, 7], [np.nan, -100]])
    assert relative_rmse(ours, theirs) == pytest.approx((0.5 + 3) / 2)
    assert relative_rmse(np.zeros((3, 1)), np.zeros((3, 1))) == 1


def test_coverage_counts_both_ends_and_no_blanks():
    assert coverage(np.array([0, 1, 2, 3, 4, np.nan]), np.ones(6), np.full(6, 3)) == 0.6


@pytest.fixture(scope="module", params=["time", "group"])
def result(request):
    frame = plant(300).assign(well=np.arange(300) % 6)
    return fitted(frame, columns={"well": {"role": "group"}}, split={"kind": request.param})


def test_the_verdict_is_that_of_the_held_out_rows(result):
    rows = result.held_out
    assert list(rows["y"]) == list(plant(300)["y"][rows["row in file"]]) and rows["row in file"].is_monotonic_increasing
    assert {name: value for name, value in result.verdict["y"].items() if name != "previous_rmse"} == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(rows["y"], rows["y_pred"]),
            "mae": metrics.mean_absolute_error(rows["y"], rows["y_pred"]),
            "r2": metrics.r2_score(rows["y"], rows["y_pred"]),
            "naive_rmse": metrics.root_mean_squared_error(rows["y"], rows["y_naive"]),
            "coverage": rows["y"].between(rows["y_lo"], rows["y_hi"]).mean(),
            "half_width": (rows["y_hi"] - rows["y_lo"]).mean() / 2,
        }
    )
    assert 0.8 < result.verdict["y"]["coverage"] < 1 and result.verdict["y"]["rmse"] == pytest.approx(0.3, abs=0.05)
    assert result.evaluation.skill == pytest.approx(1 - result.verdict["y"]["rmse"] / result.verdict["y"]["naive_rmse"])
    assert result.scores["naive"]["y"]["rmse"] == result.verdict["y"]["naive_rmse"]


def test_the_naive_rule_is_the_mean_of_the_training_rows():
    assert fitted(plant(), split={"kind": "time"}).held_out["y_naive"][0] == pytest.approx(plant()["y"][:160].mean())
