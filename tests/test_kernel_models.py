import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

from softgauge import LSSVR, GAPSOSearchCV, NSGA2SearchCV, SparseRobustLSSVR, oob_importance
from softgauge.estimators.lssvr import igg3_weights
from softgauge.search.groups import pick_groups
from softgauge.search.shortcuts import FoldData, shortcut_for

ALL_X, ALL_Y = make_friedman1(260, 7, noise=0.3, random_state=0)
X, Y, NEW_X, NEW_Y = ALL_X[:160], ALL_Y[:160], ALL_X[160:], ALL_Y[160:]


def rmse(model):
    return np.sqrt(np.mean((model.predict(NEW_X) - NEW_Y) ** 2))


def test_lssvr_equals_the_direct_solution_of_its_system():
    def kernel(A, B):
        return np.exp(-((A[:, None] - B) ** 2).sum(axis=2) / (2 * 1.5**2))

    ones = np.ones((len(X), 1))
    system = np.block([[np.zeros((1, 1)), ones.T], [ones, kernel(X, X) + np.eye(len(X)) / 50]])
    bias, *alpha = np.linalg.solve(system, [0, *Y])
    np.testing.assert_allclose(LSSVR(50, 1.5).fit(X, Y).predict(NEW_X), kernel(NEW_X, X) @ alpha + bias)


def test_the_sparse_model_approaches_it_as_the_tolerance_falls():
    full = LSSVR(50, 1.5).fit(X, Y).predict(NEW_X)
    models = [SparseRobustLSSVR(50, 1.5, tol=tol, k0=np.inf).fit(X, Y) for tol in (1e-1, 1e-2, 1e-3, 1e-10)]
    gaps, sizes = [np.abs(m.predict(NEW_X) - full).max() for m in models], [len(m.support_) for m in models]
    assert gaps == sorted(gaps, reverse=True) and gaps[-1] < 1e-6
    assert sizes == sorted(sizes) and sizes[0] < 30


def test_the_robust_model_is_weighted_lssvr_and_ignores_outliers():
    spoiled = Y + 25 * (np.arange(len(Y)) % 15 == 0)
    robust = SparseRobustLSSVR(50, 1.5, tol=1e-12).fit(X, spoiled)
    assert not robust.weights_[::15].any()
    assert rmse(robust) < 0.75 * rmse(LSSVR(50, 1.5).fit(X, spoiled))
    # At the optimum of weighted LS-SVR, each coefficient is C times the row's weighted residual.
    optimal = 50 * robust.weights_ * (spoiled - robust.predict(X))
    np.testing.assert_allclose(robust.dual_coef_, optimal[robust.support_], atol=1e-3)


def test_igg3_weights_follow_their_formula():
    u = np.array([1, 2, 4])
    weights = igg3_weights(np.r_[1.4826 * u, -1.4826 * u, [-1, 1] * 20], 1.5, 3)
    assert weights[:3] == pytest.approx([1, 1.5 / 2 * (1 / 1.5) ** 2, 0])


@pytest.mark.parametrize("model", [LSSVR(sigma=0.8), SparseRobustLSSVR(sigma=2, max_basis=0.3)])
def test_a_shared_decomposition_equals_a_refit(model):
    fold = FoldData(X, Y, NEW_X, NEW_Y)
    shared = shortcut_for(model, fold, {"C"})(model, fold)
    assert shared.free == ("C",)
    for C in (0.1, 30, 5000):
        np.testing.assert_allclose(
            shared.predict({"C": C}), clone(model).set_params(C=C).fit(X, Y).predict(NEW_X), rtol=1e-6
        )


def test_the_pareto_front_is_all_that_no_trial_dominates():
    bounds = {"C": (0.1, 1e3), "sigma": (0.1, 30)}
    noisy = Y + np.random.default_rng(0).normal(0, 6, len(Y))
    search = NSGA2SearchCV(LSSVR(), bounds, population=12, n_generations=8, cv=3, random_state=0).fit(X, noisy)
    trials = search.history_.drop_duplicates("trial").set_index("trial")[["score", "correlation"]]
    dominated = [((trials >= row).all(axis=1) & (trials > row).any(axis=1)).any() for _, row in trials.iterrows()]
    assert set(search.pareto_front_.index) == set(trials.index[~np.array(dominated)])
    assert len(search.pareto_front_) > 1 and search.best_index_ in search.pareto_front_.index
    assert len(search.history_) == 12 * 8
    assert clone(search).set_params(n_jobs=2).fit(X, noisy).history_.equals(search.history_)


def test_gapso_is_seeded_stays_in_bounds_and_improves():
    bounds = {"max_depth": (1, 12), "n_estimators": (1, 30), "min_samples_leaf": (1, 20)}
    search = GAPSOSearchCV(RandomForestRegressor(random_state=0), bounds, cv=3, random_state=1).fit(X, Y)
    history = search.history_
    assert len(history) == 120 and history.equals(clone(search).set_params(n_jobs=2).fit(X, Y).history_)
    assert all(history[name].between(*ends).all() and history[name].dtype == int for name, ends in bounds.items())
    by_generation = history.groupby("generation")["score"]
    assert by_generation.median().iloc[-1] > by_generation.max().iloc[0]


def test_the_genetic_search_drops_a_group_whose_labels_mislead():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(9), 12)
    x = random.random((108, 1))
    assert 4 not in pick_groups(x, x[:, 0] + 5 * (groups == 4), groups, seed=0).groups


def test_oob_importance_matches_a_plain_loop_and_finds_the_drivers():
    forest = RandomForestRegressor(30, random_state=0).fit(X, Y)
    random, rises = np.random.default_rng(0), []
    for tree, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = [row for row in range(len(X)) if row not in bag]
        for column in range(7):
            shuffled = X[rows]
            shuffled[:, column] = random.permutation(shuffled[:, column])
            before, after = (np.mean((tree.predict(given) - Y[rows]) ** 2) for given in (X[rows], shuffled))
            rises.append(after - before)
    found = oob_importance(forest, X, Y)
    np.testing.assert_allclose(found, np.reshape(rises, (30, 7)).mean(axis=0), atol=1e-9)
    assert set(np.argsort(found)[-3:]) == {0, 1, 3}
