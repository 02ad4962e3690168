"""A genetic search over groups, such as boreholes, with one decision tree as the judge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from sklearn.ensemble import RandomForestRegressor

from softgauge.estimators.trees import grow_trees

_POPULATION = 12
_GENERATIONS = 8
_ROWS_PER_GROUP = 12
_JUDGING_FOLDS = 3
_TAKEN_ABOVE = 0.3


class Picked(NamedTuple):
    groups: np.ndarray
    best_errors: list[float]  # after each generation


def pick_groups(X: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int) -> Picked:
    """The groups from which a tree best predicts the others. Each group is judged, picked or not."""
    names, codes, error = _judge(X, y, groups)

    def loss(genes: np.ndarray) -> float:
        taken, block = (genes > _TAKEN_ABOVE)[codes], codes % _JUDGING_FOLDS
        return float(np.mean([error(taken & (block != k), block == k) for k in np.unique(block)]))

    genes, history = _evolve(loss, len(names), seed)
    return Picked(names[genes > _TAKEN_ABOVE] if np.isfinite(history[-1]) else names, history)


def pick_test_group(X: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int) -> tuple[np.ndarray, object]:
    """As the coal paper has it: the training groups, and the one group that they predict best."""
    names, codes, error = _judge(X, y, groups)

    def loss(genes: np.ndarray) -> float:
        is_test = codes == genes.argmin()
        return error((genes > _TAKEN_ABOVE)[codes] & ~is_test, is_test)

    genes, _ = _evolve(loss, len(names), seed)
    return names[(genes > _TAKEN_ABOVE) & (genes > genes.min())], names[genes.argmin()]


def _judge(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, Callable]:
    rows = np.flatnonzero(pd.Series(groups).groupby(groups).cumcount() < _ROWS_PER_GROUP)
    X, y = np.ascontiguousarray(X[rows], dtype=np.float32), y[rows].reshape(len(rows), -1)
    names, codes = np.unique(groups[rows], return_inverse=True)
    one_tree = RandomForestRegressor(bootstrap=False, min_samples_leaf=3, random_state=0)

    def error(train: np.ndarray, test: np.ndarray) -> float:
        if not train.any():
            return np.inf
        predicted = next(grow_trees(one_tree, X[train], y[train])).predict(X[test])
        return float(np.sqrt(np.mean((predicted.reshape(y[test].shape) - y[test]) ** 2)))

    return names, codes, error


def _evolve(loss: Callable[[np.ndarray], float], genes: int, seed: int) -> tuple[np.ndarray, list[float]]:
    algorithm = GA(pop_size=_POPULATION, eliminate_duplicates=False)
    algorithm.setup(Problem(n_var=genes, xl=0, xu=1), seed=seed)
    history = []
    for _ in range(_GENERATIONS):
        offspring = algorithm.ask()
        algorithm.tell(infills=offspring.set("F", np.array([[loss(one)] for one in offspring.get("X")])))
        history.append(float(algorithm.opt[0].F[0]))
    return algorithm.opt[0].X, history
