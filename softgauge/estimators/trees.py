"""scikit-learn's trees without the cost of going through a forest for each of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree._criterion import MSE
from sklearn.tree._splitter import BestSplitter, RandomSplitter
from sklearn.tree._tree import NODE_DTYPE, DepthFirstTreeBuilder, Tree

Forest: TypeAlias = RandomForestRegressor | ExtraTreesRegressor

_BLOCK_ROWS = 16_384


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


@dataclass(frozen=True)
class Trees:
    """The mean of some trees, whose nodes stand end to end. Each tree numbers its own nodes from 0.

    A row goes `left` if its input `feature`, in single precision, is at most `threshold`. A leaf has -1 as `left`.
    """

    inputs: int
    sizes: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        left, right, feature, threshold, values = (
            np.concatenate([getattr(tree, field) for tree in trees])
            for field in ("children_left", "children_right", "feature", "threshold", "value")
        )
        sizes, links = np.array([tree.node_count for tree in trees]), np.array([left, right, feature], dtype=np.int32)
        return cls(trees[0].n_features, sizes, links[0], links[1], links[2], threshold, values[:, :, 0])

    @classmethod
    def grown(cls, forest: Forest, X: np.ndarray, y: np.ndarray) -> Self:
        if is_plain(forest):
            return cls.of(list(islice(grow_trees(forest, X, y), forest.n_estimators)))
        return cls.of([tree.tree_ for tree in forest.fit(X, y).estimators_])

    def predict(self, X: np.ndarray) -> np.ndarray:
        blocks = (X[start : start + _BLOCK_ROWS] for start in range(0, len(X), _BLOCK_ROWS))
        total = np.concatenate([self.predict_each(block).sum(axis=0) for block in blocks])
        return (total[:, 0] if total.shape[1] == 1 else total) / len(self.sizes)

    def predict_each(self, X: np.ndarray) -> np.ndarray:
        """By tree, row and target."""
        X = np.ascontiguousarray(X, dtype=np.float32)
        leaves = np.array([tree.apply(X) for tree in self._compiled])
        leaves += (self.sizes.cumsum() - self.sizes)[:, None]
        return self.values.take(leaves, axis=0)

    @cached_property
    def _compiled(self) -> list[Tree]:
        """The installed scikit-learn's trees find the leaves, many times faster than NumPy would."""
        nodes = np.zeros(len(self.left), NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = self.left, self.right
        nodes["feature"], nodes["threshold"] = self.feature, self.threshold
        compiled = []
        for own in np.split(nodes, self.sizes.cumsum()[:-1]):
            tree, size = Tree(self.inputs, np.ones(1, dtype=np.intp), 1), len(own)
            tree.__setstate__({"max_depth": size, "node_count": size, "nodes": own, "values": np.zeros((size, 1, 1))})
            compiled.append(tree)
        return compiled


@dataclass(frozen=True)
class MedianOfTrees:
    """The weighted median of some trees, as AdaBoost takes it."""

    trees: Trees
    weights: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        each = self.trees.predict_each(X)[:, :, 0].T
        order, rows = each.argsort(axis=1), np.arange(len(X))
        reached = self.weights[order].cumsum(axis=1)
        return each[rows, order[rows, (reached >= reached[:, -1:] / 2).argmax(axis=1)]]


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
