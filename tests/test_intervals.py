"""Intervals and chances against known distributions."""

import numpy as np
import pytest
from helpers import fitted, plant
from scipy.stats import norm

from softgauge.model.intervals import ErrorSpread


def spread_of(errors, predicted, groups, coverage):
    return ErrorSpread.of(predicted + errors, predicted, groups, coverage)


def test_errors_that_are_ratios_give_an_interval_of_ratios():
    random = np.random.default_rng(0)
    predicted = random.lognormal(0, 1, 20_000)
    spread = ErrorSpread.of(predicted * random.lognormal(0, 0.5, 20_000), predicted, None, 0.9)
    assert np.ravel(spread.interval(np.array([0.5, 8]))) == pytest.approx(
        np.outer(np.exp([-0.822, 0.822]), [0.5, 8]).ravel(), rel=0.05
    )
    assert spread.chance_below(np.array([-1, 8 * np.exp(0.5)]), np.array([8, 8])) == pytest.approx(
        [0, norm.cdf(1)], abs=0.02
    )


def test_errors_on_one_side_give_an_interval_on_that_side():
    errors = np.random.default_rng(0).exponential(size=20_000) - 1
    assert spread_of(errors, 0 * errors, None, 0.9).interval(0) == pytest.approx(-np.log([0.95, 0.05]) - 1, abs=0.05)


def test_the_half_width_is_the_conformal_quantile():
    assert spread_of(-np.arange(1.0, 31), np.zeros(30), None, 0.9).interval(0)[1] == 28  # the ceiling of 31 × 0.9
    assert spread_of(np.arange(1.0, 6), np.zeros(5), None, 0.9).interval(0)[1] == 5


def test_groups_weigh_equally():
    sizes = [1000] + [1] * 99
    errors, groups = np.repeat(np.arange(100.0) * (-1) ** np.arange(100), sizes), np.repeat(np.arange(100), sizes)
    assert spread_of(errors, 0 * errors, groups, 0.9).interval(0)[1] == 90


@pytest.mark.parametrize(
    ("errors", "worth"),
    [
        ([1, 1, 1, 1, 3, 3, 3, 3], 2),  # each group's rows err alike
        ([1, 5, 1, 5, 3, 7, 3, 7], 5),  # twice the total variance of 5, over the means' sample variance of 2
        ([1, 5, 1, 5, 1, 5, 1, 6], 8),  # never more than the rows
        ([1, 5, 1, 5, 1, 5, 1, 5], 2),
    ],
)
def test_groups_are_worth_fewer_rows_the_more_alike_these_err(errors, worth):
    spread = spread_of(np.array(errors, float), np.zeros(8), np.repeat(["A", "B"], 4), 0.9)
    assert spread.sample_size == pytest.approx(worth)


def test_the_interval_stretches_where_errors_grow_with_the_prediction():
    random = np.random.default_rng(0)
    predicted = random.uniform(10, 30, 50_000)
    spread = spread_of(random.normal(0, predicted / 10), predicted, None, 0.9)
    assert spread.interval(at := np.array([11, 20, 29, 300]))[1] - at == pytest.approx(
        1.645 * np.array([1.1, 2, 2.9, 2.98]), rel=0.03
    )
    assert spread.chance_below(np.array([12.1, 31.9]), np.array([11, 29])) == pytest.approx([norm.cdf(1)] * 2, abs=0.01)


def test_a_doubtful_stretch_is_flattened():
    """The errors' size rises from 1 to 3, with r² = 1 on four rows: the slope is halved."""
    spread = spread_of(np.array([1.0, -1, 3, -3]), np.array([5.0, 5, 9, 9]), None, 0.5)
    assert list(spread.stretches) == pytest.approx([0.75, 1.25])


def test_a_stretch_never_shrinks_the_interval_to_nothing():
    predicted = np.linspace(0, 1, 5000)
    assert spread_of(predicted**4 * (-1) ** np.arange(5000), predicted, None, 0.9).stretches[0] == 0.4


def test_a_finite_sample_never_gives_certainty():
    spread = spread_of(np.arange(-4.0, 5), np.zeros(9), None, 0.9)
    assert spread.chance_below(np.array([-99, 99]), np.zeros(2)) == pytest.approx([0.05, 0.95])


@pytest.mark.parametrize("side", ["below", "above"])
def test_a_chance_is_the_normals_on_its_own_side(side):
    model = fitted(plant(4000), targets={"y": {"chance": {"name": "off", side: 10.3}}}).model
    answer = model.predict({"a": 0, "b": 0, "c": 0}).iloc[0]  # 10, with a noise of 0.3
    assert answer["y_chance_off"] == pytest.approx(norm.cdf(1 if side == "below" else -1), abs=0.03)
    assert [answer["y_lo"], answer["y_hi"]] == pytest.approx(norm.interval(0.9, 10, 0.3), abs=0.03)


def test_intervals_cover_what_they_promise():
    fresh = plant(2000, seed=99)
    answers = [fitted(plant(100, seed)).model.predict(fresh) for seed in range(12)]
    assert 0.89 < np.mean([fresh["y"].between(a["y_lo"], a["y_hi"]).mean() for a in answers]) < 0.94
