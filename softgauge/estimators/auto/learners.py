"""The learners of the blend. Each earns its place by erring differently from the others."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from softgauge.estimators.auto.gaussian_process import GaussianProcess
from softgauge.estimators.auto.networks import Networks
from softgauge.estimators.auto.views import View
from softgauge.estimators.boosting import Boosting
from softgauge.estimators.trees import TreeAverage

_TREE_ROWS = 20_000
_MOST_LEAVES = 2_500
_BOOSTING_FROM = 3_000


class Line:
    """Ridge regression, with its penalty by leave-one-out error."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        ridge = RidgeCV(np.logspace(-5, 4, 19)).fit(X, y)
        self.slopes_, self.intercept_ = ridge.coef_, ridge.intercept_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.slopes_ + self.intercept_


class Trees:
    """Extra trees, on the target or on what a line leaves of it. The line can reach beyond the data."""

    def __init__(self, after_line: bool, seed: int, is_final: bool) -> None:
        self.after_line = after_line
        self.seed = seed
        self.count = 100 if is_final else 60

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.line_ = Line().fit(X, y) if self.after_line else None
        rows = np.random.default_rng(self.seed).permutation(len(X))[:_TREE_ROWS]
        leaf = max(1 + self.after_line, round(len(rows) / _MOST_LEAVES))
        share = 0.6 if self.after_line else max(0.6, min(1.0, 12 / X.shape[1]))
        forest = ExtraTreesRegressor(self.count, max_features=share, min_samples_leaf=leaf, random_state=self.seed)
        self.trees_ = TreeAverage.grown(forest, X[rows], (y - self._line(X))[rows])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.trees_.predict(X)[:, 0] + self._line(X)

    def _line(self, X: np.ndarray) -> np.ndarray | float:
        return self.line_.predict(X) if self.line_ else 0.0


def _process(smooth: bool, seed: int, is_final: bool) -> GaussianProcess:
    """More rows give steadier length scales. That is worth their time once, not in every fold."""
    return GaussianProcess(smooth, seed, samples=3 if is_final else 1)


def _boosting(seed: int, is_final: bool) -> Boosting:
    return Boosting(
        n_estimators=300, learning_rate=0.07, num_leaves=31, max_features=0.6, subsample=0.7, random_state=seed
    )


class Learner(NamedTuple):
    view: View
    make: Callable[[int, bool], Any]  # from a seed, and whether the fit is the final one
    fewest_rows: int = 0
    usual_weight: float = 1


LEARNERS = {
    "smooth process": Learner("plain", partial(_process, True)),
    "warped process": Learner("warped", partial(_process, False)),
    "process on components": Learner("whitened", partial(_process, True)),
    # The one learner that never reaches beyond the data, so it is worth two of the others.
    "extra trees": Learner("plain", partial(Trees, False), usual_weight=2),
    "line and trees": Learner("plain", partial(Trees, True)),
    "networks": Learner("plain", lambda seed, _: Networks(seed)),
    "warped networks": Learner("warped", lambda seed, _: Networks(seed)),
    # Mostly covered by the others, but on a few groups of like rows it is the only one that cannot learn them by heart.
    "line": Learner("plain", lambda *_: Line(), usual_weight=0),
    # It adds nothing on small tables. On large ones it is the only strong learner that sees every row.
    "boosting": Learner("plain", _boosting, _BOOSTING_FROM),
}
