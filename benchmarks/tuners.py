"""GAPSO and NSGA-II: against refitting every setting, and against random search and Optuna."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from benchmarks.measure import Setting, markdown, peer, rmse, timed
from softgauge import LSSVR, GAPSOSearchCV, NSGA2SearchCV, SparseRobustLSSVR
from softgauge.search.shortcuts import FoldData
from softgauge.search.space import Space
from softgauge.search.trials import Trials

SEEDS = range(1)
FOLDS = KFold(3)
FOREST = {"max_depth": (1, 50), "n_estimators": (1, 200), "min_samples_split": (2, 20), "min_samples_leaf": (1, 20)}
KERNEL = {"C": (0.1, 1000.0), "sigma": (2.0, 60.0)}
CASES = {
    "GAPSO, forest, 1,450 × 10": (
        GAPSOSearchCV(RandomForestRegressor(max_features="sqrt", random_state=0), FOREST),
        1450,
    ),
    "NSGA-II, LS-SVR, 600 × 10": (NSGA2SearchCV(LSSVR(), KERNEL), 600),
    "NSGA-II, sparse robust, 600 × 10": (NSGA2SearchCV(SparseRobustLSSVR(max_basis=0.25), KERNEL), 600),
}
METHOD = """## GAPSO and NSGA-II

Default budgets (120 and 600 evaluations), the built-in recipes' bounds, three folds and one thread, on
simulated rows (Friedman 1, standardised). "Refitting" replays the same search with a fit for each
particle or individual in each fold. The RMSEs are of each pick on 3,000 further rows, from one seed, so
small differences are chance; random search and Optuna's TPE get as many evaluations.
"""


def run(setting: Setting) -> str:
    with threadpool_limits(1):
        return f"{METHOD}\n{markdown([{'search': name, **_case(*case, setting)} for name, case in CASES.items()])}"


def _case(search: Any, rows: int, setting: Setting) -> dict[str, float]:
    errors, costs = [], {}
    for seed in SEEDS:
        all_X, all_y = make_friedman1(rows + 3000, 10, noise=1, random_state=seed)
        all_X = (all_X - 0.5) * np.sqrt(12)
        X, y = all_X[:rows], all_y[:rows]
        folds = [FoldData(X[train], y[train], X[valid], y[valid]) for train, valid in FOLDS.split(X)]
        seconds, search = timed(clone(search).set_params(random_state=seed).search, folds)
        if not costs:
            refitting, _ = timed(_replay, search, folds)
            costs = {"ours, s": seconds, "refitting, s": refitting, "speed-up": refitting / seconds}
        picks = [search.best_params_, _random_pick(search, folds, seed), _optuna_pick(search, folds, seed, setting)]
        models = [clone(search.estimator).set_params(**pick).fit(X, y) for pick in picks]
        errors.append([rmse(all_y[rows:], model.predict(all_X[rows:])) for model in models])
    means = (f"{mean:.3f}" for mean in np.mean(errors, axis=0))
    return costs | dict(zip(["RMSE, ours", "random search", "Optuna"], means, strict=True))


def _replay(search: Any, folds: list[FoldData]) -> None:
    for trial in search.history_["trial"]:
        for fold in folds:
            model = clone(search.estimator).set_params(**search.cv_results_["params"][trial])
            model.fit(fold.X_train, fold.y_train).predict(fold.X_valid)


def _trials(search: Any, folds: list[FoldData]) -> Trials:
    return Trials(search.estimator, folds, set(search.bounds), search.scoring, 1)


def _random_pick(search: Any, folds: list[FoldData], seed: int) -> dict:
    trials, space = _trials(search, folds), Space(search.bounds, search.estimator)
    trials.run([space.params(at) for at in np.random.default_rng(seed).random((len(search.history_), len(space)))])
    return trials.params[trials.mean_scores().argmax()]


def _optuna_pick(search: Any, folds: list[FoldData], seed: int, setting: Setting) -> dict:
    best, trials = (-np.inf, {}), _trials(search, folds)
    request = {"bounds": search.bounds, "evaluations": len(search.history_), "seed": seed}
    with peer(setting.peers, job="search", **request) as (proposals, reply):
        for params in proposals:
            if "sigma" in params:  # no two proposals share one, so nothing is worth keeping
                trials = _trials(search, folds)
            [number] = trials.run([params])
            reply(score := float(trials.mean_scores()[number]))
            best = max(best, (score, params), key=lambda pair: pair[0])
    return best[1]
