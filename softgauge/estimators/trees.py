"""scikit-learn's trees without the cost of going through a forest for each of them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree._criterion import MSE
from sklearn.tree._splitter import BestSplitter, RandomSplitter
from sklearn.tree._tree import NODE_DTYPE, DepthFirstTreeBuilder, Tree

Forest: TypeAlias = RandomForestRegressor | ExtraTreesRegressor


def grow_trees(forest: Forest, X: np.ndarray, y: np.ndarray) -> Iterator[Tree]:
    """Trees without end, drawn as an unfitted `forest` would draw them, though from another random stream.

    On a few hundred rows a tree's `fit` spends longer on checks than on growing, and holds the interpreter's
    lock meanwhile. So the settings are checked once, and scikit-learn's builder is then called directly.
    """
    X, y = (np.asfortranarray(X, dtype=np.float32), np.array(y, dtype=np.float64, order="C").reshape(len(X), -1))
    random = np.random.RandomState(forest.random_state)
    settings = {name: getattr(forest, name) for name in forest.estimator_params}
    checked = type(forest.estimator)(**settings).fit(X[:1], y[:1], check_input=False)
    leaf, split = (
        int(np.ceil(size * len(X))) if isinstance(size, float) else size
        for size in (forest.min_samples_leaf, forest.min_samples_split)
    )
    kind = RandomSplitter if isinstance(forest, ExtraTreesRegressor) else BestSplitter
    splitter = kind(MSE(y.shape[1], len(X)), checked.max_features_, leaf, 0.0, random, None)
    builder = DepthFirstTreeBuilder(splitter, split, leaf, 0.0, forest.max_depth or len(X), 0.0)
    while True:
        drawn = np.bincount(random.randint(len(X), size=len(X)), minlength=len(X)) if forest.bootstrap else 1
        tree = Tree(X.shape[1], np.ones(y.shape[1], dtype=np.intp), y.shape[1])
        builder.build(tree, X, y, drawn * np.ones(len(X)), None)
        yield tree


def is_plain(forest: Forest) -> bool:
    """Whether `grow_trees` honours all of a forest's settings."""
    unusual = [
        "max_leaf_nodes",
        "ccp_alpha",
        "max_samples",
        "monotonic_cst",
        "min_impurity_decrease",
        "min_weight_fraction_leaf",
    ]
    return forest.criterion == "squared_error" and not any(np.any(getattr(forest, name)) for name in unusual)


class TreeAverage:
    """The mean of some trees: a forest's prediction, several times faster for one row and to store."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        self.trees = list(trees)

    @classmethod
    def grown(cls, forest: Forest, X: np.ndarray, y: np.ndarray) -> Self:
        if is_plain(forest):
            return cls(islice(grow_trees(forest, X, y), forest.n_estimators))
        return cls(tree.tree_ for tree in forest.fit(X, y).estimators_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, dtype=np.float32)
        total = self.trees[0].predict(X).copy()
        for tree in self.trees[1:]:
            total += tree.predict(X)
        return total.reshape(len(X), -1) / len(self.trees)

    def __getstate__(self) -> dict[str, Any]:
        states = [tree.__getstate__() for tree in self.trees]
        joined = {key: np.concatenate([state[key] for state in states]) for key in ("nodes", "values")}
        shapes = np.array([(tree.node_count, tree.max_depth) for tree in self.trees])
        return {**joined, "shapes": shapes, "n_features": self.trees[0].n_features}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.trees = []
        outputs, start = state["values"].shape[1], 0
        for size, depth in state["shapes"]:
            tree = Tree(state["n_features"], np.ones(outputs, dtype=np.intp), outputs)
            nodes = state["nodes"][start : start + size].astype(NODE_DTYPE)
            values = np.array(state["values"][start : start + size])
            tree.__setstate__({"max_depth": depth, "node_count": size, "nodes": nodes, "values": values})
            self.trees.append(tree)
            start += size


def oob_importance(forest: Forest, X: Any, y: Any, random_state: int = 0) -> np.ndarray:
    """For each column, the rise in a tree's squared error on its own out-of-bag rows when the column is
    shuffled, averaged over the trees. `X` and `y` are those that the bootstrap forest was fitted on.
    """
    if not forest.bootstrap:
        raise ValueError("Out-of-bag importance needs a forest fitted with bootstrap=True.")
    X, y = np.asarray(X, dtype=np.float32), np.asarray(y, dtype=float).reshape(len(y), -1)
    random, rises = np.random.default_rng(random_state), []
    for tree, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        if len(rows := np.setdiff1d(np.arange(len(X)), bag)):
            # The intact rows, then a copy for each column, all through the tree at once.
            copies = np.repeat(X[None, rows], X.shape[1] + 1, axis=0)
            for column in range(X.shape[1]):
                copies[column + 1, :, column] = random.permutation(X[rows, column])
            predicted = tree.tree_.predict(copies.reshape(-1, X.shape[1])).reshape(len(copies), len(rows), -1)
            errors = np.mean((predicted - y[rows]) ** 2, axis=(1, 2))
            rises.append(errors[1:] - errors[0])
    return np.mean(rises, axis=0)
