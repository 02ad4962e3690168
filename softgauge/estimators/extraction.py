"""Fitting an estimator, and keeping its formula alone."""

import warnings
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import AdaBoostRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from softgauge.estimators.formulas import Formula, KernelSum, Linear, Neighbours, Networks
from softgauge.estimators.trees import Forest, MedianOfTrees, Trees

# A network stops at its recipe's `max_iter` on purpose. Folds fit in threads, where a local filter is not safe.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")


def fit_formula(estimator: Any, X: np.ndarray, y: np.ndarray) -> Formula:
    """Our own estimators have theirs as `formula_`."""
    if isinstance(estimator, Forest):
        return Trees.grown(estimator, X, y)
    match fitted := estimator.fit(X, y):
        case DummyRegressor():
            return Linear(np.zeros(X.shape[1]), fitted.constant_.item())
        case RidgeCV():
            return Linear(fitted.coef_.T, fitted.intercept_)
        case SVR():
            kernel = fitted._gamma, fitted.kernel, fitted.coef0, fitted.degree
            return KernelSum(fitted.support_vectors_, fitted.dual_coef_[0], fitted.intercept_[0], *kernel)
        case KNeighborsRegressor():
            metric = fitted.effective_metric_, fitted.effective_metric_params_
            return Neighbours(X, y, fitted.n_neighbors, fitted.weights, *metric, fitted.algorithm)
        case MLPRegressor():
            weights, biases = [layer[None] for layer in fitted.coefs_], [b[None, None] for b in fitted.intercepts_]
            return Networks(weights, biases, fitted.activation, fitted.out_activation_)
        case AdaBoostRegressor():
            trees = [tree.tree_ for tree in fitted.estimators_]
            return MedianOfTrees(Trees.of(trees), fitted.estimator_weights_[: len(trees)])
    return fitted.formula_
