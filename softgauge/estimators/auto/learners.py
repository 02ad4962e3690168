"""The learners of the blend. Each earns its place by erring differently from the others."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from softgauge.estimators.auto.gaussian_process import GaussianProcess
from softgauge.estimators.auto.networks import train_networks
from softgauge.estimators.auto.views import View
from softgauge.estimators.boosting import Boosting
from softgauge.estimators.formulas import Formula, Linear, Sum
from softgauge.estimators.trees import Trees

_TREE_ROWS = 20_000
_MOST_LEAVES = 2_500
_BOOSTING_FROM = 3_000


def _line(X: np.ndarray, y: np.ndarray, *_: object) -> Linear:
    """Ridge regression, with its penalty by leave-one-out error."""
    ridge = RidgeCV(np.logspace(-5, 4, 19)).fit(X, y)
    return Linear(ridge.coef_, ridge.intercept_)


def _extra_trees(X: np.ndarray, y: np.ndarray, seed: int, is_final: bool, leaf: int = 1, share: float = 0) -> Trees:
    rows = np.random.default_rng(seed).permutation(len(X))[:_TREE_ROWS]
    forest = ExtraTreesRegressor(
        100 if is_final else 60,
        max_features=share or max(0.6, min(1.0, 12 / X.shape[1])),
        min_samples_leaf=max(leaf, round(len(rows) / _MOST_LEAVES)),
        random_state=seed,
    )
    return Trees.grown(forest, X[rows], y[rows])


def _line_and_trees(X: np.ndarray, y: np.ndarray, seed: int, is_final: bool) -> Sum:
    """The line can reach beyond the data, and the trees learn what it leaves."""
    line = _line(X, y)
    return Sum([line, _extra_trees(X, y - line.predict(X), seed, is_final, leaf=2, share=0.6)])


def _process(smooth: bool, X: np.ndarray, y: np.ndarray, seed: int, is_final: bool) -> GaussianProcess:
    """More rows give steadier length scales. That is worth their time once, not in every fold."""
    return GaussianProcess.fit(X, y, smooth, seed, samples=3 if is_final else 1)


def _networks(X: np.ndarray, y: np.ndarray, seed: int, is_final: bool) -> Formula:
    return train_networks(X, y, seed)


def _boosting(X: np.ndarray, y: np.ndarray, seed: int, is_final: bool) -> Formula:
    boosting = Boosting(
        n_estimators=300, learning_rate=0.07, num_leaves=31, max_features=0.6, subsample=0.7, random_state=seed
    )
    return boosting.fit(X, y).formula_


class Learner(NamedTuple):
    view: View
    fit: Callable[[np.ndarray, np.ndarray, int, bool], Formula]  # X, y, a seed, and whether it is the final fit
    fewest_rows: int = 0
    usual_weight: float = 1


LEARNERS = {
    "smooth process": Learner("plain", partial(_process, True)),
    "warped process": Learner("warped", partial(_process, False)),
    "process on components": Learner("whitened", partial(_process, True)),
    # The one learner that never reaches beyond the data, so it is worth two of the others.
    "extra trees": Learner("plain", _extra_trees, usual_weight=2),
    "line and trees": Learner("plain", _line_and_trees),
    "networks": Learner("plain", _networks),
    "warped networks": Learner("warped", _networks),
    # Mostly covered by the others, but on a few groups of like rows it is the only one that cannot learn them by heart.
    "line": Learner("plain", _line, usual_weight=0),
    # It adds nothing on small tables. On large ones it is the only strong learner that sees every row.
    "boosting": Learner("plain", _boosting, _BOOSTING_FROM),
}
