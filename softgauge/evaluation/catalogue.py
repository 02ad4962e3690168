"""The models and tuners that a recipe can name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from softgauge.estimators.auto.blend import AutoRegressor
from softgauge.estimators.boosting import Boosting
from softgauge.estimators.elm import ELMRegressor
from softgauge.estimators.lssvr import LSSVR, SparseRobustLSSVR
from softgauge.estimators.rules import ColumnRule, LatestLevel, SpatialRule
from softgauge.schemas.errors import InputError, did_you_mean
from softgauge.schemas.method import Candidate, NaiveRule
from softgauge.search.base import Search
from softgauge.search.gapso import GAPSOSearchCV
from softgauge.search.grid import ForestSearchCV
from softgauge.search.nsga2 import NSGA2SearchCV


@dataclass(frozen=True)
class Kind:
    make: Callable[[], Any]
    max_rows: int | None = None


MODELS = {
    **dict.fromkeys(get_args(NaiveRule), Kind(ColumnRule)),  # most rules are a derived feature as it stands
    "mean": Kind(DummyRegressor),
    "latest": Kind(LatestLevel),
    "spatial": Kind(SpatialRule),
    "auto": Kind(AutoRegressor, 200_000),
    "linear": Kind(partial(RidgeCV, alphas=np.logspace(-3, 5, 25)), 200_000),
    "forest": Kind(RandomForestRegressor, 10_000),
    "svr": Kind(SVR, 2_000),
    "knn": Kind(partial(KNeighborsRegressor, weights="distance", algorithm="brute"), 20_000),
    "boosting": Kind(Boosting, 200_000),
    "adaboost": Kind(AdaBoostRegressor, 5_000),
    "network": Kind(partial(MLPRegressor, hidden_layer_sizes=[256], activation="logistic", max_iter=100), 10_000),
    "lssvr": Kind(LSSVR, 800),
    "robust-lssvr": Kind(SparseRobustLSSVR, 800),
    "elm": Kind(ELMRegressor, 50_000),
}
_JOINT = ("forest", "network", "linear", "knn")
TUNERS: dict[str, Any] = {"grid": ForestSearchCV, "gapso": GAPSOSearchCV, "nsga2": NSGA2SearchCV}


def row_cap(candidate: Candidate) -> int | None:
    return None if candidate.is_replayed else candidate.max_rows or MODELS[candidate.model].max_rows


def make_estimator(candidate: Candidate, seed: int) -> Any:
    estimator = MODELS[candidate.model].make()
    known = estimator.get_params()
    _refuse_unknown([*candidate.settings, *candidate.grid, *candidate.bounds], known, candidate.model)
    if candidate.joint and candidate.model not in _JOINT:
        raise InputError(f"The model '{candidate.model}' cannot predict several targets jointly.")
    return estimator.set_params(**({"random_state": seed} if "random_state" in known else {}) | candidate.settings)


def make_search(candidate: Candidate, seed: int, fewest_rows: int) -> Search:
    grid = dict(candidate.grid)
    if "n_neighbors" in grid:
        grid["n_neighbors"] = sorted({min(count, fewest_rows) for count in grid["n_neighbors"]})
    space = candidate.bounds or grid
    search = TUNERS[candidate.tuner](
        make_estimator(candidate, seed), space, scoring="neg_root_mean_squared_error", n_jobs=-1
    )
    known = search.get_params(deep=False)
    _refuse_unknown(list(candidate.search), known, candidate.tuner)
    return search.set_params(**({"random_state": seed} if "random_state" in known else {}) | candidate.search)


def _refuse_unknown(names: list[str], known: dict[str, Any], owner: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"'{owner}' has no setting '{name}'.{did_you_mean(name, known)}")
