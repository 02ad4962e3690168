"""Choosing the winner from errors that are laid out by hand."""

import numpy as np
import pytest
from helpers import plant, recipe_for
from scipy import stats

from softgauge.evaluation.choice import choose, is_clearly_better

MODELS = {"mean": "mean", "rule": "mean", "line": "linear", "forest": "forest", "auto": "auto"}
RECIPE = recipe_for(plant(), candidates={name: {"model": model} for name, model in MODELS.items()})


def steady(size, rows=400):
    return np.resize([size, -size], (rows, 1)).astype(float)


def chosen(**sizes):
    return choose({name: steady(size) for name, size in sizes.items()}, None, RECIPE)


def test_the_baseline_is_the_best_naive_rule_and_all_are_shares_of_it():
    choice = chosen(mean=4, rule=2, line=1, forest=3)
    assert (choice.winner, choice.baseline) == ("line", "rule")
    assert choice.relative == pytest.approx({"mean": 2, "rule": 1, "line": 0.5, "forest": 1.5})


@pytest.mark.parametrize(
    ("sizes", "winner"),
    [
        ({"mean": 1, "rule": 1}, "mean"),
        ({"mean": 1, "line": 0.5, "forest": 0.5}, "line"),
        ({"mean": 1, "line": 0.98}, "mean"),
        ({"mean": 1, "line": 0.49, "auto": 0.5}, "auto"),
        ({"mean": 1, "line": 0.4, "forest": 0.45, "auto": 0.5}, "line"),
        ({"mean": 1, "line": 0.95, "forest": 0.99, "auto": 0.97}, "line"),
    ],
)
def test_a_model_must_clearly_beat_the_blend_and_the_baseline(sizes, winner):
    assert chosen(**sizes).winner == winner


@pytest.mark.parametrize(("rows", "least"), [(100, 0.075), (400, 0.0375), (40_000, 0.01)])
def test_the_least_gain_falls_with_the_rows(rows, least):
    better = [is_clearly_better(steady(1 - gain, rows), steady(1, rows), None) for gain in (0.97 * least, 1.03 * least)]
    assert better == [False, True]


def test_a_large_gain_in_one_stretch_of_rows_is_luck():
    rival = steady(1)
    rival[:20] *= 10
    assert not is_clearly_better(steady(1), rival, None)


@pytest.mark.parametrize("blocks", [20, 3, 6])
def test_the_decision_is_scipys_paired_t_test(blocks):
    """Twenty runs of rows are compared by squared error, and groups by RMSE."""
    random, block, decisions = np.random.default_rng(0), np.arange(6000) * blocks // 6000, []
    for _ in range(150):
        ours, theirs = random.uniform(0.3, 2, blocks), random.uniform(0.3, 2, blocks) + 1.2 / blocks**0.5
        power, groups = (2, None) if blocks == 20 else (1, block)
        is_significant = stats.ttest_rel(ours**power, theirs**power, alternative="less").pvalue < 0.05
        decisions.append(is_clearly_better(ours[block, None], theirs[block, None], groups))
        assert decisions[-1] == (is_significant and np.sum(ours**2) < 0.99**2 * np.sum(theirs**2))
    assert 0.1 < np.mean(decisions) < 0.9


def test_one_group_allows_no_test_so_the_gain_decides():
    assert is_clearly_better(steady(0.5), steady(1), np.zeros(400))
