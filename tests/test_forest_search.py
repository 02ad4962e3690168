from itertools import islice

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from softgauge import ForestSearchCV
from softgauge.estimators.trees import Trees, grow_trees
from softgauge.search.shortcuts import FoldData, SharedTrees

X, Y = make_friedman1(240, 6, noise=0.5, random_state=0)


def walk(tree, row, max_depth, min_split):
    node = depth = 0
    while tree.children_left[node] >= 0 and depth != max_depth and tree.n_node_samples[node] >= min_split:
        goes_left = np.float32(row[tree.feature[node]]) <= tree.threshold[node]
        node, depth = (tree.children_left if goes_left else tree.children_right)[node], depth + 1
    return tree.value[node, :, 0]


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("y", [Y, np.c_[Y, X[:, 0]]], ids=["one target", "two targets"])
def test_shared_trees_equal_the_same_trees_cut_back_by_brute_force(kind, y):
    forest = kind(max_features=0.5, min_samples_leaf=2, random_state=1)
    shared = SharedTrees(forest, FoldData(X[:200], y[:200], X[200:], y[200:]))
    trees = list(islice(grow_trees(forest, X[:200], y[:200]), 12))
    random = np.random.default_rng(0)
    for _ in range(25):
        size, depth, split = (random.integers(1, 13), random.choice([1, 2, 3, 5, 8, None]), random.integers(2, 150))
        expected = [np.mean([walk(tree, row, depth, split) for tree in trees[:size]], axis=0) for row in X[200:]]
        found = shared.predict({"n_estimators": size, "max_depth": depth, "min_samples_split": split})
        np.testing.assert_allclose(found, expected)


def test_scores_equal_grid_search_where_trees_are_not_random():
    grid = {"max_depth": [1, 3, None], "min_samples_split": [2, 30, 0.4], "min_samples_leaf": [1, 7]}
    forest = RandomForestRegressor(2, bootstrap=False)
    ours, theirs = (kind(forest, grid, cv=3).fit(X[:, :1], Y) for kind in (ForestSearchCV, GridSearchCV))
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_params_ == theirs.best_params_
    assert type(ours.best_estimator_) is RandomForestRegressor


@pytest.mark.parametrize(
    "scoring", ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
)
def test_any_other_pipeline_is_searched_as_grid_search_does(scoring):
    model, grid = make_pipeline(StandardScaler(), SVR()), {"svr__C": [0.1, 1, 10]}
    ours, theirs = (kind(model, grid, scoring=scoring).fit(X, Y) for kind in (ForestSearchCV, GridSearchCV))
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_threads_do_not_change_scores():
    forest, grid = RandomForestRegressor(random_state=0), {"n_estimators": [3, 9], "max_features": [1, 3]}
    one, two = (ForestSearchCV(forest, grid, n_jobs=jobs).fit(X, Y).cv_results_ for jobs in (1, 2))
    assert list(one["mean_test_score"]) == list(two["mean_test_score"])


def test_the_tree_average_is_the_forest():
    forest = RandomForestRegressor(7, random_state=0).fit(X, Y)
    average = Trees.of([tree.tree_ for tree in forest.estimators_])
    np.testing.assert_allclose(average.predict(X), forest.predict(X))
